"""Read-only models of the operator's network."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from moorings.azure.models.base import Json, Resource, children, properties, reference, references, sku_of
from moorings.azure.models.network import PublicIp
from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.jobs.audit.ranges import (
    EVERYWHERE,
    IPV4,
    Spans,
    addresses,
    is_address,
    is_malformed,
    networks,
    ports,
    union,
)


def _one_or_many(given: Json, one: str, many: str) -> list[str]:
    return [each for each in (given.get(one), *(given.get(many) or ())) if each]


def _space(key: str, *holders: Json) -> tuple[str, ...]:
    return tuple(each for holder in holders for each in (holder.get(key) or {}).get("addressPrefixes") or ())


@dataclass(frozen=True, slots=True)
class Side:
    """The source or the destination of a security rule."""

    addresses: Spans
    tags: tuple[str, ...]
    groups: tuple[ResourceId, ...]
    ports: Spans
    malformed: tuple[str, ...]
    """Prefixes that are no address. Nothing says what Azure matches them with."""

    @classmethod
    def from_arm(cls, rule: Json, side: str) -> "Side":
        texts = _one_or_many(rule, f"{side}AddressPrefix", f"{side}AddressPrefixes")
        anywhere = any(text.lower() in ("*", "any") for text in texts)
        malformed = tuple(filter(is_malformed, texts))
        prefixes = (text for text in texts if is_address(text) and text not in malformed)
        return cls(
            addresses=EVERYWHERE if anywhere else addresses(*prefixes),
            malformed=malformed,
            tags=() if anywhere else tuple(text for text in texts if not is_address(text)),
            groups=references(rule, f"{side}ApplicationSecurityGroups"),
            ports=ports(*_one_or_many(rule, f"{side}PortRange", f"{side}PortRanges")),
        )


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    priority: int
    inbound: bool
    allows: bool
    protocol: str
    source: Side
    destination: Side

    @classmethod
    def from_arm(cls, document: Json) -> "Rule":
        rule = properties(document)
        return cls(
            name=document["name"],
            priority=rule["priority"],
            inbound=rule["direction"].lower() == "inbound",
            allows=rule["access"].lower() == "allow",
            protocol=rule["protocol"].lower(),
            source=Side.from_arm(rule, "source"),
            destination=Side.from_arm(rule, "destination"),
        )

    @property
    def local(self) -> Side:
        return self.destination if self.inbound else self.source

    @property
    def peer(self) -> Side:
        return self.source if self.inbound else self.destination


def _default_rule(name: str, priority: int, source: str, destination: str) -> Rule:
    def side(prefix: str) -> Side:
        return Side.from_arm({"AddressPrefix": prefix, "PortRange": "*"}, "")

    inbound, allows = name.endswith("InBound"), name.startswith("Allow")
    return Rule(name, priority, inbound, allows, "*", side(source), side(destination))


# Every NSG has these and nobody can change them, so 10,000 NSGs share one copy.
DEFAULT_RULES = (
    _default_rule("AllowVnetInBound", 65000, "VirtualNetwork", "VirtualNetwork"),
    _default_rule("AllowVnetOutBound", 65000, "VirtualNetwork", "VirtualNetwork"),
    _default_rule("AllowAzureLoadBalancerInBound", 65001, "AzureLoadBalancer", "*"),
    _default_rule("AllowInternetOutBound", 65001, "*", "Internet"),
    _default_rule("DenyAllInBound", 65500, "*", "*"),
    _default_rule("DenyAllOutBound", 65500, "*", "*"),
)


@dataclass(frozen=True, kw_only=True, slots=True)
class Nsg(Resource):
    kind: ClassVar[str] = ids.NSG
    by_page: ClassVar[bool] = True

    rules: tuple[Rule, ...]
    """Its custom rules, in order of priority."""
    edges: tuple[int, ...]
    """The sorted boundaries of the local address ranges in its rules. The same rules apply to all addresses
    between two neighbouring boundaries."""
    names_peers_by_group: bool

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        rules = [Rule.from_arm(each) for each in properties(document).get("securityRules") or ()]
        ranges = (each for rule in rules for each in rule.local.addresses.ranges)
        return {
            "rules": tuple(sorted(rules, key=lambda rule: rule.priority)),
            "edges": tuple(sorted({edge for first, last in ranges for edge in (first, last + 1)})),
            "names_peers_by_group": any(rule.peer.groups for rule in rules),
        }


@dataclass(frozen=True, kw_only=True, slots=True)
class Subnet:
    id: ResourceId
    prefixes: tuple[str, ...]
    addresses: Spans
    usable: Spans
    nsg: ResourceId | None
    route_table: ResourceId | None
    nat_gateway: ResourceId | None
    default_outbound: bool
    users: tuple[ResourceId, ...]
    """The IP configurations that hold its addresses. Azure lists none if there are very many."""
    nics: frozenset[ResourceId]
    has_machines: bool
    filters_endpoints: bool
    routes_endpoints: bool

    @classmethod
    def from_arm(cls, document: Json, vnet: str) -> "Subnet":
        given = properties(document)
        prefixes = tuple(dict.fromkeys(_one_or_many(given, "addressPrefix", "addressPrefixes")))
        blocks = [addresses(prefix).ranges[0] for prefix in prefixes]
        users = references(given, "ipConfigurations")
        nics = frozenset(user.parent for user in users if "/networkinterfaces/" in user.key)
        policies = given.get("privateEndpointNetworkPolicies", "Disabled")
        return cls(
            id=ResourceId(f"{vnet}/subnets/{document['name']}"),
            prefixes=prefixes,
            addresses=Spans.of(blocks),
            # Azure keeps the first four addresses of a prefix, and the last.
            usable=Spans.of((first + 4, last - 1) for first, last in blocks),
            nsg=reference(given, "networkSecurityGroup"),
            route_table=reference(given, "routeTable"),
            nat_gateway=reference(given, "natGateway"),
            default_outbound=given.get("defaultOutboundAccess") is not False,
            users=users,
            nics=nics,
            has_machines=len(nics) > len(given.get("privateEndpoints") or ()),
            filters_endpoints=policies in ("Enabled", "NetworkSecurityGroupEnabled"),
            routes_endpoints=policies in ("Enabled", "RouteTableEnabled"),
        )


@dataclass(frozen=True, kw_only=True, slots=True)
class SubnetUsage(Resource):
    """Its ID is the subnet's."""

    kind: ClassVar[str] = f"{ids.VNET}/usages"

    used: int

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        return {"used": int(document["currentValue"])}


@dataclass(frozen=True, kw_only=True, slots=True)
class Vnet(Resource):
    kind: ClassVar[str] = ids.VNET

    prefixes: tuple[str, ...]
    peered_prefixes: tuple[str, ...]
    peers: Mapping[ResourceId, Spans]
    """The VNets that it is connected to, and their addresses."""
    default_nat_gateway: ResourceId | None
    """Serves the subnets that have none of their own."""
    members: Spans
    """Its own addresses, and those of the peers that are allowed access."""
    has_gateway: bool
    """Whether it can learn of networks that ARM does not list."""
    custom_dns: bool
    subnets: Mapping[ResourceId, Subnet]

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        given = properties(document)
        subnets = [Subnet.from_arm(each, document["id"]) for each in given.get("subnets") or ()]
        every_peering = children(given, "virtualNetworkPeerings")
        peerings = [each for each in every_peering if each.get("peeringState") == "Connected"]
        own = _space("addressSpace", given)
        admitted = (each for each in peerings if each.get("allowVirtualNetworkAccess", True))
        return {
            "prefixes": own,
            "peered_prefixes": _space("remoteAddressSpace", *peerings),
            "peers": {
                remote: addresses(*_space("remoteAddressSpace", peer))
                for peer in peerings
                if (remote := reference(peer, "remoteVirtualNetwork"))
            },
            "default_nat_gateway": reference(given, "defaultPublicNatGateway"),
            "members": addresses(*own, *_space("remoteAddressSpace", *admitted)),
            "has_gateway": any(peering.get("useRemoteGateways") for peering in peerings)
            or any(each.id.name.lower() in ("gatewaysubnet", "routeserversubnet") for each in subnets),
            "custom_dns": bool((given.get("dhcpOptions") or {}).get("dnsServers")),
            "subnets": {subnet.id: subnet for subnet in subnets},
        }

    def spare_prefix(self, holding: int) -> str | None:
        """The first IPv4 block of the VNet that is in no subnet and has room for `holding` machines."""
        length = min(29, 32 - (holding + 4).bit_length())
        spare = (addresses(*self.prefixes) & IPV4) - union(each.addresses for each in self.subnets.values())
        return next((f"{block[0]}/{length}" for block in networks(spare) if block.prefixlen <= length), None)


@dataclass(frozen=True, slots=True)
class Route:
    name: str
    """Empty for one of Azure's system routes."""
    prefix: str
    """An address prefix or a service tag."""
    hop: str
    """The next hop type, in lower case."""
    hop_address: str = ""


@dataclass(frozen=True, kw_only=True, slots=True)
class RouteTable(Resource):
    kind: ClassVar[str] = "Microsoft.Network/routeTables"

    routes: tuple[Route, ...]
    takes_gateway_routes: bool

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        def route(given: Json) -> Route:
            hop = given["nextHopType"].lower()
            return Route(given["name"], given["addressPrefix"], hop, given.get("nextHopIpAddress", ""))

        table = properties(document)
        return {
            "routes": tuple(map(route, children(table, "routes"))),
            "takes_gateway_routes": not table.get("disableBgpRoutePropagation"),
        }


@dataclass(frozen=True, kw_only=True, slots=True)
class NatGateway(Resource):
    kind: ClassVar[str] = "Microsoft.Network/natGateways"

    has_address: bool
    sku: str
    zones: tuple[str, ...]

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        given = properties(document)
        return {
            "has_address": bool(given.get("publicIpAddresses") or given.get("publicIpPrefixes")),
            "sku": sku_of(document, "Standard"),
            "zones": tuple(document.get("zones") or ()),
        }


@dataclass(frozen=True, kw_only=True, slots=True)
class ListedPublicIp(PublicIp):
    """The audit may need one for each machine, so its sweep lists them."""

    by_page: ClassVar[bool] = True


@dataclass(frozen=True, kw_only=True, slots=True)
class ZoneLink(Resource):
    kind: ClassVar[str] = f"{ids.DNS_ZONE}/virtualNetworkLinks"

    vnet: ResourceId | None

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        return {"vnet": reference(properties(document), "virtualNetwork")}


@dataclass(frozen=True, kw_only=True, slots=True)
class Zone(Resource):
    kind: ClassVar[str] = ids.DNS_ZONE
