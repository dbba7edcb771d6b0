"""The record of who owns an entry. A target stores it as tags, and never interprets it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from moorings.core import ids, marks
from moorings.core.ids import ResourceId

Kind = Literal["endpoint", "machine"]

_ENDPOINT = "moorings-endpoint"
_MACHINE = "moorings-machine"
_SHARED = "moorings-shared"


def kind_of(source: ResourceId) -> Kind:
    return "endpoint" if source.is_a(ids.ENDPOINT) else "machine"


def abbreviated(source: ResourceId) -> str:
    """A short form of the ID, because a full ID can be longer than a tag's value."""
    return f"{source.subscription}/{source.short}"


def machine_named(abbreviation: str) -> ResourceId | None:
    match abbreviation.split("/"):
        case parts if not all(parts):
            return None
        case [subscription, group, name]:
            return ResourceId.of(subscription, group, ids.VM, name)
        case [subscription, group, scale_set, instance]:
            return ResourceId.of(
                subscription, group, ids.SCALE_SET, f"{scale_set}/virtualMachines/{instance}"
            )
    return None


@dataclass(frozen=True)
class Owner:
    """The installation and source that an entry belongs to.

    It is written in the same request as the entry.
    """

    installation: str
    source: ResourceId
    """The endpoint or machine. If several machines share the entry, the one with the lowest ID."""
    sharers: int = 1
    roster: str = ""
    """If several machines share the entry, the digest of the `Roster` that names them."""

    @property
    def is_machine(self) -> bool:
        return not self.source.is_a(ids.ENDPOINT)

    def to_tags(self) -> dict[str, str]:
        source = {_MACHINE if self.is_machine else _ENDPOINT: abbreviated(self.source)}
        shared = {_SHARED: f"{self.sharers} {self.roster}"} if self.roster else {}
        return {marks.OWNED: self.installation, **source, **shared}

    @classmethod
    def from_tags(cls, tags: Mapping[str, str] | None) -> "Owner | None":
        if not tags or (installation := tags.get(marks.OWNED)) is None:
            return None
        match tags.get(_ENDPOINT, "").split("/"):
            case [subscription, group, name] if subscription and group and name:
                return cls(installation, ResourceId.of(subscription, group, ids.ENDPOINT, name))
        if (machine := machine_named(tags.get(_MACHINE, ""))) is None:
            return None
        shared = re.fullmatch(r"([0-9]{1,3}) (\w+)", tags.get(_SHARED, ""))
        return cls(installation, machine, int(shared[1]), shared[2]) if shared else cls(installation, machine)
