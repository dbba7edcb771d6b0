"""The job, as the engine sees it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from moorings import ids
from moorings.azure.models.compute import Instance, ScaleSet
from moorings.azure.writes import Writes
from moorings.config.tags import TagsConfig
from moorings.engine.job import Inventory
from moorings.engine.plan import Effect, Follow, LookAgain, Plan, Step, Verdict
from moorings.engine.view import View
from moorings.errors import Trouble
from moorings.ids import ResourceId
from moorings.jobs.tags.entries import ReadBack, Trial
from moorings.jobs.tags.plan import DeleteTags, MergeTags, Observed, OfferTags, plan
from moorings.journal import Drop, Journal
from moorings.kubernetes.cluster import Cluster
from moorings.kubernetes.nodes import Nodes
from moorings.kubernetes.verdicts import about_nodes


class TagsJob:
    name = "tags"

    def __init__(
        self,
        config: TagsConfig,
        scopes: tuple[ResourceId, ...],
        writes: Writes,
        journal: Journal,
        cluster: Cluster,
    ) -> None:
        self._config = config
        self._scopes = scopes
        self._writes = writes
        self._journal = journal
        self._cluster = cluster
        self.follows_nodes = config.needs_nodes

    def handles(self, resource: ResourceId) -> bool:
        return resource.is_a(ids.VM, ids.INSTANCE, ids.SCALE_SET) and resource.within(self._scopes)

    def _nodes(self, view: View) -> Nodes | Trouble:
        return self._cluster.nodes(view) if self.follows_nodes else Nodes({}, {})

    def survey(self, view: View) -> Iterator[ResourceId | Verdict]:
        yield from about_nodes(self._nodes(view), self._scopes)
        yield from (machine.id for machine in view.machines(self._scopes))
        yield from filter(self.handles, (trial.scale_set for trial in view.entries(Trial).values()))
        yield from filter(self.handles, (each.instance for each in view.entries(ReadBack).values()))

    def observe(self, resource: ResourceId, view: View) -> Observed:
        seen = Observed(now=view.now, resource=None, nodes=self._nodes(view), alone=view.direct)
        if resource.is_a(ids.VM):
            return replace(seen, resource=view.machine(resource))
        if resource.is_a(ids.SCALE_SET):
            trial = view.entry(Trial, resource.key)
            instances = view.all(Instance, [resource]) if trial and trial.verdict == "dropped" else []
            return replace(
                seen, resource=view.read(ScaleSet, resource), trial=trial, instances=tuple(instances)
            )
        trial, read_back = view.entry(Trial, resource.parent.key), view.entry(ReadBack, resource.key)
        instance = view.machine(resource)
        deciding = read_back and not (trial and trial.verdict == "kept")
        return replace(
            seen,
            resource=instance,
            trial=trial if instance else None,
            read_back=read_back,
            instances=tuple(view.all(Instance, [resource.parent]) if deciding else ()),
        )

    def plan(self, observed: Observed) -> Plan:
        return plan(observed, self._config)

    def apply(self, step: Step) -> Sequence[Effect]:
        match step:
            case MergeTags() | DeleteTags():
                operation = self._writes.patch_tags(
                    step.resource, "Merge" if isinstance(step, MergeTags) else "Delete", step.tags
                )
                return [Follow(operation)] if operation else []
            case OfferTags():
                return self._offer(step)
        raise TypeError(f"not a step of this job: {step}")

    def _offer(self, step: OfferTags) -> Sequence[Effect]:
        trial = self._journal.save(step.trial) if step.trial else None
        try:
            self._writes.replace_instance(
                step.instance.id, step.instance.editable() | {"tags": dict(step.tags)}
            )
        except Trouble:
            self._journal.commit(*([Drop(trial)] if trial else []))
            raise
        # Only now: a write that never left must not be taken for one that Azure dropped.
        self._journal.save(step.read_back)
        return [LookAgain(2)]

    def inventory(self, view: View) -> Inventory:
        return {}
