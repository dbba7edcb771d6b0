"""What the planner is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.jobs.endpoints.destinations import Destination
from moorings.jobs.endpoints.entries import Place, Roster, Shares
from moorings.jobs.endpoints.owner import Owner
from moorings.jobs.endpoints.sources.base import Source
from moorings.jobs.endpoints.targets.base import Content, Published, Target
from moorings.jobs.endpoints.wanted import WantedEntries


@dataclass(frozen=True)
class Spot:
    """One name in one destination, and the entry that is there now."""

    destination: Destination
    name: str
    entry: Published | None

    @property
    def target(self) -> Target:
        return self.destination.target

    @property
    def key(self) -> str:
        return self.target.key(self.name)

    def __str__(self) -> str:
        return f"{self.target.entry} {self.name} in {self.target.label}"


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

    def spot(self, key: str) -> Spot:
        """It is spelt as the rules have it, if they want it."""
        named = self.wanted.entries.get(key) or self.entries[key]
        return Spot(self.destination, named.name, self.entries.get(key))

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
    def spot(self) -> Spot:
        return Spot(self.destination, self.entry.name, self.entry)

    @property
    def sources(self) -> list[ResourceId]:
        return list(self.roster.shares) if self.roster else [self.owner.source]

    @property
    def is_due(self) -> bool:
        return self.is_litter or bool(self.gone and (self.rest or len(self.gone) == len(self.sources)))


@dataclass
class AtFormerPlace:
    """What a place that no rule publishes to any more holds, by its target's listing."""

    place: Place
    label: str
    trouble: Trouble | None = None
    """Why its target cannot be listed."""
    leftovers: list[Leftover] = field(default_factory=list)
    is_being_emptied: bool = False
    """Whether it is retired, and still has entries for their own sources' reconciles to withdraw."""
    due: tuple[Leftover, ...] = ()
    """The leftovers to withdraw now."""
    unused_rosters: tuple[Roster, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.trouble or self.leftovers or self.is_being_emptied)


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
