"""Private IP addresses. A subnet's first four and its last are reserved."""

from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from .. import schema
from ..messages import AzureError, Json, dig
from ..world import World

Network = IPv4Network | IPv6Network


def parse_prefix(text: str) -> Network:
    try:
        return ip_network(text)
    except ValueError as error:
        raise AzureError(
            400, "InvalidAddressPrefixFormat", f"Address prefix {text} is invalid: {error}."
        ) from None


def prefixes_of(subnet: Json | None) -> list[Network]:
    single = dig(subnet, "properties", "addressPrefix")
    return [
        parse_prefix(text)
        for text in ([single] if single else dig(subnet, "properties", "addressPrefixes") or [])
    ]


def assign(world: World, body: Json, old: Json | None, field: str) -> None:
    """Gives an address to each of a body's IP configurations that is in a subnet."""
    former = {part["name"].lower(): part["properties"] for part in schema.parts_of(old or {}, field)}
    taken: set[int] = set()
    waiting = []
    for part in schema.parts_of(body, field):
        properties, before = part["properties"], former.get(part["name"].lower(), {})
        properties.setdefault("privateIPAddressVersion", "IPv4")
        method = properties["privateIPAllocationMethod"] = properties.get(
            "privateIPAllocationMethod", "Dynamic"
        ).title()
        if not (subnet := dig(properties, "subnet", "id")):
            continue
        held = (
            before.get("privateIPAddress")
            if str(dig(before, "subnet", "id")).lower() == subnet.lower()
            else None
        )
        address = properties.get("privateIPAddress") if method == "Static" else held
        if method == "Static" and (address is None or address != held):
            _check_static(world, part, body["id"].lower(), taken)
        if address:
            properties["privateIPAddress"] = address
            taken.add(int(ip_address(address)))
        else:
            waiting.append(properties)
    for properties in waiting:
        version = 6 if properties["privateIPAddressVersion"] == "IPv6" else 4
        properties["privateIPAddress"] = _lowest_free(world, properties["subnet"]["id"], version, taken)


def _check_static(world: World, part: Json, owner: str, taken: set[int]) -> None:
    subnet, text = part["properties"]["subnet"]["id"], part["properties"].get("privateIPAddress")
    if not text:
        raise AzureError(400, "PrivateIPAddressMissing", f"{part['id']} is static and has no address.")
    try:
        address = ip_address(text)
    except ValueError:
        raise AzureError(400, "InvalidPrivateIPAddressFormat", f"{text} is not an IP address.") from None
    prefix = next((prefix for prefix in prefixes_of(world.store.find(subnet)) if address in prefix), None)
    if prefix is None:
        message = f"Private static IP address {text} does not belong to the range of subnet {subnet}."
        raise AzureError(400, "PrivateIPAddressNotInSubnet", message)
    if not int(prefix[0]) + 4 <= int(address) < int(prefix[-1]):
        message = (
            f"Private static IP address {text} falls within reserved IP range of subnet prefix {prefix}."
        )
        raise AzureError(400, "PrivateIPAddressInReservedRange", message)
    holder = world.store.addresses[subnet.lower()].get(int(address), owner)
    if holder != owner or int(address) in taken:
        message = f"IP configuration {part['id']} is using the private IP address {text}, which {holder} has."
        raise AzureError(400, "PrivateIPAddressInUse", message)


def _lowest_free(world: World, subnet: str, version: int, taken: set[int]) -> str:
    used, lowest = world.store.addresses[subnet.lower()], world.store.lowest_free[subnet.lower()]
    for prefix in prefixes_of(world.store.find(subnet)):
        if prefix.version != version:
            continue
        first = int(prefix[0])
        candidate = lowest.get(first, first + 4)
        while candidate in used:
            candidate += 1
        lowest[first] = candidate
        while candidate in used or candidate in taken:
            candidate += 1
        if candidate < int(prefix[-1]):
            taken.add(candidate)
            return str(prefix[candidate - first])
    raise AzureError(400, "SubnetIsFull", f"Subnet {subnet} does not have enough capacity for 1 IP address.")
