"""Which role goes on which scope, for one configuration."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from moorings.config import Config
from moorings.config.endpoints import DnsTarget
from moorings.ids import ResourceId, outermost
from moorings.rights.lookup import Named
from moorings.rights.roles import ROLES, Role, arm_guid


@dataclass(frozen=True, order=True)
class Grant:
    role: Role
    scope: ResourceId

    def definition_id(self, installation: str) -> str:
        return self.role.definition_id(self.scope.subscription, installation)

    def assignment_name(self, principal: str, installation: str) -> str:
        return arm_guid(self.scope.key, principal, self.definition_id(installation))


def zones_of(config: Config) -> set[ResourceId]:
    targets = (each for rule in config.endpoints for each in rule.publish if isinstance(each, DnsTarget))
    return {zone for target in targets for zone in target.zones(config.subscription)}


def grants_for(config: Config, named: Named, network_groups: Sequence[ResourceId] = ()) -> list[Grant]:
    """`network_groups` hold what the NICs in the scope refer to: subnets, NSGs, public IPs, other pools."""
    nics, around = config.nics, [*config.reach, *network_groups]
    zones, balancers = zones_of(config), [rule.pool.parent for rule in config.pools]
    audited = [net.group_id for rule in config.audit or () if (net := rule.subnet_id(config.subscription))]
    scopes: dict[str, Iterable[ResourceId]] = {
        "nics": config.scopes if nics else (),
        "stable-nics": config.nic_scopes,
        "nic-cleanup": [
            *(config.reach if nics and nics.displaced == "delete" else ()),
            *(config.nic_scopes if nics and nics.reclaim is not None else ()),
        ],
        "tags": config.scopes if config.tags else (),
        "pools": config.reach if config.pools else (),
        "balancer": balancers,
        "network": around if nics or config.pools else (),
        "endpoints": config.scopes if config.endpoints else (),
        "vault": named.vaults,
        "zone": zones,
        "audit": [*around, *audited, *balancers, *zones] if config.audit is not None else (),
        "cluster": [config.aks_cluster] if config.aks_cluster else (),
        "outcomes": [named.topic] if named.topic else (),
    }
    grants = [Grant(ROLES[role], scope) for role, its in scopes.items() for scope in outermost(its)]
    subscriptions = {ResourceId(f"/subscriptions/{grant.scope.subscription}") for grant in grants}
    return [*grants, *(Grant(ROLES["subscription"], each) for each in sorted(subscriptions))]
