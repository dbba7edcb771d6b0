"""Decides whether a NIC is offered to the VMs that name it. Naming a NIC must not be enough to get it."""

from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic
from moorings.core import marks
from moorings.core.errors import Denied
from moorings.engine.plan import Refusal
from moorings.engine.view import View
from moorings.jobs.nics.config import NicsConfig
from moorings.jobs.nics.entries import LastHolder
from moorings.machines.asks import nics_asked_by


def is_offered(nic: Nic, known: LastHolder | None, config: NicsConfig) -> bool:
    """Whether the configuration or a mark offers the NIC, or a VM has held it as its stable NIC."""
    return config.offers_all or nic.marked_stable or bool(known and known.vm)


def read_offering_holder(nic: Nic, view: View) -> Vm | None:
    """The VM that holds the NIC, if it also asks for it. That offers the NIC before the journal says so."""
    try:
        holder = view.read(Vm, nic.vm) if nic.vm else None
    except Denied:
        return None
    return holder if holder and not holder.tags.ignored and nic.id in nics_asked_by(holder).named else None


def not_offered(vm: Vm, nic: Nic) -> Refusal:
    remedy = f"run `moorings nic adopt {nic.vm.short}`" if nic.vm else f"tag the NIC {marks.STABLE}=true"
    return Refusal(
        "nic-not-offered",
        f"{vm.id.name} asks for NIC {nic.id.short}, which nobody has offered as a stable NIC. Correct its "
        f"{marks.ASK_NIC} tag, or {remedy}.",
    )
