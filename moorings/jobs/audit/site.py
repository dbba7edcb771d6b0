"""A subnet with everything that decides where its traffic goes, and what service tags mean there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import ip_network

from moorings.core.ids import ResourceId
from moorings.core.wording import first_few
from moorings.jobs.audit.config import INTERNET, LOAD_BALANCER, OWN_SUBNET, VIRTUAL_NETWORK
from moorings.jobs.audit.faults import Fault, Unknown
from moorings.jobs.audit.models import NatGateway, Nsg, Route, RouteTable, Subnet, Vnet
from moorings.jobs.audit.ranges import (
    EVERYWHERE,
    HOST,
    IPV4,
    METADATA,
    NOTHING,
    PRIVATE_PREFIXES,
    PUBLIC,
    Spans,
    addresses,
    is_address,
    prefix_texts,
)

_NAMED_IN_A_MESSAGE = 4


@dataclass(frozen=True, slots=True)
class Extent:
    """The addresses that a tag or group certainly includes, those that it may include, and why the two
    differ.
    """

    sure: Spans
    possible: Spans
    doubt: str = ""


@dataclass(frozen=True, slots=True)
class Machines:
    """Ways for a fix to name some machines that stay valid when their addresses change."""

    vnet: ResourceId
    subnet: Spans
    group: ResourceId | None
    """An application security group that they are all in."""


@dataclass(frozen=True, slots=True)
class Peer:
    label: str
    addresses: Spans = field(hash=False)
    opaque: bool = False
    """True for a service tag that includes only some of `addresses`, and the audit does not know which."""
    machines: Machines | None = None

    def describe(self, part: Spans) -> str:
        if part == self.addresses:
            return self.label
        inside, outside = prefix_texts(part), prefix_texts(self.addresses - part)
        return (
            f"{self.label} except {briefly(outside)}" if len(outside) < len(inside) > 2 else briefly(inside)
        )


def briefly(texts: list[str]) -> str:
    return first_few(texts, _NAMED_IN_A_MESSAGE)


@dataclass(frozen=True)
class Members:
    """The application security groups of one VNet."""

    by_group: Mapping[ResourceId, Spans] = field(default_factory=dict)
    unseen: Spans = NOTHING
    """Addresses that may belong to NICs that could not be read."""
    why_unseen: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Site:
    vnet: Vnet
    subnet: Subnet
    nsg: Nsg | Unknown | None = None
    table: RouteTable | Unknown | None = None
    nat: NatGateway | Unknown | None = None
    judged: dict[object, list[Fault]] = field(default_factory=dict)
    """A cache of faults, so that 10,000 similar machines cost only a few evaluations."""
    is_open: dict[object, bool] = field(default_factory=dict)
    """A cache of whether some machines can reach the whole subnet, for each need of its endpoints."""

    @property
    def routes(self) -> tuple[Route, ...]:
        return self.table.routes if isinstance(self.table, RouteTable) else ()

    @cached_property
    def routes_by_precedence(self) -> list[tuple[Route, Spans]]:
        """All routes in Azure's order: the longest prefix first, and the user's route before a system one."""
        own = [route for route in self.routes if is_address(route.prefix)]
        defaults = {
            ip_network(route.prefix, strict=False).version for route in own if route.prefix.endswith("/0")
        }
        # A default route of the operator's takes the private ranges too.
        dropped = (each for each in PRIVATE_PREFIXES if ip_network(each).version not in defaults)
        system = [
            *(Route("", prefix, "vnetlocal") for prefix in (*self.vnet.prefixes, *self.vnet.peered_prefixes)),
            *(Route("", prefix, "none") for prefix in dropped),
            *(Route("", prefix, "internet") for prefix in ("0.0.0.0/0", "::/0")),
        ]
        ordered = sorted([*own, *system], key=lambda route: -ip_network(route.prefix, strict=False).prefixlen)
        return [(route, addresses(route.prefix)) for route in ordered]

    @property
    def learns_routes(self) -> bool:
        refuses = isinstance(self.table, RouteTable) and not self.table.takes_gateway_routes
        return self.vnet.has_gateway and not refuses

    @cached_property
    def connected(self) -> Spans:
        return addresses(*self.vnet.prefixes, *self.vnet.peered_prefixes)

    @cached_property
    def internet(self) -> Spans:
        return PUBLIC - self.connected

    @cached_property
    def _virtual_network(self) -> Extent:
        """The `VirtualNetwork` tag.

        Azure adds the prefixes of routes and those that gateways learn, and maybe a default route.
        """
        sure, possible, doubt = self.vnet.members | (HOST & IPV4), NOTHING, "a route's prefix"
        for route in self.routes:
            if route.hop in ("none", "internet"):
                continue
            if not is_address(route.prefix):
                possible |= PUBLIC
            elif route.prefix.endswith("/0"):
                possible |= addresses(route.prefix)
            else:
                sure |= addresses(route.prefix)
        if self.learns_routes:
            possible, doubt = possible | (EVERYWHERE - PUBLIC - self.connected), "what a gateway learns"
        if isinstance(self.table, Unknown):
            possible, doubt = EVERYWHERE, "the prefixes of a route table that cannot be read"
        return Extent(sure, sure | possible, f"the VirtualNetwork tag may hold {doubt}")

    def tag(self, name: str) -> Extent:
        match name.lower():
            case "virtualnetwork":
                return self._virtual_network
            case "internet":
                return Extent(self.internet, self.internet)
            case "azureloadbalancer":
                return Extent(HOST, HOST)
            case "azureplatformdns":
                return Extent(HOST & IPV4, HOST & IPV4)
            case "azureplatformimds":
                return Extent(METADATA, METADATA)
        return Extent(NOTHING, self.internet, f"the addresses of the service tag {name} are not known")

    def peer(self, name: str | Peer) -> Peer:
        if isinstance(name, Peer):
            return name
        if is_address(name) or name == OWN_SUBNET:
            spans = addresses(name) if is_address(name) else self.subnet.addresses & IPV4
            return Peer(", ".join(prefix_texts(spans)), spans)
        known = {VIRTUAL_NETWORK: self.vnet.members, INTERNET: self.internet, LOAD_BALANCER: HOST}
        return Peer(name, known.get(name, self.internet) & IPV4, opaque=name not in known)
