"""Plans one machine's share of the entries in one target."""

from collections.abc import Iterator
from dataclasses import replace

from moorings.core.ids import ResourceId
from moorings.engine.job import Withheld
from moorings.engine.plan import Blocked, Decision, Effect, Record, Refusal, Wait, Wake
from moorings.jobs.endpoints.destinations import member_of
from moorings.jobs.endpoints.entries import Shares, joined
from moorings.jobs.endpoints.observed import (
    AtDestination,
    Leaving,
    ObservedSource,
    Sharers,
    Spot,
)
from moorings.jobs.endpoints.owner import Owner
from moorings.jobs.endpoints.steps import (
    SharesChange,
    additions,
    claiming,
    freeing,
    leaving,
    line_for,
    owner_of,
    publishing,
    removals,
    rewrite,
    taken,
    withdrawing,
)
from moorings.journal import Drop, Put

_CHECK_AN_UNGUARDED_WRITE_AFTER = 5


def origin_of(shares: Shares) -> str:
    return min(shares).display_name if len(shares) == 1 else f"{len(shares)} machines"


def plan_machine(seen: ObservedSource, here: AtDestination, withheld: Withheld) -> Iterator[Decision]:
    for key in sorted(here.wanted.entries.keys() - here.sharers.keys()):
        yield taken(seen, here.wanted.entries[key], here.entries[key].owner, here.spot(key))
    # A renamed machine gets its new entry before it loses the old one.
    for key in sorted(here.sharers, key=lambda key: key not in here.wanted.entries):
        if key in here.wanted.entries or here.wanted.certain:
            yield from _plan_entry(seen, here, key, _allowed(here.sharers[key], key, withheld))
    if here.unused_rosters:
        yield Record(lane="rosters", changes=[Drop(each) for each in here.unused_rosters])


def _allowed(sharers: Sharers, key: str, withheld: Withheld) -> Sharers:
    """Another machine that may not join must not hold up this one's change."""
    if not withheld:
        return sharers
    names = {member for _, member in withheld}
    return replace(
        sharers, joining={x: y for x, y in sharers.joining.items() if member_of(key, x) not in names}
    )


def _plan_entry(seen: ObservedSource, here: AtDestination, key: str, sharers: Sharers) -> Iterator[Decision]:
    destination, spot, machine = here.destination, here.spot(key), seen.owner.source
    entry, wanted = spot.entry, here.wanted.entries.get(key)
    if sharers.trouble:
        yield Blocked.of(sharers.trouble)
        return
    if sharers.unknown:
        yield Wait("sharers-unknown", f"The {spot} is left as it is while {sharers.unknown}.")
        return
    cause = leaving(seen, here, key)
    cause = replace(cause, stale=cause.stale or sharers.is_outdated)
    if wanted and (unready := wanted.unready) and seen.source:
        if machine not in sharers.members:
            yield from [] if seen.source.tags.draining else [unready.kept_out_of(machine, f"the {spot}")]
            return
        if not unready.is_in_doubt and (sharers.has_another_ready or seen.source.tags.drained_by_force):
            wanted = None
            cause = Leaving(f"{machine.display_name} is not ready, as {unready.why}", exempt=True)
        elif not unready.is_in_doubt:
            container, *_ = destination.containers_of(key, machine)
            yield unready.stays_in(machine, f"the {spot}", container)
    if not wanted and machine not in sharers.members and sharers.roster and not sharers.departed:
        return

    others = {each: share for each, share in sharers.members.items() if each != machine}
    joining = [*([(machine, wanted.share)] if wanted else []), *sharers.joining.items()]
    shares = joined(others, joining, spot.target.capacity)
    if wanted and machine not in shares:
        if wanted.share.can_join(shares.values()):
            yield _full(machine, spot)
        else:
            yield taken(seen, wanted, Owner(seen.owner.installation, min(shares)), spot)
        if machine not in sharers.members and not sharers.departed:
            return

    content = wanted.content if wanted and shares.keys() == {machine} else destination.content_of(shares)
    # If the entry is withdrawn, every machine that is still in it counts as removed.
    leavers = [each for each in sharers.members if not content or each not in shares]
    is_retired = not destination.uses_for("machine") and any(
        use.kind == "machine" for use in destination.retired
    )
    removed = {each: Leaving(exempt=True) if is_retired else why for each, why in sharers.departed.items()}
    removed |= {each: cause if each == machine else Leaving(exempt=is_retired) for each in leavers}
    # Check again. The machine may have been recreated, and its reconcile may have found this entry unchanged.
    then: list[Effect] = [Wake(machine, 1), freeing(spot)] if removed else []
    outdated = [sharers.roster] if sharers.roster and not sharers.roster.is_fresh(seen.now) else []
    if content is None:
        change = SharesChange(sharers.members, {})
        yield replace(withdrawing(spot, cause.why, removed), forget=outdated, shares=change, then=then)
        return

    owner, rosters = owner_of(spot, shares, seen.owner.installation, seen.now)
    if entry and entry.owner == owner and content.stands_in(entry, seen.now):
        if rosters and not sharers.roster:
            yield Record(lane="rosters", changes=[Put(rosters[0])])
        return
    edits = [*(removals(spot, removed) if entry else ()), rewrite(spot, content)]
    # Declare the machine's own share as well, because a withdrawal removes that member. A machine that leaves
    # and comes back is then not mistaken for a repeated write.
    for each in (each for each in shares if each == machine or each not in sharers.members):
        uses = (use for use in destination.uses_for("machine") if use.template == shares[each].template)
        rules = [] if each in sharers.members else [use.name for use in uses]
        if each == machine and wanted and rules:
            rules = [wanted.use.name]
        edits += additions(spot, each, content, rules)
    if not spot.target.guards_writes:
        # This target cannot detect a concurrent write, and another worker may overwrite this one. Check again
        # soon.
        then = [*([freeing(spot)] if removed else []), Wake(machine, _CHECK_AN_UNGUARDED_WRITE_AFTER)]
    because = f": {cause.why}" if machine in leavers else ""
    reason = f"Publish {', '.join(content.ips)}, from {origin_of(shares)}, as {spot}{because}."
    step = replace(
        publishing(spot, content, owner, reason, edits),
        remember=[*here.unrecorded, *rosters],
        forget=[each for each in outdated if each.digest != owner.roster],
        then=then,
        shares=SharesChange(sharers.members, shares),
    )
    yield claiming(step, seen, wanted) if wanted and not (entry and entry.live) else step


def _full(machine: ResourceId, spot: Spot) -> Refusal:
    return Refusal(
        "entry-full",
        f"{machine.display_name} is left out of {spot}, which holds at most {spot.target.capacity} IPs. It "
        "joins when another machine leaves. Narrow the match, or use several names.",
        claims=[line_for(spot)],
    )
