"""What `moorings explain` says about addresses: of a machine, a NIC, a public IP, or an address itself."""

from collections.abc import Iterator

from moorings.azure.models.base import Resource
from moorings.azure.models.compute import ScaleSet, Vm
from moorings.azure.models.network import PublicIp
from moorings.core import ids, marks
from moorings.core.ids import ResourceId
from moorings.core.spelling import misspelt_tags, slip_between
from moorings.core.wording import first_few
from moorings.engine.explanation import Detail, Held, NearMiss, Remark, RuleCheck
from moorings.engine.mismatches import check_rule
from moorings.engine.plan import Verdict
from moorings.jobs.addresses import guards, verdicts
from moorings.jobs.addresses.address import Address
from moorings.jobs.addresses.candidates import matches
from moorings.jobs.addresses.config import AddressRule, addresses_asked_by
from moorings.jobs.addresses.entries import HandOver
from moorings.jobs.addresses.home import Home
from moorings.jobs.addresses.observe import Observer
from moorings.jobs.addresses.observed import ObservedAddress
from moorings.kubernetes.nodes import Nodes

_MOST_NAMED = 10


class Explainer:
    def __init__(self, observer: Observer) -> None:
        self._config = observer.config
        self._observer = observer
        self._view = observer.view

    def resource(self, resource: ResourceId) -> Iterator[Remark | Verdict]:
        view = self._view
        if not self._config.addresses:
            return
        if resource.is_a(ids.PUBLIC_IP):
            yield from self._public_ip(resource)
        elif resource.is_a(ids.NIC):
            yield from self._nic(resource)
        elif (
            machine := view.read(ScaleSet, resource)
            if resource.is_a(ids.SCALE_SET)
            else view.machine(resource)
        ):
            yield from self._machine(machine)

    def rule(self, rule: AddressRule) -> Iterator[Remark]:
        """Where the address is, who its candidates are, and who nearly is one."""
        view = self._view
        if rule.retired:
            yield Detail(f"{self._name_of(rule)} is retired.")
        for seen in self._whereabouts(rule):
            yield from self._where(seen)
        candidates = self._observer.candidates(rule).in_order(self._home(rule))
        names = first_few([vm.short for vm in candidates], _MOST_NAMED)
        yield Detail(f"Its candidates, oldest first: {names}." if names else "It has no candidates.")
        left_out: list[NearMiss] = []
        for vm in view.listed(Vm, self._config.scopes):
            if not self._is_candidate(rule, vm):
                misses = (each for each in self._candidacy(rule, vm) if isinstance(each, NearMiss))
                left_out += [NearMiss(f"{vm.id.short}: {each.text}") for each in misses]
                left_out += (
                    NearMiss(f"{vm.id.short} has the tag {key!r}. Did you mean {meant}?")
                    for key, meant in misspelt_tags(vm.tags, on_a_machine=True).items()
                    if meant == marks.ASK_ADDRESS and not rule.match
                )
            elif vm.tags.ignored:
                left_out.append(
                    NearMiss(f"{vm.id.short} would be a candidate, but is tagged {marks.IGNORE}.")
                )
        yield from left_out[:_MOST_NAMED]

    def _home(self, rule: AddressRule) -> Home:
        def read() -> Home:
            seen = None if rule.match or rule.is_set else next(self._whereabouts(rule))
            return self._observer.candidates(rule).home(seen)

        return self._view.once((Explainer, rule.name), read)

    def _is_candidate(self, rule: AddressRule, machine: Resource) -> bool | None:
        return matches(rule, machine, self._view) and self._home(rule).admits(machine.id)

    def _name_of(self, rule: AddressRule) -> str:
        return f"addresses[{self._config.addresses.index(rule)}]"

    def _whereabouts(self, rule: AddressRule) -> Iterator[ObservedAddress]:
        observer = self._observer.by_page() if rule.is_set else self._observer
        return map(observer.with_holder, observer.addresses_of(rule))

    def _where(self, seen: ObservedAddress) -> Iterator[Detail]:
        address = seen.address
        if hand_over := self._view.entry(HandOver, address.subject.key):
            yield Detail(f"The address {address} is being handed over, in the phase {hand_over.phase}.")
        elif not seen.place:
            yield Detail(f"The address {address} is on no NIC.")
        elif seen.is_parked:
            yield Detail(f"The address {address} is parked on {seen.place}.")
        else:
            by_whom = "" if guards.is_ours(seen) else ", where someone else put it"
            yield Detail(f"The address {address} is on {seen.place}{by_whom}.")

    def _candidacy(self, rule: AddressRule, machine: Resource) -> Iterator[Remark]:
        name, tags = self._name_of(rule), machine.tags
        purpose = f"be a candidate for the address {rule.name}"
        if rule.retired:
            yield RuleCheck(name, purpose, False, ["the rule is retired"])
            return
        is_candidate = self._is_candidate(rule, machine)
        if rule.match:
            nodes = self._view.nodes() if rule.needs_node else Nodes({}, {})
            yield from check_rule(name, purpose, is_candidate, rule.match, machine, nodes)
            if not is_candidate and rule.is_asked_for_by(machine):
                yield NearMiss(f"{name} has a `match`, so the tag {marks.ASK_ADDRESS} does not count for it.")
        elif is_candidate:
            yield RuleCheck(name, purpose, True)
        elif rule.is_asked_for_by(machine):
            yield RuleCheck(name, purpose, False, [f"its tag does not count in {machine.id.group}"])
            yield NearMiss(f"It asks for the address {rule.name}, but {self._home(rule)}.")
        elif marks.ASK_ADDRESS in tags:
            why_not = (
                f"its tag {marks.ASK_ADDRESS} is {tags[marks.ASK_ADDRESS]!r}, which does not list {rule.name}"
            )
            yield RuleCheck(name, purpose, False, [why_not])
            for each in addresses_asked_by(machine).difference(
                x for known in self._config.addresses for x in (known.name, known.group)
            ):
                if slip := slip_between(each, rule.name):
                    yield NearMiss(
                        f"It asks for {each!r}, and the address is {rule.name!r}. They differ in {slip}."
                    )
        else:
            yield RuleCheck(name, purpose, False, [f"it has no tag {marks.ASK_ADDRESS}"])

    def _machine(self, machine: Resource) -> Iterator[Remark | Verdict]:
        for rule in self._config.addresses:
            yield from self._candidacy(rule, machine)
        if not isinstance(machine, Vm):
            return
        for rule in self._config.addresses:
            everywhere = list(self._whereabouts(rule))
            held = [each for each in everywhere if each.holder_id == machine.id and guards.is_ours(each)]
            yield from (Held(f"the address {each.address}") for each in held)
            if held or rule.retired or machine.tags.ignored or not self._is_candidate(rule, machine):
                continue
            if not rule.is_set:
                yield from self._where(everywhere[0])
                if everywhere[0].holder_matches:
                    leaves = "deleted" if rule.failover == "deleted" else "stopped or deleted"
                    yield Detail(f"It is a standby for {rule.name}, which moves when its holder is {leaves}.")
            elif machine.id in self._observer.of_set(rule).pairing().unserved:
                yield verdicts.none_left(rule, len(everywhere), [machine.id])

    def _nic(self, nic_id: ResourceId) -> Iterator[Remark]:
        for rule in self._config.addresses:
            for seen in self._whereabouts(rule):
                if seen.address.parking == nic_id:
                    yield RuleCheck(self._name_of(rule), f"park the address {rule.name} on it", True)
                    yield from self._where(seen)
                if seen.nic and seen.nic.id == nic_id and guards.is_ours(seen):
                    yield Held(f"the address {seen.address}")

    def _public_ip(self, resource: ResourceId) -> Iterator[Remark]:
        public_ip = self._view.read(PublicIp, resource)
        its_set = self._config.set_of(public_ip) if public_ip else None
        for rule in self._config.addresses:
            name, single = self._name_of(rule), self._config.single_addresses.get(rule.name)
            purpose = f"be {'the' if single else 'a'} public IP of {rule.name}"
            address = Address.of_public_ip(rule.name, resource) if its_set is rule else single
            if address and address.public_ip == resource:
                yield RuleCheck(name, purpose, True)
                yield from self._where(self._observer.with_holder(address))
            elif single and single.public_ip:
                yield RuleCheck(name, purpose, False, [f"it names {single.public_ip.short}"])
            elif public_ip and rule.public_ips and rule.public_ips.holds(public_ip):
                why_not = "it is exempt, outside the scope, or taken by another address"
                yield RuleCheck(name, purpose, False, [why_not])
            elif public_ip and rule.public_ips:
                yield from check_rule(name, purpose, False, rule.public_ips, public_ip)
