"""What this job watches, and the rights that it needs."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from moorings.core.ids import ResourceId
from moorings.engine.spec import ENDPOINT_CHANGES, MACHINE_CHANGES, POWER_CHANGES, Grants, Spec, VaultName
from moorings.jobs.endpoints.config import DnsTarget, EndpointsSettings, is_active

if TYPE_CHECKING:
    from moorings.azure.models.compute import Machine


class EndpointsSpec(Spec[EndpointsSettings]):
    name = "endpoints"
    settings = EndpointsSettings
    sections = ("endpoints", "machines")
    winds_up = True

    def is_on(self, config: EndpointsSettings) -> bool:
        return bool(config.publishing_rules)

    def watches(self, config: EndpointsSettings) -> Iterable[str]:
        return (
            *(ENDPOINT_CHANGES if config.endpoints else ()),
            *(MACHINE_CHANGES if config.machines else ()),
            *(POWER_CHANGES if any(rule.shared_targets for rule in config.machines) else ()),
        )

    def concerns(self, config: EndpointsSettings, resource: ResourceId) -> bool:
        return any(rule.concerns(resource) for rule in config.publishing_rules)

    def follows_nodes(self, config: EndpointsSettings) -> bool:
        return any(rule.match.needs_node and is_active(rule) for rule in config.machines)

    def cached_for(self, config: EndpointsSettings, machine: "Machine") -> float:
        rules = (x for x in config.machines if x.match.needs_node or x.match.holds(machine))
        return max(
            (x.ttl for rule in rules for x in rule.shared_targets if isinstance(x, DnsTarget)), default=0
        )

    def named_resources(self, config: EndpointsSettings) -> Iterable[ResourceId]:
        return config.zones | config.hubs

    def grants(self, config: EndpointsSettings, network: Sequence[ResourceId]) -> Grants:
        return {
            "endpoints": config.scopes if config.endpoints else (),
            "machines": config.reach if config.machines else (),
            "machine-public-ips": network
            if any(rule.address == "public" for rule in config.machines)
            else (),
            "vault": map(VaultName, config.vaults),
            "hub": config.hubs,
            "zone": config.zones | config.hubs,
        }


SPEC = EndpointsSpec()
