"""Deletes NICs under `reclaim` or `displaced: delete`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from moorings.azure.models.network import Nic
from moorings.core.marks import owner_of
from moorings.engine.declarations import Edit
from moorings.engine.plan import Effect, Note, Plan, Record
from moorings.engine.runtime import Runtime
from moorings.jobs.nics.entries import Displaced, LastHolder, Reservation
from moorings.jobs.nics.observed import ObservedNic
from moorings.jobs.nics.protect import memory
from moorings.jobs.nics.protect.memory import NICS
from moorings.journal import Change, Drop, Put
from moorings.machines.nics import DeleteNic

DELETER = "its deletion"
_DELETION_CLAIM_LASTS = 600


@dataclass(frozen=True, kw_only=True)
class _ReserveAndDelete(DeleteNic):
    claim: Reservation
    """Saved before the delete is sent, so that no move is opened for this NIC meanwhile."""
    also: Sequence[Change]

    def apply(self, runtime: Runtime) -> Sequence[Effect]:
        runtime.journal.save(self.claim, *self.also)
        return super().apply(runtime)


def plan_displaced(seen: ObservedNic, nic: Nic, displaced: Displaced) -> Plan:
    if nic.vm or nic.guid != displaced.guid or nic.marked_stable or seen.last_holder or seen.asked_for:
        return [Record(changes=[Drop(displaced)])]
    if seen.config.displaced != "delete" or not seen.displacer_gone:
        return []
    if _was_its_vms_own(nic, displaced):
        return _delete(seen, nic, f"it was displaced from {displaced.vm.name}, which is gone")
    message = (
        f"NIC {nic.id.short} is not deleted with {displaced.vm.name}: nothing shows that it was "
        "made for that VM. Delete it yourself if it was."
    )
    return [Note("displaced-kept", message)]


def _was_its_vms_own(nic: Nic, displaced: Displaced) -> bool:
    """A VM can be created on anyone's NIC, so having been on it proves nothing.

    Its owner may have said that it goes with the VM. Or it is as tools make one for a VM: beside it, named
    after it, and with no address that anyone chose.
    """
    vm, name = displaced.vm, nic.id.name.lower()
    is_named_after_it = name != vm.name.lower() and re.search(
        rf"(?<![a-z0-9]){re.escape(vm.name.lower())}([-_.]|(vm)?nic|$)", name
    )
    is_plain = nic.id.group_id == vm.group_id and not any(
        each.static for each in memory.own_configurations(nic)
    )
    return displaced.went_with_vm or bool(is_named_after_it and is_plain)


def plan_reclaim(seen: ObservedNic, nic: Nic, entry: LastHolder, after: float) -> Plan:
    if nic.vm or seen.asked_for:
        return memory.record(replace(entry, free_since=None), seen.last_holder)
    # If the ETag changed, a VM may have used the NIC between two sweeps. Restart the timer.
    if entry.free_since is None or entry.free_etag != nic.etag:
        return memory.record(replace(entry, free_since=seen.now, free_etag=nic.etag), seen.last_holder)
    if seen.now - entry.free_since < after:
        return memory.record(entry, seen.last_holder)
    return _delete(seen, nic, "Moorings owns it, and it has been free for longer than nics.reclaim")


def _delete(seen: ObservedNic, nic: Nic, why: str) -> Plan:
    version = seen.claim.version if seen.claim else None
    claim = Reservation(nic=nic.id, holder=DELETER, expires=seen.now + _DELETION_CLAIM_LASTS, version=version)
    # A displaced NIC has no ownership tag, and `displaced: delete` is what allows deleting it. The removal is
    # never held, because a direct read has shown that no VM has the NIC.
    made_by = owner_of(nic.tags, seen.settings.installation) or None
    edit = Edit(NICS, nic.id.key, None, made_by=made_by, exempt=True)
    reason = f"Delete NIC {nic.id.short} ({nic.main.ip}): {why}."
    if doomed := memory.doomed_public_ips(nic):
        reason += f" Its public IP {doomed} is set to be deleted with it."
    # Forget the NIC before deleting it. Otherwise a crash in between would make it look lost.
    forgotten = [Put(replace(seen.last_holder, blueprint=None))] if seen.last_holder else []
    return [_ReserveAndDelete(reason=reason, edits=[edit], nic=nic, claim=claim, also=forgotten)]
