"""Copies the scope out of Azure as a seed for the sandbox, by reading alone and without secrets."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from moorings.azure import rest
from moorings.azure.connection import Connection
from moorings.azure.failures import translated
from moorings.azure.models.base import Json, properties
from moorings.azure.reads import LOCKS, Reads
from moorings.config import Config
from moorings.core import ids, marks
from moorings.core.errors import Denied, Missing
from moorings.core.ids import ResourceId
from moorings.install.rights import look_up

_LISTED = (ids.VM, ids.SCALE_SET, ids.NIC, ids.ENDPOINT, ids.LOAD_BALANCER, ids.PUBLIC_IP)
# Copied from wherever they are, if something in the scope leads to them.
_FOLLOWED = (
    *(ids.LOAD_BALANCER, ids.GATEWAY, ids.PUBLIC_IP),
    *(f"Microsoft.Network/{kind}" for kind in ("virtualNetworks", "networkSecurityGroups", "routeTables")),
    *(f"Microsoft.Network/{kind}" for kind in ("natGateways", "applicationSecurityGroups")),
)
# Where people and scripts put passwords, keys, certificates and signed URLs. No job reads any of them.
_MAY_HOLD_SECRETS = {
    *("osProfile", "userData", "diagnosticsProfile", "bootDiagnostics", "applicationProfile", "systemData"),
    *("settings", "protectedSettings", "protectedSettingsFromKeyVault", "encryptionSettings"),
    *(
        "message",
        "substatuses",
        "requestMessage",
        "vhd",
        "image",
        "sourceUri",
        "encryptionSettingsCollection",
    ),
    *("sslCertificates", "authenticationCertificates", "trustedRootCertificates"),
    *("trustedClientCertificates", "rewriteRuleSets", "redirectConfigurations", "customErrorConfigurations"),
}


def take_snapshot(connection: Connection, config: Config, left_out: Callable[[str], None]) -> list[Json]:
    """Copies the scope and what it refers to.

    The scope itself must be readable. For anything outside it that is not, `left_out` is called with the
    reason.
    """
    reader = _Reader(connection, left_out)
    kinds = dict.fromkeys([*_LISTED, *(kind for spec in config.specs for kind in spec.also_lists(config))])
    found = [each for scope in config.reach for each in reader.scope(scope, kinds)]
    found += [each for named in config.named_resources for each in reader.outside_the_scope(named)]
    followed = {ResourceId(each["id"]) for each in found}
    leads = _leads([*found, *({"id": each.text} for each in config.named_resources)])
    while new := sorted(leads - followed):
        followed.update(new)
        documents = [document for resource in new for document in reader.one(resource)]
        found += documents
        leads = _leads(documents)
    named = look_up(connection, config)
    for thing in named.not_found:
        left_out(f"The {thing} was not found.")
    zones = [zone for each in config.named_resources for zone in reader.zones_at(each)]
    found += [each for zone in zones for each in reader.zone(zone)]
    found += [each for vault in (*named.vaults, *named.policy_vaults) for each in reader.vault(vault)]
    found += [lock for scope in config.reach for lock in reader.under(scope, LOCKS)]
    by_id = {ResourceId(each["id"]): each for each in found}
    return [_without_secrets(by_id[resource]) for resource in sorted(by_id)]


class _Reader:
    def __init__(self, connection: Connection, left_out: Callable[[str], None]) -> None:
        self._connection = connection
        self._reads = Reads(connection)
        self._left_out = left_out

    def scope(self, scope: ResourceId, kinds: Iterable[str]) -> Iterator[Json]:
        for kind in kinds:
            for document in self._reads.listing(kind, scope):
                resource = ResourceId(document["id"])
                # Only a direct read has the power state.
                yield from filter(None, [self._reads.get(resource) if kind == ids.VM else document])
                if kind == ids.ENDPOINT:
                    yield from self._reads.listing(ids.ZONE_GROUP, resource)
                if kind == ids.SCALE_SET and properties(document).get("orchestrationMode") != "Flexible":
                    yield from self._reads.listing(ids.INSTANCE, resource)
                    yield from self._reads.listing(ids.INSTANCE_NIC, resource)

    @contextmanager
    def _if_allowed(self, doing: str) -> Iterator[None]:
        try:
            with suppress(Missing), translated(doing):
                yield
        except Denied as denied:
            self._left_out(f"{doing} is not allowed ({denied.code}).")

    def one(self, resource: ResourceId) -> Iterator[Json]:
        with self._if_allowed(f"Reading {resource.short}"):
            yield rest.call(self._connection, "GET", resource).json()

    def under(self, resource: ResourceId, path: str) -> Iterator[Json]:
        with self._if_allowed(f"Listing {path} of {resource.short}"):
            yield from rest.children(self._connection, resource, path)

    def outside_the_scope(self, named: ResourceId) -> Iterator[Json]:
        """Reads what nothing in the scope refers to: a parking NIC, or a group's unattached public IPs."""
        if named.is_a(ids.NIC):
            yield from self.one(named)
        elif named.is_a(ids.GROUP):
            yield from self.under(named, f"providers/{ids.PUBLIC_IP}")

    def zones_at(self, named: ResourceId) -> list[ResourceId]:
        if named.is_a(ids.GROUP):
            return [ResourceId(each["id"]) for each in self.under(named, f"providers/{ids.DNS_ZONE}")]
        return [named] if named.is_a(ids.DNS_ZONE) else []

    def zone(self, zone: ResourceId) -> Iterator[Json]:
        yield from self.one(zone)
        for children in ("A", "AAAA", "virtualNetworkLinks"):
            yield from self.under(zone, children)

    def vault(self, vault: ResourceId) -> Iterator[Json]:
        """The vault and its secrets, never with their values.

        A secret that Moorings did not make loses its tags too.
        """
        yield {"id": vault.text, "properties": {"enableRbacAuthorization": True}}
        with self._if_allowed(f"Listing the secrets of {vault.name}"):
            for secret in self._connection.secrets(vault.name.lower()).list_properties_of_secrets():
                tags = {
                    key: value for key, value in (secret.tags or {}).items() if key.startswith(marks.PREFIX)
                }
                # Without these, a rehearsal would renew every secret that is to expire.
                expiry = {"exp": int(secret.expires_on.timestamp())} if tags and secret.expires_on else {}
                content_type = {"contentType": secret.content_type} if tags and secret.content_type else {}
                yield {
                    "id": f"{vault}/secrets/{secret.name}",
                    "tags": tags,
                    "properties": {"attributes": {"enabled": secret.enabled, **expiry}, **content_type},
                }


def _leads(documents: list[Json]) -> set[ResourceId]:
    owners = {ResourceId("/".join(each.split("/")[:9])) for each in _ids_in(documents)}
    return {owner for owner in owners if owner.is_a(*_FOLLOWED)}


def _ids_in(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _ids_in(each)
    elif isinstance(value, dict):
        if str(value.get("id")).lower().startswith("/subscriptions/"):
            yield value["id"]
        yield from _ids_in([each for key, each in value.items() if key != "tags"])


def _without_secrets(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_secrets(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: each if key in ("tags", "metadata") else _without_secrets(each)
        for key, each in value.items()
        if key not in _MAY_HOLD_SECRETS
    }
