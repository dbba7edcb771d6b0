"""Plans what to publish and withdraw, in the same way for every kind of target."""

from collections.abc import Iterator

from moorings.core import az
from moorings.core.ids import ResourceId
from moorings.engine.job import Withheld
from moorings.engine.plan import Blocked, Decision, Free, Plan, Record, Refusal, Wake
from moorings.jobs.endpoints.leftovers.plan import withdrawing
from moorings.jobs.endpoints.observed import AtDestination, ObservedSource
from moorings.jobs.endpoints.plan_machines import plan_machine
from moorings.jobs.endpoints.sources.base import Source
from moorings.jobs.endpoints.steps import (
    KEPT_BY_OTHERS,
    Publish,
    Withdraw,
    additions,
    claiming,
    discarding,
    facts_of,
    lane_of,
    leaving,
    line_for,
    removals,
    taken,
)
from moorings.journal import Put


def plan(seen: ObservedSource, withheld: Withheld) -> Plan:
    decisions: list[Decision] = []
    if seen.source and not seen.source.tags.ignored:
        decisions += seen.source.verdicts
    for here in seen.destinations:
        decisions += here.wanted.verdicts
        decisions += _at_destination(seen, here, withheld)
    decisions += (withdrawing(each, seen.now) for each in seen.leftovers)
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
        if not (entry.owner and entry.is_litter(seen.now)) or key in here.wanted.entries:
            continue
        if (entry.owner.installation, entry.owner.source) == (seen.owner.installation, seen.owner.source):
            yield discarding(here.destination, entry)


def _plan_endpoint(seen: ObservedSource, here: AtDestination) -> Iterator[Decision]:
    destination, target = here.destination, here.destination.target
    for key, wanted in here.wanted.entries.items():
        entry, content = here.entries.get(key), wanted.content
        is_own = bool(entry and entry.live and entry.owner == seen.owner)
        if entry and entry.kept_by_azure and not entry.owner and entry.ips == content.value:
            continue
        if entry and entry.owner != seen.owner and key not in here.free:
            yield taken(seen, wanted, entry.owner, destination)
        elif not (entry and is_own and content.stands_in(entry, seen.now)):
            # An entry that it has already is kept up to date, even while its rule is held.
            ips, rules = ", ".join(content.ips), [] if is_own else [wanted.use.name]
            step = Publish(
                reason=f"Publish {ips}, from {seen.owner.source.name}, as {target.entry} {wanted.name} in "
                f"{target.label}.",
                lane=lane_of(target),
                edits=additions(destination, key, seen.owner.source, content.digest, entry, rules),
                facts=facts_of(target, wanted.name) | {"ips": ips},
                target=target,
                remember=here.unrecorded,
                name=wanted.name,
                content=content,
                owner=seen.owner,
                replacing=entry,
            )
            # An endpoint that already has the name keeps it, and need not compete for it.
            yield step if is_own else claiming(step, seen, wanted, destination)
    for key, entry in here.entries.items():
        if (
            here.wanted.certain
            and entry.live
            and entry.owner == seen.owner
            and key not in here.wanted.entries
        ):
            cause = leaving(seen, here, key)
            yield Withdraw(
                reason=f"Withdraw {target.entry} {entry.name} from {target.label}: {cause.why}.",
                lane=lane_of(target),
                edits=removals(destination, entry, seen.owner.source, cause),
                facts=facts_of(target, entry.name),
                target=target,
                entry=entry,
                # Check again. The endpoint may have been recreated with the same IP, and its reconcile may
                # have found this entry still there.
                then=[Wake(seen.owner.source, 1), Free(line_for(destination, entry.name).key)],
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
