"""Reads the tags by which a VM asks for stable NICs, by name or as any one of a set, and for data disks."""

import re
from dataclasses import dataclass

from moorings.azure.models.base import Resource
from moorings.core import ids, marks
from moorings.core.ids import ResourceId

_NAME = re.compile(r"(?:(?P<group>[\w.()-]{0,89}[\w()-])/)?(?P<name>[^\W_](?:[\w.-]{0,78}\w)?)")


@dataclass(frozen=True)
class Ask:
    named: tuple[ResourceId, ...] = ()
    set_name: str = ""

    @property
    def text(self) -> str:
        """A normalised form, which is the same for two asks that mean the same."""
        return f"set {self.set_name.lower()}" if self.set_name else ",".join(nic.key for nic in self.named)

    def covers(self, nic: Resource) -> bool:
        if self.set_name:
            return nic.tags.get(marks.SET, "").strip().lower() == self.set_name.lower()
        return nic.id in self.named


NOTHING = Ask()


@dataclass(frozen=True)
class BadAsk:
    problem: str


def ask_of(vm: Resource) -> Ask | BadAsk | None:
    named, set_name = vm.tags.get(marks.ASK_NIC, "").strip(), vm.tags.get(marks.ASK_SET, "").strip()
    if not (named or set_name):
        return None
    if named and set_name:
        return BadAsk(f"it has both {marks.ASK_NIC} and {marks.ASK_SET}")
    if set_name:
        return Ask(set_name=set_name)
    return _by_name(named, vm.id, ids.NIC)


def nics_asked_by(vm: Resource) -> Ask:
    """As `ask_of`, but a VM with no ask, or a bad one, asks for `NOTHING`."""
    return ask if isinstance(ask := ask_of(vm), Ask) else NOTHING


def disks_asked_by(vm: Resource) -> Ask | BadAsk | None:
    return _by_name(vm.tags.get(marks.ASK_DISK, ""), vm.id, ids.DISK)


def _by_name(listed: str, vm: ResourceId, kind: str) -> Ask | BadAsk | None:
    try:
        named = [
            resource_named(name.strip(), vm.group_id, kind) for name in listed.split(",") if name.strip()
        ]
    except ValueError as error:
        return BadAsk(str(error))
    return Ask(named=tuple(dict.fromkeys(named))) if named else None


def resource_named(text: str, default_group: ResourceId, kind: str = ids.NIC) -> ResourceId:
    """Reads `name`, `group/name` or a full ID."""
    if text.startswith("/") and (resource := ResourceId.parse(text)).is_a(kind):
        return resource
    if not (found := _NAME.fullmatch(text)):
        raise ValueError(f"{text!r} is not a {'NIC' if kind == ids.NIC else 'disk'}'s name or group/name")
    return ResourceId.of(
        default_group.subscription, found["group"] or default_group.group, kind, found["name"]
    )
