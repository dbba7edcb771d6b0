"""What load balancers and application gateways send to their pools, and let out of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from moorings.azure.models.balancers import Pool, pool_rules
from moorings.azure.models.base import Json, Resource, children, properties, reference, sku_of
from moorings.core import ids
from moorings.core.ids import ResourceId


@dataclass(frozen=True, kw_only=True, slots=True)
class Delivery:
    """One rule's traffic to one pool."""

    rule: str
    pool: ResourceId
    protocols: tuple[str, ...]
    port: int
    """0 for every port."""
    probe_port: int | None
    public: bool = False
    frontend: str | ResourceId | None = None
    """A private address, or a public IP's ID."""
    frontend_port: int = 0
    floating: bool = False
    """With floating IP, packets keep the frontend's address."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Distributor(Resource):
    """A load balancer or an application gateway."""

    deliveries: tuple[Delivery, ...]
    standard: bool = False
    exits: frozenset[tuple[ResourceId, str]] = frozenset()
    """The (pool, protocol) pairs for which it provides SNAT to the internet."""
    by_ip: frozenset[ResourceId] = frozenset()
    subnet: ResourceId | None = None
    """Where a gateway's requests come from."""


def _by_id(document: Json, *keys: str) -> dict[ResourceId | None, Json]:
    parts = ((key, part) for key in keys for part in children(properties(document), key))
    return {ResourceId(f"{document['id']}/{key}/{part['name']}"): part for key, part in parts}


def _protocols(rule: Json) -> tuple[str, ...]:
    protocol = rule.get("protocol", "Tcp").lower()
    return ("tcp", "udp") if protocol == "all" else (protocol,)


@dataclass(frozen=True, kw_only=True, slots=True)
class LoadBalancer(Distributor):
    kind: ClassVar[str] = ids.LOAD_BALANCER

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        given = properties(document)
        frontends, probes = _by_id(document, "frontendIPConfigurations"), _by_id(document, "probes")
        translating = list(pool_rules(given, "outboundRules"))
        deliveries = []
        for pool, rule in pool_rules(given, "loadBalancingRules"):
            frontend = frontends.get(reference(rule, "frontendIPConfiguration"), {})
            delivery = Delivery(
                rule=rule["name"],
                pool=pool,
                protocols=_protocols(rule),
                port=rule.get("backendPort") or rule["frontendPort"],
                probe_port=probes.get(reference(rule, "probe"), {}).get("port"),
                public=not frontend.get("subnet"),
                frontend=reference(frontend, "publicIPAddress") or frontend.get("privateIPAddress"),
                frontend_port=rule.get("frontendPort", 0),
                floating=bool(rule.get("enableFloatingIP")),
            )
            deliveries.append(delivery)
            if delivery.public and not rule.get("disableOutboundSnat"):
                translating.append((pool, rule))
        pools = map(Pool.from_arm, given.get("backendAddressPools") or ())
        return {
            "deliveries": tuple(deliveries),
            "standard": sku_of(document) != "Basic",
            "exits": frozenset((pool, each) for pool, rule in translating for each in _protocols(rule)),
            "by_ip": frozenset(pool.id for pool in pools if pool.is_ip_based),
        }


def _gateway_routes(gateway: Json) -> Iterator[tuple[str, ResourceId | None, ResourceId | None]]:
    """Each rule's name, pool and settings."""
    rules = children(gateway, "requestRoutingRules", "routingRules")
    for paths in children(gateway, "urlPathMaps"):
        pool = reference(paths, "defaultBackendAddressPool")
        yield paths["name"], pool, reference(paths, "defaultBackendHttpSettings")
        rules += children(paths, "pathRules")
    for rule in rules:
        settings = reference(rule, "backendHttpSettings") or reference(rule, "backendSettings")
        yield rule["name"], reference(rule, "backendAddressPool"), settings


@dataclass(frozen=True, kw_only=True, slots=True)
class ApplicationGateway(Distributor):
    kind: ClassVar[str] = ids.GATEWAY

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        given, probes = properties(document), _by_id(document, "probes")
        settings = _by_id(document, "backendHttpSettingsCollection", "backendSettingsCollection")
        deliveries = (
            Delivery(
                rule=name,
                pool=pool,
                protocols=("tcp",),
                port=settings[chosen]["port"],
                probe_port=probes.get(reference(settings[chosen], "probe"), {}).get("port"),
            )
            for name, pool, chosen in _gateway_routes(given)
            if pool and chosen in settings
        )
        subnets = (reference(each, "subnet") for each in children(given, "gatewayIPConfigurations"))
        return {"deliveries": tuple(deliveries), "subnet": next(subnets, None)}
