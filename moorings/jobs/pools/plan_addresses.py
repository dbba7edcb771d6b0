"""Plans an IP-based pool: all of its changes go in one write."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from moorings.azure.models.balancers import BackendAddress, Pool
from moorings.core.ids import ResourceId
from moorings.core.marks import SOMEONE_ELSE
from moorings.core.wording import first_few
from moorings.engine.declarations import Edit, Part
from moorings.engine.job import Withheld
from moorings.engine.plan import Plan, Record, Wait, Wake
from moorings.jobs.pools import guards
from moorings.jobs.pools.config import PoolsSettings
from moorings.jobs.pools.members import address_for, container_of, differ, joins_by_ip
from moorings.jobs.pools.observe import ObservedPool
from moorings.jobs.pools.steps import SetAddresses


@dataclass(frozen=True)
class AddressChange:
    """A change to one machine's address in the pool."""

    machine: ResourceId | None
    """None for an address whose machine is not known any more."""
    old: BackendAddress | None
    new: BackendAddress | None
    exempt: bool
    """Whether the old one's removal is exempt from holds."""
    stale: bool = False
    """Whether the machine no longer has the old one's IP."""
    rules: Collection[str] = ()
    """For a machine that joins, the rules that want it."""

    @property
    def address(self) -> BackendAddress:
        return next(each for each in (self.new, self.old) if each)

    def part(self, pool: Pool) -> Part:
        name, ip = self.address.name, self.address.ip
        outcome = f"does not get {ip} ({name})" if self.new else f"keeps {ip}"
        return Part(f"{pool.id.key} {name.lower()}", f"The pool {pool.id.short} {outcome}")


def _changes(seen: ObservedPool, config: PoolsSettings) -> Iterator[AddressChange]:
    pool, rules, installation = seen.pool, config.rules_by_pool[seen.pool.id], config.installation
    for stray, is_gone in seen.strays.items():
        yield AddressChange(None, stray, None, is_gone or rules.are_retired)
    # While the pool's IP version is in doubt, nobody joins. Each machine's own plan reports why.
    version_in_doubt = seen.version.is_contradicted or seen.version.members_differ
    takes_addresses = joins_by_ip(rules, pool) and not (pool.nics or pool.synced)
    for machine, (standing, nic) in seen.machines.items():
        if standing.action == "out":
            address = None
        elif standing.action == "in" and nic and not version_in_doubt:
            fits = takes_addresses and not guards.other_vnet(machine, nic, pool, seen.vnet)
            address = address_for(machine, nic, pool, seen.version.chosen, installation) if fits else None
        else:
            continue
        if differ(has := pool.own_address(machine, installation), address):
            exempt = bool(address) or standing.on_purpose
            stale = bool(has and nic and not any(each.ip == has.ip for each in nic.configurations))
            yield AddressChange(machine, has, address, exempt, stale, () if has else standing.rules)


def plan_pool(seen: ObservedPool, config: PoolsSettings, withheld: Withheld) -> Plan:
    return write_changes(seen.pool, _changes(seen, config), config.installation, withheld, seen.unrecorded)


def write_changes(
    pool: Pool,
    wanted: Iterable[AddressChange],
    installation: str,
    withheld: Withheld,
    unrecorded: Collection[ResourceId] = (),
) -> Plan:
    container = container_of(pool.id)
    if not (sent := [each for each in wanted if (container, each.address.mark[1]) not in withheld]):
        return []
    if pool.busy:
        return [Wait("pool-busy", f"The pool {pool.id.short} waits for Azure to finish changing it.", 5)]
    # A machine's own reconcile records it. Without that, its address could not be traced once it is deleted.
    wakes = [Wake(each.machine) for each in sent if each.new and each.machine and each.machine in unrecorded]
    return [*([Record(lane="members", then=wakes)] if wakes else []), _step(pool, sent, installation)]


def _step(pool: Pool, changes: Sequence[AddressChange], installation: str) -> SetAddresses:
    container, add = container_of(pool.id), [change.new for change in changes if change.new]
    remove = {change.old: change.exempt for change in changes if change.old}
    # An IP can be in a pool only once. A direct read has shown which machine has it now, so replace the old
    # entry.
    remove |= {pool.by_ip[each.ip]: True for each in add if each.ip in pool.by_ip}
    staying = {each.mark[1] for each in add}
    edits = [
        Edit(container, new.mark[1], new.ip, made_by=None, source=x.machine, rules=x.rules, part=x.part(pool))
        for x in changes
        if (new := x.new)
    ]
    by_old = {change.old: change for change in changes}
    for old in (each for each in remove if each.mark[1] not in staying):
        made_by = installation if old.is_own(installation) else SOMEONE_ELSE
        edit = Edit(container, old.mark[1], None, made_by=made_by, exempt=remove[old])
        if change := by_old.get(old):
            edit = replace(edit, source=change.machine, stale=change.stale, part=change.part(pool))
        edits.append(edit)
    added, removed = {each.ip for each in add}, {each.ip for each in remove}
    by_verb = {"add": added - removed, "remove": removed - added, "rename": added & removed}
    said = "; ".join(f"{verb} {first_few(sorted(ips), 10)}" for verb, ips in by_verb.items() if ips)
    reason = f"Update the pool {pool.id.short} to hold the machines that match: {said}."
    names = frozenset(each.name.lower() for each in remove)
    machines = [change.machine for change in changes if change.machine]
    return SetAddresses(reason=reason, edits=edits, about=machines, pool=pool, add=add, remove=names)
