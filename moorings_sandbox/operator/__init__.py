"""A person using Azure: real ARM requests, in process, as a principal who may do anything."""

from collections.abc import Mapping
from typing import Any

from .machines import Machines


class Operator(Machines):
    """Each call waits for its operation unless `wait=False`, and raises `AzureError` if Azure says no.

    A builder returns the resource's ID. Its `group` is a name or an ID, and is created if need be. Its
    `options` are those of `create`.
    """

    def vault(self, group: str, name: str, **options: Any) -> str:
        return self.create(
            group, f"KeyVault/vaults/{name}", {"properties": {"enableRbacAuthorization": True}}, **options
        )

    def lock(self, scope: str, level: str = "CanNotDelete", name: str = "lock") -> str:
        return self._put_part(f"{scope}/providers/Microsoft.Authorization/locks/{name}", level=level)

    def tag(self, resource_id: str, tags: Mapping[str, str], replace: bool = False) -> str:
        body = {"operation": "Replace" if replace else "Merge", "properties": {"tags": dict(tags)}}
        self.request("PATCH", f"{resource_id}/providers/Microsoft.Resources/tags/default", body)
        return resource_id

    def delete(self, resource_id: str, wait: bool = True) -> str:
        self.request("DELETE", resource_id, wait=wait)
        return resource_id
