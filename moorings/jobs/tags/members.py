"""The job's rules, and the tags that it keeps by them, for the engine's limits on removals."""

import glob
from collections.abc import Iterator
from fnmatch import fnmatchcase

from moorings.azure.models.base import Resource
from moorings.azure.models.compute import ScaleSet
from moorings.azure.models.disks import Disk
from moorings.azure.models.network import Nic
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Member, Rule
from moorings.engine.nodes import has_lost_its_node, why_undecided
from moorings.engine.view import View
from moorings.jobs.tags import attached_resources
from moorings.jobs.tags.config import TagsConfig, TagsSettings
from moorings.jobs.tags.difference import container_of, without_marks
from moorings.jobs.tags.wanted import FROM_NODES, Tagger, legal_key


def rules_of(settings: TagsSettings, config: TagsConfig) -> Iterator[Rule]:
    """Each label or annotation that is listed counts as a rule."""
    for name, rule in config.named_rules.items():
        yield Rule.of(name, rule, settings, [glob.escape(key.lower()) for key in rule.set])
    if not config.nodes:
        return
    for kind, listed in (("labels", config.nodes.labels), ("annotations", config.nodes.annotations)):
        for number, pattern in enumerate(listed):
            renamed = [key for label, key in config.nodes.rename.items() if fnmatchcase(label, pattern)]
            keys = [legal_key(pattern).lower(), *(glob.escape(key.lower()) for key in renamed)]
            yield Rule.of(f"{FROM_NODES}.{kind}[{number}]", " ".join([pattern, *renamed]), settings, keys)


def members(tagger: Tagger, view: View) -> Iterator[Member]:
    settings, config, nodes = tagger.settings, tagger.config, tagger.nodes
    by_node = {key.lower() for rule in config.rules if rule.match.needs_node for key in rule.set}

    def of(resource: Resource, source: ResourceId, is_machine: bool = False) -> Iterator[Member]:
        ownership = tagger.ownership(resource)
        if resource.deleting or not ownership:
            return
        is_known = is_machine and not (resource.tags.ignored or why_undecided(source, nodes))
        wanted = tagger.wanted_for(resource).tags if is_known else {}
        for key in (each for each in without_marks(resource.tags) if each in ownership):
            rules = [tag.rule] if (tag := wanted.get(key.lower())) else []
            needs_node = key.lower() in by_node or resource.tags.is_copied_label(key)
            yield Member(
                container_of(resource.id, key),
                resource.id.key,
                source,
                rules if is_known else None,
                lost_its_node=needs_node and has_lost_its_node(source, nodes),
            )

    for machine in view.machines(settings.scopes):
        yield from of(machine, machine.id, is_machine=True)
    # These only follow their machines. Their plans show which of their tags are to go.
    for scale_set in view.listed(ScaleSet, settings.scopes):
        yield from of(scale_set, scale_set.id)
    for carrier in (each for name in config.also for each in attached_resources.listed(name, settings, view)):
        yield from of(carrier, (carrier.vm if isinstance(carrier, Disk | Nic) else None) or carrier.id)
