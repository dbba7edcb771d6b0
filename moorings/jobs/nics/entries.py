"""What the job keeps in the journal about VMs that ask and about NICs. A move's entries are in `move/`."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

from moorings.core import marks
from moorings.core.ids import ResourceId
from moorings.journal import Entry


@dataclass(frozen=True, kw_only=True)
class AboutVm(Entry):
    vm: ResourceId

    @property
    def key(self) -> str:
        return self.vm.key


@dataclass(frozen=True, kw_only=True)
class AboutNic(Entry):
    nic: ResourceId

    @property
    def key(self) -> str:
        return self.nic.key


@dataclass(frozen=True, kw_only=True)
class OpenAsk(AboutVm):
    """A VM that does not have the NICs that it asks for yet."""

    kind: ClassVar[str] = "waiting"
    vm_id: str
    ask: str
    since: float
    was_new: bool
    code: str = ""
    """The outcome code of what it last waited for."""
    holders: tuple[ResourceId, ...] = ()
    """The VMs that held the NICs it waited for."""


@dataclass(frozen=True, kw_only=True)
class Reservation(AboutNic):
    """A NIC that is reserved.

    A move's reservation has a `vm_id` and lasts until the move ends; others expire.
    """

    kind: ClassVar[str] = "claim"
    vm: ResourceId | None = None
    vm_id: str = ""
    holder: str = ""
    """For `moorings nic claim`, the name of the VM that is to be created on the NIC."""
    expires: float | None = None

    def binds(self, now: float) -> bool:
        return self.expires is None or now < self.expires


@dataclass(frozen=True, kw_only=True)
class BlueprintIp:
    name: str
    ip: str
    version: str
    subnet: ResourceId | None
    security_groups: tuple[ResourceId, ...]
    public_ip: ResourceId | None
    public_address: str = field(compare=False)
    """Empty if the public IP is dynamic, or could not be read. The NIC itself does not show it."""
    gateway_frontend: ResourceId | None = None


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    """Everything that is needed to rebuild a stable NIC."""

    guid: str
    location: str
    tags: dict[str, str]
    """Only the tags that mark it as stable."""
    nsg: ResourceId | None
    accelerated: bool
    ip_forwarding: bool
    dns_servers: tuple[str, ...]
    ips: tuple[BlueprintIp, ...]
    """The primary IP configuration first."""
    dns_label: str = ""
    advanced_settings: dict[str, str | bool] = field(default_factory=dict)
    not_restored: tuple[ResourceId, ...] = ()
    """The pools, NAT rules and the like that it was part of. The configuration does not name them, so
    Moorings may not join a NIC to them."""

    @property
    def set_name(self) -> str:
        return self.tags.get(marks.SET, "").strip().lower()


@dataclass(frozen=True, kw_only=True)
class LastHolder(AboutNic):
    """A stable NIC: what it has, who last held it, and since when it has been free."""

    kind: ClassVar[str] = "tenure"
    vm: ResourceId | None = None
    zone: str = ""
    free_since: float | None = None
    free_etag: str | None = None
    blueprint: Blueprint | None = None
    """If this is set and the NIC is gone, someone else deleted it. Moorings clears it before deleting the NIC
    itself. Entries of format 1 have none."""

    def held_by(self, vm: ResourceId, zone: str) -> "LastHolder":
        return replace(self, vm=vm, zone=zone, free_since=None, free_etag=None)


@dataclass(frozen=True, kw_only=True)
class Displaced(AboutNic):
    """The NIC that a VM had before a stable NIC replaced it."""

    kind: ClassVar[str] = "displaced"
    guid: str
    vm: ResourceId
    vm_id: str
    went_with_vm: bool = False
    """Whether it had `deleteOption: Delete`, and so was meant to last only as long as that VM."""
