"""What this job alone reads of the network."""

from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Any, ClassVar

from moorings.azure.models.base import Json, Resource, properties, reference, references
from moorings.core import ids
from moorings.core.ids import ResourceId

_INSIDE = ("virtualnetwork", "azureloadbalancer")
_THE_INTERNET = ("*", "internet")
_NARROWED_BY = ("protocol", "sourcePortRange", "destinationAddressPrefix", "destinationPortRange")


@dataclass(frozen=True, kw_only=True, slots=True)
class Subnet(Resource):
    kind: ClassVar[str] = ids.SUBNET

    prefixes: tuple[IPv4Network | IPv6Network, ...]
    nsg: ResourceId | None
    users: tuple[ResourceId, ...]
    """Its IP configurations and frontends. Azure lists none for a very large subnet."""

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        subnet = properties(document)
        prefixes = subnet.get("addressPrefixes") or filter(None, [subnet.get("addressPrefix")])
        return {
            "prefixes": tuple(map(ip_network, prefixes)),
            "nsg": reference(subnet, "networkSecurityGroup"),
            "users": references(subnet, "ipConfigurations"),
        }


@dataclass(frozen=True, kw_only=True, slots=True)
class SecurityGroup(Resource):
    kind: ClassVar[str] = ids.NSG
    by_page: ClassVar[bool] = True

    is_closed: bool
    """Whether it certainly lets nothing in from the internet. Azure's default rules let nothing in."""

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        rules = map(properties, properties(document).get("securityRules") or ())
        inbound = (rule for rule in rules if rule["direction"].lower() == "inbound")
        for rule in sorted(inbound, key=lambda each: each["priority"]):
            source = (rule.get("sourceAddressPrefix") or "").lower()
            if rule["access"].lower() == "allow":
                if source not in _INSIDE:
                    return {"is_closed": False}
            elif source in _THE_INTERNET and all(rule.get(key) == "*" for key in _NARROWED_BY):
                break
        return {"is_closed": True}
