"""Starts a VM that Moorings stopped, and that no open move of this journal will start.

Its move may be in a journal that is lost or broken, which leaves only the mark on the VM. Or a request to
deallocate it may have arrived after its move had ended.
"""

from dataclasses import replace

from moorings.azure.models.compute import Vm
from moorings.core import marks
from moorings.engine.declarations import Container, Edit
from moorings.engine.plan import Decision, Plan, Record, Requeue, Wait
from moorings.jobs.nics.move.entries import LooseEnds, Move, left_stopped
from moorings.jobs.nics.observed import ObservedVm
from moorings.journal import Change, Drop, Put
from moorings.machines.move_mark import MoveMark, is_stopped_for_a_move
from moorings.machines.steps import PatchTags, SetPower

_LEFT_TO_ITS_RUN = 120
"""Seconds after the mark for which the run that stopped a VM is expected to start it. It takes 60."""


def starting(vm: Vm) -> SetPower:
    return SetPower(action="start", reason=f"Start {vm.id.name} again.", vm=vm.id)


def unmarking(vm: Vm) -> PatchTags:
    return PatchTags(
        action="unmark",
        reason=f"Remove the tag {marks.MOVING} from {vm.id.name}: its move is over.",
        edits=[Edit(Container(marks.MOVING), vm.id.key, None, made_by=None, exempt=True)],
        resource=vm.id,
        operation="Delete",
        tags={marks.MOVING: vm.tags[marks.MOVING]},
    )


def _left_to_its_run(vm: Vm, mark: MoveMark, now: float) -> list[Decision]:
    """A wait, while the run that made the mark may still be at work."""
    is_overdue = is_stopped_for_a_move(vm) and vm.is_at_rest and mark.age(now) >= _LEFT_TO_ITS_RUN
    message = f"{vm.id.name} is marked as moving, and waits for the run of Moorings that marked it."
    return [Wait("moving-elsewhere", message, 15)] if mark.is_recent(now) and not is_overdue else []


def open_mark(seen: ObservedVm) -> MoveMark | None:
    """The VM's mark, unless this journal knows that its move is over."""
    vm, ends = seen.vm, seen.loose_ends
    if vm is None or not seen.heeds_marks or (ends and vm.tags.get(marks.MOVING) == ends.mark):
        return None
    return MoveMark.on(vm)


def plan_marked(vm: Vm, mark: MoveMark, seen: ObservedVm, adopted: Record | None) -> Plan:
    """`adopted` opens the move that the VM still needs, if it can be made. That saves a second restart."""
    if wait := _left_to_its_run(vm, mark, seen.now):
        return wait
    if not is_stopped_for_a_move(vm):
        return [unmarking(vm)]
    only_start = Move.only_to_start(vm, "the run that stopped it has not", mark.since, seen.now)
    return [replace(adopted or _restore(only_start, seen), restores=True)]


def plan_rescue(vm: Vm | None, now: float) -> Plan:
    """The same while the journal cannot be used. No move can be opened, so the VM is started as it is."""
    if not (vm and (mark := MoveMark.on(vm))):
        return []
    if wait := _left_to_its_run(vm, mark, now):
        return [] if vm.power == "running" else wait
    if not is_stopped_for_a_move(vm):
        return [replace(unmarking(vm), edits=())]
    return [starting(vm), *([] if mark.is_recent(now) else [left_stopped(vm.id, mark.age(now) / 60)])]


def plan_loose_ends(seen: ObservedVm, ends: LooseEnds) -> Plan:
    """Opens a move that only starts the VM, if a deallocation seems to have arrived."""
    vm = seen.vm
    # A late request to deallocate would not have left the VM hibernated, so someone else did that.
    is_stopped = vm and vm.power.startswith("deallocat") and not vm.hibernated and vm.guid != ends.spares
    if vm and is_stopped and ends.awaits_a_stop(seen.now):
        move = Move.only_to_start(vm, "a deallocation reached it late", seen.now, seen.now)
        return [replace(_restore(move, seen, Put(replace(ends, count=ends.count - 1))), finishes=True)]
    # A pause must not hold these records, because a VM that another run left off is looked at after them.
    has_mark = vm and vm.tags.get(marks.MOVING) == ends.mark
    if seen.now >= ends.until and not has_mark:
        return [Record(changes=[Drop(ends)], then=[Requeue()], restores=True)]
    # A VM that has been started since is to be kept running, like any other.
    current = replace(ends, unseen=False, spares="" if vm and vm.power == "running" else ends.spares)
    return [Record(changes=[Put(current)], then=[Requeue()], restores=True)] if current != ends else []


def _restore(move: Move, seen: ObservedVm, *also: Change) -> Record:
    slot = [] if seen.has_damaged_entry else [Put(seen.fleet.opening(move.vm, ()))]
    reason = f"Start {move.vm.name} again: {move.given_up}."
    return Record(action="restore", reason=reason, changes=[Put(move), *slot, *also], then=[Requeue()])
