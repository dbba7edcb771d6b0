"""Finds the vaults and the topic, which a configuration names without saying where they are."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

from moorings.azure import rest
from moorings.azure.connection import Connection
from moorings.azure.failures import translated
from moorings.azure.models.base import Json, properties
from moorings.config import Config
from moorings.core import ids
from moorings.core.errors import Denied, Missing
from moorings.core.ids import ResourceId
from moorings.engine.spec import VaultName

T = TypeVar("T")


@dataclass(frozen=True)
class Named:
    vaults: tuple[ResourceId, ...] = ()
    """The vaults that use Azure roles."""
    policy_vaults: tuple[ResourceId, ...] = ()
    """The vaults that use access policies, on which a role has no effect."""
    topic: ResourceId | None = None
    not_found: tuple[str, ...] = ()


def _vault_names(config: Config) -> set[str]:
    scopes = (scope for spec in config.specs for its in spec.grants(config, ()).values() for scope in its)
    return {scope for scope in scopes if isinstance(scope, VaultName)}


def look_up(connection: Connection, config: Config) -> Named:
    names = _vault_names(config)
    vaults = find_by_name(connection, config, ids.VAULT, names)
    by_role = {name for name, vault in vaults.items() if properties(vault).get("enableRbacAuthorization")}
    host = urlsplit(config.outcome_topic or "").hostname
    topic_names = {host.partition(".")[0]} if host else set()
    topics = find_by_name(connection, config, "Microsoft.EventGrid/topics", topic_names)
    return Named(
        vaults=tuple(ResourceId(vaults[name]["id"]) for name in sorted(by_role)),
        policy_vaults=tuple(ResourceId(vaults[name]["id"]) for name in sorted(vaults.keys() - by_role)),
        topic=next((ResourceId(topic["id"]) for topic in topics.values()), None),
        not_found=(
            *(f"vault {name}" for name in sorted(names - vaults.keys())),
            *(f"topic {name}" for name in topic_names - topics.keys()),
        ),
    )


def find_by_name(connection: Connection, config: Config, kind: str, names: set[str]) -> dict[str, Json]:
    found: dict[str, Json] = {}
    listed = visible(connection, config, kind, lambda each: (each["name"].lower(), each))
    for name, document in listed if names else ():
        if name in names:
            found.setdefault(name, document)
            if found.keys() == names:
                break
    return found


def visible(connection: Connection, config: Config, kind: str, parse: Callable[[Json], T]) -> Iterator[T]:
    """The resources of one type that this identity can see, first those in the scope's subscriptions."""
    for subscription in _subscriptions(connection, config):
        with suppress(Denied, Missing), translated(f"Listing {kind} in {subscription}"):
            yield from map(parse, rest.children(connection, subscription, f"providers/{kind}"))


def _subscriptions(connection: Connection, config: Config) -> Iterator[ResourceId]:
    own = dict.fromkeys(scope.top for scope in config.scopes)
    yield from own
    with translated("Listing subscriptions"):
        listed = rest.pages(connection, f"{connection.arm_url}/subscriptions?api-version=2022-12-01")
        others = [ResourceId(each["id"]) for each in listed]
    yield from (each for each in others if each not in own)
