"""Plans for a VM with no open move: maintains its stable NICs, and opens a move if it needs one."""

from dataclasses import replace
from functools import partial

from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic
from moorings.core import marks
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Claim, Container, Edit
from moorings.engine.limits.waitlist import MOST_LINES
from moorings.engine.operations import Progress
from moorings.engine.plan import (
    Blocked,
    Decision,
    Effect,
    Free,
    Plan,
    Preview,
    Record,
    Refusal,
    Requeue,
    Supposed,
    Verdict,
    Wait,
    Wake,
)
from moorings.jobs.nics.claim import guards, keys
from moorings.jobs.nics.claim.choice import Swap, Taken, Turn, choose, unoffered
from moorings.jobs.nics.entries import Reservation
from moorings.jobs.nics.move.entries import Move
from moorings.jobs.nics.move.left_off import open_mark, plan_loose_ends, plan_marked, unmarking
from moorings.jobs.nics.observed import ObservedVm
from moorings.jobs.nics.protect import memory
from moorings.jobs.nics.protect.memory import NICS
from moorings.jobs.nics.protect.plan import make_ready, protections
from moorings.jobs.nics.protect.rebuild import rebuild
from moorings.journal import Drop, Put
from moorings.machines.asks import BadAsk
from moorings.machines.move_mark import MoveMark
from moorings.machines.nics import CreateNic
from moorings.machines.state import turn_of


def refuse_uniform(machine: ResourceId) -> Refusal:
    message = (
        f"{machine.short} asks for a stable NIC, but a Uniform scale set's instances cannot take one. "
        "Use a Flexible scale set or standalone VMs."
    )
    return Refusal("uniform-instance", message)


def plan_vm(seen: ObservedVm) -> Plan:
    vm, ends = seen.vm, seen.loose_ends
    if ends and seen.vm_unreadable:
        noted = [] if ends.unseen else [Record(changes=[Put(replace(ends, unseen=True))])]
        return [*noted, Blocked.of(seen.vm_unreadable)]
    if ends and (steps := plan_loose_ends(seen, ends)):
        return steps
    if vm and (mark := open_mark(seen)):
        return plan_marked(vm, mark, seen, _adoption(vm, mark, seen))
    spent_mark = [unmarking(vm)] if vm and seen.heeds_marks else []
    return [*spent_mark, *_plan_ask(seen)]


def _adoption(vm: Vm, mark: MoveMark, seen: ObservedVm) -> Record | None:
    """Opens the move that another run stopped the VM for. It is down already, so it waits for no turn."""
    choice = None if seen.trouble else choose(vm, seen)
    swap = choice.swap if isinstance(choice, Turn) else choice
    if not isinstance(swap, Swap) or not all(nic.id in seen.nics for nic in swap.gains):
        return None
    return replace(_open(vm, swap, seen, stopped_at=mark.since), edits=())


def _plan_ask(seen: ObservedVm) -> Plan:
    vm = seen.vm
    if seen.trouble:
        return _blocked(seen, seen.trouble)
    if vm is None:
        freed = [Free(keys.holder_key(seen.id)), Free(keys.ANY_HOLDER)] if seen.direct else []
        return _stop_waiting(seen, [*freed, *map(Wake, seen.to_wake)])
    if isinstance(seen.asked, BadAsk):
        message = f"{vm.id.name} cannot be served: {seen.asked.problem}. Correct its {marks.ASK_NIC} tag."
        return [Refusal("bad-ask", message)]
    return [*_upkeep(vm, seen), *_serve(vm, seen)]


def _serve(vm: Vm, seen: ObservedVm) -> Plan:
    match choose(vm, seen):
        case None:
            return _stop_waiting(seen, [])
        case Swap() as swap:
            return _prepare(vm, swap, seen)
        case Turn(swap, wait):
            slot = [Claim(keys.A_SLOT, turn_of(vm))] if wait.code == "move-cap" else []
            return _wait(vm, replace(wait, claims=[*_claims(vm, swap, seen), *slot]), seen)
        case Taken() as taken:
            return _wait(vm, replace(taken, claims=_lines_for(vm, taken, seen)), seen)
        case verdict:
            return _wait(vm, verdict, seen)


def _blocked(seen: ObservedVm, trouble: Trouble) -> Plan:
    """Reports the error, but still records that a new VM is waiting.

    Otherwise it could become too old for `restart: new` while the error lasts.
    """
    vm, blocked = seen.vm, Blocked.of(trouble)
    if not vm or seen.is_served or seen.has_damaged_entry or guards.why_not_new(vm, seen):
        return [blocked]
    return _wait(vm, blocked, seen)


def _claims(vm: Vm, swap: Swap, seen: ObservedVm) -> list[Claim]:
    name, order = vm.id.name, turn_of(vm)

    def claim(key: str, code: str, message: str, look_for_rivals: bool) -> Claim:
        def if_lost(winner: ResourceId) -> Plan:
            wait = Wait(code, f"{name} waits for {winner.name}, which comes first: {message}", claims=made)
            return _wait(vm, wait, seen)

        return Claim(key, order, look_for_rivals=look_for_rivals, if_lost=if_lost)

    made = [
        claim(
            keys.nic_key(nic.id),
            "nic-claimed",
            f"both ask for NIC {nic.id.short}, and the first in line gets it.",
            look_for_rivals=True,
        )
        # A set's best NIC changes with every move, so its VMs claim the turn to move, and no NIC.
        for nic in (() if seen.ask.set_name else swap.gains)
    ] + [
        claim(
            keys.set_key(each),
            "set-busy",
            f"the set {each!r} moves one VM at a time, the oldest first. If a NIC is left for {name}, "
            "it is then deallocated and moved too.",
            look_for_rivals=seen.set_is_short,
        )
        for each in swap.sets
    ]
    return made


def _lines_for(vm: Vm, taken: Taken, seen: ObservedVm) -> list[Claim]:
    named = [keys.nic_key(nic) for nic in seen.ask.named if nic not in vm.nics]
    holders = list(map(keys.holder_key, taken.holders))
    lines = [*(named or [keys.set_key(seen.ask.set_name)]), *holders]
    if len(lines) > MOST_LINES:
        lines = [lines[0], keys.ANY_HOLDER]
    return [Claim(key, turn_of(vm), ready=False) for key in lines]


def _upkeep(vm: Vm, seen: ObservedVm) -> list[Decision]:
    """Remembers the VM's stable NICs, and keeps them from being deleted with it.

    That includes remembering an offered NIC that the VM is only waiting for, because it may be deleted with
    its present holder.
    """
    strangers = {nic.id for nic in unoffered(seen)}
    stable = [
        nic
        for nic in seen.nics.values()
        if (nic.id in seen.ask.named or nic in seen.held)
        and nic.id.within(seen.config.groups_for(vm.id))
        and not (nic.tags.ignored or nic.service or nic.id in strangers)
    ]
    own = [nic for nic in stable if nic.id in vm.nics]
    alarms = [memory.deleted(nic, lost.blueprint) for nic, lost in seen.lost.items()]
    records: list[Decision] = []
    for nic in stable:
        recalled, claim = seen.recall(nic), seen.reservations.get(nic.id)
        entry, holder = recalled.entry, vm if nic in own else seen.offered_by.get(nic.id)
        records += memory.record(entry.held_by(holder.id, holder.zone) if holder else entry, recalled.known)
        if nic in own and claim and claim.expires is not None:
            records.append(Record(changes=[Drop(claim)]))
        alarms += recalled.alarms
    # In a sweep, the NIC's own plan raises the alarm.
    return [*(alarms if seen.direct else ()), *records, *protections(vm, own, seen.settings.installation)]


def _note_waiting(vm: Vm, seen: ObservedVm, code: str, holders: tuple[ResourceId, ...] = ()) -> list[Record]:
    """The entry keeps whether the VM was new when it first asked."""
    waiting = replace(guards.open_ask(vm, seen), code=code, holders=holders)
    return [] if waiting == seen.waiting else [Record(changes=[Put(waiting)])]


def _wait(vm: Vm, verdict: Verdict, seen: ObservedVm) -> Plan:
    holders = verdict.holders if isinstance(verdict, Taken) else ()
    return [*_note_waiting(vm, seen, verdict.code, holders), verdict]


def _stop_waiting(seen: ObservedVm, then: list[Effect]) -> Plan:
    changes = [Drop(seen.waiting)] if seen.waiting else []
    return [Record(changes=changes, then=then)] if changes or then else []


def _prepare(vm: Vm, swap: Swap, seen: ObservedVm) -> Plan:
    """Creates or pins the swap's NICs, lets the VM finish booting, or opens the move."""
    assert seen.preflight, "a swap is observed with its preflight"
    count = len(swap.attachments)
    if refusal := guards.fails_preflight(vm, swap.gains, count, swap.asks_more_of_size, seen.preflight):
        return _wait(vm, refusal, seen)
    writes = [
        *(_create(vm, nic, seen) for nic in swap.gains if nic.id not in seen.nics),
        *(step for nic in swap.gains for step in make_ready(nic, seen.settings.installation)),
    ]
    unsettled = seen.config.settle - (seen.now - vm.created) if vm.created and vm.power == "running" else 0
    steps: Plan
    if writes:
        # If these writes fail for an hour, the VM must still count as one that was new when it asked.
        steps = [*_note_waiting(vm, seen, seen.waiting.code if seen.waiting else ""), *writes]
    elif unsettled > 0:
        message = f"{vm.id.name} is left {unsettled:.0f} s more to finish its first boot."
        steps = _wait(vm, Wait("settling", message, unsettled), seen)
    else:
        steps = [_open(vm, swap, seen)]
    claimed = _claims(vm, swap, seen)
    return [replace(each, claims=claimed) for each in (*steps, *_preview(vm, swap))]


def _create(vm: Vm, nic: Nic, seen: ObservedVm) -> Decision:
    if nic.id in seen.lost:
        return rebuild(seen.lost[nic.id], seen.settings.resource_tags)
    return CreateNic(
        reason=f"Create NIC {nic.id.short} like the NIC that {vm.id.name} has, because it asks for one "
        "that does not exist.",
        edits=[Edit(NICS, nic.id.key, "created", made_by=None)],
        resource_tags=seen.settings.resource_tags,
        nic=nic,
    )


def _open(vm: Vm, swap: Swap, seen: ObservedVm, stopped_at: float | None = None) -> Record:
    waiting = replace(guards.open_ask(vm, seen), code="moving", holders=())
    move = Move(
        vm=vm.id,
        vm_id=vm.guid,
        ask=waiting.ask,
        fingerprint=guards.fingerprint(vm, seen),
        old=vm.attachments,
        new=swap.attachments,
        sets=swap.sets,
        was_running=vm.power == "running" or stopped_at is not None,
        agent_was_ready=vm.agent_ready,
        opened=stopped_at or seen.now,
        stopped_at=stopped_at,
        progress=Progress("mark", seen.now),
    )
    lapsed = {nic: claim.version for nic, claim in seen.reservations.items()}
    reserved = [
        Reservation(nic=nic.id, vm=vm.id, vm_id=vm.guid, version=lapsed.get(nic.id)) for nic in swap.gains
    ]
    return Record(
        action="claim",
        reason=f"Claim {_names(swap)} for {vm.id.name}.",
        # With this edit, the engine stops restarting the VM if someone keeps putting the old NIC back.
        edits=[Edit(Container("attachments"), vm.id.key, waiting.ask, made_by=None)],
        changes=[Put(entry) for entry in (move, waiting, seen.fleet.opening(vm.id, swap.sets), *reserved)],
        then=[Requeue()],
    )


def _names(swap: Swap) -> str:
    return ", ".join(
        f"NIC {nic.id.short}" + (f" ({nic.main.ip})" if nic.main.ip else "") for nic in swap.gains
    )


def _swapped(vm: Vm, swap: Swap) -> Supposed:
    """A NIC that is yet to be created has no IP to plan with."""
    if not all(nic.main.ip for nic in swap.gains):
        return {}
    return {
        vm.id: partial(replace, attachments=swap.attachments),
        **{nic.id: partial(replace, vm=vm.id) for nic in swap.gains},
        **({swap.displaces.id: partial(replace, vm=None)} if swap.displaces else {}),
    }


def _preview(vm: Vm, swap: Swap) -> list[Preview]:
    name = vm.id.name
    instead = f" in place of {swap.displaces.id.short}" if swap.displaces else ""
    running = vm.power == "running"
    consequence = (
        "This restarts it and empties its temporary disk."
        if running
        else "This empties its temporary disk, and it stays stopped."
    )
    if running and vm.spot:
        consequence += " It is a Spot VM, so it may not start again if Azure has no spare capacity."
    deallocate = Preview(
        action="deallocate", reason=f"Deallocate {name}, as Azure requires to change NICs. {consequence}"
    )
    return [
        *([deallocate] if vm.power != "deallocated" else []),
        Preview(
            action="swap", reason=f"Attach {_names(swap)} to {name}{instead}.", leads_to=_swapped(vm, swap)
        ),
        *([Preview(action="start", reason=f"Start {name} again.")] if running else []),
    ]
