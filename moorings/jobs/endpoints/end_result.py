"""Adds up the steps that several machines plan for one entry. Each changes only its own share."""

from collections import defaultdict
from collections.abc import Mapping

from moorings.core.ids import ResourceId
from moorings.engine.declarations import Claim
from moorings.engine.plan import Decision, Plans, Preview, Wait
from moorings.jobs.endpoints.destinations import Destination
from moorings.jobs.endpoints.entries import Share, joined
from moorings.jobs.endpoints.observed import Spot
from moorings.jobs.endpoints.plan_machines import origin_of
from moorings.jobs.endpoints.steps import ChangeEntry, SharesChange, facts_of

_MOST_NAMED = 5


def end_result(plans: Plans) -> Plans:
    plans = list(plans)
    by_entry: dict[tuple[Destination, str], dict[ResourceId, SharesChange]] = defaultdict(dict)
    spots, last_ready = {}, dict[ResourceId, list[Claim]]()
    for machine, plan in ((subject, plan) for subject, plan in plans if subject):
        for each in plan:
            if isinstance(each, ChangeEntry) and each.shares:
                by_entry[_entry_of(each)][machine] = each.shares
                spots[_entry_of(each)] = each.spot
            elif isinstance(each, Wait) and each.code == "last-ready":
                last_ready.setdefault(machine, []).extend(each.claims)
    sums = {}
    for (destination, key), changes in by_entry.items():
        before = {machine for each in changes.values() for machine in each.before}
        leaving = {x for change in changes.values() for x in change.before if x not in change.after}
        is_joined = any(each.after.keys() - before for each in changes.values())
        # One that is not ready stays only until another joins.
        relieved = {
            machine
            for machine in (before.intersection(last_ready) - leaving if is_joined else ())
            if any(x.successor_claim in last_ready[machine] for x in destination.containers_of(key, machine))
        }
        if len(changes) > 1 or relieved:
            sums[destination, key] = _sum(spots[destination, key], changes, leaving | relieved)

    def shown(step: Decision) -> Decision:
        return sums.get(_entry_of(step), step) if isinstance(step, ChangeEntry) and step.shares else step

    return [(subject, list(map(shown, plan))) for subject, plan in plans]


def _entry_of(step: ChangeEntry) -> tuple[Destination, str]:
    return step.spot.destination, step.spot.key


def _sum(spot: Spot, changes: Mapping[ResourceId, SharesChange], leaving: set[ResourceId]) -> Preview:
    staying: dict[ResourceId, Share] = {}
    for machine, change in changes.items():
        # A machine's own step has its share as it is now. The others' have it as it was stored.
        staying |= {x: share for x, share in change.after.items() if x == machine or x not in staying}
    shares = joined(
        {}, ((x, share) for x, share in staying.items() if x not in leaving), spot.target.capacity
    )
    names = sorted(each.display_name for each in leaving)
    who = f"{len(names)} machines" if len(names) > _MOST_NAMED else ", ".join(names)
    without = f": {who} {'leave' if len(names) > 1 else 'leaves'} it" if names else ""
    if content := spot.destination.content_of(shares):
        reason = f"Publish {', '.join(content.ips)}, from {origin_of(shares)}, as {spot}{without}."
    else:
        reason = f"Withdraw {spot.target.entry} {spot.name} from {spot.target.label}{without}."
    return Preview(action="publish" if content else "withdraw", reason=reason, facts=facts_of(spot, content))
