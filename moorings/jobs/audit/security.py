"""Whether the NSGs on a path let a need through."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from moorings.core import az
from moorings.core.ids import ResourceId
from moorings.jobs.audit.faults import Fault, Opening, Unknown
from moorings.jobs.audit.filtering import CLIENT_PORTS, Flow, Packets, Stop, stops, without
from moorings.jobs.audit.models import Nsg, Rule
from moorings.jobs.audit.openings import commands_for
from moorings.jobs.audit.ranges import (
    ALL_PORTS,
    IPV4,
    IPV6,
    Spans,
    is_address,
    port_texts,
    prefix_texts,
    union,
)
from moorings.jobs.audit.site import briefly

_PREFIXES_IN_A_FIX = 20


def check_nsgs(nsgs: Sequence[Nsg | Unknown], flow: Flow) -> Iterator[Fault]:
    """Traffic must pass the subnet's NSG and the NIC's, so each is judged alone and each gets its fix."""
    yield from (nsg for nsg in nsgs if isinstance(nsg, Unknown))
    found = [stop for nsg in nsgs if isinstance(nsg, Nsg) for stop in stops(nsg, flow)]
    if flow.need.any_peer:
        found = _where_nobody_passes(found, flow.packets)
    by_rule: dict[tuple[ResourceId, Rule, str], list[Stop]] = {}
    for stop in found:
        by_rule.setdefault((stop.nsg.id, stop.rule, stop.doubt), []).append(stop)
    shut = union(stop.packets.ports for stop in found if not stop.doubt)
    for alike in by_rule.values():
        yield _fault(alike, flow, all_ports_shut=shut == flow.need.ports)


def _where_nobody_passes(found: list[Stop], wanted: Packets) -> list[Stop]:
    def shut(by: list[Stop]) -> Spans:
        return wanted.ports - union(each.ports for each in without(wanted, (stop.packets for stop in by)))

    surely = shut([stop for stop in found if not stop.doubt])
    perhaps = shut(found) - surely
    return [
        replace(stop, packets=stop.packets._replace(ports=ports))
        for stop in found
        if (ports := stop.packets.ports & (perhaps if stop.doubt else surely))
    ]


def _describe(parts: list[Packets], flow: Flow) -> str:
    peers: dict[tuple[Spans, Spans, Spans], Spans] = {}
    for part in parts:
        key = part.ports, part.local, part.source_ports
        peers[key] = peers.get(key, part.peer) | part.peer
    there, here = ("from", "to") if flow.need.inbound else ("to", "from")
    texts = [
        ("on every port" if ports == ALL_PORTS else ", ".join(port_texts(ports)))
        + f" {there} {flow.peer.describe(peer)}"
        + (f" {here} {briefly(prefix_texts(local))}" if local != flow.packets.local else "")
        + (f" (source ports {briefly(port_texts(source_ports))})" if source_ports != CLIENT_PORTS else "")
        for (ports, local, source_ports), peer in peers.items()
    ]
    return f"{'inbound' if flow.need.inbound else 'outbound'} {flow.need.protocol.upper()} {briefly(texts)}"


def _peers_to_allow(peers: Spans, flow: Flow) -> tuple[str, ...]:
    if machines := flow.peer.machines:
        # A rule matches a group's members only in the group's own VNet.
        if machines.group and machines.vnet == flow.site.vnet.id:
            return (machines.group.text,)
        return tuple(prefix_texts(machines.subnet))
    label, prefixes = flow.peer.label, prefix_texts(peers)
    if not is_address(label) and (peers == flow.peer.addresses or len(prefixes) > _PREFIXES_IN_A_FIX):
        return (label,)
    return tuple(prefixes if len(prefixes) <= _PREFIXES_IN_A_FIX else prefix_texts(flow.peer.addresses))


def _fault(alike: list[Stop], flow: Flow, all_ports_shut: bool) -> Fault:
    """For all that one rule stops with the same certainty."""
    need, nsg, rule, doubt = flow.need, alike[0].nsg, alike[0].rule, alike[0].doubt
    parts = [stop.packets for stop in alike]
    local, peers, ports, _ = map(union, zip(*parts, strict=True))
    named = f"rule {rule.name} (priority {rule.priority}) in NSG {nsg.id.short}"
    if need.port_unknown and not all_ports_shut:
        problem = f"{named} stops some ports, and which port the service uses is not known"
        remedy = "Check that it is open. An `endpoint:` rule can name an endpoint's port."
        return Unknown("port-unknown", problem, remedy, culprit=nsg.id, rule=rule.name)
    traffic = _describe(parts, flow)
    if doubt:
        fault: Fault = Unknown(
            "nsg-undecided",
            f"{named} may {'allow' if rule.allows else 'block'} {traffic}, but {doubt}",
            f"To be sure, allow it below priority {rule.priority}.",
        )
    else:
        remedy = (
            f"Allow it below priority {rule.priority}." if rule in nsg.rules else "Add a rule to allow it."
        )
        fault = Fault("nsg-blocks", f"{named} blocks {traffic}", remedy)
    allowed = _peers_to_allow(peers, flow)
    opening = Opening(nsg.id, need.inbound, need.protocol, ports, allowed, rule.priority, existing=nsg.rules)
    return replace(
        fault,
        culprit=nsg.id,
        rule=rule.name,
        fix=opening,
        local=need.addressed_to or (local if flow.groups is None else None),
        facts=(
            ("priority", rule.priority),
            ("direction", "inbound" if need.inbound else "outbound"),
            ("protocol", need.protocol),
            ("ports", ",".join(port_texts(ports))),
            ("peer", flow.peer.describe(peers)),
        ),
    )


def missing_nsg(flow: Flow) -> Fault:
    need, subnet, vnet = flow.need, flow.site.subnet, flow.site.vnet
    name = f"{vnet.id.name}-{subnet.id.name}"[:76] + "-nsg"
    nsg = ResourceId.of(vnet.id.subscription, vnet.id.group, Nsg.kind, name)
    peers = flow.peer.addresses
    opening = Opening(nsg, need.inbound, need.protocol, need.ports, _peers_to_allow(peers, flow))
    local = prefix_texts(need.addressed_to or subnet.addresses & (IPV4 if peers & IPV4 else IPV6))
    return Fault(
        "nsg-missing",
        "a Standard public IP lets nothing in without an NSG, and neither the NIC nor subnet "
        f"{subnet.id.short} has one to allow {_describe([flow.packets], flow)}",
        "Give the subnet an NSG that allows it, and audit again.",
        culprit=subnet.id,
        fix=az.chain(
            az.command("network nsg create", vnet.id, name=name, location=vnet.location),
            commands_for({opening: local})[opening],
            az.update_subnet(subnet.id, network_security_group=name),
        ),
    )
