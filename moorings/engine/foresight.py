"""Turns a job's plans into what `moorings plan` and a dry run show: the end result.

Each resource is planned alone, and each job from what Azure holds now. A sync plans again after every step.
"""

from functools import partial
from typing import Any

from moorings.engine.job import Job
from moorings.engine.plan import Plans, Step, Supposed, or_blocked
from moorings.engine.view import View


def as_shown(job: Job[Any, Any], plans: Plans, view: View) -> Plans:
    for subject, plan in job.end_result(plans):
        yield subject, or_blocked(partial(job.unless_paused, subject, plan, view))


class Foresight:
    """Plans each job as if the earlier ones had done their work. So a pool is shown a moved VM's new IP."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._changes: list[Supposed] = []

    def before(self, job: Job[Any, Any]) -> None:
        if not job.chooses_once:
            self._view.suppose(self._changes)
            self._changes = []

    def shown(self, job: Job[Any, Any], plans: Plans) -> Plans:
        for subject, plan in as_shown(job, plans, self._view):
            self._changes += (each.foreseen() for each in plan if isinstance(each, Step))
            yield subject, plan
