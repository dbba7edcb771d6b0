"""What `observe` gives to the planners."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from moorings.azure.models.compute import Vm
from moorings.azure.models.network import IpConfiguration, Nic, PublicIp
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.core.wording import first_few
from moorings.engine.limits.backoff import BackOff
from moorings.engine.plan import Verdict
from moorings.jobs.addresses.address import Address
from moorings.jobs.addresses.config import AddressRule
from moorings.jobs.addresses.entries import HandOver, Holding, Sighting
from moorings.jobs.addresses.setbacks import Setbacks

_MOST_SUSPECTS_NAMED = 3


@dataclass(frozen=True)
class Place:
    """Where an address is."""

    user: ResourceId | None
    """What uses the address: an IP configuration, a load balancer's frontend or a NAT gateway. None if Azure
    says only that it is in use."""
    nic: Nic | None = None
    """None if `user` is not part of a NIC, or if Moorings may not read that NIC."""
    configuration: IpConfiguration | None = None
    suspects: Sequence[ResourceId] = ()
    """If `user` is unknown: those users of the subnet whose IPs were not read."""
    may_be_leaving: bool = False
    """If `user` is unknown: whether Azure is changing a NIC of the subnet, which may be giving the IP up."""

    def __str__(self) -> str:
        if self.nic:
            owner = self.nic.vm or self.nic.service
            return f"NIC {self.nic.id.short}" + (f" of {owner.name}" if owner else "")
        if self.user:
            return str(self.user)
        suspects = first_few([str(each) for each in self.suspects], _MOST_SUSPECTS_NAMED)
        return "something that Moorings cannot see" + (f" (look at {suspects})" if suspects else "")


@dataclass(frozen=True)
class Candidate:
    vm: Vm
    nics: Sequence[Nic]
    """The primary first."""


@dataclass(frozen=True)
class NewHolder:
    vm: Vm
    nic: Nic
    displaces: ResourceId | None
    shut_out: str
    """Why no traffic to the public IP could reach it, or ""."""
    unready: str
    """Why the VM is not ready, or ""."""
    promise: Sighting | None
    """For an address of a set, the entry to save with its hand-over."""


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The result of the search for the next holder."""

    target: NewHolder | None = None
    refused: Mapping[ResourceId, Sequence[str]] = field(default_factory=dict)
    """The candidates ahead of `target` that cannot hold the address, each with all of its reasons."""
    not_ready: Sequence[str] = ()
    """Why each of the other VMs that match cannot have it just now."""
    anyone_matches: bool = True
    trouble: Trouble | None = None
    """The error that kept some candidates from being listed or read."""
    next_of_set: ResourceId | None = None
    """Another public IP of the same set for which a candidate waits."""


@dataclass(frozen=True, kw_only=True)
class Whereabouts:
    """Where an address is. That is all that is read of one that only the journal still knows of."""

    address: Address
    installation: str
    holding: Holding
    place: Place | None
    parking: Nic | None
    public_ip: PublicIp | None
    """The public IP that the configuration names."""
    public_ip_is_gone: bool
    faults: Sequence[str]
    """What is wrong with its public IP, whoever is to hold it."""
    subnet_faults: Sequence[str]
    """Why no NIC at all can have the private IP."""
    renamed: bool = False
    """Whether the configuration now has this private IP under another name, or parks it elsewhere."""

    @property
    def nic(self) -> Nic | None:
        return self.place.nic if self.place else None

    @property
    def configuration(self) -> IpConfiguration | None:
        return self.place.configuration if self.place else None

    @property
    def is_parked(self) -> bool:
        return bool(self.nic and self.nic.id == self.address.parking)


@dataclass(frozen=True, kw_only=True)
class ObservedAddress(Whereabouts):
    """A configured address with no open hand-over."""

    rule: AddressRule
    now: float
    resource_tags: Mapping[str, str]
    holder: Vm | None
    holder_matches: bool | None
    """Whether the holder is still a candidate. None if that depends on a cluster that cannot be reached."""
    holder_shut_out: str = ""
    """As `NewHolder.shut_out`. Read only if there is a successor to compare the holder with."""
    travelling: PublicIp | None = None
    """The public IP that moves with the address. It is the configured one, unless that is unusable."""
    setbacks: Setbacks = field(default_factory=Setbacks)
    new_parking: Nic | None = None
    """The parking NIC to create, if it has none yet and its subnet has room."""
    asked_for: ResourceId | None = None
    """The VM that `moorings address move` names."""
    group: Sequence[ResourceId] = ()
    """The subjects of the other addresses of its group."""
    partners: "Sequence[ObservedAddress]" = ()
    """Those of them that would have to go wherever this one goes."""
    led_to: ResourceId | None = None
    """The VM that has, or is getting, the first address of its group. The others follow that one."""
    group_is_moving: bool = False
    """Whether another address of its group is being handed over now."""
    group_is_at: Sequence[ResourceId] = ()
    """The VMs that have its partners, or are getting them."""
    split: str = ""
    """Why another address of its group cannot come to its holder."""
    choice: Choice = field(default_factory=Choice)
    obstacles: Sequence[str] = ()
    """What keeps the address from leaving its NIC, or from being parked."""
    why_down: str = ""
    """See `downtime.why_down`."""
    unsure: Trouble | None = None
    """The error that kept Moorings from telling whether it is down."""

    @property
    def holder_id(self) -> ResourceId | None:
        return self.holder.id if self.holder else None

    @property
    def match_was_edited(self) -> bool:
        """Since its holder last matched."""
        return self.holding.selector not in ("", self.rule.selector)


@dataclass(frozen=True, kw_only=True)
class CannotBegin:
    """A hand-over that has sent no write, and cannot read what it needs."""

    hand_over: HandOver
    trouble: Trouble


@dataclass(frozen=True, kw_only=True)
class ObservedHandOver:
    hand_over: HandOver
    now: float
    holding: Holding | None
    """None if that entry is damaged, which must not keep the hand-over open."""
    stored: HandOver
    """As the journal has it. `hand_over` also has the answer to its last call."""
    back_off: BackOff | None
    place: Place | None
    public_ip: PublicIp | None
    nics: Mapping[ResourceId, Nic]
    vms: Mapping[ResourceId, Vm]
    unreadable: Mapping[ResourceId, Trouble]
    """The errors from reading each end, by that end's NIC."""
    new_parking: Nic | None

    @property
    def found_on(self) -> ResourceId | None:
        """The NIC that has the address."""
        return self.place.nic.id if self.place and self.place.nic else None


@dataclass(frozen=True, kw_only=True)
class ObservedBystander:
    """A VM, NIC or public IP that is not reconciled as an address, but whose changes may affect some."""

    addresses: Sequence[ResourceId] = ()
    sighting: Sighting | None = None
    """The entry that the journal should have for this VM. `stored` is the one that it has."""
    stored: Sighting | None = None
    now: float = 0


Observed = Whereabouts | ObservedHandOver | CannotBegin | ObservedBystander | Verdict
