"""Finds the machines whose tags ask for stable NICs."""

from collections.abc import Iterable
from contextlib import suppress

from moorings.azure.models.base import Resource
from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic
from moorings.core.errors import Rejected
from moorings.core.ids import ResourceId
from moorings.core.recent import Recent
from moorings.engine.view import View
from moorings.jobs.nics.config import NicsSettings
from moorings.jobs.nics.entries import OpenAsk
from moorings.machines.asks import Ask, BadAsk, ask_of
from moorings.machines.readiness import lacks_a_nic


class Claimants:
    def __init__(self, config: NicsSettings) -> None:
        self._config = config
        self._unserved: dict[str, Recent[list[ResourceId]]] = {}

    def ask(self, machine: Resource) -> Ask | BadAsk | None:
        """What the machine's tags ask for.

        None if it is ignored or out of scope, or if the job is off. An open move is then undone, and no new
        one begins.
        """
        ask = ask_of(machine)
        return ask if ask and self.may_change(machine) else None

    def among(self, vms: Iterable[Vm]) -> list[tuple[Vm, Ask]]:
        return [(vm, ask) for vm in vms if isinstance(ask := self.ask(vm), Ask)]

    def may_change(self, machine: Resource) -> bool:
        return bool(self._config.nics) and machine.id.within(self._config.scopes) and not machine.tags.ignored

    def unserved(self, subscription: str, view: View) -> list[ResourceId]:
        """The VMs that do not have the NICs they ask for, from a listing up to five minutes old."""
        recent = self._unserved.setdefault(subscription, Recent())
        return recent.get(lambda: self._list_unserved(view.of_subscription(subscription)), view.now, 300)

    def _list_unserved(self, listed: View) -> list[ResourceId]:
        unserved = []
        for vm, _ in self.among(listed.listed(Vm, self._config.scopes if self._config.nics else ())):
            with suppress(Rejected):
                if lacks_a_nic(vm, self._config, listed):
                    unserved.append(vm.id)
        return unserved

    def is_asked_for(self, nic: Nic, view: View) -> bool:
        def asks() -> set[str]:
            claimants = self.among(view.thorough().all(Vm, self._config.scopes))
            keys = {each.key for _, ask in claimants for each in ask.named}
            return keys | {part for each in view.entries(OpenAsk).values() for part in each.ask.split(",")}

        return not view.once("asks", asks).isdisjoint({nic.id.key, Ask(set_name=nic.set_name).text} - {""})
