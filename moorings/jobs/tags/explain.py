"""What `moorings explain` says about tags."""

from collections.abc import Iterator

from moorings.azure.models.base import Resource
from moorings.azure.models.compute import ScaleSet
from moorings.core.errors import Trouble
from moorings.core.spelling import slip_between
from moorings.engine.explanation import Detail, Held, NearMiss, Remark, RuleCheck
from moorings.engine.mismatches import check_rule
from moorings.engine.nodes import selects
from moorings.jobs.tags.attached_resources import ObservedCarrier
from moorings.jobs.tags.config import CARRIERS, NodeTags
from moorings.jobs.tags.observe import Observed
from moorings.jobs.tags.wanted import FROM_NODES, from_node
from moorings.kubernetes.nodes import Node, node_of


def explain(seen: Observed | ObservedCarrier) -> Iterator[Remark]:
    resource = seen.resource
    if isinstance(seen, ObservedCarrier):
        yield from _carrier(seen)
    elif isinstance(resource, ScaleSet):
        yield Detail("Rules are matched against a scale set's machines. Explain one of those.")
    elif resource:
        yield from _machine(resource, seen)
    if resource:
        ownership = seen.tagger.ownership(resource)
        yield from (
            Held(f"the tag {key}={value}") for key, value in resource.tags.items() if key in ownership
        )


def _machine(machine: Resource, seen: Observed) -> Iterator[Remark]:
    config, nodes, theirs = seen.tagger.config, seen.tagger.nodes, seen.tagger.seen_by_rules(machine)
    for name, rule in config.named_rules.items():
        matches = selects(rule.match, theirs, nodes)
        purpose = "set " + ", ".join(f"{key}={value}" for key, value in rule.set.items())
        yield from check_rule(name, purpose, matches, rule.match, theirs, nodes)
        for key in sorted(rule.match.tag_keys) if matches is False else ():
            if key in machine.tags and key not in theirs.tags:
                yield NearMiss(
                    f"{name} cannot see the tag {key}: rules do not match on tags that Moorings set."
                )
    if config.nodes:
        yield from _node(node_of(machine.id, nodes), config.nodes)
    if seen.verdict == "dropped":
        yield Detail("Azure drops the tags of this scale set's instances, so the scale set carries them.")


def _node(node: Node | Trouble | None, config: NodeTags) -> Iterator[Remark]:
    name, purpose = FROM_NODES, "copy its node's labels and annotations"
    if isinstance(node, Trouble):
        yield RuleCheck(name, purpose, None, [f"it depends on the Kubernetes nodes. {node}"])
    elif node is None:
        yield RuleCheck(name, purpose, False, ["no Kubernetes node has it as its providerID"])
    else:
        is_copied = bool(from_node(node, config).tags)
        why_not = [] if is_copied else [f"its node {node.name} has none of those that are listed"]
        yield RuleCheck(name, purpose, is_copied, why_not)
        for listed, found in ((config.labels, node.labels), (config.annotations, node.annotations)):
            yield from (
                NearMiss(f"{name} lists {wanted!r}, and the node has {key!r}. They differ in {slip}.")
                for wanted in listed
                for key in found
                if wanted not in found and (slip := slip_between(key, wanted))
            )


def _carrier(seen: ObservedCarrier) -> Iterator[Remark]:
    subject = seen.id
    why_not = []
    if not seen.tagger.config.carries(subject):
        why_not = [f"it does not list {name}" for name, kind in CARRIERS.items() if subject.is_a(kind)]
    elif not seen.vm:
        why_not = ["it serves no VM of the scope"]
    yield RuleCheck(
        "tags.also", f"carry the tags of {seen.vm.id.name if seen.vm else 'its VM'}", not why_not, why_not
    )
    for other in (seen.vm, seen.nic):
        if other and other.id != subject and other.tags.ignored:
            yield Detail(f"Its tags are left as they are, because {other.id.short} is exempt.")
