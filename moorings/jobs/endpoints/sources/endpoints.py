"""A private endpoint, whose IPs and FQDNs are on its NIC."""

from collections.abc import Callable, Container, Mapping

from moorings.azure.models.network import Endpoint, Nic, ZoneGroup
from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.engine.plan import Note, Verdict, Wait
from moorings.engine.view import View
from moorings.jobs.endpoints import private_link
from moorings.jobs.endpoints.config import DnsTarget, EndpointRule, PrivateLinkTarget
from moorings.jobs.endpoints.sources.base import Source
from moorings.jobs.endpoints.targets.base import SourceIp, in_stable_order


def read_endpoint(
    resource: ResourceId,
    rules: Mapping[int, EndpointRule],
    subscription: str,
    zones_of_hub: Callable[[ResourceId, View], Container[str]],
    view: View,
) -> Source | None:
    endpoint = view.read(Endpoint, resource)
    if endpoint is None:
        return None
    matching = {number: rule for number, rule in rules.items() if rule.match.holds(endpoint)}
    allowed = [
        number
        for number, rule in matching.items()
        if endpoint.connection == "Approved" or not rule.require_approved
    ]
    nics = [nic for each in (endpoint.nics if allowed else ()) if (nic := view.read(Nic, each))]
    configurations = [each for nic in nics for each in nic.configurations]
    # The owner of a Private Link service lists its FQDNs, and could list someone's storage account.
    claimed = (fqdn for each in configurations for fqdn in each.fqdns if endpoint.to_link_service)
    forged = sorted(set(filter(private_link.in_azures_domains, claimed)))
    genuine = [fqdn for each in configurations for fqdn in each.fqdns if fqdn not in forged]
    addresses = in_stable_order(
        SourceIp(
            each.ip,
            each.member,
            private_link.with_scoring_names([x for x in each.fqdns if x in genuine], genuine),
        )
        for each in configurations
    )
    targets = [each for number in allowed for each in rules[number].publish if not each.retired]
    uses_zone_group = any(isinstance(each, DnsTarget) and each.zone_group for each in targets)
    groups = view.all(ZoneGroup, [resource]) if uses_zone_group else []
    verdicts: list[Verdict] = [_not_its_fqdn(endpoint.name, each) for each in forged]
    if len(allowed) < len(matching):
        verdicts.append(not_approved(endpoint.name, endpoint.connection))
    if allowed and not addresses:
        verdicts.append(Wait("no-ip-yet", f"{endpoint.name} waits for Azure to give it an IP."))
    hubs = [each.group(subscription) for each in targets if isinstance(each, PrivateLinkTarget)]
    for_hubs = sorted({fqdn for each in addresses for fqdn in each.fqdns}) if hubs else []
    hub_zones = {
        ResourceId.of(hub.subscription, hub.group, ids.DNS_ZONE, zone)
        for hub in hubs
        for fqdn in for_hubs
        if (zone := private_link.zone_for(fqdn, zones_of_hub(hub, view)))
    }
    verdicts += (_unplaced(endpoint.name, x) for x in for_hubs if private_link.has_no_zone(x, for_hubs))
    return Source(
        id=endpoint.id,
        name=endpoint.name,
        tags=endpoint.tags,
        location=endpoint.location,
        addresses=dict.fromkeys(allowed if addresses else (), addresses),
        undecided=frozenset(() if addresses else allowed),
        unfit=frozenset(matching) - {*allowed},
        verdicts=tuple(verdicts),
        zones=tuple(zone for group in groups for zone in group.zones),
        vnet=endpoint.vnet,
        connection=endpoint.connection,
        hub_zones=tuple(sorted(hub_zones)),
    )


def not_approved(name: str, connection: str, where: str = "") -> Wait:
    message = f"{name} is not published{where and f' in {where}'} while its connection is {connection}."
    return Wait("not-approved", f"{message} The service's owner approves it.")


def _unplaced(name: str, fqdn: str) -> Note:
    return Note(
        "zone-unknown",
        f"{fqdn}, of {name}, is left out: Moorings knows no privatelink zone for it. If clients need it, add "
        'a target with its zone as dnsZone and record: "{fqdn}".',
    )


def _not_its_fqdn(name: str, fqdn: str) -> Note:
    return Note(
        "fqdn-ignored",
        f"{name} leads to a Private Link service that calls itself {fqdn}. Only Azure's own services have "
        "such names, so Moorings ignores it.",
    )
