"""What a planner may decide, and what applying a step may ask for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Claim, Edit, Withheld
from moorings.engine.outcome import Facts as Facts
from moorings.journal import Change

if TYPE_CHECKING:
    from moorings.azure.writes import Writes
    from moorings.engine.runtime import Runtime


@dataclass(frozen=True)
class Verdict:
    """Something to tell the operator. `message` names the resource, the cause and the remedy."""

    status: ClassVar[str]
    code: str
    message: str
    facts: Facts = field(default_factory=dict, kw_only=True)
    about: Sequence[ResourceId] = field(default=(), kw_only=True)
    """The other resources that it concerns, under which `moorings history` finds it too."""
    claims: Sequence[Claim] = field(default=(), kw_only=True)
    """What the resource waits for. It stays in the waiting line for each while this is its verdict."""


@dataclass(frozen=True)
class Wait(Verdict):
    """The work cannot be done yet.

    With `seconds`, the resource is reconciled again after that long. Without, it waits on someone else, and
    is reconciled at their event or the next sweep.
    """

    status: ClassVar[str] = "waiting"
    seconds: float | None = None


class Refusal(Verdict):
    """Moorings will not do what was asked."""

    status: ClassVar[str] = "refused"


class Failure(Verdict):
    """Moorings tried, and it did not work."""

    status: ClassVar[str] = "failed"


@dataclass(frozen=True)
class Blocked(Failure):
    """A read failed, so one part of a plan is missing. The engine tries again if that can help."""

    trouble: Trouble = field(compare=False)

    @classmethod
    def of(cls, trouble: Trouble) -> "Blocked":
        return cls(trouble.outcome_code, str(trouble), trouble, facts={"error": trouble.code})


class Finding(Verdict):
    """Something in the operator's own network will break a machine."""

    status: ClassVar[str] = "found"


class Note(Verdict):
    """Worth knowing, and no fault."""

    status: ClassVar[str] = "noted"


@dataclass(frozen=True)
class Requeue:
    """Skips the later steps of this step's lane, and plans again after a delay."""

    seconds: float = 0


@dataclass(frozen=True)
class Follow:
    """Skips the later steps of this step's lane, and plans again once a long operation has ended.

    `operation` is the URL to poll, or None if the write has already finished.
    """

    operation: str | None


@dataclass(frozen=True)
class Wake:
    """Queues a reconcile of another resource."""

    resource: ResourceId
    seconds: float = 0
    every_job: bool = False


@dataclass(frozen=True)
class Free:
    """Wakes the first resource in the line for a claim. When that one leaves the line, it wakes the next."""

    key: str
    places: int = 1
    seconds: float = 0


Effect = Requeue | Follow | Wake | Free | Verdict

Supposed = Mapping[ResourceId, Callable[[Any], Any]]
"""For each resource, what turns its model as it was read into the model as it would be."""


@dataclass(frozen=True, kw_only=True)
class Step:
    """One change. `reason` says what it does and why; a step with none is bookkeeping, and is not shown."""

    action: str
    reason: str
    edits: Sequence[Edit]
    """All that the step sets or removes. It has no default, because the engine's limits depend on it."""
    claims: Sequence[Claim] = ()
    lane: str = ""
    """Steps of one lane run in order and stop at the first trouble. Lanes do not hold up each other."""
    facts: Facts = field(default_factory=dict)
    about: Sequence[ResourceId] = ()
    finishes: bool = False
    """Whether it belongs to work that this journal has begun. Even a dry run applies it."""
    restores: bool = False
    """Whether it is needed to bring up what another run left down. A pause does not hold it."""
    leads_to: Supposed = field(default_factory=dict, compare=False)

    def apply(self, runtime: "Runtime") -> Sequence[Effect]:
        """Makes the change, once, and says what should follow it. Raises `Trouble` if it fails.

        It is never repeated without a new `observe`.
        """
        raise NotImplementedError

    def foreseen(self) -> Supposed:
        """What it changes that other jobs act on. `moorings plan` plans those jobs as if that were done."""
        return self.leads_to


@dataclass(frozen=True, kw_only=True)
class Write(Step):
    """A step that is one request to ARM, with an ETag where Azure takes one."""

    plans_again: bool = True
    """Whether to plan again even if Azure finishes the write at once. That costs a read."""

    def send(self, writes: "Writes") -> str | None:
        """Returns the URL of the long operation, if one has begun."""
        raise NotImplementedError

    def apply(self, runtime: "Runtime") -> Sequence[Effect]:
        operation = self.send(runtime.writes)
        return [Follow(operation)] if operation or self.plans_again else []


@dataclass(frozen=True, kw_only=True)
class Record(Step):
    """A step that only changes the journal, all or nothing."""

    action: str = "record"
    reason: str = ""
    edits: Sequence[Edit] = ()
    changes: Sequence[Change] = ()
    then: Sequence[Effect] = ()

    def apply(self, runtime: "Runtime") -> Sequence[Effect]:
        runtime.journal.commit(*self.changes)
        return self.then


@dataclass(frozen=True, kw_only=True)
class Refer(Record):
    """Queues the resources that do the work for this one, as an IP-based pool does for its VMs.

    `moorings plan` for this resource shows their plans too.
    """

    @classmethod
    def to(cls, resources: Sequence[ResourceId]) -> "Refer":
        return cls(then=[Wake(each) for each in dict.fromkeys(resources)])

    @property
    def resources(self) -> list[ResourceId]:
        return [each.resource for each in self.then if isinstance(each, Wake)]


@dataclass(frozen=True, kw_only=True)
class Preview(Step):
    """A step that is shown in a plan and never applied. A later reconcile plans the real one."""

    edits: Sequence[Edit] = ()


Decision = Step | Verdict
Plan = Sequence[Decision]
"""Empty when the resource is settled, which is what ends event loops."""
Plans = Iterable[tuple[ResourceId | None, Plan]]
"""Those of one job, each with its resource. None stands for the job as a whole."""


def concerning(resources: Iterable[ResourceId | None], plan: Plan) -> Plan:
    """The same plan, with each decision also about these resources."""
    named = [each for each in resources if each] if plan else []
    return [replace(each, about=[*each.about, *named]) for each in plan] if named else plan


def or_blocked(make_a_plan: Callable[[], Plan]) -> Plan:
    try:
        return make_a_plan()
    except Trouble as trouble:
        return [Blocked.of(trouble)]


def edits_of(plan: Plan) -> list[Edit]:
    return [edit for decision in plan if isinstance(decision, Step) for edit in decision.edits]


def touches(decision: Decision, withheld: Withheld) -> bool:
    return any((edit.container, edit.member) in withheld for edit in edits_of([decision]))


def has_work(plan: Plan) -> bool:
    return any(
        (isinstance(decision, Step) and not isinstance(decision, Preview))
        or (isinstance(decision, Wait) and decision.seconds is not None)
        for decision in plan
    )
