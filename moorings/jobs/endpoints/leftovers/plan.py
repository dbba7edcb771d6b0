"""Plans the withdrawal of leftovers, and the forgetting of places that have none."""

from collections.abc import Iterator
from dataclasses import replace

from moorings.engine.plan import Decision, Note, Plan, Record, Wake
from moorings.jobs.endpoints.observed import AtFormerPlace, Leaving, Leftover, ObservedLeftovers
from moorings.jobs.endpoints.steps import (
    ChangeEntry,
    Leavers,
    discarding,
    freeing,
    owner_of,
    publishing,
    removals,
    rewrite,
    withdrawing,
)
from moorings.jobs.endpoints.targets.vault import VaultMissing
from moorings.journal import Drop, Put

_VAULT_TAKEN_FOR_DELETED_AFTER = 7 * 86400
"""A deleted vault and a failing resolver look the same, but only the first lasts."""


def plan_leftovers(seen: ObservedLeftovers) -> Plan:
    decisions = (decision for here in seen.places for decision in _at_place(here, seen))
    # Several places can have one target, and so one trouble, roster or shared entry.
    return list({_identity(each): each for each in decisions}.values())


def _identity(decision: Decision) -> object:
    if isinstance(decision, Record):
        return decision.changes[0].entry.kind, decision.changes[0].entry.key
    return (decision.spot.target, decision.spot.name) if isinstance(decision, ChangeEntry) else repr(decision)


def _at_place(here: AtFormerPlace, seen: ObservedLeftovers) -> Iterator[Decision]:
    place = here.place
    since = (place.missing_since or seen.now) if isinstance(here.trouble, VaultMissing) else None
    yield from (Record(lane="rosters", changes=[Drop(each)]) for each in here.unused_rosters)
    if here.is_empty or (since and seen.now - since > _VAULT_TAKEN_FOR_DELETED_AFTER):
        yield Record(lane="places", changes=[Drop(place)])
        return
    if since != place.missing_since:
        yield Record(lane="places", changes=[Put(replace(place, missing_since=since))])
    if here.trouble:
        message = "Moorings cannot look for what it published under an earlier configuration."
        yield Note("orphaned", f"{message} {here.trouble}")
    for leftover in here.due:
        step = clearing(leftover, seen.now)
        # Come back for the rest, and to forget the place after the last.
        yield replace(step, then=[*step.then, Wake(seen.subject, 1)])


def clearing(leftover: Leftover, now: float) -> ChangeEntry:
    spot, roster, gone, rest = leftover.spot, leftover.roster, leftover.gone, leftover.rest
    if leftover.is_litter:
        return replace(discarding(spot), left_in=leftover.place)
    why = f"{gone[0].display_name} is gone" if len(gone) == 1 else f"{len(gone)} machines are gone"
    leavers: Leavers = dict.fromkeys(gone, Leaving(why, exempt=True))
    if roster and rest:
        shares = {each: share for each, share in roster.shares.items() if each not in gone}
        owner, rosters = owner_of(spot, shares, leftover.owner.installation, now)
        reason = f"Publish only {', '.join(rest.ips)} as {spot}: {why}."
        edits = [*removals(spot, leavers), rewrite(spot, rest)]
        step = replace(publishing(spot, rest, owner, reason, edits), remember=rosters)
    else:
        step = withdrawing(spot, why, leavers)
    outdated = [roster] if roster and not roster.is_fresh(now) else []
    return replace(step, forget=outdated, then=[freeing(spot)], left_in=leftover.place)
