"""The configured targets, each with the rules that publish to it."""

from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Container
from moorings.engine.runtime import Runtime
from moorings.jobs.endpoints import private_link
from moorings.jobs.endpoints.config import (
    ConfigMapTarget,
    DnsTarget,
    EndpointRule,
    EndpointsSettings,
    PrivateLinkTarget,
    Publication,
    VaultTarget,
)
from moorings.jobs.endpoints.entries import Place, Shares, addresses_in
from moorings.jobs.endpoints.owner import Kind, kind_of
from moorings.jobs.endpoints.targets.base import Content, Format, Target, as_text
from moorings.jobs.endpoints.targets.config_map import ConfigMap
from moorings.jobs.endpoints.targets.dns import RECORD_TYPES, RecordType, Zone, ZoneMissing, record_content
from moorings.jobs.endpoints.targets.vault import Vault
from moorings.jobs.endpoints.templates import fields_of, is_own_name
from moorings.kubernetes.cluster import Cluster
from moorings.settings.match import Match


@dataclass(frozen=True, kw_only=True)
class Use:
    """One rule's use of one target."""

    rule: int
    name: str
    """The target's place in the configuration."""
    match: Match
    kind: Kind
    template: str
    content: Format
    needs_approval: bool
    """Whether the zone takes only approved endpoints, although the rule does not ask for that."""
    via_zone_group: bool
    """Whether the endpoint's own zone group must name the zone."""
    via_hub: bool


@dataclass(eq=False)
class Destination:
    target: Target
    container: Container
    place: Place
    uses: list[Use] = field(default_factory=list)
    """The uses that are not retired. If there are none, everything that Moorings published here is
    withdrawn."""
    retired: list[Use] = field(default_factory=list)
    hub: Container | None = None
    """All of a hub's zones together, which is what one `privateLinkZones` target keeps."""
    is_explicit: bool = False
    """Whether a rule names it. A hub's zones are found by the FQDNs of endpoints."""

    @classmethod
    def of(cls, key: str, target: Target, place: Place) -> "Destination":
        return cls(target, Container(key, f"{target.entry}s that it keeps in {target.label}"), place)

    def add(self, publication: Publication, template: str, content: Format) -> None:
        name, number, rule, target = publication
        use = Use(
            rule=number,
            name=name,
            match=rule.match,
            kind="endpoint" if isinstance(rule, EndpointRule) else "machine",
            template=template,
            content=content,
            needs_approval=bool(
                isinstance(rule, EndpointRule) and self.zone and rule.needs_approval(self.zone)
            ),
            via_zone_group=isinstance(target, DnsTarget) and bool(target.zone_group),
            via_hub=isinstance(target, PrivateLinkTarget),
        )
        (self.retired if publication.retired else self.uses).append(use)
        self.is_explicit |= not use.via_hub

    def is_lacking_from_its_hub(self, trouble: Trouble | None) -> bool:
        """Such a zone is a fault only for the endpoints that need it."""
        return isinstance(trouble, ZoneMissing) and not self.is_explicit

    @property
    def zone(self) -> ResourceId | None:
        return self.place.zone

    @property
    def shared_names(self) -> Container:
        return Container(f"{self.container.key} shared", f"machines that share names in {self.target.label}")

    def is_named_after(self, machine: ResourceId, key: str) -> bool:
        """Whether the entry is the machine's own name. Only a roster records which template made an entry."""
        templates = [use.template for use in self.uses_for("machine")]
        with_fields = list(filter(fields_of, templates))
        return (
            _dashed(machine.display_name) in _dashed(key)
            and key not in map(self.target.key, templates)
            and (not with_fields or any(map(is_own_name, with_fields)))
        )

    def uses_for(self, kind: Kind) -> list[Use]:
        return [use for use in self.uses if use.kind == kind]

    def content_of(self, shares: Shares) -> Content | None:
        """The content of a shared entry.

        The first rule that has one of the machines' templates sets the format and TTL. That makes the result
        the same whichever machine is being reconciled.
        """
        uses, templates = self.uses_for("machine"), {share.template for share in shares.values()}
        use = next((each for each in uses if each.template in templates), next(iter(uses), None))
        return use.content(addresses_in(shares)) if use and shares else None

    def containers_of(self, key: str, source: ResourceId | int) -> dict[Container, str]:
        """The containers that a source's part in an entry counts in, and its name in each."""
        if isinstance(source, ResourceId) and kind_of(source) == "endpoint":
            in_hub = {self.hub: f"{self.container.key} {key}"} if self.hub else {}
            return {self.container: key, **in_hub}
        member = member_of(key, source)
        if isinstance(source, ResourceId) and self.is_named_after(source, key):
            return {self.container: member}
        contents = f"machines in {self.target.entry} {key} in {self.target.label}"
        name = Container(f"{self.container.key}\n{key}", contents, carries_traffic=True)
        return {name: member, self.shared_names: member}


def member_of(key: str, machine: ResourceId | int) -> str:
    """How the engine's limits name one machine in an entry.

    Without a roster the machine is unknown, so it is a number.
    """
    return f"{key} {machine.key if isinstance(machine, ResourceId) else machine}"


def _dashed(name: str) -> str:
    return name.lower().replace("_", "-").replace(".", "-")


class Destinations:
    """Makes a target's destinations when it is first needed. A zone has two, for A and AAAA records."""

    def __init__(self, config: EndpointsSettings, runtime: Runtime) -> None:
        self._config = config
        self._runtime = runtime
        self._by_target: dict[str, list[Destination]] = {}
        self.hubs = config.hubs
        self._publications = list(config.publications())
        for publication in self._publications:
            self._add(publication)
        self.named = list(chain(*self._by_target.values()))
        for destination in (each for each in self.named if each.place.cluster):
            # Which cluster KUBECONFIG led to is not known, so it is taken for this one.
            self._by_target[destination.place.config_map] = [destination]

    def _add(self, publication: Publication) -> None:
        content: Format
        match target := publication.target:
            case VaultTarget():
                [vault] = self.at(Place(vault=target.key_vault.lower()))
                content = partial(
                    as_text, form=target.format, lifetime=target.expires, content_type=target.content_type
                )
                vault.add(publication, target.template, content)
            case ConfigMapTarget():
                [config_map] = self.at(Place(config_map=target.config_map, cluster=self._config.cluster))
                config_map.add(publication, target.template, partial(as_text, form=target.format))
            case DnsTarget():
                is_for_endpoints = isinstance(publication.rule, EndpointRule)
                takes_the_default = is_for_endpoints and "template" not in target.model_fields_set
                for zone in target.zones(self._config.subscription):
                    by_fqdn = takes_the_default and private_link.answers_for_azure(zone.name)
                    template = "{fqdn}" if by_fqdn else target.template
                    for records, record_type in zip(self.in_zone(zone), RECORD_TYPES, strict=True):
                        records.add(publication, template, partial(record_content, record_type, target.ttl))

    def at(self, place: Place) -> list[Destination]:
        """Those of a target that is no longer configured have no uses."""
        key = place.target_key
        return self._by_target.get(key) or self._by_target.setdefault(key, self._made_for(place))

    def in_zone(self, zone: ResourceId) -> list[Destination]:
        return self.at(Place(zone=zone))

    def _made_for(self, place: Place) -> list[Destination]:
        runtime, tags = self._runtime, self._config.resource_tags
        if place.zone:
            return [self._records(place.zone, record_type) for record_type in RECORD_TYPES]
        if name := place.vault:
            return [
                Destination.of(name, Vault(runtime.connection, name, tags, runtime.clock), Place(vault=name))
            ]
        path, aks = place.config_map, place.cluster
        is_current = aks in (None, self._config.cluster)
        cluster = runtime.cluster if is_current else Cluster(runtime.connection, runtime.clock, aks)
        return [Destination.of(path, ConfigMap(cluster, path, tags), Place(config_map=path, cluster=aks))]

    def _records(self, zone: ResourceId, record_type: RecordType) -> Destination:
        target = Zone(self._runtime.connection, zone, record_type, self._config.resource_tags)
        new = Destination.of(f"{zone.key} {record_type}", target, Place(zone=zone))
        for each in self._publications if private_link.is_within_azures(zone.name) else ():
            if isinstance(each.target, PrivateLinkTarget):
                hub = each.target.group(self._config.subscription)
                if zone.within([hub]):
                    new.add(each, "{fqdn}", partial(record_content, record_type, each.target.ttl))
                    new.hub = Container(hub.key, f"records that it keeps in the zones of {hub.group}")
        return new

    def is_in_a_hub(self, place: Place) -> bool:
        zone = place.zone if place.sources == "endpoint" else None
        return bool(zone and zone.within(self.hubs) and private_link.is_within_azures(zone.name))

    def still_has(self, place: Place) -> bool:
        """Whether the configuration names the place's target."""
        known = self._by_target.get(place.target_key, ())
        return any(each.is_explicit for each in known) or self.is_in_a_hub(place)

    @property
    def found_in_hubs(self) -> list[Destination]:
        """Those of the hub zones that this process has used so far, and that no rule names."""
        return [each for each in chain(*self._by_target.values()) if each.hub and not each.is_explicit]
