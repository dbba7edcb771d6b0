"""Finds out which machines are in an entry, and which should be.

A machine's reconcile changes only its own share, so it usually reads no other machine. The entry's `Owner`
names its single machine, or the roster of its several. Machines are listed only if the entry would become
empty, or if the journal lacks its roster.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import combinations, islice
from math import inf

from moorings.azure.models.compute import Instance, ScaleSet, Vm
from moorings.azure.models.network import Nic
from moorings.core.errors import Denied, Trouble, Unreadable
from moorings.core.ids import ResourceId, Scopes
from moorings.core.recent import Recent
from moorings.engine.view import View
from moorings.jobs.endpoints.config import EndpointsSettings
from moorings.jobs.endpoints.destinations import Destination
from moorings.jobs.endpoints.entries import Roster, Share, Shares
from moorings.jobs.endpoints.observed import Leaving, Sharers
from moorings.jobs.endpoints.owner import Owner
from moorings.jobs.endpoints.sources.base import Source
from moorings.jobs.endpoints.targets.base import Published
from moorings.jobs.endpoints.wanted import WantedEntries, by_the_rules, rank_of, wanted_in
from moorings.machines.readiness import Unready, another_is_ready

ReadSource = Callable[[ResourceId, View], Source | None]
ByEntry = dict[tuple[Destination, str], list[ResourceId]]

_NAMESAKES_KEPT_FOR = 30
_MOST_GUESSES = 1000
_MOST_GATHERERS = 8
"""As many as may be at work at once."""


def rosters_by_machine(view: View) -> dict[ResourceId, list[Roster]]:
    def read() -> dict[ResourceId, list[Roster]]:
        found = defaultdict(list)
        for roster in view.hints(Roster).values():
            for machine in roster.shares:
                found[machine].append(roster)
        return dict(found)

    return view.once((Roster, "by machine"), read)


def roster_of(destination: Destination, entry: Published, view: View) -> Roster | None:
    """None if the entry is not shared, or the journal lacks its roster."""
    if entry.owner and entry.owner.roster:
        key = destination.target.key(entry.name)
        with suppress(Unreadable):  # A sweep reports that, and its machines are counted again.
            return view.entry(Roster, f"{destination.container.key} {key} {entry.owner.roster}")
    return None


def _matching_the_digest(owner: Owner, shares: Shares) -> list[ResourceId]:
    """The machines of the roster that `owner` refers to. Empty if one of them has gone or changed."""
    for machines in islice(combinations(shares, owner.sharers), _MOST_GUESSES):
        if Roster.of("", "", {each: shares[each] for each in machines}, 0).digest == owner.roster:
            return list(machines)
    return []


class Candidates:
    """The machines that should be in each entry, according to listings."""

    def __init__(
        self, config: EndpointsSettings, destinations: list[Destination], source: ReadSource
    ) -> None:
        self._config = config
        self._destinations = destinations
        self._source = source
        self._recent: Recent[ByEntry] = Recent()
        self._gatherers: dict[tuple[Destination, str], set[ResourceId]] = {}

    def by_entry(self, view: View, max_age: float = 0) -> ByEntry:
        listed = view.by_page()

        def read() -> ByEntry:
            found: ByEntry = {}
            for machine in self._listed_machines(listed):
                try:
                    source = self._source(machine, listed)
                except Trouble:
                    continue  # Its own reconcile reports that.
                for destination in self._destinations:
                    for key in by_the_rules(destination, source).entries if source else ():
                        found.setdefault((destination, key), []).append(machine)
            return found

        def read_and_keep() -> ByEntry:
            self._recent.put(found := read(), view.now)
            self._gatherers = {}
            return found

        if view.direct and max_age:
            return self._recent.get(read, view.now, max_age)
        return listed.once((self, "candidates"), read_and_keep)

    def _listed_machines(self, listed: View) -> list[ResourceId]:
        """A listing can lag. Treat a machine as existing if the list of machines or a NIC names it."""
        scopes = self._config.scopes
        machines = {each.id for each in listed.machines(scopes)}
        return sorted(machines | {x.vm for x in listed.listed(Nic, scopes) if x.vm and x.vm.within(scopes)})

    def gathered_by(self, machine: ResourceId, destination: Destination, key: str) -> list[ResourceId]:
        """The others that the last listing showed for an entry that the machine is about to make.

        Empty if many have tried since then. The write is being refused, and each would read all others.
        """
        tried = self._gatherers.setdefault((destination, key), set())
        if len(tried) < _MOST_GATHERERS:
            tried.add(machine)
        known = (self._recent.last or {}) if machine in tried else {}
        return [each for each in known.get((destination, key), ()) if each != machine]


@dataclass
class Sharing:
    """The machines of one entry, which is absent, withdrawn, or owned by this installation's machines."""

    destination: Destination
    key: str
    view: View
    scopes: Scopes
    source: ReadSource
    candidates: Candidates

    def sharers(self, machine: ResourceId, entry: Published | None, wanted: WantedEntries) -> Sharers:
        """For the reconcile of `machine`, whose own entries are `wanted`."""
        found, own = self._whether_ready_or_not(machine, entry, wanted), wanted.entries.get(self.key)
        if own and own.unready and machine in found.members:
            place = self.destination, self.key
            is_there = another_is_ready(place, found.members, [machine], self._is_ready, self.view)
            found = replace(found, has_another_ready=is_there)
        elif own and not own.unready and len(found.members) == 1 and machine not in found.members:
            # One that stayed only as the last leaves in the very write that brings its successor.
            [last] = found.members
            if (why := self._unready(last, self.view)) and not why.is_in_doubt:
                found = replace(found, members={}, departed={**found.departed, last: Leaving(exempt=True)})
        return replace(
            found, joining={x: y for x, y in found.joining.items() if self._is_ready(x, self.view)}
        )

    def _is_ready(self, machine: ResourceId, view: View) -> bool:
        return not self._unready(machine, view)

    def _unready(self, machine: ResourceId, view: View) -> Unready | None:
        """One that is out of scope or ignored is taken to be ready."""
        if not machine.within(self.scopes):
            return None
        if (source := self.source(machine, view)) is None:
            return Unready("it is gone")
        wanted = wanted_in(self.destination, source)
        if self.key in wanted.entries:
            return wanted.entries[self.key].unready
        return Unready("it no longer belongs there") if wanted.certain else None

    def _whether_ready_or_not(
        self, machine: ResourceId, entry: Published | None, wanted: WantedEntries
    ) -> Sharers:
        own = wanted.entries.get(self.key)
        if not (entry and entry.live and entry.owner):
            if not (own and self.view.direct):
                return Sharers()
            # Put every machine that the last sweep saw into the first version, so that clients never see a
            # partial entry.
            return Sharers(
                joining=self._shares(self.candidates.gathered_by(machine, self.destination, self.key))
            )
        if entry.owner.roster:
            found = self.of_shared(entry, entry.owner)
        elif entry.owner.source == machine:
            found = Sharers(members={machine: Share()})
        else:
            found = self._of_another(entry.owner.source)
        now = {machine: own.share} if own and machine in found.members else {}
        if len(found.members) > 1 and any(each.is_own_name for each in {**found.members, **now}.values()):
            found = self._unmerged(found)
        is_last = wanted.certain and not own and found.members.keys() == {machine}
        return self._with_successors(found, machine) if is_last else found

    def _standing(self, source: Source) -> Share | Leaving | None:
        """What a machine that is in the entry has there, or that it leaves. None if that cannot be told."""
        wanted = by_the_rules(self.destination, source)
        if self.key in wanted.entries:
            return wanted.entries[self.key].share
        return Leaving() if wanted.certain and not source.tags.ignored else None

    def _of_another(self, holder: ResourceId) -> Sharers:
        if (source := self.source(holder, self.view)) is None:
            return Sharers(departed={holder: Leaving(exempt=True)})
        if (standing := self._standing(source)) is None:
            return Sharers(unknown=f"it cannot be told whether {source.id.short} still belongs in it")
        if isinstance(standing, Leaving):
            return Sharers(departed={holder: standing})
        return Sharers(members={source.id: standing})

    def of_shared(self, entry: Published, owner: Owner) -> Sharers:
        if roster := roster_of(self.destination, entry, self.view):
            return Sharers(members=roster.shares, roster=roster)
        return self.view.once((self.destination, self.key), lambda: self._recounted(entry, owner))

    def _recounted(self, entry: Published, owner: Owner) -> Sharers:
        """Works out the members of an entry whose roster is in another journal, as after a command on
        someone's laptop.
        """
        if unknown := self._why_listings_cannot_tell():
            return Sharers(unknown=unknown)
        shares = self._shares(sorted({owner.source, *self._listed()}), ignored_too=True)
        ips = set(re.findall(r"[\w.:]+", entry.ips))
        # A secret's value is never read, but its owner is the first of its machines.
        members = [
            each for each in shares if (ips.intersection(shares[each].ips) if ips else each >= owner.source)
        ]
        # A wrong guess does no harm, unless it adds or drops an ignored machine.
        in_doubt = [each for each in members if not ips and each != owner.source and self._is_ignored(each)]
        if in_doubt and not (members := _matching_the_digest(owner, {x: shares[x] for x in members})):
            return Sharers(
                unknown=f"it cannot be told whether {in_doubt[0].short}, which is ignored, is in it"
            )
        members.sort(key=lambda each: each != owner.source and not self._is_ready(each, self.view))
        # Of several that are not ready, only the digest tells which have left already.
        members = (not ips and _matching_the_digest(owner, {x: shares[x] for x in members})) or members
        members = members[: owner.sharers]
        # The others have gone or changed their IPs, unless one can be found that merely no longer matches.
        nics = self.view.by_page().listed(Nic, self.scopes)
        theirs = {nic.vm for nic in nics if nic.vm and any(each.ip in ips for each in nic.configurations)}
        is_alive = any(self.source(each, self.view) for each in {owner.source, *theirs} - shares.keys())
        return Sharers(
            members={each: shares[each] for each in members},
            joining=self._shares(each for each in shares if each not in members),
            departed=dict.fromkeys(range(owner.sharers - len(members)), Leaving(stale=not is_alive)),
        )

    def _unmerged(self, found: Sharers) -> Sharers:
        """Leaves a machine's own name to the oldest of the machines that are in it together."""
        ranked, departed = [], dict(found.departed)
        for machine, stored in found.members.items():
            if not machine.within(self.scopes):
                ranked.append((inf, machine, stored))
            elif (source := self.source(machine, self.view)) is None:
                departed[machine] = Leaving(exempt=True)
            elif isinstance(standing := self._standing(source), Leaving):
                departed[machine] = standing
            else:
                ranked.append((source.created or inf, machine, standing or stored))
        members: dict[ResourceId, Share] = {}
        for _, machine, share in sorted(ranked):
            if share.can_join(members.values()):
                members[machine] = share
            else:
                departed[machine] = Leaving(exempt=True)
        return replace(found, members=members, departed=departed)

    def _is_ignored(self, machine: ResourceId) -> bool:
        source = self.source(machine, self.view)
        return bool(source and source.tags.ignored)

    def _with_successors(self, found: Sharers, leaver: ResourceId) -> Sharers:
        if not self.destination.uses_for("machine"):
            return found
        if self.destination.is_named_after(leaver, self.key):
            # The entry is named after this machine, so only a machine of the same name in another group could
            # want it. A cached listing will do: a scale-in should not list once for each machine, and a scope
            # that cannot be listed should not keep a dead IP published.
            listed = self._listed(_NAMESAKES_KEPT_FOR)
        elif unknown := self._why_listings_cannot_tell(leaver):
            return replace(found, unknown=unknown)
        else:
            listed = self._listed()
        joining = self._shares(each for each in listed if each != leaver)

        def rank(machine: ResourceId) -> str:
            source = self.source(machine, self.view)
            return rank_of(source, joining[machine]) if source else ""

        return replace(found, joining={each: joining[each] for each in sorted(joining, key=rank)})

    def _listed(self, max_age: float = 0) -> list[ResourceId]:
        return self.candidates.by_entry(self.view, max_age).get((self.destination, self.key), [])

    def _why_listings_cannot_tell(self, leaver: ResourceId | None = None) -> str:
        """Why listings cannot show who belongs in the entry, or "". Raises if a listing fails, so that it is
        retried.
        """
        listed = (self.view if leaver else self.view.thorough()).by_page()
        for scope in self.scopes:
            # No successor can come from a scope that is closed to Moorings, as a deleted group is for ever.
            with suppress(Denied) if leaver and not leaver.within([scope]) else nullcontext():
                listed.all(Vm, [scope])
                listed.all(Nic, [scope])
                listed.all(Instance, [each.id for each in listed.all(ScaleSet, [scope]) if each.uniform])
        needs_nodes = any(use.match.needs_node for use in self.destination.uses)
        return (
            "the cluster cannot be reached" if needs_nodes and isinstance(self.view.nodes(), Trouble) else ""
        )

    def _shares(self, machines: Iterable[ResourceId], ignored_too: bool = False) -> dict[ResourceId, Share]:
        sources = (self.source(each, self.view) for each in machines)
        return {
            source.id: wanted.share
            for source in sources
            if source
            and (ignored_too or not source.tags.ignored)
            and (wanted := by_the_rules(self.destination, source).entries.get(self.key))
        }
