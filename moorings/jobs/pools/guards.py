"""Checks Azure's rules for joining a pool in advance, so that a refusal can name the cause and the remedy."""

from collections.abc import Iterable

from moorings.azure.models.balancers import Balancer, Pool
from moorings.azure.models.network import Nic, PublicIp
from moorings.core import ids, marks
from moorings.core.ids import ResourceId
from moorings.core.marks import Ownership
from moorings.engine.plan import Refusal
from moorings.jobs.pools.observe import ObservedMachine
from moorings.jobs.pools.versions import PoolVersion, configuration_for


def _cannot(machine: ResourceId, pool: Pool) -> str:
    return f"{machine.short} cannot join the pool {pool.id.short}"


def other_vnet(machine: ResourceId, nic: Nic, pool: Pool, vnet: ResourceId | None) -> Refusal | None:
    if vnet and nic.vnet and nic.vnet != vnet:
        return Refusal(
            "pool-other-vnet",
            f"{_cannot(machine, pool)}, which serves the VNet {vnet.short}, while the machine is in "
            f"{nic.vnet.short}. Narrow the match.",
        )
    return None


def contradicted(pool: ResourceId, version: PoolVersion) -> Refusal:
    return Refusal(
        "pool-mixed-versions",
        f"The pool {pool.short} serves an {version.of_frontend} frontend, and its rule says ipVersion: "
        f"{version.configured}, so no machine joins it. Remove ipVersion.",
    )


def other_version(machine: ResourceId, nic: Nic, pool: Pool, version: PoolVersion) -> Refusal | None:
    if configuration_for(nic, version.chosen) is None:
        return Refusal(
            "pool-no-address",
            f"{_cannot(machine, pool)}, which takes {version.chosen} addresses: NIC {nic.id.short} has none. "
            f"Give it an {version.chosen} configuration, or narrow the match.",
        )
    if version.members_differ and not version.own_member:
        return Refusal(
            "pool-mixed-versions",
            f"{_cannot(machine, pool)} with its {version.chosen} address: someone else has put "
            f"{version.of_members} members in it. Remove those, or use another pool.",
        )
    return None


def cannot_join_by_ip(seen: ObservedMachine, nic: Nic, pool: Pool, balancer: Balancer) -> Refusal | None:
    def refusal(code: str, why: str) -> Refusal:
        return Refusal(code, f"{_cannot(seen.id, pool)} by IP: {why}. Remove by: ip.")

    if pool.synced:
        return refusal("pool-mixed-kinds", "with syncMode: Automatic, it takes only NICs")
    if pool.nics:
        return refusal("pool-mixed-kinds", "it holds NICs")
    if balancer.sku == "Basic":
        return refusal("pool-mixed-skus", "a Basic balancer takes only NICs")
    return other_vnet(seen.id, nic, pool, seen.around.vnets.get(balancer.id))


def cannot_join_by_nic(
    seen: ObservedMachine, nic: Nic, pool: Pool, balancer: Balancer, staying: Iterable[ResourceId]
) -> Refusal | None:
    """`staying` are the other pools that the NIC will be in."""
    machine, around, mark = seen.id, seen.around, seen.nics[nic.id].own.key
    cannot = _cannot(machine, pool)
    if machine.is_a(ids.INSTANCE):
        return Refusal(
            "pool-uniform-instance",
            f"{cannot}: a Uniform instance's NIC follows its scale set. Use an IP-based pool (by: ip), "
            "or add the pool to the scale set.",
        )
    if pool.addresses and pool.id.is_a(ids.BALANCER_POOL):
        return Refusal("pool-mixed-kinds", f"{cannot} by NIC: it holds IP addresses. Remove by: nic.")
    if len(nic.tags) >= marks.MAX_TAGS and mark not in nic.tags:
        message = f"{cannot}: NIC {nic.id.short} has no room for the {mark} tag. Remove one."
        return Refusal("too-many-tags", message)
    if refusal := other_vnet(machine, nic, pool, around.vnets.get(balancer.id)):
        return refusal
    if pool.id.is_a(ids.GATEWAY_POOL):
        return None
    known = (around.balancers.get(each.parent) for each in staying if each.is_a(ids.BALANCER_POOL))
    others = [other for other in known if isinstance(other, Balancer) and other.id != balancer.id]
    with_a_sku: list[Balancer | PublicIp] = [*others, *around.public_ips]
    for other in with_a_sku:
        if (other.sku == "Basic") != (balancer.sku == "Basic"):
            return Refusal(
                "pool-mixed-skus",
                f"{cannot}, whose balancer is {balancer.sku}: the NIC already has {other.id.short}, which is "
                f"{other.sku}. Upgrade the Basic one.",
            )
    for rival in others:
        if bool(rival.vnet) == bool(balancer.vnet):
            kind = "internal" if rival.vnet else "public"
            return Refusal(
                "pool-second-balancer",
                f"{cannot}: it is behind the {kind} balancer {rival.id.short}, and Azure allows one of each "
                "kind. Use a pool of that balancer.",
            )
    return None


def too_many_pools(machine: ResourceId, pool: Pool, own: Ownership, joining: int) -> Refusal | None:
    if own.count + joining < marks.MOST_OWNED_NAMES:
        return None
    message = (
        f"the {own.mark} tag of a NIC can list only {marks.MOST_OWNED_NAMES} pools. Use by: ip for some."
    )
    return Refusal("too-many-pools", f"{_cannot(machine, pool)}: {message}")
