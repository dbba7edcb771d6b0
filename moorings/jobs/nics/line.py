"""Who to wake when a NIC or a turn comes free. Waiting VMs queue nothing; the sweep covers a missed wake."""

from moorings.engine.plan import Wake
from moorings.jobs.nics.observed import ObservedVm

TURN_CODES = ("move-cap", "set-busy")


def waiting_on(seen: ObservedVm) -> list[Wake]:
    return [Wake(each.vm) for each in seen.line if seen.id in each.holders]


def next_in_turn(seen: ObservedVm, free_slots: int) -> list[Wake]:
    """Only as many as can move, so that a long line is not read again after every move."""
    for_a_slot = [each for each in seen.line if each.code == "move-cap"][: max(free_slots, 0)]
    for_a_set = (
        [each for each in seen.line if each.code == "set-busy"] if seen.fleet.moves.get(seen.id.key) else []
    )
    return [Wake(each.vm) for each in (*for_a_set, *for_a_slot)]


def pass_the_turn(seen: ObservedVm) -> list[Wake]:
    """A VM that was woken for a slot and cannot use it hands it on."""
    return next_in_turn(seen, 1) if seen.waiting and seen.waiting.code == "move-cap" else []
