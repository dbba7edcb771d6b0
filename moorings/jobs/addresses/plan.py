"""Decides whether an address stays where it is, and opens a hand-over if not."""

from collections.abc import Iterator
from dataclasses import replace

from moorings.engine.declarations import Edit
from moorings.engine.operations import Progress
from moorings.engine.plan import (
    Blocked,
    Failure,
    Note,
    Plan,
    Preview,
    Record,
    Refer,
    Refusal,
    Requeue,
    Supposed,
    Verdict,
    Wait,
    Wake,
)
from moorings.jobs.addresses import guards, verdicts
from moorings.jobs.addresses.entries import End, HandOver, Holding
from moorings.jobs.addresses.guards import Leaving
from moorings.jobs.addresses.observed import NewHolder, ObservedAddress, ObservedBystander, Place, Whereabouts
from moorings.jobs.addresses.placing import with_address, without_address
from moorings.jobs.addresses.stay import joined, record, stay, timed
from moorings.jobs.addresses.steps import (
    HOLDERS,
    IN_USE,
    OWN_PUBLIC_IPS,
    Open,
    container_of,
    parked,
    rule_name,
)
from moorings.journal import Drop, Put

_NEW_FOR = 3600
_FREED_WITHIN = 120


def plan_address(seen: ObservedAddress) -> Plan:
    if seen.place and not guards.is_ours(seen):
        return _someone_elses(seen, seen.place)
    plan = _stay_or_leave(seen)
    return [*plan, *_downtime(seen, plan)]


def _downtime(seen: ObservedAddress, plan: Plan) -> Plan:
    alarm = verdicts.alarm(seen)
    if any(isinstance(each, Open) and each.hand_over.target for each in plan):
        # An open hand-over ends its lane, so this is reached only if the limits refuse the hand-over.
        changes = [Put(timed(seen))] if timed(seen) != seen.holding else []
        return [Record(changes=changes, then=alarm)] if changes or alarm else []
    said = [each for each in plan if isinstance(each, Verdict)]
    if seen.unsure and not any(isinstance(each, Blocked) for each in said):
        return [Blocked.of(seen.unsure)]
    return [] if any(each.code == "address-down" for each in said) else alarm


def _stay_or_leave(seen: ObservedAddress) -> Plan:
    place, address = seen.place, seen.address
    if seen.nic and seen.nic.busy:
        return [Wait("nic-busy", f"The address {address} waits for Azure to finish with {place}.", 2)]
    leaving = guards.why_it_leaves(seen)
    if leaving is None:
        return [*stay(seen, kept=True), *verdicts.faults(seen)]
    if seen.holder and seen.holder.deleting:
        # Azure would accept a write to this VM's NIC and then fail it, which leaves the NIC in a failed
        # state.
        message = f"The address {address} moves once {seen.holder.id.name} is gone."
        return [*record(seen, timed(seen)), Wait("holder-deleting", message, 5)]
    if not seen.rule.retired:
        return _leave(seen, leaving)
    if not place:
        return _forget(seen)
    return [verdicts.refusal(seen) if seen.obstacles else _open(seen, leaving)]


def _leave(seen: ObservedAddress, leaving: Leaving) -> Plan:
    choice = seen.choice
    target = choice.target if _may_be_given(seen) else None
    worse = guards.why_worse(seen, target) if target else ""
    if leaving.is_drained and (worse or not target):
        return [*stay(seen), *verdicts.no_ready_standby(seen), *verdicts.faults(seen)]
    if seen.split and (seen.obstacles or not target):
        return [*stay(seen), verdicts.split(seen)]
    if target and worse and leaving.holder_works:
        why = f"{target.vm.id.name} could not serve it, because {worse}"
        return [*stay(seen), verdicts.awaits_successor(seen, why), *verdicts.faults(seen)]
    if target and not seen.obstacles:
        # The limits may refuse the hand-over. A private IP that is on no NIC must then still be parked.
        in_any_case = [replace(_open(seen, leaving), reason="", edits=())] if _is_loose(seen) else []
        return [
            _open(seen, leaving, target),
            *in_any_case,
            *_partners_follow(seen, target),
            *verdicts.warnings(seen, target),
            *verdicts.faults(seen),
        ]
    why_not = verdicts.why_no_holder(seen)
    if seen.obstacles or seen.asked_for:
        return [*stay(seen), *why_not]
    if seen.holder and seen.match_was_edited and not (choice.anyone_matches or choice.trouble):
        message = (
            f"The address {seen.address} stays on {seen.holder.id.name}, because its `match` was changed and "
            "now picks no VM at all. Correct it, or set retired: true to take the address off."
        )
        return [*stay(seen), Refusal("nothing-matches", message)]
    if _goes_to_nobody(seen, leaving):
        return [_open(seen, leaving), *(each for each in why_not if not isinstance(each, Wait))]
    return [*stay(seen), *why_not]


def _goes_to_nobody(seen: ObservedAddress, leaving: Leaving) -> bool:
    """Whether an address that has no successor is to be parked or released."""
    successor_hoped_for = seen.choice.trouble or seen.choice.refused or seen.choice.target
    is_withdrawn = leaving.holder_works and guards.is_narrowed(seen) and not successor_hoped_for
    # Stay on a stopped holder, which may start again, and on one that no longer matches, whose tags may have
    # been replaced by mistake.
    if seen.is_parked or (seen.holder and not is_withdrawn):
        return False
    if not seen.place:
        return _is_loose(seen)
    # Create the parking NIC first. If Azure refuses that, the address is still safe on its old NIC.
    return bool(seen.parking or not seen.address.parking)


def _is_loose(seen: ObservedAddress) -> bool:
    """Whether this is a private IP that is on no NIC, where Azure may give it to anyone, and that can be
    parked.
    """
    return bool(
        seen.address.ip and not seen.place and (seen.parking or seen.new_parking) and not seen.subnet_faults
    )


def _may_be_given(seen: ObservedAddress) -> bool:
    """Whether the address may go to a new holder.

    A private IP in use still fails over if its public IP has a fault.
    """
    if seen.subnet_faults or seen.setbacks.pause_all:
        return False
    return not verdicts.faults(seen) or bool(seen.address.ip and (seen.holder or seen.holding.vm))


def _open(seen: ObservedAddress, leaving: Leaving, target: NewHolder | None = None) -> Open:
    address, rule = seen.address, seen.rule
    source = End(seen.nic.id, seen.nic.guid, seen.holder_id) if seen.nic else None
    hand_over = HandOver(
        address=replace(address, public_ip=seen.travelling.id if seen.travelling else None),
        source=source,
        target=End(target.nic.id, target.nic.guid, target.vm.id) if target else None,
        opened=seen.now,
        progress=Progress("release", seen.now),
        released=None if source else seen.now,
        selector=rule.selector,
        displaces=target.displaces if target else None,
        joined=() if rule.retired else joined(seen),
        lets_go=rule.retired,
    )
    off = f" from {source}" if source and not seen.is_parked else ""
    if target:
        action, reason = "hand-over", f"Hand the address {address}{off} to {target.vm.id.name}"
    elif address.parking and not rule.retired:
        action, reason = "park", f"Park the address {address}{off} on NIC {address.parking.short}"
    else:
        action, reason = "release", f"Take the address {address} off {source}"
    following = seen.choice.next_of_set
    return Open(
        action=action,
        reason=f"{reason}, because {leaving.why}.",
        edits=_edits(seen, leaving, target),
        facts=hand_over.facts,
        about=hand_over.concerns,
        hand_over=hand_over,
        leads_to=_placed(seen, target),
        finishes=seen.group_is_moving,
        holding=timed(seen),
        promise=target.promise if target else None,
        then=tuple(map(Wake, filter(None, [following, *seen.group]))) if target else (),
    )


def _placed(seen: ObservedAddress, target: NewHolder | None) -> Supposed:
    address, maker, source = seen.address, seen.installation, seen.nic
    return {
        **({source.id: lambda nic: without_address(nic, address, maker)} if source else {}),
        **({target.nic.id: lambda nic: with_address(nic, address, seen.travelling, maker)} if target else {}),
    }


def _partners_follow(seen: ObservedAddress, target: NewHolder) -> Iterator[Preview]:
    """Those that have a reason of their own to leave say so in their own plans."""
    for partner in (each for each in seen.partners if each.holder and each.holder.id != target.vm.id):
        leaving = guards.why_it_leaves(partner)
        if leaving is None or leaving.is_drained:
            reason = (
                f"Hand the address {partner.address} to {target.vm.id.name}, because its group goes there."
            )
            yield Preview(action="hand-over", reason=reason, about=[partner.address.subject])


def _edits(seen: ObservedAddress, leaving: Leaving, target: NewHolder | None) -> list[Edit]:
    member, holding, rule = seen.address.subject.key, seen.holding, seen.rule
    if not (target or seen.place) and holding.nic != seen.address.parking:
        # Parking an address that someone took off its holder must not restart the count of that fight.
        return []
    edits = [
        Edit(HOLDERS, member, target.nic.guid, made_by=None, source=target.nic.id, rules=[rule_name(rule)])
        if target
        else parked(seen.address, member)
    ]
    if leaving.holder_works and seen.holder:
        maker = guards.made_by(seen) or None
        edits += [
            Edit(each, member, None, made_by=maker, source=seen.holder.id, exempt=rule.retired)
            for each in (container_of(rule), IN_USE)
        ]
    if target and target.displaces:
        # `displace` is meant for new VMs and for VMs that replace a holder. Any other case may be a typo, so
        # it is judged as a removal.
        is_expected = bool(holding.vm) or seen.now - (target.vm.created or 0) < _NEW_FOR
        edits.append(Edit(OWN_PUBLIC_IPS, target.displaces.key, None, made_by=None, exempt=is_expected))
    return edits


def _someone_elses(seen: ObservedAddress, place: Place) -> Plan:
    address, rule, maker = seen.address, seen.rule, guards.made_by(seen)
    if rule.retired:
        return _forget(seen)
    if place.user:
        holding = replace(seen.holding, taken_by=place.nic.id if place.nic else None).up()
    else:
        # Azure can be slow to free the IP of a NIC that has just been changed or deleted.
        holding, since = seen.holding.down(seen.now), seen.holding.down_since or seen.now
        if (holding.nic or place.may_be_leaving) and seen.now - since < _FREED_WITHIN:
            message = f"The address {address} is on no NIC, and waits for Azure to free it."
            return [*record(seen, holding), Wait("nic-busy", message, 3)]
    forgotten = record(seen, replace(holding, nic=None, kept=False))
    verdict: Verdict
    if maker:
        who = (
            "another installation" if maker == guards.ANOTHER_INSTALLATION else f"the installation {maker!r}"
        )
        message = f"The address {address} is on {place}, where {who} put it. Configure it in only one."
        verdict = Refusal("not-owned", message)
    elif rule.public_ips and not seen.holding.vm:
        verdict = Note(
            "public-ip-in-use", f"{address.subject.short} is left out of {address.name}: {place} has it."
        )
    else:
        message = (
            f"The address {address} is in use by {place}. Moorings takes nothing from others: free it there, "
            "and it is taken up again."
        )
        facts = address.facts | {"by": str(place.user or "unknown")}
        verdict = Failure("address-taken", message, facts=facts)
    return [*forgotten, verdict]


def plan_unconfigured(seen: Whereabouts) -> Plan:
    """Plans an address that is no longer configured.

    It stays on its VM, because the edit may be a mistake.
    """
    if seen.renamed or guards.made_by(seen) != seen.installation:
        # A set's public IP also becomes unconfigured when it is deleted, so report that as a loss.
        return [*_forget(seen), *(verdicts.public_ip_trouble(seen) if seen.public_ip_is_gone else ())]
    message = (
        f"The address {seen.address} is no longer in the configuration, and is left on {seen.place}. To take "
        "it off, configure it again with retired: true."
    )
    return [Note("address-left-behind", message)]


def _forget(seen: Whereabouts) -> Plan:
    """Drops its journal entry. While its parking NIC is left, a blank one lets `status` find that orphan."""
    holding = seen.holding
    if not holding.version:
        return []
    if seen.parking and not seen.renamed:
        return record(seen, Holding(address=holding.address, version=holding.version))
    return [Record(changes=[Drop(holding)])]


def plan_bystander(seen: ObservedBystander) -> Plan:
    wanted, stored = seen.sighting, seen.stored
    wakes = [Refer.to(seen.addresses)] if seen.addresses else []
    if wanted and not (stored and stored.state == wanted.state):
        # Record the VM and reconcile again, so that it counts when a set's public IPs are paired with
        # candidates.
        sighting = replace(wanted, version=stored.version, promised=stored.promised) if stored else wanted
        return [Record(changes=[Put(sighting)], then=[Requeue()]), *wakes]
    if stored and (not wanted or stored.lapses < seen.now):
        return [Record(changes=[Drop(stored)]), *wakes]
    return wakes
