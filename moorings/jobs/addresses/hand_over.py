"""Plans the next step of an open hand-over, from its entry and from where Azure says the address is."""

from collections.abc import Sequence
from dataclasses import replace

from moorings.azure.models.network import Nic, PublicIp
from moorings.core.errors import Trouble
from moorings.engine.operations import Planner, StillBusy
from moorings.engine.plan import Effect, Failure, Plan, Record, Requeue, Step, Verdict, Wake, Write
from moorings.jobs.addresses import guards
from moorings.jobs.addresses.entries import PHASES, End, HandOver
from moorings.jobs.addresses.observed import CannotBegin, ObservedHandOver
from moorings.jobs.addresses.placing import with_address, without_address
from moorings.jobs.addresses.setbacks import FIRST_PAUSE
from moorings.journal import Change, Drop, Put
from moorings.machines.nics import CreateNic, WriteNic, repair_nic
from moorings.settings.shared import Settings

_REJOINED_WITHIN = 3600


def plan_cannot_begin(seen: CannotBegin) -> Plan:
    """Closes the hand-over. An open one would be tried every minute for as long as the trouble lasts."""
    hand_over = seen.hand_over
    message = (
        f"The hand-over of the address {hand_over.address} is given up, and has changed nothing. "
        f"{seen.trouble}"
    )
    return [
        Failure("hand-over-failed", message, facts=hand_over.facts, about=hand_over.concerns),
        Record(changes=[Drop(hand_over)], then=[Requeue()]),
    ]


class HandOverPlanner(Planner[HandOver]):
    def __init__(self, seen: ObservedHandOver, settings: Settings) -> None:
        super().__init__(seen.stored, seen.now)
        self._seen = seen
        self._settings = settings

    def judge(self, operation: HandOver) -> Plan | Trouble:
        seen, hand_over, phase = self._seen, operation, operation.phase
        adds, end, place = hand_over.adds, hand_over.end, seen.place
        if end is None or (phase == "park-private" and not hand_over.address.public_ip):
            return self._skip(hand_over) if adds else self.met(hand_over)
        nic, trouble = seen.nics.get(end.nic), seen.unreadable.get(end.nic)
        has_succeeded = hand_over.call is not None and hand_over.call.answer == "succeeded"
        is_met = (seen.found_on == end.nic) == adds
        if trouble and not (nic and is_met):
            # Azure's word for a release will do, if the old NIC cannot be read to confirm it.
            return self.met(hand_over) if has_succeeded and phase == "release" and not nic else trouble
        if nic and nic.busy:
            # A NIC stops showing an address when the write is accepted, but frees it only when that ends.
            return StillBusy(f"Azure is busy with NIC {nic.id.short}.", hand_over.followed_for)
        if is_met:
            return self.met(hand_over)
        if (adds and place) or (phase == "release" and _is_pointless(seen, hand_over)):
            return self.close(hand_over)
        if has_succeeded and phase in ("release", "attach"):
            # Someone has undone the write. Begin anew: the engine counts hand-overs to notice a fight.
            return self.close(hand_over, was_undone=True)
        write = self._removal(hand_over, end, nic) if nic and not adds else self._addition(hand_over, end)
        if write is None:
            return self._skip(hand_over)
        return self.send(
            hand_over, write, if_sent=replace(hand_over, released=hand_over.released or self.now)
        )

    def _skip(self, hand_over: HandOver) -> Plan:
        return self.go_on(hand_over, PHASES[hand_over.phase].after_failure)

    def _removal(self, hand_over: HandOver, end: End, nic: Nic) -> Write:
        return WriteNic(
            action=hand_over.phase,
            reason=f"Take the address {hand_over.address} off {end}.",
            edits=(),
            facts=hand_over.facts,
            nic=nic,
            wanted=without_address(nic, hand_over.address, self._settings.installation),
        )

    def _addition(self, hand_over: HandOver, end: End) -> Write | None:
        """None if that NIC, its VM or the address is no longer available."""
        seen, settings, address = self._seen, self._settings, hand_over.address
        nic, public_ip = _nic_to_add_to(seen, hand_over, end), _free_public_ip(seen, hand_over)
        new = seen.new_parking if end.nic == address.parking else None
        if not (address.ip or public_ip) or not (base := nic or new):
            return None
        wanted = with_address(base, address, public_ip, settings.installation)
        action, reason, facts = hand_over.phase, f"Put the address {address} on {end}.", address.facts
        if nic:
            return WriteNic(action=action, reason=reason, edits=(), facts=facts, nic=nic, wanted=wanted)
        tags = settings.resource_tags
        return CreateNic(action=action, reason=reason, edits=(), facts=facts, nic=wanted, resource_tags=tags)

    def failed(self, operation: HandOver, trouble: Trouble) -> tuple[HandOver, Sequence[Verdict]]:
        phase, end = operation.phase, operation.end
        errors = (*operation.errors, f"The {phase} step failed on {end}: {trouble}"[:1000])
        blames = operation.blames or (end if phase in ("release", "attach") else None)
        return replace(operation, errors=errors, blames=blames), []

    def close(self, operation: HandOver, was_undone: bool = False) -> Plan:
        seen = self._seen
        # Nothing looks at the NICs that the address has left after this, so they are repaired now.
        left = [x for x in seen.nics.values() if operation.released is not None and x.id != seen.found_on]
        repairs = (
            each
            for nic in left
            for each in repair_nic(nic, seen.vms.get(nic.vm) if nic.vm else None, nic.id.key)
        )
        # With no edits, so that a damaged back-off cannot keep the hand-over open.
        return [
            *_conclude(seen, operation, was_undone),
            *(replace(x, edits=()) for x in repairs if isinstance(x, Step)),
        ]


def _is_pointless(seen: ObservedHandOver, hand_over: HandOver) -> bool:
    """Whether a VM has changed so that the hand-over can no longer work.

    It is then closed and planned again.
    """
    source, target = hand_over.source, hand_over.target
    holder = seen.vms.get(source.vm) if source and source.vm else None
    if holder and (holder.deleting or holder.hibernated):
        return True
    return bool(target and target.nic not in seen.unreadable and not _nic_to_add_to(seen, hand_over, target))


def _nic_to_add_to(seen: ObservedHandOver, hand_over: HandOver, end: End) -> Nic | None:
    nic = seen.nics.get(end.nic)
    if nic is None or end.vm is None:
        return nic
    vm = seen.vms.get(end.vm)
    if vm is None or vm.deleting or vm.hibernated or nic.id not in vm.nics:
        return None
    has_room = guards.in_the_way(hand_over.address, seen.public_ip, nic) in (None, hand_over.displaces)
    return nic if has_room and not guards.has_a_sibling(hand_over.address, nic) else None


def _free_public_ip(seen: ObservedHandOver, hand_over: HandOver) -> PublicIp | None:
    """The public IP to attach. None if someone else has taken it; the private IP then moves without it."""
    public_ip = seen.public_ip
    if public_ip is None or hand_over.phase == "park-private":
        return None
    user = seen.nics.get(public_ip.nic) if public_ip.nic else None
    has_let_go = user and all(each.public_ip != public_ip.id for each in user.configurations)
    return public_ip if not hand_over.address.ip or not public_ip.used_by or has_let_go else None


def _conclude(seen: ObservedHandOver, hand_over: HandOver, was_undone: bool) -> Plan:
    address, place, target = hand_over.address, seen.place, hand_over.target
    # If it is at none of its ends, someone else took it. The next reconcile reports who.
    at = next((end for end in (target, *hand_over.ends) if end and end.nic == seen.found_on), None)
    arrived = bool(target and at is target and not hand_over.errors)
    changes: list[Change] = [Drop(hand_over)]
    if seen.holding:
        holding = replace(seen.holding, nic=at.nic if at else None, kept=arrived)
        if target and arrived:
            holding = replace(holding, vm=target.vm, selector=hand_over.selector).up()
        elif target and holding.vm and hand_over.released is not None and not (at and at.vm):
            holding = holding.down(hand_over.released)
        if hand_over.joined:
            holding = replace(holding, joined=hand_over.joined, rejoin_until=seen.now + _REJOINED_WITHIN)
        changes.append(Put(holding))
    if (back_off := seen.back_off) and (blamed := hand_over.blames):
        changes += back_off.after_failure(blamed.guid, hand_over.errors[0], seen.now, FIRST_PAUSE).stored
    elif back_off and arrived and back_off.failures:
        changes += back_off.without(*back_off.failures).stored
    is_loose = bool(address.ip and not place and not hand_over.lets_go)
    # Parking it again at once would fail in the same way, so that is left to the next sweep.
    then: list[Effect] = [] if is_loose and not target else [Requeue()]
    # Moorings gets no event for a NIC write, so wake the other jobs: the VMs' published IPs must be updated.
    then += [Wake(end.vm, every_job=True) for end in (hand_over.source, target) if end and end.vm]
    closing = Record(changes=changes, then=then)
    if was_undone:
        return [closing]
    where = f"on {place}" if place else "on no NIC"
    facts = dict(hand_over.facts)
    if is_loose:
        message = (
            f"The address {address} is on no NIC, so Azure may give it to anyone. Each sweep tries to park "
            f"it again. {' '.join(hand_over.errors)}"
        )
        # The alert comes first: once the entry is gone, a crash would leave nothing to raise it from.
        return [Failure("address-unparked", message.strip(), facts=facts), closing]
    if hand_over.errors:
        message = (
            f"The hand-over of the address {address} failed, and it is {where}. {' '.join(hand_over.errors)}"
        )
        return [Failure("hand-over-failed", message, facts=facts), closing]
    if (place and not at) or (at and at is hand_over.source):
        return [closing]
    if arrived and hand_over.released is not None:
        facts["downtime"] = seen.now - hand_over.released
    action = "hand-over" if arrived else "park" if at else "release"
    return [replace(closing, action=action, reason=f"The address {address} is {where}.", facts=facts)]
