"""Reads the network around an audited resource. Each part is read only once in a reconcile or a sweep."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from moorings.azure.models.base import Resource
from moorings.core import ids
from moorings.core.errors import Denied
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.audit.balancers import ApplicationGateway, Delivery, Distributor, LoadBalancer
from moorings.jobs.audit.config import INTERNET, LOAD_BALANCER, VIRTUAL_NETWORK
from moorings.jobs.audit.faults import Unknown, not_found, unreadable
from moorings.jobs.audit.models import ListedPublicIp, NatGateway, Nsg, RouteTable, Vnet
from moorings.jobs.audit.needs import Need
from moorings.jobs.audit.ranges import ALL_PORTS, IPV4, addresses, ports, prefix_texts
from moorings.jobs.audit.site import Site

R = TypeVar("R", bound=Resource)


def read(model: type[R], resource: ResourceId, view: View) -> R | Unknown:
    try:
        return view.read(model, resource) or not_found(resource)
    except Denied:
        return unreadable(model.kind, resource.group_id)


def listing(model: type[R], scope: ResourceId, view: View) -> list[R] | Unknown:
    try:
        return view.all(model, [scope])
    except Denied:
        return unreadable(model.kind, scope)


def site_of(subnet_id: ResourceId, view: View) -> Site | Unknown:
    def build() -> Site | Unknown:
        vnet = read(Vnet, subnet_id.parent, view)
        if isinstance(vnet, Unknown):
            return vnet
        if (subnet := vnet.subnets.get(subnet_id)) is None:
            return not_found(subnet_id)
        nat = subnet.nat_gateway or vnet.default_nat_gateway
        return Site(
            vnet=vnet,
            subnet=subnet,
            nsg=read(Nsg, subnet.nsg, view) if subnet.nsg else None,
            table=read(RouteTable, subnet.route_table, view) if subnet.route_table else None,
            nat=read(NatGateway, nat, view) if nat else None,
        )

    return view.once((Site, subnet_id.key), build)


def distributor_of(pool: ResourceId, view: View) -> Distributor | Unknown:
    return read(ApplicationGateway if pool.is_a(ids.GATEWAY_POOL) else LoadBalancer, pool.parent, view)


def _frontend_address(delivery: Delivery, view: View) -> str | Unknown:
    if not isinstance(delivery.frontend, ResourceId):
        return delivery.frontend or ""
    address = read(ListedPublicIp, delivery.frontend, view)
    return address if isinstance(address, Unknown) else address.ip


def _deliveries(distributor: Distributor, pool: ResourceId, port: int | None) -> Iterator[Delivery]:
    for each in distributor.deliveries:
        if each.pool == pool and port is None:
            yield each
        elif each.pool == pool and port and each.port in (0, port) and "tcp" in each.protocols:
            yield replace(each, protocols=("tcp",), port=port, frontend_port=each.frontend_port or port)


def needs_of_pool_clients(pool: ResourceId, port: int, breaks: str, view: View) -> Iterator[Need | Unknown]:
    """The outbound needs of a client that reaches one TCP port of a pool through its load balancer."""
    distributor = distributor_of(pool, view)
    if isinstance(distributor, Unknown):
        yield distributor
        return
    for delivery in _deliveries(distributor, pool, port):
        address = _frontend_address(delivery, view)
        if isinstance(address, Unknown):
            yield address
        elif address and ":" not in address:
            yield Need(inbound=False, ports=ports(delivery.frontend_port), peer=address, breaks=breaks)


def needs_of_pool(pool: ResourceId, view: View, port: int | None = None) -> list[Need | Unknown]:
    """The inbound needs of a pool's members: for all of its rules, or for those that lead to one TCP port."""
    return view.once((Need, pool, port), lambda: list(dict.fromkeys(_needs_of_pool(pool, port, view))))


def _needs_of_pool(pool: ResourceId, port: int | None, view: View) -> Iterator[Need | Unknown]:
    distributor = distributor_of(pool, view)
    if isinstance(distributor, Unknown):
        yield distributor
        return
    proxies: list[str] = []
    if distributor.subnet:
        site = site_of(distributor.subnet, view)
        if isinstance(site, Unknown):
            yield site
            return
        proxies = prefix_texts(site.subnet.addresses & IPV4)
    for delivery in _deliveries(distributor, pool, port):
        if delivery.probe_port:
            breaks = f"the health probe will fail, and pool {pool.short} will send it nothing"
            for peer in proxies or [LOAD_BALANCER]:
                yield Need(inbound=True, ports=ports(delivery.probe_port), peer=peer, breaks=breaks)
        frontend = _frontend_address(delivery, view) if delivery.floating else ""
        if isinstance(frontend, Unknown):
            yield frontend
            continue
        clients = INTERNET if delivery.public else VIRTUAL_NETWORK
        need = Need(
            inbound=True,
            ports=ports(delivery.port) if delivery.port else ALL_PORTS,
            peer=clients,
            breaks=f"connections through rule {delivery.rule} of {pool.parent.short} will time out",
            any_peer=not proxies,
            port_unknown=not delivery.port,
            addressed_to=addresses(frontend) if frontend else None,
            closed_without_nsg=delivery.public and distributor.standard,
        )
        for protocol in delivery.protocols:
            yield from (replace(need, protocol=protocol, peer=peer) for peer in proxies or [clients])
