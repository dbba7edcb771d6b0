"""Finds the leftovers in the places that the journal remembers, and which of their sources are gone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from moorings.azure.models.compute import Instance, Machine, Vm
from moorings.azure.models.network import Endpoint
from moorings.core import ids
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.endpoints.config import EndpointsSettings
from moorings.jobs.endpoints.destinations import Destination, Destinations
from moorings.jobs.endpoints.entries import Place, Roster, addresses_in
from moorings.jobs.endpoints.listings import NAMES_KEPT_FOR_A_DELETE, Listings
from moorings.jobs.endpoints.observed import AtFormerPlace, Leftover, ObservedLeftovers
from moorings.jobs.endpoints.owner import Kind, kind_of
from moorings.jobs.endpoints.sharing import roster_of, rosters_by_machine
from moorings.jobs.endpoints.targets.base import Published
from moorings.jobs.endpoints.targets.dns import ZoneMissing

_MOST_AT_ONCE = 50
"""How many leftovers of one place a reconcile reads and withdraws. It queues another for the rest."""


def model_of(source: ResourceId) -> type[Endpoint | Vm | Instance]:
    return Endpoint if source.is_a(ids.ENDPOINT) else Instance if source.is_a(ids.INSTANCE) else Vm


def _exists(found: object) -> bool:
    return found is not None and not (isinstance(found, Machine) and found.deleting)


def is_gone(source: ResourceId, view: View) -> bool:
    """By a direct read, even in a sweep."""
    return not _exists(view.fetch(model_of(source), source))


class Leftovers:
    def __init__(self, config: EndpointsSettings, destinations: Destinations, listings: Listings) -> None:
        self._config = config
        self._destinations = destinations
        self._listings = listings
        self.subject = ResourceId.of_subscription(config.subscription)
        """What is reconciled for all of them. Their own sources may be where nothing else may be touched."""

    def _is_configured(self, place: Place) -> bool:
        is_in_scope = place.scope is None or place.scope.within(self._config.scopes)
        return (
            is_in_scope and self._config.has_rules_for(place.sources) and self._destinations.still_has(place)
        )

    def former_places(self, view: View) -> dict[str, Place]:
        """Those that no rule publishes to. That includes a retired one, to forget it while it can be read."""

        def is_in_use(place: Place) -> bool:
            return self._is_configured(place) and bool(
                self._destinations.at(place)[0].uses_for(place.sources)
            )

        places = view.entries(Place)
        return view.once((self, "former"), lambda: {k: p for k, p in places.items() if not is_in_use(p)})

    def _is_left(self, place: Place, source: ResourceId) -> bool:
        """Whether the source's own reconcile no longer visits the place's target."""
        is_visited = self._destinations.still_has(replace(place, sources=kind_of(source)))
        return not (is_visited and self._config.looks_after(source))

    def _former_place_of(self, target: Place, source: ResourceId, view: View) -> Place | None:
        if not self._is_left(target, source):
            return None
        kind, former = kind_of(source), self.former_places(view)
        scopes: list[ResourceId | None] = [source.group_id, ResourceId.of_subscription(source.subscription)]
        if kind == "endpoint" and source.within(self._config.scopes):
            scopes.append(None)
        keys = (replace(target, sources=kind, scope=each).key for each in scopes)
        return next((former[key] for key in keys if key in former), None)

    def _leftover(
        self, place: Place, destination: Destination, entry: Published, view: View
    ) -> Leftover | None:
        """None unless the entry is this installation's, and there is still something to do about it."""
        owner = entry.owner_in(self._config.installation)
        if not (owner and (entry.live or entry.discard_after)):
            return None
        roster = roster_of(destination, entry, view) if entry.live else None
        lacks_roster = entry.live and owner.roster and not roster
        return Leftover(
            place=place,
            destination=destination,
            entry=entry,
            owner=owner,
            roster=roster,
            doubt="The journal does not say which machines are in it." if lacks_roster else "",
            is_litter=entry.is_litter(view.now),
        )

    def _in_target(self, target: Place, destination: Destination, view: View) -> Iterator[Leftover]:
        entries = self._listings.entries(destination, view.by_page())
        found = (self._leftover(target, destination, entry, view) for entry in entries.values())
        return filter(None, found)

    def listed(self, view: View) -> list[AtFormerPlace]:
        listed = {
            key: AtFormerPlace(place, self._destinations.at(place)[0].target.label)
            for key, place in self.former_places(view).items()
        }
        by_target = defaultdict(list)
        for each in listed.values():
            by_target[each.place.target_key].append(each)
        for of_target in by_target.values():
            target = of_target[0].place
            live: set[Kind] = set()
            try:
                for destination in self._destinations.at(target):
                    for leftover in self._in_target(target, destination, view):
                        if leftover.entry.live and any(map(self._config.looks_after, leftover.sources)):
                            live.add(kind_of(leftover.owner.source))
                        places = (self._former_place_of(target, each, view) for each in leftover.sources)
                        for key in {place.key for place in places if place}:
                            listed[key].leftovers.append(replace(leftover, place=listed[key].place))
            except ZoneMissing:
                continue  # The records went with it.
            except Trouble as trouble:
                for each in of_target:
                    each.trouble = trouble
            for each in of_target:
                each.is_being_emptied = each.place.sources in live and self._is_configured(each.place)
        return list(listed.values())

    def unremembered(self, destination: Destination, view: View) -> Iterator[Leftover]:
        """The entries in this installation's name that neither a rule nor the journal accounts for."""
        target = destination.place
        for each in self._in_target(target, destination, view):
            if each.entry.live and all(
                self._is_left(target, source) and not self._former_place_of(target, source, view)
                for source in each.sources
            ):
                yield each

    def judged(self, leftover: Leftover, view: View) -> Leftover:
        """Lists each scope once, and reads only the sources that are missing from it."""

        def is_listed(source: ResourceId) -> bool:
            scopes = [*self._config.scopes, leftover.place.scope or source.group_id, source.group_id]
            within = (
                source.parent if source.is_a(ids.INSTANCE) else next(s for s in scopes if source.within([s]))
            )
            model = model_of(source)
            return source in view.once(
                (self, model, within),
                lambda: {each.id for each in view.by_page().all(model, [within]) if _exists(each)},
            )

        return self._judged(leftover, lambda source: not is_listed(source) and is_gone(source, view))

    def _judged(self, leftover: Leftover, has_gone: Callable[[ResourceId], bool]) -> Leftover:
        if leftover.doubt or not leftover.entry.live:
            return leftover
        gone, doubt = [], ""
        for source in (each for each in leftover.sources if self._is_left(leftover.place, each)):
            try:
                gone += [source] if has_gone(source) else []
            except Trouble as trouble:
                doubt = f"It cannot be told whether {source.short} still exists. {trouble}"
        rest = None
        if leftover.roster and 0 < len(gone) < len(leftover.sources):
            shares, entry = leftover.roster.shares, leftover.entry
            staying = addresses_in({each: share for each, share in shares.items() if each not in gone})
            for content in leftover.destination.target.formats_like(entry):
                if (before := content(addresses_in(shares))) and before.digest == entry.digest:
                    rest = content(staying)
            if not rest:
                doubt = f"{gone[0].short} is gone, but Moorings cannot write the entry as it was without it."
        return replace(leftover, gone=tuple(gone), rest=rest, doubt=doubt)

    def _read(self, place: Place, destination: Destination, key: str, view: View) -> Leftover | None:
        entry = self._listings.entry(destination, key, view)
        found = self._leftover(place, destination, entry, view) if entry else None
        is_remembered = found and any(self._former_place_of(place, each, view) for each in found.sources)
        return found if is_remembered else None

    def _due(self, listed: AtFormerPlace, view: View) -> Iterator[Leftover]:
        place, refused = listed.place, listed.place.refused_name
        for leftover in sorted(listed.leftovers, key=lambda each: (each.spot.key <= refused, each.spot.key)):
            found = self.judged(leftover, view)
            with suppress(Trouble):  # The next sweep tries again.
                if found.is_due and view.direct:
                    read = self._read(place, found.destination, found.spot.key, view)
                    if not read:
                        continue
                    found = self.judged(read, view)
                if found.is_due:
                    yield found

    def _unused_rosters(self, listed: AtFormerPlace, view: View) -> Iterator[Roster]:
        place, named = listed.place, self._destinations.named
        for destination in self._destinations.at(place) if place.sources == "machine" else ():
            if any(x.container == destination.container and x is not destination for x in named):
                continue  # They are those of the ConfigMap of that name in today's cluster.
            in_use: set[str] = set()
            with suppress(ZoneMissing):
                in_use = {
                    each.roster.key for each in self._in_target(place, destination, view) if each.roster
                }
            for roster in view.entries(Roster).values():
                if (
                    roster.place == destination.container.key
                    and roster.key not in in_use
                    and not (listed.leftovers and roster.is_fresh(view.now))
                    and all(self._is_left(place, each) for each in roster.shares)
                ):
                    yield roster

    def observe(self, view: View) -> ObservedLeftovers:
        places = self.listed(view)
        for here in (each for each in places if not each.trouble):
            most = 1 if here.place.refusal else _MOST_AT_ONCE if view.direct else None
            here.due = tuple(islice(self._due(here, view), most))
            here.unused_rosters = tuple(self._unused_rosters(here, view))
        return ObservedLeftovers(self.subject, tuple(places), view.now)

    def of(self, deleted: ResourceId, view: View) -> tuple[Leftover, ...]:
        """What one source that is gone has left. Whatever cannot be read now is left to the sweep."""
        targets = {each.target_key: each for each in self.former_places(view).values()}
        found: list[Leftover] = []
        for place in filter(None, (self._former_place_of(each, deleted, view) for each in targets.values())):
            for destination in self._destinations.at(place):
                with suppress(Trouble):
                    keys = self._keys_of(deleted, destination, view)
                    read = filter(None, (self._read(place, destination, key, view) for key in keys))
                    found += [self._judged(each, lambda source: source == deleted) for each in read]
        return tuple(each for each in found if each.gone and each.is_due)

    def _keys_of(self, source: ResourceId, destination: Destination, view: View) -> Iterable[str]:
        names = self._listings.own_names(destination, view, NAMES_KEPT_FOR_A_DELETE)
        rosters = rosters_by_machine(view).get(source, ())
        shared = (each.name for each in rosters if each.place == destination.container.key)
        return sorted({*names.by_source.get(source, ()), *shared})
