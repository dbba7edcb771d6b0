"""Reads a machine or a scale set, and what is known of its instances."""

from dataclasses import dataclass, replace

from moorings.azure.models.compute import Instance, Machine, ScaleSet, Vm
from moorings.core import ids
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.limits.backoff import BackOff, Try
from moorings.engine.scaling import Scaled
from moorings.engine.view import View
from moorings.jobs.tags.attached_resources import CarriersOfVm, observe_carriers_of
from moorings.jobs.tags.entries import Carriers
from moorings.jobs.tags.wanted import Tagger

TRIAL, READ_BACK = "trial", "read-back"


@dataclass(frozen=True, kw_only=True)
class Observed:
    id: ResourceId
    now: float
    tagger: Tagger
    resource: Machine | ScaleSet | None
    alone: bool
    """True outside a sweep. The plan must then report an unreachable cluster itself, which a sweep does once
    for all."""
    carriers: CarriersOfVm | Trouble | None = None
    of_scale_set: BackOff | None = None
    of_instance: BackOff | None = None
    instances: tuple[Instance, ...] = ()
    scaled: Scaled | None = None

    @property
    def verdict(self) -> str:
        """Whether the scale set's instances keep their tags: `trying`, `kept`, `dropped`, or empty."""
        trial = self.of_scale_set.standing(TRIAL, self.now) if self.of_scale_set else None
        return trial.value if trial else ""

    @property
    def read_back(self) -> Try | None:
        """A write of the instance's tags that Azure accepted. Its value is a digest of the tags before."""
        return self.of_instance.standing(READ_BACK, self.now) if self.of_instance else None


def observe(resource: ResourceId, tagger: Tagger, view: View) -> Observed:
    found = view.read(ScaleSet, resource) if resource.is_a(ids.SCALE_SET) else view.machine(resource)
    seen = Observed(id=resource, now=view.now, tagger=tagger, resource=found, alone=view.direct)
    if resource.is_a(ids.VM):
        vm, known = found if isinstance(found, Vm) else None, view.entry(Carriers, resource.key)
        if known or (tagger.config.also and vm and tagger.wanted_for(vm).tags):
            return replace(seen, carriers=observe_carriers_of(vm, known, tagger, view))
        return seen
    if resource.is_a(ids.SCALE_SET):
        seen = replace(seen, of_scale_set=BackOff.read("tags", resource, view))
        has_copies = found and (seen.verdict == "dropped" or tagger.ownership(found))
        return replace(seen, instances=tuple(view.all(Instance, [resource]) if has_copies else ()))
    of_scale_set = BackOff.read("tags", resource.parent, view)
    seen = replace(seen, of_scale_set=of_scale_set, of_instance=BackOff.read("tags", resource, view))
    is_deciding = seen.read_back and seen.verdict != "kept"
    return replace(seen, instances=tuple(view.all(Instance, [resource.parent]) if is_deciding else ()))
