"""Plans all of one job's resources from listings, and writes nothing."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Withheld
from moorings.engine.job import Job
from moorings.engine.plan import Blocked, Failure, Plan, Verdict, edits_of, touches
from moorings.engine.view import View


class Planned(NamedTuple):
    """A job's plan for one resource, before the limits."""

    subject: ResourceId
    plan: Plan
    replan: Callable[[Withheld], Plan] = lambda _: ()
    """Has the job plan again from the same reads. Steps that it cannot do without those members remain."""

    def without(self, withheld: Withheld) -> "Planned":
        def replan(more: Withheld) -> Plan:
            return [each for each in self.replan({*withheld, *more}) if not touches(each, withheld)]

        return Planned(self.subject, replan(()), replan) if withheld else self


@dataclass
class Survey:
    planned: list[Planned] = field(default_factory=list)
    """In the order of their IDs."""
    verdicts: list[Verdict] = field(default_factory=list)
    """About the job as a whole."""
    cut_short: bool = False
    """Whether the job could not name all of its resources."""
    out_of_time: bool = False


def plan_one(job: Job[Any, Any], subject: ResourceId, view: View) -> Planned:
    """Leaves out whatever the job would do for a source that is tagged `moorings-ignore`."""
    view.subject = subject
    replan = partial(job.plan, job.observe(subject, view))
    if not (plan := replan(())):
        return Planned(subject, ())  # Most resources are settled, and a sweep need not keep their reads.
    ignored = {(x.container, x.member) for x in edits_of(plan) if not x.exempt and view.ignores(x.source)}
    return Planned(subject, plan, replan).without(ignored)


def take_survey(
    job: Job[Any, Any],
    view: View,
    also: list[ResourceId],
    after: str = "",
    out_of_time: Callable[[], bool] = lambda: False,
) -> Survey:
    """Plans the job's own resources and those in `also`, in key order, starting after the key `after`."""
    survey, subjects = Survey(), {each.key: each for each in also}
    try:
        # If the job fails partway, the resources that it has yielded so far are still planned.
        for each in job.survey(view):
            if isinstance(each, Verdict):
                survey.verdicts.append(each)
            else:
                subjects.setdefault(each.key, each)
    except Exception as error:
        survey.verdicts.append(failure_for(error, f"Surveying {job.name}"))
        survey.cut_short = True
    for subject in [subjects[key] for key in sorted(subjects) if key > after]:
        if survey.planned and out_of_time():
            survey.out_of_time = True
            break
        try:
            survey.planned.append(plan_one(job, subject, view))
        except Exception as error:
            survey.planned.append(Planned(subject, [failure_for(error, f"Planning {subject.short}")]))
    return survey


def failure_for(error: Exception, doing: str) -> Failure:
    """Turns any exception into a verdict, so that one odd resource cannot end the whole sweep."""
    if isinstance(error, Trouble):
        return Blocked.of(error)
    logging.getLogger("moorings").error("%s met a bug", doing, exc_info=error)
    return Failure("internal-error", f"{doing} met a bug in Moorings: {error!r}. Please report it.")
