"""Reads an address, or a resource whose changes may affect one."""

from collections.abc import Iterator
from dataclasses import replace

from moorings.azure.models.compute import Instance, ScaleSet, Vm
from moorings.azure.models.network import Nic, PublicIp
from moorings.core import ids, marks
from moorings.core.errors import Rejected, Trouble
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.addresses import guards, preflight
from moorings.jobs.addresses.address import Address
from moorings.jobs.addresses.candidates import Candidates, matches, member_of
from moorings.jobs.addresses.choice import choose
from moorings.jobs.addresses.config import AddressesSettings, AddressRule
from moorings.jobs.addresses.downtime import why_down
from moorings.jobs.addresses.entries import SIGHTING_LASTS, HandOver, Holding, Sighting
from moorings.jobs.addresses.groups import with_group
from moorings.jobs.addresses.locate import locate, parking_space
from moorings.jobs.addresses.models import Subnet
from moorings.jobs.addresses.observe_hand_over import observe_hand_over
from moorings.jobs.addresses.observed import (
    Observed,
    ObservedAddress,
    ObservedBystander,
    ObservedUniform,
)
from moorings.jobs.addresses.pairing import Pairings
from moorings.jobs.addresses.setbacks import Setbacks
from moorings.machines import obstacles


def _namesakes(address: Address, view: View) -> list[Holding]:
    """The journal's entries for the same private IP under other names, as after a rename."""
    holdings = view.hints(Holding).values() if address.ip else ()
    same = (
        each for each in holdings if (each.address.ip, each.address.subnet) == (address.ip, address.subnet)
    )
    others = (each for each in same if each.address.subject != address.subject)
    return sorted(others, key=lambda each: each.nic is None)


def _first_holding(address: Address, view: View) -> Holding:
    """The entry for an address that has none yet. A renamed address takes over its old entry."""
    if before := _namesakes(address, view):
        return replace(
            before[0], address=replace(address, public_ip=before[0].address.public_ip), version=None
        )
    # Record a pair's public IP only once it has been seen together with the private IP.
    return Holding(address=replace(address, public_ip=None) if address.ip else address)


class Observer:
    def __init__(self, config: AddressesSettings) -> None:
        self._config = config
        self.candidates = Candidates(config)
        self.pairings = Pairings(self.candidates)
        self._singles = {address.subject: (address, rule) for address, rule in config.spelt_out}

    def observe(self, resource: ResourceId, view: View) -> Observed:
        if resource.is_a(ids.VM):
            return self._vm(resource, view)
        if resource.is_a(ids.SCALE_SET, ids.INSTANCE):
            return self._uniform(resource, view)
        if hand_over := view.entry(HandOver, resource.key):
            return observe_hand_over(hand_over, self._config, view)
        if not self._config.addresses:
            return ObservedBystander()
        if found := self.address_at(resource, view):
            return self.address(*found, view)
        if holding := view.entry(Holding, resource.key):
            renamed = any(each.address.subject in self._singles for each in _namesakes(holding.address, view))
            return replace(self.whereabouts(holding.address, None, view), renamed=renamed)
        paired = [each.subject for each, _ in self._singles.values() if each.public_ip == resource]
        held = [
            each.address.subject
            for each in view.hints(Holding).values()
            if resource in (each.nic, each.taken_by)
        ]
        return ObservedBystander(addresses=[*paired, *held])

    def configured(self, view: View) -> Iterator[tuple[Address, AddressRule]]:
        """Every configured address. Each of a set counts as one."""
        return (
            (address, rule) for rule in self._config.addresses for address in self.addresses_of(rule, view)
        )

    def addresses_of(self, rule: AddressRule, view: View) -> list[Address]:
        if not rule.is_set:
            return [self._config.single_addresses[rule.name]]
        return [member.address for _, member in sorted(self.candidates.members(rule, view).items())]

    def address_at(self, resource: ResourceId, view: View) -> tuple[Address, AddressRule] | None:
        if resource in self._singles:
            return self._singles[resource]
        scopes = [scope for rule in self._config.addresses for scope in self._config.public_ip_scopes(rule)]
        if resource.is_a(ids.PUBLIC_IP) and resource.within(scopes):
            public_ip = self._public_ip(resource, view)
            if public_ip and (rule := self.candidates.set_of(public_ip)):
                return member_of(rule, resource), rule
        return None

    def _public_ip(self, public_ip: ResourceId | None, view: View) -> PublicIp | None:
        if public_ip is None:
            return None
        for rule in () if view.direct else self._config.addresses:
            if rule.public_ips and (listed := self.candidates.public_ips(rule, view).get(public_ip)):
                return listed
        return view.read(PublicIp, public_ip)

    # An address with no open hand-over.

    def whereabouts(self, address: Address, rule: AddressRule | None, view: View) -> ObservedAddress:
        holding = view.entry(Holding, address.subject.key) or _first_holding(address, view)
        faults: list[str] = []
        try:
            public_ip = self._public_ip(address.public_ip, view)
            faults += guards.public_ip_faults(address, public_ip)
            is_gone = bool(address.public_ip and not public_ip)
        except Rejected as rejection:
            if not address.ip:
                raise
            public_ip, is_gone, faults = None, False, [str(rejection).rstrip(".")]
        parking = view.read(Nic, address.parking) if address.parking else None
        last = view.read(Nic, holding.nic) if holding.nic else None
        place = locate(address, public_ip, [last, parking], self._config.reach, view)
        subnet_faults: list[str] = []
        if address.subnet and not place:
            subnet_faults += guards.subnet_faults(address, view.fetch(Subnet, address.subnet))
        holder, holder_id = None, place.nic.vm if place and place.nic else None
        if rule and holder_id and holder_id.is_a(ids.VM) and holder_id.within(self._config.scopes):
            holder = view.vm_at_once(holder_id) if view.direct else view.read(Vm, holder_id)
            if holder and rule.failover == "stopped" and not holder.status:
                holder = replace(holder, status=view.status_of(holder))
        seen = ObservedAddress(
            address=address,
            rule=rule,
            now=view.now,
            installation=self._config.installation,
            resource_tags=self._config.resource_tags,
            holding=holding,
            place=place,
            public_ip=public_ip,
            public_ip_is_gone=is_gone,
            holder=holder,
            holder_matches=matches(rule, holder, view) if rule and holder else False,
            parking=parking,
            faults=faults,
            subnet_faults=subnet_faults,
        )
        if rule and holder and holding.vm and seen.holder_matches and not guards.made_by(seen):
            # A VM of another group does not become its holder by taking it and tagging itself.
            home = self.candidates.home(rule, view, replace(seen, holder=None))
            return replace(seen, holder_matches=home.admits(holder.id))
        return seen

    def address(
        self, address: Address, rule: AddressRule, view: View, asked_for: ResourceId | None = None
    ) -> ObservedAddress:
        seen = self.whereabouts(address, rule, view)
        if seen.place and not guards.is_ours(seen):
            return seen
        seen = self._with_travelling(replace(seen, asked_for=asked_for), rule, view)
        if self._config.partners_of(rule):
            seen = with_group(seen, rule, self._config, lambda each: self._partner(each, seen, view), view)
        # An operator who asks for a move may have fixed the cause, so earlier failures do not count then.
        if not asked_for and guards.why_it_leaves(seen, rule):
            seen = replace(seen, setbacks=Setbacks.of(address, view))
        if address.parking and not seen.parking and not rule.retired:
            seen = replace(seen, space=parking_space(address, self._neighbours, view))
        # Skip choosing a successor while a deletion is polled. Azure throttles reads of each VM, and the
        # successor's reads are needed for the hand-over.
        if guards.why_it_leaves(seen, rule) and not (seen.holder and seen.holder.deleting):
            seen = self._with_way_out(seen, rule, view)
        try:
            return replace(seen, why_down=why_down(seen, rule, self.pairings, view))
        except Trouble as trouble:
            # That must not hold up a hand-over, or the writes that protect the address.
            return replace(seen, unsure=trouble)

    def as_if_leaving(self, address: Address, rule: AddressRule, view: View) -> ObservedAddress:
        """With all that a successor would be judged by."""
        seen = self._with_obstacles(
            self._with_travelling(self.whereabouts(address, rule, view), rule, view), view
        )
        partners = [
            self._with_obstacles(self._located(each, view), view) for each in self._config.partners_of(rule)
        ]
        return replace(seen, partners=partners)

    def _located(self, rule: AddressRule, view: View) -> ObservedAddress:
        return self._with_travelling(
            self.whereabouts(self._config.single_addresses[rule.name], rule, view), rule, view
        )

    def _with_obstacles(self, seen: ObservedAddress, view: View, afresh: bool = False) -> ObservedAddress:
        seen = replace(seen, setbacks=Setbacks() if afresh else Setbacks.of(seen.address, view))
        return replace(seen, obstacles=list(self._obstacles(seen, view)))

    def _partner(self, rule: AddressRule, of: ObservedAddress, view: View) -> ObservedAddress:
        """Another address of a group, with all that would keep it from following."""
        seen = self._located(rule, view)
        is_together = of.holder and seen.holder and of.holder.id == seen.holder.id
        if is_together and not guards.why_it_leaves(of, of.rule or rule):
            return seen
        return self._with_obstacles(seen, view, afresh=bool(of.asked_for))

    def _with_way_out(self, seen: ObservedAddress, rule: AddressRule, view: View) -> ObservedAddress:
        """Adds the successor, and what stands in the way of leaving."""
        if not rule.retired:
            seen = replace(seen, choice=choose(seen, rule, self.pairings, view))
        if seen.holder and seen.place and seen.place.nic:
            if not (seen.choice.target or rule.retired or seen.asked_for or guards.is_narrowed(seen, rule)):
                return seen
            seen = replace(
                seen,
                holder=view.vm_at_once(seen.holder.id),
                holder_shut_out=preflight.shut_out(seen.travelling, seen.place.nic, view),
            )
        return replace(seen, obstacles=list(dict.fromkeys(self._obstacles(seen, view))))

    @property
    def _neighbours(self) -> list[Address]:
        return [address for address, _ in self._config.spelt_out]

    def _with_travelling(self, seen: ObservedAddress, rule: AddressRule, view: View) -> ObservedAddress:
        """Decides which public IP moves with the address.

        A private IP keeps its present one until the configured one is usable.
        """
        wanted, configuration = seen.public_ip, seen.place.configuration if seen.place else None
        has = configuration.public_ip if configuration else None
        if not seen.address.ip or (wanted and wanted.id == has):
            return replace(seen, travelling=wanted)
        faults = list(seen.faults)
        if wanted and has and not rule.displace:
            faults.append(
                f"it is paired with the public IP {has.short}, not {wanted.id.short} (set displace: true "
                "to change that)"
            )
        if wanted and not faults and not wanted.used_by:
            return replace(seen, travelling=wanted)
        return replace(seen, faults=faults, travelling=self._public_ip(has, view))

    def _obstacles(self, seen: ObservedAddress, view: View) -> Iterator[str]:
        source, parking, target = (
            seen.place.nic if seen.place else None,
            seen.address.parking,
            seen.choice.target,
        )
        if source is None or (source.id == parking and not target):
            return
        if not source.id.within([*self._config.reach, *([parking.group_id] if parking else [])]):
            yield f"NIC {source.id.short} is outside the scope"
            return
        if source.vm and not source.vm.within(self._config.scopes):
            yield f"its holder {source.vm.short} is outside the scope"
        if source.tags.ignored and not seen.address.named(source.id.name):
            yield f"NIC {source.id.short} is tagged {marks.IGNORE}"
        if seen.holder and seen.holder.hibernated:
            yield (
                f"{seen.holder.id.name} is hibernated, and Azure lets nobody change its NICs (start it, or "
                "deallocate it)"
            )
        if cause := seen.setbacks.cause(source.guid):
            yield f"its release is not tried again yet, after this: {cause}"
        leaves_with = seen.place.configuration.public_ip if seen.place and seen.place.configuration else None
        yield from obstacles.to_writing(source, view, without=leaves_with)
        if seen.parking and not target and not (seen.rule and seen.rule.retired):
            yield from obstacles.to_writing(seen.parking, view)

    # Machines.

    def _vm(self, vm_id: ResourceId, view: View) -> ObservedBystander:
        vm = view.vm_at_once(vm_id) if view.direct else view.read(Vm, vm_id)
        stored = view.entry(Sighting, vm_id.key)
        held = [each for each in view.hints(Holding).values() if each.vm == vm_id]
        addresses = [each.address.subject for each in held]
        addresses += self._on_its_nics(vm, view) if vm and vm.tags.draining else ()
        rules = [
            rule
            for rule in self._config.addresses
            if vm and not (rule.retired or vm.tags.ignored) and matches(rule, vm, view)
        ]
        sighting = None
        if vm and rules:
            selectors = tuple(rule.selector for rule in rules)
            state = marks.digest(
                vm.guid, vm.state, vm.power, str(vm.tags.draining), *selectors, *(nic.key for nic in vm.nics)
            )
            sighting = Sighting(
                vm=vm_id,
                created=vm.created,
                selectors=selectors,
                state=state,
                lapses=view.now + SIGHTING_LASTS,
            )
        for rule in rules:
            if not rule.is_set:
                addresses.append(self._config.single_addresses[rule.name].subject)
            elif not any(each.kept and each.address.name == rule.name for each in held):
                is_paired = vm_id in list(self.pairings.of(rule, view).meant_for.values())
                meant_for = dict(self.pairings.of(rule, view, afresh=not is_paired).meant_for)
                addresses += [subject for subject, its_vm in meant_for.items() if its_vm == vm_id]
        return ObservedBystander(addresses=addresses, sighting=sighting, stored=stored, now=view.now)

    def _on_its_nics(self, vm: Vm, view: View) -> list[ResourceId]:
        """What may be its addresses. A drain must find them with a fresh journal too, as in a pipeline."""
        on_it = [each for nic in view.nics_of(vm).values() for each in nic.configurations]
        private = {(each.subnet, each.ip) for each in on_it}
        return [
            *(subject for subject, (x, _) in self._singles.items() if (x.subnet, x.ip) in private),
            *(each.public_ip for each in on_it if each.public_ip),
        ]

    def _uniform(self, resource: ResourceId, view: View) -> ObservedUniform:
        if resource.is_a(ids.INSTANCE):
            scale_set_id, instance = resource.parent, view.read(Instance, resource)
            machines: list[ScaleSet | Instance] = [instance] if instance else []
        else:
            scale_set_id, scale_set = resource, view.read(ScaleSet, resource)
            uniform = scale_set and scale_set.uniform and not scale_set.tags.ignored
            machines = [scale_set, *view.all(Instance, [resource])] if scale_set and uniform else []
        names = [
            rule.name
            for rule in self._config.addresses
            if not rule.retired
            and any(matches(rule, each, view) and not each.tags.ignored for each in machines)
        ]
        return ObservedUniform(scale_set_id, names)
