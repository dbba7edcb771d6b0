"""The job's journal entries.

Azure shows where an address is; these record where it was and where it is going.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from moorings.core.ids import ResourceId
from moorings.engine.operations import Operation, Phase
from moorings.engine.outages import LATE_AFTER, PossibleOutage
from moorings.engine.outcome import Facts
from moorings.engine.plan import Failure
from moorings.jobs.addresses.address import Address
from moorings.journal import Entry

SIGHTING_LASTS = 600
_WATCHED_FOR = LATE_AFTER + 120
"""Long enough for one of the engine's checks, which come each minute, to find the alarm due."""


@dataclass(frozen=True, kw_only=True)
class Holding(PossibleOutage):
    """Where an address was last seen.

    It is needed because a deleted VM or NIC no longer shows what it held.
    """

    kind: ClassVar[str] = "address"
    address: Address
    nic: ResourceId | None = None
    vm: ResourceId | None = None
    """Its present or last holder. If someone removes the address from its NIC, this VM is tried first. With
    no `match`, the address stays in this VM's resource group."""
    kept: bool = False
    """Whether `vm` holds the address and should keep it."""
    selector: str = ""
    """`AddressRule.selector` as it was when `vm` last matched. It shows whether `match` has been edited
    since."""
    public_address: str = ""
    """The last known address of its public IP. It shows if the public IP was deleted and created again."""
    taken_by: ResourceId | None = None
    """Someone else's NIC that has the address. A change to that NIC may free it."""
    down_since: float | None = None
    """When it was first seen to serve no VM."""
    until: float = 0
    """The engine reconciles the address each minute until then, so that its alarm needs no event."""
    joined: tuple[ResourceId, ...] = ()
    """The pools and NAT rules that a person added its secondary IP configuration to."""
    rejoin_until: float = 0
    """After a hand-over, for how long to try to put it back in those. 0 once it is in all of them."""

    @property
    def subject(self) -> ResourceId:
        return self.address.subject

    @property
    def key(self) -> str:
        return self.subject.key

    def down(self, now: float) -> "Holding":
        """Starts the clock of its downtime, unless that is running."""
        return self if self.down_since else replace(self, down_since=now, until=now + _WATCHED_FOR)

    def up(self) -> "Holding":
        return replace(self, down_since=None, until=0)


# The table has no loop, so every hand-over ends. A phase whose goal is already met sends nothing. A phase
# with no NIC to add the address to counts as failed. `take-back` handles a write that failed but still left
# the address on the NIC. `park-private` parks the private IP without its public IP, in case that is what
# Azure refused.
# fmt: off
PHASES = {
    #                     lasts success     failure
    "release":      Phase(240,  "attach",   None),
    "attach":       Phase(240,  None,       "take-back", must_succeed=True),
    "take-back":    Phase(120,  "put-back", "put-back"),
    "put-back":     Phase(120,  None,       "park"),
    "park":         Phase(120,  None,       "park-private"),
    "park-private": Phase(120,  None,       None),
}
# fmt: on


@dataclass(frozen=True)
class End:
    """One end of a hand-over."""

    nic: ResourceId
    guid: str
    vm: ResourceId | None

    def __str__(self) -> str:
        return self.vm.name if self.vm else f"NIC {self.nic.short}"


@dataclass(frozen=True, kw_only=True)
class HandOver(Operation):
    """All that another worker needs to finish a hand-over, whatever the configuration says by then.

    It needs no lease. Every write carries its NIC's ETag, and Azure lets only one NIC have an address.
    """

    kind: ClassVar[str] = "hand-over"
    alarm_code: ClassVar[str] = "address-down"
    risk: ClassVar[str] = "its address may be on no NIC"
    phases: ClassVar[Mapping[str, Phase]] = PHASES
    followed_for: ClassVar[float] = 900
    """A NIC's write has been seen to take 8 minutes."""
    passing_errors: ClassVar[tuple[str, ...]] = ("PrivateIPAddressInUse", "PublicIPAddressInUse")
    """The old NIC may not have let go of the IP yet. If someone else took it, the next read shows who."""
    address: Address
    """Its `public_ip` is the one that moves with it, which may differ from the configured one."""
    source: End | None
    target: End | None
    opened: float
    selector: str = ""
    displaces: ResourceId | None = None
    joined: tuple[ResourceId, ...] = ()
    """See `Holding.joined`. They are restored afterwards, so that none can keep the address down."""
    lets_go: bool = False
    """Whether the address is retired, and so not to be parked."""
    released: float | None = None
    """When the address may first have been on no NIC, which is when its downtime began."""
    errors: tuple[str, ...] = ()
    """The error of each phase that failed."""
    blames: End | None = None
    """The end whose write Azure refused. Moorings backs off from it."""

    @property
    def subject(self) -> ResourceId:
        return self.address.subject

    @property
    def label(self) -> str:
        return f"The address {self.address}"

    @property
    def facts(self) -> Facts:
        return self.address.facts

    @property
    def concerns(self) -> list[ResourceId]:
        ends = (each for end in (self.source, self.target) if end for each in (end.vm, end.nic))
        return [each for each in (*ends, self.address.public_ip) if each]

    @property
    def down_since(self) -> float | None:
        return self.released

    def alarm(self, minutes: float) -> Failure:
        return Failure(
            self.alarm_code,
            f"The hand-over of the address {self.address} began {minutes:.0f} minutes ago and has not "
            "ended, so the address may be on no NIC. Look at it now.",
            facts=self.facts,
            about=self.concerns,
        )

    @property
    def parking(self) -> End | None:
        return End(self.address.parking, "", None) if self.address.parking and not self.lets_go else None

    @property
    def ends(self) -> list[End]:
        return [each for each in (self.source, self.target, self.parking) if each]

    @property
    def adds(self) -> bool:
        """Whether the present phase puts the address on its `end`, or else takes it off."""
        return self.phase not in ("release", "take-back")

    @property
    def end(self) -> End | None:
        """The one that the present phase writes."""
        match self.phase:
            case "release":
                return self.source
            case "attach" | "take-back":
                return self.target
            case "put-back":
                return self.source if self.target and self.source and self.source.vm else None
        return self.parking


@dataclass(frozen=True, kw_only=True)
class Sighting(Entry):
    """A candidate that Moorings learnt of from an event. Listings lag, and may not show it yet."""

    kind: ClassVar[str] = "address-candidate"
    vm: ResourceId
    created: float | None
    selectors: tuple[str, ...]
    """`AddressRule.selector` of each address that it matches."""
    state: str
    """A digest of what decides whether it can hold an address."""
    lapses: float
    promised: tuple[ResourceId, ...] = ()
    """The last addresses of sets that were sent its way. Two workers cannot both add one."""

    @property
    def seen_at(self) -> float:
        return self.lapses - SIGHTING_LASTS

    @property
    def key(self) -> str:
        return self.vm.key
