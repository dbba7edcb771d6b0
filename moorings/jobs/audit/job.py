"""The job, as the engine and `moorings audit` see it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from moorings.azure.models.base import Resource
from moorings.azure.models.network import Endpoint, Nic
from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.engine.explanation import Remark
from moorings.engine.job import Job, Withheld
from moorings.engine.outcome import Outcome
from moorings.engine.plan import Plan, Verdict
from moorings.engine.runtime import Runtime
from moorings.engine.spec import Spec
from moorings.engine.view import View
from moorings.jobs.audit.config import AuditRule, AuditSettings
from moorings.jobs.audit.explain import explain
from moorings.jobs.audit.faults import Unknown, not_found
from moorings.jobs.audit.observe import Observer
from moorings.jobs.audit.observed import Observed
from moorings.jobs.audit.plan import FaultAtEnd, faults_of
from moorings.jobs.audit.report import verdict_of, verdicts_of
from moorings.jobs.audit.surroundings import Lister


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
        config, observer, lister = self.config, self._observer, Lister(view)
        has_machines = observer.pools or config.machines or any(rule.match for rule in observer.rules)
        machines = lister.machines(config.scopes) if has_machines else []
        nics = lister.listed(Nic, config.reach) if any(rule.nic for rule in observer.rules) else []
        has_endpoints = config.endpoints or any(rule.endpoint for rule in observer.rules)
        endpoints = lister.listed(Endpoint, config.scopes) if has_endpoints else []
        gaps = lister.gaps

        def chosen_by(rule: AuditRule) -> list[ResourceId]:
            if subnet := rule.subnet_id(config.subscription):
                return [subnet]
            if match := rule.nic or rule.endpoint:
                among: Sequence[Resource] = (
                    [nic for nic in nics if not nic.service] if rule.nic else endpoints
                )
                return [each.id for each in among if match.holds(each)]
            return [each.id for each in machines if observer.selects(rule.match, each, view)]

        named: set[str] = set()
        for index, rule in enumerate(observer.rules):
            yield from (chosen := chosen_by(rule))
            named.update([each.key for each in chosen])
            if not chosen and not any(gap.code == "unreadable" for gap in gaps):
                problem = f"rule audit[{index}] selects nothing, so its needs were not checked"
                gaps.append(Unknown("nothing-selected", problem, "Correct it, or audit a `subnet:` instead."))
        others = [each for each in machines if each.id.key not in named]
        for pool in observer.pools:
            yield from (each.id for each in others if observer.selects(pool.match, each, view))
        yield from (each.id for each in others if config.machines and observer.zones_of(each, view))
        yield from (each.id for each in endpoints if observer.targets_of(each))
        yield from (verdict_of(None, gap, {}) for gap in gaps)

    def observe(self, resource: ResourceId, view: View) -> Observed:
        return self._observer.observe(resource, view)

    def plan(self, observed: Observed, withheld: Withheld) -> Plan:
        found = [(observed.id, each) for each in faults_of(observed)]
        return [verdict for _, verdict in verdicts_of(found)] if found else []

    def explain(self, resource: ResourceId, view: View) -> Iterator[Remark]:
        return explain(resource, self.config, self._observer, view)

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
            if resources and not observed.audited:
                unasked = Unknown("nothing-selected", "no rule selects it", "Give it needs under `audit:`.")
                found.append((subject, (unasked if observed.exists else not_found(subject), None)))
        return AuditResult(
            audited,
            [Outcome.of(self.name, "", each) for each in surveyed if isinstance(each, Verdict)]
            + [Outcome.of(self.name, subject, verdict) for subject, verdict in verdicts_of(found)],
        )


JOB = AuditJob
