"""Template deployments, as far as `az vm create` and `az network lb create` need them."""

import json
import math
from typing import Any
from urllib.parse import quote, urlsplit

from .. import ids
from ..clock import timestamp
from ..messages import AzureError, Json, Request, Response, copy_of
from ..operations import Operation
from .gateway import dispatch
from .routing import Call, readable, render, route
from .templates import Functions, evaluate, invalid

DEPLOYMENTS = "Microsoft.Resources/deployments"
KNOWN_KEYS = {
    *("type", "name", "apiVersion", "dependsOn", "location", "tags"),
    *("sku", "zones", "identity", "plan", "kind", "properties"),
}

readable(DEPLOYMENTS)


class Deployment:
    """Writes a template's resources one after another, each once those it depends on are there."""

    def __init__(self, call: Call) -> None:
        self.call, self.world = call, call.world
        properties = call.content()["properties"]
        if properties.get("mode", "Incremental").lower() != "incremental" or "template" not in properties:
            raise invalid("it must be inline and incremental")
        self.template, self.given = properties["template"], properties.get("parameters") or {}
        self.functions: Functions = {
            "parameters": self._parameter,
            "variables": lambda name: evaluate(self.template["variables"][name], self.functions),
            "concat": lambda *parts: "".join(parts),
            "resourceid": self._resource_id,
            "resourcegroup": lambda: call.existing(call.scope).body,
        }
        self.waiting: list[Json] = evaluate(self.template["resources"], self.functions)
        self.written: list[str] = []
        for resource in self.waiting:
            if unknown := resource.keys() - KNOWN_KEYS:
                raise invalid(f"{resource['name']} has {', '.join(sorted(unknown))}")
            resource["id"] = self._resource_id(resource["type"], *resource["name"].split("/"))

    def _parameter(self, name: str) -> Any:
        if name in self.given:
            return self.given[name]["value"]
        return evaluate(self.template["parameters"][name]["defaultValue"], self.functions)

    def _resource_id(self, resource_type: str, *names: str) -> str:
        namespace, *types = resource_type.split("/")
        path = "".join(f"/{kind}/{name}" for kind, name in zip(types, names, strict=True))
        return f"{self.call.scope}/providers/{namespace}{path}"

    def _reference(self, name: str) -> Json:
        found = {ids.name_of(each): each for each in self.written}.get(name, name)
        properties: Json = copy_of(render(self.world, self.call.existing(found))["properties"])
        return properties

    def start(self) -> Json:
        properties = {
            "provisioningState": "Running",
            "mode": "Incremental",
            "timestamp": timestamp(self.world.now),
        }
        body = {"id": self.call.path, "name": ids.name_of(self.call.path), "type": DEPLOYMENTS}
        self.record = self.world.save(
            body | {"properties": properties | {"dependencies": [], "providers": []}}
        )
        self.operation = self.call.begin("deploy", self.record.id, math.inf, self._conclude)
        self._advance()
        return self.record.body

    def _is_ready(self, resource: Json) -> bool:
        needs = [f"/{need.lower().lstrip('/')}" for need in resource.get("dependsOn", [])]
        return not any(
            other["id"].lower().endswith(need)
            for other in self.waiting
            for need in needs
            if other is not resource
        )

    def _advance(self, previous: Operation | None = None) -> None:
        try:
            if previous and previous.error:
                raise AzureError(409, previous.error["code"], previous.error["message"])
            while self.waiting:
                running = self._write_next()
                if running and running.status == "InProgress":
                    running.on_end.append(self._advance)
                    return
            outputs = evaluate(
                self.template.get("outputs", {}), {**self.functions, "reference": self._reference}
            )
        except AzureError as error:
            message = "At least one resource deployment operation failed."
            self.world.end(
                self.operation,
                "Failed",
                {"code": "DeploymentFailed", "message": message, "details": [error.content]},
            )
        else:
            self.record.properties.update(
                outputs=outputs, outputResources=[{"id": each} for each in self.written]
            )
            self.world.end(self.operation)

    def _write_next(self) -> Operation | None:
        if (resource := next(filter(self._is_ready, self.waiting), None)) is None:
            raise invalid("its dependencies are circular")
        self.waiting.remove(resource)
        body = {name: value for name, value in resource.items() if name not in ("apiVersion", "dependsOn")}
        url = f"{self.call.origin}{quote(resource['id'])}?api-version={resource['apiVersion']}"
        response = dispatch(
            self.world, Request("PUT", url, {}, json.dumps(body).encode()), self.call.principal
        )
        self.written.append(resource["id"])
        return self.world.operations.by_id.get(
            ids.name_of(urlsplit(response.headers.get("Azure-AsyncOperation", "")).path)
        )

    def _conclude(self, operation: Operation) -> None:
        self.record.properties["provisioningState"] = operation.status
        if operation.error:
            self.record.properties["error"] = operation.error


@route("PUT", f"{DEPLOYMENTS}/*")
def deploy(call: Call) -> Response:
    body = Deployment(call).start()
    # ARM accepts a deployment before it knows how it ends, so the outcome comes only by polling.
    return call.accepted(
        201, body | {"properties": body["properties"] | {"provisioningState": "Accepted"}}, 5
    )
