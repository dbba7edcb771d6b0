"""What a VM would lose in a move: by being deallocated, and with the NIC that a stable NIC replaces.

A stable NIC exists to bring its own addresses, so an IP is no loss if the stable NIC has one in its place.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from moorings.azure.models.compute import Vm
from moorings.azure.models.network import IpConfiguration, Nic
from moorings.core.ids import ResourceId
from moorings.engine.plan import Refusal
from moorings.jobs.nics.config import Loss, NicsConfig
from moorings.jobs.nics.protect.memory import own_configurations, unmanaged_pools


class Cost(NamedTuple):
    kind: Loss
    what: str
    """As it reads after "would lose its"."""
    by_deallocation: bool = False


def costs_of_move(vm: Vm, displaced: Nic | None, stable: Nic) -> Iterator[Cost]:
    """The losses that the VM and the two NICs show. `preflight.py` finds those that take further reads."""
    if vm.spot and vm.power != "deallocated":
        yield Cost("spotCapacity", "Spot capacity (it may never start again)", by_deallocation=True)
    if displaced:
        yield from _security(displaced, stable)
        yield from _addresses(displaced, stable)
        yield from _stranded(displaced, stable)
        yield from _traffic(displaced, stable)
        yield from _settings(displaced, stable)


def not_allowed(costs: Iterable[Cost], config: NicsConfig) -> list[Cost]:
    return [each for each in dict.fromkeys(costs) if not config.allows_losing(each.kind)]


def would_lose(vm: Vm, costs: Iterable[Cost], config: NicsConfig) -> Refusal | None:
    if not (refused := not_allowed(costs, config)):
        return None
    lost = ", ".join(f"its {each.what}" for each in refused)
    kinds = ", ".join(dict.fromkeys(each.kind for each in refused))
    remedy = (
        "Create the VM on its stable NIC (`moorings nic claim`)"
        if any(each.by_deallocation for each in refused)
        else "Give the stable NIC the same, set nics.attach: secondary"
    )
    message = f"{vm.id.name} would lose {lost} in a move. {remedy}, or add {kinds} to nics.allowLosing."
    return Refusal("would-lose", message)


def _lacking(
    kind: Loss, what: str, had: Iterable[ResourceId | None], gets: Iterable[ResourceId | None]
) -> list[Cost]:
    kept = set(gets)
    return [Cost(kind, f"{what} {each.short}") for each in had if each and each not in kept]


def _security(old: Nic, new: Nic) -> Iterator[Cost]:
    def groups(nic: Nic) -> list[ResourceId]:
        return [group for each in own_configurations(nic) for group in each.security_groups]

    if old.nsg and not new.nsg:
        yield Cost("nsg", f"NSG {old.nsg.short}")
    elif old.nsg and new.nsg and old.nsg != new.nsg:
        yield Cost("nsgRules", f"NSG {old.nsg.short} (the stable NIC has {new.nsg.short})")
    yield from _lacking("applicationSecurityGroup", "application security group", groups(old), groups(new))
    yield from _lacking("subnet", "subnet", [old.main.subnet], [new.main.subnet])


def _addresses(old: Nic, new: Nic) -> Iterator[Cost]:
    had, gets = own_configurations(old), own_configurations(new)
    for version in ("IPv4", "IPv6"):
        before, after = ([each for each in side if each.version == version] for side in (had, gets))
        yield from (Cost("privateIp", f"private IP {ip}") for ip in _single(before)[len(_single(after)) :])
        for prefix, successor in zip_longest(_prefixes(before), _prefixes(after)):
            if prefix and (not successor or successor.prefix_length > prefix.prefix_length):
                yield Cost("privateIp", f"private IP prefix {prefix.ip}")
        yield from (
            Cost("publicIp", f"public IP {ip.short}") for ip in _public(before)[len(_public(after)) :]
        )


def _single(configurations: Sequence[IpConfiguration]) -> list[str]:
    return [each.ip for each in configurations if not each.is_prefix]


def _prefixes(configurations: Sequence[IpConfiguration]) -> list[IpConfiguration]:
    """The largest first."""
    return sorted((each for each in configurations if each.is_prefix), key=lambda each: each.prefix_length)


def _public(configurations: Sequence[IpConfiguration]) -> list[ResourceId]:
    return [each.public_ip for each in configurations if each.public_ip]


def _stranded(old: Nic, new: Nic) -> Iterator[Cost]:
    """The IPs that the `addresses` job keeps on the old NIC, and could not move to the stable one."""
    gets = own_configurations(new)
    for each in old.configurations:
        counterpart = next((other for other in gets if other.version == each.version), None)
        if each in old.stable_configurations:
            if each.subnet != gets[0].subnet:
                why = "an address, which cannot follow it to another subnet"
                yield Cost("privateIp", f"private IP {each.ip} ({why})")
            elif each.version == "IPv6" and counterpart:
                why = "an address, and a NIC has room for one of IPv6"
                yield Cost("privateIp", f"private IP {each.ip} ({why})")
        elif each.public_ip in old.stable_public_ips and counterpart and counterpart.public_ip:
            assert each.public_ip, "it is one of the NIC's stable public IPs"
            why = f"an address, and the stable NIC has {counterpart.public_ip.short} in its place"
            yield Cost("publicIp", f"public IP {each.public_ip.short} ({why})")


def _traffic(old: Nic, new: Nic) -> Iterator[Cost]:
    """What sends traffic to the NIC, or has its traffic pass through it or copied to it."""
    had, gets = own_configurations(old), own_configurations(new)
    yield from _lacking("natRule", "inbound NAT rule", (rule for each in had for rule in each.nat_rules), ())
    yield from _lacking("pool", "place in the pool", unmanaged_pools(old), new.pools)
    yield from _lacking(
        "gatewayLoadBalancer",
        "chain to the gateway load balancer",
        (each.gateway_frontend for each in had),
        (each.gateway_frontend for each in gets),
    )
    yield from _lacking("tap", "virtual network tap", old.taps, new.taps)


def _settings(old: Nic, new: Nic) -> Iterator[Cost]:
    if old.ip_forwarding and not new.ip_forwarding:
        yield Cost("ipForwarding", "IP forwarding")
    if old.accelerated and not new.accelerated:
        yield Cost("acceleratedNetworking", "accelerated networking")
    yield from (Cost("dnsServers", f"DNS server {ip}") for ip in old.dns_servers if ip not in new.dns_servers)
    if old.dns_label:
        # No two NICs of a VNet have the same label.
        yield Cost("dnsLabel", f"internal DNS name {old.dns_label}")
    for key, value in old.advanced_settings.items():
        if new.advanced_settings.get(key) != value:
            yield Cost("nicSetting", f"setting {key}: {value}")
    yield from _lacking("nicSetting", "DSCP configuration", [old.dscp], [new.dscp])
