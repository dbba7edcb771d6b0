"""The job, as the engine and `moorings audit` see it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.engine.explanation import Remark
from moorings.engine.job import Job, Withheld
from moorings.engine.outcome import Outcome
from moorings.engine.plan import Plan, Verdict
from moorings.engine.runtime import Runtime
from moorings.engine.spec import Spec
from moorings.engine.view import View
from moorings.jobs.audit.config import AuditSettings
from moorings.jobs.audit.explain import explain
from moorings.jobs.audit.faults import Unknown, not_found
from moorings.jobs.audit.observe import Observer
from moorings.jobs.audit.observed import Observed
from moorings.jobs.audit.plan import FaultAtEnd, faults_of
from moorings.jobs.audit.report import verdict_of, verdicts_of
from moorings.jobs.audit.selection import survey


@dataclass(frozen=True)
class AuditResult:
    audited: int
    outcomes: list[Outcome]


class AuditJob(Job[AuditSettings, Observed]):
    def __init__(self, spec: Spec[AuditSettings], config: AuditSettings, runtime: Runtime) -> None:
        super().__init__(spec, config, runtime)
        self._observer = Observer(config)
        self._subnets = config.audited_subnets

    def handles(self, resource: ResourceId) -> bool:
        if resource.is_a(ids.NIC, ids.SUBNET):
            return resource.within([*self.config.reach, *self._subnets])
        return resource.is_a(ids.VM, ids.INSTANCE, ids.ENDPOINT) and resource.within(self.config.scopes)

    def survey(self, view: View) -> Iterator[ResourceId | Verdict]:
        for each in survey(self.config, view):
            yield verdict_of(None, each, {}) if isinstance(each, Unknown) else each

    def observe(self, resource: ResourceId, view: View) -> Observed:
        return self._observer.observe(resource, view)

    def plan(self, observed: Observed, withheld: Withheld) -> Plan:
        found = [(observed.id, each) for each in faults_of(observed)]
        return [verdict for _, verdict in verdicts_of(found)] if found else []

    def explain(self, resource: ResourceId, view: View) -> Iterator[Remark]:
        return explain(resource, self.config, view)

    def review(self, resources: Sequence[ResourceId], view: View) -> AuditResult:
        """These resources, or the whole scope, as one report whose fixes do not collide."""
        view = view if resources else view.by_page()
        surveyed = list(resources or self.survey(view))
        found: list[tuple[ResourceId, FaultAtEnd]] = []
        audited = 0
        for subject in sorted({each for each in surveyed if isinstance(each, ResourceId)}):
            observed = self.observe(subject, view)
            audited += bool(observed.ends)
            found += [(subject, each) for each in faults_of(observed)]
            if resources and not (observed.ends or observed.gaps):
                unasked = Unknown("nothing-selected", "no rule selects it", "Give it needs under `audit:`.")
                found.append((subject, (unasked if observed.exists else not_found(subject), None)))
        return AuditResult(
            audited,
            [Outcome.of(self.name, "", each) for each in surveyed if isinstance(each, Verdict)]
            + [Outcome.of(self.name, subject, verdict) for subject, verdict in verdicts_of(found)],
        )


JOB = AuditJob
