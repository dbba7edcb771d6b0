"""The job's journal entries. If they are lost, listings give the same answers for all that is configured."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from moorings.core.ids import ResourceId
from moorings.core.marks import digest
from moorings.core.races import LONGEST_STALL
from moorings.jobs.endpoints.owner import Kind, abbreviated, machine_named
from moorings.jobs.endpoints.targets.base import SourceIp, in_stable_order
from moorings.jobs.endpoints.templates import is_own_name
from moorings.journal import Entry


@dataclass(frozen=True)
class Share:
    """What one machine puts into an entry."""

    template: str = ""
    ips: tuple[str, ...] = ()

    @property
    def is_own_name(self) -> bool:
        return is_own_name(self.template)

    def can_join(self, others: Collection["Share"]) -> bool:
        """A name that is made from a machine's own is never shared."""
        return not others or not any(each.is_own_name for each in (self, *others))


Shares = Mapping[ResourceId, Share]


def joined(members: Shares, joining: Iterable[tuple[ResourceId, Share]], capacity: int) -> Shares:
    """The members, with each further machine that may join them and whose IPs still fit."""
    shares, ips = dict(members), {ip for share in members.values() for ip in share.ips}
    for machine, share in joining:
        if (
            machine not in shares
            and len(ips.union(share.ips)) <= capacity
            and share.can_join(shares.values())
        ):
            shares[machine] = share
            ips.update(share.ips)
    return shares


def addresses_in(shares: Shares) -> tuple[SourceIp, ...]:
    return in_stable_order(
        SourceIp(ip, each.display_name.lower()) for each, share in shares.items() for ip in share.ips
    )


@dataclass(frozen=True, kw_only=True)
class Roster(Entry):
    """The machines in one version of a shared entry. With it, a machine can join without reading the others.

    A roster is never changed. It is saved before the entry is written, and the entry's `Owner` has its
    digest. So the worst that a crash or a lost race can leave behind is a roster that no entry refers to.
    """

    kind: ClassVar[str] = "roster"
    place: str
    name: str
    members: dict[str, Share]
    made: float

    @classmethod
    def of(cls, place: str, name: str, shares: Shares, now: float) -> "Roster":
        members = {abbreviated(machine).lower(): shares[machine] for machine in sorted(shares)}
        return cls(place=place, name=name, members=members, made=now)

    def is_fresh(self, now: float) -> bool:
        """A fresh roster is kept even if no entry refers to it. Another worker may be about to write one."""
        return now - self.made <= LONGEST_STALL

    @cached_property
    def shares(self) -> Shares:
        return {machine: share for text, share in self.members.items() if (machine := machine_named(text))}

    @cached_property
    def digest(self) -> str:
        return digest(*(" ".join([text, each.template, *each.ips]) for text, each in self.members.items()))

    @property
    def key(self) -> str:
        return f"{self.place} {self.name} {self.digest}"


@dataclass(frozen=True, kw_only=True)
class Place(Entry):
    """A zone, vault or ConfigMap that Moorings has published to, for one kind of source in one scope.

    It outlives the rule and the scope, until nothing that they made is left.
    """

    kind: ClassVar[str] = "zone-in-use"
    zone: ResourceId | None = None
    vault: str = ""
    config_map: str = ""
    cluster: ResourceId | None = None
    """The ConfigMap's, if the configuration named one."""
    sources: Kind = "endpoint"
    scope: ResourceId | None = None
    """None stands for whatever the scope is now."""
    refusal: str = ""
    """Why the last leftover could not be withdrawn. While it is set, one at a time is tried."""
    refused_name: str = ""
    """That leftover. The next try starts after it, so that it holds up no other."""
    missing_since: float | None = None
    """Since when the vault's name has not resolved."""

    @property
    def target_key(self) -> str:
        if self.zone:
            return self.zone.key
        return f"{self.vault}{self.config_map} {self.cluster.key if self.cluster else ''}".rstrip()

    @property
    def key(self) -> str:
        return f"{self.target_key} {self.sources} {self.scope.key}" if self.scope else self.target_key
