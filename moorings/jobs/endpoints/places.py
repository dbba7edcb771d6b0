"""The configured targets, each with the rules that publish to it."""

from dataclasses import dataclass, field

from moorings.azure.connection import Connection
from moorings.config import Config
from moorings.config.endpoints import ConfigMapTarget, DnsTarget, EndpointRule, TargetConfig, VaultTarget
from moorings.ids import ResourceId
from moorings.jobs.endpoints.targets.base import Target
from moorings.jobs.endpoints.targets.config_map import ConfigMap
from moorings.jobs.endpoints.targets.dns import Zone
from moorings.jobs.endpoints.targets.vault import Vault
from moorings.kubernetes.cluster import Cluster


@dataclass(frozen=True)
class Use:
    rule: EndpointRule
    config: TargetConfig
    via_zone_group: ResourceId | None = None
    """The zone that the endpoint's own zone group must name."""


@dataclass(eq=False)
class Place:
    target: Target
    uses: list[Use] = field(default_factory=list)
    """Those that are not retired. With none, all that Moorings published here is withdrawn."""


def places_of(config: Config, connection: Connection, cluster: Cluster) -> list[Place]:
    places: dict[object, Place] = {}

    def add(key: object, target: Target, use: Use) -> None:
        place = places.setdefault(key, Place(target))
        if not (use.rule.retired or use.config.retired):
            place.uses.append(use)

    for rule in config.endpoints:
        for each in rule.publish:
            match each:
                case VaultTarget():
                    add(each.key_vault.lower(), Vault(connection, each.key_vault.lower()), Use(rule, each))
                case ConfigMapTarget():
                    add(each.config_map, ConfigMap(cluster, each.config_map), Use(rule, each))
                case DnsTarget():
                    for zone in each.zones(config.subscription):
                        use = Use(rule, each, zone if each.zone_group else None)
                        add((zone, "A"), Zone(connection, zone, "A"), use)
                        add((zone, "AAAA"), Zone(connection, zone, "AAAA"), use)
    return list(places.values())
