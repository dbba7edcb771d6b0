"""What a NIC is to be once an address is put on it or taken off it."""

from dataclasses import replace

from moorings.azure.models.network import IpConfiguration, Nic, PublicIp
from moorings.core import ids, marks
from moorings.core.ids import ResourceId
from moorings.core.marks import Tags
from moorings.jobs.addresses import guards
from moorings.jobs.addresses.address import Address
from moorings.machines.nics import with_each, with_marks


def _has(configuration: IpConfiguration, address: Address) -> bool:
    return configuration.ip == address.ip if address.ip else configuration.public_ip == address.public_ip


def _secondary(address: Address) -> IpConfiguration:
    return IpConfiguration(
        name=address.subject.name,
        primary=False,
        ip=address.ip,
        version=address.version,
        static=True,
        subnet=address.subnet,
    )


def with_address(
    nic: Nic, address: Address, public_ip: PublicIp | None, installation: str, joins: ResourceId | None = None
) -> Nic:
    """Adds the address, or corrects its settings. `joins` is a pool or a NAT rule to add it to."""
    found = next((each for each in nic.configurations if _has(each, address)), None)
    if found is None and address.ip:
        # Rules that name the VM's application security groups should cover this address too.
        found = replace(_secondary(address), security_groups=nic.main.security_groups)
        nic = replace(nic, configurations=(*nic.configurations, found))
    found = found or guards.own_configuration(nic, public_ip.version if public_ip else "IPv4") or nic.main
    wanted = replace(found, static=found.static or bool(address.ip))
    if public_ip:
        wanted = replace(wanted, public_ip=public_ip.id, deletes_public_ip=False)
    if joins and joins.is_a(ids.BALANCER_POOL, ids.GATEWAY_POOL):
        wanted = replace(wanted, pools=(*wanted.pools, joins))
    elif joins:
        wanted = replace(wanted, nat_rules=(*wanted.nat_rules, joins))
    signed = nic.address_ownership(installation).changed(
        [] if address.named(found.name) else [address.mark], []
    )
    return with_marks(with_each(nic, lambda each: wanted if each is found else each), signed)


def without_address(nic: Nic, address: Address, installation: str) -> Nic:
    if address.ip:
        nic = replace(
            nic, configurations=tuple(each for each in nic.configurations if not _has(each, address))
        )
    else:
        nic = with_each(nic, lambda each: replace(each, public_ip=None) if _has(each, address) else each)
    return with_marks(nic, nic.address_ownership(installation).changed([], [address.mark]))


def parking_nic(address: Address, location: str, own_ip: str) -> Nic:
    """Its primary IP cannot be the address itself, because a primary IP cannot be removed."""
    own = replace(_secondary(address), name="parking", primary=True, ip=own_ip, version="IPv4")
    # The other jobs leave it alone: no VM can ask for it, and it is never reclaimed.
    return Nic(
        id=address.subject, tags=Tags({marks.IGNORE: "true"}), location=location, configurations=(own,)
    )
