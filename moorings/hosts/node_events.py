"""Turns changes to the cluster's nodes into work for the engine."""

from collections.abc import Collection, Iterator

from pydantic import BaseModel

from moorings.config import Config
from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.engine.engine import Engine
from moorings.engine.messages import Request, Sweep
from moorings.kubernetes.nodes import NodeKeys
from moorings.kubernetes.watch import NodeWatch
from moorings.settings.match import Match

_MACHINES = (ids.VM, ids.INSTANCE, ids.SCALE_SET)
_MOST_ONE_BY_ONE = 100
"""For more resources than this, a listing finds the work with fewer requests than a read of each."""


def watch_nodes(config: Config, engine: Engine) -> NodeWatch:
    """Call `start` on the result, and `stop` before the engine is replaced."""
    queue = engine.runtime.queue

    def on_change(resources: Collection[ResourceId]) -> None:
        if len(resources) > _MOST_ONE_BY_ONE:
            queue.add(Sweep(nodes_only=True))
            return
        # Reconcile the scale sets too. If Azure drops an instance's tags, they go on its scale set instead.
        scale_sets = [each.parent for each in resources if each.is_a(ids.INSTANCE)]
        for resource in dict.fromkeys([*resources, *scale_sets]):
            for job in engine.jobs:
                ruled_out = resource.is_a(*_MACHINES) and job.name not in config.jobs_for(resource)
                if job.follows_nodes and job.handles(resource) and not ruled_out:
                    queue.add(Request(resource=resource, jobs=(job.name,)))

    return NodeWatch(engine.runtime.cluster, keys_used_by(config), on_change)


def keys_used_by(config: Config) -> NodeKeys:
    """While nodes are watched, jobs see only the keys of selectors, and those that their specs name."""
    labels, annotations = set[str](), set[str]()
    for match in _selectors_in(config):
        labels.update(match.node_labels)
        annotations.update(match.node_annotations)
    for keys in (spec.node_keys(config) for spec in config.specs):
        labels.update(keys.labels)
        annotations.update(keys.annotations)
    return NodeKeys(frozenset(labels), frozenset(annotations))


def _selectors_in(value: object) -> Iterator[Match]:
    if isinstance(value, Match):
        yield value
    if isinstance(value, BaseModel):
        value = [getattr(value, name) for name in type(value).model_fields]
    if isinstance(value, dict):
        value = list(value.values())
    for each in value if isinstance(value, list | tuple) else ():
        yield from _selectors_in(each)
