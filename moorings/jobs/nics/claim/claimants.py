"""Finds the machines whose tags ask for stable NICs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from moorings.azure.models.base import Resource
from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic
from moorings.core.errors import Rejected
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.nics.config import NicsSettings
from moorings.jobs.nics.entries import OpenAsk
from moorings.machines.asks import Ask, BadAsk, ask_of
from moorings.machines.readiness import lacks_a_nic


def may_change(machine: Resource, settings: NicsSettings) -> bool:
    return bool(settings.nics) and machine.id.within(settings.scopes) and not machine.tags.ignored


def heeded_ask(machine: Resource, settings: NicsSettings) -> Ask | BadAsk | None:
    """What the machine's tags ask for.

    None if it is ignored or out of scope, or if the job is off. An open move is then undone, and no new one
    begins.
    """
    ask = ask_of(machine)
    return ask if ask and may_change(machine, settings) else None


def claimants(vms: Iterable[Vm], settings: NicsSettings) -> list[tuple[Vm, Ask]]:
    return [(vm, ask) for vm in vms if isinstance(ask := heeded_ask(vm, settings), Ask)]


def unserved(settings: NicsSettings, view: View) -> Iterator[ResourceId]:
    for vm, _ in claimants(view.listed(Vm, settings.scopes if settings.nics else ()), settings):
        with suppress(Rejected):
            if lacks_a_nic(vm, settings, view):
                yield vm.id


def is_asked_for(nic: Nic, settings: NicsSettings, view: View) -> bool:
    def asks() -> set[str]:
        found = claimants(view.thorough().all(Vm, settings.scopes), settings)
        keys = {each.key for _, ask in found for each in ask.named}
        return keys | {part for each in view.entries(OpenAsk).values() for part in each.ask.split(",")}

    return not view.once("asks", asks).isdisjoint({nic.id.key, Ask(set_name=nic.set_name).text} - {""})
