"""The job, as the engine sees it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from moorings.azure.models.compute import Machine, ScaleSet, Vm
from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Member
from moorings.engine.explanation import Remark
from moorings.engine.job import Inventory, Job, Withheld
from moorings.engine.nodes import about_nodes, nodes_for
from moorings.engine.plan import Plan, Verdict
from moorings.engine.runtime import Runtime
from moorings.engine.scaling import unsettled_instances
from moorings.engine.spec import Spec
from moorings.engine.view import View
from moorings.jobs.tags import attached_resources
from moorings.jobs.tags.attached_resources import ObservedCarrier
from moorings.jobs.tags.config import TagsSettings
from moorings.jobs.tags.difference import is_settled
from moorings.jobs.tags.entries import Carriers
from moorings.jobs.tags.explain import explain
from moorings.jobs.tags.members import members, rules_of
from moorings.jobs.tags.observe import Observed, observe
from moorings.jobs.tags.plan import plan
from moorings.jobs.tags.plan_attached import plan_carrier
from moorings.jobs.tags.wanted import Tagger


class TagsJob(Job[TagsSettings, Observed | ObservedCarrier]):
    def __init__(self, spec: Spec[TagsSettings], settings: TagsSettings, runtime: Runtime) -> None:
        super().__init__(spec, settings, runtime)
        assert settings.tags, "a job is built only while it is on"
        self._section = settings.tags
        self.rules = list(rules_of(settings, settings.tags))

    def _tagger(self, view: View) -> Tagger:
        return Tagger(self.config, self._section, nodes_for(self, view))

    def handles(self, resource: ResourceId) -> bool:
        if resource.is_a(ids.VM, ids.INSTANCE, ids.SCALE_SET):
            return resource.within(self.config.scopes)
        return attached_resources.is_in_scope(resource, self.config)

    def survey(self, view: View) -> Iterator[ResourceId | Verdict]:
        tagger = self._tagger(view)
        yield from about_nodes(tagger.nodes, self.config.scopes, view)
        yield from (each.id for each in view.machines(self.config.scopes) if _is_worth_a_plan(each, tagger))
        yield from (each.id for each in view.listed(ScaleSet, self.config.scopes) if each.uniform)
        for name in self._section.also:
            yield from (each.id for each in attached_resources.listed(name, self.config, view))
        for known in view.entries(Carriers).values():
            dropped = (each for each in known.resources if not self._section.carries(each))
            yield from filter(self.handles, (known.vm, *dropped))

    def observe(self, resource: ResourceId, view: View) -> Observed | ObservedCarrier:
        if resource.kind in attached_resources.MODELS:
            return attached_resources.observe_carrier(resource, self._tagger(view), view)
        seen = observe(resource, self._tagger(view), view)
        # A sweep plans the instances anyway.
        if resource.is_a(ids.SCALE_SET) and view.direct:
            return replace(seen, scaled=unsettled_instances(self, resource, view))
        return seen

    def plan(self, observed: Observed | ObservedCarrier, withheld: Withheld) -> Plan:
        if isinstance(observed, ObservedCarrier):
            return plan_carrier(observed, withheld)
        return [*plan(observed, withheld), *(observed.scaled.plan if observed.scaled else ())]

    def explain(self, resource: ResourceId, view: View) -> Iterator[Remark]:
        return explain(self.observe(resource, view))

    def members(self, view: View) -> Iterator[Member]:
        return members(self._tagger(view), view)

    def inventory(self, view: View) -> Inventory:
        counts = Counter(member.container.key for member in self.members(view))
        return {"tags": [{"tag": key, "resources": count} for key, count in sorted(counts.items())]}


def _is_worth_a_plan(machine: Machine, tagger: Tagger) -> bool:
    """Most VMs have their tags. Those that the journal knows more of are named by their entries."""
    if tagger.config.also or not isinstance(machine, Vm):
        return True
    wanted = tagger.wanted_for(machine)
    return bool(wanted.refusals) or not is_settled(machine.tags, wanted, tagger.ownership(machine))


JOB = TagsJob
