"""Reads an address, or a resource whose changes may affect one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from moorings.azure.models.base import Resource
from moorings.azure.models.compute import Instance, ScaleSet, Vm
from moorings.azure.models.network import Nic, PublicIp
from moorings.core import ids, marks
from moorings.core.errors import Rejected, Trouble
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.addresses import guards, preflight, verdicts
from moorings.jobs.addresses.address import Address
from moorings.jobs.addresses.cache import Cache
from moorings.jobs.addresses.candidates import Candidates, matches
from moorings.jobs.addresses.choice import choose
from moorings.jobs.addresses.config import AddressesSettings, AddressRule
from moorings.jobs.addresses.downtime import why_down
from moorings.jobs.addresses.entries import SIGHTING_LASTS, HandOver, Holding, Sighting
from moorings.jobs.addresses.groups import with_group
from moorings.jobs.addresses.locate import locate, new_parking
from moorings.jobs.addresses.models import Subnet
from moorings.jobs.addresses.observe_hand_over import observe_hand_over
from moorings.jobs.addresses.observed import Observed, ObservedAddress, ObservedBystander, Whereabouts
from moorings.jobs.addresses.setbacks import Setbacks
from moorings.jobs.addresses.sets import SetCandidates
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


@dataclass(frozen=True)
class Observer:
    config: AddressesSettings
    view: View
    cache: Cache = field(default_factory=Cache)

    def by_page(self) -> "Observer":
        return replace(self, view=self.view.by_page())

    def candidates(self, rule: AddressRule) -> Candidates:
        return self.of_set(rule) if rule.is_set else Candidates(rule, self.config, self.cache, self.view)

    def of_set(self, rule: AddressRule) -> SetCandidates:
        return SetCandidates(rule, self.config, self.cache, self.view)

    def observe(self, resource: ResourceId) -> Observed:
        config, view = self.config, self.view
        if resource.is_a(ids.VM):
            return self._vm(resource)
        if resource.is_a(ids.SCALE_SET, ids.INSTANCE):
            return self._uniform(resource)
        if hand_over := view.entry(HandOver, resource.key):
            return observe_hand_over(hand_over, config, view)
        if not config.addresses:
            return ObservedBystander()
        if address := self.address_at(resource):
            return self.address(address)
        if holding := view.entry(Holding, resource.key):
            renamed = any(each.subject in config.by_subject for each in _namesakes(holding.address, view))
            return replace(self.whereabouts(holding.address), renamed=renamed)
        paired = [each.subject for each in config.spelt_out if each.public_ip == resource]
        held = [
            each.subject for each in view.hints(Holding).values() if resource in (each.nic, each.taken_by)
        ]
        return ObservedBystander(addresses=[*paired, *held])

    def configured(self) -> Iterator[Address]:
        """Every configured address. Each of a set counts as one."""
        return (address for rule in self.config.addresses for address in self.addresses_of(rule))

    def addresses_of(self, rule: AddressRule) -> list[Address]:
        if not rule.is_set:
            return [self.config.single_addresses[rule.name]]
        return [member.address for _, member in sorted(self.of_set(rule).members().items())]

    def address_at(self, resource: ResourceId) -> Address | None:
        if resource in self.config.by_subject:
            return self.config.by_subject[resource]
        if resource.is_a(ids.PUBLIC_IP) and resource.within(self.config.scopes_of_sets):
            public_ip = self._public_ip(resource)
            if public_ip and (rule := self.config.set_of(public_ip)):
                return Address.of_public_ip(rule.name, resource)
        return None

    def _public_ip(self, public_ip: ResourceId | None) -> PublicIp | None:
        if public_ip is None:
            return None
        for rule in () if self.view.direct else self.config.addresses:
            if rule.public_ips and (listed := self.of_set(rule).public_ips().get(public_ip)):
                return listed
        return self.view.read(PublicIp, public_ip)

    def _read_vm(self, vm: ResourceId) -> Vm | None:
        return self.view.vm_at_once(vm) if self.view.direct else self.view.read(Vm, vm)

    # An address with no open hand-over.

    def whereabouts(self, address: Address) -> Whereabouts:
        view = self.view
        holding = view.entry(Holding, address.subject.key) or _first_holding(address, view)
        try:
            public_ip = self._public_ip(address.public_ip)
            faults = list(guards.public_ip_faults(address, public_ip))
            is_gone = bool(address.public_ip and not public_ip)
        except Rejected as rejection:
            if not address.ip:
                raise
            public_ip, is_gone, faults = None, False, [str(rejection).rstrip(".")]
        parking = view.read(Nic, address.parking) if address.parking else None
        last = view.read(Nic, holding.nic) if holding.nic else None
        place = locate(address, public_ip, [last, parking], self.config.reach, view)
        subnet_faults: list[str] = []
        if address.subnet and not place:
            subnet_faults += guards.subnet_faults(address, view.fetch(Subnet, address.subnet))
        return Whereabouts(
            address=address,
            installation=self.config.installation,
            holding=holding,
            place=place,
            parking=parking,
            public_ip=public_ip,
            public_ip_is_gone=is_gone,
            faults=faults,
            subnet_faults=subnet_faults,
        )

    def with_holder(self, address: Address) -> ObservedAddress:
        """Where a configured address is, and who holds it."""
        found, rule, view = self.whereabouts(address), self.config.rules_by_name[address.name], self.view
        vm = found.nic.vm if found.nic else None
        holder = self._read_vm(vm) if vm and vm.is_a(ids.VM) and vm.within(self.config.scopes) else None
        if holder and rule.failover == "stopped" and not holder.status:
            holder = replace(holder, status=view.status_of(holder))
        seen = ObservedAddress(
            **vars(found),
            rule=rule,
            now=view.now,
            resource_tags=self.config.resource_tags,
            holder=holder,
            holder_matches=matches(rule, holder, view) if holder else False,
        )
        if holder and seen.holding.vm and seen.holder_matches and not guards.made_by(seen):
            # A VM of another group does not become its holder by taking it and tagging itself.
            home = self.candidates(rule).home(replace(seen, holder=None))
            return replace(seen, holder_matches=home.admits(holder.id))
        return seen

    def address(self, address: Address, asked_for: ResourceId | None = None) -> ObservedAddress:
        seen, view = self.with_holder(address), self.view
        if seen.place and not guards.is_ours(seen):
            return seen
        seen = self._with_travelling(replace(seen, asked_for=asked_for))
        if self.config.partners_of(seen.rule):
            seen = with_group(seen, self.config, lambda each: self._partner(each, seen), view)
        leaving = guards.why_it_leaves(seen)
        # An operator who asks for a move may have fixed the cause, so earlier failures do not count then.
        if leaving and not asked_for:
            seen = replace(seen, setbacks=Setbacks.of(address, view))
        if address.parking and not seen.parking and not seen.rule.retired:
            seen = replace(seen, new_parking=new_parking(address, self.config.spelt_out, view))
        # Skip choosing a successor while a deletion is polled. Azure throttles reads of each VM, and the
        # successor's reads are needed for the hand-over.
        if leaving and not (seen.holder and seen.holder.deleting):
            seen = self._with_way_out(seen)
        try:
            return replace(seen, why_down=why_down(seen, self.candidates(seen.rule)))
        except Trouble as trouble:
            # That must not hold up a hand-over, or the writes that protect the address.
            return replace(seen, unsure=trouble)

    def as_if_leaving(self, address: Address) -> ObservedAddress:
        """With all that a successor would be judged by."""
        group = [address, *self.config.partners_of(self.config.rules_by_name[address.name])]
        seen, *partners = (self._with_obstacles(self._with_travelling(self.with_holder(x))) for x in group)
        return replace(seen, partners=partners)

    def _partner(self, address: Address, of: ObservedAddress) -> ObservedAddress:
        """Another address of a group, with all that would keep it from following."""
        seen = self._with_travelling(self.with_holder(address))
        if of.holder and of.holder_id == seen.holder_id and not guards.why_it_leaves(of):
            return seen
        return self._with_obstacles(seen, afresh=bool(of.asked_for))

    def _with_obstacles(self, seen: ObservedAddress, afresh: bool = False) -> ObservedAddress:
        seen = replace(seen, setbacks=Setbacks() if afresh else Setbacks.of(seen.address, self.view))
        return replace(seen, obstacles=list(self._obstacles(seen)))

    def _with_way_out(self, seen: ObservedAddress) -> ObservedAddress:
        """Adds the successor, and what stands in the way of leaving."""
        if not seen.rule.retired:
            seen = replace(seen, choice=choose(seen, self.candidates(seen.rule)))
        if seen.holder and seen.nic:
            if not (seen.choice.target or seen.rule.retired or seen.asked_for or guards.is_narrowed(seen)):
                return seen
            seen = replace(
                seen,
                holder=self.view.vm_at_once(seen.holder.id),
                holder_shut_out=preflight.shut_out(seen.travelling, seen.nic, self.view),
            )
        return replace(seen, obstacles=list(dict.fromkeys(self._obstacles(seen))))

    def _with_travelling(self, seen: ObservedAddress) -> ObservedAddress:
        """Decides which public IP moves with the address.

        A private IP keeps its present one until the configured one is usable.
        """
        wanted, has = seen.public_ip, seen.configuration.public_ip if seen.configuration else None
        if not seen.address.ip or (wanted and wanted.id == has):
            return replace(seen, travelling=wanted)
        faults = list(seen.faults)
        if wanted and has and not seen.rule.displace:
            faults.append(
                f"it is paired with the public IP {has.short}, not {wanted.id.short} (set displace: true "
                "to change that)"
            )
        if wanted and not faults and not wanted.used_by:
            return replace(seen, travelling=wanted)
        return replace(seen, faults=faults, travelling=self._public_ip(has))

    def _obstacles(self, seen: ObservedAddress) -> Iterator[str]:
        source, parking, target = seen.nic, seen.address.parking, seen.choice.target
        if source is None or (seen.is_parked and not target):
            return
        if not source.id.within([*self.config.reach, *([parking.group_id] if parking else [])]):
            yield f"NIC {source.id.short} is outside the scope"
            return
        if source.vm and not source.vm.within(self.config.scopes):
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
        leaves_with = seen.configuration.public_ip if seen.configuration else None
        yield from obstacles.to_writing(source, self.view, without=leaves_with)
        if seen.parking and not target and not seen.rule.retired:
            yield from obstacles.to_writing(seen.parking, self.view)

    # Machines.

    def _rules_for(self, machines: Sequence[Resource]) -> list[AddressRule]:
        return [
            rule
            for rule in self.config.addresses
            if not rule.retired and any(not x.tags.ignored and matches(rule, x, self.view) for x in machines)
        ]

    def _vm(self, vm_id: ResourceId) -> ObservedBystander:
        vm, view = self._read_vm(vm_id), self.view
        stored = view.entry(Sighting, vm_id.key)
        held = [each for each in view.hints(Holding).values() if each.vm == vm_id]
        addresses = [each.subject for each in held]
        addresses += self._on_its_nics(vm) if vm and vm.tags.draining else ()
        rules = self._rules_for([vm]) if vm else []
        sighting = None
        if vm and rules:
            selectors = tuple(rule.selector for rule in rules)
            state = marks.digest(
                vm.guid, vm.state, vm.power, str(vm.tags.draining), *selectors, *(nic.key for nic in vm.nics)
            )
            lapses = view.now + SIGHTING_LASTS
            sighting = Sighting(vm=vm_id, created=vm.created, selectors=selectors, state=state, lapses=lapses)
        for rule in rules:
            if not rule.is_set:
                addresses.append(self.config.single_addresses[rule.name].subject)
            elif not any(each.kept and each.address.name == rule.name for each in held):
                is_paired = vm_id in list(self.of_set(rule).pairing().meant_for.values())
                meant_for = dict(self.of_set(rule).pairing(afresh=not is_paired).meant_for)
                addresses += [subject for subject, its_vm in meant_for.items() if its_vm == vm_id]
        return ObservedBystander(addresses=addresses, sighting=sighting, stored=stored, now=view.now)

    def _on_its_nics(self, vm: Vm) -> list[ResourceId]:
        """What may be its addresses. A drain must find them with a fresh journal too, as in a pipeline."""
        on_it = [each for nic in self.view.nics_of(vm).values() for each in nic.configurations]
        private = {(each.subnet, each.ip) for each in on_it}
        return [
            *(each.subject for each in self.config.spelt_out if (each.subnet, each.ip) in private),
            *(each.public_ip for each in on_it if each.public_ip),
        ]

    def _uniform(self, resource: ResourceId) -> Observed:
        view = self.view
        if resource.is_a(ids.INSTANCE):
            scale_set_id, instance = resource.parent, view.read(Instance, resource)
            machines: list[Resource] = [instance] if instance else []
        else:
            scale_set_id, scale_set = resource, view.read(ScaleSet, resource)
            uniform = scale_set and scale_set.uniform and not scale_set.tags.ignored
            machines = [scale_set, *view.all(Instance, [resource])] if scale_set and uniform else []
        names = [rule.name for rule in self._rules_for(machines)]
        return verdicts.uniform(scale_set_id, names) if names else ObservedBystander()
