"""Rebuilds a deleted stable NIC as it was, and reads what would stand in the way."""

from collections.abc import Iterator, Mapping

from moorings.azure.models.network import IpConfiguration, Nic, PublicIp
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Edit
from moorings.engine.view import View
from moorings.jobs.nics.config import NicsSettings
from moorings.jobs.nics.entries import Blueprint, LastHolder
from moorings.jobs.nics.observed import Lost
from moorings.jobs.nics.protect import memory
from moorings.jobs.nics.protect.memory import NICS, built_from
from moorings.machines.nics import CreateNic


def observe_lost(nic: ResourceId, settings: NicsSettings, view: View) -> Lost | None:
    """For a NIC that does not exist. None unless Moorings remembers what it had.

    It finds the obstacles that Moorings can see. For others, such as a user out of reach, Azure refuses the
    write.
    """
    known = view.entry(LastHolder, nic.key)
    if not (known and (blueprint := known.blueprint)):
        return None
    rebuilt = built_from(blueprint, nic)
    taken = _taken_private_ips(rebuilt, settings.reach, view)
    return Lost(rebuilt, blueprint, obstacles=(*taken, *_missing_public_ips(nic, blueprint, view)))


def _taken_private_ips(nic: Nic, reach: tuple[ResourceId, ...], view: View) -> Iterator[str]:
    def has(other: Nic, wanted: IpConfiguration) -> bool:
        return any(each.holds(wanted.ip) and each.subnet == wanted.subnet for each in other.configurations)

    others = view.once("NICs in reach", lambda: view.listed(Nic, reach))
    for wanted in nic.configurations:
        for listed in (other for other in others if has(other, wanted) and other.id != nic.id):
            if (holder := view.read(Nic, listed.id)) and has(holder, wanted):
                yield f"{wanted.ip} is now on NIC {holder.id.short}"


def _missing_public_ips(nic: ResourceId, blueprint: Blueprint, view: View) -> Iterator[str]:
    for each in blueprint.ips:
        if not each.public_ip:
            continue
        found, name = view.read(PublicIp, each.public_ip), f"the public IP {each.public_ip.short}"
        if found is None:
            yield f"{name} was deleted"
        elif each.public_address not in ("", found.ip):
            yield f"{name} no longer has the address {each.public_address}"
        elif found.used_by and found.nic != nic:
            yield f"{name} is now on {(found.nic or found.used_by).short}"


def rebuild(lost: Lost, resource_tags: Mapping[str, str]) -> CreateNic:
    return CreateNic(
        action="rebuild-nic",
        reason=f"Rebuild NIC {lost.nic.id.short} as it was, with {memory.contents(lost.blueprint)}."
        + memory.left_to_the_operator(lost.blueprint),
        edits=[Edit(NICS, lost.nic.id.key, "rebuilt", made_by=None)],
        nic=lost.nic,
        resource_tags=resource_tags,
        keeps_names=True,
    )
