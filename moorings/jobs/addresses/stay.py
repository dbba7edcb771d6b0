"""Plans an address that stays where it is: records that place, and makes the writes that protect it there."""

from dataclasses import replace

from moorings.core import marks
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Edit
from moorings.engine.plan import Decision, Failure, Plan, Record
from moorings.jobs.addresses import verdicts
from moorings.jobs.addresses.entries import Holding
from moorings.jobs.addresses.observed import ObservedAddress, Whereabouts
from moorings.jobs.addresses.placing import with_address
from moorings.jobs.addresses.steps import HOLDERS, parked
from moorings.journal import Put
from moorings.machines.nics import CreateNic, change_nic, repair_nic


def stay(seen: ObservedAddress, kept: bool = False) -> Plan:
    had, public_ip = seen.holding.address.public_ip, seen.travelling
    holding = replace(
        timed(seen),
        address=replace(seen.address, public_ip=public_ip.id if public_ip else had),
        public_address=(public_ip.ip if public_ip.static else "")
        if public_ip
        else seen.holding.public_address,
        nic=seen.nic.id if seen.nic else None,
        vm=seen.holder_id or seen.holding.vm,
        kept=kept,
        taken_by=None,
        selector=seen.rule.selector if seen.holder_matches else seen.holding.selector,
    )
    given_up: Plan = []
    if seen.holder and not (_to_rejoin(seen) and seen.now < holding.rejoin_until):
        given_up = verdicts.not_rejoined(seen, _to_rejoin(seen))
        holding = replace(holding, joined=_present_joins(seen), rejoin_until=0)
    return [
        *verdicts.made_anew(seen),
        *given_up,
        *record(seen, holding),
        *_amendment(seen),
        *_parking_nic(seen),
    ]


def timed(seen: ObservedAddress) -> Holding:
    """Its journal entry, with the clock of its downtime started or stopped."""
    if seen.unsure:
        return seen.holding
    return seen.holding.down(seen.now) if seen.why_down else seen.holding.up()


def _present_joins(seen: ObservedAddress) -> tuple[ResourceId, ...]:
    configuration = seen.configuration if seen.address.ip else None
    return (*configuration.pools, *configuration.nat_rules) if configuration else ()


def _to_rejoin(seen: ObservedAddress) -> list[ResourceId]:
    present = _present_joins(seen)
    return [each for each in seen.holding.joined if each not in present and seen.holding.rejoin_until]


def joined(seen: ObservedAddress) -> tuple[ResourceId, ...]:
    """The pools and NAT rules that the address is to be in on its next NIC."""
    return (*_present_joins(seen), *_to_rejoin(seen)) if seen.place else seen.holding.joined


def record(seen: Whereabouts, holding: Holding) -> Plan:
    is_stored = holding == seen.holding and (holding.version or not holding.nic)
    return [] if is_stored else [Record(changes=[Put(holding)], lane="holding")]


def _amendment(seen: ObservedAddress) -> Plan:
    address, public_ip, nic, configuration = seen.address, seen.travelling, seen.nic, seen.configuration
    if not (nic and configuration) or seen.obstacles:
        return []
    if (nic.tags.ignored and not seen.is_parked) or (seen.holder and seen.holder.tags.ignored):
        return []
    is_marked = address.named(configuration.name) or address.mark in nic.address_ownership(seen.installation)
    needs = {
        "mark it as Moorings' own": not is_marked and len(nic.tags) < marks.MAX_TAGS,
        "make it static": bool(address.ip and not configuration.static),
        "pair it with its public IP": bool(public_ip and configuration.public_ip != public_ip.id),
        "set its public IP to outlive the NIC": configuration.deletes_public_ip,
    }

    def keep(reason: str, what: str, value: str, joins: ResourceId | None = None) -> list[Decision]:
        wanted = with_address(nic, address, public_ip, seen.installation, joins)
        edits = [Edit(HOLDERS, f"{address.subject.key} {what}", value, made_by=None)]
        # Each join has its own write and lane, so that one which Azure refuses holds up no other.
        lane = joins.key if joins else ""
        return change_nic(nic, wanted, seen.holder, action="keep", reason=reason, edits=edits, lane=lane)

    if changes := ", and ".join(change for change, needed in needs.items() if needed):
        reason = f"Keep the address {address} on {seen.place}: {changes}."
        return keep(reason, "upkeep", f"{nic.guid} {changes}")
    rejoins, until = list[Decision](), seen.holding.rejoin_until
    for each in _to_rejoin(seen) if seen.holder and seen.now < until else ():
        reason = f"Put the address {address} back in {each.short}, as it was before it moved."
        rejoins += keep(reason, each.key, str(until), each)
    return repair_nic(nic, seen.holder) or rejoins


def _parking_nic(seen: ObservedAddress) -> Plan:
    """Creates the parking NIC before it is needed, so that any obstacle shows while the address is still
    safe.
    """
    address = seen.address
    if not address.parking or seen.parking or seen.subnet_faults:
        return []
    if not seen.new_parking:
        message = (
            f"The address {address} cannot be parked: its subnet has no free IPv4 address for the parking "
            "NIC itself. Free one, or Azure may give the address away while no VM holds it."
        )
        return [Failure("address-unparked", message)]
    return [
        CreateNic(
            reason=f"Create NIC {address.parking.short}, to park the address {address} when no VM holds it.",
            edits=[parked(address, f"{address.subject.key} parking")],
            lane="parking",
            nic=seen.new_parking,
            resource_tags=seen.resource_tags,
        )
    ]
