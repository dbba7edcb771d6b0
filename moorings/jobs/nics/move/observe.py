"""Reads what an open move needs. A failed read of anything but the VM must not keep it from being started."""

from dataclasses import replace

from moorings.core.errors import Trouble
from moorings.engine.view import View
from moorings.jobs.nics.claim.sets import SetListings
from moorings.jobs.nics.entries import Displaced, LastHolder, Reservation
from moorings.jobs.nics.move.entries import BEFORE_THE_SWAP, Move
from moorings.jobs.nics.move.other_runs import OtherRuns
from moorings.jobs.nics.observed import ObservedVm
from moorings.jobs.nics.reading import entries_about, read_nics
from moorings.machines.move_mark import MoveMark


def observe_move(
    seen: ObservedVm, move: Move, sets: SetListings, others: OtherRuns, view: View
) -> ObservedVm:
    vm = seen.vm
    is_its_vm = vm is not None and vm.guid == move.vm_id
    if vm and is_its_vm and _is_past_the_swap(seen, move) and move.down_since and vm.power != "running":
        return seen
    seen = replace(
        seen,
        displaced=entries_about(view, Displaced, move.lost),
        reservations=entries_about(view, Reservation, move.gained),
        last_holders=entries_about(view, LastHolder, move.nics),
    )
    if view.direct and any(nic in seen.last_holders for nic in move.lost):
        sets.forget()  # A kept listing does not show that a stable NIC has come free.
    if vm and move.phase in ("mark", "stop") and move.stopped_at is None and MoveMark.on(vm):
        seen = replace(seen, elsewhere=others.moves(vm, move.ask, bool(move.sets), view))
    return _with_nics(seen, move, view)


def with_nics_to_swap(seen: ObservedVm, move: Move, view: View) -> ObservedVm:
    """Reads what a swap needs and no more, for a move that has met a damaged journal entry."""
    return seen if _is_past_the_swap(seen, move) else _with_nics(seen, move, view)


def _is_past_the_swap(seen: ObservedVm, move: Move) -> bool:
    return move.phase not in BEFORE_THE_SWAP or bool(seen.vm and move.is_swapped(seen.vm))


def _with_nics(seen: ObservedVm, move: Move, view: View) -> ObservedVm:
    for nic in move.nics:
        try:
            seen = replace(seen, nics={**seen.nics, **read_nics(view, [nic])})
        except Trouble as trouble:
            seen = replace(seen, trouble=seen.trouble or trouble)
    return seen
