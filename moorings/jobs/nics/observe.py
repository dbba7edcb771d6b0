"""Reads a VM or a NIC, and only as much around it as its plan needs."""

from dataclasses import replace

from moorings.azure.models.compute import Instance, ScaleSet, Vm
from moorings.core import ids
from moorings.core.asks import Ask
from moorings.core.errors import Trouble, Unreadable
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.nics.askers import Askers
from moorings.jobs.nics.config import NicsSettings
from moorings.jobs.nics.entries import (
    Displaced,
    Move,
    UnconfirmedStop,
    Waiting,
)
from moorings.jobs.nics.observe_asking import AskingObserver
from moorings.jobs.nics.observe_move import is_under_way, observe_move, operation_of, with_nics_to_swap
from moorings.jobs.nics.observe_nic import observe_nic
from moorings.jobs.nics.observed import Moving, Observed, ObservedUniform, ObservedVm
from moorings.jobs.nics.reading import read_fleet
from moorings.jobs.nics.sets import SetListings
from moorings.jobs.nics.unconfirmed import plan_unconfirmed


class Observer:
    def __init__(self, config: NicsSettings, askers: Askers) -> None:
        self._config = config
        self._askers = askers
        self._sets = SetListings()
        self._asking = AskingObserver(config, self._sets)

    def observe(self, resource: ResourceId, view: View) -> Observed:
        if resource.is_a(ids.NIC):
            return observe_nic(resource, self._config, self._askers, view)
        if resource.is_a(ids.VM):
            return self._vm(resource, view)
        if resource.is_a(ids.INSTANCE):
            instance = view.read(Instance, resource)
            return ObservedUniform(id=resource, asks=bool(instance and self._askers.ask(instance)))
        scale_set = view.read(ScaleSet, resource)
        return ObservedUniform(
            id=resource, asks=bool(scale_set and scale_set.uniform and self._askers.ask(scale_set))
        )

    def _vm(self, resource: ResourceId, view: View) -> Moving | ObservedVm:
        move, operation = view.entry(Move, resource.key), None
        if move and (call := move.call):
            operation = operation_of(call, view)
            if is_under_way(call, operation, view.now):
                return Moving(now=view.now, move=move)
        try:
            unconfirmed, unreadable_stop = view.entry(UnconfirmedStop, resource.key), None
        except Unreadable as damage:
            unconfirmed, unreadable_stop = None, damage
        vm_unreadable = None
        try:
            vm = view.fetch(Vm, resource) if move or unconfirmed else view.read(Vm, resource)
        except Trouble as trouble:
            if not (move and move.may_end_unseen(view.now)):
                raise
            vm, vm_unreadable = None, trouble
        seen = ObservedVm(
            id=resource,
            now=view.now,
            direct=view.direct,
            installation=self._config.installation,
            move=move,
            operation=operation,
            unconfirmed=unconfirmed,
            trouble=unreadable_stop,
            vm=vm,
            vm_unreadable=vm_unreadable,
            ask=self._askers.ask(vm) if vm else None,
        )
        try:
            if waiting := view.entry(Waiting, resource.key):
                seen = replace(seen, waiting=waiting)
            if move or seen.unconfirmed:
                seen = replace(seen, fleet=read_fleet(view))
            if move:
                return observe_move(seen, move, self._sets, view)
            if vm is None:
                return self._gone(seen, view)
            # If a late request to deallocate has stopped the VM, start it first. No other read may delay
            # that.
            is_to_be_started = (
                seen.unconfirmed and not vm.hibernated and plan_unconfirmed(seen, seen.unconfirmed)
            )
        except Unreadable as damage:
            seen = replace(seen, trouble=damage)
            return with_nics_to_swap(seen, move, view) if move else seen
        if is_to_be_started or not isinstance(seen.ask, Ask):
            return seen
        try:
            return self._asking.observe(seen, vm, seen.ask, view)
        except Trouble as trouble:
            return replace(seen, trouble=trouble)

    def _gone(self, seen: ObservedVm, view: View) -> ObservedVm:
        left = {each.nic: each for each in view.entries(Displaced).values() if each.vm == seen.id}
        if not view.direct:
            return replace(seen, displaced=left)
        self._sets.forget()
        unserved = self._askers.unserved(view)
        waiting = view.entries(Waiting) if unserved else {}
        return replace(seen, displaced=left, unserved=tuple(vm for vm in unserved if vm.key not in waiting))
