"""Reads a machine or an IP-based pool."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from moorings.azure.models.balancers import BackendAddress, Balancer, Pool, machine_digest
from moorings.azure.models.compute import Machine
from moorings.azure.models.network import Nic, PublicIp, nic_model
from moorings.core import ids
from moorings.core.errors import Denied, Rejected, Trouble
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.pools.admission import Admission
from moorings.jobs.pools.config import PoolRules
from moorings.jobs.pools.joined import ObservedNic
from moorings.jobs.pools.members import KnownMachine, Standing, address_for, differ
from moorings.jobs.pools.reader import Reader
from moorings.jobs.pools.strays import trace
from moorings.jobs.pools.versions import PoolVersion, is_dual_stack
from moorings.kubernetes.nodes import Nodes
from moorings.machines.state import keys_of, serving_nic


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    """The balancers that a plan involves, and what else Azure's rules for joining them depend on."""

    balancers: Mapping[ResourceId, Balancer | Trouble | None]
    vnets: Mapping[ResourceId, ResourceId | None] = field(default_factory=dict)
    """The VNet of each balancer that is tied to one."""
    public_ips: tuple[PublicIp, ...] = ()

    def pool(self, pool_id: ResourceId) -> Pool | None:
        balancer = self.balancers.get(pool_id.parent)
        return balancer.pool(pool_id) if isinstance(balancer, Balancer) else None


@dataclass(frozen=True, kw_only=True)
class ObservedMachine:
    id: ResourceId
    now: float
    machine: Machine | None
    nodes: Nodes | Trouble
    alone: bool
    known: KnownMachine
    """If the journal has none, an empty one with no version."""
    standings: Mapping[ResourceId, Standing]
    """In each pool that has rules."""
    nics: Mapping[ResourceId, ObservedNic]
    serving: Nic | None
    versions: Mapping[ResourceId, PoolVersion | Trouble]
    """Of the pools that it is to join, or may have joined with the wrong address. `Trouble` also stands for a
    balancer that cannot be read."""
    around: Surroundings
    to_drain_or_restore: tuple[Pool, ...]
    drained_by_others: frozenset[str]
    """Of the NICs and IPs that it was drained as, those that are now another draining machine's."""
    down_by_others: tuple[ResourceId, ...]
    """The pools in which its admin state is Down, although Moorings is not known to have set that."""

    @property
    def keys(self) -> set[str]:
        return keys_of([each.nic for each in self.nics.values()])


@dataclass(frozen=True, kw_only=True)
class ObservedPool:
    pool: Pool
    version: PoolVersion
    vnet: ResourceId | None
    machines: Mapping[ResourceId, tuple[Standing, Nic | None]]
    """The machines whose address may have to change, each with the NIC that it is known by."""
    unrecorded: frozenset[ResourceId]
    """Those of `machines` that have no entry in the journal."""
    strays: Mapping[BackendAddress, bool]
    """This installation's addresses that belong to no machine of the scope, and whether theirs is gone."""


def _vnet_of(balancer: Balancer, view: View) -> ResourceId | None:
    """The VNet that the balancer serves. Azure ties a public balancer to the VNet of its first member."""
    for pool in balancer.pools:
        of_addresses = (each.vnet for each in pool.addresses if each.vnet)
        if known := balancer.vnet or pool.vnet or next(of_addresses, None):
            return known
    member = next((nic for pool in balancer.pools for nic in pool.nics), None)
    try:
        nic = view.read(nic_model(member), member) if member else None
    except Trouble:
        return None  # Someone else's NIC may be out of reach; Azure then gives the verdict.
    return nic.vnet if nic else None


def _version_of(pool_id: ResourceId, reader: Reader, dual_stack: bool = False) -> PoolVersion:
    """Finds the pool's IP version.

    It reads another member's NIC only for a `dual_stack` machine, to save a request.
    """
    view, installation = reader.view, reader.config.installation

    def read() -> PoolVersion:
        if isinstance(balancer := reader.balancer(pool_id), Trouble):
            raise balancer
        # An Application Gateway reaches its pools over IPv4, whatever its frontends are.
        if not (balancer and (pool := balancer.pool(pool_id))) or pool_id.is_a(ids.GATEWAY_POOL):
            return PoolVersion()
        frontend = balancer.frontends.get(pool_id)
        of_frontend = reader.balancers.version_of(frontend, view) if frontend else ""
        version = PoolVersion(
            configured=reader.config.rules_by_pool[pool_id].ip_version,
            of_frontend=of_frontend,
            frontend_unread=bool(frontend and not of_frontend),
        )
        # Moorings can replace all of its own addresses in one write. So they decide the version only if
        # neither the frontend nor the configuration does.
        binding = (
            each for each in pool.one_of_each_owner if not (version.stated and each.is_own(installation))
        )
        if address := next(binding, None):
            return replace(version, of_members=address.version)
        return _with_nic_member(version, pool, installation, view) if dual_stack else version

    return view.once((PoolVersion, pool_id, dual_stack), read)


def _with_nic_member(version: PoolVersion, pool: Pool, installation: str, view: View) -> PoolVersion:
    # All members have the same version, so one is enough. Try the last too, since the first may have left
    # after the balancer was cached.
    for member in (*pool.nics[:1], *pool.nics[-1:]):
        # Someone else's NIC may be out of reach; Azure then gives the verdict.
        with suppress(Rejected):
            nic = view.read(nic_model(member), member)
            if nic and (joined := next((each for each in nic.configurations if pool.id in each.pools), None)):
                is_own = pool.id.key in ObservedNic.of(nic, installation, view).own and not nic.tags.ignored
                return replace(version, of_members=joined.version, own_member=nic if is_own else None)
    return version


def _versions(
    wanted: Iterable[ResourceId], nic: Nic, reader: Reader
) -> dict[ResourceId, PoolVersion | Trouble]:
    versions: dict[ResourceId, PoolVersion | Trouble] = {}
    dual_stack = is_dual_stack(nic)
    for pool in wanted:
        joining = pool not in nic.pools
        may_be_wrong = dual_stack or reader.config.rules_by_pool[pool].ip_version == "IPv6"
        if joining or (may_be_wrong and pool.is_a(ids.BALANCER_POOL)):
            try:
                versions[pool] = _version_of(pool, reader, dual_stack and joining)
            except Trouble as trouble:
                versions[pool] = trouble
    return versions


def observe_machine(resource: ResourceId, reader: Reader) -> ObservedMachine:
    view, rules = reader.view, reader.config.rules_by_pool
    known = view.entry(KnownMachine, resource.key) or KnownMachine(machine=resource, nics=(), pools=())
    machine = view.machine(resource)
    standings = {pool: Admission(pool, reader).standing(machine) for pool in rules}
    wanted = [pool for pool, each in standings.items() if each.action == "in"]
    down = {*(pool for pool, each in standings.items() if each.action == "down"), *known.drained}
    # Even a machine that never joined a pool may have been handed a NIC that is in one.
    nics = view.nics_of(machine) if machine else {}
    serving = serving_nic(machine, nics) if machine else None
    joining = [pool for pool in wanted if serving and pool not in serving.pools]
    # The balancer of a pool that bars it has been read anyway, and shows what a fresh journal does not.
    leaving = [
        pool
        for pool, each in standings.items()
        if each.is_barred or (not each.rules and _may_hold_address(pool, rules[pool], known, machine))
    ]
    balancers = {pool.parent: reader.balancer(pool) for pool in (*joining, *leaving)}
    return ObservedMachine(
        id=resource,
        now=view.now,
        machine=machine,
        nodes=reader.nodes,
        alone=view.direct,
        known=known,
        standings=standings,
        to_drain_or_restore=tuple(_readable(sorted(down), reader)),
        drained_by_others=_drained_by_others(known, nics.values(), view),
        down_by_others=tuple(x for x in wanted if x not in down and _is_down(nics.values(), x, reader)),
        nics={each: ObservedNic.of(nic, reader.config.installation, view) for each, nic in nics.items()},
        serving=serving,
        versions=_versions(wanted, serving, reader) if serving else {},
        around=_surroundings(balancers, joining, resource, serving, reader),
    )


def _readable(pools: Iterable[ResourceId], reader: Reader) -> Iterator[Pool]:
    """The right to a pool may have gone with its rule."""
    for pool in pools:
        with suppress(*([] if pool in reader.config.rules_by_pool else [Denied])):
            yield from filter(None, [reader.view.read(Pool, pool)])


def _drained_by_others(known: KnownMachine, nics: Collection[Nic], view: View) -> frozenset[str]:
    if not (known.drained_as and (former := frozenset(known.drained_as) - keys_of(nics))):
        return frozenset()
    others = (each for each in view.hints(KnownMachine).values() if each.machine != known.machine)
    heirs = filter(None, (view.machine(x.machine) for x in others if not former.isdisjoint(x.drained_as)))
    return former & keys_of([nic for x in heirs if x.tags.draining for nic in view.nics_of(x).values()])


def _is_down(nics: Collection[Nic], pool_id: ResourceId, reader: Reader) -> bool:
    """An event is spared the read. The balancer may be a cached one, so the pool itself has the last word."""

    def is_down_in(pool: Pool | None) -> bool:
        return bool(pool and pool.down and pool.down & keys_of(nics))

    if reader.view.for_an_event or not pool_id.is_a(ids.BALANCER_POOL):
        return False
    return is_down_in(reader.pool(pool_id)) and is_down_in(reader.view.read(Pool, pool_id))


def _may_hold_address(
    pool: ResourceId, rules: PoolRules, known: KnownMachine, machine: Machine | None
) -> bool:
    if known.pools or known.nics:
        return pool in known.pools
    # An empty entry that is stored is that of a machine that is leaving, whose address may not have gone yet.
    is_leaving = known.version is not None or machine is None
    return is_leaving and pool.is_a(ids.BALANCER_POOL) and all(x.by != "nic" for x in rules.by_name.values())


def _surroundings(
    balancers: dict[ResourceId, Balancer | Trouble | None],
    joining: Iterable[ResourceId],
    machine: ResourceId,
    serving: Nic | None,
    reader: Reader,
) -> Surroundings:
    view, pools = reader.view, filter(None, map(reader.pool, joining))
    new = [pool.id.parent for pool in pools if not pool.own_address(machine, reader.config.installation)]
    if not (serving and new):
        return Surroundings(balancers=balancers)
    balancers |= {
        pool.parent: reader.balancer(pool) for pool in serving.pools if pool.is_a(ids.BALANCER_POOL)
    }
    vnets = {x: _vnet_of(balancer, view) for x in new if isinstance(balancer := balancers[x], Balancer)}
    public_ips = (view.read(PublicIp, each.public_ip) for each in serving.configurations if each.public_ip)
    return Surroundings(balancers=balancers, vnets=vnets, public_ips=tuple(filter(None, public_ips)))


def observe_pool(pool: Pool, reader: Reader) -> ObservedPool:
    """Reads an IP-based pool.

    Listings show which machines' addresses seem wrong, and only those are read directly. For an event the
    journal shows it, because the machine's own reconcile has come first.
    """
    view, scopes, installation = reader.view, reader.config.scopes, reader.config.installation
    listed = view.by_page()
    by_page, rules = replace(reader, view=listed), reader.config.rules_by_pool[pool.id]
    version = PoolVersion() if rules.are_retired else _version_of(pool.id, reader)
    entries = listed.entries(KnownMachine)
    if view.for_an_event:
        known = {x.machine for x in entries.values() if not x.agrees_with(pool, version.chosen, installation)}
    else:
        # A listing can lag. Treat a machine as existing if the VM list, a NIC or the journal names it.
        known = {machine.id for machine in listed.machines(scopes)} | {x.machine for x in entries.values()}
        known |= {nic.vm for nic in listed.listed(Nic, scopes) if nic.vm}
    in_scope = sorted(machine for machine in known if machine.within(scopes))

    def read(machine_id: ResourceId, source: Reader) -> tuple[Standing, Nic | None]:
        machine = source.view.machine(machine_id)
        standing = Admission(pool.id, source).standing(machine)
        matters = standing.rules or pool.own_address(machine_id, installation)
        return standing, serving_nic(machine, source.view.nics_of(machine)) if machine and matters else None

    def seems_wrong(machine_id: ResourceId) -> bool:
        standing, nic = read(machine_id, by_page)
        has, entry = pool.own_address(machine_id, installation), entries.get(machine_id.key)
        # The journal entry came from a direct read of the machine, and may be newer than the listing.
        if entry and (pool.id in entry.pools) != (has is not None):
            return True
        if standing.action == "in":
            return differ(has, address_for(machine_id, nic, pool, version.chosen, installation))
        return bool(has) and (standing.action == "out" or not standing.is_barred)

    machines = {}
    for machine in in_scope:
        # A machine that may not be read keeps what it has. Its own reconcile reports that.
        with suppress(Rejected):
            if view.for_an_event or seems_wrong(machine):
                machines[machine] = read(machine, reader)
    balancer = view.read(Balancer, pool.id.parent) if machines else None
    accounted_for = set(map(machine_digest, in_scope))
    strays = [each for each in pool.own_addresses(installation) if each.mark[1] not in accounted_for]
    return ObservedPool(
        pool=pool,
        version=version,
        vnet=_vnet_of(balancer, view) if balancer else None,
        machines=machines,
        unrecorded=frozenset(each for each in machines if each.key not in entries),
        # If a listing failed, a stray's machine may be in it. Treat no address as a stray then.
        strays={} if listed.failed_listings or view.for_an_event else trace(strays, scopes, view),
    )
