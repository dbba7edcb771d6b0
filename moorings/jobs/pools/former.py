"""Pools that have left the configuration. Their members stay, until the machines behind them go.

The roles on such a pool may have gone with it. That is no failure: `status` lists what is left as orphans.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from moorings.azure.models.balancers import BackendAddress, Pool
from moorings.core.errors import Denied, Trouble
from moorings.core.ids import ResourceId
from moorings.engine.job import Withheld
from moorings.engine.plan import Plan, Record
from moorings.engine.view import View
from moorings.jobs.pools.config import PoolsSettings
from moorings.jobs.pools.joined import Joined, ObservedNic, observe_nic
from moorings.jobs.pools.members import KnownMachine
from moorings.jobs.pools.plan_addresses import AddressChange, write_changes
from moorings.journal import MOST_CHANGES, Drop, Put


@dataclass(frozen=True, kw_only=True)
class FormerPool:
    id: ResourceId
    pool: Pool | None = None
    dangling: Mapping[ResourceId, BackendAddress] = field(default_factory=dict)
    """The addresses whose machines are gone, or no longer have that IP."""
    left: tuple[KnownMachine, ...] = ()
    """The entries that still name the pool, although it has no address of their machine."""
    unreadable: Mapping[ResourceId, Denied] = field(default_factory=dict)
    """The machines of which that cannot be told."""


def _former_pools(config: PoolsSettings, view: View) -> list[ResourceId]:
    named = {pool for member in view.entries(KnownMachine).values() for pool in member.pools}
    return sorted(named - config.rules_by_pool.keys())


def subjects(config: PoolsSettings, view: View) -> Iterator[ResourceId]:
    yield from _former_pools(config, view)
    if not config.pools:
        yield from (each.nic for each in view.entries(Joined).values())


def observe_former_nic(nic: ResourceId, installation: str, view: View) -> ObservedNic | Joined | None:
    with suppress(Denied):
        if view.entry(Joined, nic.key):
            return observe_nic(nic, installation, view)
    return None


def observe_former_pool(pool_id: ResourceId, installation: str, view: View) -> FormerPool:
    members = [each for each in view.entries(KnownMachine).values() if pool_id in each.pools]
    try:
        pool = view.read(Pool, pool_id) if members else None
    except Denied as denial:
        return FormerPool(id=pool_id, unreadable={each.machine: denial for each in members})
    dangling, left, unreadable = {}, [], {}
    for member in members:
        if not (address := pool.own_address(member.machine, installation) if pool else None):
            left.append(member)
            continue
        try:
            # A listing picks the addresses that seem to dangle, and a direct read confirms each.
            if all(_dangles(address, member.machine, each) for each in (view.by_page(), view)):
                dangling[member.machine] = address
        except Denied as denial:
            unreadable[member.machine] = denial
    return FormerPool(id=pool_id, pool=pool, dangling=dangling, left=tuple(left), unreadable=unreadable)


def _dangles(address: BackendAddress, machine_id: ResourceId, view: View) -> bool:
    machine = view.machine(machine_id)
    if machine is None or machine.deleting:
        return True
    ips = {each.ip for nic in view.nics_of(machine).values() for each in nic.configurations}
    return bool(ips) and address.ip not in ips and not machine.tags.ignored


def plan_former_pool(seen: FormerPool, installation: str, withheld: Withheld) -> Plan:
    entries = [replace(each, pools=tuple(x for x in each.pools if x != seen.id)) for each in seen.left]
    changes = [Put(each) if each.pools or each.nics else Drop(each) for each in entries[:MOST_CHANGES]]
    forgetting = [Record(changes=changes, lane="members")] if changes else []
    if seen.pool is None:
        return forgetting
    removals = [
        AddressChange(machine, address, None, exempt=True) for machine, address in seen.dangling.items()
    ]
    return [*forgetting, *write_changes(seen.pool, removals, installation, withheld)]


def orphans(config: PoolsSettings, view: View) -> Iterator[dict[str, object]]:
    """What Moorings has left in former pools, and cannot look after or has not yet withdrawn."""
    for pool in _former_pools(config, view):
        with suppress(Trouble):  # The plan that `status` prints next says why.
            seen = observe_former_pool(pool, config.installation, view)
            whys = {machine: f"its machine no longer has {x.ip}" for machine, x in seen.dangling.items()}
            whys |= {machine: str(denial) for machine, denial in seen.unreadable.items()}
            what = f"an address in the pool {pool.short}"
            for machine, why in whys.items():
                yield {"job": "pools", "what": what, "source": machine, "why": why}
