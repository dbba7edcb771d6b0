"""Nodes, and the machines behind them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from sys import intern

from moorings.core import ids
from moorings.core.errors import Rejected, Trouble
from moorings.core.ids import ResourceId
from moorings.core.wording import first_few

EXCLUDE_FROM_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers"
OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
_SCHEME = "azure://"


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    provider_id: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    created: str = ""
    out_of_service: bool = False
    not_ready_since: float | None = None


@dataclass(frozen=True)
class NodeKeys:
    """Names or globs of labels and annotations."""

    labels: frozenset[str] = frozenset()
    annotations: frozenset[str] = frozenset()


EVERY_KEY = NodeKeys(frozenset("*"), frozenset("*"))


def only(found: Mapping[str, str] | None, globs: frozenset[str]) -> dict[str, str]:
    """The labels or annotations whose keys match one of the globs."""
    # Intern the keys to save memory, because thousands of nodes have the same few.
    return {intern(key): value for key, value in (found or {}).items() if _is_among(key, globs)}


@lru_cache(maxsize=1024)
def _is_among(key: str, globs: frozenset[str]) -> bool:
    return any(fnmatchcase(key, glob) for glob in globs)


class Disputed(Rejected):
    """Several nodes give one machine as their providerID. A node may give any, so none is believed."""

    outcome_code = "node-disputed"


@dataclass(frozen=True)
class Nodes:
    by_machine: Mapping[ResourceId, Node]
    skipped: Mapping[str, str]
    """For each node that has no Azure machine, by its name, the reason."""
    listed_at: float = 0
    """When the listing began. Every node is at least this recent."""
    disputed: Mapping[ResourceId, tuple[str, ...]] = field(default_factory=dict)
    """The machines that several nodes claim, with those nodes' names."""

    @classmethod
    def of(cls, nodes: Iterable[Node], listed_at: float) -> "Nodes":
        by_machine: dict[ResourceId, Node] = {}
        disputed: dict[ResourceId, tuple[str, ...]] = {}
        skipped = {}
        for node in sorted(nodes, key=lambda each: (each.created, each.name)):
            try:
                machine = machine_of(node.provider_id)
            except ValueError as error:
                skipped[node.name] = str(error)
                continue
            if (first := by_machine.setdefault(machine, node)) is not node:
                disputed[machine] = (*disputed.get(machine, [first.name]), node.name)
        return cls(by_machine, skipped, listed_at, disputed)


def node_of(machine: ResourceId, nodes: Nodes | Trouble) -> Node | Trouble | None:
    """The machine's node, or why that cannot be told now. None if it has no node."""
    if isinstance(nodes, Trouble):
        return nodes
    if nodes.disputed and machine in nodes.disputed:
        return Disputed(
            f"The nodes {first_few(nodes.disputed[machine], 5)} all give {machine.short} as their "
            "providerID, so whatever follows its node is left as it is. Delete the nodes that are stale or "
            "false."
        )
    return nodes.by_machine.get(machine)


# A watch builds `Nodes` again after each change. Kubernetes supports 5,000 nodes.
@lru_cache(maxsize=16384)
def machine_of(provider_id: str) -> ResourceId:
    """A standalone or Flexible scale set VM, or a Uniform scale set instance."""
    if not provider_id:
        raise ValueError("it has no providerID")
    if not provider_id.lower().startswith(_SCHEME):
        raise ValueError(f"its providerID {provider_id[:200]!r} is not Azure's")
    try:
        machine = ResourceId.parse("/" + provider_id[len(_SCHEME) :].lstrip("/"))
    except ValueError:
        raise ValueError(f"its providerID {provider_id[:200]!r} is malformed") from None
    if not machine.is_a(ids.VM, ids.INSTANCE):
        raise ValueError(f"its providerID {provider_id[:200]!r} names no VM or scale set instance")
    return machine
