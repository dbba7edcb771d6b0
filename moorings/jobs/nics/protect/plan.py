"""Keeps a stable NIC and its addresses from being lost, and plans a NIC that is reconciled by itself."""

from collections.abc import Sequence
from dataclasses import replace

from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic
from moorings.core.marks import owner_of
from moorings.engine.declarations import Container, Edit
from moorings.engine.plan import Decision, Plan, Record
from moorings.jobs.nics.entries import LastHolder
from moorings.jobs.nics.observed import ObservedNic
from moorings.jobs.nics.protect import memory
from moorings.jobs.nics.protect.reclaim import DELETER, plan_displaced, plan_reclaim
from moorings.journal import Drop, Entry
from moorings.machines.nics import change_nic, repair_nic, with_each
from moorings.machines.state import unchangeable
from moorings.machines.steps import SetAttachments


def make_static(nic: Nic, why: str, holder: Vm | None) -> list[Decision]:
    """A prefix is left dynamic, since Azure is not known to accept a static one. It stays with its NIC."""
    return change_nic(
        nic,
        with_each(nic, lambda each: replace(each, static=True) if each.ip and not each.is_prefix else each),
        holder,
        action="pin-ip",
        reason=f"Make the IP of NIC {nic.id.short}, {nic.main.ip}, static: {why}.",
        edits=[Edit(Container("static"), nic.id.key, nic.guid, made_by=None)],
    )


def keep_public_ips(nic: Nic, holder: Vm | None) -> list[Decision]:
    """Sets the NIC's public IPs to outlive it. Unlike a private IP, a public one cannot be had back."""
    return change_nic(
        nic,
        with_each(nic, lambda each: replace(each, deletes_public_ip=False)),
        holder,
        action="keep-public-ip",
        reason=f"Set deleteOption: Detach for the public IP {memory.doomed_public_ips(nic)} "
        f"on NIC {nic.id.short}, so that it is kept.",
        edits=[Edit(Container("publicIpDeleteOption"), nic.id.key, nic.guid, made_by=None)],
    )


def _is_written(nic: Nic, installation: str) -> bool:
    """Whether this job ever writes the NIC, and so may have left it failed."""
    if nic.owned:
        return owner_of(nic.tags, installation) == installation
    return any(each.public_ip for each in nic.configurations)


def make_ready(nic: Nic, installation: str, holder: Vm | None = None) -> list[Decision]:
    """What a stable NIC needs before a VM is stopped for it. Azure picks an IP only as it creates the NIC."""
    if not _is_written(nic, installation):
        return []
    return make_static(nic, "Moorings owns it", holder) if nic.owned else repair_nic(nic, holder)


def secure(nic: Nic, installation: str, holder: Vm | None) -> list[Decision]:
    """The next write that keeps a stable NIC's private and public IPs from being lost."""
    if not _is_written(nic, installation):
        return []
    return (nic.owned and make_ready(nic, installation, holder)) or keep_public_ips(nic, holder)


def keep_on_delete(vm: Vm, nics: Sequence[Nic]) -> list[Decision]:
    stable = {nic.id for nic in nics}
    doomed = [each for each in vm.attachments if each.delete_option == "Delete" and each.nic in stable]
    if not doomed or (vm.busy and not vm.deleting):
        return []
    names = ", ".join(each.nic.short for each in doomed)
    step = SetAttachments(
        action="keep-on-delete",
        reason=f"Set deleteOption: Detach for {names} on {vm.id.name}, so that the IP outlives the VM.",
        edits=[Edit(Container("deleteOption"), each.nic.key, "Detach", made_by=None) for each in doomed],
        vm=vm,
        attachments=[
            replace(each, delete_option="Detach") if each in doomed else each for each in vm.attachments
        ],
    )
    return [unchangeable(vm) or step]


def protections(vm: Vm, held: Sequence[Nic], installation: str) -> list[Decision]:
    """The writes that keep the VM's stable NICs, and their IPs, from going with it."""
    return [*keep_on_delete(vm, held), *(step for nic in held for step in secure(nic, installation, vm))]


def plan_nic(seen: ObservedNic) -> Plan:
    settings, installation = seen.settings, seen.settings.installation
    in_reach = seen.id.within(settings.reach if seen.displaced else settings.nic_scopes)
    nic, claim, known = seen.nic, seen.claim, seen.last_holder
    is_spent = claim and claim.expires is not None and (nic is None or nic.vm or not claim.binds(seen.now))
    spent = claim if is_spent else None
    if nic is None and known and known.blueprint and in_reach:
        return [*_forget(spent, seen.displaced), memory.deleted(seen.id, known.blueprint)]
    if nic is None:
        return _forget(spent, known, seen.displaced)
    if spent:
        return _forget(spent)
    if not in_reach or nic.busy:
        return []
    if nic.tags.ignored:
        # The NIC is tagged to be ignored, so forget what it has. Deleting it will then raise no alert.
        return memory.record(replace(known, blueprint=None), known) if known else []
    recalled = memory.Recalled(nic, known, seen.public_ips)
    if alarms := recalled.alarms:
        return alarms
    if claim and claim.holder != DELETER:
        return []
    if seen.displaced:
        return plan_displaced(seen, nic, seen.displaced)
    if nic.service or not (known or nic.marked_stable):
        return []
    entry = (known or LastHolder(nic=nic.id)) if claim else recalled.entry
    if writes := secure(nic, installation, seen.holder):
        return [*memory.record(entry, known), *writes]
    if owner_of(nic.tags, installation) == installation and seen.config.reclaim is not None:
        return plan_reclaim(seen, nic, entry, seen.config.reclaim)
    return memory.record(entry, known)


def _forget(*entries: Entry | None) -> list[Decision]:
    changes = [Drop(entry) for entry in entries if entry]
    return [Record(changes=changes)] if changes else []
