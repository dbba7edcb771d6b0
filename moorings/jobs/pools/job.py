"""The job, as the engine sees it."""

from collections import defaultdict
from collections.abc import Iterator

from moorings.azure.models.balancers import Pool
from moorings.azure.models.network import Nic
from moorings.core import ids
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Member, Rule
from moorings.engine.explanation import Remark
from moorings.engine.job import Inventory, Job, Withheld
from moorings.engine.nodes import about_nodes, nodes_for
from moorings.engine.plan import Plan, Verdict
from moorings.engine.runtime import Runtime
from moorings.engine.scaling import Scaled, unsettled_instances
from moorings.engine.spec import Spec
from moorings.engine.view import View
from moorings.jobs.pools import former
from moorings.jobs.pools.config import PoolsSettings
from moorings.jobs.pools.explain import explain
from moorings.jobs.pools.joined import Joined, ObservedNic, forget, observe_nic
from moorings.jobs.pools.listing import list_members
from moorings.jobs.pools.members import KnownMachine, joins_by_ip, wants
from moorings.jobs.pools.observe import ObservedMachine, ObservedPool, observe_machine, observe_pool
from moorings.jobs.pools.plan import MachinePlanner
from moorings.jobs.pools.plan_addresses import plan_pool
from moorings.jobs.pools.plan_nics import plan_nic
from moorings.jobs.pools.reader import Balancers, Reader

Seen = ObservedMachine | ObservedNic | Joined | ObservedPool | former.FormerPool | Scaled | None


class PoolsJob(Job[PoolsSettings, Seen]):
    """With no `pools` section, this still withdraws what deleted machines have left in former pools."""

    def __init__(self, spec: Spec[PoolsSettings], config: PoolsSettings, runtime: Runtime) -> None:
        super().__init__(spec, config, runtime)
        self._balancers = Balancers()
        self._rules = config.rules_by_pool
        self.rules = [
            Rule.of(name, rule, config, [rule.pool.key], drops_on_purpose=rule.retired)
            for name, rule in config.named_pool_rules.items()
        ]

    def _reader(self, view: View) -> Reader:
        return Reader(self.config, nodes_for(self, view), self._balancers, view)

    def handles(self, resource: ResourceId) -> bool:
        if resource.is_a(ids.VM, ids.INSTANCE, ids.SCALE_SET):
            return bool(self._rules) and resource.within(self.config.scopes)
        if resource.is_a(ids.NIC):
            return resource.within(self.config.reach)
        return resource.is_a(ids.BALANCER_POOL)

    def survey(self, view: View) -> Iterator[ResourceId | Verdict]:
        yield from filter(self.handles, former.subjects(self.config, view))
        if not self._rules:
            return
        nodes, installation = nodes_for(self, view), self.config.installation
        yield from about_nodes(nodes, self.config.scopes, view)
        yield from filter(self.handles, self._rules)
        nics = view.listed(Nic, self.config.reach)
        marked = {nic.id for nic in nics if nic.tags and nic.pool_ownership(installation)}
        remembered = {each.nic for each in view.entries(Joined).values()}
        # Most machines have nothing to do with any pool, and are not worth a plan.
        touched = marked | remembered
        untouched = {nic.id.key for nic in nics} - {nic.key for nic in touched}
        for machine in view.machines(self.config.scopes):
            its_nics = [each.nic.key for each in machine.attachments]
            if not untouched.issuperset(its_nics) or any(wants(x, machine, nodes) for x in self.config.pools):
                yield machine.id
        attached = {nic.id.key for nic in nics if nic.vm}
        yield from filter(self.handles, (nic for nic in touched if nic.key not in attached))
        yield from filter(self.handles, (each.machine for each in view.entries(KnownMachine).values()))

    def observe(self, resource: ResourceId, view: View) -> Seen:
        rules, installation = self._rules, self.config.installation
        if resource.is_a(ids.SCALE_SET):
            known = (each.machine for each in view.by_page().entries(KnownMachine).values())
            return unsettled_instances(self, resource, view, known)
        if resource.is_a(ids.NIC):
            observe = observe_nic if rules else former.observe_former_nic
            return observe(resource, installation, view)
        if not resource.is_a(ids.BALANCER_POOL):
            return observe_machine(resource, self._reader(view))
        if resource not in rules:
            return former.observe_former_pool(resource, installation, view)
        pool = view.read(Pool, resource)
        if pool and view.direct:
            self._balancers.forget_if_outdated(pool)
        if pool and (pool.own_addresses(installation) or joins_by_ip(rules[resource], pool)):
            return observe_pool(pool, self._reader(view))
        return None

    def plan(self, observed: Seen, withheld: Withheld) -> Plan:
        match observed:
            case ObservedMachine():
                return MachinePlanner(observed, self.config, withheld).plan()
            case ObservedNic():
                return plan_nic(observed, self.config, withheld)
            case Joined():
                return forget(observed)
            case ObservedPool():
                return plan_pool(observed, self.config, withheld)
            case former.FormerPool():
                return former.plan_former_pool(observed, self.config.installation, withheld)
            case Scaled():
                return observed.plan
            case None:
                return []

    def explain(self, resource: ResourceId, view: View) -> Iterator[Remark]:
        return explain(resource, self._reader(view))

    def can_explain(self, resource: ResourceId) -> bool:
        return bool(self._rules) and self.handles(resource) and not resource.is_a(ids.SCALE_SET)

    def members(self, view: View) -> Iterator[Member | Trouble]:
        return list_members(self._reader(view))

    def inventory(self, view: View) -> Inventory:
        by_pool = defaultdict(list)
        # The plan says what could not be read.
        for member in (x for x in (self.members(view) if self._rules else ()) if not isinstance(x, Trouble)):
            by_pool[member.container.key].append(member.source)
        pools = [
            {
                "pool": pool,
                "machines": sorted(set(filter(None, by_pool[pool.key]))),
                "otherMembers": by_pool[pool.key].count(None),
            }
            for pool in self._rules
        ]
        return {**({"pools": pools} if pools else {}), "orphans": list(former.orphans(self.config, view))}


JOB = PoolsJob
