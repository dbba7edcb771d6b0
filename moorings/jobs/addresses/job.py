"""The job, as the engine sees it."""

from collections.abc import Iterator
from contextlib import suppress

from moorings.azure.models.compute import ScaleSet, Vm
from moorings.core import ids
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.core.wording import first_few
from moorings.engine.declarations import Member, Rule
from moorings.engine.explanation import Remark
from moorings.engine.job import Inventory, Job, Withheld
from moorings.engine.nodes import about_nodes, has_lost_its_node, nodes_for
from moorings.engine.plan import Note, Plan, Refusal, Step, Verdict, concerning
from moorings.engine.runtime import Runtime
from moorings.engine.spec import Spec
from moorings.engine.view import View
from moorings.jobs.addresses import guards, inventory
from moorings.jobs.addresses.cache import Cache
from moorings.jobs.addresses.candidates import Candidates, candidate_of
from moorings.jobs.addresses.config import AddressesSettings, AddressRule
from moorings.jobs.addresses.entries import HandOver, Holding, Sighting
from moorings.jobs.addresses.explain import Explainer
from moorings.jobs.addresses.hand_over import HandOverPlanner, plan_cannot_begin
from moorings.jobs.addresses.home import Home
from moorings.jobs.addresses.observe import Observer
from moorings.jobs.addresses.observed import (
    CannotBegin,
    Observed,
    ObservedAddress,
    ObservedBystander,
    ObservedHandOver,
    Whereabouts,
)
from moorings.jobs.addresses.plan import plan_address, plan_bystander, plan_unconfigured
from moorings.jobs.addresses.sets import SetCandidates
from moorings.jobs.addresses.steps import IN_USE, Open, container_of, rule_name
from moorings.jobs.addresses.verdicts import none_left, with_reasons

_MOST_NAMED = 5


class AddressesJob(Job[AddressesSettings, Observed]):
    """What is reconciled is the address. An event about a VM or a NIC only wakes the addresses it concerns.

    With no `addresses` section, this still finishes open hand-overs.
    """

    chooses_once = True
    outage = HandOver
    possible_outage = Holding

    def __init__(self, spec: Spec[AddressesSettings], config: AddressesSettings, runtime: Runtime) -> None:
        super().__init__(spec, config, runtime)
        self._cache = Cache()
        # With no `match`, only a VM that asks for the address by name can get it.
        self.rules = [
            Rule.of(rule_name(rule), rule, config, [container_of(rule).key], rule.retired or not rule.match)
            for rule in config.addresses
        ]

    def _observer(self, view: View) -> Observer:
        return Observer(self.config, view, self._cache)

    def handles(self, resource: ResourceId) -> bool:
        if resource.is_a(ids.VM, ids.SCALE_SET, ids.INSTANCE):
            return bool(self.config.addresses) and resource.within(self.config.scopes)
        return resource.is_a(ids.NIC, ids.PUBLIC_IP)

    def survey(self, view: View) -> Iterator[ResourceId | Verdict]:
        yield from (each.subject for each in view.entries(HandOver).values())
        if not self.config.addresses:
            return
        self._cache.listings(view)  # For the requests that this sweep queues.
        yield from (address.subject for address in self._observer(view).configured())
        yield from (each.subject for each in view.entries(Holding).values())
        lapsed = (each.vm for each in view.entries(Sighting).values() if each.lapses < view.now)
        yield from filter(self.handles, lapsed)
        yield from (each.id for each in view.listed(ScaleSet, self.config.scopes) if each.uniform)
        yield from about_nodes(nodes_for(self, view), self.config.scopes, view)
        for rule in self.config.addresses:
            yield from _about(rule, self._observer(view))

    def observe(self, resource: ResourceId, view: View) -> Observed:
        return self._observer(view).observe(resource)

    def plan(self, observed: Observed, withheld: Withheld) -> Plan:
        match observed:
            case ObservedAddress():
                return concerning([observed.address.public_ip], plan_address(observed))
            case Whereabouts():
                return concerning([observed.address.public_ip], plan_unconfigured(observed))
            case ObservedHandOver(hand_over=hand_over):
                return concerning(hand_over.concerns, HandOverPlanner(observed, self.config).plan(hand_over))
            case CannotBegin():
                return plan_cannot_begin(observed)
            case ObservedBystander():
                return plan_bystander(observed)
            case Verdict():
                return [observed]

    def expect(self, step: Step) -> None:
        if isinstance(step, Open) and (pairing := self._cache.pairings[step.hand_over.address.name].last):
            pairing.meant_for.pop(step.hand_over.subject, None)

    def can_explain(self, resource: ResourceId) -> bool:
        return resource.is_a(ids.VM) or self.handles(resource)

    def explain(self, resource: ResourceId, view: View) -> Iterator[Remark | Verdict]:
        return Explainer(self._observer(view)).resource(resource)

    def resources_called(self, name: str, view: View) -> list[ResourceId] | None:
        if not (rules := self.config.rules_called(name)):
            return None
        observer = self._observer(view.by_page())
        return sorted(address.subject for rule in rules for address in observer.addresses_of(rule))

    def explain_name(self, name: str, view: View) -> Iterator[Remark | Verdict]:
        observer = self._observer(view.by_page())
        for rule in self.config.rules_called(name):
            yield from Explainer(observer).rule(rule)
            yield from _about(rule, observer)

    def members(self, view: View) -> Iterator[Member]:
        observer = self._observer(view)
        for seen in map(observer.with_holder, observer.configured()):
            rule, key = seen.rule, seen.address.subject.key
            if not (seen.holder and guards.is_ours(seen)) or seen.holder.deleting or rule.retired:
                continue
            # A holder whose own tags have changed stays, unless its plan finds a successor.
            is_dropped = seen.holder_matches is False and seen.match_was_edited
            rules = [rule_name(rule)] if seen.holder_matches else [] if is_dropped else None
            is_nodeless = rule.needs_node and has_lost_its_node(seen.holder.id, view.nodes())
            for container in (container_of(rule), IN_USE):
                yield Member(container, key, seen.holder.id, rules, lost_its_node=is_nodeless)

    def inventory(self, view: View) -> Inventory:
        return inventory.tables(self._observer(view))


def _about(rule: AddressRule, observer: Observer) -> Iterator[Verdict]:
    """What concerns the rule as a whole, and so is in no address's plan."""
    if rule.retired:
        return
    candidates = observer.candidates(rule)
    if isinstance(candidates, SetCandidates):
        yield from _about_set(candidates)
        yield from _about_outsiders(candidates, candidates.home(None))
        return
    # The address's own plan meets the same trouble, and reports it.
    with suppress(Trouble):
        seen = observer.with_holder(observer.config.single_addresses[rule.name])
        yield from _about_standbys(candidates, seen)
        yield from _about_outsiders(candidates, candidates.home(seen))


def _about_standbys(candidates: Candidates, seen: ObservedAddress) -> Iterator[Verdict]:
    """A standby that cannot take over should be known before it is needed. This reads only listings."""
    if not (seen.nic and seen.holder_matches):
        return
    view, unfit, not_forwarding = candidates.view, {}, []
    for standby in filter(None, (candidate_of(view.read(Vm, vm), view) for vm in candidates.standbys(seen))):
        nic = guards.nic_for(seen.address, standby)
        if reasons := guards.misfits(seen.address, seen.public_ip, standby, seen.rule.displace):
            unfit[standby.vm.id] = reasons
        elif nic and seen.nic.ip_forwarding and not nic.ip_forwarding:
            not_forwarding.append(nic.id.short)
    if not_forwarding:
        message = (
            f"The address {seen.address} is on {seen.place}, which forwards IP. After a failover, traffic "
            "that is routed through it would be dropped. Turn IP forwarding on for NIC "
            f"{first_few(not_forwarding, _MOST_NAMED)}."
        )
        yield Note("standby-not-forwarding", message)
    if unfit:
        yield Note("standby-unfit", f"The address {seen.address} could not go to {with_reasons(unfit)}.")


def _about_outsiders(candidates: Candidates, home: Home) -> Iterator[Verdict]:
    rule = candidates.rule
    if outsiders := [vm for vm in candidates.matching() if not home.admits(vm)]:
        names = first_few([vm.short for vm in outsiders], _MOST_NAMED)
        ending = "." if rule.is_set else ", or hand it over with `moorings address move`."
        message = (
            f"The address {rule.name} is not for {names}: {home}. To allow that, give it a `match`{ending}"
        )
        verdict, code = (Refusal, "several-groups") if home.rivals else (Note, "other-group")
        yield verdict(code, message, facts={"address": rule.name}, about=outsiders)


def _about_set(candidates: SetCandidates) -> Iterator[Verdict]:
    rule, count = candidates.rule, len(candidates.members())
    if not count and not candidates.view.skipped:
        message = f"The `publicIps` of {rule.name} picks no public IP. Create some, or correct it."
        yield Refusal("nothing-matches", message)
    elif count and (unserved := candidates.pairing().unserved):
        yield none_left(rule, count, list(unserved))


JOB = AddressesJob
