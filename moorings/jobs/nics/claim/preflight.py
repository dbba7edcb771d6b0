"""The reads that are made only when a VM is about to be stopped."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from moorings.azure.models.balancers import Balancer
from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic, PublicIp
from moorings.core import ids
from moorings.core.errors import Denied
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.nics.claim.choice import Swap
from moorings.jobs.nics.claim.losses import Cost
from moorings.jobs.nics.observed import ObservedVm, Preflight
from moorings.jobs.nics.protect.memory import own_configurations
from moorings.machines import obstacles
from moorings.machines.sizes import Sizes

_VM_RIGHTS = [f"{ids.VM}/{action}" for action in ("deallocate/action", "write", "start/action")]
_JOIN_RIGHT = f"{ids.NIC}/join/action"


def read_preflight(vm: Vm, swap: Swap, seen: ObservedVm, sizes: Sizes, view: View) -> Preflight:
    """Reads the locks, rights and size limits that could block a swap."""
    existing = [nic.id for nic in swap.gains if nic.id in seen.nics]
    rights = [*obstacles.lacking(vm.id, view, *_VM_RIGHTS, "Microsoft.Resources/tags/write")]
    rights += (each for nic in existing for each in obstacles.lacking(nic, view, _JOIN_RIGHT))
    return Preflight(
        locks=tuple(lock for each in [vm.id, *existing] for lock in obstacles.locks_on(each, view)),
        missing_rights=tuple(rights),
        size=sizes.of(vm, view) if swap.asks_more_of_size else None,
    )


def further_costs(vm: Vm, seen: ObservedVm, view: View) -> Iterator[Cost]:
    for nic in (seen.nics[each] for each in vm.nics if each in seen.nics):
        if nic is not seen.to_displace:
            yield from _dynamic_public_ips(nic, view) if vm.power != "deallocated" else ()
        elif not seen.config.allows_losing("pool"):
            yield from _address_pools(nic, seen.settings.reach, view)


def _address_pools(nic: Nic, reach: Iterable[ResourceId], view: View) -> list[Cost]:
    """The IP-based pools in which someone else has put an address of the NIC."""
    own = own_configurations(nic)
    balancers: list[Balancer] = []
    for scope in (each for each in reach if each.subscription == nic.id.subscription):
        if any(each.within([scope]) for each in (nic.id, nic.vnet) if each):
            balancers += view.thorough().all(Balancer, [scope])
            continue
        # Any other group that is forbidden or deleted is skipped, as one outside the scope is.
        with suppress(Denied):
            balancers += view.all(Balancer, [scope])
    return [
        Cost("pool", f"place in the pool {pool.id.short}")
        for balancer in balancers
        for pool in balancer.pools
        if any(
            not each.marked and (each.vnet or pool.vnet) == nic.vnet and configuration.holds(each.ip)
            for each in pool.addresses
            for configuration in own
        )
    ]


def _dynamic_public_ips(nic: Nic, view: View) -> list[Cost]:
    """Azure takes back the address of a dynamic public IP when its VM is deallocated."""
    found: list[PublicIp | None] = []
    for public_ip in filter(None, (each.public_ip for each in nic.configurations)):
        with suppress(Denied):
            found.append(view.read(PublicIp, public_ip))
    return [
        Cost("publicIp", f"dynamic public IP address {each.ip} ({each.id.short})", by_deallocation=True)
        for each in found
        if each and each.ip and not each.static
    ]
