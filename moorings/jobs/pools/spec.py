"""What this job watches, and the rights that it needs."""

from collections.abc import Iterable, Sequence

from moorings.core.ids import ResourceId
from moorings.engine.spec import MACHINE_CHANGES, POWER_CHANGES, Grants, Spec
from moorings.jobs.pools.config import PoolsSettings
from moorings.kubernetes.nodes import EXCLUDE_FROM_BALANCERS, NodeKeys


class PoolsSpec(Spec[PoolsSettings]):
    name = "pools"
    settings = PoolsSettings
    winds_up = True

    def watches(self, config: PoolsSettings) -> Iterable[str]:
        return (*MACHINE_CHANGES, *POWER_CHANGES)

    def concerns(self, config: PoolsSettings, resource: ResourceId) -> bool:
        return any(rule.concerns(resource) for rule in config.pools)

    def follows_nodes(self, config: PoolsSettings) -> bool:
        return any(rule.needs_node for rule in config.pools)

    def node_keys(self, config: PoolsSettings) -> NodeKeys:
        return NodeKeys(labels=frozenset([EXCLUDE_FROM_BALANCERS] if self.follows_nodes(config) else ()))

    def named_resources(self, config: PoolsSettings) -> Iterable[ResourceId]:
        return [rule.pool for rule in config.pools]

    def grants(self, config: PoolsSettings, network: Sequence[ResourceId]) -> Grants:
        balancers = [rule.pool.parent for rule in config.pools]
        return {"pools": config.reach, "balancer": balancers, "network": network}


SPEC = PoolsSpec()
