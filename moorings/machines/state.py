"""What a machine's state allows, what it is known by, and its place in a line."""

from collections.abc import Collection, Mapping

from moorings.azure.models.compute import Machine, Vm
from moorings.azure.models.network import Nic
from moorings.core.ids import ResourceId
from moorings.engine.declarations import order_of
from moorings.engine.plan import Wait
from moorings.machines.asks import nics_asked_by

_CENTURIES = 10**11


def serving_nic(machine: Machine, nics: Mapping[ResourceId, Nic]) -> Nic | None:
    """The machine's stable NIC if it has one, since that is the address it is known by; else its primary."""
    if len(machine.attachments) == 1:
        return nics.get(machine.attachments[0].nic)
    ask = nics_asked_by(machine)
    primary_first = sorted(machine.attachments, key=lambda each: not each.primary)
    stable = (nic for each in primary_first if (nic := nics.get(each.nic)) and ask.covers(nic))
    return next(stable, nics.get(machine.primary_nic) if machine.primary_nic else None)


def turn_of(vm: Vm) -> str:
    """Its place in a line for a NIC or a disk: the oldest first, and those that are draining last."""
    return order_of((vm.created or 0) + _CENTURIES * vm.tags.draining)


def keys_of(nics: Collection[Nic]) -> set[str]:
    """All that a machine with these NICs may be in a pool as."""
    return {key for nic in nics for key in (nic.id.key, *(each.ip for each in nic.configurations))}


def unchangeable(machine: Machine) -> Wait | None:
    """Waits while Azure would refuse a change to the machine or its NICs, or accept it and then fail it."""
    name = machine.id.short
    if machine.deleting:
        return Wait("vm-deleting", f"{name} is being deleted, so it is left as it is until it is gone.")
    if isinstance(machine, Vm) and machine.hibernated:
        return Wait(
            "vm-hibernated", f"{name} is hibernated, so its NICs and disks cannot change until it is resumed."
        )
    return None
