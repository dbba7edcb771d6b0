"""What all of a job's plans would remove, and which changes to its rules are held for that."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from moorings.core.errors import Rejected, Trouble
from moorings.engine.declarations import Container, Edit, Member
from moorings.engine.job import Job
from moorings.engine.limits.removals.census import Census, take_censuses
from moorings.engine.limits.removals.rules import RuleChanges, RuleHold
from moorings.engine.limits.removals.tally import token_of
from moorings.engine.plan import Blocked, Failure, Verdict
from moorings.engine.survey import Survey
from moorings.engine.view import View
from moorings.journal import Change, Drop


@dataclass(frozen=True)
class Outlook:
    censuses: Mapping[Container, Census] = field(default_factory=dict)
    holds: Sequence[RuleHold] = ()
    rules_changed: bool = False
    settling: Sequence[Change] = ()
    """What to write, so that the journal has the rules that were found to do no harm."""

    @classmethod
    def of(
        cls, job: Job[Any, Any], survey: Survey, edits: Collection[Edit], view: View, allowed: bool
    ) -> "Outlook":
        """`allowed` says that the operator lets every change through."""
        try:
            changes = RuleChanges(job.name, job.rules, view)
        except Trouble as trouble:
            return cls(holds=[RuleHold(None, (), job.rules, Blocked.of(trouble))], rules_changed=True)
        if not (changes or any(edit.is_removal for edit in edits)):
            return cls()
        found = [] if allowed else list(_members(job, view))
        troubles = [each for each in found if isinstance(each, Trouble)] + view.failed_listings
        passing = next((each for each in troubles if not isinstance(each, Rejected)), None)
        members = (each for each in found if isinstance(each, Member))
        censuses = {} if allowed else take_censuses(job.name, members, edits, view)
        holds = changes.holds(censuses.values(), passing) if changes and not allowed else []
        # What could not be read may be what a change drops. A rule that replaces none has no more to hide
        # later than it has now, unless the trouble passes.
        is_sure = not (passing or (troubles and changes.former) or _is_blind(survey))
        settling = list(changes.settled(holds, censuses)) if is_sure or allowed else []
        censuses = {container: _beside(holds, census) for container, census in censuses.items()}
        return cls(censuses, holds, bool(changes), settling)

    @property
    def retires_a_rule(self) -> bool:
        return any(isinstance(each, Drop) for each in self.settling)

    def census_of(self, container: Container) -> Census:
        """A container that nobody was leaving gets an empty one, which lets only a few removals through."""
        return self.censuses.get(container) or Census(container)

    def foresaw(self, edit: Edit) -> bool:
        return self.census_of(edit.container).foresaw([token_of(edit.member, edit.source)])

    def hold_on(self, edit: Edit) -> Verdict | None:
        """Why the edit waits, if it is part of a rule's change that is held."""
        if edit.is_removal:
            token = token_of(edit.member, edit.source)
            return next((hold.verdict for hold in self.holds if hold.stops(edit.container, token)), None)
        held = {rule.name: hold.verdict for hold in self.holds for rule in hold.successors}
        return held[min(edit.rules)] if edit.is_addition and held.keys() >= {*edit.rules} else None


def _beside(holds: Sequence[RuleHold], census: Census) -> Census:
    """What a held rule would drop stays, so it does not count against those that leave for other causes."""
    held = {token for token in census.leaving if any(x.stops(census.container, token) for x in holds)}
    return replace(census, leaving=census.leaving - held)


def _members(job: Job[Any, Any], view: View) -> Iterator[Member | Trouble]:
    try:
        for each in job.members(view):
            if isinstance(each, Member) and view.ignores(each.source):
                each = replace(each, rules=None)
            yield each
    except Trouble as trouble:
        yield trouble


def _is_blind(survey: Survey) -> bool:
    """Whether the job said that it cannot judge its rules at all, as when the cluster does not answer."""
    return any(isinstance(each, Failure) and not isinstance(each, Blocked) for each in survey.verdicts)
