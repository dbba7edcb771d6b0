"""Plans the tags of a machine or a scale set."""

from moorings.azure.models.compute import Instance, ScaleSet, Vm
from moorings.engine.job import Withheld
from moorings.engine.nodes import why_undecided
from moorings.engine.plan import Plan
from moorings.jobs.tags.changes import patches
from moorings.jobs.tags.difference import difference
from moorings.jobs.tags.observe import Observed
from moorings.jobs.tags.plan_attached import wake_carriers
from moorings.jobs.tags.plan_uniform import plan_instance, plan_scale_set
from moorings.machines.move_mark import being_moved


def plan(seen: Observed, withheld: Withheld) -> Plan:
    resource, tagger = seen.resource, seen.tagger
    if resource and (resource.tags.ignored or resource.deleting):
        return []
    carriers = wake_carriers(seen, seen.carriers) if seen.carriers else []
    if resource is None:
        return carriers
    undecided = why_undecided(resource.id, tagger.nodes)
    complete, unreachable = not undecided, undecided if seen.alone else []
    if isinstance(resource, ScaleSet):
        return plan_scale_set(resource, seen, withheld) if complete else unreachable
    found = difference(resource, tagger.wanted_for(resource), tagger.ownership(resource), complete, withheld)
    if isinstance(resource, Instance):
        steps = plan_instance(resource, found, seen)
    elif found and isinstance(resource, Vm) and (wait := being_moved(resource, seen.now)):
        steps = [wait]
    else:
        steps = [*patches(found, resource.id)]
    return [*unreachable, *steps, *found.refusals, *carriers]
