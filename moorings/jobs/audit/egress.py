"""Checks that traffic routed to the internet has a public IP to leave from."""

from moorings.core import az
from moorings.jobs.audit.balancers import Distributor
from moorings.jobs.audit.faults import Fault, Unknown
from moorings.jobs.audit.models import NatGateway
from moorings.jobs.audit.observed import Exits
from moorings.jobs.audit.site import Site


def check_way_out(site: Site, exits: Exits, protocol: str) -> Fault | None:
    subnet = site.subnet.id
    if isinstance(site.nat, Unknown):
        return site.nat
    if site.nat:
        return None if site.nat.has_address else _lacks_an_address(site.nat)
    balancers = [
        (pool, each) for pool, each in exits.pools if isinstance(each, Distributor) and pool not in each.by_ip
    ]
    if exits.public_ip or any((pool, protocol) in each.exits for pool, each in balancers):
        return None
    if unread := next((each for _, each in exits.pools if isinstance(each, Unknown)), None):
        return unread
    remedy, fix = "Give the subnet a NAT gateway.", _new_nat_gateway(site)
    lacks = f"there is no NAT gateway, public IP or outbound rule for {protocol.upper()} to the internet"
    if not site.subnet.default_outbound:
        problem = f"{lacks}, and subnet {subnet.short} has default outbound access turned off"
        return Fault("no-way-out", problem, remedy, culprit=subnet, fix=fix)
    if pool := next((pool for pool, each in balancers if each.standard), None):
        problem = (
            f"{lacks}, and members of the Standard load balancer's pool {pool.short} lose default "
            "outbound access"
        )
        return Fault("no-way-out", problem, remedy, culprit=pool, fix=fix)
    if isinstance(exits.flexible, Unknown):
        return exits.flexible
    if exits.flexible:
        problem = f"{lacks}, and a VM has no default outbound access if its Flexible scale set made it"
        return Unknown("way-out-undecided", problem, remedy, culprit=subnet, fix=fix)
    return None


def _lacks_an_address(nat: NatGateway) -> Fault:
    address = f"{nat.id.name[:77]}-ip"
    # A gateway only takes an address of its own SKU, in its own zones.
    zones = {"zone": nat.zones} if nat.zones else {}
    create = az.command(
        "network public-ip create",
        nat.id,
        name=address,
        location=nat.location,
        sku=nat.sku,
        allocation_method="Static",
        **zones,
    )
    attach = az.command("network nat gateway update", nat.id, name=nat.id.name, public_ip_addresses=address)
    problem = f"NAT gateway {nat.id.short} takes the subnet's traffic to the internet, and has no public IP"
    return Fault("no-way-out", problem, "Give it one.", culprit=nat.id, fix=az.chain(create, attach))


def _new_nat_gateway(site: Site) -> str:
    subnet, location = site.subnet.id, site.vnet.location
    name = f"{subnet.parent.name}-{subnet.name}"[:72] + "-nat"
    ip = f"{name}-ip"
    return az.chain(
        az.command("network public-ip create", subnet, name=ip, location=location, sku="Standard"),
        az.command(
            "network nat gateway create", subnet, name=name, location=location, public_ip_addresses=ip
        ),
        az.update_subnet(subnet, nat_gateway=name),
    )
