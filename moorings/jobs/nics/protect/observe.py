"""Reads what is needed to reconcile a NIC itself, as opposed to the VM that asks for it."""

from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic
from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.nics.claim.claimants import is_asked_for
from moorings.jobs.nics.config import NicsSettings
from moorings.jobs.nics.entries import Displaced, LastHolder, Reservation
from moorings.jobs.nics.observed import ObservedNic
from moorings.jobs.nics.protect.plan import secure
from moorings.jobs.nics.reading import read_public_ips


def observe_nic(resource: ResourceId, settings: NicsSettings, view: View) -> ObservedNic:
    # The claim is read before the NIC, so that a move that opens in between is not missed.
    claim = view.entry(Reservation, resource.key)
    nic, displaced = view.read(Nic, resource), view.entry(Displaced, resource.key)
    known = view.entry(LastHolder, resource.key)
    if nic and known and known.blueprint and known.blueprint.guid != nic.guid:
        nic = view.fetch(Nic, resource)  # A listing that lags must not raise the alarm.
    is_stable = nic and (known or nic.marked_stable) and resource.within(settings.nic_scopes)
    displacer = view.read(Vm, displaced.vm) if displaced else None
    config = settings.nics
    displacer_gone = bool(displaced and (not displacer or displacer.guid != displaced.vm_id))
    may_go = config and (
        config.displaced == "delete" and displacer_gone if displaced else config.reclaim is not None
    )
    return ObservedNic(
        id=resource,
        now=view.now,
        settings=settings,
        nic=nic,
        claim=claim,
        last_holder=known,
        public_ips=read_public_ips(view, nic, known) if nic and is_stable else {},
        holder=view.fetch(Vm, nic.vm)
        if nic and is_stable and nic.vm and nic.vm.is_a(ids.VM) and secure(nic, settings.installation, None)
        else None,
        displaced=displaced,
        displacer_gone=displacer_gone,
        asked_for=bool(may_go and nic and not nic.vm and is_asked_for(nic, settings, view)),
    )
