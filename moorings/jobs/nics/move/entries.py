"""What the journal holds of moves."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

from moorings.azure.models.compute import Attachment, Vm
from moorings.core.ids import ResourceId
from moorings.core.races import LONGEST_STALL, until_won
from moorings.engine.operations import Operation, Phase, Progress
from moorings.engine.outages import PossibleOutage
from moorings.engine.plan import Failure
from moorings.jobs.nics.entries import AboutVm
from moorings.journal import Entry, Journal
from moorings.machines.move_mark import MoveMark

FAILURES_TO_HALT = 3
FAILED_MOVE = "move"
"""Names a move that failed in its VM's back-off."""
_LONGEST_UNSEEN = 900
_MAY_ARRIVE_FOR = 3 * LONGEST_STALL

# Every path through this table passes `start`, and only success leaves that phase. A phase whose goal is
# already met sends nothing: a VM that was not running is not marked or started, and a swap that never
# happened is not undone.
# fmt: off
PHASES = {
    #                    lasts success        failure
    "mark":        Phase(240,  "stop",        "start"),
    "stop":        Phase(240,  "swap",        "start",     must_succeed=True, takes=28),
    "swap":        Phase(240,  "start",       "swap-back", must_succeed=True),
    "swap-back":   Phase(120,  "start",       "start"),
    "start":       Phase(120,  "await-agent", "start"),
    "await-agent": Phase(300,  "unmark",      "unmark"),
    "unmark":      Phase(60,   None,          None),
}
# fmt: on
BEFORE_THE_SWAP = ("mark", "stop", "swap")


@dataclass(frozen=True, kw_only=True)
class Move(AboutVm, Operation):
    """An open move: its phase, in `progress`, and the facts that the phases need."""

    kind: ClassVar[str] = "move"
    alarm_code: ClassVar[str] = "vm-left-stopped"
    phases: ClassVar[Mapping[str, Phase]] = PHASES
    lease: ClassVar[float] = 30
    followed_for: ClassVar[float] = 300
    shortest_pause: ClassVar[float] = 3

    # Fixed when it opens.
    vm_id: str
    opened: float
    ask: str = ""
    fingerprint: str = ""
    sets: tuple[str, ...] = ()
    old: tuple[Attachment, ...]
    new: tuple[Attachment, ...]

    # For `start` and `await-agent`: what the VM is owed.
    was_running: bool
    agent_was_ready: bool = False
    stopped_at: float | None = None
    """When it was first sent a request to deallocate that may have taken effect."""
    running_since: float | None = None

    # For `mark`, `stop` and `swap`.
    undone: int = 0
    """How often someone has started the VM again, or removed its mark, before the swap."""

    # For closing it.
    swap_seen: bool = False
    """Whether the VM was last seen on its new NICs. If the VM is deleted, this is the only record of that."""
    given_up: str = ""
    """Why the swap is no longer wanted, or did not work."""
    failed: bool = False
    """Whether this move has been counted in `Fleet.failures`."""

    @classmethod
    def only_to_start(cls, vm: Vm, why: str, stopped_at: float, now: float) -> "Move":
        return cls(
            vm=vm.id,
            vm_id=vm.guid,
            opened=stopped_at,
            old=vm.attachments,
            new=vm.attachments,
            was_running=True,
            stopped_at=stopped_at,
            given_up=why,
            progress=Progress("start", now),
        )

    @property
    def subject(self) -> ResourceId:
        return self.vm

    @property
    def down_since(self) -> float | None:
        return self.stopped_at if self.was_running and self.running_since is None else None

    def alarm(self, minutes: float) -> Failure:
        return left_stopped(self.vm, minutes)

    @property
    def mark(self) -> MoveMark:
        return MoveMark.of(self.vm_id, self.sets, self.opened)

    @property
    def gained(self) -> list[ResourceId]:
        return [each.nic for each in self.new if each.nic not in {old.nic for old in self.old}]

    @property
    def lost(self) -> list[ResourceId]:
        return [each.nic for each in self.old if each.nic not in {new.nic for new in self.new}]

    @property
    def nics(self) -> list[ResourceId]:
        return [*self.gained, *self.lost]

    @property
    def step(self) -> str:
        """The phase, as users know its call."""
        return "deallocate" if self.phase == "stop" else self.phase

    @property
    def answer(self) -> str | None:
        """Azure's answer to the phase's last call. None if there has been no call."""
        return self.call.answer if self.call else None

    def is_swapped(self, vm: Vm) -> bool:
        return bool(self.gained) and set(vm.nics) == {each.nic for each in self.new}

    def may_end_unseen(self, now: float) -> bool:
        """Whether to close the move although its VM cannot be read, so that it keeps no slot for ever."""
        last_step = max(self.progress.since, self.call.decided if self.call else 0)
        return self.down_since is None and now - last_step > _LONGEST_UNSEEN

    def note_late_call(self, journal: Journal, now: float) -> None:
        for attempt in until_won(5) if self.phase in ("mark", "stop") else ():
            with attempt:
                known = journal.get(LooseEnds, self.key) or LooseEnds(vm=self.vm)
                ends = known.awaiting(self, now)
                journal.save(replace(ends, count=known.count) if known.count else ends)


def left_stopped(vm: ResourceId, minutes: float) -> Failure:
    message = (
        f"{vm.name} was stopped for a move {minutes:.0f} minutes ago and is not running yet. Look at it now."
    )
    return Failure(Move.alarm_code, message)


@dataclass(frozen=True, kw_only=True)
class Fleet(Entry):
    """All open moves.

    Every move opens and closes by writing this one entry, so `maxMoves` is never exceeded.
    """

    kind: ClassVar[str] = "fleet"
    moves: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each moving VM's key, the sets that its NICs belong to."""
    failures: int = 0
    """How many moves in a row have failed."""

    @property
    def key(self) -> str:
        return "fleet"

    @property
    def halted(self) -> bool:
        return self.failures >= FAILURES_TO_HALT

    def opening(self, vm: ResourceId, sets: tuple[str, ...]) -> "Fleet":
        return replace(self, moves={**self.moves, vm.key: sets})

    def closing(self, vm: ResourceId) -> "Fleet":
        return replace(self, moves={key: sets for key, sets in self.moves.items() if key != vm.key})


@dataclass(frozen=True, kw_only=True)
class LooseEnds(AboutVm, PossibleOutage):
    """What may outlast a move: a call that a stalled worker has yet to send, and the VM's mark."""

    kind: ClassVar[str] = "doubt"
    until: float = 0
    count: int = 0
    """How many requests to deallocate Azure never confirmed. They take no ETag, so it would obey them."""
    spares: str = ""
    """The GUID of a VM that was already stopped before its move. That VM is not started again, but a new
    VM of the same name is."""
    unseen: bool = False
    """Whether the VM could not be read meanwhile, so that a stop may have been missed until after `until`."""
    mark: str = ""
    """The move's mark. It no longer means that the VM is to be started."""

    @property
    def subject(self) -> ResourceId:
        return self.vm

    def awaits_a_stop(self, now: float) -> bool:
        return self.count > 0 and (now < self.until or self.unseen)

    def awaiting(self, move: Move, now: float) -> "LooseEnds":
        """With the move's last call taken to be still on its way."""
        ends = replace(self, until=now + _MAY_ARRIVE_FOR, mark=move.mark.value)
        if move.phase != "stop":
            return ends
        count = self.count + 1 if self.awaits_a_stop(now) else 1
        return replace(ends, count=count, spares="" if move.was_running else move.vm_id)
