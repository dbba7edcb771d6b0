"""What the planner is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Container
from moorings.jobs.endpoints.destinations import Destination
from moorings.jobs.endpoints.entries import Place, Roster, Shares
from moorings.jobs.endpoints.owner import Owner, kind_of
from moorings.jobs.endpoints.sources.base import Source
from moorings.jobs.endpoints.targets.base import Content, Published
from moorings.jobs.endpoints.wanted import WantedEntries


@dataclass(frozen=True)
class Leaving:
    """Why a source leaves an entry. `exempt` and `stale` are as on an `Edit`."""

    why: str = ""
    exempt: bool = False
    stale: bool = False


@dataclass(frozen=True, kw_only=True)
class Sharers:
    """The machines that are in one entry, or should be. The entry is this installation's, or is free."""

    members: Shares = field(default_factory=dict)
    """The machines that are in the entry."""
    joining: Shares = field(default_factory=dict)
    """Other machines that belong in the entry and are not in it yet."""
    departed: Mapping[ResourceId | int, Leaving] = field(default_factory=dict)
    """Other machines that are in the entry and no longer belong. One that is unknown is a number."""
    roster: Roster | None = None
    """The roster that the entry's `Owner` refers to."""
    has_another_ready: bool = False
    """Looked for only if the machine is in the entry, and is not ready."""
    is_outdated: bool = False
    """Whether the entry's only machine is leaving, and no longer has the IPs that are in it."""
    unknown: str = ""
    """If set, why Moorings cannot tell now which machines belong in the entry."""
    trouble: Trouble | None = None
    """The error from reading the other machines. It blocks only this entry."""


@dataclass(frozen=True, kw_only=True)
class AtDestination:
    destination: Destination
    wanted: WantedEntries
    entries: Mapping[str, Published] = field(default_factory=dict)
    """By the target's key."""
    free: frozenset[str] = frozenset()
    """Keys of entries that another source of this installation had, and no longer wants or may keep."""
    sharers: Mapping[str, Sharers] = field(default_factory=dict)
    unused_rosters: tuple[Roster, ...] = ()
    unrecorded: tuple[Place, ...] = ()
    """The place, if the journal does not have it yet."""
    trouble: Trouble | None = None

    @property
    def lacks_a_hub_zone(self) -> bool:
        return self.destination.is_lacking_from_its_hub(self.trouble)

    def holds(self, source: ResourceId) -> bool:
        owners = (each.owner for each in self.entries.values() if each.live)
        is_named = any(each and each.source == source for each in owners)
        return is_named or any(source in each.members for each in self.sharers.values())


@dataclass(frozen=True, kw_only=True)
class Leftover:
    """An entry of this installation's that no rule keeps, or that has a machine in it that none does."""

    place: Place
    destination: Destination
    entry: Published
    owner: Owner
    roster: Roster | None = None
    gone: tuple[ResourceId, ...] = ()
    """Those of its sources that a direct read shows to be gone."""
    rest: Content | None = None
    """What a shared entry holds without them."""
    doubt: str = ""
    """Why it cannot be told what should become of the entry."""
    is_litter: bool = False

    @property
    def key(self) -> str:
        return self.destination.target.key(self.entry.name)

    @property
    def sources(self) -> list[ResourceId]:
        return list(self.roster.shares) if self.roster else [self.owner.source]

    @property
    def is_due(self) -> bool:
        return self.is_litter or bool(self.gone and (self.rest or len(self.gone) == len(self.sources)))


@dataclass(frozen=True, kw_only=True)
class AtFormerPlace:
    """A place that no rule publishes to any more."""

    place: Place
    trouble: Trouble | None = None
    """Why its target cannot be listed."""
    due: tuple[Leftover, ...] = ()
    is_empty: bool = False
    unused_rosters: tuple[Roster, ...] = ()


@dataclass(frozen=True)
class ObservedLeftovers:
    subject: ResourceId
    places: tuple[AtFormerPlace, ...]
    now: float


@dataclass(frozen=True, kw_only=True)
class ObservedSource:
    owner: Owner
    source: Source | None
    now: float
    destinations: tuple[AtDestination, ...]
    leftovers: tuple[Leftover, ...] = ()
    """What it had in targets that are no longer configured, if it is gone."""
    has_just_gone: bool = False


def member_of(key: str, machine: ResourceId | int) -> str:
    """How the engine's limits name one machine in an entry.

    Without a roster the machine is unknown, so it is a number.
    """
    return f"{key} {machine.key if isinstance(machine, ResourceId) else machine}"


def places_of(destination: Destination, key: str, source: ResourceId | int) -> dict[Container, str]:
    """The containers that a source's part in an entry counts in, and its name in each."""
    if isinstance(source, ResourceId) and kind_of(source) == "endpoint":
        in_hub = {destination.hub: f"{destination.container.key} {key}"} if destination.hub else {}
        return {destination.container: key, **in_hub}
    member, target = member_of(key, source), destination.target
    if isinstance(source, ResourceId) and destination.is_named_after(source, key):
        return {destination.container: member}
    contents = f"machines in {target.entry} {key} in {target.label}"
    name = Container(f"{destination.container.key}\n{key}", contents, carries_traffic=True)
    return {name: member, destination.shared_names: member}
