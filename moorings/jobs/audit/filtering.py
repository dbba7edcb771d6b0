"""Evaluates an NSG as Azure does, for whole ranges of packets at once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from moorings.core.ids import ResourceId
from moorings.jobs.audit.models import DEFAULT_RULES, Nsg, Rule, Side
from moorings.jobs.audit.needs import Need
from moorings.jobs.audit.ranges import EVERYWHERE, NOTHING, Spans, ports, union
from moorings.jobs.audit.site import Extent, Members, Peer, Site

CLIENT_PORTS = ports("1024-65535")
_MAY_JOIN = "a machine to come may be in its application security group"

Doubts = dict[bool, tuple[Rule, str]]
"""The first rule that may have allowed some packets (True) or denied them (False), and why it is unsure."""


class Packets(NamedTuple):
    """A set of packets: every combination of these addresses and ports."""

    local: Spans
    peer: Spans
    ports: Spans
    source_ports: Spans = CLIENT_PORTS

    def split(self, by: "Packets") -> tuple["Packets | None", list["Packets"]]:
        """Splits the packets into those that are also in `by`, and the rest."""
        common = [mine & theirs for mine, theirs in zip(self, by, strict=True)]
        if not all(common):
            return None, [self]
        rest = [Packets._make([*common[:n], self[n] - by[n], *self[n + 1 :]]) for n in range(len(self))]
        return Packets(*common), [each for each in rest if all(each)]


def without(packets: Packets, others: Iterable[Packets]) -> list[Packets]:
    left = [packets]
    for other in others:
        left = [piece for each in left for piece in each.split(other)[1]]
    return left


@dataclass(frozen=True, kw_only=True)
class Flow:
    """One need at one end."""

    need: Need
    packets: Packets
    peer: Peer
    site: Site
    groups: frozenset[ResourceId] | None
    """The machine's application security groups. None when a subnet is audited, since its future machines are
    unknown."""
    members: Members


@dataclass(frozen=True)
class Stop:
    """Packets that `rule` of `nsg` denies.

    If `doubt` is set, it says why the audit cannot tell whether the rule matches them.
    """

    packets: Packets
    nsg: Nsg
    rule: Rule
    doubt: str = ""


def _extent(side: Side, site: Site, of_groups: Extent) -> Extent:
    parts = [Extent(side.addresses, side.addresses), *map(site.tag, side.tags)]
    parts += [Extent(NOTHING, EVERYWHERE, f"its prefix {each} is not an address") for each in side.malformed]
    parts += [of_groups] if side.groups else []
    doubt = next((each.doubt for each in parts if each.doubt), "")
    return Extent(union(each.sure for each in parts), union(each.possible for each in parts), doubt)


def _local(side: Side, flow: Flow) -> Extent:
    local = flow.packets.local
    if flow.groups is None:
        of_groups = Extent(NOTHING, local, _MAY_JOIN)
    else:
        inside = NOTHING if flow.groups.isdisjoint(side.groups) else local
        of_groups = Extent(inside, inside)
    return _extent(side, flow.site, of_groups)


def _peer(side: Side, flow: Flow) -> Extent:
    seen = union(flow.members.by_group.get(group, NOTHING) for group in side.groups)
    doubt = f"its application security group may hold NICs {flow.members.why_unseen}"
    extent = _extent(side, flow.site, Extent(seen, seen | flow.members.unseen, doubt))
    if not flow.peer.opaque:
        return extent
    whole, name = flow.peer.addresses, flow.peer.label.lower()
    # A regional tag is part of the global one: Storage includes Storage.WestUS.
    named = any(tag.lower() in (name, name.partition(".")[0]) for tag in side.tags)
    return Extent(
        whole if named or whole <= side.addresses else NOTHING,
        whole if extent.possible & whole else NOTHING,
        f"the addresses of the service tag {flow.peer.label} are not known",
    )


def _with_doubt(earlier: Doubts, rule: Rule, doubt: str) -> Doubts:
    # If an earlier rule names the same tag, it matches first, whatever the tag's addresses are.
    shadowed = rule.peer.tags and any(
        (other.peer.tags, why) == (rule.peer.tags, doubt) and doubt != _MAY_JOIN
        for other, why in earlier.values()
    )
    return earlier if shadowed else {rule.allows: (rule, doubt), **earlier}


def stops(nsg: Nsg, flow: Flow) -> Iterator[Stop]:
    """Yields the packets that the NSG denies or may deny. No packet is yielded twice."""
    pending: list[tuple[Packets, Doubts]] = [(flow.packets, {})]
    for rule in (*nsg.rules, *DEFAULT_RULES):
        applies = rule.inbound == flow.need.inbound and rule.protocol in ("*", flow.need.protocol)
        if not (pending and applies and rule.destination.ports & flow.packets.ports):
            continue
        local, peer = _local(rule.local, flow), _peer(rule.peer, flow)
        sure = Packets(local.sure, peer.sure, rule.destination.ports, rule.source.ports)
        possible = sure._replace(local=local.possible, peer=peer.possible)
        undecided = []
        for packets, earlier in pending:
            matched, rest = packets.split(sure)
            if matched and (contrary := earlier.get(not rule.allows)):
                yield Stop(matched, nsg, *contrary)
            elif matched and not rule.allows:
                yield Stop(matched, nsg, rule)
            for piece in rest:
                doubtful, clear = piece.split(possible) if possible != sure else (None, [piece])
                undecided += [(each, earlier) for each in clear]
                if doubtful:
                    doubt = peer.doubt if doubtful.local <= local.sure else local.doubt
                    undecided.append((doubtful, _with_doubt(earlier, rule, doubt)))
        pending = undecided
