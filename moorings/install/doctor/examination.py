"""What every check starts from, and the reads of the resources that only doctor looks at."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property

from moorings.azure import rest
from moorings.azure.connection import Connection
from moorings.azure.failures import translated
from moorings.azure.models.base import Json, properties
from moorings.config import Config
from moorings.core import ids
from moorings.core.errors import Denied
from moorings.core.ids import ResourceId
from moorings.install.doctor.deployed_app import FUNCTION, App
from moorings.install.rights.held import Principal
from moorings.install.rights.lookup import find_by_name, visible


class NotReadable(Denied):
    """Whoever runs doctor may not look. That says nothing of the installation."""


@contextmanager
def looking_at(what: str) -> Iterator[None]:
    try:
        yield
    except Denied:
        raise NotReadable(f"You may not read {what}, so what depends on it is not checked.") from None


class Examination:
    def __init__(self, connection: Connection, config: Config, principal: str | None) -> None:
        self.connection, self.config = connection, config
        self.principal = Principal(connection, principal) if principal else None
        """The identity that the user named."""
        self.read = cache(self._read)

    def _read(self, resource: ResourceId) -> Json | None:
        """None if it does not exist."""
        with looking_at(resource.short):
            return rest.read(self.connection, resource)

    def children(self, resource: ResourceId, kind: str) -> list[Json]:
        with looking_at(f"{resource.short}/{kind}"), translated(f"Listing {kind} of {resource.short}"):
            return list(rest.children(self.connection, resource, kind))

    def find_account(self, name: str) -> Json | None:
        return find_by_name(self.connection, self.config, ids.STORAGE_ACCOUNT, {name}).get(name)

    def find_app(self, destinations: Collection[ResourceId]) -> App | None:
        """By where the events are delivered, or else by `state`, or else by its identity."""
        for function in (each for each in destinations if each.is_a(FUNCTION)):
            site = self.read(function.parent)
            return App.from_arm(site) if site else None
        apps = filter(None, visible(self.connection, self.config, ids.SITE, App.from_arm))
        if accounts := {each.name.lower() for each in destinations} or set(filter(None, [self.config.state])):
            return next((app for app in apps if accounts & {app.account_name, app.events_account.name}), None)
        if self.principal:
            return next((app for app in apps if self._principal_of(app) == self.principal.object_id), None)
        return None

    @cached_property
    def has_app(self) -> bool:
        return self.find_app(()) is not None

    def _principal_of(self, app: App) -> str | None:
        with suppress(Denied):
            return properties(self.read(app.identity) or {}).get("principalId")
        return None
