"""What `moorings explain` says about publishing."""

from collections.abc import Iterator

from moorings.azure.models.network import Endpoint
from moorings.core import ids
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.explanation import Detail, Held, Remark, RuleCheck
from moorings.engine.mismatches import check_rule
from moorings.engine.nodes import selects
from moorings.engine.view import View
from moorings.jobs.endpoints.config import (
    ConfigMapTarget,
    DnsTarget,
    EndpointsSettings,
    PrivateLinkTarget,
    Rule,
    TargetConfig,
    VaultTarget,
    is_active,
)
from moorings.jobs.endpoints.observe import Observer
from moorings.jobs.endpoints.observed import ObservedSource
from moorings.kubernetes.nodes import Nodes


def explain(
    resource: ResourceId, config: EndpointsSettings, observer: Observer, nodes: Nodes | Trouble, view: View
) -> Iterator[Remark]:
    if resource.is_a(ids.SCALE_SET):
        yield Detail("Rules are matched against a scale set's machines. Explain one of those.")
        return
    is_endpoint = resource.is_a(ids.ENDPOINT)
    found = view.read(Endpoint, resource) if is_endpoint else view.machine(resource)
    rules: tuple[Rule, ...] = config.endpoints if is_endpoint else config.machines
    for number, rule in enumerate(rules):
        name = f"{'endpoints' if is_endpoint else 'machines'}[{number}]"
        targets = [each for each in rule.publish if not each.retired] or rule.publish
        purpose = f"publish to {', '.join(map(_place, targets))}"
        if not is_active(rule):
            yield RuleCheck(name, purpose, False, ["the rule is retired"])
        elif found:
            matches = selects(rule.match, found, nodes)
            yield from check_rule(name, purpose, matches, rule.match, found, nodes)
    yield from _entries(observer.observe(resource, view))


def _place(target: TargetConfig) -> str:
    match target:
        case VaultTarget():
            return f"the vault {target.key_vault}"
        case DnsTarget():
            return f"the zone {target.dns_zone}" if target.dns_zone else "the zones of its zone group"
        case PrivateLinkTarget():
            return f"the privatelink zones in {target.private_link_zones}"
        case ConfigMapTarget():
            return f"the ConfigMap {target.config_map}"


def _entries(seen: ObservedSource) -> Iterator[Remark]:
    source, installation = seen.owner.source, seen.owner.installation
    for here in seen.destinations:
        target = here.destination.target
        for key, entry in here.entries.items():
            if not (entry.live and (owner := entry.owner_in(installation))):
                continue
            members = here.sharers[key].members if key in here.sharers else {}
            if source in members or (owner.source == source and not owner.roster):
                ips = f" ({entry.ips})" if entry.ips else ""
                shared = ", shared with other machines" if owner.roster else ""
                yield Held(f"the {target.entry} {entry.name} in {target.label}{ips}{shared}")
        zone, uses = here.destination.zone, here.destination.uses
        is_published_by = seen.source.addresses if seen.source else {}
        by_zone_group = any(use.via_zone_group and use.rule in is_published_by for use in uses)
        if zone and seen.source and by_zone_group and zone not in seen.source.zones:
            yield Detail(
                f"Its zone group does not name {zone.short}, so `zoneGroup` publishes nothing there."
            )
