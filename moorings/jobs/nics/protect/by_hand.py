"""`moorings nic adopt` and `rebuild`.

Each runs as a job for one resource, to get the engine's limits and retries.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic
from moorings.core.errors import ConfigError
from moorings.core.ids import ResourceId
from moorings.engine.job import Job, Withheld
from moorings.engine.plan import Note, Plan, Refusal
from moorings.engine.runtime import Runtime
from moorings.engine.spec import Spec
from moorings.engine.view import View
from moorings.jobs.nics.claim import guards
from moorings.jobs.nics.config import NicsSettings
from moorings.jobs.nics.move.entries import Move
from moorings.jobs.nics.observed import Lost, ObservedVm
from moorings.jobs.nics.protect import memory
from moorings.jobs.nics.protect.adopt import plan_adoption
from moorings.jobs.nics.protect.memory import Recalled
from moorings.jobs.nics.protect.rebuild import observe_lost, rebuild
from moorings.jobs.nics.reading import read_nics, read_public_ips, recall, with_nics
from moorings.machines.asks import ask_of

Observed = TypeVar("Observed")


class CommandJob(Job[NicsSettings, Observed]):
    def __init__(self, spec: Spec[NicsSettings], config: NicsSettings, runtime: Runtime) -> None:
        if not config.nics:
            raise ConfigError("The configuration has no nics section. Add `nics:` to it.")
        super().__init__(spec, config, runtime)
        self.name = type(self).__name__.lower()

    def handles(self, resource: ResourceId) -> bool:
        return True

    def survey(self, view: View) -> Iterable[ResourceId]:
        return ()


class Adopt(CommandJob[ObservedVm]):
    def observe(self, resource: ResourceId, view: View) -> ObservedVm:
        vm = view.fetch(Vm, resource)
        seen = ObservedVm(
            id=resource,
            now=view.now,
            direct=view.direct,
            settings=self.config,
            move=view.entry(Move, resource.key),
            vm=vm,
            asked=ask_of(vm) if vm else None,
        )
        seen = with_nics(seen, read_nics(view, seen.attached), (), view)
        # Also those of a NIC that is remembered, since one may be dynamic.
        public_ips = (read_public_ips(view, nic, known=None) for nic in seen.nics.values())
        return replace(seen, public_ips={key: each for found in public_ips for key, each in found.items()})

    def plan(self, observed: ObservedVm, withheld: Withheld) -> Plan:
        return plan_adoption(observed)


class Rebuild(CommandJob[Recalled | Lost | ResourceId]):
    def observe(self, resource: ResourceId, view: View) -> Recalled | Lost | ResourceId:
        nic = view.read(Nic, resource)
        return recall(view, nic) if nic else observe_lost(resource, self.config, view) or resource

    def plan(self, observed: Recalled | Lost | ResourceId, withheld: Withheld) -> Plan:
        match observed:
            case Lost():
                return [guards.cannot_rebuild(observed) or rebuild(observed, self.config.resource_tags)]
            case Recalled(nic, known):
                exists = Note("nic-stable", f"NIC {nic.id.short} exists, with {observed.contents}.")
                return observed.alarms or [*memory.record(observed.entry, known), exists]
        return [Refusal("cannot-rebuild", f"Moorings remembers nothing of NIC {observed.short}.")]
