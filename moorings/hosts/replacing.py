"""What a pipeline does around the replacement of a VM: wait for the new one, and drain the old one."""

from collections.abc import Callable
from dataclasses import replace

from moorings.azure.models.balancers import Pool
from moorings.azure.models.compute import Vm
from moorings.core import marks
from moorings.core.errors import ConfigError, PolicyDenied, Rejected, Trouble
from moorings.core.ids import ResourceId
from moorings.engine.outcome import Outcome
from moorings.engine.pauses import refuse_during_a_pause
from moorings.engine.plan import Failure, Note, Refusal, Wait, Write
from moorings.hosts.oneshot import Moorings
from moorings.inspect.machine import (
    doomed_disks,
    last_ready_in,
    pools_that_feed,
    still_to_come,
    why_not_ready,
)
from moorings.machines.state import keys_of
from moorings.machines.steps import PatchTags, SetAdminState

_LONGEST_PAUSE = 10
"""Azure allows twelve reads of a VM in a minute, and the app needs some of those."""
_SERVES_TRAFFIC = ("pools", "machines", "addresses")
_LASTING = (Rejected.outcome_code, PolicyDenied.outcome_code)


def read_vm(moorings: Moorings, resource: ResourceId) -> Vm:
    vm = moorings.engine.runtime.view().fetch(Vm, resource)
    if not (vm and resource.within(moorings.config.scopes)):
        raise ConfigError(f"{resource.short} is no VM in the scope of the configuration.")
    if vm.tags.ignored:
        raise Rejected(f"{vm.id.name} is tagged {marks.IGNORE}, so Moorings does nothing to it.")
    return vm


def set_tag(moorings: Moorings, job: str, vm: Vm, key: str, value: str | None) -> None:
    """Sets or removes a tag by which the VM asks for something, and has the jobs act on that."""
    if vm.tags.get(key) != value:
        step = PatchTags(
            reason=f"Tag {vm.id.name} {key}={value}."
            if value
            else f"Remove the tag {key} from {vm.id.name}.",
            edits=(),
            resource=vm.id,
            operation="Merge" if value else "Delete",
            tags={key: value or vm.tags[key]},
        )
        _apply(moorings, job, vm.id, step)
    moorings.sync([vm.id])


def _apply(moorings: Moorings, job: str, vm: ResourceId, step: Write) -> None:
    runtime = moorings.engine.runtime
    if not runtime.dry_run:
        step.apply(runtime)
    runtime.report(replace(Outcome.of(job, vm, step), status="planned" if runtime.dry_run else "done"))


def wait(moorings: Moorings, machine: ResourceId, for_all: bool, timeout: float) -> Outcome:
    """Only reads. `for_all` also waits until the machine has all that its rules give it."""
    engine, config = moorings.engine, moorings.config

    def missing() -> list[str]:
        view = engine.runtime.view()
        why = why_not_ready(machine, config, view)
        to_come = still_to_come(machine, engine, config, view) if for_all else ()
        return [*([f"{machine.short} is not ready: {why}."] if why else []), *(x.reason for x in to_come)]

    if left := _until_none(moorings, "wait", machine, missing, timeout):
        return Outcome.of("wait", machine, Failure("timed-out", f"After {timeout:.0f} s: {' '.join(left)}"))
    has_all = ", and has all that its rules give it" if for_all else ""
    return Outcome.of("wait", machine, Note("ready", f"{machine.short} is ready{has_all}."))


def drain(moorings: Moorings, resource: ResourceId, force: bool, timeout: float) -> Outcome:
    runtime, vm = moorings.engine.runtime, read_vm(moorings, resource)
    refuse_during_a_pause(runtime, *_SERVES_TRAFFIC)
    force = force or vm.tags.drained_by_force
    if not force and (last := last_ready_in(vm, moorings.engine)):
        reasons = " ".join(each.reason.replace(" stays ", " would stay ", 1) for each in last)
        message = f"{resource.short} is not drained. {reasons} Wait for another, or add --force."
        return Outcome.of("drain", resource, Refusal("last-ready", message))
    began = runtime.clock.now()
    set_tag(moorings, "drain", vm, marks.DRAIN, "force" if force else "true")
    if runtime.dry_run:
        return Outcome.of("drain", resource, Note("drained", f"{resource.short} could be drained."))
    if verdict := _unfinished(moorings, resource, began + timeout - runtime.clock.now()):
        return verdict
    left = _what_is_left(moorings, vm)
    if left and not force:
        message = (
            f"{resource.short} cannot be deleted safely yet. {left} Change that yourself, or add --force."
        )
        return Outcome.of("drain", resource, Refusal("cannot-drain", message))
    if cached := max((spec.cached_for(moorings.config, vm) for spec in moorings.config.specs), default=0):
        message = f"Clients may have {resource.short} in their DNS caches for {cached:.0f} s more."
        runtime.report(Outcome.of("drain", resource, Wait("draining", message)))
        runtime.clock.sleep(cached)
    result = f"is drained as far as it can be. {left}" if left else "gets no new connections."
    return Outcome.of("drain", resource, Note("drained", f"{resource.short} {result}"))


def _what_is_left(moorings: Moorings, vm: Vm) -> str:
    """What would still be cut off or lost, were the VM deleted now."""
    view = moorings.engine.runtime.view()
    pools = [
        f"The pool {each.short} may still send it connections, since no rule put it there."
        for each in pools_that_feed(vm, moorings.config, view)
    ]
    addresses = [each.reason for each in moorings.engine.plan([vm.id], view) if each.code == "last-ready"]
    disks = [
        f"The disk {x.short} would be deleted with it." for x in doomed_disks(vm.id, moorings.config, view)
    ]
    return " ".join([*pools, *addresses, *disks])


def undo_drain(moorings: Moorings, resource: ResourceId, timeout: float) -> Outcome:
    refuse_during_a_pause(moorings.engine.runtime, *_SERVES_TRAFFIC)
    set_tag(moorings, "drain", read_vm(moorings, resource), marks.DRAIN, None)
    if not moorings.config.dry_run and (verdict := _unfinished(moorings, resource, timeout, undoing=True)):
        return verdict
    return Outcome.of("drain", resource, Note("drained", f"{resource.short} is no longer draining."))


def _unfinished(moorings: Moorings, vm: ResourceId, timeout: float, undoing: bool = False) -> Outcome | None:
    engine, refused = moorings.engine, list[Outcome]()

    def missing() -> list[str]:
        to_come = still_to_come(vm, engine, moorings.config, engine.runtime.view())
        outcomes = [
            each for each in to_come if each.job in ("", *_SERVES_TRAFFIC) and each.code != "not-ready"
        ]
        refused[:] = [each for each in outcomes if each.status == "refused"]
        for each in (x for x in outcomes if undoing and x.code == "admin-state-down"):
            _end_admin_state(moorings, vm, ResourceId(each.about[0]))
        # No app may be there to hear the events of another worker's writes.
        if any(each.status == "planned" for each in outcomes):
            done = (each for each in moorings.sync([vm]) if each.job in _SERVES_TRAFFIC)
            refused.extend(each for each in done if each.code in _LASTING)
        return [] if refused else [each.reason for each in outcomes]

    if left := _until_none(moorings, "drain", vm, missing, timeout):
        return Outcome.of("drain", vm, Failure("timed-out", f"The tag stays as it is now. {' '.join(left)}"))
    return refused[0] if refused else None


def _end_admin_state(moorings: Moorings, vm: ResourceId, pool_id: ResourceId) -> None:
    """The job ends only one that its own journal has. `--undo` ends any."""
    view = moorings.engine.runtime.view()
    if (pool := view.read(Pool, pool_id)) and not pool.busy and (machine := view.machine(vm)):
        step = SetAdminState(
            action="undrain",
            reason=f"Have the pool {pool_id.short} send {vm.short} new connections again.",
            edits=(),
            about=[pool_id],
            pool=pool,
            members=keys_of(view.nics_of(machine).values()),
            down=False,
        )
        _apply(moorings, "drain", vm, step)


def _until_none(
    moorings: Moorings, job: str, machine: ResourceId, missing: Callable[[], list[str]], timeout: float
) -> list[str]:
    """Returns what was still missing when the time was over."""
    runtime, pause = moorings.engine.runtime, 1.0
    deadline = runtime.clock.now() + timeout
    while True:
        try:
            left = missing()
        except Rejected:
            raise
        except Trouble as trouble:
            left = [str(trouble)]
        if not left or runtime.clock.now() >= deadline:
            return left
        runtime.report(Outcome.of(job, machine, Wait("not-ready", left[0])))
        runtime.clock.sleep(min(pause, deadline - runtime.clock.now()))
        pause = min(pause * 2, _LONGEST_PAUSE)
