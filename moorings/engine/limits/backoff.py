"""The one record of what was tried and did not hold, and of when it may be tried again.

The engine fills it in by itself for a write that someone keeps undoing, and for one that Azure rejects
(`rejections.py`). A job adds what only it can tell, such as a move that failed. Entries lapse by themselves.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import ClassVar

from moorings.core.ids import ResourceId
from moorings.core.marks import digest
from moorings.core.races import until_won
from moorings.engine.declarations import Edit
from moorings.engine.entries import ResourceEntry
from moorings.engine.plan import Refusal, Step
from moorings.engine.view import View
from moorings.journal import Change, Drop, Journal, Put

MOST_ROUNDS = 4
LONGEST_PAUSE = 6 * 3600
FOR_GOOD = 365 * 86400
_HOUR = 3600
# These keep an entry within the size limits of a table cell and a queue message.
_MOST_EDITS_APART = 50
_MOST_WRITES_KEPT = 100
_MOST_FAILURES_KEPT = 20
_LONGEST_CAUSE = 600


@dataclass(frozen=True)
class Try:
    value: str
    """A fingerprint of the resource and of what was asked for. Another one starts afresh."""
    times: int
    last: float
    until: float = 0
    cause: str = ""
    """Empty for a write that Azure carried out."""
    code: str = ""
    error: str = ""
    """If Azure rejected it: the outcome's code, and Azure's own."""

    @property
    def lapses(self) -> float:
        return max(self.last, self.until) + _HOUR


@dataclass(frozen=True, kw_only=True)
class BackOff(ResourceEntry):
    """What one job has lately tried for one resource."""

    kind: ClassVar[str] = "writes"
    tries: Mapping[str, Try] = field(default_factory=dict)
    """By what was tried, the latest last."""
    most_parts: int | None = None
    """How many parts one write may carry, while the one that Azure rejects is being searched for."""
    shared_as: str = ""
    """Set if `subject` tries again on behalf of all resources that met one error. It is then the key."""

    @property
    def key(self) -> str:
        return self.shared_as or super().key

    @classmethod
    def read(cls, job: str, subject: ResourceId, view: View) -> "BackOff":
        return view.entry(cls, cls.key_for(job, subject)) or cls(job=job, subject=subject)

    @property
    def lapses(self) -> float:
        return max((each.lapses for each in self.tries.values()), default=0)

    @property
    def failures(self) -> dict[str, Try]:
        return {what: each for what, each in self.tries.items() if each.cause}

    @property
    def last_write(self) -> float:
        return max((each.last for each in self.tries.values() if not each.cause), default=0)

    def standing(self, what: str, now: float, value: str | None = None) -> Try | None:
        """The last try, if it is too early for another with this value."""
        found = self.tries.get(what)
        return found if found and now < found.until and value in (None, found.value) else None

    def with_try(self, what: str, new: Try) -> "BackOff":
        kept = {name: each for name, each in self.tries.items() if name != what and new.last < each.lapses}
        kept[what] = replace(new, cause=new.cause[:_LONGEST_CAUSE])
        writes = [each for each in kept.items() if not each[1].cause][-_MOST_WRITES_KEPT:]
        failures = [each for each in kept.items() if each[1].cause][-_MOST_FAILURES_KEPT:]
        return replace(self, tries=dict([*writes, *failures]))

    def without(self, *what: str) -> "BackOff":
        return replace(self, tries={name: each for name, each in self.tries.items() if name not in what})

    def after_failure(self, what: str, cause: str, now: float, pause: float, value: str = "") -> "BackOff":
        """Doubles `pause` for each earlier failure. Nobody undid the writes so far, so they are no fight."""
        failures = {name: each for name, each in self.failures.items() if now < each.lapses}
        # If the oldest is to be forgotten, go on from its count, or the pause would never grow.
        oldest = next(iter(failures.values())) if len(failures) >= _MOST_FAILURES_KEPT else None
        times = before.times if (before := failures.get(what, oldest)) else 0
        until = now + max(pause, _doubled(pause, times))
        return replace(self, tries=failures).with_try(what, Try(value, times + 1, now, until, cause))

    def after_writes(self, written: Mapping[str, str], now: float) -> "BackOff":
        entry = self
        for what, value in written.items():
            before = self.tries.get(what)
            times = before.times + 1 if before and before.value == value and now < before.lapses else 1
            until = now + _doubled(_HOUR, times - MOST_ROUNDS) if times >= MOST_ROUNDS else 0
            entry = entry.with_try(what, Try(value, times, now, until))
        return entry

    @property
    def stored(self) -> list[Change]:
        """The change that saves it, or that drops it if nothing is left in it."""
        if self.tries or self.most_parts:
            return [Put(self)]
        return [Drop(self)] if self.version else []


def _doubled(pause: float, times: int) -> float:
    return min(pause * (1 << min(times, 10)), LONGEST_PAUSE)


@until_won(10).wraps
def update(journal: Journal, job: str, subject: ResourceId, change: Callable[[BackOff], BackOff]) -> BackOff:
    entry = change(journal.get(BackOff, BackOff.key_for(job, subject)) or BackOff(job=job, subject=subject))
    journal.commit(*entry.stored)
    return entry


def fingerprint(edit: Edit, subject: ResourceId, view: View) -> str:
    """The same write for a resource that was created anew under its name is no repeat."""
    source = view.seen(edit.source or subject)
    return digest(repr(edit.value), source.guid if source else "", length=8)


def written_by(edits: Sequence[Edit], subject: ResourceId, view: View) -> dict[str, str]:
    """The fingerprint of each edit, by what it changes. A step with many edits becomes a single item."""
    written = {digest(each.container.key, each.member): fingerprint(each, subject, view) for each in edits}
    if len(written) > _MOST_EDITS_APART:
        return {"many": digest(*sorted(place + value for place, value in written.items()))}
    return written


def contested(step: Step, entry: BackOff, view: View) -> Refusal | None:
    """Refuses a step if someone has kept undoing every one of its edits.

    If any edit is new, the step goes ahead. The request has to be sent anyway, so the repeats cost nothing.
    """
    written = written_by(step.edits, entry.subject, view) if entry.tries else {}
    paused = [each for what, value in written.items() if (each := entry.standing(what, view.now, value))]
    if not paused or len(paused) < len(written):
        return None
    soonest = min(paused, key=lambda each: each.until)
    return Refusal(
        "contested",
        f"This was done {soonest.times} times in a row and undone each time: {step.reason} Moorings leaves "
        f"it until {datetime.fromtimestamp(soonest.until, UTC):%H:%M} UTC. Find the other writer (Azure "
        "Policy, Terraform, a script) in the activity log, and make the two agree.",
        about=step.about,
    )
