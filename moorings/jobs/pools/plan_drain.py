"""Turns a draining machine's new connections off by its admin state in a pool, and on again afterwards."""

from collections.abc import Iterator, Set
from dataclasses import replace

from moorings.azure.models.balancers import Pool
from moorings.core.races import LONGEST_STALL
from moorings.engine.declarations import Container, Edit
from moorings.engine.plan import Decision, Refusal, Wait
from moorings.jobs.pools.members import KnownMachine
from moorings.jobs.pools.observe import ObservedMachine
from moorings.machines.steps import SetAdminState


def with_drain(entry: KnownMachine, seen: ObservedMachine) -> KnownMachine:
    """Adds where the admin state is Moorings' to restore. A person's own is left alone."""
    if not seen.to_drain_or_restore:
        return entry
    own, pools = seen.keys, seen.to_drain_or_restore
    keys, until = own.union(seen.known.drained_as), seen.known.drain_may_land_until
    if any(_is_to_be_down(seen, pool) and not own & pool.down for pool in pools):
        until = seen.now + LONGEST_STALL
    elif until < seen.now or all(keys & pool.down and not pool.busy for pool in pools):
        until = 0
    drained = tuple(pool.id for pool in pools if until or keys & pool.down or pool.busy)
    drained_as = tuple(sorted(keys)) if drained else ()
    return replace(entry, drained=drained, drained_as=drained_as, drain_may_land_until=until)


def _is_to_be_down(seen: ObservedMachine, pool: Pool) -> bool:
    if pool.id in seen.standings and seen.standings[pool.id].action == "down":
        return True
    # Whatever has become of its rule, a machine on its way out must not get connections again.
    is_on_its_way_out = seen.machine and (seen.machine.tags.draining or seen.machine.deleting)
    return bool(is_on_its_way_out and seen.keys & pool.down)


def _left_down(seen: ObservedMachine, pool: Pool, installation: str) -> Set[str]:
    """What it was drained as and no longer has. Its own address needs no restoring: that goes with it."""
    address = pool.own_address(seen.id, installation)
    still_its = seen.keys | ({address.ip} if address else set())
    return pool.down.intersection(seen.known.drained_as) - still_its - seen.drained_by_others


def plan_drain(seen: ObservedMachine, installation: str) -> Iterator[Decision]:
    own, name = seen.keys, seen.id.short
    for pool in seen.to_drain_or_restore:
        down, sends = _is_to_be_down(seen, pool), f"Have the pool {pool.id.short} send"
        if pool.busy:
            yield Wait("pool-busy", f"{name} waits for Azure to finish changing the pool {pool.id.short}.", 5)
        elif down != bool(own & pool.down):
            what = "no new connections, because it is draining" if down else "new connections again"
            yield _set_admin_state(seen, pool, own, down, f"{sends} {name} {what}.")
        elif left := _left_down(seen, pool, installation):
            reason = f"{sends} new connections again to the NIC or IP that {name} had when it was drained."
            yield _set_admin_state(seen, pool, left, False, reason)
    if seen.machine and seen.machine.tags.draining:
        yield from _cannot_drain(seen)
        return
    for pool_id in seen.down_by_others:
        message = (
            f"{name} gets no new connections from the pool {pool_id.short}, because its admin state there is "
            f"Down. If nobody means that, run `moorings drain {name} --undo`."
        )
        yield Wait("admin-state-down", message, about=[pool_id])


def _set_admin_state(
    seen: ObservedMachine, pool: Pool, members: Set[str], down: bool, reason: str
) -> Decision:
    return SetAdminState(
        action="drain" if down else "undrain",
        reason=reason,
        edits=[Edit(Container(f"{pool.id.key} admin state"), seen.id.key, str(down), made_by=None)],
        # Down is set only if the entry that will restore it has just been saved, and that is in the lane "".
        lane="" if down else pool.id.key,
        about=[pool.id],
        pool=pool,
        members=members,
        down=down,
    )


def _cannot_drain(seen: ObservedMachine) -> Iterator[Refusal]:
    to_leave = [pool for pool, each in seen.standings.items() if each.is_barred and each.action == "out"]
    for its in seen.nics.values():
        for pool in (each for each in its.nic.pools if each in to_leave):
            if its.nic.tags.ignored or pool.key not in its.own:
                message = (
                    f"{seen.id.short} still gets connections from the pool {pool.short}, because Moorings "
                    "did not put it there or may not write its NIC. Take it out yourself."
                )
                yield Refusal("cannot-drain", message)
