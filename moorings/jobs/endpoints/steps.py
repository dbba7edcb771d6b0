"""This job's steps, and what its planners share."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

from moorings.core.errors import Conflict, Rejected
from moorings.core.ids import ResourceId
from moorings.core.marks import SOMEONE_ELSE
from moorings.engine.declarations import Claim, Edit, order_of
from moorings.engine.plan import Effect, Facts, Free, Plan, Refusal, Requeue, Step, Wait
from moorings.engine.runtime import Runtime
from moorings.jobs.endpoints.destinations import Destination, Use
from moorings.jobs.endpoints.entries import Place, Roster, Shares
from moorings.jobs.endpoints.observed import AtDestination, Leaving, ObservedSource, Spot
from moorings.jobs.endpoints.owner import Owner, kind_of
from moorings.jobs.endpoints.sources.base import Source
from moorings.jobs.endpoints.targets.base import Content
from moorings.jobs.endpoints.templates import fill, is_own_name
from moorings.jobs.endpoints.wanted import WantedEntry, rank_of
from moorings.journal import Change, Drop, Entry, Put

KEPT_BY_OTHERS = Claim("names that others keep", order_of(), ready=False)
"""Which names a deleted resource had from others is not known, so all who wait for such a name look again."""

Leavers = Mapping[ResourceId | int, Leaving]


class SharesChange(NamedTuple):
    """What one machine's step does to the machines of an entry."""

    before: Shares
    after: Shares


@dataclass(frozen=True, kw_only=True)
class ChangeEntry(Step):
    spot: Spot
    send: Callable[[], None] = field(compare=False)
    owner: Owner | None = None
    """The mark that it writes, if it publishes."""
    remember: Sequence[Entry] = ()
    """Journal entries to save before the write."""
    forget: Sequence[Entry] = ()
    """Journal entries to drop after the write."""
    then: Sequence[Effect] = ()
    shares: SharesChange | None = None
    left_in: Place | None = None
    """Set for a leftover. No rule asks for its rights any more, so a rejection is no failure."""

    def apply(self, runtime: Runtime) -> Sequence[Effect]:
        def commit(*changes: Change) -> None:
            for change in changes:
                # A conflict means that another worker has done the same.
                with suppress(Conflict):
                    runtime.journal.commit(change)

        place = self.left_in
        commit(*map(Put, self.remember))
        try:
            self.send()
        except Rejected as rejection:
            if place is None:
                raise
            commit(Put(replace(place, refusal=str(rejection), refused_name=self.spot.key)))
            message = f"{self.reason} That is left undone, and `moorings status` lists it: {rejection}"
            # Planning again leaves out the place's other steps, which would fare no better.
            return [Wait("orphaned", message), *([] if place.refusal else [Requeue()])]
        commit(
            *map(Drop, self.forget), *([Put(replace(place, refusal=""))] if place and place.refusal else [])
        )
        return self.then


def facts_of(spot: Spot, content: Content | None = None) -> Facts:
    ips = {"ips": ", ".join(content.ips)} if content else {}
    return {"target": spot.target.label, "name": spot.name, **ips}


def _maker_of(spot: Spot) -> str | None:
    if spot.entry is None:
        return None
    return spot.entry.owner.installation if spot.entry.owner else SOMEONE_ELSE


def _step(
    action: str, spot: Spot, reason: str, edits: Sequence[Edit], send: Callable[[], None]
) -> ChangeEntry:
    lane = f"{spot.target.entry} {spot.target.label}"
    return ChangeEntry(
        action=action, reason=reason, edits=edits, lane=lane, facts=facts_of(spot), spot=spot, send=send
    )


def publishing(spot: Spot, content: Content, owner: Owner, reason: str, edits: Sequence[Edit]) -> ChangeEntry:
    send = partial(spot.target.publish, spot.name, content, owner, spot.entry)
    return replace(_step("publish", spot, reason, edits, send), facts=facts_of(spot, content), owner=owner)


def withdrawing(spot: Spot, why: str, leavers: Leavers) -> ChangeEntry:
    assert spot.entry
    reason = f"Withdraw {spot.target.entry} {spot.name} from {spot.target.label}: {why}."
    return _step("withdraw", spot, reason, removals(spot, leavers), partial(spot.target.withdraw, spot.entry))


def discarding(spot: Spot) -> ChangeEntry:
    assert spot.entry
    reason = f"Delete {spot.target.entry} {spot.name} from {spot.target.label}: it was withdrawn long ago."
    edit = Edit(spot.destination.container, spot.key, None, made_by=_maker_of(spot), exempt=True)
    step = _step("discard", spot, reason, [edit], partial(spot.target.discard, spot.entry))
    return replace(step, lane=f"{step.lane} litter")


def owner_of(spot: Spot, shares: Shares, installation: str, now: float) -> tuple[Owner, list[Roster]]:
    """The mark of an entry that has these machines, and the roster that it refers to if they are several."""
    if len(shares) == 1:
        return Owner(installation, min(shares)), []
    roster = Roster.of(spot.destination.container.key, spot.key, shares, now)
    return Owner(installation, min(shares), len(shares), roster.digest), [roster]


def leaving(seen: ObservedSource, here: AtDestination, key: str) -> Leaving:
    name, source, destination = seen.owner.source.display_name, seen.source, here.destination
    if source is None:
        return Leaving(f"{name} is gone", exempt=True)
    if any(_may_have_made(use, source, destination, key) for use in destination.retired):
        return Leaving(f"{name} was published to a retired target", exempt=True)
    is_unfit = key in here.wanted.refused or any(use.rule in source.unfit for use in destination.uses)
    return Leaving(f"{name} no longer belongs there", stale=is_unfit)


def _may_have_made(use: Use, source: Source, destination: Destination, key: str) -> bool:
    """A retired use answers for all of its kind that is left in a target which no other rule uses."""
    if use.kind != kind_of(source.id) or not destination.uses_for(use.kind):
        return use.kind == kind_of(source.id)
    return (
        (use.match.may_hold(source.id) if use.match.needs_node else use.match.holds(source))
        and fnmatchcase(key, destination.target.key(fill(use.template, lambda _: "*")))
        and (
            use.kind == "endpoint" or is_own_name(use.template) == destination.is_named_after(source.id, key)
        )
    )


def removals(spot: Spot, leavers: Leavers) -> list[Edit]:
    edits, maker = [], _maker_of(spot)
    for source, cause in leavers.items():
        known = source if isinstance(source, ResourceId) else None
        for each in spot.destination.containers_of(spot.key, source).items():
            edits.append(
                Edit(*each, None, made_by=maker, source=known, exempt=cause.exempt, stale=cause.stale)
            )
    return edits


def additions(spot: Spot, source: ResourceId, content: Content, rules: Sequence[str]) -> list[Edit]:
    return [
        Edit(*each, content.digest, made_by=_maker_of(spot), source=source, rules=rules)
        for each in spot.destination.containers_of(spot.key, source).items()
    ]


def rewrite(spot: Spot, content: Content) -> Edit:
    """The edit to an entry of machines as a whole."""
    return Edit(spot.destination.container, spot.key, content.digest, made_by=_maker_of(spot))


def line_for(spot: Spot, rank: str = "") -> Claim:
    """The claim by which a source waits for a name, or for room in a full entry."""
    return Claim(f"{spot.destination.container.key} {spot.key}", rank or order_of(), ready=False)


def freeing(spot: Spot) -> Free:
    return Free(line_for(spot).key)


def claiming(step: ChangeEntry, seen: ObservedSource, wanted: WantedEntry) -> ChangeEntry:
    """Adds a claim to the step, so that only the first source gets the name.

    Machines that share it do not compete.
    """

    def if_lost(winner: ResourceId) -> Plan:
        holder = Owner(seen.owner.installation, winner)
        if seen.owner.is_machine and holder.is_machine and not wanted.share.is_own_name:
            return [step]
        return [replace(taken(seen, wanted, holder, step.spot), claims=[claim])]

    claim = replace(_line_of(seen, wanted, step.spot), ready=True, if_lost=if_lost)
    return replace(step, claims=[claim])


def _line_of(seen: ObservedSource, wanted: WantedEntry, spot: Spot) -> Claim:
    return line_for(spot, rank_of(seen.source, wanted.share) if seen.source else "")


def taken(seen: ObservedSource, wanted: WantedEntry, holder: Owner | None, spot: Spot) -> Refusal:
    asker = seen.owner
    if holder is None:
        return Refusal(
            "entry-taken",
            f"{asker.source.display_name} is not published as {spot}: Moorings did not make it (a person "
            "or a zone group did), and leaves it alone. Remove it, or change the template.",
            claims=[KEPT_BY_OTHERS],
        )
    if holder.installation != asker.installation:
        return Refusal(
            "entry-taken",
            f"{asker.source.display_name} is not published as {spot}, which the installation "
            f"{holder.installation!r} keeps for {holder.source.short_beside(asker.source)}. Change the "
            "template.",
            claims=[KEPT_BY_OTHERS],
        )
    remedy = (
        "A zone holds one endpoint for each service: narrow the match, or give the other a zone of its own."
        if any(use.via_hub for use in spot.destination.uses)
        else "Add {resourceGroup} or a tag to the template."
    )
    return Refusal(
        "name-shared",
        f"{holder.source.short_beside(asker.source)} and {asker.source.short_beside(holder.source)} would "
        f"share {spot}; the first keeps it. {remedy}",
        claims=[_line_of(seen, wanted, spot)],
    )
