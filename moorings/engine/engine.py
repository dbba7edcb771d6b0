"""Takes messages from the queue, and runs each job that a message is for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine import pauses
from moorings.engine.explanation import JobExplanation, Remark
from moorings.engine.foresight import Foresight, as_shown
from moorings.engine.job import Job
from moorings.engine.limits import Limits
from moorings.engine.messages import Message, Request, Sweep
from moorings.engine.outages import Outage
from moorings.engine.outcome import Outcome
from moorings.engine.plan import Blocked, Plan, Plans, Refer, Verdict, or_blocked
from moorings.engine.reconcile import Reconcile
from moorings.engine.runtime import Runtime
from moorings.engine.scopes import mistakes_in
from moorings.engine.survey import plan_one
from moorings.engine.sweep import SAFETY_NET_SLACK, Review, sweep
from moorings.engine.view import View


class Engine:
    def __init__(self, jobs: Sequence[Job[Any, Any]], runtime: Runtime) -> None:
        self._take_up(jobs, runtime)
        self._has_migrated = runtime.dry_run

    def _take_up(self, jobs: Sequence[Job[Any, Any]], runtime: Runtime) -> None:
        self.jobs, self.runtime, self._limits = jobs, runtime, [Limits(job, runtime) for job in jobs]

    def work(self, message: Message) -> None:
        self.runtime.queue.begin(message)
        # Urgent work needs nothing that is migrated. If this fails, the work that follows says why.
        if not (self._has_migrated or message.urgent):
            with suppress(Trouble):
                self.runtime.journal.migrate()
                self._has_migrated = True
        match message:
            case Request():
                # Jobs share one view until any of them writes.
                view = cache(partial(self.runtime.view, for_an_event=bool(message.event_id)))
                for limits in self._limits:
                    job = limits.job
                    if (not message.jobs or job.name in message.jobs) and job.handles(message.resource):
                        Reconcile(self.runtime, limits, message, view, view.cache_clear, self.wake).run()
            case Sweep():
                if not (message.nodes_only or message.after):
                    self._pause_has_ended()
                    self.check_outages()
                sweep(message, self._limits, self.runtime)

    def wake(self, request: Request, delay: float = 0) -> None:
        """Queues the request for every job that handles its resource."""
        for job in self.jobs:
            if job.handles(request.resource):
                self.runtime.queue.add(replace(request, jobs=(job.name,)), delay)

    def every_minute(self, stopping: bool = False) -> None:
        self.check_outages(stopping)
        if not stopping and self._pause_has_ended():
            self.runtime.queue.add(Sweep())

    def _pause_has_ended(self) -> bool:
        return not self.runtime.dry_run and pauses.forget_ended(self.runtime)

    def check_outages(self, stopping: bool = False) -> None:
        """Raises the alarm for each outage that is late, and queues an urgent reconcile for every outage.

        While the journal answers it reads nothing else, so it works while Azure does not. A process that is
        `stopping` leaves out possible outages, whose reconciles could begin new work.
        """
        view = self.runtime.view()
        try:
            outages, possible = list(self._outages(view)), list(self._possible_outages(view))
            subjects = [
                (job.name, ResourceId(key))
                for job in self.jobs
                if job.outage
                for key in view.keys(job.outage)
            ]
        except Trouble as trouble:
            view.skip(trouble)
            outages, possible = [], []
            subjects = [(job.name, each) for job in self.jobs for each in job.left_down(view)]
        for trouble_met in view.skipped:
            self.runtime.report(Outcome.of("sweep", "", Blocked.of(trouble_met)))
        for job_name, outage in outages:
            for alarm in outage.alarms(view.now):
                self.runtime.report(Outcome.of(job_name, outage.subject, alarm))
        for job_name, subject in (*subjects, *(() if stopping else possible)):
            request = Request(resource=subject, jobs=(job_name,), urgent=True)
            self.runtime.queue.add(request, slack=SAFETY_NET_SLACK)

    def outages(self) -> list[Outage]:
        return [outage for _, outage in self._outages(self.runtime.view())]

    def _outages(self, view: View) -> Iterator[tuple[str, Outage]]:
        for job in self.jobs:
            if job.outage:
                yield from ((job.name, outage) for outage in view.entries(job.outage).values())

    def _possible_outages(self, view: View) -> Iterator[tuple[str, ResourceId]]:
        for job in self.jobs:
            for each in view.entries(job.possible_outage).values() if job.possible_outage else ():
                if view.now < each.until:
                    yield job.name, each.subject

    def plan(self, resources: Sequence[ResourceId] = (), view: View | None = None) -> Iterator[Outcome]:
        """What would change, for these resources or the whole scope. Writes nothing."""
        view = view or (self.runtime.view() if resources else self.runtime.view().by_page())
        review, foresight = Review(view, to_show=True), Foresight(view)
        yield from pauses.notes(view)
        for limits in self._limits:
            foresight.before(job := limits.job)
            plans = (
                _plans_for(limits, resources, view)
                if resources
                else review.plans(limits, *limits.survey(view))
            )
            yield from map(self.runtime.located, _outcomes_of(job, foresight.shown(job, plans), view))
        if not resources:
            yield from mistakes_in(self.runtime.configured_scopes, view)

    def explain(self, resource: ResourceId) -> list[JobExplanation]:
        """What each job says of the resource, and plans for it. Writes nothing."""
        view = self.runtime.view()
        return [
            _explanation(limits, partial(limits.job.explain, resource, view), resource, [resource], view)
            for limits in self._limits
            if limits.job.can_explain(resource)
        ]

    def explain_name(self, name: str) -> list[JobExplanation]:
        """The same for a name that the configuration gives, such as an address's. Empty if no job has it."""
        view = self.runtime.view()
        return [
            _explanation(limits, partial(limits.job.explain_name, name, view), None, resources, view)
            for limits in self._limits
            if (resources := limits.job.resources_called(name, view)) is not None
        ]

    def resources_called(self, name: str) -> Sequence[ResourceId] | None:
        """The resources behind a name from the configuration. None if no job has that name."""
        answers = (job.resources_called(name, self.runtime.view()) for job in self.jobs)
        return next((each for each in answers if each is not None), None)


def _explanation(
    limits: Limits,
    ask_the_job: Callable[[], Iterable[Remark | Verdict] | None],
    subject: ResourceId | None,
    to_plan: Sequence[ResourceId],
    view: View,
) -> JobExplanation:
    job, explanation = limits.job, JobExplanation(job=limits.job.sections_for(subject)[0])
    try:
        said = ask_the_job()
        explanation.explains_itself = said is not None
        # If the job fails partway, keep the remarks that it has yielded so far.
        for each in said or ():
            explanation.add(job.outcome(subject, each) if isinstance(each, Verdict) else each)
    except Trouble as trouble:
        explanation.add(job.outcome(subject, Blocked.of(trouble)))
    for outcome in _outcomes_of(job, as_shown(job, _plans_for(limits, to_plan, view), view), view):
        explanation.add(outcome)
    return explanation


def _outcomes_of(job: Job[Any, Any], plans: Plans, view: View) -> Iterator[Outcome]:
    for subject, plan in plans:
        decisions = [*plan, *(_alarms(job, subject, view) if subject else ())]
        outcomes = (job.outcome(subject, decision) for decision in decisions)
        yield from (outcome for outcome in outcomes if outcome.reason)


def _plans_for(limits: Limits, resources: Sequence[ResourceId], view: View) -> Plans:
    """Those of the resources, and of the ones that they refer to, from direct reads."""

    def plan_of(subject: ResourceId) -> Plan:
        return or_blocked(lambda: limits.hold(plan_one(limits.job, subject, view), view, to_show=True))

    plans = {each: plan_of(each) for each in resources if limits.job.handles(each)}
    steps = [each for plan in plans.values() for each in plan if isinstance(each, Refer)]
    for referred in (each for step in steps for each in step.resources):
        if referred not in plans and limits.job.handles(referred):
            plans[referred] = plan_of(referred)
    return plans.items()


def _alarms(job: Job[Any, Any], subject: ResourceId, view: View) -> Plan:
    try:
        outage = view.entry(job.outage, subject.key) if job.outage else None
    except Trouble:
        return []  # Its plan has met the same trouble, and says so.
    return outage.alarms(view.now) if outage else []
