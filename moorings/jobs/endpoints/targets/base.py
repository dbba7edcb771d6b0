"""What a place to publish to must offer. Who owns what is decided by the planner, never by a target."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any, Literal, Protocol

from moorings.core import marks
from moorings.jobs.endpoints.owner import Owner


@dataclass(frozen=True)
class SourceIp:
    ip: str
    member: str = ""
    """What is at that IP: the part of a service, or the machine's name."""
    fqdns: tuple[str, ...] = ()


def in_stable_order(addresses: Iterable[SourceIp]) -> tuple[SourceIp, ...]:
    def order(each: SourceIp) -> tuple[int, str, int]:
        ip = ip_address(each.ip)
        return ip.version, each.member, int(ip)

    given = [each for each in addresses if each.ip]
    return tuple(sorted(given, key=order) if len(given) > 1 else given)


@dataclass(frozen=True, kw_only=True)
class Published:
    """An entry in a target: a secret, a record set or a key, whoever made it."""

    name: str
    owner: Owner | None
    digest: str
    live: bool = True
    """False if the entry was withdrawn but still exists, as a disabled secret does."""
    ips: str = ""
    """Empty for a vault, whose values are never read."""
    created: float | None = None
    expires: float | None = None
    content_type: str | None = None
    kept_by_azure: bool = False
    discard_after: float | None = None
    """When a withdrawn entry that still exists should be deleted."""
    handle: Any = None
    """Whatever the target needs to replace exactly this version of the entry, such as its ETag."""

    def owner_in(self, installation: str) -> Owner | None:
        """None if a person or another installation made it."""
        return self.owner if self.owner and self.owner.installation == installation else None

    def is_litter(self, now: float) -> bool:
        return not self.live and self.discard_after is not None and self.discard_after <= now


@dataclass(frozen=True, kw_only=True)
class Content:
    value: str
    ips: tuple[str, ...]
    ttl: int = 0
    lifetime: float | None = None
    content_type: str | None = None

    @property
    def digest(self) -> str:
        # Leave out options that are not set, so that digests stored before they existed still match.
        terms = (str(each) for each in (self.lifetime, self.content_type) if each)
        return marks.digest(self.value, str(self.ttl), *terms)

    def stands_in(self, entry: Published, now: float) -> bool:
        """Whether the entry already has this content.

        One past half of its lifetime does not, so that it is renewed.
        """
        return (
            entry.live
            and entry.digest == self.digest
            and self.content_type in (None, entry.content_type)
            and (not self.lifetime or (entry.expires or 0) - now > self.lifetime / 2)
        )


Format = Callable[[Sequence[SourceIp]], Content | None]
"""Builds an entry's content. None if no address suits the target, as IPv6 does not suit an A record."""


class Target(Protocol):
    label: str
    """The target's name in messages, such as "vault my-vault"."""
    entry: str
    """The word for an entry in messages, such as "secret"."""
    capacity: int
    """The most IPs in an entry that is shared."""
    guards_writes: bool
    """Whether a write fails if the entry has changed since it was read."""
    clients_pick_one: bool
    """Whether clients use any one of an entry's IPs, as DNS clients do."""

    def key(self, name: str) -> str:
        """Normalises a name, so that two names that this target treats as the same are equal."""

    def problem_with(self, name: str) -> str | None: ...

    def formats_like(self, entry: Published) -> Iterable[Format]:
        """The ways in which a rule may have made this entry's content. Its digest tells which it was."""

    def listing(self) -> Iterable[Published]: ...

    def read(self, name: str) -> Published | None: ...

    def publish(self, name: str, content: Content, owner: Owner, replacing: Published | None) -> None:
        """Writes the entry.

        Raises `Conflict` if the target can tell that the entry has changed since `replacing` was read.
        """

    def withdraw(self, entry: Published) -> None: ...

    def discard(self, entry: Published) -> None:
        """Deletes a withdrawn entry once its `discard_after` has passed."""


Form = Literal["text", "json"]
FORMS: tuple[Form, ...] = ("text", "json")


def as_text(
    addresses: Sequence[SourceIp], form: Form, lifetime: float | None = None, content_type: str | None = None
) -> Content:
    ips = tuple(dict.fromkeys(each.ip for each in addresses))
    if form == "text":
        value = ",".join(ips)
    else:
        value = json.dumps([{"ip": x.ip, "member": x.member, "fqdns": sorted(x.fqdns)} for x in addresses])
    return Content(value=value, ips=ips, lifetime=lifetime, content_type=content_type)
