"""What the planners are given."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from moorings.azure.models.compute import Instance, ScaleSet, Size, Vm
from moorings.azure.models.network import Nic
from moorings.core.errors import Trouble, Unreadable
from moorings.core.ids import ResourceId
from moorings.engine.limits.backoff import BackOff
from moorings.engine.plan import Wait
from moorings.jobs.nics.claim.losses import Cost
from moorings.jobs.nics.config import NicsConfig, NicsSettings
from moorings.jobs.nics.entries import Blueprint, Displaced, LastHolder, OpenAsk, Reservation
from moorings.jobs.nics.move.entries import Fleet, LooseEnds, Move
from moorings.jobs.nics.protect.memory import PublicIps, Recalled
from moorings.machines.asks import NOTHING, Ask, BadAsk
from moorings.machines.move_mark import MoveMark

_WHILE_OFF = NicsConfig.model_validate({})


@dataclass(frozen=True, kw_only=True)
class Preflight:
    """What is read only when a VM is about to be stopped."""

    locks: tuple[str, ...]
    missing_rights: tuple[str, ...]
    size: Size | None
    """Read only if the swap adds a NIC or accelerated networking, which the size may not allow."""


@dataclass(frozen=True)
class Lost:
    """A stable NIC that someone deleted."""

    nic: Nic
    """As it would be rebuilt."""
    blueprint: Blueprint
    obstacles: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class _Seen:
    id: ResourceId
    now: float
    settings: NicsSettings

    @property
    def config(self) -> NicsConfig:
        return self.settings.nics or _WHILE_OFF


@dataclass(frozen=True, kw_only=True)
class ObservedVm(_Seen):
    direct: bool
    vm: Vm | None
    vm_unreadable: Trouble | None = None
    """Set only if there is something to do without the VM. Otherwise, no `vm` means that it is gone."""
    asked: Ask | BadAsk | None
    heeds_marks: bool = False
    """Whether a mark on the VM is this job's to act on."""
    trouble: Trouble | None = None
    """The error from reading a NIC or a journal entry. An open move goes on without that."""
    loose_ends: LooseEnds | None = None
    waiting: OpenAsk | None = None
    to_wake: tuple[ResourceId, ...] = ()
    """Once the VM is gone: VMs that lack their NIC but are in no waiting line, and the NICs it displaced."""

    nics: Mapping[ResourceId, Nic] = field(default_factory=dict)
    """The NICs that are attached or asked for by name, and those of a set that matter for the choice."""
    reservations: Mapping[ResourceId, Reservation] = field(default_factory=dict)
    last_holders: Mapping[ResourceId, LastHolder] = field(default_factory=dict)
    public_ips: PublicIps = field(default_factory=dict)
    """The public IPs of stable NICs that differ from what Moorings remembers."""

    # Whether the VM may be stopped.
    fleet: Fleet = field(default_factory=Fleet)
    back_off: BackOff | None = None
    elsewhere: Mapping[ResourceId, MoveMark] = field(default_factory=dict)
    """The VMs that other runs are moving. Read only if this one is about to be stopped."""

    # For a VM that is not served, and has no open move.
    set_is_short: bool = False
    """Whether so few of the set's NICs are free that it may matter who goes first."""
    lost: Mapping[ResourceId, Lost] = field(default_factory=dict)
    offered_by: Mapping[ResourceId, Vm] = field(default_factory=dict)
    """For a named NIC that nothing else offers, the VM that holds it and asks for it."""
    neighbours: tuple[ResourceId, ...] = ()
    """The NICs that the VM may ask for. Listed only if it names one that does not exist."""
    further_costs: tuple[Cost, ...] = ()
    """The losses that only balancers and public IPs show. Read for a swap that is chosen, or is a loss."""
    preflight: Preflight | None = None

    # For an open move.
    stored_move: Move | None = None
    move: Move | None = None
    """`stored_move`, with the answer to its last call."""
    displaced: Mapping[ResourceId, Displaced] = field(default_factory=dict)

    @property
    def ask(self) -> Ask:
        return self.asked if isinstance(self.asked, Ask) else NOTHING

    @property
    def attached(self) -> tuple[ResourceId, ...]:
        return self.vm.nics if self.vm else ()

    @property
    def held(self) -> list[Nic]:
        """The stable NICs that the VM asks for and has."""
        return [nic for nic in self.nics.values() if nic.id in self.attached and self.ask.covers(nic)]

    @property
    def is_served(self) -> bool:
        return bool(self.held) if self.ask.set_name else set(self.ask.named) <= set(self.attached)

    @property
    def own(self) -> Nic | None:
        """The VM's primary NIC."""
        return self.nics.get(self.vm.primary_nic) if self.vm and self.vm.primary_nic else None

    @property
    def to_displace(self) -> Nic | None:
        """The NIC that a move would take off the VM."""
        own = self.own
        return own if own and self.config.attach == "primary" and not self.ask.covers(own) else None

    @property
    def has_damaged_entry(self) -> bool:
        return isinstance(self.trouble, Unreadable)

    def recall(self, nic: Nic) -> Recalled:
        return Recalled(nic, self.last_holders.get(nic.id), self.public_ips)


@dataclass(frozen=True, kw_only=True)
class ObservedNic(_Seen):
    nic: Nic | None
    claim: Reservation | None
    last_holder: LastHolder | None
    displaced: Displaced | None
    displacer_gone: bool
    asked_for: bool
    public_ips: PublicIps
    holder: Vm | None
    """The VM that has the NIC. Read only if the NIC is to be written."""


Observed = Wait | ObservedVm | ObservedNic | ScaleSet | Instance | None
"""While a move's call is under way, only a `Wait` is observed, because Azure throttles reads of each VM."""
