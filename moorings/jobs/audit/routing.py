"""Where a subnet's routes take a need's packets, or the replies to them."""

from ipaddress import ip_network

from moorings.core import az
from moorings.core.ids import ResourceId
from moorings.jobs.audit.faults import Fault, Unknown
from moorings.jobs.audit.models import Route
from moorings.jobs.audit.needs import Need
from moorings.jobs.audit.ranges import HOST, METADATA, Spans, addresses, is_address, prefix_texts
from moorings.jobs.audit.site import Peer, Site

_ROUTES_IN_A_FIX = 4
# The host answers these itself, whatever the routes say.
_UNROUTED = HOST | METADATA


def _next_hops(site: Site, peer: Peer) -> list[tuple[Route, Spans]]:
    if peer.opaque and (named := [each for each in site.routes if each.prefix.lower() == peer.label.lower()]):
        return [(named[0], peer.addresses)]
    hops, left = [], peer.addresses - _UNROUTED
    for route, reaches in site.routes_by_precedence:
        if part := left & reaches:
            hops.append((route, part))
            left -= part
    return hops


def check_routes(site: Site, need: Need, peer: Peer) -> tuple[list[Fault], bool]:
    """The faults, and whether any of the traffic is sent straight to the internet."""
    if fault := _mistaken_for_local(site, peer):
        return [fault], False
    if isinstance(site.table, Unknown):
        return [site.table] if peer.addresses - _UNROUTED else [], False
    hops = _next_hops(site, peer)
    judged = [_judge(route, part, site, need, peer) for route, part in hops]
    faults = [] if need.any_peer and None in judged else [fault for fault in judged if fault]
    return faults, any(route.hop == "internet" for route, _ in hops)


def _mistaken_for_local(site: Site, peer: Peer) -> Fault | None:
    """Detects peers in an unconnected VNet whose addresses overlap this one's, so that traffic would reach
    other machines.
    """
    vnet = site.vnet
    if (
        not peer.machines
        or peer.machines.vnet in (vnet.id, *vnet.peers)
        or not peer.addresses & site.connected
    ):
        return None
    return Fault(
        "no-route",
        f"VNet {vnet.id.short} cannot reach {peer.label}, whose addresses lead elsewhere from here",
        "If these are two clusters, give each one's rules a `clusterName`.",
        culprit=vnet.id,
    )


def _judge(route: Route, part: Spans, site: Site, need: Need, peer: Peer) -> Fault | None:
    traffic = f"{'replies' if need.inbound else 'traffic'} to {peer.describe(part)}"
    table, vnet = site.subnet.route_table, site.vnet.id
    if doubt := _doubt(route, part, site, peer, traffic):
        return doubt
    drops = route.hop == "none" or (route.hop == "vnetlocal" and not part <= site.connected)
    if drops and table and route.name:
        hop = "None" if route.hop == "none" else "VnetLocal"
        # The next machine will have another address of the same subnet.
        lasting = peer.machines.subnet & addresses(route.prefix) if peer.machines else part
        remedy, fix = _undo(route, lasting, site, table)
        problem = f"{_named(route, table)} has the next hop {hop}, and drops {traffic}"
        return Fault("route-drops", problem, remedy, culprit=table, rule=route.name, fix=fix)
    if drops or (route.hop == "internet" and not part & site.internet):
        problem = f"VNet {vnet.short} has no peering, gateway or route for {traffic}"
        otherwise = (
            "give each cluster's rules a `clusterName`" if peer.machines else "correct the need's peer"
        )
        remedy = f"Connect the two networks, or {otherwise}."
        if need.inbound:
            # The need says that this traffic arrives, perhaps over a network manager's mesh, which is not
            # listed among a VNet's peerings. So this is unknown, and not a finding.
            return Unknown("peer-not-connected", problem, remedy, culprit=vnet)
        return Fault("no-route", problem, remedy, culprit=vnet)
    return None


def _named(route: Route, table: ResourceId) -> str:
    return f"route {route.name} ({route.prefix}) in route table {table.short}"


def _doubt(route: Route, part: Spans, site: Site, peer: Peer, traffic: str) -> Unknown | None:
    table, vnet, look = site.subnet.route_table, site.vnet.id, "Check the NIC's effective routes."
    if table and route.hop in ("virtualappliance", "virtualnetworkgateway"):
        hop = f"the appliance at {route.hop_address}" if route.hop_address else "a gateway"
        problem = f"{_named(route, table)} sends {traffic} through {hop}, whose rules cannot be seen"
        remedy = "Check that it lets this through."
        return Unknown("via-appliance", problem, remedy, culprit=table, rule=route.name)
    if table and (rival := _undecided_route(route, part, site, peer)):
        tag = peer.label if is_address(rival.prefix) else rival.prefix
        problem = (
            f"{_named(rival, table)} may take some traffic to {peer.label}, but the addresses of the "
            f"service tag {tag} are not known"
        )
        return Unknown("route-undecided", problem, look, culprit=table, rule=rival.name)
    # A gateway may advertise any private range, and a default route that beats Azure's own.
    may_lose = not route.name or (route.prefix.endswith("/0") and not part <= site.internet)
    if site.learns_routes and route.hop != "vnetlocal" and may_lose:
        problem = f"{traffic} may follow routes that VNet {vnet.short} learns from its gateway"
        return Unknown("via-gateway", problem, look, culprit=vnet)
    return None


def _undecided_route(route: Route, part: Spans, site: Site, peer: Peer) -> Route | None:
    """A route whose effect on `part` depends on the addresses of a service tag, which are unknown."""
    if peer.opaque and route.name and route.hop == "none" and part != peer.addresses:
        return route
    if not (is_address(route.prefix) and part & site.internet) or route.prefix.endswith("/32"):
        return None
    return next((each for each in site.routes if not is_address(each.prefix) and each.hop != route.hop), None)


def _undo(route: Route, part: Spans, site: Site, table: ResourceId) -> tuple[str, str]:
    prefixes = prefix_texts(part)
    hop = (
        "VnetLocal" if part <= addresses(*site.vnet.prefixes) else "Internet" if part <= site.internet else ""
    )
    narrower = is_address(route.prefix) and part != addresses(route.prefix)
    if not (hop and narrower and len(prefixes) <= _ROUTES_IN_A_FIX):
        delete = az.command(
            "network route-table route delete", table, route_table_name=table.name, name=route.name
        )
        return "Delete the route.", delete
    exceptions = (
        az.command(
            "network route-table route create",
            table,
            route_table_name=table.name,
            name="to-" + prefix.replace("/", "_").replace(":", "-"),
            address_prefix=prefix,
            next_hop_type=hop,
        )
        for prefix in (str(ip_network(each)) for each in prefixes)
    )
    return "Add a more specific route.", az.chain(*exceptions)
