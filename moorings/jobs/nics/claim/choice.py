"""Chooses the NICs that a VM should get, or says why it cannot have them yet.

It uses only the VM, the NICs and the journal. The costlier checks in `preflight.py` follow a choice.
"""

from dataclasses import dataclass, replace

from moorings.azure.models.compute import Attachment, Vm
from moorings.azure.models.network import Nic
from moorings.core import marks
from moorings.core.ids import ResourceId
from moorings.core.marks import Tags
from moorings.engine.plan import Refusal, Wait
from moorings.jobs.nics.claim import guards, offers
from moorings.jobs.nics.claim.sets import preference
from moorings.jobs.nics.observed import ObservedVm
from moorings.jobs.nics.protect.memory import own_configurations
from moorings.machines.readiness import lacks_a_disk
from moorings.machines.state import unchangeable


@dataclass(frozen=True)
class Swap:
    gains: tuple[Nic, ...]
    """The NICs to attach. One that does not exist yet is described as it would be created."""
    displaces: Nic | None
    attachments: tuple[Attachment, ...]
    asks_more_of_size: bool

    @property
    def sets(self) -> tuple[str, ...]:
        return tuple(sorted({nic.set_name for nic in self.gains if nic.set_name}))


@dataclass(frozen=True)
class Taken(Wait):
    """A wait for a NIC that is held or claimed. It can end when one of `holders` is deleted."""

    holders: tuple[ResourceId, ...] = ()


@dataclass(frozen=True)
class Turn:
    """A swap that is possible, but has to wait for other moves to end."""

    swap: Swap
    wait: Wait


def unoffered(seen: ObservedVm) -> list[Nic]:
    """The NICs that the VM names and lacks, and that nobody has offered."""
    return [
        nic
        for nic in _known(seen).values()
        if nic.id in seen.ask.named
        and nic.id not in (*seen.attached, *seen.offered_by)
        and not offers.is_offered(nic, seen.last_holders.get(nic.id), seen.config)
    ]


def choose(vm: Vm, seen: ObservedVm) -> Swap | Turn | Wait | Refusal | None:
    """Returns the swap to make, or why there is none yet. None if the VM already has what it asks for."""
    if seen.is_served:
        return None
    if verdict := barred(vm, seen):
        return verdict
    swap = _from_set(vm, seen) if seen.ask.set_name else _by_name(vm, seen)
    if not isinstance(swap, Swap):
        return swap
    if disk := lacks_a_disk(vm, seen.settings):
        message = f"{vm.id.name} is moved once it has {disk}, so that it starts with its data."
        return Wait("awaits-disk", message)
    verdict = guards.not_its_turn(vm, swap.sets, seen.fleet, seen)
    return Turn(swap, verdict) if isinstance(verdict, Wait) else verdict or swap


def barred(vm: Vm, seen: ObservedVm) -> Wait | Refusal | None:
    """Why the VM could not move now, whichever NICs were free."""
    if refusal := guards.out_of_bounds(vm, seen):
        return refusal
    for nic in unoffered(seen):
        return guards.unusable(vm, nic) or offers.not_offered(vm, nic)
    if verdict := guards.not_to_be_created(vm, seen) or unchangeable(vm):
        return verdict
    if vm.busy or seen.own is None:
        return Wait("vm-busy", f"{vm.id.name} waits for Azure to finish changing it ({vm.state}).")
    return guards.cannot_stop(vm, seen)


def _known(seen: ObservedVm) -> dict[ResourceId, Nic]:
    return {**seen.nics, **{nic: lost.nic for nic, lost in seen.lost.items()}}


def _by_name(vm: Vm, seen: ObservedVm) -> Swap | Wait | Refusal:
    known = _known(seen)
    gains = [known.get(nic) or _to_create(nic, seen) for nic in seen.ask.named if nic not in vm.nics]
    taken = (_taken(vm, nic, seen) for nic in gains)
    return guards.misfit(vm, gains, seen) or next(filter(None, taken), None) or _swap(vm, gains, seen)


def _from_set(vm: Vm, seen: ObservedVm) -> Swap | Wait | Refusal:
    def best_first(nic: Nic) -> tuple[bool, tuple[int, ResourceId]]:
        claim = seen.reservations.get(nic.id)
        is_reserved_for_it = bool(claim and claim.holder.lower() == vm.id.name.lower())
        return not is_reserved_for_it, preference(nic.id, seen.last_holders.get(nic.id), vm.zone)

    ask = seen.ask
    members = sorted(filter(ask.covers, _known(seen).values()), key=best_first)
    if not members:
        groups = ", ".join(group.name for group in seen.config.groups_for(vm.id))
        return Refusal(
            "set-empty",
            f"{vm.id.name} asks for the set {ask.set_name!r}, which has no NIC in {groups}. "
            f"Tag NICs there with {marks.SET}={ask.set_name}.",
        )
    misfits: list[Refusal] = []
    holders: list[ResourceId] = []
    for nic in members:
        if refusal := guards.misfit(vm, [nic], seen):
            misfits.append(refusal)
        elif taken := _taken(vm, nic, seen):
            holders += taken.holders
        else:
            return _swap(vm, [nic], seen)
    if len(misfits) == len(members):
        return misfits[0]
    return Taken(
        "set-exhausted",
        f"{vm.id.name} waits for a NIC of the set {ask.set_name!r}: all that fit it are held or claimed. "
        "It moves when one is freed or added.",
        holders=tuple(holders),
    )


def _taken(vm: Vm, nic: Nic, seen: ObservedVm) -> Taken | None:
    waits = f"{vm.id.name} waits for NIC {nic.id.short}"
    if nic.vm and nic.vm != vm.id:
        message = f"{waits}, which {nic.vm.name} still holds. It moves when {nic.vm.name} is deleted."
        return Taken("nic-held", message, holders=(nic.vm,))
    claim = seen.reservations.get(nic.id)
    if claim and claim.binds(seen.now) and claim.holder.lower() != vm.id.name.lower():
        claimant = claim.vm.name if claim.vm else claim.holder or "a VM still to be created"
        message = f"{waits}, which is claimed for {claimant}. It moves if that claim ends unused."
        return Taken("nic-claimed", message, holders=(claim.vm,) if claim.vm else ())
    if nic.busy:
        return Taken("nic-busy", f"{waits}, which Azure is still changing ({nic.state}).", 5)
    return None


def _swap(vm: Vm, gains: list[Nic], seen: ObservedVm) -> Swap:
    displaces, stable = seen.to_displace, {nic.id for nic in seen.held}
    kept = [
        replace(each, delete_option="Detach") if each.nic in stable else each
        for each in vm.attachments
        if not (displaces and each.nic == displaces.id)
    ]
    added = [Attachment(nic.id, bool(displaces) and nic is gains[0], "Detach") for nic in gains]
    accelerated_now = any(seen.nics[nic].accelerated for nic in vm.nics if nic in seen.nics)
    return Swap(
        gains=tuple(gains),
        displaces=displaces,
        attachments=tuple(sorted([*kept, *added], key=lambda each: not each.primary)),
        asks_more_of_size=len(kept) + len(added) > len(vm.nics)
        or (any(nic.accelerated for nic in gains) and not accelerated_now),
    )


def _to_create(nic: ResourceId, seen: ObservedVm) -> Nic:
    """Describes a new NIC.

    It copies the subnet, security and settings of the VM's own, but no address or name, and joins nothing.
    """
    own = seen.own
    assert own, "a VM whose own NIC is unknown is barred"
    main, *others = own_configurations(own)
    configurations = tuple(
        replace(
            each,
            name=f"ipconfig{number}",
            ip="",
            static=False,
            public_ip=None,
            deletes_public_ip=False,
            pools=(),
            nat_rules=(),
            gateway_frontend=None,
            taps=(),
        )
        for number, each in enumerate(
            [main, *(each for each in others if each.version != main.version)], start=1
        )
    )
    return replace(
        own,
        id=nic,
        tags=Tags({marks.OWNED: seen.settings.installation}),
        etag=None,
        state="Succeeded",
        document=None,
        guid="",
        vm=None,
        dns_label="",
        mirrored_to=(),
        dscp=None,
        configurations=configurations,
    )
