"""Lists the entries of the targets.

A sweep uses the listings themselves. A reconcile uses them only to learn which names to read directly.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from moorings.azure.models.base import properties
from moorings.core import ids
from moorings.core.errors import Denied, Trouble
from moorings.core.ids import ResourceId
from moorings.core.recent import Recent
from moorings.engine.view import View
from moorings.jobs.endpoints import private_link
from moorings.jobs.endpoints.config import EndpointsSettings
from moorings.jobs.endpoints.destinations import Destination, Destinations
from moorings.jobs.endpoints.entries import Place
from moorings.jobs.endpoints.owner import Owner
from moorings.jobs.endpoints.sharing import roster_of
from moorings.jobs.endpoints.targets.base import Published

# How long a listing is reused. It only says which names to read, and the next sweep finds whatever it missed.
NAMES_KEPT_FOR = 360
NAMES_KEPT_FOR_A_DELETE = 15
_ZONES_KEPT_FOR = 60
_OTHERS_ZONES_LISTED_EVERY = 3600


@dataclass
class OwnNames:
    """The keys of this installation's entries in one target."""

    by_source: dict[ResourceId, set[str]] = field(default_factory=dict)
    shared: set[str] = field(default_factory=set)


class Listings:
    def __init__(self, config: EndpointsSettings, destinations: Destinations) -> None:
        self._config = config
        self._destinations = destinations
        self._names: dict[Destination, Recent[OwnNames]] = defaultdict(Recent)
        self._being_swept: list[Destination] = []
        self._hub_zones: dict[ResourceId, Recent[dict[str, int | None]]] = defaultdict(Recent)
        self._without_own: set[Destination] = set()
        self._counted: dict[ResourceId, tuple[int | None, float]] = {}

    def own_mark(self, destination: Destination, entry: Published | None, view: View) -> Owner | None:
        """The entry's `Owner`, if it is this installation and one of its sources is in scope."""
        if not (entry and (owner := entry.owner_in(self._config.installation))):
            return None
        if owner.source.within(self._config.scopes):
            return owner
        roster = roster_of(destination, entry, view)
        return owner if roster and any(each.within(self._config.scopes) for each in roster.shares) else None

    def entry(self, destination: Destination, key: str, view: View) -> Published | None:
        if view.direct:
            return view.once((destination, key, "entry"), lambda: destination.target.read(key))
        return self.entries(destination, view).get(key)

    def entries(self, destination: Destination, view: View) -> dict[str, Published]:
        def read() -> dict[str, Published]:
            self._being_swept += [] if view.direct else [destination]
            try:
                listed = {destination.target.key(entry.name): entry for entry in destination.target.listing()}
            finally:
                if not view.direct:
                    self._being_swept.remove(destination)
            has_own = any(each.owner_in(self._config.installation) for each in listed.values())
            (self._without_own.discard if has_own else self._without_own.add)(destination)
            return listed

        return view.once(destination, read)

    def own_entries(self, destination: Destination, view: View) -> Iterator[tuple[str, Published, Owner]]:
        for key, entry in self.entries(destination, view).items():
            if entry.live and (owner := self.own_mark(destination, entry, view)):
                yield key, entry, owner

    def own_names(self, destination: Destination, view: View, max_age: float | None = None) -> OwnNames:
        """The names of this installation's entries.

        A sweep always lists the target. A reconcile reuses a listing up to `max_age` seconds old. If
        `max_age` is None it never lists, and uses the last listing if there is one.
        """
        recent = self._names[destination]

        def read() -> OwnNames:
            names = OwnNames()
            for key, entry in self.entries(destination, view).items():
                if (owner := self.own_mark(destination, entry, view)) and (
                    entry.live or entry.is_litter(view.now)
                ):
                    names.by_source.setdefault(owner.source, set()).add(key)
                    names.shared.update([key] if owner.roster and entry.live else [])
            return names

        def read_and_keep() -> OwnNames:
            recent.put(names := read(), view.now)
            return names

        if not view.direct:
            return view.once((destination, OwnNames), read_and_keep)
        # Do not list while a sweep is listing, because a vault returns only 25 secrets a request. That sweep
        # finds whatever this misses.
        if max_age is None or destination in self._being_swept:
            return recent.last or OwnNames()
        return recent.get(read, view.now, max_age)

    def expect(self, destination: Destination, key: str, source: ResourceId) -> None:
        """Adds a name that is being published to the last listing, so that a delete soon after finds it."""
        if names := self._names[destination].last:
            names.by_source.setdefault(source, set()).add(key)

    def zones_in_use(self, view: View) -> list[ResourceId]:
        """The zones of the hubs that may hold this installation's records."""

        def read() -> list[ResourceId]:
            zones = self._journalled_zones(view)
            # For a journal that does not have them.
            for hub in () if view.direct and zones else self._config.hubs:
                for name, records in self.zone_names(hub, view).items():
                    zone = ResourceId.of(hub.subscription, hub.group, ids.DNS_ZONE, name)
                    zones.update([zone] if self._may_hold_own(zone, records, view.now) else [])
            return sorted(zones)

        return view.once((self, "zones"), read)

    def _may_hold_own(self, zone: ResourceId, records: int | None, now: float) -> bool:
        """A zone with only others' records is listed again when their number changes, and once an hour."""
        if records == 1:  # Its SOA.
            return False
        destinations, (before, since) = self._destinations.in_zone(zone), self._counted.get(zone, (None, 0))
        if records is None or records != before or now - since >= _OTHERS_ZONES_LISTED_EVERY:
            self._counted[zone] = records, now
            self._without_own.difference_update(destinations)
        return not self._without_own.issuperset(destinations)

    def zone_names(self, hub: ResourceId, view: View) -> dict[str, int | None]:
        """The hub's `privatelink` zones, each with its number of record sets."""

        def read() -> dict[str, int | None]:
            return {
                zone["name"].lower(): properties(zone).get("numberOfRecordSets")
                for zone in view.reads.listing(ids.DNS_ZONE, hub)
                if private_link.is_within_azures(zone["name"])
            }

        def read_or_recall() -> dict[str, int | None]:
            try:
                return recent.get(read, view.now, _ZONES_KEPT_FOR if view.direct else 0)
            except Trouble as trouble:
                if not isinstance(trouble, Denied):
                    view.skip(trouble)
                # A record stays in the zone where it is. A new one goes by Azure's table.
                return {
                    zone.name.lower(): None for zone in self._journalled_zones(view) if zone.within([hub])
                }

        recent = self._hub_zones[hub]
        return view.once(recent, read_or_recall)

    def _journalled_zones(self, view: View) -> set[ResourceId]:
        places = filter(self._destinations.is_in_a_hub, view.entries(Place).values())
        return {each.zone for each in places if each.zone}
