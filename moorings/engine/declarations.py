"""What a step declares about itself, so that the engine can hold it to the limits."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

from moorings.core.ids import ResourceId
from moorings.core.marks import digest
from moorings.settings.base import Section
from moorings.settings.shared import Settings

if TYPE_CHECKING:
    from moorings.engine.plan import Plan


@dataclass(frozen=True)
class Container:
    """Something that holds what Moorings makes: a pool, a zone, a vault, or one tag key across the fleet."""

    key: str
    """Unique among the job's containers."""
    contents: str = field(default="", compare=False)
    """The words that follow a number in a message, such as "members of the pool net/web/http"."""
    carries_traffic: bool = field(default=False, compare=False, kw_only=True)
    """True for a pool or a shared name, which keeps its last member."""
    fewest_held: int = field(default=1, compare=False, kw_only=True)
    """A changed rule may drop fewer members than this, even if they are all that it kept."""

    @property
    def successor_claim(self) -> "Claim":
        """The claim by which its last member waits for another to join."""
        return Claim(f"successor in {self.key}", order_of(), ready=False)


Withheld = Collection[tuple[Container, str]]
"""The members that may be neither added nor removed now, each with its container."""


@dataclass(frozen=True)
class Rule:
    """One rule of the configuration, so that the engine can tell when it has changed."""

    name: str
    """Its place in the configuration, such as `pools[0]`."""
    fingerprint: str
    containers: tuple[str, ...]
    """Globs for the keys of the containers that it fills."""
    drops_on_purpose: bool = False
    """Whether no typo can be why it drops members, as for a retired rule."""

    @classmethod
    def of(
        cls,
        name: str,
        terms: Section | str,
        settings: Settings,
        containers: Iterable[str],
        drops_on_purpose: bool = False,
    ) -> "Rule":
        """The scope and the cluster also decide what a rule selects, so they are part of its fingerprint."""
        text = terms if isinstance(terms, str) else terms.model_dump_json(exclude_defaults=True)
        where = (each.key for each in (*settings.scopes, settings.cluster) if each)
        return cls(name, digest(name.partition("[")[0], text, *where), tuple(containers), drops_on_purpose)

    def covers(self, container: Container) -> bool:
        return any(fnmatchcase(container.key, glob) for glob in self.containers)


@dataclass(frozen=True, slots=True)
class Member:
    """Something that is in a container now, and whose source is not known to be gone."""

    container: Container
    key: str
    """As `Edit.member` spells it."""
    source: ResourceId | None
    """The machine or endpoint that it is there for."""
    rules: Collection[str] | None
    """The names of the rules that want it. None if that cannot be told, or if it stays whatever they say."""
    is_own: bool = True
    """False for someone else's. It matters only in that this installation's are then not the last."""
    lost_its_node: bool = False
    """Whether a rule may have wanted it for a Kubernetes node that has gone."""

    @property
    def is_unwanted(self) -> bool:
        return self.rules is not None and not self.rules


class Part(NamedTuple):
    """Says that the job can plan a step without this edit, so that the rest goes on if it is rejected."""

    name: str
    """The same for every resource that one policy would refuse it to, such as a tag's key."""
    if_rejected: str
    """For a message: "prod/web-1 does not get team=a"."""
    given: str = ""
    """Whatever else Azure's answer may depend on. If it changes, the part is tried again."""


@dataclass(frozen=True)
class Edit:
    """One thing that a step sets or removes."""

    container: Container
    member: str
    value: str | None
    """What it is set to, or None if it is removed. If the same value is set again and again, the engine
    assumes that someone is undoing it."""
    made_by: str | None = field(kw_only=True)
    """The installation that made what is there now, or `marks.SOMEONE_ELSE`. None if nothing is there, or if
    the configuration allows Moorings to change it whoever made it.
    """
    source: ResourceId | None = field(default=None, kw_only=True)
    """The machine or endpoint that the member is there for. If that is ignored, the edit is left out."""
    rules: Collection[str] = field(default=(), kw_only=True)
    """For an addition, the names of the rules that ask for it. It waits while all of those are held."""
    exempt: bool = field(default=False, kw_only=True)
    """Whether this removal is never held, as when a direct read shows that its source is gone."""
    stale: bool = field(default=False, kw_only=True)
    """Whether keeping the member would misdirect traffic. Only a known change to its rule holds it."""
    part: Part | None = field(default=None, kw_only=True)

    @property
    def is_removal(self) -> bool:
        return self.value is None and not self.exempt

    @property
    def is_counted(self) -> bool:
        return self.is_removal and not self.stale

    @property
    def is_addition(self) -> bool:
        return self.value is not None and bool(self.rules)


@dataclass(frozen=True)
class Claim:
    """A request for something that only one resource can have at a time: a NIC, a name, or a turn to move.

    A step with a claim goes ahead only if no other resource that is ready comes earlier in the order. A
    verdict with a claim puts the resource in a waiting line, and the effect `Free` wakes the first in that
    line.
    """

    key: str
    order: str
    """The lowest goes first. Made by `order_of`, from facts that do not change while the claimant waits."""
    ready: bool = True
    """False if the claimant could not take it now, even if its turn came. It then holds up nobody."""
    look_for_rivals: bool = field(default=False, compare=False)
    """Whether to list the claimant's subscription, to find rivals for which no event has arrived yet."""
    if_lost: "Callable[[ResourceId], Plan]" = field(default=lambda _: (), compare=False)
    """Called with the resource that won. It returns the decisions that replace those with this claim."""


def order_of(created: float | None = None) -> str:
    """The oldest first. Claimants of one age, or of no known age, go in the order of their IDs."""
    return f"{int(created or 0):012d}"
