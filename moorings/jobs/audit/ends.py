"""Reads one end of a flow: a NIC or a subnet, with its NSGs and its means of outbound access."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic
from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.audit.faults import UNFINISHED, Fault, Unknown
from moorings.jobs.audit.models import ListedPublicIp, Nsg, Vnet
from moorings.jobs.audit.needs import Need
from moorings.jobs.audit.observed import Exits, FlowEnd
from moorings.jobs.audit.occupants import held_by, members_for, nics_in, room_in, why_unlisted
from moorings.jobs.audit.ranges import Spans, union
from moorings.jobs.audit.site import Site
from moorings.jobs.audit.surroundings import distributor_of, read, site_of

_NO_EXITS = Exits()


def site_under(nic: Nic, view: View) -> Site | Unknown:
    if (subnet := nic.main.subnet) is None:
        return Unknown("not-found", f"NIC {nic.id.short} names no subnet", "Audit again once it has one.")
    return site_of(subnet, view)


def subnet_end(site: Site, needs: Sequence[Need], view: View, free: int = 0) -> FlowEnd:
    nsgs = (site.nsg,) if site.nsg else ()
    return FlowEnd(
        site=site,
        addresses=site.subnet.usable,
        needs=tuple(dict.fromkeys(needs)),
        nsgs=nsgs,
        members=members_for(nsgs, site.vnet, view),
        room=room_in(site.subnet, free, view),
    )


def clients_in(vnet: Vnet, view: View) -> tuple[tuple[FlowEnd, ...], tuple[Unknown, ...]]:
    """An end for each of its subnets that holds machines, and why there may be more."""

    def build() -> tuple[tuple[FlowEnd, ...], tuple[Unknown, ...]]:
        unknowns = {key: why for key, each in vnet.subnets.items() if (why := why_unlisted(each, view))}
        crowded = {key for key, why in unknowns.items() if why.code not in UNFINISHED}
        sites = [
            site_of(key, view) for key, each in vnet.subnets.items() if each.has_machines or key in crowded
        ]
        return (
            tuple(subnet_end(each, (), view) for each in sites if isinstance(each, Site)),
            tuple(dict.fromkeys(why for key, why in unknowns.items() if key not in crowded)),
        )

    return view.once((FlowEnd, vnet.id), build)


def nic_end(
    nic: Nic,
    site: Site,
    needs: Sequence[Need],
    nsgs: tuple[Nsg | Unknown, ...],
    view: View,
    exits: Exits = _NO_EXITS,
    free: int = 0,
    routed: bool = True,
) -> FlowEnd:
    main = nic.main
    used = [each for each in nic.configurations if nic.service or each is main or each.version == "IPv6"]
    return FlowEnd(
        site=site,
        # A NIC with no address yet could get any in its subnet.
        addresses=held_by(used) or site.subnet.usable,
        static=all(each.static for each in used),
        needs=tuple(dict.fromkeys(needs) if len(needs) > 1 else needs),
        nsgs=nsgs,
        members=members_for(nsgs, site.vnet, view),
        exits=exits,
        routed=routed,
        room=room_in(site.subnet, free, view),
        groups=frozenset(main.security_groups),
        ipv6_groups=frozenset(
            [group for each in used if each.version == "IPv6" for group in each.security_groups]
        ),
    )


def machine_end(
    nic: Nic, needs: Sequence[Need], view: View, joining: Sequence[ResourceId] = (), free: int = 0
) -> Iterator[FlowEnd | Fault]:
    """Yields the `FlowEnd` for a machine's NIC, and an unknown for anything that could not be read."""
    site = site_under(nic, view)
    if isinstance(site, Unknown):
        yield site
        return
    own = read(Nsg, nic.nsg, view) if nic.nsg and nic.nsg != site.subnet.nsg else None
    nsgs = tuple(filter(None, (site.nsg, own)))
    if not nsgs and nic.main.public_ip and any(need.inbound for need in needs):
        address = read(ListedPublicIp, nic.main.public_ip, view)
        if isinstance(address, Unknown):
            yield address
        elif address.sku != "Basic":
            needs = [replace(need, closed_without_nsg=need.inbound) for need in needs]
    may_leave = any(not need.inbound and isinstance(need.peer, str) for need in needs)
    exits = _exits(nic, joining, site, view) if may_leave else _NO_EXITS
    yield nic_end(nic, site, needs, nsgs, view, exits, free)


def _exits(nic: Nic, joining: Sequence[ResourceId], site: Site, view: View) -> Exits:
    if nic.main.public_ip or site.nat:
        return Exits(public_ip=bool(nic.main.public_ip))
    pools = [pool for pool in dict.fromkeys((*nic.main.pools, *joining)) if pool.is_a(ids.BALANCER_POOL)]
    may_be_flexible = nic.vm and nic.vm.is_a(ids.VM) and site.subnet.default_outbound
    placement = read(Vm, nic.vm, view) if nic.vm and may_be_flexible else None
    return Exits(
        pools=tuple((pool, distributor_of(pool, view)) for pool in pools),
        flexible=placement.flexible if isinstance(placement, Vm) else placement or False,
    )


def ends_at(wanted: Spans, seen_from: Vnet, need: Need, view: View) -> Iterator[FlowEnd | Fault]:
    """The ends at these addresses, in a VNet or its peers: each NIC that has one, and the subnets for the
    rest.
    """
    peers = [read(Vnet, peer, view) for peer, space in seen_from.peers.items() if space & wanted]
    yield from (each for each in peers if isinstance(each, Unknown))
    for vnet in (seen_from, *(each for each in peers if isinstance(each, Vnet))):
        for subnet in (each for each in vnet.subnets.values() if each.usable & wanted):
            nics, gaps = nics_in([subnet], view)
            yield from gaps
            if unlisted := why_unlisted(subnet, view):
                yield unlisted
            held = [(nic, held_by(nic.configurations)) for nic in nics.values()]
            for nic, address in held:
                for end in machine_end(nic, [need], view) if address & wanted and not nic.service else ():
                    yield replace(end, addresses=address & wanted) if isinstance(end, FlowEnd) else end
            site = site_of(subnet.id, view)
            if isinstance(site, Unknown):
                yield site
            elif rest := (subnet.usable & wanted) - union(address for _, address in held):
                yield replace(subnet_end(site, [need], view), addresses=rest)
