"""The whole job. It has no safety rules of its own: it declares its edits, and the engine does the rest."""

from collections.abc import Iterable
from typing import Literal

from moorings.azure.models.compute import Vm
from moorings.core.ids import ResourceId
from moorings.core.marks import SOMEONE_ELSE
from moorings.engine.declarations import Container, Edit, Member, Rule
from moorings.engine.job import Job, Withheld
from moorings.engine.plan import Plan
from moorings.engine.runtime import Runtime
from moorings.engine.spec import Spec
from moorings.engine.view import View
from moorings.machines.steps import PatchTags

from .config import BackupsSettings

TAG, MARK = "backup", "moorings-backup"
BACKED_UP = Container(TAG, "VMs that it has tagged for backup")


class BackupsJob(Job[BackupsSettings, Vm | None]):
    def __init__(self, spec: Spec[BackupsSettings], settings: BackupsSettings, runtime: Runtime) -> None:
        super().__init__(spec, settings, runtime)
        assert settings.backups, "a job is built only while it is on"
        self._section = config = settings.backups
        self.rules = [Rule.of(self.name, config, settings, [BACKED_UP.key])]

    def survey(self, view: View) -> Iterable[ResourceId]:
        return [vm.id for vm in view.listed(Vm, self.config.scopes)]

    def observe(self, resource: ResourceId, view: View) -> Vm | None:
        return view.read(Vm, resource)

    def plan(self, observed: Vm | None, withheld: Withheld) -> Plan:
        if (vm := observed) is None:
            return []
        schedule = self._section.schedule if self._section.match.holds(vm) else None
        if vm.tags.get(TAG) == schedule:
            return []
        made_by = vm.tags.get(MARK, SOMEONE_ELSE) if TAG in vm.tags else None
        value = schedule and f"{vm.guid} {schedule}"
        edit = Edit(BACKED_UP, vm.id.key, value, made_by=made_by, source=vm.id, rules=[self.name])
        reason = f"Back up {vm.id.short} {schedule}." if schedule else f"Stop backing up {vm.id.short}."
        tags = {TAG: schedule or vm.tags[TAG], MARK: self.config.installation}
        operation: Literal["Merge", "Delete"] = "Merge" if schedule else "Delete"
        return [
            PatchTags(
                action="set-schedule",
                reason=reason,
                edits=[edit],
                resource=vm.id,
                operation=operation,
                tags=tags,
            )
        ]

    def members(self, view: View) -> Iterable[Member]:
        for vm in view.listed(Vm, self.config.scopes):
            if vm.tags.get(MARK) == self.config.installation:
                rules = [self.name] if self._section.match.holds(vm) else []
                yield Member(BACKED_UP, vm.id.key, vm.id, rules)


JOB = BackupsJob
