"""Reads an endpoint, and the entries that are or would be its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from moorings.azure.models.network import Endpoint, Nic, ZoneGroup
from moorings.config import Config
from moorings.engine.view import View
from moorings.errors import Trouble
from moorings.ids import ResourceId
from moorings.jobs.endpoints.places import Place
from moorings.jobs.endpoints.targets.base import Owner, Published
from moorings.jobs.endpoints.wanted import Source, Wanted, in_stable_order, wanted_in
from moorings.recent import Recent

# A vault lists 25 secrets a request, too slow for each event. The kept listing only says which names
# to read; the sweep, which always lists anew, finds what it missed.
_NAMES_KEPT_FOR = 240
_NAMES_KEPT_FOR_A_DELETE = 15


@dataclass(frozen=True, kw_only=True)
class InPlace:
    place: Place
    wanted: Wanted
    entries: Mapping[str, Published] = field(default_factory=dict)
    """By the target's key."""
    abandoned: frozenset[str] = frozenset()
    """Keys that another endpoint of this installation has, and no longer wants."""
    trouble: Trouble | None = None


@dataclass(frozen=True, kw_only=True)
class Observed:
    owner: Owner
    exists: bool
    places: tuple[InPlace, ...]


class Observer:
    def __init__(self, config: Config, places: list[Place]) -> None:
        self._config = config
        self._places = places
        self._names: dict[Place, Recent[dict[ResourceId, set[str]]]] = {place: Recent() for place in places}

    def is_ours(self, entry: Published) -> bool:
        owner = entry.owner
        return bool(
            owner
            and owner.installation == self._config.installation
            and owner.endpoint.within(self._config.scopes)
        )

    def listing(self, place: Place, view: View) -> dict[str, Published]:
        return view.once(
            place, lambda: {place.target.key(entry.name): entry for entry in place.target.listing()}
        )

    def _own_names(self, place: Place, view: View, max_age: float) -> dict[ResourceId, set[str]]:
        def by_endpoint() -> dict[ResourceId, set[str]]:
            names: dict[ResourceId, set[str]] = {}
            for key, entry in self.listing(place, view).items():
                if entry.owner and entry.live and self.is_ours(entry):
                    names.setdefault(entry.owner.endpoint, set()).add(key)
            return names

        return view.once(
            (place, "names"),
            lambda: self._names[place].get(by_endpoint, view.now, max_age if view.direct else -1),
        )

    def observe(self, resource: ResourceId, view: View) -> Observed:
        source = self._source(resource, view)
        return Observed(
            owner=Owner(self._config.installation, source.endpoint.id if source else resource),
            exists=source is not None,
            places=tuple(self._in_place(place, resource, source, view) for place in self._places),
        )

    def _source(self, resource: ResourceId, view: View) -> Source | None:
        endpoint = view.read(Endpoint, resource)
        if endpoint is None:
            return None
        uses = [
            use
            for place in self._places
            for use in place.uses
            if use.rule.match.holds(resource, endpoint.tags)
        ]
        nics = (view.read(Nic, nic) for nic in (endpoint.nics if uses else ()))
        groups = view.all(ZoneGroup, [resource]) if any(use.via_zone_group for use in uses) else []
        return Source(
            endpoint=endpoint,
            addresses=in_stable_order([each for nic in nics if nic for each in nic.configurations]),
            zones=tuple(zone for group in groups for zone in group.zones),
        )

    def _in_place(self, place: Place, resource: ResourceId, source: Source | None, view: View) -> InPlace:
        wanted = wanted_in(place, source)
        try:
            names = self._own_names(place, view, _NAMES_KEPT_FOR if source else _NAMES_KEPT_FOR_A_DELETE)
            keys = sorted({*wanted.entries, *names.get(resource, ())})
            read = place.target.read if view.direct else self.listing(place, view).get
            entries = {key: entry for key in keys if (entry := read(key))}
            if view.direct:
                # The wanted ones are about to be published, and a delete soon after must find them.
                names[resource] = {*wanted.entries, *(key for key, entry in entries.items() if entry.live)}
            abandoned = [
                key
                for key, entry in entries.items()
                if entry.owner
                and entry.owner.endpoint != resource
                and key in wanted.entries
                and self.is_ours(entry)
                and not self._still_wants(entry.owner.endpoint, key, place, view)
            ]
        except Trouble as trouble:
            return InPlace(place=place, wanted=wanted, trouble=trouble)
        return InPlace(place=place, wanted=wanted, entries=entries, abandoned=frozenset(abandoned))

    def _still_wants(self, rival: ResourceId, key: str, place: Place, view: View) -> bool:
        wanted = wanted_in(place, self._source(rival, view))
        return key in wanted.entries or not wanted.certain
