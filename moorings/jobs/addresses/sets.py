"""Lists the addresses of a set, and suggests a candidate for each, so that no two try the same VM."""

from typing import NamedTuple

from moorings.azure.models.network import Nic, PublicIp
from moorings.core.ids import ResourceId
from moorings.jobs.addresses import guards
from moorings.jobs.addresses.address import Address
from moorings.jobs.addresses.cache import KEPT_FOR, Pairing
from moorings.jobs.addresses.candidates import Candidates, matches
from moorings.jobs.addresses.entries import HandOver, Holding
from moorings.jobs.addresses.home import Home
from moorings.jobs.addresses.observed import ObservedAddress
from moorings.jobs.addresses.setbacks import Setbacks


class SetMember(NamedTuple):
    address: Address
    public_ip: PublicIp | None


class SetCandidates(Candidates):
    """Those of a rule with `ips` or `publicIps`, each of which gets one address."""

    def public_ips(self) -> dict[ResourceId, PublicIp]:
        def read() -> dict[ResourceId, PublicIp]:
            listed = self._listings.listed(PublicIp, self._config.public_ip_scopes(self.rule))
            return {each.id: each for each in listed if self._config.set_of(each) is self.rule}

        return self._listings.once((PublicIp, self.rule.name), read)

    def members(self) -> dict[ResourceId, SetMember]:
        """By their subjects."""
        name = self.rule.name
        if self.rule.ips:
            return {x.subject: SetMember(x, None) for x in self._config.spelt_out if x.name == name}
        return {x.id: SetMember(Address.of_public_ip(name, x.id), x) for x in self.public_ips().values()}

    def home(self, seen: ObservedAddress | None) -> Home:
        """A set has one home for all of its addresses."""
        return Home() if self.rule.match else self.view.once((Home, self.rule.name), self._shared_home)

    def _shared_home(self) -> Home:
        members = self.members()
        holders = {
            each.subject: each.vm
            for each in self.view.hints(Holding).values()
            if each.vm and (each.address.name == self.rule.name or each.subject in members)
        }
        for member in (each for subject, each in members.items() if subject not in holders):
            if (nic := self._listed_nic(member)) and nic.vm and self._is_marked(member.address, nic):
                holders[member.address.subject] = nic.vm
        return Home.of_holders(holders.values()) if holders else Home.first(self.matching(), sorted(members))

    def _listed_nic(self, member: SetMember) -> Nic | None:
        listings, (address, public_ip), reach = self._listings, member, self._config.reach

        def by_ip() -> dict[tuple[ResourceId | None, str], Nic]:
            return {(x.subnet, x.ip): nic for nic in listings.listed(Nic, reach) for x in nic.configurations}

        if public_ip is None:
            return listings.once((Nic, "by IP"), by_ip).get((address.subnet, address.ip))
        return listings.read(Nic, public_ip.nic) if public_ip.nic and public_ip.nic.within(reach) else None

    def _is_marked(self, address: Address, nic: Nic) -> bool:
        is_named = any(address.named(each.name) for each in nic.configurations)
        return is_named or address.mark in nic.address_ownership(self._config.installation)

    def standbys(self, seen: ObservedAddress) -> list[ResourceId]:
        return self.pairing().order_for(seen.address.subject)

    def pairing(self, afresh: bool = False) -> Pairing:
        view, recent = self.view, self._cache.pairings[self.rule.name]

        def fresh() -> Pairing:
            return view.once((Pairing, self.rule.name), self._paired)

        if not view.direct:
            return fresh()
        if afresh:
            recent.put(pairing := fresh(), view.now)
            return pairing
        return view.once(recent, lambda: recent.get(fresh, view.now, KEPT_FOR))

    def assign(self, pairing: Pairing, member: SetMember) -> None:
        """Gives an address that needs a holder the first candidate that seems fit, unless it has one."""
        address, view = member.address, self.view
        if address.subject in pairing.meant_for:
            return

        def rank(vm: ResourceId) -> tuple[bool, ...]:
            """As `choice` ranks them."""
            return self.seems_down(vm), self.seems_unready(vm), self.seems_shut_out(vm, *member)

        if not pairing.is_ranked and len(pairing.unserved) > 1:
            pairing.unserved, pairing.is_ranked = dict.fromkeys(sorted(pairing.unserved, key=rank)), True
        setbacks = Setbacks.of(address, view) if address.subject.key in view.hints(Holding) else Setbacks()
        for vm in list(pairing.unserved):
            fit = self.seems_fit(vm, *member)
            nic = guards.nic_for(address, fit) if fit and matches(self.rule, fit.vm, view) else None
            if nic and not setbacks.cause(nic.guid):
                pairing.unserved.pop(vm, None)
                pairing.meant_for[address.subject] = vm
                return

    def _paired(self) -> Pairing:
        everyone = self.in_order(self.home(None))
        vacant, served = self._vacancies(set(everyone))
        pairing = Pairing(self.view.now, len(everyone), {vm: None for vm in everyone if vm not in served})

        def is_on_a_vm(member: SetMember) -> bool:
            nic = self._listed_nic(member)
            return bool(member.public_ip.used_by if member.public_ip else nic and nic.vm)

        # The unused ones first. One that is still on a NIC may be stuck there, and must not use up a
        # candidate.
        for member in sorted(vacant, key=lambda x: (is_on_a_vm(x), x.address.ip, x.address.subject)):
            self.assign(pairing, member)
        return pairing

    def _vacancies(self, everyone: set[ResourceId]) -> tuple[list[SetMember], set[ResourceId | None]]:
        """The set's addresses that need a holder, and the VMs that already hold one.

        Where the journal and a listing disagree, the journal is believed, because listings lag.
        """
        holdings, hand_overs = self.view.hints(Holding), self.view.hints(HandOver)
        vacant, served = list[SetMember](), set[ResourceId | None]()
        for subject, member in self.members().items():
            holding, hand_over = holdings.get(subject.key), hand_overs.get(subject.key)
            if hand_over:
                served.add(hand_over.target.vm if hand_over.target else None)
                continue
            if holding and holding.kept and holding.vm in everyone:
                served.add(holding.vm)
                continue
            nic = self._listed_nic(member)
            is_used = member.public_ip.used_by if member.public_ip else nic
            if not holding and nic and nic.vm in everyone:
                served.add(nic.vm)
            elif not any(guards.public_ip_faults(*member)) and (
                not is_used or (nic and self._is_marked(member.address, nic))
            ):
                vacant.append(member)
        return vacant, served
