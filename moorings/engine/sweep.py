"""Plans every job from listings, and queues a request for each resource that seems to need work."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from moorings.core.errors import Conflict, Trouble
from moorings.core.ids import ResourceId
from moorings.engine import pauses
from moorings.engine.foresight import Foresight
from moorings.engine.limits import Limits
from moorings.engine.limits.backoff import BackOff
from moorings.engine.limits.forecast import Forecast
from moorings.engine.limits.removals.holds import Hold, MassWithdrawal
from moorings.engine.limits.removals.tally import RecentRemovals
from moorings.engine.messages import Request, Sweep
from moorings.engine.outcome import Outcome
from moorings.engine.plan import Blocked, Decision, Failure, Note, Plans, has_work, or_blocked
from moorings.engine.runtime import Runtime
from moorings.engine.scopes import mistakes_in
from moorings.engine.shared_queue import Queued
from moorings.engine.survey import Survey
from moorings.engine.view import View
from moorings.journal import MOST_CHANGES, Drop

SWEEP_SECONDS = 240
"""Seconds for which one message may sweep. After that, it queues another to continue."""
SAFETY_NET_SLACK = 60
"""A timer adds nothing for a resource that is to be reconciled within this many seconds anyway."""
_TIDYING_SECONDS = 30


class Review:
    """Applies the limits to a survey's plans.

    A cause that blocks many resources, such as a failed listing, is reported once for the whole job.
    """

    def __init__(self, view: View, to_show: bool) -> None:
        self.view = view
        self._to_show = to_show
        self.missed_a_listing = False
        self._said: list[object] = []

    def plans(self, limits: Limits, survey: Survey, forecast: Forecast) -> Plans:
        self.missed_a_listing |= survey.cut_short
        general = [*survey.verdicts, *map(Blocked.of, self.view.skipped)]
        yield None, [each for each in general if self._is_news(each)]
        for planned in survey.planned:
            plan = or_blocked(partial(limits.hold, planned, self.view, forecast, self._to_show))
            if shared := plan and [each for each in plan if self._is_shared(each)]:
                yield None, list(filter(self._is_news, shared))
                plan = [each for each in plan if each not in shared]
            yield planned.subject, plan

    def _is_shared(self, decision: Decision) -> bool:
        if isinstance(decision, Blocked):
            return decision.trouble in self.view.failed_listings or decision.trouble in self._said
        return isinstance(decision, Hold) and not has_work([decision])

    def _is_news(self, decision: Decision) -> bool:
        if not isinstance(decision, Blocked | Hold):
            return True
        cause = decision.trouble if isinstance(decision, Blocked) else decision
        self.missed_a_listing |= cause in self.view.failed_listings
        if is_news := cause not in self._said:
            self._said.append(cause)
        return is_news


def sweep(message: Sweep, jobs: Sequence[Limits], runtime: Runtime) -> None:
    clock, review = runtime.clock, Review(runtime.view().by_page(), to_show=runtime.dry_run)
    review.missed_a_listing = message.missed_a_listing
    review.view.missing_groups.update(message.missing_groups)
    foresight = Foresight(review.view)
    jobs = [each for each in jobs if each.job.follows_nodes or not message.nodes_only]
    names = [each.job.name for each in jobs]
    first, last_seen = message.after if message.after and message.after[0] in names else (None, "")
    deadline = clock.now() + SWEEP_SECONDS

    def hand_over(job: str, last: ResourceId) -> None:
        missed, missing = review.missed_a_listing, tuple(sorted(review.view.missing_groups))
        runtime.queue.add(
            replace(message, after=(job, last.key), missed_a_listing=missed, missing_groups=missing)
        )

    for limits in jobs[names.index(first) if first else 0 :]:
        job, after = limits.job.name, last_seen if limits.job.name == first else ""
        foresight.before(limits.job)
        survey, forecast = limits.survey(review.view, after, max(deadline - clock.now(), SWEEP_SECONDS / 4))
        deadline = max(deadline, clock.now() + SWEEP_SECONDS / 4)
        if not runtime.dry_run:
            limits.removals.remember(forecast.removals, review.view)
        plans = review.plans(limits, survey, forecast)
        for subject, plan in foresight.shown(limits.job, plans) if runtime.dry_run else plans:
            with suppress(Trouble):  # Its reconcile meets the same, and reports it.
                plan = limits.job.unless_paused(subject, plan, review.view)
            if subject and plan and has_work(plan) and not runtime.dry_run:
                request = Request(resource=subject, jobs=(job,), event_id=message.event_id)
                runtime.queue.add(request, slack=SAFETY_NET_SLACK)
            else:
                # Report only failures if the rest would be a repeat: a poll repeats the sweep, and a
                # continuation repeats what the first message said of the whole job.
                failures_only = message.nodes_only or (after and not subject)
                for decision in plan:
                    if not failures_only or isinstance(decision, Failure | MassWithdrawal):
                        runtime.report(limits.job.outcome(subject, decision, message.event_id))
            if subject and clock.now() > deadline:
                return hand_over(job, subject)
        if survey.out_of_time:
            return hand_over(job, survey.planned[-1].subject)
    if not message.nodes_only:
        _end(message, review, runtime)
    return None


def _drop_lapsed_tallies(view: View, runtime: Runtime) -> None:
    """Bulk work leaves one for each resource. What this has no time for is left to the next sweep."""
    tallies: list[Queued | BackOff | RecentRemovals] = [
        *view.entries(Queued).values(),
        *view.entries(BackOff).values(),
        *view.entries(RecentRemovals).values(),
    ]
    drops = [Drop(each) for each in tallies if each.lapses < view.now]
    deadline = runtime.clock.now() + _TIDYING_SECONDS
    for first in range(0, len(drops), MOST_CHANGES):
        if runtime.dry_run or runtime.clock.now() > deadline:
            return
        # A tally that was just renewed keeps the rest of its batch until the next sweep.
        with suppress(Conflict):
            runtime.journal.commit(*drops[first : first + MOST_CHANGES])


def _end(message: Sweep, review: Review, runtime: Runtime) -> None:
    view, reported = review.view, len(review.view.skipped)
    with suppress(Trouble):
        _drop_lapsed_tallies(view, runtime)
        if not runtime.dry_run:
            pauses.remind(runtime)
    for note in pauses.notes(view):
        runtime.report(note)
    said = [Outcome.of("sweep", "", Blocked.of(damaged)) for damaged in view.skipped[reported:]]
    said += mistakes_in(runtime.configured_scopes, view)
    # With a listing missing the sweep is not reported as done, so that the alert fires.
    if not review.missed_a_listing:
        done = Outcome.of("sweep", "", Note("swept", "The sweep reached its end."))
        said.append(replace(done, duration=runtime.clock.now() - view.now))
    for outcome in said:
        runtime.report(replace(outcome, event_id=message.event_id))
