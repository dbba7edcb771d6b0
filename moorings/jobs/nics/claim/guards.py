"""The reasons not to stop a VM.

Each guard returns one, worded for an operator, or None if it has no objection.
"""

from collections.abc import Sequence

from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic
from moorings.core import marks
from moorings.core.ids import ResourceId
from moorings.core.spelling import near_miss
from moorings.engine.plan import Refusal, Wait
from moorings.jobs.nics.claim import losses
from moorings.jobs.nics.entries import OpenAsk
from moorings.jobs.nics.move.entries import FAILED_MOVE, FAILURES_TO_HALT, Fleet
from moorings.jobs.nics.observed import Lost, ObservedVm, Preflight
from moorings.jobs.nics.protect import memory
from moorings.machines.state import unchangeable

_NEW_FOR = 3600
_MAY_WAIT_FOR = 86400
_CREATE_ON_IT = "create the VM on its stable NIC (`moorings nic claim`)"


def open_ask(vm: Vm, seen: ObservedVm) -> OpenAsk:
    """The VM's entry, or a new one. Its age is judged when it first asks, so that it may wait for long."""
    known = seen.waiting
    if known and (known.vm_id, known.ask) == (vm.guid, seen.ask.text):
        return known
    was_new = vm.created is not None and seen.now - vm.created < _NEW_FOR
    version = known.version if known else None
    return OpenAsk(
        vm=vm.id, vm_id=vm.guid, ask=seen.ask.text, since=seen.now, was_new=was_new, version=version
    )


def why_not_new(vm: Vm, seen: ObservedVm) -> str:
    """Why `restart: new` allows no restart, or "". After a day of waiting, a VM may well be in service."""
    waiting = open_ask(vm, seen)
    if waiting.was_new:
        return "it has waited for over a day" if seen.now - waiting.since >= _MAY_WAIT_FOR else ""
    return "Azure does not give its age" if vm.created is None else "it was over an hour old when first seen"


def fingerprint(vm: Vm, seen: ObservedVm) -> str:
    """A digest of what a swap depends on. If it changes, a swap that failed is worth trying again."""
    nics = [seen.nics[nic] for nic in seen.ask.named if nic in seen.nics]
    return marks.digest(
        vm.guid,
        vm.size.lower(),
        seen.ask.text,
        seen.config.attach,
        *sorted(nic.key for nic in vm.nics),
        *(f"{nic.guid} {nic.accelerated} {nic.main.subnet}".lower() for nic in nics),
    )


def out_of_bounds(vm: Vm, seen: ObservedVm) -> Refusal | None:
    for nic in seen.ask.named:
        if nic.subscription != vm.id.subscription:
            return _other_subscription(vm, nic)
        if not nic.within(seen.config.groups_for(vm.id)):
            return Refusal(
                "group-not-allowed",
                f"{vm.id.name} asks for NIC {nic.short}, but the group {nic.group} is not in nics.from. "
                "Add it there, or name a NIC in a group that is.",
            )
    return None


def _other_subscription(vm: Vm, nic: ResourceId) -> Refusal:
    return Refusal(
        "other-subscription",
        f"{vm.id.name} cannot take NIC {nic.short}, which is in subscription {nic.subscription}. "
        "Use a NIC in the VM's own subscription.",
    )


def not_to_be_created(vm: Vm, seen: ObservedVm) -> Refusal | None:
    missing = [nic for nic in seen.ask.named if nic not in (*vm.nics, *seen.nics, *seen.lost)]
    if seen.config.create or not missing:
        return None
    # If two NICs have the same name, suggest the one in the group that was asked for.
    others = sorted(
        (each for each in seen.neighbours if each not in (*vm.nics, *seen.ask.named)),
        key=lambda each: each.group_id == missing[0].group_id,
    )
    by_name = {each.name.lower(): each for each in others}
    near = near_miss(missing[0].name, by_name, likeness=0.5)
    hint = f" Did you mean {by_name[near].short}?" if near else ""
    return Refusal(
        "nic-missing",
        f"{vm.id.name} asks for NIC {missing[0].short}, which does not exist.{hint} Correct its "
        f"{marks.ASK_NIC} tag, create the NIC, or set nics.create: true.",
    )


def cannot_rebuild(lost: Lost) -> Refusal | None:
    message = (
        f"NIC {lost.nic.id.short} cannot be rebuilt as it was, so no VM is moved for it: "
        f"{'; '.join(lost.obstacles)}. {memory.how_to_accept(lost.nic.id)}"
    )
    return Refusal("cannot-rebuild", message) if lost.obstacles else None


def cannot_stop(vm: Vm, seen: ObservedVm) -> Refusal | Wait | None:
    name = vm.id.name
    if vm.ephemeral_disk:
        return Refusal(
            "ephemeral-disk",
            f"{name} has an ephemeral OS disk, so it cannot be deallocated to change NICs. "
            f"Use a managed disk, or {_CREATE_ON_IT}.",
        )
    if wait := unchangeable(vm):
        return wait
    if seen.back_off and (failed := seen.back_off.standing(FAILED_MOVE, seen.now, fingerprint(vm, seen))):
        return Refusal(
            "move-failed-before",
            f"{name} is not stopped again, because its last move failed: {failed.cause} "
            "Fix the cause, then run `moorings nic resume`.",
        )
    if vm.state != "Succeeded":
        return Refusal(
            "vm-failed", f"{name} is in the state {vm.state}. Repair it first, with `az vm reapply` for one."
        )
    if not vm.is_at_rest:
        # No event will say when the VM has started or stopped, so check again. It takes about a minute.
        return Wait(
            "vm-busy",
            f"{name} waits for its power state to settle ({vm.power or 'unknown'}).",
            15 if vm.power.endswith("ing") else None,
        )
    if refusal := _restart_not_allowed(vm, seen):
        return refusal
    if vm.power == "running" and marks.MOVING not in vm.tags and len(vm.tags) >= marks.MAX_TAGS:
        message = (
            f"{name} has no room for the tag {marks.MOVING}, without which it is not stopped. Remove one."
        )
        return Refusal("too-many-tags", message)
    if vm.status and vm.status.running_extensions:
        extensions = ", ".join(vm.status.running_extensions)
        return Wait("extension-running", f"{name} waits for its extension {extensions} to finish.")
    return None


def _restart_not_allowed(vm: Vm, seen: ObservedVm) -> Refusal | None:
    """A VM that is only powered off still has its host and its temporary disk, as a running one does."""
    if vm.power == "deallocated":
        return None
    it_is = f"{vm.id.name} is {'running' if vm.power == 'running' else 'powered off but still allocated'}"
    if seen.config.restart == "never":
        message = f"{it_is}, and nics.restart is never. Deallocate it yourself, or {_CREATE_ON_IT}."
    elif seen.config.restart == "new" and (why := why_not_new(vm, seen)):
        message = f"{it_is}, nics.restart is new, and {why}. Deallocate it yourself, or set restart: always."
    else:
        return None
    return Refusal("restart-not-allowed", message)


def unusable(vm: Vm, nic: Nic) -> Refusal | None:
    cannot = f"{vm.id.name} cannot take NIC {nic.id.short}"
    if nic.tags.ignored:
        return Refusal("nic-unusable", f"{cannot}, which is tagged {marks.IGNORE}. Remove that tag.")
    if nic.service:
        return Refusal("nic-unusable", f"{cannot}, which is part of {nic.service.short}. Name another NIC.")
    return None


def misfit(vm: Vm, gains: Sequence[Nic], seen: ObservedVm) -> Refusal | None:
    """Refuses NICs that the VM cannot use, or a swap that would lose something that the VM has now."""
    vnet = seen.own.vnet if seen.own else None
    for nic in gains:
        cannot = f"{vm.id.name} cannot take NIC {nic.id.short}"
        if nic.id.subscription != vm.id.subscription:
            return _other_subscription(vm, nic.id)
        if nic.id in seen.lost:
            if refusal := cannot_rebuild(seen.lost[nic.id]):
                return refusal
        elif nic.id in seen.nics and (lacks := seen.recall(nic).lacks):
            message = f"{cannot}, which was made anew and lacks {lacks}. {memory.how_to_accept(nic.id)}"
            return Refusal("nic-replaced", message)
        if refusal := unusable(vm, nic):
            return refusal
        if nic.location != vm.location:
            return Refusal(
                "other-region", f"{cannot}, which is in {nic.location}. Use a NIC in {vm.location}."
            )
        if nic.vnet and vnet and nic.vnet != vnet:
            return Refusal(
                "other-vnet",
                f"{cannot}, which is in the VNet {nic.vnet.short}, while the VM is in {vnet.short}. "
                "Create the VM in the NIC's VNet.",
            )
    costs = [*losses.costs_of_move(vm, seen.to_displace, gains[0]), *seen.further_costs]
    return losses.would_lose(vm, costs, seen.config)


def not_its_turn(vm: Vm, sets: tuple[str, ...], fleet: Fleet, seen: ObservedVm) -> Refusal | Wait | None:
    if fleet.halted:
        return Refusal(
            "halted",
            f"{vm.id.name} is not moved: {FAILURES_TO_HALT} moves in a row failed, so all are halted. "
            "See `moorings status`, fix the cause, then run `moorings nic resume`.",
        )
    movers = {ResourceId(key): set(its_sets) for key, its_sets in fleet.moves.items()}
    movers |= {other: set(filter(mark.has_set, sets)) for other, mark in seen.elsewhere.items()}
    # The end of another run's move wakes nobody here, so look again.
    seconds = 30 if seen.elsewhere else None
    for mover, its_sets in movers.items():
        if shared := its_sets.intersection(sets):
            message = (
                f"{vm.id.name} waits while {mover.name} moves: the set {min(shared)!r} moves one at a time."
            )
            return Wait("set-busy", message, seconds)
    if len(movers) >= seen.config.max_moves:
        message = f"{vm.id.name} waits its turn: nics.maxMoves allows {seen.config.max_moves} at once."
        return Wait("move-cap", message, seconds)
    return None


def fails_preflight(
    vm: Vm, gains: Sequence[Nic], count: int, asks_more: bool, found: Preflight
) -> Refusal | None:
    name, size = vm.id.name, found.size
    if found.locks:
        return Refusal("locked", f"{name} cannot be moved while {found.locks[0]}. Remove the lock.")
    if found.missing_rights:
        lacks = "; ".join(found.missing_rights)
        return Refusal("right-missing", f"{name} is not stopped, as its move could not be finished: {lacks}.")
    if asks_more and size is None:
        return Refusal(
            "size-unknown",
            f"Azure does not list the size of {name}, {vm.size}, in {vm.location}, so its NIC limits are "
            f"unknown. Resize it, or {_CREATE_ON_IT}.",
        )
    if size and count > size.max_nics:
        return Refusal(
            "too-many-nics",
            f"{name} would have {count} NICs, and its size {vm.size} allows {size.max_nics}. Resize "
            "it, or ask for fewer.",
        )
    for nic in gains:
        if size and nic.accelerated and not size.accelerated:
            return Refusal(
                "no-accelerated-networking",
                f"NIC {nic.id.short} has accelerated networking, which the size of {name}, {vm.size}, lacks. "
                "Resize the VM, or turn it off on the NIC.",
            )
    return None
