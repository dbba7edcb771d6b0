"""Reads a VM, and only as much around it as its plan needs."""

from contextlib import suppress
from dataclasses import replace

from moorings.azure.models.compute import Vm
from moorings.core import marks
from moorings.core.errors import Trouble, Unreadable
from moorings.core.ids import ResourceId
from moorings.core.recent import Recent
from moorings.engine.limits.backoff import BackOff
from moorings.engine.operations import follow
from moorings.engine.plan import Wait
from moorings.engine.view import View
from moorings.jobs.nics.claim.claimants import heeded_ask, may_change, unserved
from moorings.jobs.nics.claim.observe import AskingObserver
from moorings.jobs.nics.claim.sets import SetListings
from moorings.jobs.nics.config import NicsSettings
from moorings.jobs.nics.entries import Displaced, OpenAsk
from moorings.jobs.nics.move.entries import LooseEnds, Move
from moorings.jobs.nics.move.left_off import plan_loose_ends
from moorings.jobs.nics.move.observe import observe_move, with_nics_to_swap
from moorings.jobs.nics.move.other_runs import OtherRuns
from moorings.jobs.nics.observed import ObservedVm
from moorings.jobs.nics.reading import read_fleet
from moorings.machines.asks import Ask

_UNSERVED_KEPT_FOR = 300


class VmObserver:
    def __init__(self, config: NicsSettings) -> None:
        self._config = config
        self._unserved: dict[str, Recent[list[ResourceId]]] = {}
        self._sets = SetListings()
        self.others = OtherRuns(config)
        self._asking = AskingObserver(self._sets, self.others)

    def observe(self, resource: ResourceId, view: View) -> Wait | ObservedVm:
        stored = view.entry(Move, resource.key)
        move = follow(stored, view) if stored else None
        if isinstance(move, Wait):
            return move
        try:
            ends, damage = view.entry(LooseEnds, resource.key), None
        except Unreadable as unreadable:
            ends, damage = None, unreadable
        vm, vm_unreadable = None, None
        try:
            vm = view.fetch(Vm, resource) if move or ends else view.read(Vm, resource)
            vm = view.fetch(Vm, resource) if vm and marks.MOVING in vm.tags else vm
        except Trouble as trouble:
            if not (move.may_end_unseen(view.now) if move else ends and ends.awaits_a_stop(view.now)):
                raise
            vm, vm_unreadable = None, trouble
        seen = ObservedVm(
            id=resource,
            now=view.now,
            direct=view.direct,
            settings=self._config,
            stored_move=stored,
            move=move,
            loose_ends=ends,
            trouble=damage,
            vm=vm,
            vm_unreadable=vm_unreadable,
            asked=heeded_ask(vm, self._config) if vm else None,
            heeds_marks=bool(vm and marks.MOVING in vm.tags and may_change(vm, self._config)),
        )
        try:
            if waiting := view.entry(OpenAsk, resource.key):
                seen = replace(seen, waiting=waiting)
            if move or ends or seen.heeds_marks:
                seen = replace(seen, fleet=read_fleet(view))
            if move:
                with suppress(Unreadable):
                    seen = replace(seen, back_off=BackOff.read("nics", resource, view))
                return observe_move(seen, move, self._sets, self.others, view)
            if vm is None:
                return seen if vm_unreadable else self._gone(seen, view)
        except Unreadable as unreadable:
            seen = replace(seen, trouble=unreadable)
            return with_nics_to_swap(seen, move, view) if move else seen
        # If a late request to deallocate has stopped the VM, start it first. No other read may delay that.
        if (ends and plan_loose_ends(seen, ends)) or not isinstance(seen.asked, Ask):
            return seen
        try:
            return self._asking.observe(vm, seen, view)
        except Trouble as trouble:
            return replace(seen, trouble=trouble)

    def _gone(self, seen: ObservedVm, view: View) -> ObservedVm:
        left = tuple(each.nic for each in view.entries(Displaced).values() if each.vm == seen.id)
        if not view.direct:
            return replace(seen, to_wake=left)
        self._sets.forget()
        listed = view.of_subscription(seen.id.subscription)
        recent = self._unserved.setdefault(seen.id.subscription, Recent())
        others = recent.get(lambda: list(unserved(self._config, listed)), view.now, _UNSERVED_KEPT_FOR)
        waiting = view.entries(OpenAsk) if others else {}
        return replace(seen, to_wake=(*(vm for vm in others if vm.key not in waiting), *left))
