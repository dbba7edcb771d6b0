"""What all models share."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from moorings.core.errors import Unanswered
from moorings.core.ids import ResourceId
from moorings.core.marks import Tags

Json = dict[str, Any]

MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError)
"""What reading JSON of an unexpected shape raises."""


def unreadable(doing: str, error: Exception) -> Unanswered:
    return Unanswered(
        f"{doing} failed: the reply is not in the expected form ({error!r}).", "UnexpectedReply"
    )


def reference(holder: Json, key: str) -> ResourceId | None:
    target = holder.get(key)
    return ResourceId(target["id"]) if target and target.get("id") else None


def references(holder: Json, key: str) -> tuple[ResourceId, ...]:
    targets = holder.get(key)
    return tuple([ResourceId(target["id"]) for target in targets]) if targets else ()


def properties(document: Json) -> Json:
    return document.get("properties") or {}


def children(holder: Json, *keys: str) -> list[Json]:
    """The sub-resources in these lists, each as its properties together with its `id` and `name`."""
    return [child | properties(child) for key in keys for child in holder.get(key) or ()]


def sku_of(document: Json, default: str = "Basic") -> str:
    return str((document.get("sku") or {}).get("name", default))


@dataclass(frozen=True, kw_only=True, slots=True)
class Resource:
    kind: ClassVar[str]
    by_page: ClassVar[bool] = False
    """Whether a sweep reads this type from listings, rather than one by one."""

    id: ResourceId
    tags: Tags
    location: str = ""
    etag: str | None = None
    guid: str = ""
    """Azure's unique ID. It differs if the resource was deleted and created again under the same name."""
    state: str = "Succeeded"
    document: Json | None = field(default=None, compare=False, repr=False)
    """All that Azure returned. It is None for a resource from a listing, which may be too old to write back.
    """

    @classmethod
    def from_arm(cls, document: Json, direct: bool = False) -> Self:
        try:
            given = properties(document)
            return cls(
                id=ResourceId(document["id"]),
                tags=Tags(document.get("tags")),
                location=document.get("location", "").replace(" ", "").lower(),
                etag=document.get("etag"),
                guid=given.get("resourceGuid") or given.get("vmId") or given.get("uniqueId") or "",
                state=given.get("provisioningState", "Succeeded"),
                document=document if direct else None,
                **cls.fields_from(document),
            )
        except MISSHAPEN as error:
            raise unreadable(f"Reading {document.get('id')}", error) from error

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        return {}

    @property
    def busy(self) -> bool:
        return self.state not in ("Succeeded", "Failed", "Canceled")

    @property
    def failed(self) -> bool:
        return self.state == "Failed"

    @property
    def deleting(self) -> bool:
        return self.state == "Deleting"

    def editable(self) -> Json:
        """A copy of all that Azure returned, to change one field of and send back."""
        if self.document is None:
            raise ValueError(f"{self.id} came from a listing")
        return deepcopy(self.document)
