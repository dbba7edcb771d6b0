"""Plans one NIC's pools: all of its changes go in one write."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from moorings.azure.models.compute import Machine, Vm
from moorings.azure.models.network import IpConfiguration
from moorings.core import marks
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Container, Edit, Part
from moorings.engine.job import Withheld
from moorings.engine.plan import Decision, Plan, Refusal, edits_of
from moorings.jobs.pools.config import PoolsSettings
from moorings.jobs.pools.joined import ObservedNic, remember
from moorings.jobs.pools.members import container_of
from moorings.machines.nics import change_nic, with_each, with_marks


class Joining(NamedTuple):
    configuration: str
    """The name of the IP configuration that joins the pool."""
    rules: Collection[str]


def plan_nic(seen: ObservedNic, config: PoolsSettings, withheld: Withheld) -> Plan:
    if seen.nic.vm:
        return []  # An attached NIC is planned with its VM.
    unwanted = dict.fromkeys((*config.rules_by_pool, *seen.nic.pools), True)
    return set_pools(seen, None, {}, (), unwanted, config, withheld)


def set_pools(
    seen: ObservedNic,
    machine: Machine | None,
    join: Mapping[ResourceId, Joining],
    kept: Collection[ResourceId],
    unwanted: Mapping[ResourceId, bool],
    config: PoolsSettings,
    withheld: Withheld,
) -> list[Decision]:
    """Plans one write that brings the NIC's pools up to date.

    `kept` has the pools to stay in. `unwanted` has the pools to leave, each with whether that is exempt from
    holds.
    """
    nic, own = seen.nic, seen.own
    if nic.tags.ignored:
        return []
    who = machine.id.short if machine else "held by no VM"
    marked = nic.pool_ownership(config.installation)
    vm_id = machine.guid if isinstance(machine, Vm) else ""
    has_changed_hands = bool(seen.joined and seen.joined.vm_id not in ("", vm_id))
    # If the NIC has already left a pool, only its tag changes. That is no removal.
    exempt = {
        pool: is_exempt or has_changed_hands or pool not in nic.pools
        for pool, is_exempt in unwanted.items()
        if pool.key in own
    }
    leave = [pool for pool in exempt if (container_of(pool), nic.id.key) not in withheld]
    has_room = own.key in nic.tags or len(nic.tags) < marks.MAX_TAGS
    sign = [pool for pool in kept if has_room and pool.key in own and not marked.has_signed(pool.key)]
    bookkeeping = remember(seen, own, "" if exempt else vm_id)
    if not (join or leave or sign or (nic.failed and own)):
        return [*bookkeeping]
    if not nic.id.within(config.reach):
        message = (
            f"The pools of {who} are not changed: its NIC {nic.id.short} is outside the scope. Add that "
            "group to scope."
        )
        return [*bookkeeping, Refusal("nic-out-of-scope", message)]

    def edit(pool: ResourceId, verb: str, outcome: str) -> Edit:
        # A policy's answer may depend on the NIC's tags, so retry a rejected write when they change.
        given = f"{nic.guid} {sorted(nic.tags.without(own.mark, own.key).items())} {join.get(pool)}"
        part = Part(f"{verb} {pool.key}", f"{outcome} {pool.short}", given)
        source = machine.id if machine else None
        return Edit(container_of(pool), nic.id.key, None, made_by=None, source=source, part=part)

    def in_its_pools(configuration: IpConfiguration) -> IpConfiguration:
        joining = (pool for pool, each in join.items() if each.configuration == configuration.name)
        return replace(configuration, pools=(*(x for x in configuration.pools if x not in leave), *joining))

    edits = [replace(edit(x, "join", f"{who} is not in"), value=nic.guid, rules=join[x].rules) for x in join]
    edits += (
        replace(
            edit(x, "leave", f"NIC {nic.id.short} stays in"), made_by=own.made_by(x.key), exempt=exempt[x]
        )
        for x in leave
    )
    said = [f"add it to {pool.short}" for pool in join] + [f"take it out of {pool.short}" for pool in leave]
    said = said or [f"bring its {own.mark} mark up to date"]
    signed = marked.changed(add=[pool.key for pool in (*join, *sign)], remove=[pool.key for pool in leave])
    decisions = change_nic(
        nic,
        with_marks(with_each(nic, in_its_pools), signed),
        machine,
        action="set-pools",
        reason=f"Update NIC {nic.id.short} ({who}): {', '.join(said)}.",
        edits=edits or [Edit(Container("mark"), nic.id.key, nic.guid, made_by=None)],
        lane=nic.id.key,
    )
    if leave and edits_of(decisions):
        # Forget the membership first. A NIC that is put straight back would look like an erased mark.
        staying = own.changed(add=(), remove=[pool.key for pool in leave if pool.key in marked])
        bookkeeping = [replace(each, lane=nic.id.key) for each in remember(seen, staying)]
    return [*bookkeeping, *decisions]
