"""Lists who is in each pool, and by which rules, for the engine's limits on removals."""

from collections.abc import Iterator

from moorings.azure.models.balancers import BackendAddress, machine_digest
from moorings.azure.models.network import Nic
from moorings.core import ids
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Member
from moorings.engine.nodes import has_lost_its_node
from moorings.jobs.pools.joined import Joined, ownership_of
from moorings.jobs.pools.members import container_of, standing_by
from moorings.jobs.pools.reader import Reader


def list_members(reader: Reader) -> Iterator[Member | Trouble]:
    config, nodes, view, rules = reader.config, reader.nodes, reader.view, reader.config.rules_by_pool
    by_digest = {machine_digest(each.id): each.id for each in view.machines(config.scopes)}
    listed, joined = view.listed(Nic, config.reach), view.entries(Joined)

    def own(
        pool: ResourceId, key: str, source: ResourceId | None, is_fixed: bool = False
    ) -> Iterator[Member]:
        """A member with no known `source` is left to the pool's own plan."""
        if is_fixed or not (source and source.within(config.scopes)):
            yield Member(container_of(pool), key, source, None)
            return
        standing = standing_by(rules[pool], view.machine(source), nodes)
        if not (standing.action == "out" and standing.on_purpose):
            wanting = None if standing.action == "as-it-is" else standing.rules
            is_nodeless = rules[pool].need_node and has_lost_its_node(source, nodes)
            yield Member(container_of(pool), key, source, wanting, lost_its_node=is_nodeless)

    def by_nic(pool: ResourceId, nic_id: ResourceId) -> Iterator[Member]:
        is_ours = nic_id.is_a(ids.NIC) and nic_id.within(config.reach)
        nic = view.read(Nic, nic_id) if is_ours else None
        if nic and nic.vm and pool.key in ownership_of(nic, joined.get(nic_id.key), config.installation):
            yield from own(pool, nic_id.key, nic.vm, nic.tags.ignored) if pool in nic.pools else ()
        elif not is_ours or (nic and nic.vm and pool in nic.pools):
            yield Member(container_of(pool), nic_id.key, None, None, is_own=False)

    def by_address(pool: ResourceId, address: BackendAddress) -> Iterator[Member]:
        if address.is_own(config.installation):
            yield from own(pool, address.mark[1], by_digest.get(address.mark[1]))
        else:
            yield Member(container_of(pool), address.ip, None, None, is_own=False)

    for pool in rules:
        balancer, found = reader.balancer(pool), reader.pool(pool)
        # Either the listing or the balancer may lack a NIC that the other has.
        nics = {*(nic.id for nic in listed if pool in nic.pools), *(found.nics if found else ())}
        yield from [balancer] if isinstance(balancer, Trouble) else []
        for members in (
            *(by_nic(pool, each) for each in sorted(nics)),
            *(by_address(pool, each) for each in (found.addresses if found else ())),
        ):
            try:
                yield from members
            except Trouble as trouble:
                yield trouble
