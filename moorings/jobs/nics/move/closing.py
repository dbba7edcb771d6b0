"""Ends a move.

One journal commit frees its slot and its NICs, and records who holds and who lost each NIC.
"""

from collections.abc import Sequence
from dataclasses import replace

from moorings.engine.plan import Effect, Free, Note, Plan, Record, Wake
from moorings.jobs.nics.claim import keys
from moorings.jobs.nics.entries import Displaced, LastHolder
from moorings.jobs.nics.move.entries import Move
from moorings.jobs.nics.observed import ObservedVm
from moorings.journal import Change, Drop, Put


def close(seen: ObservedVm, move: Move, *, swapped: bool, also: Sequence[Change]) -> Plan:
    fleet = seen.fleet.closing(move.vm)
    if swapped and not move.failed and not fleet.halted:
        fleet = replace(fleet, failures=0)
    changes = [Drop(move), Put(fleet), *also]
    changes += [Drop(claim) for claim in seen.reservations.values() if claim.vm_id == move.vm_id]
    if move.swap_seen:
        changes += map(Put, (*_last_holders(seen, move), *_displaced(seen, move)))
    # With no swap, an outdated listing may have offered a NIC that was taken. Give it time to catch up.
    itself = Wake(move.vm, 0 if swapped else 5, every_job=True)
    sets = {*seen.fleet.moves.get(move.vm.key, ()), *(nic.set_name for nic in seen.nics.values())}
    freed = [*map(keys.nic_key, move.nics), *map(keys.set_key, sorted(sets - {""})), keys.A_SLOT]
    if swapped:
        gained = ", ".join(
            f"NIC {nic.short}" + (f" ({seen.nics[nic].main.ip})" if nic in seen.nics else "")
            for nic in move.gained
        )
        action, reason = "moved", f"{move.vm.name} has {gained}."
    else:
        why = move.given_up.rstrip(".") or "someone else changed its NICs"
        action, reason = "released", f"The move of {move.vm.name} is over with no swap: {why}."
    facts: dict[str, float] = {}
    if move.running_since and move.stopped_at:
        facts["downtime"] = round(move.running_since - move.stopped_at, 1)
        reason += f" It was down for {facts['downtime']:.0f} s."
    then: list[Effect] = [itself, *map(Free, freed)]
    closing = Record(action=action, reason=reason, facts=facts, changes=changes, then=then)
    if move.was_running or move.stopped_at is None or not seen.vm:
        return [closing]
    # Azure takes no precondition here, and does not show afterwards whether the VM had been started.
    message = (
        f"{move.vm.name} is left deallocated, because it was powered off before its move. If someone "
        "started it just as the move began, start it again."
    )
    return [Note("vm-left-deallocated", message), closing]


def _last_holders(seen: ObservedVm, move: Move) -> list[LastHolder]:
    """Records the VM as the holder now, because it may ask for another NIC before its next reconcile."""
    zone = seen.vm.zone if seen.vm else ""
    return [seen.last_holders.get(nic, LastHolder(nic=nic)).held_by(move.vm, zone) for nic in move.gained]


def _displaced(seen: ObservedVm, move: Move) -> list[Displaced]:
    """The NICs that the swap took off the VM.

    A stable NIC is left out. It is simply free again, and `displaced: delete` must never delete it.
    """
    kept = seen.vm.nics if seen.vm else ()
    tied = {each.nic for each in move.old if each.delete_option == "Delete"}
    known = {nic: entry.version for nic, entry in seen.displaced.items()}
    return [
        Displaced(
            nic=nic.id,
            guid=nic.guid,
            vm=move.vm,
            vm_id=move.vm_id,
            went_with_vm=lost in tied,
            version=known.get(nic.id),
        )
        for lost in move.lost
        if (nic := seen.nics.get(lost))
        and lost not in kept
        and not (nic.marked_stable or lost in seen.last_holders)
    ]
