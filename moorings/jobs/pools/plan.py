"""Plans a machine's pools.

For a NIC-based pool it writes the NIC, and for an IP-based pool it queues that pool.
"""

from moorings.azure.models.balancers import Balancer, Pool
from moorings.azure.models.network import Nic
from moorings.core import ids
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.job import Withheld
from moorings.engine.nodes import why_undecided
from moorings.engine.plan import Blocked, Plan, Record, Refer, Refusal, Verdict, Wait, Wake
from moorings.jobs.pools import guards
from moorings.jobs.pools.config import PoolsSettings
from moorings.jobs.pools.joined import ObservedNic
from moorings.jobs.pools.members import KnownMachine, address_for, container_of, differ, joins_by_ip
from moorings.jobs.pools.observe import ObservedMachine
from moorings.jobs.pools.plan_drain import plan_drain, with_drain
from moorings.jobs.pools.plan_nics import Joining, set_pools
from moorings.jobs.pools.versions import PoolVersion, configuration_for
from moorings.journal import Change, Drop, Put

_IPV4 = PoolVersion()


class MachinePlanner:
    """Goes through the pools, and gathers what each needs. A NIC's changes then go in one write."""

    def __init__(self, seen: ObservedMachine, config: PoolsSettings, withheld: Withheld) -> None:
        self._seen = seen
        self._config = config
        self._withheld = withheld
        self._join: dict[ResourceId, Joining] = {}
        self._misplaced: dict[ResourceId, bool] = {}
        """The pools that it is in with the wrong address, and whether leaving is exempt from holds."""
        self._in_the_way: list[ResourceId] = []
        """Machines that must leave a pool with their wrong address before this one can join it."""
        self._by_ip: list[ResourceId] = []
        """The IP-based pools that the machine is to be in."""
        self._wake: list[Pool] = []

    def plan(self) -> Plan:
        seen, installation = self._seen, self._config.installation
        if seen.machine and seen.machine.tags.ignored:
            return []
        standings = seen.standings.values()
        is_undecided = seen.alone and any(x.action == "as-it-is" and not x.is_barred for x in standings)
        verdicts = why_undecided(seen.id, seen.nodes) if is_undecided else []
        verdicts += (each.verdict for each in standings if each.verdict)
        for pool_id, standing in seen.standings.items():
            if standing.action == "in" and seen.serving:
                verdicts += filter(None, [self._keep_in(pool_id, seen.serving)])
            elif standing.action != "out":
                self._leave_as_it_is(pool_id)
            elif (pool := seen.around.pool(pool_id)) and pool.own_address(seen.id, installation):
                self._wake.append(pool)
        # A pool that has left the configuration keeps its place in the entry, until it has lost the address.
        self._by_ip += [pool for pool in seen.known.pools if pool not in seen.standings]
        steps = [step for nic in seen.nics.values() for step in self._plan_nic(nic)]
        return [*self._remember(), *steps, *plan_drain(seen, installation), *verdicts]

    def _leave_as_it_is(self, pool: ResourceId) -> None:
        if pool in self._seen.known.pools:
            self._by_ip.append(pool)

    def _keep_in(self, pool_id: ResourceId, nic: Nic) -> Verdict | None:
        """Returns what stands in the way, if anything does."""
        seen, version = self._seen, self._seen.versions.get(pool_id, _IPV4)
        if isinstance(version, Trouble):
            self._leave_as_it_is(pool_id)
            return Blocked.of(version)
        if version.is_contradicted:
            self._leave_as_it_is(pool_id)
            return guards.contradicted(pool_id, version)
        if pool_id in nic.pools:
            self._check_address(pool_id, nic, version)
            return None
        balancer = seen.around.balancers[pool_id.parent]
        if not (isinstance(balancer, Balancer) and (pool := balancer.pool(pool_id))):
            return Refusal(
                "pool-missing",
                f"{seen.id.short} cannot join {pool_id.short}: there is no such pool. Check its name or ID. "
                "A gateway's pool that is given by name needs type: applicationGateway.",
            )
        if pool_id.is_a(ids.BALANCER_POOL) and joins_by_ip(self._config.rules_by_pool[pool_id], pool):
            return self._join_by_ip(pool_id, nic, pool, balancer, version)
        if self._is_withheld(pool_id, nic):
            return None
        return self._join_by_nic(pool_id, nic, pool, balancer, version)

    def _is_withheld(self, pool: ResourceId, nic: Nic) -> bool:
        return (container_of(pool), nic.id.key) in self._withheld

    def _check_address(self, pool: ResourceId, nic: Nic, version: PoolVersion) -> None:
        """Finds a NIC that is in the pool with the wrong IP version.

        A pool cannot hold both versions even briefly, so such a NIC has to leave and then join again.
        """
        stated = version.stated
        if stated and any(pool in each.pools and each.version != stated for each in nic.configurations):
            # If the frontend could not be read, `ipVersion` may be a typo and the pool may be serving
            # traffic. Leaving may then be held.
            self._misplaced[pool] = bool(configuration_for(nic, stated)) and not version.frontend_unread

    def _join_by_ip(
        self, pool_id: ResourceId, nic: Nic, pool: Pool, balancer: Balancer, version: PoolVersion
    ) -> Verdict | None:
        machine, installation = self._seen.id, self._config.installation
        refusal = guards.cannot_join_by_ip(self._seen, nic, pool, balancer)
        refusal = refusal or guards.other_version(machine, nic, pool, version)
        address = None if refusal else address_for(machine, nic, pool, version.chosen, installation)
        self._by_ip += [pool_id] if address else []
        self._wake += [pool] if differ(pool.own_address(machine, installation), address) else []
        return refusal

    def _join_by_nic(
        self, pool_id: ResourceId, nic: Nic, pool: Pool, balancer: Balancer, version: PoolVersion
    ) -> Verdict | None:
        seen, own = self._seen, self._seen.nics[nic.id].own
        leaving = [x for x, standing in seen.standings.items() if standing.action == "out" and x.key in own]
        staying = [each for each in nic.pools if each not in leaving or self._is_withheld(each, nic)]
        if refusal := (
            guards.cannot_join_by_nic(seen, nic, pool, balancer, [*staying, *self._join])
            or guards.other_version(seen.id, nic, pool, version)
            or guards.too_many_pools(seen.id, pool, own, len(self._join))
        ):
            return refusal
        if version.members_differ and (other := version.own_member):
            self._in_the_way.append(other.vm or other.id)
            message = (
                f"{seen.id.short} joins {pool_id.short} once its {version.of_members} members, such as "
                f"NIC {other.id.short}, have left it."
            )
            return Wait("pool-changing-version", message, 10)
        if configuration := configuration_for(nic, version.chosen):
            self._join[pool_id] = Joining(configuration.name, seen.standings[pool_id].rules)
        return None

    def _plan_nic(self, nic: ObservedNic) -> Plan:
        seen, config, withheld = self._seen, self._config, self._withheld
        unwanted = {pool: each.on_purpose for pool, each in seen.standings.items() if each.action == "out"}
        wanted = [pool for pool, each in seen.standings.items() if each.action == "in"]
        if nic.nic is not seen.serving:
            # The machine stays in those by another NIC, so leaving them is exempt from holds.
            unwanted |= dict.fromkeys(wanted, True)
            return set_pools(nic, seen.machine, {}, (), unwanted, config, withheld)
        kept = [pool for pool in wanted if pool not in self._misplaced]
        return set_pools(nic, seen.machine, self._join, kept, unwanted | self._misplaced, config, withheld)

    def _remember(self) -> list[Record]:
        """Updates the machine's entry, and queues the pools and NICs that need work.

        This comes before the writes, so that a crash cannot leave a membership that the entry does not list.
        """
        seen, known, machine, by_ip = self._seen, self._seen.known, self._seen.machine, self._by_ip
        left_behind = [nic for nic in known.nics if not (machine and nic in machine.nics)]
        wakes = [Wake(pool.id, _gather_for(pool)) for pool in self._wake]
        wakes += map(Wake, (*left_behind, *self._in_the_way))
        # Also queue the pools that the journal says it was in. A cached balancer may be too old to show its
        # address.
        left = [pool for pool in known.pools if pool not in by_ip]
        wakes += [Wake(pool, 3) for pool in left if all(pool != each.id for each in self._wake)]
        if seen.alone and (machine is None or machine.deleting):
            wakes += [Wake(pool, 3) for pool in by_ip if pool not in seen.standings]
        has_joined = any(pool.key in nic.own for nic in seen.nics.values() for pool in seen.standings)
        entry = KnownMachine(
            machine=seen.id,
            nics=tuple(seen.nics) if has_joined or self._join else (),
            pools=tuple(by_ip),
            ips=tuple(each.ip for each in seen.serving.configurations) if seen.serving and by_ip else (),
            version=known.version,
        )
        entry = with_drain(entry, seen)
        # Keep the entry until the pool has removed the address. The pool needs it to know what to read.
        changes: list[Change] = []
        if entry.nics or by_ip or self._wake or left or entry.drained:
            changes = [Put(entry)] if entry != known or not known.version else []
        elif known.version and not any(isinstance(each, Trouble) for each in seen.around.balancers.values()):
            changes = [Drop(known)]
        return [Refer(changes=changes, then=wakes)] if changes or wakes else []


def _gather_for(pool: Pool) -> float:
    """Seconds for which changes are gathered into one write. Each write sends the whole pool."""
    return min(3 + len(pool.addresses) / 20, 30)
