"""The Functions app, as Azure shows it."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from moorings.azure.models.base import Json, properties
from moorings.core import ids
from moorings.core.ids import ResourceId

FUNCTION = "Microsoft.Web/sites/functions"
_ALWAYS_READY_FOR = "function:urgent"


@dataclass(frozen=True)
class App:
    id: ResourceId
    is_stopped: bool
    is_private: bool
    subnet: ResourceId | None
    identity: ResourceId
    account_name: str
    always_ready: int

    @property
    def events_account(self) -> ResourceId:
        """main.bicep ends its name as it ends the app's."""
        name = f"mooringsdl{self.id.name.rpartition('-')[2]}"
        return ResourceId.of(self.id.subscription, self.id.group, ids.STORAGE_ACCOUNT, name)

    @classmethod
    def from_arm(cls, site: Json) -> "App | None":
        """None for a site that main.bicep did not make."""
        given = properties(site)
        flex = given.get("functionAppConfig") or {}
        storage = (flex.get("deployment") or {}).get("storage") or {}
        package = urlsplit(storage.get("value") or "")
        identity = (storage.get("authentication") or {}).get("userAssignedIdentityResourceId")
        if package.path != "/package" or not identity:
            return None
        ready = (flex.get("scaleAndConcurrency") or {}).get("alwaysReady") or ()
        subnet = given.get("virtualNetworkSubnetId")
        return cls(
            id=ResourceId(site["id"]),
            is_stopped=given.get("state") == "Stopped",
            is_private=given.get("publicNetworkAccess") == "Disabled",
            subnet=ResourceId(subnet) if subnet else None,
            identity=ResourceId(identity),
            account_name=(package.hostname or "").partition(".")[0],
            always_ready=sum(
                each["instanceCount"] for each in ready if each["name"].lower() == _ALWAYS_READY_FOR
            ),
        )
