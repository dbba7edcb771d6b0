"""Finds the next holder of an address: the first candidate that can take it, by direct reads."""

from collections.abc import Sequence
from dataclasses import replace

from moorings.azure.models.compute import Vm
from moorings.core.errors import Rejected, Trouble
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.addresses import guards, preflight
from moorings.jobs.addresses.address import Address
from moorings.jobs.addresses.candidates import Candidates, candidate_of, matches
from moorings.jobs.addresses.entries import SIGHTING_LASTS, HandOver, Sighting
from moorings.jobs.addresses.observed import Candidate, Choice, NewHolder, ObservedAddress
from moorings.jobs.addresses.setbacks import Setbacks
from moorings.jobs.addresses.sets import SetCandidates, SetMember
from moorings.machines import obstacles

_MOST_EXPLAINED = 5
"""How many unsuitable candidates are checked in full, so that a refusal can give their reasons."""


def choose(seen: ObservedAddress, candidates: Candidates) -> Choice:
    """Chooses the next holder.

    An error is returned and not raised, because the address may still need parking.
    """
    try:
        if named := seen.asked_for or seen.led_to:
            return _first_fit(seen, [named], candidates)
        home = candidates.home(seen)
        trouble = None if home.has_held else candidates.trouble()
        if trouble and not isinstance(trouble, Rejected):
            # Its first holder decides its home, so that must not go to whichever group could be listed.
            raise trouble
        everyone = candidates.in_order(home)
        # Try the last holder first. It has not given up the address just because its NIC was swapped or
        # rewritten.
        last = seen.holding.vm if seen.holding.kept or not seen.rule.is_set else None
        first = [each for each in (*seen.group_is_at, last) if each and home.admits(each)]
        if isinstance(candidates, SetCandidates):
            choice = _in_a_set(seen, first, candidates)
        else:
            choice = _first_fit(seen, [*first, *everyone], candidates)
        trouble = None if choice.target else candidates.trouble()
        if len(everyone) < len(candidates.matching()):
            choice = replace(choice, not_ready=[str(home), *choice.not_ready])
        return replace(choice, anyone_matches=bool(everyone), trouble=trouble)
    except Trouble as error:
        return Choice(trouble=error)


def _in_a_set(seen: ObservedAddress, first: Sequence[ResourceId], candidates: SetCandidates) -> Choice:
    subject = seen.address.subject
    for afresh in (False, True):
        pairing = candidates.pairing(afresh)
        candidates.assign(pairing, SetMember(seen.address, seen.public_ip))
        choice = _first_fit(seen, [*first, *pairing.order_for(subject)], candidates)
        if choice.target or pairing.made == seen.now:
            break
    return replace(choice, next_of_set=next((x for x in list(pairing.meant_for) if x != subject), None))


def _promise(address: Address, vm: ResourceId, view: View) -> Sighting | None:
    """The VM's entry, with this address promised to it. None if it is being given another of the set."""
    stored = view.entry(Sighting, vm.key)
    entry = stored or Sighting(vm=vm, created=None, selectors=(), state="", lapses=view.now + SIGHTING_LASTS)
    hand_overs = (view.entry(HandOver, subject.key) for subject in entry.promised)
    coming = [each for each in hand_overs if each and each.target and each.target.vm == vm]
    if any(each.address.name == address.name for each in coming):
        return None
    return replace(entry, promised=(*(each.subject for each in coming), address.subject))


def able_standby(seen: ObservedAddress, candidates: Candidates) -> Vm | None:
    """A standby that could serve the address now, even if an earlier hand-over to it has failed."""
    target = seen.choice.target
    if not _can_serve(target):
        likely = [
            vm
            for vm in candidates.standbys(seen)
            if not (candidates.seems_shut_out(vm, seen.address, seen.travelling) or candidates.seems_down(vm))
        ]
        target = _first_fit(replace(seen, setbacks=Setbacks()), likely, candidates).target
    return target.vm if target and _can_serve(target) else None


def _can_serve(target: NewHolder | None) -> bool:
    return bool(target and not target.shut_out and not target.vm.is_down)


def _first_fit(seen: ObservedAddress, order: Sequence[ResourceId], candidates: Candidates) -> Choice:
    """The oldest candidate that can take the address, can serve it, and has not failed to take it before.

    If there is none, falls back on one that has failed before, then on one that no traffic can reach, then on
    one that is not ready, and then on one that is stopped.
    """
    address, rule, view, public_ip = (
        seen.address,
        seen.rule,
        candidates.view,
        seen.travelling or seen.public_ip,
    )
    refused: dict[ResourceId, Sequence[str]] = {}
    not_ready: list[str] = []
    second_best: list[tuple[tuple[bool, bool, bool, int], NewHolder]] = []
    has_fallback = False
    for vm_id in (each for each in dict.fromkeys(order) if each != seen.holder_id):
        try:
            has_enough_reasons = len(refused) + len(not_ready) >= _MOST_EXPLAINED
            if has_enough_reasons and not candidates.seems_fit(vm_id, address, public_ip):
                continue
            # That saves reading a thousand VMs, if traffic can reach none of them.
            if has_fallback and candidates.seems_shut_out(vm_id, address, seen.travelling):
                continue
            if len(second_best) >= _MOST_EXPLAINED and candidates.seems_unready(vm_id):
                continue
            # Before its NIC is read, which shows the address once that hand-over has ended.
            promise = _promise(address, vm_id, view) if rule.is_set else None
            if rule.is_set and not promise:
                not_ready.append(f"{vm_id.name} is being given another address of {rule.name}")
                continue
            candidate = candidate_of(view.vm_at_once(vm_id), view)
            if not candidate or candidate.vm.tags.ignored or not matches(rule, candidate.vm, view):
                continue
            reunites = vm_id == seen.led_to or bool(seen.split and vm_id in seen.group_is_at)
            if why := guards.not_ready(candidate.vm, rule, even_if_draining=reunites):
                not_ready.append(why)
                continue
            nic = guards.nic_for(address, candidate)
            reasons = [*_why_not(seen, candidate, view), *why_not_for(seen.partners, candidate, view)]
            if reasons or not nic:
                refused[vm_id] = reasons
                continue
            found = NewHolder(
                vm=candidate.vm,
                nic=nic,
                displaces=guards.in_the_way(address, public_ip, nic),
                shut_out=preflight.shut_out(seen.travelling, nic, view),
                unready=candidates.why_unready(candidate.vm, view),
                promise=promise,
            )
        except Rejected as rejection:
            refused[vm_id] = [str(rejection)]
            continue
        setback = seen.setbacks.times(nic.guid)
        # The nics job stops a VM to swap its NIC, and that must not cost the VM its address.
        is_new = not (seen.holding.kept and vm_id == seen.holding.vm)
        stopped, shut_out = is_new and found.vm.is_down, is_new and bool(found.shut_out)
        unready = is_new and bool(found.unready)
        if not (stopped or unready or shut_out or setback):
            return Choice(target=found, refused=refused, not_ready=not_ready)
        has_fallback |= not (stopped or unready or setback)
        second_best.append(((stopped, unready, shut_out, setback), found))
    target = min(second_best, key=lambda each: each[0])[1] if second_best else None
    return Choice(target=target, refused=refused, not_ready=not_ready)


def _why_not(seen: ObservedAddress, candidate: Candidate, view: View) -> list[str]:
    """Every reason why the candidate cannot hold the address."""
    address, public_ip = seen.address, seen.travelling or seen.public_ip
    reasons = guards.misfits(address, public_ip, candidate, seen.rule.displace)
    nic = guards.nic_for(address, candidate)
    if nic is None:
        return reasons
    displaces = guards.in_the_way(address, public_ip, nic)
    reasons += obstacles.to_writing(nic, view, without=displaces)
    if public_ip:
        reasons += preflight.public_ip_obstacles(public_ip, candidate, displaces, view)
    if cause := seen.setbacks.cause(nic.guid):
        reasons.append(f"it is not tried again yet, after this: {cause}")
    return reasons


def why_not_for(partners: Sequence[ObservedAddress], candidate: Candidate, view: View) -> list[str]:
    """Why the other addresses of a group could not all be on the candidate."""
    reasons, vm = [], candidate.vm
    for partner in (each for each in partners if each.holder_id != vm.id):
        why = [*partner.subnet_faults, *partner.obstacles, *_why_not(partner, candidate, view)]
        why += [] if matches(partner.rule, vm, view) else ["it does not ask for that"]
        reasons += [f"{partner.address.name} could not follow ({'; '.join(why)})"] if why else []
    return reasons


def why_no_take_over(seen: ObservedAddress, vm: ResourceId, candidates: Candidates) -> str:
    """Why the standby could not serve the address now, or ""."""
    choice = _first_fit(seen, [vm], candidates)
    if target := choice.target:
        return target.unready or target.shut_out
    return "; ".join([*choice.not_ready, *choice.refused.get(vm, ())]) or "it is no candidate"
