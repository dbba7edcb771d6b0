"""Applies the safety limits to one job's plans."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from threading import Lock
from typing import Any

from moorings.core.errors import Rejected, Trouble, Unreadable
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Claim, Edit
from moorings.engine.job import Job
from moorings.engine.limits.backoff import BackOff, contested
from moorings.engine.limits.forecast import FORECAST_LASTS, Claimant, Forecast
from moorings.engine.limits.ownership import refusal_of
from moorings.engine.limits.rejections import Rejections, rejected_in
from moorings.engine.limits.removals.judge import Judge, distinct
from moorings.engine.limits.removals.tally import RecentRemovals
from moorings.engine.limits.waitlist import Waitlisted, first_in_line, keep_places
from moorings.engine.plan import Blocked, Decision, Failure, Plan, Preview, Step, Wait, edits_of
from moorings.engine.runtime import Runtime
from moorings.engine.survey import Planned, Survey, plan_one, take_survey
from moorings.engine.view import View

_FORECAST_SECONDS = 60
"""How long one reconcile may spend planning the whole job, when it needs a new forecast."""
_RIVALS_FROM_THE_LINE = 3
_MOST_TROUBLED_FORECASTS = 3
"""After this many incomplete forecasts in a row, the error is taken to be lasting. Claimants then stop
waiting for rivals that it may hide."""


class Limits:
    """The limits of one job.

    The engine passes each plan through `hold`, which writes nothing. It calls `removals.spend` before it
    applies a step, and updates the `BackOff` afterwards.
    """

    def __init__(self, job: Job[Any, Any], runtime: Runtime) -> None:
        self.job = job
        self._runtime = runtime
        self._forecast: Forecast | None = None
        self._nearby: dict[str, Forecast] = {}
        self._forecasting = Lock()
        self._troubled_forecasts = 0
        self.removals = Judge(job, runtime, self._forecast_that, lambda: self._forecast)

    def survey(
        self, view: View, after: str = "", seconds: float = float("inf"), also: Iterable[Edit] = ()
    ) -> tuple[Survey, Forecast]:
        """Plans every resource of the job from listings, and keeps the forecast for later reconciles."""
        survey, forecast = self._survey(view, after, seconds, also)
        if forecast.removals.retires_a_rule and not self._runtime.allow_mass_withdrawal:
            # That cannot be taken back, and a listing may have lacked what the rule's successor drops.
            second = self._survey(self._runtime.view().by_page(), after, seconds, also)[1].removals
            if len(second.holds) > len(forecast.removals.holds):
                forecast.removals = second
        if not after:
            self._forecast, self._nearby = forecast, {}
            self._troubled_forecasts = self._troubled_forecasts + 1 if forecast.met_trouble else 0
        return survey, forecast

    def _survey(
        self, view: View, after: str, seconds: float, also: Iterable[Edit]
    ) -> tuple[Survey, Forecast]:
        clock, waiters = self._runtime.clock, list[ResourceId]()
        with suppress(Trouble):
            # Before any listing, so that a removal which the listings miss shows as a change in its tally.
            view.entries(RecentRemovals)
            rejected = filter(rejected_in, view.entries(BackOff).values())
            entries = (*view.entries(Waitlisted).values(), *rejected)
            waiters = [each.subject for each in entries if each.job == self.job.name]
        deadline, waiting = clock.now() + seconds, set(waiters)
        survey = take_survey(
            self.job, view, list(filter(self.job.handles, waiters)), after, lambda: clock.now() > deadline
        )
        # What Azure rejects will not happen, so nothing may count on it.
        foreseen = [
            self._as_far_as_allowed(each, view) if each.subject in waiting else each
            for each in survey.planned
        ]
        return survey, Forecast.of(self.job, replace(survey, planned=foreseen), view, also, self._runtime)

    def _as_far_as_allowed(self, planned: Planned, view: View) -> Planned:
        with suppress(Trouble):
            return planned._replace(plan=self._without_refused(planned, view))
        return planned

    def _forecast_that(self, will_do: Callable[[Forecast], bool], also: Iterable[Edit] = ()) -> Forecast:
        with self._forecasting:
            if self._forecast and will_do(self._forecast):
                return self._forecast
            return self.survey(self._runtime.view().by_page(), seconds=_FORECAST_SECONDS, also=also)[1]

    def hold(
        self, planned: Planned, view: View, forecast: Forecast | None = None, to_show: bool = False
    ) -> Plan:
        """Returns the plan with each forbidden step replaced by a verdict that says why.

        A sweep passes its own `forecast`. Otherwise the last one is used, or a new one is made if that does
        not cover this plan. A plan that is only `to_show` keeps the removals that wait for its own additions.
        """
        subject, plan = planned.subject, planned.plan
        held = self.removals.holds(plan, view, forecast) if plan else {}
        if to_show:
            held = {key: why for key, why in held.items() if why.code != "successors-joining"}
        plan = self._without_refused(planned.without(held), view, is_partial=bool(held))
        plan = self._without_lost(subject, [*plan, *distinct(held.values())], view, forecast)
        return [*plan, *keep_places(self.job.name, subject, plan, view)]

    # Ownership and the back-off.

    def _without_refused(self, planned: Planned, view: View, is_partial: bool = False) -> Plan:
        plan = planned.plan
        has_edits = bool(plan and edits_of(plan))
        is_complete = not (is_partial or any(isinstance(each, Wait | Failure) for each in plan))
        try:
            key = BackOff.key_for(self.job.name, planned.subject)
            entry = view.entry(BackOff, key) if has_edits or is_complete else None
        except Unreadable:
            # It must not hold up a plan that it has no say in, such as an open operation's.
            if has_edits:
                raise
            return plan
        if entry and (entry.most_parts or rejected_in(entry)):
            plan = Rejections(entry, view, planned.replan).hold(plan, may_forget=is_complete)
        allowed: list[Decision] = []
        refused = False
        for each in plan:
            if isinstance(each, Step) and each.edits:
                refusal = refusal_of(each, self._runtime.installation) or (
                    entry and contested(each, entry, view)
                )
                refused |= refusal is not None
                allowed.append(refusal or each)
            elif not (refused and isinstance(each, Preview)):
                allowed.append(each)
        return allowed

    # Claims.

    def _without_lost(self, subject: ResourceId, plan: Plan, view: View, forecast: Forecast | None) -> Plan:
        """Replaces each step whose claim goes to another resource with what the claim's `if_lost` returns."""
        for claim in dict.fromkeys(claim for each in plan if isinstance(each, Step) for claim in each.claims):
            if not any(claim in each.claims for each in plan if isinstance(each, Step)):
                continue
            own = Claimant(claim.order, subject)
            ahead = self._foreseen_ahead(claim, own, forecast) if forecast else self._ahead(claim, own, view)
            if winner := next(ahead, None):
                plan = [*(each for each in plan if claim not in each.claims), *claim.if_lost(winner)]
        return plan

    def _foreseen_ahead(self, claim: Claim, own: Claimant, forecast: Forecast) -> Iterator[ResourceId]:
        for rival, ready in forecast.claimants.get(claim.key, {}).items():
            if rival >= own:
                return
            if ready:
                yield rival.subject

    def _ahead(self, claim: Claim, own: Claimant, view: View) -> Iterator[ResourceId]:
        """Yields the resources that come before this one for a claim and could take it now.

        The forecast and the waiting line only suggest them. Each is confirmed by planning it from direct
        reads.
        """
        forecast = self._forecast_of_rivals(claim, own, view) if claim.look_for_rivals else self._forecast
        foreseen = forecast.claimants.get(claim.key, {}) if forecast else {}
        # Check rivals that are listed as not ready too. One may have become ready since.
        in_line = first_in_line(self._runtime.journal, self.job.name, claim.key, _RIVALS_FROM_THE_LINE)
        rivals = {Claimant(each.order, each.subject) for each in in_line}
        rivals.update(takewhile(lambda rival: rival < own, list(foreseen)))
        for rival in sorted(each for each in rivals if each < own and each.subject != own.subject):
            theirs = self._claim_of(rival.subject, claim.key, view)
            if theirs is None:
                foreseen.pop(rival, None)
            elif theirs.ready and Claimant(theirs.order, rival.subject) < own:
                yield rival.subject

    def _forecast_of_rivals(self, claim: Claim, own: Claimant, view: View) -> Forecast:
        def hides_nobody(known: Forecast) -> bool:
            return not known.met_trouble or self._troubled_forecasts >= _MOST_TROUBLED_FORECASTS

        def will_do(known: Forecast) -> bool:
            # If the forecast has this claimant, it is recent enough to have every earlier one too.
            return hides_nobody(known) and (
                own in known.claimants.get(claim.key, ())
                or (known.is_partial and view.now - known.taken_at < FORECAST_LASTS)
            )

        if view.for_an_event and not (self._forecast and will_do(self._forecast)):
            # Such rivals are in one subscription. This forecast is of no use for removals, and is kept apart.
            subscription = own.subject.subscription
            nearby = self._nearby.get(subscription)
            if not (nearby and will_do(nearby)):
                nearby = self._survey(view.of_subscription(subscription), "", _FORECAST_SECONDS, ())[1]
                self._nearby[subscription] = nearby
            if not nearby.met_trouble:
                return nearby
        for _ in range(_MOST_TROUBLED_FORECASTS):
            # The SDK waits out each throttled listing, so several forecasts could outlast the function.
            is_known = self._forecast and will_do(self._forecast)
            if not is_known and self._runtime.clock.now() - view.now > 2 * _FORECAST_SECONDS:
                raise Trouble(
                    f"Azure is too slow now to list who else asks for what {own.subject.short} does."
                )
            if hides_nobody(forecast := self._forecast_that(will_do)):
                break
        return forecast

    def _claim_of(self, rival: ResourceId, key: str, view: View) -> Claim | None:
        # A rival that is refused, or cannot be read, must not hold up those behind it.
        with suppress(Rejected):
            planned = plan_one(self.job, rival, view)
            plan = self._without_refused(planned, view)
            for blocked in (each for each in plan if isinstance(each, Blocked)):
                raise blocked.trouble
            return next((claim for each in plan for claim in each.claims if claim.key == key), None)
        return None
