"""Plans `tags.also`. Each disk, NIC and public IP has its own reconcile, which its VM's plan queues."""

from moorings.azure.models.base import Resource
from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic
from moorings.core.errors import Trouble
from moorings.engine.job import Withheld
from moorings.engine.nodes import why_undecided
from moorings.engine.plan import Blocked, Decision, Note, Plan, Refer, Wait, Wake
from moorings.jobs.tags.attached_resources import CarriersOfVm, ObservedCarrier
from moorings.jobs.tags.changes import patches
from moorings.jobs.tags.difference import difference, is_taken
from moorings.jobs.tags.entries import Carriers
from moorings.jobs.tags.observe import Observed
from moorings.jobs.tags.wanted import Tagger, WantedTags
from moorings.journal import Change, Drop, Put


def _given_to(vm: Vm, tagger: Tagger) -> WantedTags:
    """The tags that Moorings gives the VM.

    A key for which the VM has someone else's value is left out, so that its disks never contradict it.
    """
    wanted, ownership = tagger.wanted_for(vm).tags, tagger.ownership(vm)
    return WantedTags({key: tag for key, tag in wanted.items() if not is_taken(vm, tag, ownership)})


def plan_carrier(seen: ObservedCarrier, withheld: Withheld) -> Plan:
    resource, vm, tagger = seen.resource, seen.vm, seen.tagger
    if resource is None or any(x and (x.tags.ignored or x.deleting) for x in (resource, seen.nic, vm)):
        return []
    wanted, complete, frozen = WantedTags(), True, set[str]()
    if not tagger.config.carries(resource.id):
        why = "tags.also no longer names it"
    elif not vm:
        why = "it serves no VM of the scope now"
    else:
        why = f"it no longer gives {vm.id.name} that tag"
        wanted, complete = _given_to(vm, tagger), not why_undecided(vm.id, tagger.nodes)
        # Keep a tag here until it has left the VM, so that whatever blocks its removal there also blocks it
        # here.
        of_vm = tagger.ownership(vm)
        frozen = {key.lower() for key in vm.tags if key.lower() not in wanted.tags and key in of_vm}
    found = difference(resource, wanted, tagger.ownership(resource), complete, withheld, frozen)
    hold_up = _hold_up(resource, vm) if found else []
    return [*(hold_up or patches(found, (vm or resource).id, exempt=vm is None, why=why)), *found.refusals]


def _hold_up(resource: Resource, vm: Vm | None) -> list[Decision]:
    name = resource.id.short
    if vm and vm.hibernated:
        return [Wait("vm-hibernated", f"The tags of {name} wait until {vm.id.short} is resumed.")]
    if resource.busy:
        # A PUT that is under way could overwrite these tags with the old ones when it ends.
        code = "nic-busy" if isinstance(resource, Nic) else "resource-busy"
        return [Wait(code, f"The tags of {name} wait for Azure to finish changing it.", 5)]
    return []


def wake_carriers(seen: Observed, carriers: CarriersOfVm | Trouble) -> Plan:
    """Queues the VM's carriers that need work.

    This must come after the VM's own steps, because carriers follow the VM.
    """
    if isinstance(carriers, Trouble):
        return [Blocked.of(carriers)]
    tagger, config = seen.tagger, seen.tagger.config
    vm, known = seen.resource if isinstance(seen.resource, Vm) else None, carriers.known
    wanted = _given_to(vm, tagger) if vm else WantedTags()
    attached = carriers.attached if vm and (wanted.tags or tagger.ownership(vm)) else ()
    read = [each for each in carriers.read if not each.tags.ignored]
    # A sweep does not list kinds that were taken out of `also`, so remember those carriers until their tags
    # are removed.
    dropped = [each.id for each in read if not config.carries(each.id) and tagger.ownership(each)]
    differing = [
        each.id
        for each in read
        if config.carries(each.id) and difference(each, wanted, tagger.ownership(each), complete=True)
    ]
    entry = Carriers(vm=seen.id, resources=(*attached, *dropped), version=known.version if known else None)
    left = [each for each in (known.resources if known else ()) if each not in entry.resources]
    changes: list[Change] = []
    if entry.resources:
        changes = [Put(entry)] if entry != known else []
    elif known:
        changes = [Drop(known)]
    wakes = [Wake(each) for each in (*differing, *left, *(dropped if seen.alone else ()))]
    notes = [
        Note(
            "carrier-out-of-scope",
            f"{each.short} does not get the tags of {seen.id.short}: it is outside the scope. Add its group.",
        )
        for each in (carriers.out_of_scope if wanted.tags else ())
    ]
    return [*([Refer(changes=changes, then=wakes, lane="carriers")] if changes or wakes else []), *notes]
