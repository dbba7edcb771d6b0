"""Sets of addresses or ports, as ranges of numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import (
    IPv4Address,
    IPv4Network,
    IPv6Address,
    IPv6Network,
    ip_network,
    summarize_address_range,
)
from socket import AF_INET, AF_INET6, inet_pton

# IPv6 lies far above IPv4, so that one set can hold both.
_V6 = 1 << 128


@dataclass(frozen=True, slots=True)
class Spans:
    ranges: tuple[tuple[int, int], ...] = ()
    """Inclusive (first, last) pairs. They are sorted, and neither overlap nor touch."""

    @classmethod
    def of(cls, ranges: Iterable[tuple[int, int]]) -> "Spans":
        merged: list[tuple[int, int]] = []
        for first, last in sorted(ranges):
            if merged and first <= merged[-1][1] + 1:
                merged[-1] = merged[-1][0], max(last, merged[-1][1])
            else:
                merged.append((first, last))
        return cls(tuple(merged))

    def __bool__(self) -> bool:
        return bool(self.ranges)

    def __or__(self, other: "Spans") -> "Spans":
        return Spans.of(self.ranges + other.ranges)

    def __and__(self, other: "Spans") -> "Spans":
        common, mine, theirs = [], 0, 0
        while mine < len(self.ranges) and theirs < len(other.ranges):
            (a, b), (c, d) = self.ranges[mine], other.ranges[theirs]
            if a <= d and c <= b:
                common.append((max(a, c), min(b, d)))
            mine, theirs = mine + (b <= d), theirs + (d <= b)
        return Spans(tuple(common))

    def __sub__(self, other: "Spans") -> "Spans":
        firsts = (0, *(last + 1 for _, last in other.ranges))
        lasts = (*(first - 1 for first, _ in other.ranges), 2 * _V6)
        return self & Spans(tuple(gap for gap in zip(firsts, lasts, strict=True) if gap[0] <= gap[1]))

    def __le__(self, other: "Spans") -> bool:
        return self & other == self

    @property
    def size(self) -> int:
        return sum([last - first + 1 for first, last in self.ranges])


def union(sets: Iterable[Spans]) -> Spans:
    return Spans.of(each for spans in sets for each in spans.ranges)


def ports(*texts: object) -> Spans:
    """From `443`, `8000-8100` or `*`."""
    ends = (str(text).replace("*", "0-65535").split("-") for text in texts)
    return Spans.of((int(each[0]), int(each[-1])) for each in ends)


def port_texts(spans: Spans) -> list[str]:
    return [str(first) if first == last else f"{first}-{last}" for first, last in spans.ranges]


def is_address(text: str) -> bool:
    """Whether the text is an address or a prefix, and not a service tag."""
    return text[:1].isdigit() or ":" in text


def is_malformed(text: str) -> bool:
    """Whether the text starts like an address and is none, such as `789`. Azure takes that in an NSG rule."""
    try:
        addresses(text)
    except ValueError:
        return is_address(text)
    return False


def _range_of(prefix: str) -> tuple[int, int]:
    family, offset = (AF_INET6, _V6) if ":" in prefix else (AF_INET, 0)
    try:
        # For one address, such as each machine has, this takes a tenth of the time.
        first = last = int.from_bytes(inet_pton(family, prefix))
    except OSError:
        network = ip_network(prefix.strip(), strict=False)
        first, last = int(network[0]), int(network[-1])
    return offset + first, offset + last


def addresses(*prefixes: str) -> Spans:
    return Spans((_range_of(prefixes[0]),)) if len(prefixes) == 1 else Spans.of(map(_range_of, prefixes))


def ip_versions(spans: Spans) -> tuple[Spans, ...]:
    """`IPV4`, `IPV6`, both or neither: those in which it has an address."""
    return tuple(dict.fromkeys([IPV4 if first < _V6 else IPV6 for first, _ in spans.ranges]))


def networks(spans: Spans) -> list[IPv4Network | IPv6Network]:
    found: list[IPv4Network | IPv6Network] = []
    for first, last in spans.ranges:
        if first < _V6:
            found += summarize_address_range(IPv4Address(first), IPv4Address(last))
        else:
            found += summarize_address_range(IPv6Address(first - _V6), IPv6Address(last - _V6))
    return found


def prefix_texts(spans: Spans) -> list[str]:
    return [str(each[0] if each.num_addresses == 1 else each) for each in networks(spans)]


NOTHING = Spans()
ALL_PORTS = ports("1-65535")
IPV4 = addresses("0.0.0.0/0")
IPV6 = addresses("::/0")
EVERYWHERE = IPV4 | IPV6
HOST = addresses("168.63.129.16", "fe80::1234:5678:9abc")
"""Where Azure's health probes and DNS answers come from."""
METADATA = addresses("169.254.169.254")
PRIVATE_PREFIXES = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")
PUBLIC = (
    (IPV4 | addresses("2000::/3"))
    - addresses(*PRIVATE_PREFIXES, "0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3")
    - HOST
)
