"""The job, as the engine sees it."""

from collections.abc import Iterator

from moorings.azure.models.compute import Instance, ScaleSet, Vm
from moorings.azure.models.network import Nic
from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.engine.explanation import Remark
from moorings.engine.job import Inventory, Job, Withheld
from moorings.engine.plan import Plan, Wait, concerning
from moorings.engine.runtime import Runtime
from moorings.engine.spec import Spec
from moorings.engine.view import View
from moorings.jobs.nics.claim.claimants import heeded_ask
from moorings.jobs.nics.claim.plan import plan_vm, refuse_uniform
from moorings.jobs.nics.config import NicsSettings
from moorings.jobs.nics.entries import Displaced, LastHolder, OpenAsk, Reservation
from moorings.jobs.nics.explain import explain
from moorings.jobs.nics.inventory import inventory
from moorings.jobs.nics.move.entries import LooseEnds, Move
from moorings.jobs.nics.move.left_off import plan_rescue
from moorings.jobs.nics.move.plan import plan_move
from moorings.jobs.nics.observe import VmObserver
from moorings.jobs.nics.observed import Observed, ObservedNic, ObservedVm
from moorings.jobs.nics.protect.observe import observe_nic
from moorings.jobs.nics.protect.plan import plan_nic


class NicsJob(Job[NicsSettings, Observed]):
    """With no `nics` section, this still winds up open moves: turning it off must not leave a VM stopped."""

    outage = Move
    possible_outage = LooseEnds

    def __init__(self, spec: Spec[NicsSettings], config: NicsSettings, runtime: Runtime) -> None:
        super().__init__(spec, config, runtime)
        self._vms = VmObserver(config)

    def handles(self, resource: ResourceId) -> bool:
        return resource.is_a(ids.VM, ids.NIC, ids.SCALE_SET, ids.INSTANCE)

    def survey(self, view: View) -> Iterator[ResourceId]:
        yield from (entry.vm for entry in (*view.entries(Move).values(), *view.entries(LooseEnds).values()))
        if not self.config.nics:
            return
        yield from self.left_down(view)
        yield from (entry.vm for entry in view.entries(OpenAsk).values())
        machines = (*view.listed(Vm, self.config.scopes), *view.listed(ScaleSet, self.config.scopes))
        yield from (machine.id for machine in machines if heeded_ask(machine, self.config))
        for entries in (view.entries(Reservation), view.entries(LastHolder), view.entries(Displaced)):
            yield from (entry.nic for entry in entries.values() if entry.nic.within(self.config.reach))
        yield from (nic.id for nic in view.listed(Nic, self.config.nic_scopes) if nic.marked_stable)

    def observe(self, resource: ResourceId, view: View) -> Observed:
        if resource.is_a(ids.NIC):
            return observe_nic(resource, self.config, view)
        if resource.is_a(ids.VM):
            return self._vms.observe(resource, view)
        return view.read(Instance, resource) if resource.is_a(ids.INSTANCE) else view.read(ScaleSet, resource)

    def plan(self, observed: Observed, withheld: Withheld) -> Plan:
        match observed:
            case Wait():
                return [observed]
            case ObservedVm(move=Move() as move):
                return concerning(move.nics, plan_move(observed, move))
            case ObservedVm():
                return concerning([*observed.nics, *observed.ask.named], plan_vm(observed))
            case ObservedNic():
                return plan_nic(observed)
            case Instance() | ScaleSet(uniform=True) if heeded_ask(observed, self.config):
                return [refuse_uniform(observed.id)]
        return []

    def left_down(self, view: View) -> list[ResourceId]:
        return self._vms.others.marked(view)

    def rescue(self, resource: ResourceId, view: View) -> Plan:
        is_in_scope = resource.is_a(ids.VM) and resource.within(self.config.scopes)
        vm = view.fetch(Vm, resource) if is_in_scope else None
        return plan_rescue(vm, view.now) if vm and not vm.tags.ignored else []

    def explain(self, resource: ResourceId, view: View) -> Iterator[Remark]:
        return explain(resource, self.config, view)

    def inventory(self, view: View) -> Inventory:
        return inventory(self.config, view) if self.config.nics else {}


JOB = NicsJob
