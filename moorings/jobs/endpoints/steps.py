"""This job's steps, and what its planners share."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from moorings.core.errors import Conflict, Rejected
from moorings.core.ids import ResourceId
from moorings.core.marks import SOMEONE_ELSE
from moorings.engine.declarations import Claim, Edit, order_of
from moorings.engine.plan import Effect, Plan, Refusal, Requeue, Step, Wait
from moorings.engine.runtime import Runtime
from moorings.jobs.endpoints.destinations import Destination, Use
from moorings.jobs.endpoints.entries import Place, Shares
from moorings.jobs.endpoints.observed import AtDestination, Leaving, ObservedSource, places_of
from moorings.jobs.endpoints.owner import Owner, kind_of
from moorings.jobs.endpoints.sources.base import Source
from moorings.jobs.endpoints.targets.base import Content, Published, Target
from moorings.jobs.endpoints.templates import fill, is_own_name
from moorings.jobs.endpoints.wanted import WantedEntry, rank_of
from moorings.journal import Change, Drop, Entry, Put

KEPT_BY_OTHERS = Claim("names that others keep", order_of(), ready=False)
"""Which names a deleted resource had from others is not known, so all who wait for such a name look again."""


class SharesChange(NamedTuple):
    """What one machine's step does to the machines of an entry."""

    destination: Destination
    key: str
    before: Shares
    after: Shares


@dataclass(frozen=True, kw_only=True)
class ChangeEntry(Step):
    target: Target
    remember: Sequence[Entry] = ()
    """Journal entries to save before the write."""
    forget: Sequence[Entry] = ()
    """Journal entries to drop after the write."""
    then: Sequence[Effect] = ()
    shares: SharesChange | None = None
    left_in: Place | None = None
    """Set for a leftover. No rule asks for its rights any more, so a rejection is no failure."""

    def send(self) -> None:
        raise NotImplementedError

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
            name = self.target.key(str(self.facts["name"]))
            commit(Put(replace(place, refusal=str(rejection), refused_name=name)))
            message = f"{self.reason} That is left undone, and `moorings status` lists it: {rejection}"
            # Planning again leaves out the place's other steps, which would fare no better.
            return [Wait("orphaned", message), *([] if place.refusal else [Requeue()])]
        commit(
            *map(Drop, self.forget), *([Put(replace(place, refusal=""))] if place and place.refusal else [])
        )
        return self.then


@dataclass(frozen=True, kw_only=True)
class Publish(ChangeEntry):
    action: str = "publish"
    name: str
    content: Content
    owner: Owner
    replacing: Published | None

    def send(self) -> None:
        self.target.publish(self.name, self.content, self.owner, self.replacing)


@dataclass(frozen=True, kw_only=True)
class Withdraw(ChangeEntry):
    action: str = "withdraw"
    entry: Published

    def send(self) -> None:
        self.target.withdraw(self.entry)


@dataclass(frozen=True, kw_only=True)
class Discard(ChangeEntry):
    action: str = "discard"
    entry: Published

    def send(self) -> None:
        self.target.discard(self.entry)


def lane_of(target: Target) -> str:
    return f"{target.entry} {target.label}"


def facts_of(target: Target, name: str) -> dict[str, str | float]:
    return {"target": target.label, "name": name}


def maker_of(entry: Published | None) -> str | None:
    if entry is None:
        return None
    return entry.owner.installation if entry.owner else SOMEONE_ELSE


def discarding(destination: Destination, entry: Published) -> Discard:
    target = destination.target
    key = target.key(entry.name)
    return Discard(
        reason=f"Delete {target.entry} {entry.name} from {target.label}: it was withdrawn long ago.",
        lane=f"{lane_of(target)} litter",
        edits=[Edit(destination.container, key, None, made_by=maker_of(entry), exempt=True)],
        facts=facts_of(target, entry.name),
        target=target,
        entry=entry,
    )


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
        and (not source.is_machine or is_own_name(use.template) == destination.is_named_after(source.id, key))
    )


def removals(
    destination: Destination, entry: Published, source: ResourceId | int, cause: Leaving
) -> list[Edit]:
    known = source if isinstance(source, ResourceId) else None
    return [
        Edit(*each, None, made_by=maker_of(entry), source=known, exempt=cause.exempt, stale=cause.stale)
        for each in places_of(destination, destination.target.key(entry.name), source).items()
    ]


def additions(
    destination: Destination,
    key: str,
    source: ResourceId,
    value: str,
    entry: Published | None,
    rules: Sequence[str],
) -> list[Edit]:
    return [
        Edit(*each, value, made_by=maker_of(entry), source=source, rules=rules)
        for each in places_of(destination, key, source).items()
    ]


def line_for(destination: Destination, name: str, rank: str = "") -> Claim:
    """The claim by which a source waits for a name, or for room in a full entry."""
    return Claim(
        f"{destination.container.key} {destination.target.key(name)}", rank or order_of(), ready=False
    )


def claiming(step: Publish, seen: ObservedSource, wanted: WantedEntry, destination: Destination) -> Publish:
    """Adds a claim to the step, so that only the first source gets the name.

    Machines that share it do not compete.
    """

    def if_lost(winner: ResourceId) -> Plan:
        holder = Owner(seen.owner.installation, winner)
        if seen.owner.is_machine and holder.is_machine and not wanted.share.is_own_name:
            return [step]
        return [replace(taken(seen, wanted, holder, destination), claims=[claim])]

    claim = replace(_line_of(seen, wanted, destination), ready=True, if_lost=if_lost)
    return replace(step, claims=[claim])


def _line_of(seen: ObservedSource, wanted: WantedEntry, destination: Destination) -> Claim:
    return line_for(destination, wanted.name, rank_of(seen.source, wanted.share) if seen.source else "")


def taken(
    seen: ObservedSource, wanted: WantedEntry, holder: Owner | None, destination: Destination
) -> Refusal:
    asker, entry = seen.owner, f"{destination.target.entry} {wanted.name} in {destination.target.label}"
    if holder is None:
        return Refusal(
            "entry-taken",
            f"{asker.source.display_name} is not published as {entry}: Moorings did not make it (a person "
            "or a zone group did), and leaves it alone. Remove it, or change the template.",
            claims=[KEPT_BY_OTHERS],
        )
    if holder.installation != asker.installation:
        return Refusal(
            "entry-taken",
            f"{asker.source.display_name} is not published as {entry}, which the installation "
            f"{holder.installation!r} keeps for {holder.source.short_beside(asker.source)}. Change the "
            "template.",
            claims=[KEPT_BY_OTHERS],
        )
    remedy = (
        "A zone holds one endpoint for each service: narrow the match, or give the other a zone of its own."
        if any(use.via_hub for use in destination.uses)
        else "Add {resourceGroup} or a tag to the template."
    )
    return Refusal(
        "name-shared",
        f"{holder.source.short_beside(asker.source)} and {asker.source.short_beside(holder.source)} would "
        f"share {entry}; the first keeps it. {remedy}",
        claims=[_line_of(seen, wanted, destination)],
    )
