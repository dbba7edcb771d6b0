"""Managed disks."""

from dataclasses import dataclass
from typing import Any, ClassVar

from moorings.azure.models.base import Json, Resource, properties, sku_of
from moorings.core import ids
from moorings.core.ids import ResourceId


@dataclass(frozen=True, kw_only=True, slots=True)
class Disk(Resource):
    kind: ClassVar[str] = ids.DISK
    by_page: ClassVar[bool] = True

    vm: ResourceId | None
    """The VM or instance that has it attached. A shared disk names one of its VMs."""
    sku: str
    zone: str
    has_an_os: bool
    is_shared: bool

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        return {
            "vm": ResourceId(document["managedBy"]) if document.get("managedBy") else None,
            "sku": sku_of(document, ""),
            "zone": next(iter(document.get("zones") or ()), ""),
            "has_an_os": bool(properties(document).get("osType")),
            "is_shared": (properties(document).get("maxShares") or 1) > 1,
        }
