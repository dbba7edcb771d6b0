"""Plans `moorings nic adopt`: the NIC that a VM has becomes its stable NIC, with no restart."""

from collections.abc import Iterator

from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic
from moorings.core import marks
from moorings.core.marks import owner_of
from moorings.engine.declarations import Container, Edit
from moorings.engine.plan import Decision, Note, Plan, Refusal, Step, Wait
from moorings.jobs.nics.observed import ObservedVm
from moorings.jobs.nics.protect import memory
from moorings.jobs.nics.protect.plan import keep_on_delete, keep_public_ips, make_static
from moorings.machines.steps import PatchTags

_TAGS = Container("tags")


def plan_adoption(seen: ObservedVm) -> Plan:
    """Plans the adoption.

    The VM's tag is written last, so that an interrupted run leaves no unprotected VM tagged.
    """
    vm = seen.vm
    if vm is None:
        return [Refusal("cannot-adopt", f"The VM {seen.id.short} does not exist.")]
    nics = seen.held if seen.asked else [nic for nic in seen.nics.values() if nic.id == vm.primary_nic]
    if obstacles := list(_obstacles(vm, nics, seen)):
        return [Refusal("cannot-adopt", f"{vm.id.name} cannot be adopted: {'; '.join(obstacles)}.")]
    if busy := next((each for each in (vm, *nics) if each.busy), None):
        return [Wait("vm-busy", f"{busy.id.name} waits for Azure to finish changing it ({busy.state}).", 5)]
    writes = keep_on_delete(vm, nics)
    records: list[Step] = []
    results: list[Decision] = []
    for nic in nics:
        writes += [*_retag(nic), *make_static(nic, "it is adopted", vm), *keep_public_ips(nic, vm)]
        recalled = seen.recall(nic)
        records += memory.record(recalled.entry.held_by(vm.id, vm.zone), recalled.known)
        has = f"{vm.id.name} has the stable NIC {nic.id.short}, with {recalled.contents}."
        results += recalled.alarms or [Note("nic-stable", has)]
    tag = [] if seen.asked else [_ask_for(vm, nics[0])]
    return [*writes, *records, *(tag if writes or tag else [*results, *_left_out(vm, nics)])]


def _obstacles(vm: Vm, nics: list[Nic], seen: ObservedVm) -> Iterator[str]:
    installation = seen.settings.installation
    if vm.hibernated:
        yield "it is hibernated, so resume it first"
    if vm.deleting:
        yield "it is being deleted"
    elif seen.move:
        yield "it is being moved to another NIC"
    elif not nics or not seen.is_served:
        yield (
            f"it asks for a NIC that it does not have, so remove its {marks.ASK_NIC} or {marks.ASK_SET} tag"
            if seen.asked
            else "its NIC does not exist"
        )
    if not seen.asked and marks.ASK_NIC not in vm.tags and len(vm.tags) >= marks.MAX_TAGS:
        yield f"it has {marks.MAX_TAGS} tags, and needs room for one more"
    for each in (vm, *nics):
        if each.tags.ignored:
            yield f"{each.id.short} is tagged {marks.IGNORE}"
    for nic in nics:
        if marks.STABLE not in nic.tags and len(nic.tags) >= marks.MAX_TAGS:
            yield f"NIC {nic.id.short} has {marks.MAX_TAGS} tags, and needs room for one more"
        for public_ip in seen.public_ips.values():
            if public_ip.nic == nic.id and not (public_ip.static or seen.config.allows_losing("publicIp")):
                yield (
                    f"its public IP {public_ip.id.short} is dynamic and would lose its address with the VM, "
                    "so make that static first, or add publicIp to nics.allowLosing"
                )
        if not nic.id.within(seen.config.groups_for(vm.id)):
            yield f"its NIC is in the group {nic.id.group}, so add that to nics.from"
        if nic.owned and (owner := owner_of(nic.tags, installation)) != installation:
            yield f"NIC {nic.id.short} belongs to the installation {owner!r}"


def _retag(nic: Nic) -> Iterator[PatchTags]:
    # A tag, because the journal of this command may not be the one that later moves the replacement.
    if not nic.tags.offered_as_stable:
        yield PatchTags(
            reason=f"Tag NIC {nic.id.short} with {marks.STABLE}=true, so that a replacement may have it.",
            edits=[Edit(_TAGS, f"{nic.id.key} {marks.STABLE}", nic.guid, made_by=None)],
            resource=nic.id,
            tags={marks.STABLE: "true"},
        )
    if nic.owned:
        yield PatchTags(
            reason=f"Remove the tag {marks.OWNED} from NIC {nic.id.short}, so that it is never reclaimed.",
            edits=[Edit(_TAGS, f"{nic.id.key} {marks.OWNED}", None, made_by=None, exempt=True)],
            resource=nic.id,
            operation="Delete",
            tags={marks.OWNED: nic.tags[marks.OWNED]},
        )


def _ask_for(vm: Vm, nic: Nic) -> PatchTags:
    name = nic.id.name if nic.id.group_id == vm.id.group_id else nic.id.short
    return PatchTags(
        reason=f"Tag {vm.id.name} with {marks.ASK_NIC}={name}. Give its replacement the same tag.",
        edits=[Edit(_TAGS, f"{vm.id.key} {marks.ASK_NIC}", name, made_by=None)],
        resource=vm.id,
        tags={marks.ASK_NIC: name},
    )


def _left_out(vm: Vm, nics: list[Nic]) -> list[Note]:
    others = ", ".join(each.short for each in vm.nics if each not in {nic.id for nic in nics})
    message = f"{vm.id.name} also has {others}. To keep those too, list them in its {marks.ASK_NIC} tag."
    return [Note("nic-not-adopted", message)] if others else []
