"""The `endpoints` and `machines` sections."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.core.spelling import near_miss
from moorings.jobs.endpoints.owner import Kind, kind_of
from moorings.jobs.endpoints.private_link import is_private_link
from moorings.jobs.endpoints.templates import OF_ENDPOINTS, check_template, fields_of, is_own_name
from moorings.settings import names
from moorings.settings.base import Many, Seconds, Section, Text, shaped
from moorings.settings.match import MachineMatch, Match
from moorings.settings.shared import Settings

Template = Annotated[Text, AfterValidator(check_template)]

_DAY = 86400
_TAGS_LEFT_ON_A_SECRET = 10
"""A secret takes 15, and Moorings' marks are up to five."""

Zone = Annotated[Text, AfterValidator(names.DNS_ZONE.check)]


def _lifetime(seconds: float) -> float:
    if not _DAY <= seconds <= 3650 * _DAY:
        raise ValueError("must be from 1d to 3650d")
    return seconds


class _Target(Section):
    retired: bool = False
    """Set this to remove what Moorings published here, before you delete the target."""


class VaultTarget(_Target):
    """Publishes the IPs as a secret in Key Vault."""

    key_vault: Annotated[Text, AfterValidator(shaped(r"[A-Za-z][A-Za-z0-9-]{0,23}", "a vault's name"))]
    """The vault's name."""
    template: Template = Field("{name}", alias="secret")
    """The secret's name. `{name}` and [other fields](endpoints.md) are filled in."""
    format: Literal["text", "json"] = "text"
    """With `text`, the value is the IPs with commas between them. With `json`, it lists each IP with its
    member name and FQDNs."""
    expires: Annotated[Seconds, AfterValidator(_lifetime)] | None = None
    """How long each version of the secret is valid, such as `30d`. Moorings writes a new version when half of
    that time has passed. Default: it does not expire."""
    content_type: Annotated[Text, AfterValidator(shaped(r"[ -~]{1,255}", "a content type"))] | None = None
    """The secret's content type, such as `text/plain`."""


class DnsTarget(_Target):
    """Publishes the IPs as A and AAAA records in a private DNS zone."""

    dns_zone: Zone | None = None
    """The zone, as `group/zone` or an ID."""
    zone_group: Many[Zone] = ()
    """Use this instead of `dnsZone` to publish in the zones of the endpoint's own DNS zone group. Only the
    zones that you list here are written to."""
    template: Template = Field("{name}", alias="record")
    """The record's name. `{name}` and [other fields](endpoints.md) are filled in. A name that ends in the
    zone's name is taken as fully qualified. In one of Azure's `privatelink` zones, the default for an
    endpoint is `{fqdn}`, which is the record that Azure would make, and no field can make another."""
    ttl: int = Field(60, ge=1, le=2**31 - 1)
    """How many seconds a client may cache the record."""

    @model_validator(mode="after")
    def _one_way_to_the_zone(self) -> Self:
        if bool(self.dns_zone) == bool(self.zone_group):
            raise ValueError("needs either dnsZone or zoneGroup")
        return self

    def zones(self, subscription: str) -> list[ResourceId]:
        return [
            names.DNS_ZONE.id_of(zone, subscription)
            for zone in ([self.dns_zone] if self.dns_zone else self.zone_group)
        ]


class PrivateLinkTarget(_Target):
    """Registers an endpoint in a hub's `privatelink` zones. Moorings picks the right zone for each service,
    and writes the records that Azure's DNS zone group would."""

    private_link_zones: Annotated[Text, AfterValidator(names.GROUP.check)]
    """The resource group that holds the zones, by name or ID."""
    ttl: int = Field(10, ge=1, le=2**31 - 1)
    """How many seconds a client may cache the record. The default is the same as for Azure's own records."""

    def group(self, subscription: str) -> ResourceId:
        return names.GROUP.id_of(self.private_link_zones, subscription)


class ConfigMapTarget(_Target):
    """Publishes the IPs under a key of a Kubernetes ConfigMap."""

    config_map: Annotated[
        Text, AfterValidator(shaped(r"[a-z0-9][a-z0-9-]{0,62}/[a-z0-9][a-z0-9.-]{0,252}", "namespace/name"))
    ]
    """The ConfigMap, as `namespace/name`. Moorings creates it if it does not exist."""
    template: Template = Field("{name}", alias="key")
    """The key's name. `{name}` and [other fields](endpoints.md) are filled in."""
    format: Literal["text", "json"] = "text"
    """With `text`, the value is the IPs with commas between them. With `json`, it lists each IP with its
    member name and FQDNs."""


_TARGET_BY_KEY = {
    "keyVault": "VaultTarget",
    "dnsZone": "DnsTarget",
    "zoneGroup": "DnsTarget",
    "privateLinkZones": "PrivateLinkTarget",
    "configMap": "ConfigMapTarget",
    "secret": "VaultTarget",
    "record": "DnsTarget",
    "key": "ConfigMapTarget",
}


def _target_kind(given: Any) -> str | None:
    if isinstance(given, _Target):
        return type(given).__name__
    if not isinstance(given, dict) or not given:
        return None
    # A misspelt key still picks a branch, whose own error then suggests the spelling.
    exact = (key for key in _TARGET_BY_KEY if key in given)
    close = filter(None, (near_miss(key, _TARGET_BY_KEY) for key in given))
    return _TARGET_BY_KEY.get(next(exact, None) or next(close, ""))


TargetConfig = VaultTarget | DnsTarget | PrivateLinkTarget | ConfigMapTarget
_AnyTarget = Annotated[
    Annotated[VaultTarget, Tag("VaultTarget")]
    | Annotated[DnsTarget, Tag("DnsTarget")]
    | Annotated[PrivateLinkTarget, Tag("PrivateLinkTarget")]
    | Annotated[ConfigMapTarget, Tag("ConfigMapTarget")],
    Discriminator(
        _target_kind,
        custom_error_type="target",
        custom_error_message="needs one of keyVault, dnsZone, zoneGroup, privateLinkZones or configMap",
    ),
]


class EndpointRule(Section):
    """Publishes the IPs of the private endpoints that match, and removes them when an endpoint is deleted."""

    match: Match
    """The private endpoints to publish."""
    publish: Many[_AnyTarget]
    """Where to publish them."""
    require_approved: bool | None = None
    """Whether to publish an endpoint only while its connection is approved. Default: true in a `privatelink`
    zone, and false elsewhere."""
    retired: bool = False
    """Set this to remove all that the rule published, before you delete the rule."""

    @model_validator(mode="after")
    def _no_node(self) -> Self:
        if self.match.needs_node:
            raise ValueError("an endpoint has no Kubernetes node; match it by name, group or tags")
        return self

    def needs_approval(self, zone: ResourceId) -> bool:
        return is_private_link(zone.name) if self.require_approved is None else self.require_approved

    def concerns(self, resource: ResourceId) -> bool:
        return resource.is_a(ids.ENDPOINT) and self.match.may_hold(resource)


class MachineRule(Section):
    """Publishes the IPs of the machines that match. If several machines are given the same name, that one
    entry lists the IPs of those that are ready, unless the name is made from a machine's own."""

    match: MachineMatch
    """The VMs and scale set instances to publish."""
    publish: Many[_AnyTarget]
    """Where to publish them: `keyVault`, `dnsZone` or `configMap`."""
    address: Literal["private", "public"] = "private"
    """Whether to publish the private or the public IP. If the machine has a stable address, that is the
    one."""
    retired: bool = False
    """Set this to remove all that the rule published, before you delete the rule."""

    @model_validator(mode="after")
    def _nothing_that_only_endpoints_have(self) -> Self:
        for target in self.publish:
            if isinstance(target, PrivateLinkTarget) or (isinstance(target, DnsTarget) and target.zone_group):
                raise ValueError("privateLinkZones and zoneGroup are for endpoints; name a zone with dnsZone")
            if lacking := fields_of(target.template) & OF_ENDPOINTS:
                raise ValueError(
                    f"a machine has no {{{min(lacking)}}}; use {{name}}, {{resourceGroup}} or {{tags.<key>}}"
                )
        return self

    @cached_property
    def shared_targets(self) -> list[TargetConfig]:
        """Those whose names are not made from a machine's own."""
        active = (each for each in self.publish if not (each.retired or isinstance(each, PrivateLinkTarget)))
        return [each for each in active if not is_own_name(each.template)]

    def concerns(self, resource: ResourceId) -> bool:
        # Scaling raises an event for the scale set, and none for its instances.
        return resource.is_a(ids.SCALE_SET) or (
            resource.is_a(ids.VM, ids.INSTANCE) and self.match.may_hold(resource)
        )


Rule = EndpointRule | MachineRule


def is_active(rule: Rule) -> bool:
    return not (rule.retired or all(target.retired for target in rule.publish))


class Publication(NamedTuple):
    """One target of one rule."""

    name: str
    """Its place in the configuration."""
    number: int
    """The rule's index in `publishing_rules`."""
    rule: Rule
    target: TargetConfig

    @property
    def retired(self) -> bool:
        return self.rule.retired or self.target.retired


class EndpointsSettings(Settings):
    endpoints: Many[EndpointRule] = ()
    """Publish the IPs of private endpoints in Key Vault, DNS or Kubernetes."""
    machines: Many[MachineRule] = ()
    """Publish the IPs of VMs and scale set instances in the same places."""

    @model_validator(mode="after")
    def _resource_tags_fit_on_a_secret(self) -> Self:
        if len(self.resource_tags) > _TAGS_LEFT_ON_A_SECRET and self.vaults:
            raise ValueError(
                f"resourceTags has {len(self.resource_tags)} tags, and a secret in Key Vault has room for "
                f"{_TAGS_LEFT_ON_A_SECRET} beside Moorings' marks"
            )
        return self

    @property
    def publishing_rules(self) -> tuple[Rule, ...]:
        return (*self.endpoints, *self.machines)

    def publications(self) -> Iterator[Publication]:
        first_machine = len(self.endpoints)
        for number, rule in enumerate(self.publishing_rules):
            name = f"endpoints[{number}]" if number < first_machine else f"machines[{number - first_machine}]"
            for index, target in enumerate(rule.publish):
                yield Publication(f"{name}.publish[{index}]", number, rule, target)

    def has_rules_for(self, kind: Kind) -> bool:
        return bool(self.machines if kind == "machine" else self.endpoints)

    def looks_after(self, source: ResourceId) -> bool:
        """Whether the endpoint or machine is in the scope, and has a section."""
        return self.has_rules_for(kind_of(source)) and source.within(self.scopes)

    def _targets(self) -> Iterator[TargetConfig]:
        return (target for rule in self.publishing_rules for target in rule.publish)

    @property
    def zones(self) -> set[ResourceId]:
        targets = (each for each in self._targets() if isinstance(each, DnsTarget))
        return {zone for target in targets for zone in target.zones(self.subscription)}

    @property
    def hubs(self) -> set[ResourceId]:
        """The groups that `privateLinkZones` names."""
        targets = (each for each in self._targets() if isinstance(each, PrivateLinkTarget))
        return {target.group(self.subscription) for target in targets}

    @property
    def vaults(self) -> set[str]:
        return {each.key_vault.lower() for each in self._targets() if isinstance(each, VaultTarget)}
