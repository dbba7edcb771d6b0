"""What `moorings explain` says about stable NICs. This job has no selector: a VM asks by its tags."""

from collections.abc import Iterator

from moorings.azure.models.base import Resource
from moorings.azure.models.compute import ScaleSet, Vm
from moorings.azure.models.network import Nic
from moorings.core import ids, marks
from moorings.core.ids import ResourceId
from moorings.core.spelling import misspelt_tags, slip_between
from moorings.engine.explanation import Detail, Held, NearMiss, Remark, RuleCheck
from moorings.engine.view import View
from moorings.jobs.nics.claim.offers import is_offered, read_offering_holder
from moorings.jobs.nics.config import NicsConfig, NicsSettings
from moorings.jobs.nics.entries import Displaced, LastHolder, Reservation
from moorings.jobs.nics.move.entries import Move
from moorings.machines.asks import Ask, BadAsk, ask_of, nics_asked_by

_RULE = "nics"


def explain(resource: ResourceId, settings: NicsSettings, view: View) -> Iterator[Remark]:
    if resource.is_a(ids.NIC):
        if settings.nics and (nic := view.read(Nic, resource)):
            yield from _nic(nic, settings, settings.nics, view)
    elif machine := view.read(ScaleSet, resource) if resource.is_a(ids.SCALE_SET) else view.machine(resource):
        yield from _machine(machine, settings, view)


def _machine(machine: Resource, settings: NicsSettings, view: View) -> Iterator[Remark]:
    ask = ask_of(machine)
    if move := view.entry(Move, machine.id.key):
        yield Detail(f"A move is open, in the phase {move.phase}.")
    if not settings.nics:
        return
    if ask is None:
        why_not = f"it has neither the tag {marks.ASK_NIC} nor {marks.ASK_SET}"
        yield RuleCheck(_RULE, "give it a stable NIC", False, [why_not])
        yield from _mistaken_tags(machine)
    else:
        yield RuleCheck(_RULE, f"give it {_asked_for(ask)}", True)
        if isinstance(machine, Vm) and isinstance(ask, Ask):
            held = [nic for nic in view.nics_of(machine).values() if ask.covers(nic)]
            yield from (Held(f"NIC {nic.id.short} ({nic.main.ip})") for nic in held)
            if len(held) < max(len(ask.named), 1):
                yield from _mistaken_names(ask, view.listed(Nic, settings.nics.groups_for(machine.id)))


def _asked_for(ask: Ask | BadAsk) -> str:
    if isinstance(ask, BadAsk):
        return "a stable NIC"
    return (
        f"a NIC of the set {ask.set_name!r}"
        if ask.set_name
        else " and ".join(f"NIC {nic.short}" for nic in ask.named)
    )


def _mistaken_tags(machine: Resource) -> Iterator[NearMiss]:
    if marks.SET in machine.tags:
        yield NearMiss(
            f"It has the tag {marks.SET}, which puts a NIC in a set. "
            f"A VM asks for one of the set with {marks.ASK_SET}={machine.tags[marks.SET]}."
        )
    for tag in (marks.ASK_NIC, marks.ASK_SET):
        if tag in machine.tags:
            yield NearMiss(f"Its tag {tag} names nothing, so it asks for nothing.")


def _mistaken_names(ask: Ask, nics: list[Nic]) -> Iterator[NearMiss]:
    """For a VM that asks for a set with no members, or for a NIC that does not exist."""
    sets, wanted = sorted({nic.set_name for nic in nics} - {""}), ask.set_name.lower()
    if wanted and wanted not in sets:
        for other in sets:
            if slip := slip_between(other, wanted):
                yield NearMiss(
                    f"It asks for the set {wanted!r}, and there is a set {other!r}. They differ in {slip}."
                )
        for nic in nics:
            if nic.id.name.lower() == wanted:
                yield NearMiss(
                    f"{nic.id.short} is a NIC, not a set. Ask for it with {marks.ASK_NIC}={nic.id.name}."
                )
            for key in _mistaken_for_set(nic):
                if nic.tags[key].strip().lower() == wanted:
                    yield NearMiss(
                        f"NIC {nic.id.short} has the tag {key!r}. It joins the set with {marks.SET}."
                    )
    for missing in (each for each in ask.named if all(nic.id != each for nic in nics)):
        if missing.name.lower() in sets:
            yield NearMiss(
                f"{missing.name} is a set, not a NIC. Ask for it with {marks.ASK_SET}={missing.name}."
            )
        for nic in nics:
            if nic.id.name.lower() == missing.name.lower() or slip_between(nic.id.name, missing.name):
                yield NearMiss(f"NIC {missing.short} does not exist, and NIC {nic.id.short} does.")


def _mistaken_for_set(nic: Nic) -> list[str]:
    if nic.set_name:
        return []
    misspelt = [key for key, tag in misspelt_tags(nic.tags, on_a_machine=False).items() if tag == marks.SET]
    return [*([marks.ASK_SET] if marks.ASK_SET in nic.tags else []), *misspelt]


def _nic(nic: Nic, settings: NicsSettings, config: NicsConfig, view: View) -> Iterator[Remark]:
    claimants = [vm.id.short for vm in view.listed(Vm, settings.scopes) if nic.id in nics_asked_by(vm).named]
    known, why_not = view.entry(LastHolder, nic.id.key), []
    if nic.service:
        why_not = [f"it is part of {nic.service.short}"]
    elif not nic.id.within(settings.nic_scopes):
        why_not = [f"its group {nic.id.group} is not in nics.from"]
    elif not (claimants or nic.marked_stable or known):
        why_not = [f"no VM asks for it by name, and it has no tag {marks.STABLE} or {marks.SET}"]
    elif not (is_offered(nic, known, config) or read_offering_holder(nic, view)):
        why_not = [f"it is not tagged {marks.STABLE}=true, and no VM has held it as its stable NIC"]
    in_set = f" in the set {nic.set_name!r}" if nic.set_name else ""
    yield RuleCheck(_RULE, f"keep it as a stable NIC{in_set}", not why_not, why_not)
    if not why_not:
        yield Held(f"the {'static' if nic.main.static else 'dynamic'} IP {nic.main.ip}")
    yield Detail(f"It is attached to {nic.vm.short}." if nic.vm else "It is attached to no VM.")
    if claimants:
        yield Detail(f"It is asked for by {', '.join(claimants)}.")
    if (claim := view.entry(Reservation, nic.id.key)) and claim.binds(view.now):
        yield Detail(f"It is claimed for {claim.vm.name if claim.vm else claim.holder or 'a new VM'}.")
    if displaced := view.entry(Displaced, nic.id.key):
        yield Detail(f"It was the NIC of {displaced.vm.short}, until that VM got a stable one.")
