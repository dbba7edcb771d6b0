"""The sum of all of a job's plans: what they would remove, and which resources claim each thing.

Removals and the order of claims cannot be judged from one resource, so they are judged from this.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from moorings.core.errors import Rejected
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Edit
from moorings.engine.job import Job
from moorings.engine.limits.ownership import may_change
from moorings.engine.limits.removals.outlook import Outlook
from moorings.engine.plan import Blocked, edits_of
from moorings.engine.runtime import Runtime
from moorings.engine.survey import Survey
from moorings.engine.view import View

FORECAST_LASTS = 360
"""Seconds for which a forecast is trusted: just over the interval of the sweep, which makes a new one."""


class Claimant(NamedTuple):
    order: str
    subject: ResourceId


@dataclass
class Forecast:
    taken_at: float
    is_partial: bool
    met_trouble: bool
    """Whether a temporary error hid a resource or its plan, so that the forecast may be incomplete."""
    removals: Outlook
    claimants: dict[str, dict[Claimant, bool]]
    """For each claim's key, the claimants in order of precedence, and whether each could take it now."""
    saw_nodes: bool = False
    """Whether the job follows nodes, and the cluster could be reached."""

    @classmethod
    def of(
        cls, job: Job[Any, Any], survey: Survey, view: View, also: Iterable[Edit], runtime: Runtime
    ) -> "Forecast":
        """Adds up a survey.

        `also` has edits that a direct read has shown, and that listings may not show yet.
        """
        claimants: dict[str, dict[Claimant, bool]] = defaultdict(dict)
        unsettled = [each for each in survey.planned if each.plan]
        for subject, plan, _ in unsettled:
            for claim in (claim for decision in plan for claim in decision.claims):
                claimants[claim.key][Claimant(claim.order, subject)] = claim.ready
        edits = [*also, *(edit for each in unsettled for edit in edits_of(each.plan))]
        own = [edit for edit in edits if may_change(edit, runtime.installation)]
        return cls(
            view.now,
            survey.out_of_time,
            _met_trouble(survey, view),
            Outlook.of(job, survey, own, view, runtime.allow_mass_withdrawal),
            {key: dict(sorted(each.items())) for key, each in claimants.items()},
            view.nodes_listed_at is not None,
        )


def _met_trouble(survey: Survey, view: View) -> bool:
    decisions = [*survey.verdicts, *(decision for each in survey.planned for decision in each.plan)]
    troubles = [*view.skipped, *(each.trouble for each in decisions if isinstance(each, Blocked))]
    return not all(isinstance(each, Rejected) for each in troubles)
