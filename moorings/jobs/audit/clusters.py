"""Turns a cluster's checklists into needs at both ends of every flow.

Azure filters a connection as it leaves one machine, and again as it reaches the other. So each flow is
an outbound need of its senders and an inbound need of its receivers. The rules say who those are.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from moorings.azure.models.network import Nic
from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.audit.checklists import (
    API_PORT,
    API_SERVER,
    CONTROL_PLANE,
    COUNTERPARTS,
    FLOWS,
    ROLE_NAMES,
)
from moorings.jobs.audit.config import OWN_SUBNET, AuditRule, Checklist
from moorings.jobs.audit.ends import ends_at, machine_end, subnet_end
from moorings.jobs.audit.faults import Fault, Unknown
from moorings.jobs.audit.needs import Need, each_peer
from moorings.jobs.audit.observed import FlowEnd
from moorings.jobs.audit.ranges import IPV4, addresses, is_address, ports, union
from moorings.jobs.audit.site import Machines, Peer, Site
from moorings.jobs.audit.surroundings import needs_of_pool, needs_of_pool_clients, site_of


@dataclass(frozen=True)
class ClusterMember:
    """What a rule selects: a machine, a NIC or, with no NICs, a whole subnet."""

    id: ResourceId
    receives_on: Nic | None = None
    sends_from: Nic | None = None
    joining: tuple[ResourceId, ...] = ()
    """The pools that Moorings is asked to put it in."""

    def nic(self, inbound: bool) -> Nic | None:
        return self.receives_on if inbound else self.sends_from

    def subnet(self, inbound: bool) -> ResourceId | None:
        return nic.main.subnet if (nic := self.nic(inbound)) else self.id

    @property
    def balancer_pools(self) -> list[ResourceId]:
        joined = self.receives_on.main.pools if self.receives_on else ()
        return [pool for pool in (*joined, *self.joining) if pool.is_a(ids.BALANCER_POOL)]


@dataclass(frozen=True, eq=False)
class Party:
    """The members that one rule gives a role, and that receive, or send, in one subnet."""

    rule: AuditRule
    site: Site
    inbound: bool
    members: Mapping[ResourceId, ClusterMember]
    peer: Peer
    """How these members appear in a need at the other end of a flow."""

    @classmethod
    def of(
        cls, label: str, rule: AuditRule, site: Site, inbound: bool, members: Sequence[ClusterMember]
    ) -> "Party":
        nics = [member.nic(inbound) for member in members]
        held = union(addresses(nic.main.ip) if nic and nic.main.ip else site.subnet.usable for nic in nics)
        shared = set.intersection(*(set(nic.main.security_groups if nic else ()) for nic in nics))
        machines = Machines(site.vnet.id, site.subnet.addresses & IPV4, min(shared, default=None))
        peer = Peer(label, held & IPV4, machines=machines)
        return cls(rule, site, inbound, {each.id: each for each in members}, peer)

    def ends(self, need: Need, but: ClusterMember, view: View) -> Iterator[FlowEnd | Fault]:
        for member in self.members.values():
            if (nic := member.nic(self.inbound)) is None:
                yield subnet_end(self.site, [need], view)
            elif member.id != but.id:
                yield from machine_end(nic, [need], view)

    def is_only(self, member: ClusterMember) -> bool:
        return len(self.members) == 1 and member.id in self.members and member.nic(self.inbound) is not None


class Membership:
    """Who has which role in one cluster."""

    def __init__(self, selected: Iterable[tuple[AuditRule, ClusterMember | Unknown]], view: View) -> None:
        self.gaps: list[Unknown] = []
        """The reads that failed. The cluster may have more members than were found."""
        self.api_pools: set[ResourceId] = set()
        found: dict[tuple[int, Checklist, bool, ResourceId], tuple[AuditRule, list[ClusterMember]]] = {}
        for rule, member in selected:
            if isinstance(member, Unknown):
                self.gaps.append(member)
                continue
            self.api_pools.update(member.balancer_pools if CONTROL_PLANE in rule.checklists else ())
            for role in roles_of(rule):
                for inbound in (True, False):
                    if subnet := member.subnet(inbound):
                        found.setdefault((id(rule), role, inbound, subnet), (rule, []))[1].append(member)
        self.parties: dict[tuple[Checklist, bool], list[Party]] = defaultdict(list)
        """By role, and by whether they receive."""
        for (_, role, inbound, subnet), (rule, members) in found.items():
            site = site_of(subnet, view)
            if isinstance(site, Unknown):
                self.gaps.append(site)
                continue
            label = f"{ROLE_NAMES[role]} in subnet {subnet.short}"
            self.parties[role, inbound].append(Party.of(label, rule, site, inbound, members))
        self.gaps = list(dict.fromkeys(self.gaps))

    def lacks_counterpart_of(self, role: Checklist) -> bool:
        return role in COUNTERPARTS and not self.parties[COUNTERPARTS[role], True]


def roles_of(rule: AuditRule) -> list[Checklist]:
    return [checklist for checklist in rule.checklists if checklist in ROLE_NAMES]


def check_member(
    member: ClusterMember, rule: AuditRule, cluster: Membership, view: View
) -> Iterator[Need | FlowEnd | Fault]:
    """Yields a cluster member's own needs, the other ends of its flows with their needs, and any unknowns."""
    # In a sweep, each failed read is reported for its own resource, so do not repeat it here.
    yield from cluster.gaps if view.direct else ()
    for role in roles_of(rule):
        for inbound in (True, False):
            yield from _check_flows(member, rule, role, inbound, cluster, view)
        if role in API_SERVER.senders:
            yield from _check_api_balancers(member, role, cluster, view)
        if cluster.lacks_counterpart_of(role) and not (
            cluster.gaps or all(map(is_address, rule.checklist_peer))
        ):
            yield Unknown(
                "other-end-unknown",
                f"no rule of its cluster selects {ROLE_NAMES[COUNTERPARTS[role]]}, so that end of its flows "
                "was only checked in its own subnet's NSG and routes",
                f"Add a rule with the checklist {COUNTERPARTS[role]}, or give their addresses as "
                "`checklistPeer`.",
            )


def _flows_of(
    role: Checklist, inbound: bool, rule: AuditRule, cluster: Membership
) -> Iterator[tuple[Need, Party | None]]:
    """Each need of a role in one direction, with the party at the other end.

    None stands for `checklistPeer`.
    """
    absent = COUNTERPARTS[role] if cluster.lacks_counterpart_of(role) else None
    for flow in FLOWS:
        own, others = ((flow.receiver,), flow.senders) if inbound else (flow.senders, (flow.receiver,))
        if role not in own:
            continue
        need = Need(inbound=inbound, ports=ports(flow.port), peer=OWN_SUBNET, breaks=flow.breaks)
        if absent in others or (inbound and (flow.has_clients or rule.checklist_peer != (OWN_SUBNET,))):
            yield from ((replace(need, peer=peer), None) for peer in each_peer(rule.checklist_peer))
        for other in others:
            yield from ((replace(need, peer=each.peer), each) for each in cluster.parties[other, not inbound])


def _check_flows(
    member: ClusterMember, rule: AuditRule, role: Checklist, inbound: bool, cluster: Membership, view: View
) -> Iterator[Need | FlowEnd | Fault]:
    site = site_of(subnet, view) if (subnet := member.subnet(inbound)) else None
    if not isinstance(site, Site):
        return
    flows = view.once((Party, id(rule), role, inbound), lambda: list(_flows_of(role, inbound, rule, cluster)))
    flows = [(need, party) for need, party in flows if not (party and party.is_only(member))]
    # Skip a party whose machines are all within `checklistPeer`, because that need already covers them.
    wide = [(need.ports, site.peer(need.peer).addresses) for need, party in flows if not party]
    for need, party in flows:
        covered = union(peer for same_ports, peer in wide if same_ports == need.ports)
        if not (party and party.site.vnet.id == site.vnet.id and party.peer.addresses <= covered):
            yield need

    # A sweep audits every member anyway, so it skips the far ends. Only the first member of each party checks
    # the end at `checklistPeer`.
    parties = cluster.parties[role, inbound]
    own = next((each for each in parties if each.rule is rule and member.id in each.members), None)
    swept = not view.direct
    if swept and own and member.id != next(iter(own.members)):
        return
    seen_as = (own if swept and own else Party.of(member.id.short, rule, site, inbound, [member])).peer
    for need, party in flows:
        opposite = replace(need, inbound=not inbound, peer=seen_as)
        if party is None:
            yield from _ends_of_peer(need.peer, opposite, site, view)
        elif not swept:
            yield from party.ends(opposite, member, view.by_page())


def _ends_of_peer(peer: str | Peer, opposite: Need, site: Site, view: View) -> Iterator[FlowEnd | Fault]:
    """The far ends of a flow at `checklistPeer`.

    NICs are checked only if it gives their addresses. Other NICs in the subnet may block the traffic on
    purpose.
    """
    if isinstance(peer, str) and is_address(peer):
        yield from ends_at(addresses(peer) & IPV4, site.vnet, opposite, view.by_page())
    elif site.peer(peer).addresses & site.subnet.usable:
        yield subnet_end(site, [opposite], view)


def _check_api_balancers(
    member: ClusterMember, role: Checklist, cluster: Membership, view: View
) -> Iterator[Need | FlowEnd | Fault]:
    """Behind a load balancer, the API server is reached at the frontend, and only while its probe answers."""
    for pool in sorted(cluster.api_pools):
        yield from needs_of_pool_clients(pool, API_PORT, API_SERVER.breaks, view)
        served = needs_of_pool(pool, view, API_PORT)
        if role == CONTROL_PLANE and pool in member.balancer_pools:
            yield from served
        for party in cluster.parties[CONTROL_PLANE, True] if view.direct else ():
            behind = {key: each for key, each in party.members.items() if pool in each.balancer_pools}
            for need in (each for each in served if isinstance(each, Need)):
                yield from replace(party, members=behind).ends(need, member, view.by_page())
