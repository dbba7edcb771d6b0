"""Decides who owns an address, why it should leave its holder, and why a VM cannot take it."""

from collections.abc import Iterator
from ipaddress import ip_address
from typing import NamedTuple

from moorings.azure.models.compute import Vm
from moorings.azure.models.network import IpConfiguration, Nic, PublicIp
from moorings.core import marks
from moorings.core.ids import ResourceId
from moorings.jobs.addresses.address import Address
from moorings.jobs.addresses.config import AddressRule
from moorings.jobs.addresses.models import Subnet
from moorings.jobs.addresses.observed import Candidate, NewHolder, ObservedAddress, Whereabouts
from moorings.machines.asks import Ask, ask_of

ANOTHER_INSTALLATION = "?"
"""Stands for an installation whose name is unknown, because an IP configuration's name has only a digest of
it."""


def made_by(seen: Whereabouts) -> str:
    """The installation that put the address where it is, or `marks.SOMEONE_ELSE`."""
    address, nic, configuration = seen.address, seen.nic, seen.configuration
    if not (nic and configuration) or _is_primary_ip(seen):
        return marks.SOMEONE_ELSE
    if address.named(configuration.name):
        return seen.installation
    if signer := nic.address_ownership(seen.installation).made_by(address.mark):
        return signer
    if configuration in nic.stable_configurations:
        return ANOTHER_INSTALLATION if address.ip else marks.SOMEONE_ELSE
    # Redeploying a template erases the NIC's tags, so fall back on the journal.
    return seen.installation if nic.id == seen.holding.nic else marks.SOMEONE_ELSE


def _is_primary_ip(seen: Whereabouts) -> bool:
    return bool(seen.address.ip and seen.nic and seen.configuration is seen.nic.main)


def is_ours(seen: ObservedAddress) -> bool:
    """Whether Moorings may move the address. It adopts one that a person put on one of its candidates."""
    maker = made_by(seen)
    if maker or seen.rule.retired or not (seen.nic and seen.holder_matches):
        return maker == seen.installation
    return not (_is_primary_ip(seen) or seen.configuration in seen.nic.stable_configurations)


class Leaving(NamedTuple):
    why: str
    holder_works: bool = False
    """Whether the holder still works, and only the configuration says that the address must go. That could be
    a typo, so the engine may hold it."""
    is_drained: bool = False


def why_it_leaves(seen: ObservedAddress) -> Leaving | None:
    """Why the address should leave its holder, or None if it should stay."""
    holder, rule = seen.holder, seen.rule
    if holder and holder.tags.ignored:
        return None
    if holder and holder.deleting:
        return Leaving(f"{holder.id.name} is being deleted")
    if rule.retired:
        return Leaving("it is retired", holder_works=holder is not None)
    if seen.asked_for and seen.holder_id != seen.asked_for:
        return Leaving("`moorings address move` asked for that")
    if holder is None:
        return Leaving("no VM holds it")
    if seen.led_to:
        return None if holder.id == seen.led_to else Leaving(f"its group goes to {seen.led_to.name}")
    if seen.split:
        return Leaving(seen.split)
    if rule.failover == "stopped" and holder.is_down and seen.holder_matches is not False:
        return Leaving(f"{holder.id.name} is {holder.power}")
    if seen.holder_matches is False:
        return Leaving(f"{holder.id.name} no longer matches", holder_works=True)
    return Leaving(f"{holder.id.name} is draining", is_drained=True) if holder.tags.draining else None


def is_narrowed(seen: ObservedAddress) -> bool:
    """Whether a set's `match` has been edited since the holder last matched.

    That is how an operator takes some of its addresses off their VMs, since `retired` takes all.
    """
    return seen.rule.is_set and seen.match_was_edited


def why_worse(seen: ObservedAddress, target: NewHolder) -> str:
    """Why the successor would serve the address worse than its holder does, or ""."""
    if not seen.holder or seen.holder.is_down:
        return ""
    if target.vm.is_down:
        return f"it is {target.vm.power}"
    return target.unready or ("" if seen.holder_shut_out else target.shut_out)


def subnet_faults(address: Address, subnet: Subnet | None) -> Iterator[str]:
    assert address.subnet, "only a private address has a subnet to check"
    ip = ip_address(address.ip)
    if subnet is None:
        yield f"the subnet {address.subnet.short} does not exist"
    elif not (prefix := next((each for each in subnet.prefixes if ip in each), None)):
        yield f"{ip} is outside the subnet {subnet.id.short} ({', '.join(map(str, subnet.prefixes))})"
    elif not int(prefix[0]) + 4 <= int(ip) < int(prefix[-1]):
        yield f"Azure reserves {ip}, as it does the first four addresses of a subnet and the last"


def public_ip_faults(address: Address, public_ip: PublicIp | None) -> Iterator[str]:
    if not address.public_ip:
        return
    its = f"the public IP {address.public_ip.short}"
    if public_ip is None:
        yield f"{its} does not exist"
        return
    if not public_ip.static:
        yield f"{its} is dynamic, so it would change when it moves (make it static)"
    if public_ip.sku.lower() == "standardv2":
        yield f"{its} has the SKU StandardV2, which only a NAT gateway can use"
    if address.ip and public_ip.version != address.version:
        yield f"{its} is {public_ip.version}, and {address.ip} is not"


def not_ready(vm: Vm, rule: AddressRule, even_if_draining: bool = False) -> str:
    """Why the VM cannot take an address just now, or "". These reasons are normal states and not faults."""
    if vm.state in ("Creating", "Deleting"):
        return f"{vm.id.name} is being {'created' if vm.state == 'Creating' else 'deleted'}"
    if vm.hibernated or (vm.tags.draining and not even_if_draining):
        return f"{vm.id.name} is {'hibernated' if vm.hibernated else 'draining'}"
    return f"{vm.id.name} is {vm.power}" if rule.failover == "stopped" and vm.is_down else ""


def nic_for(address: Address, candidate: Candidate) -> Nic | None:
    return next((nic for nic in candidate.nics if address.subnet in (None, nic.main.subnet)), None)


def own_configuration(nic: Nic, version: str) -> IpConfiguration | None:
    """The IP configuration that takes a public IP which has no private address of its own."""
    own = (each for each in (nic.main, *nic.configurations) if each not in nic.stable_configurations)
    return next((each for each in own if each.version == version), None)


def in_the_way(address: Address, public_ip: PublicIp | None, nic: Nic) -> ResourceId | None:
    """The public IP that the NIC already has where this address's public IP would go."""
    there = own_configuration(nic, public_ip.version) if public_ip and not address.ip else None
    return there.public_ip if there and there.public_ip != address.public_ip else None


def has_a_sibling(address: Address, nic: Nic) -> bool:
    return any(address.is_a_sibling(each.name) for each in nic.configurations)


def misfits(address: Address, public_ip: PublicIp | None, candidate: Candidate, displace: bool) -> list[str]:
    """Every reason why the candidate cannot hold the address that needs no further reads."""
    vm, nic = candidate.vm, nic_for(address, candidate)
    reasons = list(_place_misfits(public_ip, vm)) if public_ip else []
    if nic is None:
        where = f" in the subnet {address.subnet.short}" if address.subnet else ""
        return [f"it has no NIC{where}", *reasons]
    if nic.tags.ignored:
        reasons.append(f"its NIC {nic.id.short} is tagged {marks.IGNORE}")
    if has_a_sibling(address, nic):
        reasons.append(f"it holds another address of {address.name}")
    if address.version == "IPv6" and any(each.version == "IPv6" for each in nic.configurations):
        reasons.append(f"its NIC {nic.id.short} has an IPv6 address, and Azure allows only one")
    if public_ip and not address.ip and not own_configuration(nic, public_ip.version):
        reasons.append(f"its NIC {nic.id.short} has no {public_ip.version} address for the public IP")
    if own := in_the_way(address, public_ip, nic):
        if own in nic.stable_public_ips:
            reasons.append(f"it holds the public IP {own.short} of another address")
        elif isinstance(ask := ask_of(vm), Ask) and ask.covers(nic):
            reasons.append(f"its stable NIC {nic.id.short} keeps the public IP {own.short} (remove that)")
        elif not displace:
            reasons.append(f"it has a public IP of its own, {own.short} (remove that, or set displace: true)")
    return reasons


def _place_misfits(public_ip: PublicIp, vm: Vm) -> Iterator[str]:
    its = f"the public IP {public_ip.id.short}"
    if public_ip.id.subscription != vm.id.subscription:
        yield f"{its} is in another subscription"
    if public_ip.location != vm.location:
        yield f"it is in the region {vm.location}, and {its} in {public_ip.location}"
    if vm.zone and public_ip.zones and vm.zone not in public_ip.zones:
        yield f"it is in zone {vm.zone}, and {its} in zone {', '.join(public_ip.zones)}"
    if vm.zone and public_ip.sku.lower() == "basic":
        yield f"it is in zone {vm.zone}, and {its} has the SKU Basic, which is in no zone"
