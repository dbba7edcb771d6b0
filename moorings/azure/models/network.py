"""NICs, subnets, public IPs and private endpoints."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_network
from typing import Any, ClassVar

from moorings.azure.models.base import Json, Resource, children, properties, reference, references, sku_of
from moorings.core import ids, marks
from moorings.core.ids import ResourceId
from moorings.core.marks import Ownership

BALANCER_POOLS = "loadBalancerBackendAddressPools"
GATEWAY_POOLS = "applicationGatewayBackendAddressPools"
_ADVANCED_SETTINGS = ("auxiliaryMode", "auxiliarySku", "disableTcpStateTracking", "nicType", "workloadType")
_UNSET = (None, False, "", "None", "Standard")


@dataclass(frozen=True, kw_only=True, slots=True)
class IpConfiguration:
    name: str
    primary: bool
    ip: str
    """On a secondary configuration, this may be a prefix such as `10.0.0.16/28`."""
    version: str
    static: bool
    subnet: ResourceId | None
    public_ip: ResourceId | None = None
    deletes_public_ip: bool = False
    """Whether Azure is to delete the public IP when the NIC is deleted."""
    security_groups: tuple[ResourceId, ...] = ()
    """Application security groups."""
    pools: tuple[ResourceId, ...] = ()
    nat_rules: tuple[ResourceId, ...] = ()
    gateway_frontend: ResourceId | None = None
    """The frontend of the gateway load balancer that its public traffic passes through."""
    taps: tuple[ResourceId, ...] = ()
    """The virtual network taps that copy other NICs' traffic to it."""
    member: str = ""
    fqdns: tuple[str, ...] = ()

    @classmethod
    def from_arm(cls, document: Json) -> "IpConfiguration":
        given = properties(document)
        link = given.get("privateLinkConnectionProperties") or {}
        return cls(
            name=document.get("name", ""),
            primary=bool(given.get("primary")),
            ip=given.get("privateIPAddress", ""),
            version=given.get("privateIPAddressVersion", "IPv4"),
            static=given.get("privateIPAllocationMethod") == "Static",
            subnet=reference(given, "subnet"),
            public_ip=reference(given, "publicIPAddress"),
            deletes_public_ip=properties(given.get("publicIPAddress") or {}).get("deleteOption") == "Delete",
            security_groups=references(given, "applicationSecurityGroups"),
            pools=references(given, BALANCER_POOLS) + references(given, GATEWAY_POOLS),
            nat_rules=references(given, "loadBalancerInboundNatRules"),
            gateway_frontend=reference(given, "gatewayLoadBalancer"),
            taps=references(given, "virtualNetworkTaps"),
            member=link.get("requiredMemberName") or "",
            fqdns=tuple(link.get("fqdns") or ()),
        )

    @property
    def is_prefix(self) -> bool:
        return "/" in self.ip

    @property
    def prefix_length(self) -> int:
        return ip_network(self.ip, strict=False).prefixlen

    def holds(self, ip: str) -> bool:
        """Whether it has this address, or any part of this prefix."""
        if "/" not in self.ip + ip or not (self.ip and ip):
            return self.ip == ip
        return ip_network(self.ip, strict=False).overlaps(ip_network(ip, strict=False))


@dataclass(frozen=True, kw_only=True, slots=True)
class Nic(Resource):
    kind: ClassVar[str] = ids.NIC
    by_page: ClassVar[bool] = True

    vm: ResourceId | None = None
    service: ResourceId | None = None
    """The private endpoint or Private Link service that this NIC is part of."""
    nsg: ResourceId | None = None
    accelerated: bool = False
    ip_forwarding: bool = False
    dns_servers: tuple[str, ...] = ()
    dns_label: str = ""
    """A name of its own in the VNet's internal DNS."""
    advanced_settings: Mapping[str, str | bool] = field(default_factory=dict)
    """Those that are not at their defaults, such as `auxiliaryMode`, as Azure spells them."""
    mirrored_to: tuple[ResourceId, ...] = ()
    """The virtual network taps that its traffic is copied to."""
    dscp: ResourceId | None = None
    configurations: tuple[IpConfiguration, ...]

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        nic = properties(document)
        dns = nic.get("dnsSettings") or {}
        return {
            "vm": reference(nic, "virtualMachine"),
            "service": reference(nic, "privateEndpoint") or reference(nic, "privateLinkService"),
            "nsg": reference(nic, "networkSecurityGroup"),
            "accelerated": bool(nic.get("enableAcceleratedNetworking")),
            "ip_forwarding": bool(nic.get("enableIPForwarding")),
            "dns_servers": tuple(dns.get("dnsServers") or ()),
            "dns_label": dns.get("internalDnsNameLabel") or "",
            "advanced_settings": {key: nic[key] for key in _ADVANCED_SETTINGS if nic.get(key) not in _UNSET},
            "mirrored_to": tuple(
                reference(properties(each), "virtualNetworkTap") or ResourceId(each["id"])
                for each in nic.get("tapConfigurations") or ()
            ),
            "dscp": reference(nic, "dscpConfiguration"),
            "configurations": tuple(map(IpConfiguration.from_arm, nic.get("ipConfigurations") or ())),
        }

    @property
    def main(self) -> IpConfiguration:
        first = self.configurations[0]
        return first if first.primary else next((each for each in self.configurations if each.primary), first)

    @property
    def stable_configurations(self) -> tuple[IpConfiguration, ...]:
        """The secondary IP configurations that the `addresses` job put here, in any installation."""
        return tuple(
            each
            for each in self.configurations
            if each is not self.main
            and (each.name.lower().startswith(marks.OWN_ADDRESS_PREFIX) or self._is_signed(each.ip))
        )

    @property
    def stable_public_ips(self) -> tuple[ResourceId, ...]:
        """The public IPs that the `addresses` job keeps here, in any installation."""
        return tuple(
            each.public_ip
            for each in self.configurations
            if each.public_ip and (each in self.stable_configurations or self._is_signed(each.public_ip.key))
        )

    def address_ownership(self, installation: str) -> Ownership:
        """Who owns the addresses that the NIC's `moorings-addresses` tag lists.

        Most addresses are marked by the name of their IP configuration. The tag covers the rest: a public IP
        with no private address of its own, and an address that a person put there first.
        """
        return Ownership.read(self.tags, marks.OWN_ADDRESSES, installation)

    def _is_signed(self, address: str) -> bool:
        return bool(self.address_ownership(marks.DEFAULT_INSTALLATION).made_by(address))

    @property
    def vnet(self) -> ResourceId | None:
        return self.main.subnet.parent if self.main.subnet else None

    @property
    def pools(self) -> tuple[ResourceId, ...]:
        return tuple(pool for each in self.configurations for pool in each.pools)

    @property
    def taps(self) -> tuple[ResourceId, ...]:
        """The virtual network taps that it is either end of."""
        return (*self.mirrored_to, *(tap for each in self.configurations for tap in each.taps))

    def pool_ownership(self, installation: str) -> Ownership:
        return Ownership.read(self.tags, marks.OWN_POOLS, installation)

    @property
    def owned(self) -> bool:
        """Whether any installation of Moorings owns it."""
        return marks.OWNED in self.tags

    @property
    def set_name(self) -> str:
        return self.tags.get(marks.SET, "").strip().lower()

    @property
    def marked_stable(self) -> bool:
        """Whether any of its tags says that it is a stable NIC."""
        return self.owned or bool(self.set_name) or self.tags.offered_as_stable


@dataclass(frozen=True, kw_only=True, slots=True)
class InstanceNic(Nic):
    """The NIC of a Uniform scale set instance, which is read through its scale set."""

    kind: ClassVar[str] = ids.INSTANCE_NIC


def nic_model(nic: ResourceId) -> type[Nic]:
    return InstanceNic if nic.is_a(ids.INSTANCE_NIC) else Nic


@dataclass(frozen=True, kw_only=True, slots=True)
class Endpoint(Resource):
    kind: ClassVar[str] = ids.ENDPOINT
    by_page: ClassVar[bool] = True

    name: str
    """The name in the letter case that it was created with. Azure does not keep the case in IDs."""
    nics: tuple[ResourceId, ...]
    vnet: ResourceId | None
    part: str
    """The part of the service that it leads to, like `blob`. A Private Link service has none."""
    connection: str
    """Approved, Pending, Rejected or Disconnected."""
    to_link_service: bool
    """Whether it leads to someone's own Private Link service, and not to one of Azure's services."""

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        endpoint = properties(document)
        connections = children(
            endpoint, "privateLinkServiceConnections", "manualPrivateLinkServiceConnections"
        )
        states = [
            (each.get("privateLinkServiceConnectionState") or {}).get("status", "Pending")
            for each in connections
        ] or ["Disconnected"]
        services = [(each.get("privateLinkServiceId") or "").lower() for each in connections]
        return {
            "name": document.get("name") or ResourceId(document["id"]).name,
            "nics": references(endpoint, "networkInterfaces"),
            "vnet": subnet.parent if (subnet := reference(endpoint, "subnet")) else None,
            "part": next((part for each in connections for part in each.get("groupIds") or ()), "").lower(),
            "connection": next((state for state in states if state != "Approved"), "Approved"),
            # One is named by its ID, or by an alias, which is no path.
            "to_link_service": any(
                "/microsoft.network/privatelinkservices/" in each or "/" not in each for each in services
            ),
        }


@dataclass(frozen=True, kw_only=True, slots=True)
class ZoneGroup(Resource):
    kind: ClassVar[str] = ids.ZONE_GROUP

    zones: tuple[ResourceId, ...]

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        configs = children(properties(document), "privateDnsZoneConfigs")
        return {"zones": tuple(ResourceId(config["privateDnsZoneId"]) for config in configs)}


@dataclass(frozen=True, kw_only=True, slots=True)
class PublicIp(Resource):
    kind: ClassVar[str] = ids.PUBLIC_IP

    sku: str
    ip: str = ""
    """The address. A dynamic public IP has none while it is unattached or its VM is deallocated."""
    version: str = "IPv4"
    static: bool = True
    zones: tuple[str, ...] = ()
    used_by: ResourceId | None = None
    """The IP configuration, frontend or NAT gateway that has it."""

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        given = properties(document)
        return {
            "sku": sku_of(document),
            "ip": given.get("ipAddress", ""),
            "version": given.get("publicIPAddressVersion", "IPv4"),
            "static": given.get("publicIPAllocationMethod") == "Static",
            "zones": tuple(document.get("zones") or ()),
            "used_by": reference(given, "ipConfiguration") or reference(given, "natGateway"),
        }

    @property
    def nic(self) -> ResourceId | None:
        return self.used_by.parent if self.used_by and self.used_by.parent.is_a(ids.NIC) else None
