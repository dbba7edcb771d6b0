"""Checks the observed network against its needs.

There is no I/O here, and the result has findings but no steps.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

from moorings.azure.models.network import Endpoint
from moorings.core import az
from moorings.jobs.audit.egress import check_way_out
from moorings.jobs.audit.faults import UNFINISHED, Fault, Unknown
from moorings.jobs.audit.filtering import Flow, Packets
from moorings.jobs.audit.models import Nsg
from moorings.jobs.audit.needs import Need
from moorings.jobs.audit.observed import FlowEnd, Observed
from moorings.jobs.audit.ranges import IPV4, IPV6, ip_versions, prefix_texts
from moorings.jobs.audit.routing import check_routes
from moorings.jobs.audit.security import check_nsgs, missing_nsg
from moorings.jobs.audit.site import Peer, Site

FaultAtEnd = tuple[Fault, FlowEnd | None]


def faults_of(observed: Observed) -> list[FaultAtEnd]:
    faults: list[FaultAtEnd] = [(gap, None) for gap in observed.gaps]
    faults += [(fault, end) for end in observed.ends + observed.far_ends for fault in _shared_faults(end)]
    if observed.endpoint:
        faults += [(fault, None) for fault in _check_connection(observed.endpoint)]
        faults += _client_faults(observed.ends[0], observed.clients)
    return faults


def _shared_faults(end: FlowEnd) -> list[Fault]:
    """The faults of one end. They are cached, and shared by all ends that every NSG rule treats alike."""
    spans, exits = end.addresses, end.exits
    alike = (
        tuple([nsg.id.key if isinstance(nsg, Nsg) else nsg for nsg in end.nsgs]),
        tuple([bisect_right(nsg.edges, spans.ranges[0][0]) for nsg in end.nsgs if isinstance(nsg, Nsg)])
        if spans.size == 1 and end.groups is not None
        else spans,
        (end.needs, end.groups, end.ipv6_groups, end.routed, end.room),
        (exits.public_ip, exits.flexible, *[pool for pool, _ in exits.pools]),
    )
    if (faults := end.site.judged.get(alike)) is None:
        faults = [fault for need in end.needs for fault in _check(need, end)]
        faults += _check_room(end.site, *end.room) if end.room else ()
        end.site.judged[alike] = faults
    return faults


def _check(need: Need, end: FlowEnd) -> list[Fault]:
    """Each fault says what it breaks. What could not be read does not, so that it is reported only once."""
    found = _obstacles(need, end)
    return [each if each.code in UNFINISHED else replace(each, breaks=need.breaks) for each in found]


def _obstacles(need: Need, end: FlowEnd) -> Iterator[Fault]:
    site, peer = end.site, end.site.peer(need.peer)
    ipv6 = not peer.addresses & IPV4
    local = (need.addressed_to or end.addresses) & (IPV6 if ipv6 else IPV4)
    if not local:
        problem = f"it has no address of the same IP version as {peer.label}"
        yield Fault("no-address", problem, "Give it one, or correct the need's peer.")
        return
    flow = Flow(
        need=need,
        packets=Packets(local, peer.addresses, need.ports),
        peer=peer,
        site=site,
        # A frontend's address is in no application security group.
        groups=frozenset() if need.addressed_to else end.groups_for(ipv6),
        members=end.members,
    )
    if need.closed_without_nsg and not end.nsgs and peer.addresses & site.internet:
        yield missing_nsg(flow)
    yield from check_nsgs(end.nsgs, flow)
    if end.routed:
        faults, to_internet = check_routes(site, need, peer)
        yield from faults
        leaves = to_internet and not need.inbound and peer.addresses & site.internet
        if leaves and (fault := check_way_out(site, end.exits, need.protocol)):
            yield fault


def _check_room(site: Site, wanted: int, free: int | Unknown) -> Iterator[Fault]:
    subnet = site.subnet
    if isinstance(free, Unknown):
        yield free
    elif free < wanted:
        spare = site.vnet.spare_prefix(wanted - free)
        yield Fault(
            "subnet-full",
            f"subnet {subnet.id.short} has {free} free addresses, and needs {wanted}",
            "Add a prefix to it, or delete NICs that are not used."
            if spare
            else "Its VNet has no room for another prefix: widen the VNet, or delete NICs that are not used.",
            culprit=subnet.id,
            breaks="new machines will get no address" if free == 0 else "it cannot grow as planned",
            fix=az.update_subnet(subnet.id, address_prefixes=[*subnet.prefixes, spare]) if spare else "",
            facts=(("free", free),),
        )


def _check_connection(endpoint: Endpoint) -> Iterator[Fault]:
    if endpoint.connection != "Approved":
        yield Fault(
            "endpoint-not-approved",
            f"its connection is {endpoint.connection}",
            "Have the service's owner approve it." if endpoint.connection == "Pending" else "Create it anew.",
            culprit=endpoint.id,
            breaks="its address will not answer",
        )


def _client_faults(endpoint: FlowEnd, clients: Sequence[FlowEnd]) -> Iterator[FaultAtEnd]:
    """Checks that machines can reach an endpoint.

    Its clients are unknown, so faults count only if no subnet can.
    """
    site, subnet, versions = endpoint.site, endpoint.site.subnet, ip_versions(endpoint.addresses)

    def unless_one_passes(*needs: Need) -> list[FaultAtEnd]:
        stopped: list[FaultAtEnd] = []
        for client in clients:
            # An endpoint's own /32 route beats the operator's, unless its subnet says otherwise.
            sender = replace(client, routed=subnet.routes_endpoints)
            if not (faults := [(fault, client) for need in needs for fault in _check(need, sender)]):
                return []
            stopped += faults
        return stopped

    for need in (each for each in endpoint.needs if each.any_peer):
        # If some client reaches all of the subnet, its endpoints need no check of their own.
        if (need, versions) not in site.is_open:
            whole = [Peer(subnet.id.short, subnet.addresses & each) for each in versions]
            outbound = [replace(need, inbound=False, any_peer=False, peer=peer) for peer in whole]
            site.is_open[need, versions] = not unless_one_passes(*outbound)
        if not (site.is_open[need, versions] and endpoint.addresses <= subnet.addresses):
            for address in prefix_texts(endpoint.addresses):
                yield from unless_one_passes(replace(need, inbound=False, peer=address))
