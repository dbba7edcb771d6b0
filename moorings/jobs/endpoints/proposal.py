"""The `endpoints` section that `moorings init` proposes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from moorings.azure.models.base import Json, Resource
from moorings.azure.models.network import Endpoint
from moorings.core import ids
from moorings.engine.proposal import Estate, Proposal, some_of
from moorings.jobs.endpoints.private_link import answers_for_azure, is_azures


@dataclass(frozen=True, kw_only=True, slots=True)
class _Zone(Resource):
    kind: ClassVar[str] = ids.DNS_ZONE


@dataclass(frozen=True, kw_only=True, slots=True)
class _Vault(Resource):
    kind: ClassVar[str] = ids.VAULT


def _targets(estate: Estate) -> list[Json]:
    """The places that the IPs could go. A vault is proposed only where there is no zone."""
    zones = [each.id for each in estate.all(_Zone)]
    hubs = sorted({estate.name_of(zone.group_id) for zone in zones if is_azures(zone.name)})
    in_dns = [
        *({"privateLinkZones": hub} for hub in hubs),
        *(
            {"dnsZone": estate.name_of(zone), "record": "{name}"}
            for zone in zones
            if not answers_for_azure(zone.name)
        ),
    ]
    return in_dns or [{"keyVault": each.id.name, "secret": "{name}-ip"} for each in estate.all(_Vault)]


def propose(estate: Estate) -> Iterator[Proposal]:
    endpoints = estate.all(Endpoint)
    if not endpoints:
        return
    found = f"These are private endpoints: {some_of([each.id.short for each in endpoints])}."
    targets = _targets(estate)
    if len(targets) == 1:
        advice = "This publishes their IPs in the one place that was found for them."
    elif targets:
        advice = "Their IPs could be published in any of these places. Keep those that you want."
    else:
        advice = "No private DNS zone or vault was found. Name one to publish their IPs in."
    publish = targets or [{"keyVault": "my-vault", "secret": "{name}-ip"}]
    rule = {"match": {"name": "*"}, "publish": publish}
    yield Proposal("endpoints", [rule], f"{found} {advice}", on=len(targets) == 1)
