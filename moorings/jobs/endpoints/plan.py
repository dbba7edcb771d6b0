"""Plans what to publish and withdraw, in the same way for every kind of target."""

from collections.abc import Iterator
from dataclasses import replace

from moorings.core import az
from moorings.core.ids import ResourceId
from moorings.engine.job import Withheld
from moorings.engine.plan import Blocked, Decision, Free, Plan, Record, Refusal, Wake
from moorings.jobs.endpoints.leftovers.plan import clearing
from moorings.jobs.endpoints.observed import AtDestination, ObservedSource
from moorings.jobs.endpoints.plan_machines import plan_machine
from moorings.jobs.endpoints.sources.base import Source
from moorings.jobs.endpoints.steps import (
    KEPT_BY_OTHERS,
    additions,
    claiming,
    discarding,
    freeing,
    leaving,
    publishing,
    taken,
    withdrawing,
)
from moorings.journal import Put


def plan(seen: ObservedSource, withheld: Withheld) -> Plan:
    decisions: list[Decision] = []
    if seen.source and not seen.source.tags.ignored:
        decisions += seen.source.verdicts
    for here in seen.destinations:
        decisions += here.wanted.verdicts
        decisions += _at_destination(seen, here, withheld)
    decisions += (clearing(each, seen.now) for each in seen.leftovers)
    if seen.has_just_gone:
        # Its zone group's records have gone with it, and another installation withdraws its own about now.
        decisions.append(Record(lane="lines", then=[Free(KEPT_BY_OTHERS.key, places=50, seconds=10)]))
    # Report a verdict once, even if it applies to several rules or targets.
    return [each for index, each in enumerate(decisions) if each not in decisions[:index]]


def _at_destination(seen: ObservedSource, here: AtDestination, withheld: Withheld) -> Iterator[Decision]:
    if here.trouble:
        zone = here.destination.zone
        yield (
            _zone_missing(seen.source, zone)
            if here.lacks_a_hub_zone and seen.source and zone
            else Blocked.of(here.trouble)
        )
        return
    if here.unrecorded and here.holds(seen.owner.source):
        yield from (Record(lane="places", changes=[Put(each)]) for each in here.unrecorded)
    yield from plan_machine(seen, here, withheld) if seen.owner.is_machine else _plan_endpoint(seen, here)
    for key, entry in here.entries.items():
        owner = entry.owner_in(seen.owner.installation) if entry.is_litter(seen.now) else None
        if owner and owner.source == seen.owner.source and key not in here.wanted.entries:
            yield discarding(here.spot(key))


def _plan_endpoint(seen: ObservedSource, here: AtDestination) -> Iterator[Decision]:
    endpoint = seen.owner.source
    for key, wanted in here.wanted.entries.items():
        entry, content = here.entries.get(key), wanted.content
        is_own = bool(entry and entry.live and entry.owner == seen.owner)
        if entry and entry.kept_by_azure and not entry.owner and entry.ips == content.value:
            continue
        if entry and entry.owner != seen.owner and key not in here.free:
            yield taken(seen, wanted, entry.owner, here.spot(key))
        elif not (entry and is_own and content.stands_in(entry, seen.now)):
            spot = here.spot(key)
            reason = f"Publish {', '.join(content.ips)}, from {endpoint.name}, as {spot}."
            # An entry that it has already is kept up to date, even while its rule is held.
            edits = additions(spot, endpoint, content, [] if is_own else [wanted.use.name])
            step = replace(publishing(spot, content, seen.owner, reason, edits), remember=here.unrecorded)
            # An endpoint that already has the name keeps it, and need not compete for it.
            yield step if is_own else claiming(step, seen, wanted)
    for key, entry in here.entries.items() if here.wanted.certain else ():
        if entry.live and entry.owner == seen.owner and key not in here.wanted.entries:
            spot, cause = here.spot(key), leaving(seen, here, key)
            # Check again. The endpoint may have been recreated with the same IP, and its reconcile may have
            # found this entry still there.
            yield replace(
                withdrawing(spot, cause.why, {endpoint: cause}), then=[Wake(endpoint, 1), freeing(spot)]
            )


def _zone_missing(source: Source, zone: ResourceId) -> Refusal:
    commands = [az.command("network private-dns zone create", zone, name=zone.name)]
    if source.vnet:
        commands.append(az.link_zone(zone, source.vnet))
    fix = az.chain(*commands)
    return Refusal(
        "zone-missing",
        f"{source.name} is not published: the group {zone.group} has no zone {zone.name}. Create it, and "
        f"link it to the VNet that resolves for the endpoint's clients. For its own VNet, run: {fix}",
        facts={"fix": fix},
    )
