"""Decides what becomes of a machine that a pool's rules want, and that should get no traffic from it now."""

from moorings.azure.models.balancers import Balancer, Pool, PoolUse, machine_digest
from moorings.azure.models.compute import Machine
from moorings.azure.models.network import nic_model
from moorings.core import ids
from moorings.core.errors import Rejected, Trouble
from moorings.core.ids import ResourceId
from moorings.engine.plan import Blocked, Refusal
from moorings.engine.view import View
from moorings.jobs.pools.members import KnownMachine, Standing, container_of, standing_by
from moorings.jobs.pools.reader import Reader
from moorings.kubernetes.nodes import Node, node_of
from moorings.machines.readiness import Unready, another_is_ready, unready
from moorings.machines.state import keys_of


def _takes_only_the_ready(use: PoolUse) -> bool:
    """With a probe or an outbound rule, a machine joins at once, because it may need the pool to boot."""
    return not (use.probed or use.outbound)


class Admission:
    """Gives each machine its standing in one pool, by the rules and by whether it is ready."""

    def __init__(self, pool_id: ResourceId, reader: Reader) -> None:
        self._pool_id = pool_id
        self._reader = reader
        self._rules = reader.config.rules_by_pool[pool_id]

    def standing(self, machine: Machine | None) -> Standing:
        standing = standing_by(self._rules, machine, self._reader.nodes)
        barred = self.barred(machine) if machine and standing.action == "in" else None
        return barred._replace(rules=standing.rules, on_purpose=True) if barred else standing

    def _node(self, machine: Machine) -> Node | None:
        node = node_of(machine.id, self._reader.nodes) if self._rules.need_node else None
        return node if isinstance(node, Node) else None

    def _unready(self, machine: Machine, view: View) -> Unready | None:
        return unready(machine, self._reader.config, view, self._node(machine))

    def barred(self, machine: Machine) -> Standing | None:
        view, node = self._reader.view, self._node(machine)
        # A reconcile has the machine's state already, and a sweep the balancer. Each asks first what is free.
        if view.direct and not self._unready(machine, view):
            return None
        balancer = self._reader.balancer(self._pool_id)
        if isinstance(balancer, Trouble):
            return Standing("as-it-is", Blocked.of(balancer)) if self._unready(machine, view) else None
        if not (balancer and (pool := balancer.pool(self._pool_id))):
            return None
        use, is_dead = balancer.use_of(pool.id), bool(node and node.out_of_service)
        is_drained = machine.tags.draining and (use.probed or use.unprobed)
        if not (is_dead or is_drained or _takes_only_the_ready(use)):
            return None
        why = self._unready(machine, view)
        return self._treatment(machine, why, is_dead, pool, balancer) if why else None

    def _treatment(
        self, machine: Machine, why: Unready, is_dead: bool, pool: Pool, balancer: Balancer
    ) -> Standing:
        nics, use = self._reader.view.nics_of(machine).values(), balancer.use_of(pool.id)
        place = f"the pool {pool.id.short}"
        own, address = keys_of(nics), pool.own_address(machine.id, self._reader.config.installation)
        own |= {address.ip} if address else set()
        if not (any(pool.id in nic.pools for nic in nics) or any(each in pool.by_ip for each in own)):
            return Standing("out", None if machine.tags.draining else why.kept_out_of(machine.id, place))
        if why.is_in_doubt:
            return Standing("as-it-is")
        if is_dead:
            return Standing("out")
        is_excused = machine.tags.drained_by_force or own & pool.down
        if not (is_excused or self._has_another(pool, own)):
            return Standing("as-it-is", why.stays_in(machine.id, place, container_of(pool.id)))
        if use.probed and pool.id.is_a(ids.BALANCER_POOL) and balancer.sku != "Basic":
            return Standing("down")
        if use.outbound:
            message = (
                f"{machine.id.short} still gets connections from {place}: one of its rules has no probe, and "
                "leaving would cut the machine's outbound path. Give each rule a probe."
            )
            return Standing("as-it-is", Refusal("cannot-drain", message))
        return Standing("out")

    def _machine_with(self, digest: str) -> ResourceId | None:
        """An address has only its machine's digest. Listings tell what a fresh journal cannot."""
        view, scopes = self._reader.view, self._reader.config.scopes

        def remembered() -> dict[str, ResourceId]:
            return {machine_digest(each.machine): each.machine for each in view.hints(KnownMachine).values()}

        def listed() -> dict[str, ResourceId]:
            return {machine_digest(x.id): x.id for x in view.by_page().machines(scopes)}

        known = view.once((KnownMachine, "by digest"), remembered).get(digest)
        return known or (None if view.for_an_event else view.once((Machine, "by digest"), listed).get(digest))

    def _has_another(self, pool: Pool, own: set[str]) -> bool:
        def machine_behind(member: str, source: View) -> ResourceId | None:
            if address := pool.by_ip.get(member):
                return self._machine_with(address.mark[1])
            nic_id = ResourceId(member)
            nic = source.read(nic_model(nic_id), nic_id)
            return nic.vm if nic and pool.id in nic.pools else None

        def is_ready(member: str, source: View) -> bool:
            """A member that Moorings cannot look at is taken to be ready."""
            if (address := pool.by_ip.get(member)) and not address.is_own(self._reader.config.installation):
                return True
            try:
                found = machine_behind(member, source)
                machine = source.machine(found) if found else None
            except Rejected:
                return True
            return machine is not None and not self._unready(machine, source)

        members = (each for each in (*(nic.key for nic in pool.nics), *pool.by_ip) if each not in pool.down)
        return another_is_ready(pool.id, members, own, is_ready, self._reader.view)
