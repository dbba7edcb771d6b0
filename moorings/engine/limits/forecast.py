"""The sum of all of a job's plans: what they would remove, and which resources claim each thing.

The removal budget and the order of claims cannot be judged from one resource, so they are judged from this.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from moorings.core.errors import Rejected, Trouble
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Container, Edit
from moorings.engine.job import Job
from moorings.engine.limits.budget import FEWEST_TO_HOLD, Census, RecentRemovals
from moorings.engine.plan import Blocked, edits_of
from moorings.engine.survey import Survey
from moorings.engine.view import View

_JUST_CHANGED = 30
"""Seconds. A node that changed earlier has been reconciled, so the journal counts what it removed."""


class Claimant(NamedTuple):
    order: str
    subject: ResourceId


@dataclass
class Forecast:
    taken_at: float
    is_partial: bool
    met_trouble: bool
    """Whether a temporary error hid a resource or its plan, so that the forecast may be incomplete."""
    censuses: dict[Container, Census]
    claimants: dict[str, dict[Claimant, bool]]
    """For each claim's key, the claimants in order of precedence, and whether each could take it now."""
    saw_nodes: bool = False
    """Whether the job follows nodes, and the cluster could be reached."""

    @classmethod
    def of(cls, job: Job[Any], survey: Survey, view: View, also: Iterable[Edit] = ()) -> "Forecast":
        """Adds up a survey.

        `also` has edits that a direct read has shown, and that listings may not show yet.
        """
        claimants: dict[str, dict[Claimant, bool]] = defaultdict(dict)
        unsettled = [each for each in survey.planned if each.plan]
        for subject, _, plan in unsettled:
            for claim in (claim for decision in plan for claim in decision.claims):
                claimants[claim.key][Claimant(claim.order, subject)] = claim.ready
        edits = [*also, *(edit for each in unsettled for edit in edits_of(each.plan))]
        return cls(
            view.now,
            survey.out_of_time,
            _met_trouble(survey, view),
            _censuses(job, edits, view),
            {key: dict(sorted(each.items())) for key, each in claimants.items()},
            view.nodes_listed_at is not None,
        )

    def allow_for_a_changed_node(self, containers: Mapping[Container, RecentRemovals], view: View) -> None:
        """Spares the first removals after a node's change a survey of their own.

        If this forecast saw everything and had nobody leaving a container, and this is one of only a few
        nodes that have just changed, no mass withdrawal is under way. A census of no size stands in: it
        lets through only the few removals that no budget would hold, and a real one decides on any more.
        """
        changed = view.nodes_changed_since(max(self.taken_at, view.now - _JUST_CHANGED))
        saw_everything = self.saw_nodes and not (self.is_partial or self.met_trouble)
        if saw_everything and view.subject in changed and len(changed) < FEWEST_TO_HOLD:
            assumed = {
                container: Census(container, frozenset(), recent.count, 0, recent.count)
                for container, recent in containers.items()
            }
            # A new dictionary, because a sweep may be going through the old one.
            self.censuses = assumed | self.censuses


def _met_trouble(survey: Survey, view: View) -> bool:
    decisions = [*survey.verdicts, *(decision for each in survey.planned for decision in each.plan)]
    troubles = [*view.skipped, *(each.trouble for each in decisions if isinstance(each, Blocked))]
    return not all(isinstance(each, Rejected) for each in troubles)


def budgeted(edits: Iterable[Edit]) -> dict[Container, set[str]]:
    """The removals that count against the budget, by container."""
    members: dict[Container, set[str]] = {}
    for edit in edits:
        if edit.is_budgeted:
            members.setdefault(edit.container, set()).add(edit.member)
    return members


def recent_removals(job: str, container: Container, view: View) -> RecentRemovals:
    key = RecentRemovals.key_for(job, container)
    return RecentRemovals.current(key, view.entry(RecentRemovals, key), view.now)


def _censuses(job: Job[Any], edits: list[Edit], view: View) -> dict[Container, Census]:
    # Leave out exempt removals, such as deleted machines. They would make the container look larger.
    exempt = {(edit.container, edit.member) for edit in edits if edit.exempt}
    censuses = {}
    for container, leaving in budgeted(edits).items():
        # If the members cannot be counted, assume none, which gives the smallest budget. A damaged journal
        # entry need not be reported here, because each removal reads it again.
        members, recent = list[str](), RecentRemovals(container=container.key)
        with suppress(Trouble):
            members = [each for each in job.members(container, view) if (container, each) not in exempt]
            recent = recent_removals(job.name, container, view)
        censuses[container] = Census.of(container, members, leaving, recent)
    return censuses
