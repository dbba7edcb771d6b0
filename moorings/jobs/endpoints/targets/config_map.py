"""Keys in one Kubernetes ConfigMap. One annotation holds the marks of all of them."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from pydantic import TypeAdapter, ValidationError

from moorings.core import marks
from moorings.core.errors import Conflict, Missing, Rejected
from moorings.core.tag_values import filled
from moorings.jobs.endpoints.owner import Owner
from moorings.jobs.endpoints.targets.base import FORMS, Content, Format, Published, as_text
from moorings.kubernetes.cluster import Cluster

if TYPE_CHECKING:
    from lightkube.resources import core_v1

_MARKS = TypeAdapter(dict[str, dict[str, str]])
_LABEL = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?")


class ConfigMap:
    entry = "key"
    capacity = 100
    guards_writes = True
    clients_pick_one = False

    def __init__(self, cluster: Cluster, path: str, tags: Mapping[str, str]) -> None:
        self._namespace, self._name = path.split("/")
        self._labels = {
            key: value
            for key, value in filled(tags, self._name).items()
            if _LABEL.fullmatch(key) and (not value or _LABEL.fullmatch(value))
        }
        self._cluster = cluster
        self.label = f"ConfigMap {path}"

    def key(self, name: str) -> str:
        return name

    def problem_with(self, name: str) -> str | None:
        legal = re.fullmatch(r"[A-Za-z0-9._-]{1,253}", name) and name != "." and not name.startswith("..")
        return None if legal else "1 to 253 letters, digits, dots, hyphens and underscores"

    def formats_like(self, entry: Published) -> list[Format]:
        return [partial(as_text, form=form) for form in FORMS]

    def _get(self) -> "core_v1.ConfigMap | None":
        from lightkube.resources import core_v1

        with suppress(Missing), self._cluster.client(f"Reading {self.label}") as client:
            return client.get(core_v1.ConfigMap, self._name, namespace=self._namespace)
        return None

    def _marks(self, found: "core_v1.ConfigMap | None") -> dict[str, dict[str, str]]:
        annotations = (found and found.metadata and found.metadata.annotations) or {}
        try:
            return _MARKS.validate_json(annotations.get(marks.OWNED, "{}"))
        except ValidationError:
            raise Rejected(
                f"The {marks.OWNED} annotation of {self.label} is damaged. Restore or remove it."
            ) from None

    def _entries(self, found: "core_v1.ConfigMap | None") -> dict[str, Published]:
        owners, values = self._marks(found), ((found.binaryData or {}) | (found.data or {})) if found else {}
        return {
            key: Published(
                name=key,
                owner=Owner.from_tags(owners.get(key)),
                digest=Content(value=value, ips=()).digest,
                ips=value,
            )
            for key, value in values.items()
        }

    def listing(self) -> list[Published]:
        return list(self._entries(self._get()).values())

    def read(self, name: str) -> Published | None:
        return self._entries(self._get()).get(name)

    def publish(self, name: str, content: Content, owner: Owner, replacing: Published | None) -> None:
        self._change(name, replacing, content.value, owner)

    def withdraw(self, entry: Published) -> None:
        self._change(entry.name, entry, None, None)

    def discard(self, entry: Published) -> None:
        """A removed key leaves nothing behind."""

    def _create(self) -> "core_v1.ConfigMap":
        """By server-side apply, which RBAC can hold to one name. A POST needs the right to make any map."""
        from lightkube.models.meta_v1 import ObjectMeta
        from lightkube.resources import core_v1

        metadata = ObjectMeta(name=self._name, namespace=self._namespace, labels=self._labels or None)
        with self._cluster.client(f"Creating {self.label}") as client:
            return client.apply(core_v1.ConfigMap(metadata=metadata), field_manager="moorings")

    def _change(self, name: str, expected: Published | None, value: str | None, owner: Owner | None) -> None:
        from lightkube.resources import core_v1
        from lightkube.types import PatchType

        found = self._get()
        if found is None and expected is None:
            # If someone else has just made the map, this returns theirs with its keys.
            found = self._create()
        if not (found and found.metadata) or self._entries(found).get(name) != expected:
            raise Conflict(f"Someone else changed key {name} in {self.label}")
        owners = {key: mark for key, mark in self._marks(found).items() if key != name}
        owners |= {name: owner.to_tags()} if owner else {}
        annotation = json.dumps(owners, sort_keys=True, separators=(",", ":"))
        metadata = {
            "resourceVersion": found.metadata.resourceVersion,
            "annotations": {marks.OWNED: annotation if owners else None},
        }
        with self._cluster.client(f"Writing key {name} in {self.label}") as client:
            client.patch(
                core_v1.ConfigMap,
                self._name,
                {"metadata": metadata, "data": {name: value}},
                namespace=self._namespace,
                patch_type=PatchType.MERGE,
            )
