"""Who belongs in a pool, and under what NIC or address."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from moorings.azure.models.balancers import BackendAddress, Pool, address_name
from moorings.azure.models.compute import Machine
from moorings.azure.models.network import Nic
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Container
from moorings.engine.nodes import selects
from moorings.engine.plan import Verdict
from moorings.jobs.pools.config import PoolRule, PoolRules
from moorings.jobs.pools.versions import configuration_for
from moorings.journal import Entry
from moorings.kubernetes.nodes import EXCLUDE_FROM_BALANCERS, Node, Nodes, node_of


@dataclass(frozen=True, kw_only=True)
class KnownMachine(Entry):
    """The NICs and pools that a machine had, so that they can be cleaned up as soon as it is deleted.

    If this entry is lost, the next sweep finds them.
    """

    kind: ClassVar[str] = "pool-member"
    machine: ResourceId
    nics: tuple[ResourceId, ...]
    pools: tuple[ResourceId, ...]
    """The IP-based pools that it is in."""
    ips: tuple[str, ...] = ()
    """If it is in any, those of the NIC that it is known by."""
    drained: tuple[ResourceId, ...] = ()
    """The pools in which Moorings has set its admin state to Down."""
    drained_as: tuple[str, ...] = ()
    """Its NICs and IPs in those. Their admin state outlives the machine, and would keep its successor out."""
    drain_may_land_until: float = 0
    """A stalled worker's write can arrive minutes late. 0 once the admin state has been seen."""

    @property
    def key(self) -> str:
        return self.machine.key

    def agrees_with(self, pool: Pool, version: str, installation: str) -> bool:
        if (has := pool.own_address(self.machine, installation)) is None:
            return pool.id not in self.pools
        is_named_so = has.name.lower() == address_name(self.machine, installation).lower()
        return pool.id in self.pools and has.ip in self.ips and has.version == version and is_named_so


class Standing(NamedTuple):
    """What is to become of one machine in one pool."""

    action: Literal["in", "out", "as-it-is", "down"]
    """`down` keeps it in the pool, and so keeps its connections and its way out, but sends it no new ones."""
    verdict: Verdict | None = None
    rules: Sequence[str] = ()
    """The names of the rules that want it."""
    on_purpose: bool = False
    """Whether leaving is exempt from holds: it is gone or barred, or was there by a rule that is retired."""

    @property
    def is_barred(self) -> bool:
        """Whether the rules want it, and yet it should get no traffic now."""
        return bool(self.rules) and self.action != "in"


def wants(rule: PoolRule, machine: Machine, nodes: Nodes | Trouble) -> bool | None:
    """None means that nothing should change: the machine is ignored, or its node cannot be told now."""
    if machine.deleting:
        return False
    if machine.tags.ignored:
        return None
    if rule.retired or not rule.match:
        return False
    return selects(rule.match, machine, nodes) and not excluded_node(rule, machine, nodes)


def excluded_node(rule: PoolRule, machine: Machine, nodes: Nodes | Trouble) -> Node | None:
    """The machine's node, if the rule selects by node and a label keeps that one out of balancers."""
    node = node_of(machine.id, nodes) if rule.needs_node else None
    if isinstance(node, Node) and node.labels.get(EXCLUDE_FROM_BALANCERS, "false").lower() != "false":
        return node
    return None


def standing_by(rules: PoolRules, machine: Machine | None, nodes: Nodes | Trouble) -> Standing:
    """By the rules alone. `Admission` may yet bar a machine that they want."""
    if machine is None or machine.deleting:
        return Standing("out", on_purpose=True)
    answers = {name: wants(rule, machine, nodes) for name, rule in rules.by_name.items()}
    retired = (rule.match for rule in rules.by_name.values() if rule.retired and rule.match)
    on_purpose = rules.are_retired or any(selects(match, machine, nodes) for match in retired)
    if wanting := [name for name, answer in answers.items() if answer]:
        return Standing("in", rules=wanting, on_purpose=on_purpose)
    return Standing("as-it-is" if None in answers.values() else "out", on_purpose=on_purpose)


def joins_by_ip(rules: PoolRules, pool: Pool) -> bool:
    return rules.by == "ip" or (rules.by == "auto" and pool.is_ip_based)


def container_of(pool: ResourceId) -> Container:
    return Container(pool.key, f"members that it keeps in the pool {pool.short}", carries_traffic=True)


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
