"""Tells the operator why an address is not where it should be, or what to know about a hand-over."""

from collections.abc import Mapping, Sequence

from moorings.core.ids import ResourceId
from moorings.core.wording import first_few
from moorings.engine.outages import LATE_AFTER
from moorings.engine.plan import Blocked, Failure, Note, Refusal, Verdict, Wait
from moorings.jobs.addresses import guards, preflight
from moorings.jobs.addresses.config import AddressRule
from moorings.jobs.addresses.observed import NewHolder, ObservedAddress, Whereabouts

_MOST_NAMED = 5


def warnings(seen: ObservedAddress, target: NewHolder) -> list[Verdict]:
    name, notes = target.vm.id.name, list[Verdict]()
    if target.shut_out == preflight.NO_NSG:
        message = (
            f"Neither the NIC of {name} nor its subnet has an NSG, so the Standard public IP of "
            f"{seen.address} lets nothing in. Add an NSG that allows the traffic."
        )
        notes.append(Note("no-nsg", message))
    if target.displaces:
        message = f"The public IP {target.displaces.short} comes off {name}, and is kept unattached."
        notes.append(Note("public-ip-displaced", message))
    if seen.choice.refused:
        message = f"The address {seen.address} passes over {with_reasons(seen.choice.refused)}."
        notes.append(Note("candidate-skipped", message))
    return notes


def faults(seen: ObservedAddress) -> list[Verdict]:
    verdicts = public_ip_trouble(seen)
    if seen.faults:
        message = f"The address {seen.address} cannot be as configured: {'; '.join(seen.faults)}."
        verdicts.append(Refusal("address-refused", message))
    return verdicts


def public_ip_trouble(seen: Whereabouts) -> list[Verdict]:
    """Reports if a public IP in use was deleted, or if someone else has the public IP of a pair."""
    lost = seen.address.public_ip if seen.public_ip_is_gone and seen.holding.vm else None
    if lost and lost == seen.holding.address.public_ip:
        message = (
            f"The public IP {lost.short} of the address {seen.address.name} was deleted. Moorings cannot get "
            "its address back. Create another, and tell whoever relies on the old one."
        )
        return [Failure("address-lost", message, facts=seen.address.facts)]
    public_ip = seen.public_ip
    if not (seen.address.ip and public_ip and public_ip.used_by):
        return []
    if seen.configuration and seen.configuration.public_ip == public_ip.id:
        return []
    if not seen.place and public_ip.nic and public_ip.nic == seen.holding.nic:
        return []  # The pair has just been taken off that NIC, and the public IP does not show it yet.
    message = (
        f"The public IP {public_ip.id.short} of the address {seen.address} is in use by {public_ip.used_by}. "
        "Moorings takes nothing from others: free it there, or correct the configuration."
    )
    return [Failure("address-taken", message, facts=seen.address.facts)]


def made_anew(seen: ObservedAddress) -> list[Verdict]:
    """Reports that a public IP now has another address.

    This is reported only once, because it cannot be undone.
    """
    public_ip, before = seen.travelling, seen.holding.public_address
    if not (public_ip and public_ip.id == seen.holding.address.public_ip and seen.holding.vm):
        return []
    if before in ("", public_ip.ip):
        return []
    message = (
        f"The public IP {public_ip.id.short} of the address {seen.address.name} was {before}, and is now "
        f"{public_ip.ip or 'without an address'}. Tell whoever relies on the old one."
    )
    return [Failure("address-lost", message, facts=seen.address.facts)]


def not_rejoined(seen: ObservedAddress, left: Sequence[ResourceId]) -> list[Verdict]:
    if not left:
        return []
    message = (
        f"The address {seen.address} is on {seen.place}, but could not be put back in "
        f"{', '.join(each.short for each in left)}, and that is not tried again. Add it there if it belongs."
    )
    return [Failure("hand-over-failed", message, facts=seen.address.facts)]


def with_reasons(vms: Mapping[ResourceId, Sequence[str]]) -> str:
    refused = [f"{vm.name}, because {'; '.join(why)}" for vm, why in vms.items()]
    more = [f"{len(refused) - _MOST_NAMED} more"] if len(refused) > _MOST_NAMED else []
    return ". And ".join([*refused[:_MOST_NAMED], *more])


def refusal(seen: ObservedAddress) -> Refusal:
    """Refuses the hand-over, and gives all the reasons at once."""
    reasons = [*seen.subnet_faults, *seen.faults, *seen.obstacles]
    if seen.setbacks.pause_all:
        reasons.append(f"{seen.setbacks.in_a_row} hand-overs in a row failed, so it pauses before the next")
    sentences = [
        f"The address {seen.address} is not handed over" + (": " if reasons else "") + "; ".join(reasons)
    ]
    if seen.choice.refused:
        sentences.append(f"It cannot go to {with_reasons(seen.choice.refused)}")
    vms = (seen.holder, seen.choice.target and seen.choice.target.vm)
    about = [*(vm.id for vm in vms if vm), *seen.choice.refused]
    return Refusal("address-refused", ". ".join(sentences) + ".", facts=seen.address.facts, about=about)


def _is_out_of_service(seen: ObservedAddress) -> bool:
    """Whether an address that was in use is now on no running VM.

    Never true in a set, whose addresses may be spares.
    """
    if seen.rule.is_set or seen.asked_for or not seen.holding.vm:
        return False
    if seen.holder:
        return seen.rule.failover == "stopped" and seen.holder.is_down
    return not (seen.nic and seen.nic.vm)


def alarm(seen: ObservedAddress) -> list[Verdict]:
    """Raises `address-down` once the address has served nobody for ten minutes."""
    since = seen.holding.down_since
    if not seen.why_down or since is None or seen.now - since < LATE_AFTER:
        return []
    if seen.holder and not seen.holder.deleting:
        remedy = "Mend that, or hand it over with `moorings address move`"
    else:
        remedy = "`moorings plan` says what it waits for. If it is no longer needed, set retired: true"
    minutes = (seen.now - since) / 60
    message = (
        f"The address {seen.address} has been down for {minutes:.0f} minutes: it {seen.why_down}. {remedy}."
    )
    about = [seen.holding.vm] if seen.holding.vm else []
    return [Failure("address-down", message, facts=seen.address.facts, about=about)]


def awaits_successor(seen: ObservedAddress, why: str) -> Wait:
    message = (
        f"The address {seen.address} stays on {seen.place}, which no longer matches, until it has a "
        f"successor: {why}."
    )
    remedy = "narrow `match`, or remove it from the NIC" if seen.rule.is_set else "set retired: true"
    return Wait("no-candidate", f"{message} To take it off now, {remedy}.")


def no_ready_standby(seen: ObservedAddress) -> list[Verdict]:
    choice, target = seen.choice, seen.choice.target
    if choice.trouble:
        return [Blocked.of(choice.trouble)]
    reasons = [*choice.not_ready[:_MOST_NAMED], *([with_reasons(choice.refused)] if choice.refused else [])]
    reasons += [f"{target.vm.id.name}, because {guards.why_worse(seen, target)}"] if target else []
    message = (
        f"The address {seen.address} stays on {seen.place}, which is draining, because no standby is ready"
        f"{': ' if reasons else ''}{'; '.join(reasons)}."
    )
    is_forced = seen.holder and seen.holder.tags.drained_by_force
    return [Note("last-ready", message) if is_forced else Wait("last-ready", message)]


def split(seen: ObservedAddress) -> Failure:
    others = f" They cannot all go to {with_reasons(seen.choice.refused)}." if seen.choice.refused else ""
    message = f"The group {seen.rule.group} is split: {seen.split}.{others}"
    return Failure("group-split", message, facts=seen.address.facts)


def why_no_holder(seen: ObservedAddress) -> list[Verdict]:
    choice, verdicts = seen.choice, public_ip_trouble(seen)
    if choice.trouble:
        verdicts.append(Blocked.of(choice.trouble))
    stuck = seen.obstacles and (choice.target or not seen.holder or seen.holder_matches is False)
    if seen.subnet_faults or seen.faults or stuck or choice.refused or (choice.target and not verdicts):
        verdicts.append(refusal(seen))
    if (stuck or choice.refused) and _is_out_of_service(seen):
        message = (
            f"The address {seen.address} was in service, and no VM that runs has it now, because its "
            "hand-over is refused. `moorings plan` gives the reasons."
        )
        verdicts.append(Failure("address-down", message, facts=seen.address.facts))
    is_spare = seen.rule.is_set and (seen.is_parked or not seen.place) and not seen.asked_for
    if verdicts or is_spare:
        return verdicts
    where = f"is on {seen.place} and " if seen.place else ""
    why = "; ".join(choice.not_ready[:_MOST_NAMED]) or "no other VM matches it"
    if seen.holder and seen.holder_matches is False:
        return [awaits_successor(seen, why)]
    return [Wait("no-candidate", f"The address {seen.address} {where}waits for a VM to go to: {why}.")]


def none_left(rule: AddressRule, count: int, vms: Sequence[ResourceId]) -> Wait:
    names = first_few([vm.name for vm in vms], _MOST_NAMED)
    return Wait("no-public-ip-left", f"Of the {count} {rule.noun} of {rule.name}, none is left for {names}.")


def uniform(scale_set: ResourceId, addresses: Sequence[str]) -> Refusal:
    message = (
        f"The instances of {scale_set.short} cannot hold the address {', '.join(addresses)}: Azure lets "
        "nobody write the NIC of a Uniform scale set's instance. Use VMs or a Flexible scale set, or narrow "
        "`match`."
    )
    return Refusal("uniform-instance", message)
