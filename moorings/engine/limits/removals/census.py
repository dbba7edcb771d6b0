"""Holds removals that follow from changed tags, labels or nodes, if most members would go, or the last one.

An event names one resource, and one removal looks harmless. So before the first removal from a container, the
engine lists the job's members, and sees how many would go in all. That is a `Census`.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from moorings.azure.models.compute import ScaleSet
from moorings.azure.models.network import Endpoint
from moorings.core import ids
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Container, Edit, Member
from moorings.engine.limits.removals.holds import Hold, MassWithdrawal, Postponed
from moorings.engine.limits.removals.tally import RecentRemovals, source_in, source_token, token_of
from moorings.engine.view import View

FEWEST_TO_HOLD = 5
SUCCESSORS_AWAITED = 10
"""Seconds between two looks at whether a leaving member's successors have joined."""
DELETION_AWAITED = 1800
"""Seconds for which a machine that has lost its node is taken to be part of a scale-in."""


@dataclass(frozen=True)
class Census:
    """What one container held, and how much of that was to go, when its job was last planned as a whole.

    Members are named by their tokens. One whose source is gone is left out everywhere.
    """

    container: Container
    members: Mapping[str, Member] = field(default_factory=dict)
    leaving: frozenset[str] = frozenset()
    stale: frozenset[str] = frozenset()
    """Those of `leaving` that go whatever the count."""
    joining: frozenset[str] = frozenset()
    tallied: Mapping[str, int] = field(default_factory=dict)
    """`RecentRemovals.removed` as it was then. Whatever differs now has been removed since."""
    earlier: frozenset[str] = frozenset()
    """Those of `tallied` that have not come back, and whose sources still exist."""

    def foresaw(self, tokens: Collection[str]) -> bool:
        return self.leaving.issuperset(tokens)

    @cached_property
    def _own(self) -> frozenset[str]:
        return frozenset(token for token, member in self.members.items() if member.is_own)

    @cached_property
    def nodeless(self) -> frozenset[str]:
        return frozenset(token for token in self.leaving if self.members[token].lost_its_node)

    def _removed_since(self, recent: RecentRemovals) -> set[str]:
        return {token for token, time in recent.removed.items() if self.tallied.get(token) != time}

    def staying(self, removing: Collection[str], recent: RecentRemovals) -> Iterator[Member]:
        going = {*self.leaving, *removing, *self._removed_since(recent)}
        return (member for token, member in self.members.items() if token not in going)

    def holds(
        self, removing: frozenset[str], arriving: frozenset[str], recent: RecentRemovals, now: float
    ) -> dict[str, Hold]:
        """Which of one step's removals must wait, and why. `arriving` are the members that the step adds.

        For removals that the census did not foresee, this may hold too much. The caller then takes a new one.
        """
        held = self._refusals(removing, arriving, recent)
        if not held:
            return held
        contents = self.container.contents
        if self.joining and not self._refusals(removing, arriving | self.joining, recent):
            message = f"Of the {contents}, those that are to leave wait for their successors to join."
            return dict.fromkeys(held, Postponed("successors-joining", message, SUCCESSORS_AWAITED))
        since = min((time for token, time in recent.nodeless.items() if token in self.nodeless), default=now)
        if self.nodeless.issuperset(held) and now - since < DELETION_AWAITED:
            message = (
                f"Of the {contents}, {len(self.nodeless)} have lost their Kubernetes nodes, as in a "
                "scale-in. They go when their machines are deleted."
            )
            return dict.fromkeys(held, Postponed("scaling-in", message))
        return held

    def _refusals(
        self, removing: frozenset[str], arriving: frozenset[str], recent: RecentRemovals
    ) -> dict[str, Hold]:
        leaving = self.leaving - self.stale | removing
        gone = (self.earlier | self._removed_since(recent)) - leaving
        going = len(leaving) + len(gone) + recent.unnamed
        size = len(self._own - self.stale | leaving | gone | arriving) + recent.unnamed
        contents = self.container.contents
        if going >= FEWEST_TO_HOLD and going * 2 > size:
            counting = f", counting {going - len(leaving)} removed lately," if going > len(leaving) else ""
            cause = (
                f"Moorings would remove {going} of the {size} {contents}{counting} and has stopped short of "
                "that. Check their tags and nodes."
            )
            return dict.fromkeys(removing, MassWithdrawal.because(cause))
        if not self.container.carries_traffic or arriving or any(self.staying(removing, recent)):
            return {}
        # Every worker picks the same one to stay, and never one that another may be removing.
        last = max(leaving - recent.removed.keys() or removing)
        cause = f"Moorings would remove the last of the {contents}, and leaves it there until another joins."
        refusal = replace(MassWithdrawal.because(cause), claims=[self.container.successor_claim])
        return {last: refusal} if last in removing else {}


def tokens_by_container(edits: Iterable[Edit]) -> dict[Container, frozenset[str]]:
    tokens: dict[Container, set[str]] = {}
    for edit in edits:
        tokens.setdefault(edit.container, set()).add(token_of(edit.member, edit.source))
    return {container: frozenset(each) for container, each in tokens.items()}


def take_censuses(
    job: str, listed: Iterable[Member], edits: Collection[Edit], view: View
) -> dict[Container, Census]:
    """One for each container that is to lose a member. `edits` are those of all of the job's plans."""
    exempt = {(edit.container, edit.member) for edit in edits if edit.exempt and edit.value is None}
    members: dict[Container, dict[str, Member]] = {}
    for member in listed:
        if (member.container, member.key) not in exempt:
            members.setdefault(member.container, {})[member.key] = member
    # A plan knows best. It may come from a direct read, and it sees reasons to leave that are in no rule.
    for edit in (each for each in edits if each.is_removal):
        present = members.setdefault(edit.container, {})
        known = present.get(edit.member) or Member(edit.container, edit.member, edit.source, ())
        present[edit.member] = replace(known, source=edit.source, rules=(), is_own=True)
    joining = tokens_by_container(edit for edit in edits if edit.is_addition)
    stale = tokens_by_container(edit for edit in edits if edit.stale)
    return {
        container: _census(
            job,
            container,
            present.values(),
            joining.get(container, frozenset()),
            stale.get(container, frozenset()),
            view,
        )
        for container, present in members.items()
        if any(member.is_unwanted for member in present.values())
    }


def _census(
    job: str,
    container: Container,
    present: Iterable[Member],
    joining: frozenset[str],
    stale: frozenset[str],
    view: View,
) -> Census:
    members = {token_of(each.key, each.source): each for each in present}
    tallied: dict[str, int] = {}
    # A damaged entry need not be reported here, because each removal reads it again.
    with suppress(Trouble):
        tallied = RecentRemovals.read(job, container, view).removed
    earlier = tallied.keys() - members.keys()
    sources = [each.source for each in members.values() if each.source]
    existing = _all_like(sources, view) if earlier else None
    return Census(
        container,
        members,
        leaving=frozenset(token for token, member in members.items() if member.is_unwanted),
        stale=stale,
        joining=joining - members.keys(),
        tallied=tallied,
        earlier=frozenset(each for each in earlier if existing is None or source_in(each) in existing),
    )


def _all_like(sources: Collection[ResourceId], view: View) -> set[str] | None:
    """The tokens of all resources in the scope that are of these sources' kinds. None if that is unknown."""
    machines = [each for each in sources if each.is_a(ids.VM, ids.INSTANCE, ids.SCALE_SET)]
    endpoints = [each for each in sources if each.is_a(ids.ENDPOINT)]
    found = [
        *((*view.machines(view.scopes), *view.listed(ScaleSet, view.scopes)) if machines else ()),
        *(view.listed(Endpoint, view.scopes) if endpoints else ()),
    ]
    if view.failed_listings or not (machines or endpoints):
        return None
    return {source_token(each.id) for each in found if not each.deleting}
