"""The job's rules, and the entries that it keeps by them, for the engine's limits on removals."""

import glob
from collections.abc import Collection, Iterable, Iterator

from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Member, Rule
from moorings.engine.nodes import has_lost_its_node
from moorings.engine.view import View
from moorings.jobs.endpoints.config import EndpointsSettings, PrivateLinkTarget
from moorings.jobs.endpoints.destinations import Destination
from moorings.jobs.endpoints.observe import Observer
from moorings.jobs.endpoints.owner import kind_of
from moorings.jobs.endpoints.targets.base import Published
from moorings.jobs.endpoints.targets.dns import ZoneMissing
from moorings.jobs.endpoints.templates import is_own_name
from moorings.jobs.endpoints.wanted import wanted_in


def rules_of(config: EndpointsSettings, named: Collection[Destination]) -> Iterator[Rule]:
    """Each target of a rule counts as a rule of its own, so that a typo in one template shows."""
    for publication in config.publications():
        name, _, rule, target = publication
        if isinstance(target, PrivateLinkTarget):
            keys = [target.group(config.subscription).key]
        else:
            keys = [
                (
                    each.container
                    if use.kind == "endpoint" or is_own_name(use.template)
                    else each.shared_names
                ).key
                for each in named
                for use in (*each.uses, *each.retired)
                if use.name == name
            ]
        terms = rule.model_copy(update={"publish": (target,)})
        yield Rule.of(name, terms, config, map(glob.escape, keys), drops_on_purpose=publication.retired)


def list_members(
    config: EndpointsSettings,
    destinations: Iterable[Destination],
    observer: Observer,
    view: View,
) -> Iterator[Member | Trouble]:
    def members(destination: Destination, key: str, entry: Published, of: ResourceId) -> Iterator[Member]:
        rules, is_nodeless = None, False
        if config.looks_after(of):
            if (source := observer.source(of, view)) is None:
                return
            wanted = wanted_in(destination, source).keeping({key: entry})
            rules = (
                [wanted.entries[key].use.name] if key in wanted.entries else [] if wanted.certain else None
            )
            by_node = any(use.match.needs_node for use in destination.uses_for(kind_of(of)))
            is_nodeless = by_node and has_lost_its_node(of, view.nodes())
        for container, member in destination.containers_of(key, of).items():
            yield Member(container, member, of, rules, lost_its_node=is_nodeless)

    for destination in destinations:
        try:
            for key, entry, owner in observer.listings.own_entries(destination, view):
                sources: Iterable[ResourceId] = [owner.source]
                if owner.roster:
                    sources = observer.sharing(destination, key, view).of_shared(entry, owner).members
                yield from (each for source in sources for each in members(destination, key, entry, source))
        except ZoneMissing:
            continue
        except Trouble as trouble:
            yield trouble
