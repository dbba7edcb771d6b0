"""Finds where an address is, and where its parking NIC can go."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from moorings.azure.models.base import Resource
from moorings.azure.models.network import Nic, PublicIp
from moorings.azure.reads import Availability
from moorings.core import ids
from moorings.core.errors import Denied, Rejected
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.addresses import guards
from moorings.jobs.addresses.address import Address
from moorings.jobs.addresses.models import Subnet
from moorings.jobs.addresses.observed import Place
from moorings.jobs.addresses.placing import parking_nic

_MOST_UNLISTED_READ = 20
"""How many of a subnet's NICs that no listing shows are read, to name the one that has an IP."""
_TRIES_AT_THE_TOP = 8


def _on(address: Address, nic: Nic | None) -> Place | None:
    if nic is None:
        return None
    for each in nic.configurations:
        user = ResourceId(f"{nic.id}/ipConfigurations/{each.name}")
        if not address.ip:
            if each.public_ip == address.public_ip:
                return Place(user, nic, each)
        elif each.subnet == address.subnet:
            if each.ip == address.ip:
                return Place(user, nic, each)
            if each.holds(address.ip):
                return Place(user)  # Part of a prefix, which cannot be moved by itself.
    return None


def locate(
    address: Address,
    public_ip: PublicIp | None,
    likely: Iterable[Nic | None],
    scopes: Sequence[ResourceId],
    view: View,
) -> Place | None:
    """Where the address is, or None if it is unused.

    The `likely` NICs are checked first. What a listing or a public IP says of its user can lag, so that is
    confirmed on the NIC.
    """
    nics = [nic for nic in likely if nic]
    if place := next(filter(None, (_on(address, nic) for nic in nics)), None):
        return place
    if address.subnet:
        subnet = view.fetch(Subnet, address.subnet)
        if not subnet or any(guards.subnet_faults(address, subnet)):
            return None
        return _private_user(address, subnet, nics, scopes, view)
    user = public_ip.used_by if public_ip else None
    if user is None:
        return None
    if not user.parent.is_a(ids.NIC):
        return Place(user)
    try:
        return _on(address, view.read(Nic, user.parent))
    except Denied:
        return Place(user)


def _availability(subnet: ResourceId, ip: str, view: View) -> Availability:
    return view.once((Availability, subnet, ip), lambda: view.reads.availability(subnet.parent, ip))


def _is_in_use(address: Address, subnet: Subnet, view: View) -> bool | None:
    """None if Azure will not say. No recording shows it asked about an IPv6 address."""
    try:
        return not _availability(subnet.id, address.ip, view).is_free
    except Rejected as rejection:
        if isinstance(rejection, Denied) or address.version == "IPv4":
            raise
        return None


def _private_user(
    address: Address, subnet: Subnet, likely: Sequence[Nic], scopes: Sequence[ResourceId], view: View
) -> Place | None:
    """Azure says whether a private IP is in use, but not by whom, so that takes a search."""
    is_in_use = _is_in_use(address, subnet, view)
    if is_in_use is False:
        return None
    if any(nic.busy for nic in likely):
        # A NIC stops showing an IP when the write is accepted, and frees it when the write ends.
        return None
    listed = {nic.id: nic for nic in _listed_nics(scopes, view)}
    shown = [nic.id for nic in listed.values() if _on(address, nic)]
    named = [user.parent for user in subnet.users if address.named(user.name)]
    unlisted = [user for user in subnet.users if user.parent not in listed]
    others = [user.parent for user in unlisted if user.parent.is_a(ids.NIC)][:_MOST_UNLISTED_READ]
    cleared = set()
    for nic in (*named, *shown, *others):
        with suppress(Denied):
            if place := _on(address, view.read(Nic, nic)):
                return place
            cleared.add(nic)
    if not is_in_use:
        return None
    return Place(
        None,
        suspects=[user for user in unlisted if user.parent not in cleared],
        may_be_leaving=any(nic.busy and nic.main.subnet == subnet.id for nic in listed.values()),
    )


def _listed_nics(scopes: Sequence[ResourceId], view: View) -> Iterator[Nic]:
    for scope in scopes:
        with suppress(Rejected):
            yield from view.all(Nic, [scope])


def new_parking(address: Address, neighbours: Sequence[Address], view: View) -> Nic | None:
    """The parking NIC to create, with a primary IP of its own. None if the subnet is full or gone.

    Left to itself, Azure would pick the lowest free IP, which may be one of the configured addresses
    (`neighbours`). So this picks from the top of the subnet. With n addresses in a subnet, each tries every
    nth IP from its own offset, so that two parking NICs created at once pick different IPs. If the top is
    crowded, it takes an IP that Azure suggests.
    """
    assert address.subnet, "only a private address is parked"
    subnet, vnet = view.fetch(Subnet, address.subnet), view.fetch(Resource, address.subnet.parent)
    if not (subnet and vnet):
        return None
    configured = sorted({address.ip, *(each.ip for each in neighbours if each.subnet == address.subnet)})
    own_turns = (
        str(prefix[index])
        for prefix in subnet.prefixes
        if prefix.version == 4
        for step in (len(configured), 1)
        for index in range(prefix.num_addresses - 2 - configured.index(address.ip) % step, 3, -step)
    )
    for tries, ip in enumerate((each for each in own_turns if each not in configured), start=1):
        answer = _availability(subnet.id, ip, view)
        if answer.is_free:
            return parking_nic(address, vnet.location, ip)
        suggested = [each for each in answer.free_instead if each not in configured]
        if suggested and tries >= _TRIES_AT_THE_TOP:
            return parking_nic(address, vnet.location, suggested[-1])
        if not suggested and answer.lists_all:
            return None
    return None
