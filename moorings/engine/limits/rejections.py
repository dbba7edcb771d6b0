"""Backs off from a write that Azure rejects, and finds the part at fault so that the others go through.

One request sets several tags, or adds many addresses, and Azure takes all or nothing. After a rejection the
job is asked to plan with half of the parts, and so on, until one is rejected by itself.

One policy may reject the same tag on a thousand VMs, and they should not all retry at every sweep. So the
first of them becomes the "scout", and is the only one that retries. When it succeeds, it wakes the others.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from moorings.core.errors import Denied, Missing, Rejected
from moorings.core.ids import ResourceId
from moorings.core.marks import digest
from moorings.core.races import until_won
from moorings.engine.declarations import Edit
from moorings.engine.job import Withheld
from moorings.engine.limits.backoff import LONGEST_PAUSE, BackOff, Try, fingerprint, written_by
from moorings.engine.plan import Decision, Failure, Plan, Record, Refusal, Step, Verdict, Wake, touches
from moorings.engine.view import View
from moorings.journal import Drop, Journal

SCOUT_PAUSE = 60
MOST_SINGLED_OUT = 10
"""If this many parts were each rejected alone, the cause is unlikely to be in them. The rest go as one."""
_ABOUT_THE_WHOLE = ("ScopeLocked", "ReferencedResourceNotProvisioned")


class _Share(NamedTuple):
    """What can be rejected: one part of a step, or all of it."""

    what: str
    value: str
    if_rejected: str
    edits: Sequence[Edit]
    step: Step


def _parts(step: Step, subject: ResourceId, view: View) -> list[_Share]:
    return [
        _Share(
            digest("part", edit.part.name),
            digest(fingerprint(edit, subject, view), edit.part.given),
            f"{edit.part.if_rejected}.",
            [edit],
            step,
        )
        for edit in step.edits
        if edit.part
    ]


def _whole(step: Step, subject: ResourceId, view: View) -> _Share:
    parts = _parts(step, subject, view)
    values = {each.what: each.value for each in parts} or written_by(step.edits, subject, view)
    what, value = digest("whole", *sorted(values)), digest(*sorted(values.values()))
    return _Share(what, value, f"This is not done: {step.reason}", step.edits, step)


def _scout_key(job: str, what: str, error: str) -> str:
    return f"{job} {digest(what, error)}"


def rejected_in(entry: BackOff) -> dict[str, Try]:
    return {what: each for what, each in entry.tries.items() if each.code}


def is_about_what_was_sent(rejection: Rejected) -> bool:
    """A missing right or a lock is not. It is mended by hand, and the next try should follow at once."""
    if isinstance(rejection, Denied):
        # The right to join is needed on each thing that a request refers to.
        return rejection.code == "LinkedAuthorizationFailed"
    return not (isinstance(rejection, Missing) or rejection.of_journal or rejection.code in _ABOUT_THE_WHOLE)


@until_won(5).wraps
def remember(
    journal: Journal, job: str, subject: ResourceId, step: Step, rejection: Rejected, view: View
) -> None:
    entry = journal.get(BackOff, BackOff.key_for(job, subject)) or BackOff(job=job, subject=subject)
    parts = _parts(step, subject, view)
    if len(parts) > 1 and len(rejected_in(entry)) < MOST_SINGLED_OUT:
        journal.save(replace(entry, most_parts=len(parts) // 2))
        return
    what, value, *_ = parts[0] if len(parts) == 1 else _whole(step, subject, view)
    before, code, error = entry.tries.get(what), rejection.outcome_code, rejection.code
    # In the end every resource retries, because a policy's exemption may cover it and not the scout.
    new = Try(
        value,
        before.times + 1 if before else 1,
        view.now,
        view.now + LONGEST_PAUSE,
        str(rejection),
        code,
        error,
    )
    key = _scout_key(job, what, error)
    scout = journal.get(BackOff, key) or BackOff(job=job, subject=subject, shared_as=key)
    also = scout.with_try(what, new).stored if scout.subject == subject else []
    if before and before.error != error:
        # The error that this resource was the scout for has gone, and it now gets another.
        former = journal.get(BackOff, _scout_key(job, what, before.error))
        also += [Drop(former)] if former and former.subject == subject else []
    journal.save(replace(entry.with_try(what, new), most_parts=None), *also)


class Rejections:
    """Takes out of one resource's plan what Azure has rejected."""

    def __init__(self, entry: BackOff, view: View, replan: Callable[[Withheld], Plan]) -> None:
        self._entry, self._view, self._replan = entry, view, replan
        self._tries = rejected_in(entry)
        self._scouts = {
            what: scout
            for what, each in self._tries.items()
            if (scout := view.entry(BackOff, _scout_key(entry.job, what, each.error)))
        }

    def hold(self, plan: Plan, may_forget: bool) -> Plan:
        """`may_forget` says that the plan has all that the resource still needs."""
        held: dict[str, _Share] = {}
        asked: set[str] = set()
        while True:
            shares = [each for step in _writes(plan) for each in self._shares(step)]
            asked.update(each.what for each in shares)
            if not (standing := {each.what: each for each in shares if self._stands(each)}):
                break
            held |= standing
            plan = self._without(held.values())
        # What is still to be sent goes first. The rest is reported once that is answered.
        idle = [each for each in held.values() if all(x.lane != each.step.lane for x in _writes(plan))]
        if again := self._to_try_again(idle):
            idle = [each for each in idle if each.step.lane != held[again].step.lane]
            plan = self._without([each for each in held.values() if each.what != again])
        elif excess := self._beyond_the_limit(plan):
            plan = self._without([*held.values(), *excess])
        forgetting = self._forget(asked, bool(_writes(plan))) if may_forget else []
        return [*forgetting, *map(self._verdict, idle), *plan]

    def _shares(self, step: Step) -> list[_Share]:
        return [*_parts(step, self._entry.subject, self._view), _whole(step, self._entry.subject, self._view)]

    def _stands(self, share: _Share) -> bool:
        standing = self._entry.standing(share.what, self._view.now, share.value)
        return standing is not None and share.what in self._scouts

    def _is_scout(self, what: str) -> bool:
        return what in self._scouts and self._scouts[what].subject == self._entry.subject

    def _is_fresh(self, what: str) -> bool:
        return self._view.now - self._tries[what].last < SCOUT_PAUSE

    def _to_try_again(self, idle: Sequence[_Share]) -> str | None:
        """Only one, so that a sweep costs a scout one write."""
        names = [each.what for each in idle]
        if any(map(self._is_fresh, names)):
            return None
        return min(filter(self._is_scout, names), key=lambda what: self._tries[what].last, default=None)

    def _beyond_the_limit(self, plan: Plan) -> list[_Share]:
        most, subject = self._entry.most_parts, self._entry.subject
        return [each for step in _writes(plan) if most for each in _parts(step, subject, self._view)[most:]]

    def _without(self, shares: Iterable[_Share]) -> Plan:
        """A step that the job cannot plan without them ends its lane, as its rejection would."""
        withheld = {(edit.container, edit.member) for each in shares for edit in each.edits}
        rest, ended = list[Decision](), set[str]()
        for decision in self._replan(withheld):
            if isinstance(decision, Step) and (decision.lane in ended or touches(decision, withheld)):
                ended.add(decision.lane)
            else:
                rest.append(decision)
        return rest

    def _verdict(self, share: _Share) -> Verdict:
        # The poll of nodes reports failures every minute, and refusals never. So an old rejection is a
        # refusal, which only the sweep repeats.
        found, kind = self._tries[share.what], Failure if self._is_fresh(share.what) else Refusal
        message = f"{share.if_rejected} {found.cause}"
        return kind(found.code, message, facts={"error": found.error}, about=share.step.about)

    def _forget(self, asked: Collection[str], is_sending: bool) -> list[Record]:
        """Drops the rejections of what has since been written, or is no longer asked for."""
        entry, over = self._entry, self._tries.keys() - asked
        kept = replace(entry.without(*over), most_parts=entry.most_parts if is_sending else None)
        if kept == entry:
            return []
        scouted = set(filter(self._is_scout, over))
        # A sweep's plan is never applied, so it need not know whom to wake.
        others = self._view.entries(BackOff).values() if scouted and self._view.direct else ()
        followers = {each.subject for each in others if each.job == entry.job and scouted & each.tries.keys()}
        changes = [*kept.stored, *(Drop(self._scouts[what]) for what in scouted)]
        return [
            Record(changes=changes, then=[*map(Wake, sorted(followers - {entry.subject}))], lane="back-off")
        ]


def _writes(plan: Plan) -> list[Step]:
    return [each for each in plan if isinstance(each, Step) and each.edits]
