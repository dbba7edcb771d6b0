"""Reads an endpoint or a machine, and the entries that are or would be its own."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from moorings.azure.models.network import Endpoint
from moorings.core import ids
from moorings.core.errors import Rejected, Trouble, Unreadable
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.endpoints.config import EndpointRule, EndpointsSettings, MachineRule, is_active
from moorings.jobs.endpoints.destinations import Destination, Destinations
from moorings.jobs.endpoints.entries import Place, Roster
from moorings.jobs.endpoints.leftovers.observe import Leftovers, is_gone
from moorings.jobs.endpoints.listings import NAMES_KEPT_FOR, NAMES_KEPT_FOR_A_DELETE, Listings, OwnNames
from moorings.jobs.endpoints.observed import AtDestination, ObservedSource, Sharers
from moorings.jobs.endpoints.owner import Owner, kind_of
from moorings.jobs.endpoints.sharing import Candidates, Sharing, rosters_by_machine
from moorings.jobs.endpoints.sources.base import Source
from moorings.jobs.endpoints.sources.endpoints import read_endpoint
from moorings.jobs.endpoints.sources.machines import addresses_of, read_machine
from moorings.jobs.endpoints.targets.base import Published
from moorings.jobs.endpoints.wanted import WantedEntries, wanted_in


class Observer:
    def __init__(self, config: EndpointsSettings, destinations: Destinations) -> None:
        self._config = config
        self._destinations = destinations
        active = [(number, rule) for number, rule in enumerate(config.publishing_rules) if is_active(rule)]
        self._endpoint_rules = {number: rule for number, rule in active if isinstance(rule, EndpointRule)}
        self._machine_rules = {number: rule for number, rule in active if isinstance(rule, MachineRule)}
        self.listings = Listings(config, destinations)
        self.leftovers = Leftovers(config, destinations, self.listings)
        self.candidates = Candidates(config, destinations.named, self.source)

    def sharing(self, destination: Destination, key: str, view: View) -> Sharing:
        return Sharing(destination, key, view, self._config.scopes, self.source, self.candidates)

    def source(self, resource: ResourceId, view: View) -> Source | None:
        def read() -> Source | None:
            if resource.is_a(ids.ENDPOINT):
                subscription, zone_names = self._config.subscription, self.listings.zone_names
                return read_endpoint(resource, self._endpoint_rules, subscription, zone_names, view)
            return read_machine(resource, self._machine_rules, self._config, view)

        return view.once((Source, resource), read)

    def hub_destinations(self, view: View) -> list[Destination]:
        """For a sweep: the hub zones that endpoints need now, and those that may still hold records of
        earlier ones.
        """

        def read() -> list[Destination]:
            zones = set(self.listings.zones_in_use(view))
            for endpoint in view.listed(Endpoint, self._config.scopes):
                with suppress(Trouble):
                    source = self.source(endpoint.id, view)
                    zones.update(source.hub_zones if source else ())
            return self._in_hub_zones(sorted(zones))

        return view.once((self, "hubs"), read) if self._destinations.hubs else []

    def _in_hub_zones(self, zones: Iterable[ResourceId]) -> list[Destination]:
        found = (each for zone in zones for each in self._destinations.in_zone(zone))
        return [each for each in found if not each.is_explicit]

    def observe(self, resource: ResourceId, view: View) -> ObservedSource:
        if not self._config.looks_after(resource):
            # It has left the scope while it waited for a name, and must not hold up those behind it.
            owner = Owner(self._config.installation, resource)
            return ObservedSource(owner=owner, source=None, now=view.now, destinations=())
        source = self.source(resource, view)
        max_age = NAMES_KEPT_FOR if source else NAMES_KEPT_FOR_A_DELETE
        seen = [self._at(each, resource, source, view, max_age) for each in self._destinations.named]
        if self._destinations.hubs and resource.is_a(ids.ENDPOINT):
            seen += self._in_hubs(resource, source, view, max_age)
        return ObservedSource(
            owner=Owner(self._config.installation, source.id if source else resource),
            source=source,
            now=view.now,
            destinations=tuple(seen),
            leftovers=self.leftovers.of(resource, view) if view.direct and not source else (),
            has_just_gone=view.direct and not source,
        )

    def _in_hubs(
        self, resource: ResourceId, source: Source | None, view: View, max_age: float
    ) -> list[AtDestination]:
        """Reads only this endpoint's records, so that publishing one costs the same in a hub of any size."""
        own = self._in_hub_zones(source.hub_zones if source else ())
        seen = [self._at(each, resource, source, view, None) for each in own]
        if view.direct and not own:
            in_use = self._in_hub_zones(self.listings.zones_in_use(view))
            seen = [self._at(each, resource, source, view, max_age) for each in in_use]
        elif view.direct and all(here.entries.keys() >= here.wanted.entries.keys() for here in seen):
            # There is nothing to publish, so a sweep may have queued this to remove an old record. Look for
            # one.
            seen = [
                self._at(here.destination, resource, source, view, max_age) if here.entries else here
                for here in seen
            ]
        done = {here.destination for here in seen}
        for each in self._destinations.found_in_hubs if view.direct else self.hub_destinations(view):
            with suppress(Trouble):
                if each not in done and resource in self.listings.own_names(each, view).by_source:
                    seen.append(self._at(each, resource, source, view, None))
        return [here for here in seen if here.wanted.entries or not here.lacks_a_hub_zone]

    def _at(
        self,
        destination: Destination,
        resource: ResourceId,
        source: Source | None,
        view: View,
        max_age: float | None,
    ) -> AtDestination:
        wanted = wanted_in(destination, source)
        try:
            names = self.listings.own_names(destination, view, max_age)
            if resource.is_a(ids.ENDPOINT):
                here = self._for_endpoint(destination, wanted, resource, names, view)
            elif source and source.tags.ignored:
                here = AtDestination(destination=destination, wanted=wanted)
            else:
                here = self._for_machine(destination, wanted, resource, source is None, names, view)
        except Trouble as trouble:
            return AtDestination(destination=destination, wanted=wanted, trouble=trouble)
        if not (here.wanted.entries or here.entries):
            return here
        if view.direct:
            standing = (key for key, each in here.entries.items() if each.live or each.is_litter(view.now))
            names.by_source[resource] = set(standing)
        unrecorded = self._unrecorded(resource, here, view)
        return replace(here, unrecorded=unrecorded) if unrecorded else here

    def _unrecorded(self, source: ResourceId, here: AtDestination, view: View) -> tuple[Place, ...]:
        destination, group, kind = here.destination, source.group_id, kind_of(source)

        def missing() -> Place | None:
            scope = next(each for each in self._config.scopes if group.within([each]))
            place = replace(destination.place, sources=kind, scope=scope)
            with suppress(Unreadable):  # A sweep reports that.
                return None if view.entry(Place, place.key) else place
            return None

        place = view.once((Place, destination, kind, group), missing)
        if not place or view.direct:
            return (place,) if place else ()
        # A sweep need queue only one of the sources that are there to record it.
        is_first = here.holds(source) and view.once((Place, place.key, "first"), lambda: source) == source
        return (place,) if is_first else ()

    def _is_abandoned(self, entry: Published, view: View) -> bool:
        """Whether the entry was made for one source that is gone, and that no reconcile will visit."""
        owner = entry.owner_in(self._config.installation)
        if not owner or self._config.looks_after(owner.source):
            return False
        with suppress(Rejected):
            return not entry.live or (not owner.roster and is_gone(owner.source, view))
        return False

    def _outranks(self, endpoint: ResourceId, holder: ResourceId, view: View) -> bool:
        """Even if the holder is ignored, or a tag would let a stranger's endpoint keep the name."""
        with suppress(Rejected):
            if holder.is_a(ids.ENDPOINT):
                ours, theirs = view.read(Endpoint, endpoint), view.read(Endpoint, holder)
                return bool(ours and theirs and ours.connection == "Approved" != theirs.connection)
        return False

    def _is_outdated(
        self, destination: Destination, entry: Published, source: ResourceId, view: View
    ) -> bool:
        """As when the machine was created again, with another IP and without its tags."""
        machine, formats = view.machine(source), list(destination.target.formats_like(entry))
        rules = (self._machine_rules[use.rule] for use in destination.uses_for("machine"))
        now = [addresses_of(machine, rule, view) for rule in rules] if machine else []
        contents = (content(each) for each in now if each for content in formats)
        return (
            bool(now)
            and None not in now
            and not any(each and each.digest == entry.digest for each in contents)
        )

    def _entries(self, destination: Destination, keys: set[str], view: View) -> dict[str, Published]:
        return {key: entry for key in sorted(keys) if (entry := self.listings.entry(destination, key, view))}

    def _for_endpoint(
        self,
        destination: Destination,
        wanted: WantedEntries,
        endpoint: ResourceId,
        names: OwnNames,
        view: View,
    ) -> AtDestination:
        def is_free(key: str, entry: Published) -> bool:
            owner = entry.owner_in(self._config.installation)
            if owner is None or owner.source == endpoint or key not in wanted.entries:
                return False
            if (
                not entry.live
                or self._is_abandoned(entry, view)
                or self._outranks(endpoint, owner.source, view)
            ):
                return True
            if owner.is_machine or not self._config.looks_after(owner.source):
                return False
            theirs = wanted_in(destination, self.source(owner.source, view)).keeping({key: entry})
            return theirs.certain and key not in theirs.entries

        keys = {*wanted.entries, *wanted.refused, *names.by_source.get(endpoint, ())}
        entries = self._entries(destination, keys, view)
        free = frozenset([key for key, entry in entries.items() if is_free(key, entry)])
        if wanted.mixed:
            own = Owner(self._config.installation, endpoint)
            wanted = wanted.keeping({key: each for key, each in entries.items() if each.owner == own})
        return AtDestination(destination=destination, wanted=wanted, entries=entries, free=free)

    def _for_machine(
        self,
        destination: Destination,
        wanted: WantedEntries,
        machine: ResourceId,
        is_deleted: bool,
        names: OwnNames,
        view: View,
    ) -> AtDestination:
        place = destination.container.key
        rosters = [each for each in rosters_by_machine(view).get(machine, ()) if each.place == place]
        keys = {*wanted.entries, *names.by_source.get(machine, ()), *(each.name for each in rosters)}
        if is_deleted and view.direct:
            # A deleted machine could be in any shared entry whose roster this journal lacks, so read those
            # too.
            keys |= names.shared - {each.name for each in view.hints(Roster).values() if each.place == place}
        entries, sharers = self._entries(destination, keys, view), {}
        for key in sorted({*wanted.entries, *entries}):
            entry = entries.get(key)
            owner, is_wanted = self.listings.own_mark(destination, entry, view), key in wanted.entries
            if entry and is_wanted and self._is_abandoned(entry, view):
                entry = None
            if entry and entry.live:
                concerns_it = (
                    owner and owner.is_machine and (is_wanted or owner.roster or owner.source == machine)
                )
            else:
                concerns_it = is_wanted and (owner or not entry)
            if concerns_it:
                try:
                    sharers[key] = self.sharing(destination, key, view).sharers(machine, entry, wanted)
                    if entry and not is_wanted and sharers[key].members.keys() == {machine}:
                        is_outdated = self._is_outdated(destination, entry, machine, view)
                        sharers[key] = replace(sharers[key], is_outdated=is_outdated)
                except Trouble as trouble:
                    sharers[key] = Sharers(trouble=trouble)
                # Cache the name for every member. An entry with one machine left has no roster to find it by.
                for each in sharers[key].members if view.direct else ():
                    names.by_source.setdefault(each, set()).add(key)
        in_use = {each.roster.key for each in sharers.values() if each.roster}
        troubled = {key for key, each in sharers.items() if each.trouble}
        unused = [each for each in rosters if each.key not in in_use and each.name not in troubled]
        # A sweep need queue only one of a roster's machines to drop it.
        to_drop = (each for each in unused if view.direct or machine == min(each.shares))
        return AtDestination(
            destination=destination,
            wanted=wanted,
            entries=entries,
            sharers=sharers,
            unused_rosters=tuple(each for each in to_drop if not each.is_fresh(view.now)),
        )
