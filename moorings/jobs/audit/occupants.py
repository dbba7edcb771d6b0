"""Who holds a subnet's addresses: its NICs, the members of its groups, and how much room they leave."""

from collections.abc import Iterable

from moorings.azure.models.network import InstanceNic, IpConfiguration, Nic
from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.audit.faults import Unknown, not_found
from moorings.jobs.audit.models import Nsg, Subnet, SubnetUsage, Vnet
from moorings.jobs.audit.observed import Room
from moorings.jobs.audit.ranges import IPV4, Spans, addresses, union
from moorings.jobs.audit.site import Members
from moorings.jobs.audit.surroundings import listing

_NO_MEMBERS = Members()
_ADDRESSES_IN_A_PREFIX = 16
"""A secondary IP configuration holds one address, or a /28."""


def held_by(configurations: Iterable[IpConfiguration]) -> Spans:
    return addresses(*[each.ip for each in configurations if each.ip])


def why_unlisted(subnet: Subnet, view: View) -> Unknown | None:
    """None if `subnet.users` is all that it has.

    An empty subnet and a very large one both list nothing. Only Azure's count tells them apart.
    """
    if subnet.users:
        return None
    usages = listing(SubnetUsage, subnet.id.parent, view)
    if isinstance(usages, Unknown):
        return usages
    # Azure counts -1 where it manages the addresses itself, as in a gateway's subnet. No NIC can be there.
    if any(each.id == subnet.id and each.used <= 0 for each in usages):
        return None
    return Unknown(
        "subnet-unlisted",
        f"Azure does not list what holds the addresses of subnet {subnet.id.short}, as happens when it has "
        "very many",
        "Check its free addresses, and the NSGs of its NICs, yourself.",
        culprit=subnet.id,
    )


def nics_in(subnets: Iterable[Subnet], view: View) -> tuple[dict[ResourceId, Nic], list[Unknown]]:
    """The NICs that they list, and the listings that could not be read."""
    named = {nic for subnet in subnets for nic in subnet.nics}
    homes = {nic.parent.parent if nic.is_a(ids.INSTANCE_NIC) else nic.group_id for nic in named}
    listings = [
        listing(InstanceNic if home.is_a(ids.SCALE_SET) else Nic, home, view) for home in sorted(homes)
    ]
    listed = (nic for found in listings if not isinstance(found, Unknown) for nic in found)
    gaps = [each for each in listings if isinstance(each, Unknown)]
    return {nic.id: nic for nic in listed if nic.id in named}, gaps


def room_in(subnet: Subnet, wanted: int, view: View) -> Room | None:
    key = Room, subnet.id.key, wanted
    return view.once(key, lambda: Room(wanted, _free_addresses(subnet, wanted, view))) if wanted else None


def _free_addresses(subnet: Subnet, wanted: int, view: View) -> int | Unknown:
    """How many IPv4 addresses are free. With `wanted` or more, the count may be too low."""
    if unknown := why_unlisted(subnet, view):
        return unknown
    on_nics = [user for user in subnet.users if user.parent in subnet.nics]
    secondaries = len(on_nics) - len(subnet.nics)
    for_nics = (subnet.usable & IPV4).size - (len(subnet.users) - len(on_nics))
    at_least = for_nics - len(subnet.nics) - secondaries * _ADDRESSES_IN_A_PREFIX
    if at_least >= wanted or not secondaries:
        return max(0, at_least)
    # Only a NIC says what its secondary configurations hold.
    nics, gaps = nics_in([subnet], view.by_page())
    if unseen := subnet.nics - nics.keys():
        return gaps[0] if gaps else not_found(min(unseen))
    held = held_by(each for nic in nics.values() for each in nic.configurations)
    return max(0, for_nics - (held & IPV4).size)


def members_for(nsgs: tuple[Nsg | Unknown, ...], vnet: Vnet, view: View) -> Members:
    """The members of the VNet's application security groups.

    A group does not list its members, so this reads the VNet's NICs. It does so only if an NSG rule names its
    peer by a group.
    """
    for nsg in nsgs:
        if isinstance(nsg, Nsg) and nsg.names_peers_by_group:
            return view.once((Members, vnet.id), lambda: _members(vnet, view))
    return _NO_MEMBERS


def _members(vnet: Vnet, view: View) -> Members:
    subnets = vnet.subnets.values()
    seen, _ = nics_in(subnets, view)
    held = [each for nic in seen.values() for each in nic.configurations if each.subnet in vnet.subnets]
    by_group: dict[ResourceId, list[IpConfiguration]] = {}
    for each in held:
        for group in each.security_groups:
            by_group.setdefault(group, []).append(each)
    unread = [subnet for subnet in subnets if subnet.nics - seen.keys()]
    unlisted = [subnet for subnet in subnets if why_unlisted(subnet, view)]
    return Members(
        {group: held_by(members) for group, members in by_group.items()},
        union(subnet.usable for subnet in (*unread, *unlisted)) - held_by(held),
        f"that need {ids.NIC}/read" if unread else "of a subnet that does not list them",
    )
