"""Applies the limits on removals to one job's plans, and keeps what they need in the journal."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import Any

from moorings.core.errors import Conflict, Trouble
from moorings.core.races import until_won
from moorings.engine.declarations import Container, Edit
from moorings.engine.job import Job
from moorings.engine.limits.forecast import FORECAST_LASTS, Forecast
from moorings.engine.limits.ownership import refusal_of
from moorings.engine.limits.removals.census import (
    FEWEST_TO_HOLD,
    SUCCESSORS_AWAITED,
    tokens_by_container,
)
from moorings.engine.limits.removals.outlook import Outlook
from moorings.engine.limits.removals.rules import RuleChanges
from moorings.engine.limits.removals.tally import WINDOW, RecentRemovals, token_of
from moorings.engine.plan import Blocked, Free, Plan, Step, Verdict, Wait, edits_of
from moorings.engine.runtime import Runtime
from moorings.engine.view import View
from moorings.journal import MOST_CHANGES, Drop

Holds = dict[tuple[Container, str], Verdict]

_REFUSAL_LASTS = 60
"""Seconds for which a census that holds removals is trusted."""
_JUST_CHANGED = 30
"""Seconds. A node that changed earlier has been reconciled, so the tally has what it removed."""
_NODELESS_REMEMBERED = 20


class Judge:
    def __init__(
        self,
        job: Job[Any, Any],
        runtime: Runtime,
        forecast_that: Callable[[Callable[[Forecast], bool], Iterable[Edit]], Forecast],
        last_forecast: Callable[[], Forecast | None],
    ) -> None:
        self._job = job
        self._runtime = runtime
        self._forecast_that = forecast_that
        self._last_forecast = last_forecast
        self._rules_seen_settled = -inf
        self._remembered: Outlook | None = None

    def holds(self, plan: Plan, view: View, forecast: Forecast | None) -> Holds:
        """The members whose edits must wait, and why. A sweep passes its own `forecast`."""
        steps = [x for x in plan if isinstance(x, Step) and not refusal_of(x, self._runtime.installation)]
        edits = edits_of(steps)
        if self._runtime.allow_mass_withdrawal or not any(x.is_removal or x.is_addition for x in edits):
            return {}
        if not forecast:
            rules_changed = self._rules_changed(view)
            if not (rules_changed or any(edit.is_removal for edit in edits)):
                return {}
            forecast = self._forecast_that(
                lambda known: self._can_judge(known, steps, view, rules_changed), edits
            )
        return {key: why for step in steps for key, why in self._held(step, forecast.removals, view).items()}

    def _rules_changed(self, view: View) -> bool:
        if view.now - self._rules_seen_settled < FORECAST_LASTS:
            return False
        if not (changes := RuleChanges(self._job.name, self._job.rules, view)):
            self._rules_seen_settled = view.now
        return bool(changes)

    def _held(self, step: Step, outlook: Outlook, view: View) -> Holds:
        held: Holds = {(x.container, x.member): why for x in step.edits if (why := outlook.hold_on(x))}
        rest = [edit for edit in step.edits if (edit.container, edit.member) not in held]
        arriving = tokens_by_container(edit for edit in rest if edit.is_addition)
        removals = [edit for edit in rest if edit.is_counted]
        for container, removing in tokens_by_container(removals).items():
            recent = RecentRemovals.read(self._job.name, container, view)
            census = outlook.census_of(container)
            by_token = census.holds(removing, arriving.get(container, frozenset()), recent, view.now)
            for edit in (each for each in removals if each.container == container):
                if why := by_token.get(token_of(edit.member, edit.source)):
                    held[container, edit.member] = why
        return held

    # Whether the last forecast will do, or the job must be listed again.

    def _can_judge(self, known: Forecast, steps: Sequence[Step], view: View, rules_changed: bool) -> bool:
        outlook, age = known.removals, view.now - known.taken_at
        if age >= FORECAST_LASTS or (rules_changed and not outlook.rules_changed):
            return False
        for step in steps:
            held = self._held(step, outlook, view)
            if any(age >= _trusted_for(each) for each in held.values()):
                return False
            for edit in (each for each in step.edits if each.is_removal and not outlook.hold_on(each)):
                if (edit.container, edit.member) in held or rules_changed:
                    if not outlook.foresaw(edit):
                        return False
                elif edit.container not in outlook.censuses and not _only_a_few_nodes_changed(known, view):
                    return False
        removed = tokens_by_container(edit for edit in edits_of(steps) if edit.is_counted)
        return all(self._another_is_there(outlook, *each, view) for each in removed.items())

    def _another_is_there(
        self, outlook: Outlook, container: Container, removing: frozenset[str], view: View
    ) -> bool:
        """A member that a census counts on to stay may have been deleted since, which no tally shows."""
        if not container.carries_traffic or container in (hold.container for hold in outlook.holds):
            return True
        census, recent = outlook.census_of(container), RecentRemovals.read(self._job.name, container, view)
        others = (member for token, member in census.members.items() if token not in removing)
        other = next(census.staying(removing, recent), None) or next(others, None)
        with suppress(Trouble):
            machine = view.machine(other.source) if other and other.source else None
            return not (other and other.source) or bool(machine and not machine.deleting)
        return False

    # Writing the journal.

    def spend(self, step: Step) -> None:
        """Counts a step's removals before it is applied.

        Raises `Conflict` if what other workers have removed meanwhile means that they must wait.
        """
        if not any(edit.is_removal or edit.is_addition for edit in step.edits):
            return
        forecast = self._last_forecast()
        outlook = forecast.removals if forecast else Outlook()
        self._settle_rules(outlook)
        for container in tokens_by_container(edit for edit in step.edits if edit.is_counted):
            own = replace(step, edits=[edit for edit in step.edits if edit.container == container])
            if not self._spend(own, container, outlook):
                raise Conflict(f"Other workers have just removed {container.contents}")

    @until_won(20).wraps
    def _spend(self, step: Step, container: Container, outlook: Outlook) -> bool:
        view, journal = self._runtime.view(), self._runtime.journal
        recent = RecentRemovals.read(self._job.name, container, view)
        if self._runtime.allow_mass_withdrawal:
            # The operator has accepted these removals, so the count starts again from zero.
            journal.commit(*([Drop(recent)] if recent.version else []))
            return True
        if self._held(step, outlook, view):
            return False
        removed = (token_of(edit.member, edit.source) for edit in step.edits if edit.is_counted)
        journal.save(recent.with_more(removed, view.now))
        return True

    def remember(self, outlook: Outlook, view: View) -> None:
        """For a sweep: records the rules that are settled, and since when members have had no node."""
        self._settle_rules(outlook)
        for container, census in outlook.censuses.items():
            with suppress(Trouble):
                recent = RecentRemovals.read(self._job.name, container, view)
                known = {token: time for token, time in recent.nodeless.items() if token in census.nodeless}
                nodeless = known or dict.fromkeys(sorted(census.nodeless)[:_NODELESS_REMEMBERED], view.now)
                if nodeless != recent.nodeless or (nodeless and recent.lapses < view.now + WINDOW / 2):
                    self._runtime.journal.save(replace(recent, nodeless=nodeless, lapses=view.now + WINDOW))

    def _settle_rules(self, outlook: Outlook) -> None:
        if outlook.rules_changed:
            self._rules_seen_settled = -inf
        if outlook is self._remembered:
            return
        self._remembered = outlook
        # If this fails, the rules still count as changed, and the next forecast judges them again.
        with suppress(Trouble):
            for first in range(0, len(outlook.settling), MOST_CHANGES):
                self._runtime.journal.commit(*outlook.settling[first : first + MOST_CHANGES])


def _trusted_for(hold: Verdict) -> float:
    if isinstance(hold, Blocked) or hold.claims:
        return 0  # The trouble may have passed, or the last member's successor have joined.
    return SUCCESSORS_AWAITED if isinstance(hold, Wait) and hold.seconds else _REFUSAL_LASTS


def _only_a_few_nodes_changed(known: Forecast, view: View) -> bool:
    """If so, no mass withdrawal has begun since a complete forecast, and a label can act within a second."""
    changed = view.nodes_changed_since(max(known.taken_at, view.now - _JUST_CHANGED))
    saw_everything = known.saw_nodes and not (known.is_partial or known.met_trouble)
    return saw_everything and view.subject in changed and len(changed) < FEWEST_TO_HOLD


def distinct(verdicts: Iterable[Verdict]) -> Sequence[Verdict]:
    return list({each.message: each for each in verdicts}.values())


def freed_by(step: Step) -> list[Free]:
    """A new member lets the last one leave."""
    joined = (edit.container for edit in step.edits if edit.is_addition and edit.container.carries_traffic)
    return [Free(each.successor_claim.key) for each in dict.fromkeys(joined)]
