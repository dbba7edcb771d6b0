"""Reads what an open move needs. A failed read of anything but the VM must not keep it from being started."""

from dataclasses import replace

from moorings.azure.models.operation import Operation
from moorings.core.errors import Rejected, Trouble
from moorings.engine.view import View
from moorings.jobs.nics.entries import (
    LEASE,
    Call,
    Displaced,
    LastHolder,
    Move,
    Reservation,
)
from moorings.jobs.nics.move import is_swapped
from moorings.jobs.nics.observed import ObservedVm
from moorings.jobs.nics.reading import entries_about, read_nics
from moorings.jobs.nics.sets import SetListings

_FOLLOWED_FOR = 300
"""After this many seconds, go by the VM's own state, even if its operation is still reported as running."""
_UNREADABLE_FOR = 45


def operation_of(call: Call, view: View) -> Operation | None:
    try:
        return view.reads.operation(call.operation) if call.operation else None
    except Trouble as trouble:
        if not isinstance(trouble, Rejected) and view.now - call.decided < _UNREADABLE_FOR:
            raise
        # An unreadable operation must not leave the VM stopped. The VM's own state also shows when the call
        # ended.
        return Operation("Forgotten")


def is_under_way(call: Call, operation: Operation | None, now: float) -> bool:
    leased = not call.confirmed and now < call.decided + LEASE
    return leased or bool(operation and operation.running and now < call.decided + _FOLLOWED_FOR)


def observe_move(seen: ObservedVm, move: Move, sets: SetListings, view: View) -> ObservedVm:
    vm, nics = seen.vm, [*move.gained, *move.lost]
    is_its_vm = vm is not None and vm.vm_id == move.vm_id
    if vm and is_its_vm and _is_past_the_swap(seen, move) and move.owes_a_start and vm.power != "running":
        return seen
    seen = replace(
        seen,
        displaced=entries_about(view, Displaced, move.lost),
        reservations=entries_about(view, Reservation, move.gained),
        last_holders=entries_about(view, LastHolder, nics),
    )
    if view.direct and any(nic in seen.last_holders for nic in move.lost):
        sets.forget()  # A kept listing does not show that a stable NIC has come free.
    return _with_nics(seen, move, view)


def with_nics_to_swap(seen: ObservedVm, move: Move, view: View) -> ObservedVm:
    """Reads what a swap needs and no more, for a move that has met a damaged journal entry."""
    return seen if _is_past_the_swap(seen, move) else _with_nics(seen, move, view)


def _is_past_the_swap(seen: ObservedVm, move: Move) -> bool:
    return move.current_phase not in ("stop", "swap") or bool(seen.vm and is_swapped(seen.vm, move))


def _with_nics(seen: ObservedVm, move: Move, view: View) -> ObservedVm:
    for nic in (*move.gained, *move.lost):
        try:
            seen = replace(seen, nics={**seen.nics, **read_nics(view, [nic])})
        except Trouble as trouble:
            seen = replace(seen, trouble=seen.trouble or trouble)
    return seen
