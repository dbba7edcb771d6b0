"""Network security groups and application security groups."""

from ..messages import AzureError, Json
from ..world import World
from .writes import Kind, register

# name, priority, access, source, destination
DEFAULT_RULES = (
    ("AllowVnetInBound", 65000, "Allow", "VirtualNetwork", "VirtualNetwork"),
    ("AllowAzureLoadBalancerInBound", 65001, "Allow", "AzureLoadBalancer", "*"),
    ("DenyAllInBound", 65500, "Deny", "*", "*"),
    ("AllowVnetOutBound", 65000, "Allow", "VirtualNetwork", "VirtualNetwork"),
    ("AllowInternetOutBound", 65001, "Allow", "*", "Internet"),
    ("DenyAllOutBound", 65500, "Deny", "*", "*"),
)
PLURALS = {
    "sourcePortRange": "sourcePortRanges",
    "destinationPortRange": "destinationPortRanges",
    "sourceAddressPrefix": "sourceAddressPrefixes",
    "destinationAddressPrefix": "destinationAddressPrefixes",
}


def _default_rules(nsg: Json) -> list[Json]:
    return [
        {
            "name": name,
            "id": f"{nsg['id']}/defaultSecurityRules/{name}",
            "type": f"{nsg['type']}/defaultSecurityRules",
            "properties": {
                "protocol": "*",
                "sourcePortRange": "*",
                "destinationPortRange": "*",
                "sourceAddressPrefix": source,
                "destinationAddressPrefix": destination,
                "access": access,
                "priority": priority,
                "direction": "Inbound" if name.endswith("InBound") else "Outbound",
                **{plural: [] for plural in PLURALS.values()},
            },
        }
        for name, priority, access, source, destination in DEFAULT_RULES
    ]


def _prepare_rule(rule: Json) -> None:
    properties = rule["properties"]
    if not 100 <= properties.get("priority", 0) <= 4096:
        message = f"Security rule {rule['id']} has an invalid priority. The allowed range is 100-4096."
        raise AzureError(400, "SecurityRuleInvalidPriority", message)
    for single, plural in PLURALS.items():
        groups = single.replace("AddressPrefix", "ApplicationSecurityGroups")
        properties.setdefault(plural, [])
        given = [name for name in dict.fromkeys((single, plural, groups)) if properties.get(name)]
        if len(given) != 1:
            code = "SecurityRuleParametersConflict" if given else "SecurityRuleParametersMissing"
            raise AzureError(400, code, f"Security rule {rule['id']} needs exactly one form of {single}.")
    for prefix in properties["sourceAddressPrefixes"] + properties["destinationAddressPrefixes"]:
        if not prefix[:1].isdigit() and ":" not in prefix:
            message = f"Security rule {rule['id']} has {prefix} in a list, which takes no service tag or *."
            raise AzureError(400, "SecurityRuleParameterContainsUnsupportedValue", message)


def _prepare_nsg(world: World, nsg: Json, old: Json | None) -> None:
    nsg["properties"]["defaultSecurityRules"] = _default_rules(nsg)
    places: dict[tuple[str, int], str] = {}
    for rule in nsg["properties"]["securityRules"]:
        _prepare_rule(rule)
        place = rule["properties"]["direction"].lower(), rule["properties"]["priority"]
        if (other := places.setdefault(place, rule["name"])) != rule["name"]:
            message = f"Security rules {rule['name']} and {other} have the same priority and direction."
            raise AzureError(400, "SecurityRuleConflict", message)


register(Kind("networkSecurityGroups", _prepare_nsg, ("securityRules",), 1))
register(Kind("applicationSecurityGroups", retry_after=1))
