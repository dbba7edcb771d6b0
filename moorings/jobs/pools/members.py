"""Who belongs in a pool, and under what NIC or address."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from moorings.azure.models.balancers import BackendAddress, Pool, address_name
from moorings.azure.models.compute import Machine
from moorings.azure.models.network import Nic
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Container
from moorings.jobs.pools.config import PoolRule
from moorings.jobs.pools.versions import configuration_for
from moorings.journal import Entry
from moorings.kubernetes.nodes import EXCLUDE_FROM_BALANCERS, Node, Nodes

Rules = Mapping[ResourceId, Sequence[PoolRule]]
"""By pool."""


@dataclass(frozen=True, kw_only=True)
class Member(Entry):
    """The NICs and pools that a machine had, so that they can be cleaned up as soon as it is deleted.

    If this entry is lost, the next sweep finds them.
    """

    kind: ClassVar[str] = "pool-member"
    machine: ResourceId
    nics: tuple[ResourceId, ...]
    pools: tuple[ResourceId, ...]
    """The IP-based pools that it is in."""

    @property
    def key(self) -> str:
        return self.machine.key


def belongs(machine: Machine | None, rules: Sequence[PoolRule], nodes: Nodes | Trouble) -> bool | None:
    """Whether the machine belongs in the pool.

    None means that nothing should change: the machine is ignored, or the answer depends on a cluster that
    cannot be reached.
    """
    if machine is None or is_gone(machine):
        return False
    if machine.tags.ignored:
        return None
    matches = [rule.match for rule in rules if rule.match and not rule.retired]
    node = nodes.by_machine.get(machine.id) if isinstance(nodes, Nodes) else None
    unreachable = isinstance(nodes, Trouble)
    by_node = not unreachable and not (node and is_excluded(node))
    for match in matches:
        if (by_node or not match.needs_node) and match.holds(machine.id, machine.tags, node):
            return True
    return None if unreachable and any(match.needs_node for match in matches) else False


def is_excluded(node: Node) -> bool:
    return node.labels.get(EXCLUDE_FROM_BALANCERS, "false").lower() != "false"


def joins_by_ip(rules: Sequence[PoolRule], pool: Pool) -> bool:
    chosen = next((rule.by for rule in rules if rule.by != "auto"), "auto")
    return chosen == "ip" or (chosen == "auto" and bool(pool.addresses or pool.vnet))


def is_retired(rules: Sequence[PoolRule]) -> bool:
    return all(rule.retired for rule in rules)


def is_gone(machine: Machine | None) -> bool:
    return machine is None or machine.deleting


def container_of(pool: ResourceId) -> Container:
    return Container(pool.key, f"members that it keeps in the pool {pool.short}")


def address_for(
    machine: ResourceId, nic: Nic | None, pool: Pool, version: str, installation: str
) -> BackendAddress | None:
    """The pool address that the machine should have.

    None if its NIC has no such IP, or someone else has added that IP.
    """
    configuration = configuration_for(nic, version) if nic else None
    if not (nic and configuration and configuration.ip):
        return None
    if (there := pool.by_ip.get(configuration.ip)) and not there.is_own(installation):
        return None
    return BackendAddress(
        address_name(machine, installation), configuration.ip, None if pool.vnet else nic.vnet
    )


def differ(has: BackendAddress | None, wanted: BackendAddress | None) -> bool:
    return (has and (has.name.lower(), has.ip)) != (wanted and (wanted.name.lower(), wanted.ip))
