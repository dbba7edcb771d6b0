"""The requests to Azure Resource Manager that deploying needs."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from azure.core.exceptions import HttpResponseError
from tenacity import Retrying, retry_if_not_result, stop_after_attempt, wait_fixed

from moorings.azure import rest
from moorings.azure.connection import ONCE, Connection
from moorings.azure.failures import translated
from moorings.azure.models.base import Json, properties
from moorings.core.clock import Clock
from moorings.core.errors import Missing, Rejected, Trouble
from moorings.core.ids import ResourceId

SYNC_TRIGGERS = "host/default/sync"
_POLL_SECONDS = 5
_WAIT_MINUTES = 60
_ENDED = ("Succeeded", "Failed", "Canceled")
_LASTING_CAUSES = {"InvalidTemplate", "RequestDisallowedByPolicy", "ScopeLocked"}


def deployment_id(scope: ResourceId, name: str) -> ResourceId:
    return ResourceId(f"{scope}/providers/Microsoft.Resources/deployments/{name}")


def values_of(wrapped: Json | None) -> Json:
    """A deployment's parameters or outputs, without their types."""
    return {name: each.get("value") for name, each in (wrapped or {}).items()}


def as_parameters(values: Json) -> Json:
    return {name: {"value": value} for name, value in values.items()}


class Arm:
    def __init__(self, connection: Connection, clock: Clock) -> None:
        self.connection, self.clock = connection, clock

    def get(self, resource: ResourceId) -> Json | None:
        return rest.read(self.connection, resource)

    def properties_of(self, resource: ResourceId) -> Json:
        """Empty if it does not exist."""
        return properties(self.get(resource) or {})

    def flex_regions(self, subscription: ResourceId) -> list[str]:
        path = "providers/Microsoft.Web/geoRegions"
        with translated("Listing the regions of the Flex Consumption plan"):
            regions = rest.children(self.connection, subscription, path, "sku=FlexConsumption")
            return sorted(region_name(each["name"]) for each in regions)

    def sync_triggers(self, app: ResourceId) -> None:
        with translated(f"Syncing the triggers of {app.name}"):
            rest.call(self.connection, "POST", app, SYNC_TRIGGERS)

    def functions(self, app: ResourceId) -> set[str]:
        with translated(f"Listing the functions of {app.name}"):
            return {ResourceId(each["id"]).name for each in rest.children(self.connection, app, "functions")}

    def is_registered(self, subscription: str, namespace: str) -> bool:
        with translated(f"Reading the provider {namespace} of subscription {subscription}"):
            whole = ResourceId.of_subscription(subscription)
            provider = rest.call(self.connection, "GET", whole, f"providers/{namespace}").json()
            return bool(provider["registrationState"] == "Registered")

    def begin_registering(self, subscription: str, namespace: str) -> None:
        with translated(f"Registering {namespace} in subscription {subscription}"):
            whole = ResourceId.of_subscription(subscription)
            rest.call(self.connection, "POST", whole, f"providers/{namespace}/register")

    def wait_until_registered(self, subscription: str, namespace: str) -> None:
        self._wait(f"Registering {namespace}", lambda: self.is_registered(subscription, namespace))

    def create_group(self, group: ResourceId, location: str, tags: Json) -> None:
        with translated(f"Creating the group {group.name}"):
            rest.call(self.connection, "PUT", group, body={"location": location, "tags": tags})

    def delete(self, resource: ResourceId) -> None:
        with suppress(Missing), translated(f"Deleting {resource}"):
            rest.call(self.connection, "DELETE", resource)

    def delete_and_wait(self, resource: ResourceId) -> None:
        self.delete(resource)
        self._wait(f"Deleting {resource.short}", lambda: self.get(resource) is None)

    def deploy(self, deployment: ResourceId, location: str, template: Json, values: Json) -> Json:
        """Returns the outputs. Raises `Rejected` if the same deployment would fail again."""
        doing = f"The deployment {deployment.name} to {deployment.group or deployment.top.name}"
        content = {"mode": "Incremental", "template": template, "parameters": as_parameters(values)}
        body = {"properties": content} | ({} if deployment.group else {"location": location})
        with translated(doing):
            try:
                rest.call(self.connection, "PUT", deployment, body=body, **ONCE)
            except HttpResponseError as error:
                # Why a template failed its validation is told only in the error's details.
                refusal = error.response.json().get("error", {}) if error.status_code == 400 else {}  # type: ignore[union-attr]
                if refusal.get("details"):
                    raise Rejected(_explained(doing, refusal), refusal["code"]) from error
                raise
        self._wait(doing, lambda: self.properties_of(deployment).get("provisioningState") in _ENDED)
        ended = self.properties_of(deployment)
        if ended["provisioningState"] == "Canceled":
            raise Rejected(f"{doing} was cancelled by someone.")
        if ended["provisioningState"] == "Failed":
            failure = ended.get("error") or {}
            lasts = any(cause.get("code") in _LASTING_CAUSES for cause in _causes(failure))
            raise (Rejected if lasts else Trouble)(_explained(doing, failure), failure.get("code", ""))
        return values_of(ended.get("outputs"))

    def _wait(self, doing: str, is_over: Callable[[], bool]) -> None:
        polling = Retrying(
            retry=retry_if_not_result(bool),
            wait=wait_fixed(_POLL_SECONDS),
            stop=stop_after_attempt(_WAIT_MINUTES * 60 // _POLL_SECONDS),
            sleep=self.clock.sleep,
            retry_error_callback=lambda _: False,
        )
        if not polling(is_over):
            raise Rejected(f"{doing} has not ended after {_WAIT_MINUTES} minutes. It goes on in Azure.")


def region_name(text: str) -> str:
    """`East US` is `eastus`."""
    return "".join(text.lower().split())


def _causes(error: Json) -> Iterator[Json]:
    """The innermost errors. Those around them only say that something inside failed."""
    for detail in error.get("details") or ():
        yield from _causes(detail)
    if not error.get("details"):
        yield error


def _explained(doing: str, error: Json) -> str:
    lines = (f"    {cause.get('code')}: {cause.get('message')}" for cause in _causes(error))
    return "\n".join([f"{doing} failed:", *lines])
