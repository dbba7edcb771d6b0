"""Lists a rule's candidates in order, and says what the listings show of each."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic, PublicIp
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.declarations import order_of
from moorings.engine.nodes import selects
from moorings.engine.view import View
from moorings.jobs.addresses import guards, preflight
from moorings.jobs.addresses.address import Address
from moorings.jobs.addresses.cache import Cache
from moorings.jobs.addresses.config import AddressesSettings, AddressRule
from moorings.jobs.addresses.entries import Sighting
from moorings.jobs.addresses.home import Home
from moorings.jobs.addresses.observed import Candidate, ObservedAddress
from moorings.kubernetes.nodes import Node, node_of
from moorings.machines.readiness import unready
from moorings.settings.match import Selectable

_MOST_READ_DIRECTLY = 20
"""Of more candidates than this, listings say which seem fit."""


def matches(rule: AddressRule, machine: Selectable, view: View) -> bool | None:
    """Whether the machine fits `match`, or else asks by its tag. To be a candidate it must also be at `Home`.

    None if that depends on a node that cannot be told now.
    """
    if rule.match and rule.needs_node:
        return selects(rule.match, machine, view.nodes())
    return rule.picks(machine)


def candidate_of(vm: Vm | None, view: View) -> Candidate | None:
    if vm is None:
        return None
    attachments = sorted(vm.attachments, key=lambda each: not each.primary)
    return Candidate(vm, [nic for each in attachments if (nic := view.read(Nic, each.nic))])


class Candidates:
    """Suggests holders from listings. Whatever it suggests is read directly before anything is written."""

    def __init__(self, rule: AddressRule, config: AddressesSettings, cache: Cache, view: View) -> None:
        self.rule = rule
        self.view = view
        self._config = config
        self._cache = cache

    @property
    def _listings(self) -> View:
        return self._cache.listings(self.view).view

    def _scopes(self) -> Sequence[ResourceId]:
        """A VM of another subscription cannot hold the address. Only a sweep looks for those, to say so."""
        config = self._config
        if not self.view.for_an_event:
            return config.scopes
        own = [each.subject for each in config.spelt_out if each.name == self.rule.name]
        subscriptions = {each.subscription for each in own or config.public_ip_scopes(self.rule)}
        return [each for each in config.scopes if each.subscription in subscriptions]

    def trouble(self) -> Trouble | None:
        """The error, if there is one, that may have kept some candidates out of `in_order`."""
        if self.rule.needs_node and isinstance(nodes := self.view.nodes(), Trouble):
            return nodes
        try:
            self._listings.all(Vm, self._scopes())
        except Trouble as trouble:
            return trouble
        return None

    def matching(self) -> list[ResourceId]:
        """The VMs that `matches` picks, wherever they are, the oldest first."""
        rule, view = self.rule, self.view

        def read() -> list[ResourceId]:
            listed = self._listings.listed(Vm, self._scopes())
            created = {vm.id: vm.created for vm in listed if matches(rule, vm, view) and not vm.tags.ignored}
            sightings = view.hints(Sighting).values()
            created |= {each.vm: each.created for each in sightings if rule.selector in each.selectors}
            return sorted(created, key=lambda vm: (order_of(created[vm]), vm.key))

        return view.once((Candidates, rule.name), read)

    def home(self, seen: ObservedAddress | None) -> Home:
        """Where the rule's tag counts. Only a single address with no `match` needs `seen`."""
        if self.rule.match:
            return Home()
        assert seen, "its home depends on where it is"
        if holder := seen.holder.id if seen.holder and guards.is_ours(seen) else seen.holding.vm:
            return Home.of_holders([holder])
        left_on = seen.nic.id if seen.nic and not seen.is_parked and guards.is_ours(seen) else None
        return Home.first(self.matching(), [left_on, seen.address.public_ip, seen.address.subnet])

    def in_order(self, home: Home) -> list[ResourceId]:
        """The candidates, the oldest first."""
        matching = self.matching()
        return self.view.once((Candidates, self.rule.name, home), lambda: list(filter(home.admits, matching)))

    def standbys(self, seen: ObservedAddress) -> list[ResourceId]:
        """The candidates that wait for this address."""
        return [vm for vm in self.in_order(self.home(seen)) if vm != seen.holder_id]

    def _listed_with_status(self, vm: ResourceId) -> Vm | None:
        """It takes one listing for the VM's whole subscription."""
        found = self._listings.read(Vm, vm)
        return found and replace(found, status=self._listings.status_of(found))

    def _recently_read(self, vm: ResourceId) -> Candidate | None:
        listings, sighting = self._cache.listings(self.view), self.view.hints(Sighting).get(vm.key)
        has_changed_since = sighting and sighting.seen_at >= listings.view.now
        if len(self.matching()) > _MOST_READ_DIRECTLY and not has_changed_since:
            return candidate_of(self._listed_with_status(vm), listings.view)
        key = vm, sighting.state if sighting else ""
        if key not in listings.candidates:
            listings.candidates[key] = candidate_of(self.view.vm_at_once(vm), self.view)
        return listings.candidates[key]

    def seems_fit(self, vm: ResourceId, address: Address, public_ip: PublicIp | None) -> Candidate | None:
        """None if a cached read rules the VM out. That saves reading a thousand unsuitable VMs each time."""
        known = self._recently_read(vm)
        if not known or guards.not_ready(known.vm, self.rule):
            return None
        return None if guards.misfits(address, public_ip, known, self.rule.displace) else known

    def seems_down(self, vm: ResourceId) -> bool:
        found = self._listed_with_status(vm)
        return bool(found and found.is_down)

    def why_unready(self, vm: Vm, view: View) -> str:
        node = node_of(vm.id, view.nodes()) if self.rule.needs_node else None
        found = unready(vm, self._config, view, node if isinstance(node, Node) else None)
        return found.why if found else ""

    def seems_unready(self, vm: ResourceId) -> bool:
        found = self._listings.read(Vm, vm)
        return not found or bool(self.why_unready(found, self._listings))

    def seems_shut_out(self, vm: ResourceId, address: Address, public_ip: PublicIp | None) -> bool:
        """Whether no traffic to the public IP could reach the VM."""
        listings = self._listings
        with suppress(Trouble):
            candidate = candidate_of(listings.read(Vm, vm), listings) if public_ip else None
            nic = guards.nic_for(address, candidate) if candidate else None
            return bool(nic and preflight.shut_out(public_ip, nic, listings))
        return False
