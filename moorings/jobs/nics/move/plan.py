"""Plans the next step of an open move, from the journal and from what Azure says of the VM now.

Starting the VM again depends on nothing but that VM and the move's own entry.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from moorings.azure.models.compute import Attachment, Vm
from moorings.core import marks
from moorings.core.errors import Busy, Rejected, Trouble, Unreadable
from moorings.core.ids import ResourceId
from moorings.engine.limits.backoff import FOR_GOOD
from moorings.engine.operations import Planner, StillBusy
from moorings.engine.plan import Blocked, Failure, Plan, Preview, Verdict, Wait, Write
from moorings.jobs.nics.claim import guards
from moorings.jobs.nics.claim.losses import costs_of_move, not_allowed
from moorings.jobs.nics.move import closing
from moorings.jobs.nics.move.entries import BEFORE_THE_SWAP, FAILED_MOVE, PHASES, LooseEnds, Move
from moorings.jobs.nics.move.left_off import starting, unmarking
from moorings.jobs.nics.observed import ObservedVm
from moorings.journal import Put
from moorings.machines.asks import Ask
from moorings.machines.move_mark import MoveMark
from moorings.machines.steps import PatchTags, SetAttachments, SetPower

_LONGEST_BUSY = 600
"""Seconds for which Azure may be busy with a VM before its swap is given up."""
_MOST_UNDONE = 4


def plan_move(seen: ObservedVm, move: Move) -> Plan:
    vm, planner = seen.vm, MovePlanner(seen)
    if seen.vm_unreadable:
        # It owes no start. It is marked as failed, because it must not end a row of failures.
        swapped, why = move.swap_seen and not move.given_up, str(seen.vm_unreadable)
        return planner.close(replace(move, given_up=move.given_up or why, swap_seen=swapped, failed=True))
    if vm is None or vm.guid != move.vm_id:
        swapped = move.swap_seen or (move.phase == "swap" and move.answer == "succeeded")
        return planner.close(replace(move, given_up="it was deleted", swap_seen=swapped))
    if vm.deleting:
        return [Wait("moving", f"{vm.id.name} is being deleted. Its move ends when it is gone.", 15)]
    return planner.plan(planner.as_it_stands(move, vm))


class MovePlanner(Planner[Move]):
    def __init__(self, seen: ObservedVm) -> None:
        assert seen.stored_move, "only an open move is planned here"
        super().__init__(seen.stored_move, seen.now)
        self._seen = seen
        self._loose_ends = seen.loose_ends or LooseEnds(vm=seen.id)

    def as_it_stands(self, move: Move, vm: Vm) -> Move:
        """Brings the entry up to date with the VM, which people may have stopped or started meanwhile."""
        if not vm.is_at_rest:
            return move
        move = replace(move, swap_seen=move.is_swapped(vm))
        if move.phase not in BEFORE_THE_SWAP or vm.failed or move.answer == "refused":
            return move
        if move.phase == "stop" and vm.power != "deallocated":
            move = self._leaving_its_call(move)
        if vm.power == "running" and not move.swap_seen:
            is_first_look = not move.was_running or move.phase == "mark"
            agent_was_ready = vm.agent_ready if is_first_look else move.agent_was_ready
            return replace(move, was_running=True, stopped_at=None, agent_was_ready=agent_was_ready)
        if move.stopped_at is None and vm.is_down:
            may_be_ours = self._loose_ends.awaits_a_stop(self.now) or self._seen.has_damaged_entry
            return replace(move, stopped_at=self.now) if may_be_ours else replace(move, was_running=False)
        return move

    def _awaiting_its_call(self, move: Move) -> Move:
        self._note(self._loose_ends.awaiting(move, self.now))
        return move.with_call(move.call and replace(move.call, answer="turned-away"))

    def _note(self, loose_ends: LooseEnds) -> None:
        if not self._seen.has_damaged_entry:
            self._loose_ends = loose_ends
            self.also[:] = [*(x for x in self.also if not isinstance(x.entry, LooseEnds)), Put(loose_ends)]

    def _leaving_its_call(self, move: Move) -> Move:
        is_out = move.phase in ("mark", "stop") and move.call and move.call.may_yet_land
        return self._awaiting_its_call(move) if is_out else move

    def judge(self, operation: Move) -> Plan | Trouble:
        move, vm = operation, self._seen.vm
        assert vm, "a move whose VM is gone is closed"
        match move.phase:
            case "swap-back":
                return self._swap_back(move, vm)
            case "start":
                return self._start(move, vm)
            case "await-agent":
                return self._await_agent(move, vm)
            case "unmark":
                return self.send(move, unmarking(vm)) if marks.MOVING in vm.tags else self.met(move)
        return self._towards_the_swap(move, vm)

    def _towards_the_swap(self, move: Move, vm: Vm) -> Plan | Trouble:
        """The VM's state says which of the first three phases it is in, so the move can also go back."""
        seen, name = self._seen, vm.id.name
        if vm.failed and move.phase != "mark" and move.answer in ("none", "unknown"):
            return Rejected("The VM was left in a failed state.")
        if not vm.is_at_rest:
            return _busy(vm, _LONGEST_BUSY)
        # A call that failed in a way that may pass can leave the VM Failed. Sending it again mends that.
        is_to_be_mended = vm.failed and move.phase != "mark" and move.progress.tries > 0
        if move.swap_seen and not is_to_be_mended:
            return self.go_on(move, "start")
        # Once the VM is stopped, a damaged entry must not cost it a second restart. The swap needs only NICs.
        has_nics = all(nic in seen.nics for nic in move.nics)
        if seen.trouble and not (has_nics and move.stopped_at and vm.power == "deallocated"):
            return seen.trouble
        sound = replace(vm, state="Succeeded") if is_to_be_mended else vm
        if not move.swap_seen and (why := _no_longer_wanted(seen, sound, move)):
            # Only a running VM can be hibernated, so someone chose that state.
            move = replace(
                self._leaving_its_call(move), given_up=why, was_running=move.was_running and not vm.hibernated
            )
            return self.go_on(move, "start")
        is_marked = not move.was_running or MoveMark.on(vm)
        phase = "swap" if vm.power == "deallocated" else "stop" if is_marked else "mark"
        if phase != move.phase:
            undone = move.undone + (BEFORE_THE_SWAP.index(phase) < BEFORE_THE_SWAP.index(move.phase))
            if undone >= _MOST_UNDONE:
                return Rejected("Someone kept starting it, or removing its mark.")
            return self.go_on(replace(move, undone=undone), phase)
        if phase == "mark":
            reason = f"Mark {name} as moving, so that any run of Moorings would start it again."
            tags = {marks.MOVING: move.mark.value}
            mark = PatchTags(action="mark", reason=reason, edits=(), resource=vm.id, tags=tags)
            return self.send(move, mark)
        if phase == "stop":
            stop = SetPower(action="deallocate", reason=f"Deallocate {name} to change its NICs.", vm=vm.id)
            return self.send(move, stop, if_sent=replace(move, stopped_at=move.stopped_at or self.now))
        return self._attach(move, vm, move.new, f"Attach {_listed(move.gained)} to {name}.")

    def _attach(self, move: Move, vm: Vm, nics: Sequence[Attachment], reason: str) -> Plan | Trouble:
        attach = SetAttachments(action=move.phase, reason=reason, edits=(), vm=vm, attachments=nics)
        return self.send(move, attach)

    def _swap_back(self, move: Move, vm: Vm) -> Plan | Trouble:
        if not (move.is_swapped(vm) and vm.power == "deallocated"):
            return self.met(move)
        if not vm.is_at_rest:
            return _busy(vm, PHASES[move.phase].lasts)
        old = _listed([each.nic for each in move.old])
        return self._attach(move, vm, move.old, f"Put {vm.id.name} back on {old}, because the swap failed.")

    def _start(self, move: Move, vm: Vm) -> Plan | Trouble:
        if move.down_since is None:
            return self.met(move)
        if vm.power == "running":
            return self.met(replace(move, running_since=self.now))
        # If the VM is stopped and Azure has been busy with it for a long time, a start can do no harm.
        is_overdue = self.held_for(move) > PHASES["start"].lasts or move.progress.rounds
        if not (vm.is_at_rest or (is_overdue and vm.power in ("stopped", "deallocated"))):
            return _busy(vm, inf)
        return self.send(move, starting(vm))

    def _await_agent(self, move: Move, vm: Vm) -> Plan | Trouble:
        """The move stays open until the guest is back, so that a set has one member down at a time."""
        is_due = move.running_since and move.agent_was_ready and vm.power == "running" and not move.failed
        return Busy("Its guest agent is not back.") if is_due and not vm.agent_ready else self.met(move)

    def send(self, operation: Move, write: Write, if_sent: Move | None = None) -> Plan | Trouble:
        plan = super().send(operation, write, if_sent)
        starts_later = operation.was_running and operation.phase in (*BEFORE_THE_SWAP, "swap-back")
        if isinstance(plan, Trouble) or not starts_later:
            return plan
        return [*plan, Preview(action="start", reason=f"Start {operation.vm.name} again.")]

    def failed(self, operation: Move, trouble: Trouble) -> tuple[Move, Sequence[Verdict]]:
        seen, move, name = self._seen, self._leaving_its_call(operation), operation.vm.name
        if move.phase == "unmark":
            return move, []  # The VM's own plan goes on trying, and says why it fails.
        if move.phase == "await-agent":
            minutes = PHASES[move.phase].lasts // 60
            message = (
                f"The guest agent of {name} was ready before its move and is not {minutes:.0f} minutes "
                "after. The guest may have no network on its new MAC address: use the serial console."
            )
            failure = Failure("agent-not-ready", message)
        elif move.phase == "start":
            message = f"{name} is stopped and did not start: {trouble} Moorings tries again until it runs."
            failure = Failure("start-failed", message)
        else:
            move, failure = self._give_up_the_swap(move, trouble)
        if not (move.failed or seen.has_damaged_entry):
            self.also.append(Put(replace(seen.fleet, failures=seen.fleet.failures + 1)))
        return replace(move, failed=True), [failure]

    def _give_up_the_swap(self, move: Move, trouble: Trouble) -> tuple[Move, Failure]:
        seen, why = self._seen, move.given_up or str(trouble)[:1000]
        # If only a read failed, or nothing was at stake yet, the same swap may well work later.
        was_tried = move.answer == "refused" or (move.phase != "mark" and move.progress.tries)
        would_recur = trouble is not seen.trouble and (was_tried or move.stopped_at or move.undone)
        if would_recur and seen.back_off:
            back_off = seen.back_off.after_failure(FAILED_MOVE, why, self.now, FOR_GOOD, move.fingerprint)
            self.also += back_off.stored
        message = f"The {move.step} step of {move.vm.name} failed: {trouble} It is put back as it was"
        message += ", and not stopped again." if would_recur else "."
        return replace(move, given_up=why), Failure("move-failed", message)

    def close(self, operation: Move) -> Plan:
        """The VM is in its final state, so this can safely wait if something cannot be read."""
        seen, move, vm = self._seen, operation, self._seen.vm
        if isinstance(seen.trouble, Unreadable):
            return [*self.record(move), Blocked.of(seen.trouble)]
        may_pass = not isinstance(seen.trouble, Rejected) and self.held_for(move) < PHASES["swap"].lasts
        if seen.trouble and may_pass:
            return self.hold(move, seen.trouble)
        is_its_vm = vm is not None and vm.guid == move.vm_id
        move = self._awaiting_its_call(move) if _reached_namesake(move, vm) else self._leaving_its_call(move)
        if seen.vm_unreadable or (vm and is_its_vm and marks.MOVING in vm.tags):
            self._note(replace(self._loose_ends, mark=vm.tags[marks.MOVING] if vm else move.mark.value))
        swapped = move.swap_seen and (is_its_vm or bool(seen.vm_unreadable))
        return closing.close(seen, move, swapped=swapped, also=self.also)


def _busy(vm: Vm, lasts: float) -> StillBusy:
    return StillBusy(f"Azure is busy with it ({vm.state}, {vm.power or 'power unknown'}).", lasts)


def _reached_namesake(move: Move, vm: Vm | None) -> bool:
    """Whether the call stopped a new VM of the same name, which replaced the old one after it was read."""
    if not (vm and vm.guid != move.vm_id and move.call and move.phase == "stop"):
        return False
    return vm.power.startswith("deallocat") and (vm.created or 0) <= move.call.answered


def _listed(nics: Sequence[ResourceId]) -> str:
    return "NIC " + ", ".join(nic.short for nic in nics)


def _no_longer_wanted(seen: ObservedVm, vm: Vm, move: Move) -> str:
    ask, config = seen.asked, seen.config
    if not isinstance(ask, Ask) or ask.text != move.ask:
        return "it no longer asks for that NIC"
    if set(vm.attachments) != set(move.old):
        return "someone else changed its NICs"
    for nic_id in move.gained:
        nic = seen.nics.get(nic_id)
        if nic is None or not nic_id.within(config.groups_for(vm.id)) or not ask.covers(nic):
            return f"NIC {nic_id.short} is no longer to be had"
        if nic.tags.ignored:
            return f"NIC {nic_id.short} was tagged {marks.IGNORE}"
        if nic.vm and nic.vm != vm.id:
            return f"{nic.vm.name} took NIC {nic_id.short}"
    if vm.hibernated:
        return "it was hibernated"
    if (move.stopped_at is None or vm.power != "deallocated") and (verdict := guards.cannot_stop(vm, seen)):
        return f"it may no longer be stopped ({verdict.code})"
    # Two runs can each mark a VM before either sees the other's mark. Then both give way.
    if seen.elsewhere and (wait := guards.not_its_turn(vm, move.sets, seen.fleet.closing(vm.id), seen)):
        return f"another run of Moorings is moving {min(seen.elsewhere).name} ({wait.code})"
    displaced = next((seen.nics[nic] for nic in move.lost if nic in seen.nics), None)
    if costs := not_allowed(costs_of_move(vm, displaced, seen.nics[move.gained[0]]), config):
        return f"it would now lose its {costs[0].what}"
    return ""
