"""Random NSGs, judged by the audit and, one packet at a time, by code that shares nothing with it."""

from collections import Counter
from ipaddress import ip_address, ip_network
from itertools import product
from random import Random

import pytest

from moorings.core.ids import ResourceId
from moorings.jobs.audit.filtering import Flow, Packets, stops
from moorings.jobs.audit.models import Nsg, Vnet
from moorings.jobs.audit.needs import Need
from moorings.jobs.audit.ranges import addresses, ports
from moorings.jobs.audit.site import Members, Site
from moorings_sandbox.network.security import DEFAULT_RULES

NETWORK = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network"
OWN, PEERED, PROBE = "10.0.0.0/29", "10.0.0.8/30", "168.63.129.16"
LOCALS = ["10.0.0.4", "10.0.0.5"]
PEERS = [*(f"10.0.0.{n}" for n in (1, 6, 7, 8, 11, 12)), "20.0.0.0", "20.0.0.1", "20.0.0.2", PROBE]
PORTS, SOURCE_PORTS = range(80, 85), (2000, 2001)
PREFIXES = [
    "10.0.0.4",
    "10.0.0.4/31",
    "10.0.0.6/31",
    "10.0.0.0/28",
    "10.0.0.8/29",
    "20.0.0.0/31",
    "0.0.0.0/0",
]
NAMES = ["*", "*", "*", "VirtualNetwork", "Internet", "AzureLoadBalancer", "Storage"]
GROUPS = {f"{NETWORK}/applicationSecurityGroups/web": [*LOCALS, "10.0.0.6"]} | {
    f"{NETWORK}/applicationSecurityGroups/db": ["10.0.0.7"]
}

pytestmark = pytest.mark.slow


def random_ports(random, among):
    first, last = sorted(random.choices(among, k=2))
    return random.choice([str(first), f"{first}-{last}"])


def random_rule(random, priority):
    made = {
        "priority": priority,
        "direction": random.choice(["Inbound", "Outbound"]),
        "access": random.choice(["Allow", "Deny"]),
        "protocol": random.choice(["*", "*", "Tcp", "Udp", "Icmp"]),
    }
    for side, among in (("source", SOURCE_PORTS), ("destination", range(79, 87))):
        made |= random.choice(
            [
                {f"{side}PortRange": "*"},
                {f"{side}PortRange": random_ports(random, among)},
                {f"{side}PortRanges": [random_ports(random, among) for _ in range(2)]},
            ]
        )
        made |= random.choices(
            [
                {f"{side}AddressPrefix": random.choice(NAMES)},
                {f"{side}AddressPrefix": random.choice(PREFIXES)},
                {f"{side}AddressPrefixes": random.sample(PREFIXES, 2)},
                {f"{side}ApplicationSecurityGroups": [{"id": random.choice(list(GROUPS))}]},
            ],
            [5, 1, 1, 1],
        )[0]
    return made


HOLDS = {
    prefix: {ip for ip in LOCALS + PEERS if ip_address(ip) in ip_network(prefix)}
    for prefix in (*PREFIXES, OWN, PEERED)
}
HOLDS |= {
    "*": {*LOCALS, *PEERS},
    "VirtualNetwork": HOLDS[OWN] | HOLDS[PEERED] | {PROBE},
    "AzureLoadBalancer": {PROBE},
    "Internet": {ip for ip in PEERS if ip.startswith("20.")},
}


def side_matches(rule, side, ip, port, in_storage):
    texts = rule.get(f"{side}PortRanges") or [rule.get(f"{side}PortRange", "*")]
    if not any(text == "*" or int(text.split("-")[0]) <= port <= int(text.split("-")[-1]) for text in texts):
        return False
    if groups := rule.get(f"{side}ApplicationSecurityGroups"):
        return ip in GROUPS[groups[0]["id"]]
    names = rule.get(f"{side}AddressPrefixes") or [rule[f"{side}AddressPrefix"]]
    return any(
        ip in HOLDS["Internet"] and in_storage if name == "Storage" else ip in HOLDS[name] for name in names
    )


def deciding_rule(rules, direction, protocol, source, destination, in_storage):
    return next(
        rule
        for rule in rules
        if rule["direction"] == direction
        and rule.get("protocol", "*") in ("*", protocol)
        and side_matches(rule, "source", *source, in_storage)
        and side_matches(rule, "destination", *destination, in_storage)
    )


DEFAULTS = [
    {
        "priority": priority,
        "direction": "Inbound" if name.endswith("InBound") else "Outbound",
        "access": access,
        "sourceAddressPrefix": source,
        "destinationAddressPrefix": destination,
    }
    for name, priority, access, source, destination in DEFAULT_RULES
]


def audited(rules, direction, protocol):
    """Each packet that the audit does not pass, with the denying rule's priority, or `unknown`."""
    peering = {"peeringState": "Connected", "remoteAddressSpace": {"addressPrefixes": [PEERED]}}
    vnet = Vnet.from_arm(
        {
            "id": f"{NETWORK}/virtualNetworks/v",
            "properties": {
                "addressSpace": {"addressPrefixes": [OWN]},
                "subnets": [{"name": "s", "properties": {"addressPrefix": OWN}}],
                "virtualNetworkPeerings": [{"properties": peering}],
            },
        }
    )
    site = Site(vnet=vnet, subnet=next(iter(vnet.subnets.values())))
    listed = [{"name": str(each["priority"]), "properties": each} for each in rules]
    nsg = Nsg.from_arm({"id": f"{NETWORK}/networkSecurityGroups/n", "properties": {"securityRules": listed}})
    flow = Flow(
        need=Need(
            inbound=direction == "Inbound",
            protocol=protocol.lower(),
            ports=ports(*PORTS),
            peer="0.0.0.0/0",
            breaks="",
        ),
        packets=Packets(addresses(*LOCALS), addresses("0.0.0.0/0"), ports(*PORTS)),
        peer=site.peer("0.0.0.0/0"),
        site=site,
        groups=frozenset([ResourceId(next(iter(GROUPS)))]),
        members=Members({ResourceId(group): addresses(*ips) for group, ips in GROUPS.items()}),
    )
    found = {}
    for stop in stops(nsg, flow):
        inside = [
            [each for each in candidates if parse(each) & spans]
            for candidates, parse, spans in zip(
                (LOCALS, PEERS, PORTS, SOURCE_PORTS),
                (addresses, addresses, ports, ports),
                stop.packets,
                strict=True,
            )
        ]
        for packet in product(*inside):
            assert packet not in found
            found[packet] = "unknown" if stop.doubt else stop.rule.priority
    return found


@pytest.mark.parametrize("seed", range(4))
def test_the_audit_agrees_with_every_packet(seed):
    random, seen = Random(seed), Counter()
    for _ in range(100):
        rules = [random_rule(random, each) for each in random.sample(range(100, 4097), random.randint(0, 14))]
        direction, protocol = random.choice(["Inbound", "Outbound"]), random.choice(["Tcp", "Udp"])
        found = audited(rules, direction, protocol)
        ordered = sorted(rules + DEFAULTS, key=lambda rule: rule["priority"])
        for packet in product(LOCALS, PEERS, PORTS, SOURCE_PORTS):
            local, peer, port, source_port = packet
            source, destination = (peer, local) if direction == "Inbound" else (local, peer)
            outside, inside = (
                deciding_rule(
                    ordered, direction, protocol, (source, source_port), (destination, port), in_storage
                )
                for in_storage in (False, True)
            )
            if outside["access"] != inside["access"]:
                kind, expected = "unknown", "unknown"
            elif outside["access"] == "Allow":
                kind, expected = "allowed", None
            else:
                kind, expected = "denied", outside["priority"]
            assert found.get(packet) == expected, (rules, direction, protocol, packet)
            seen[kind] += 1
    assert set(seen) == {"allowed", "denied", "unknown"}


@pytest.mark.parametrize(
    "ips", [[], ["10.0.0.4"], ["fd00::4"], ["10.0.0.5", "10.0.0.4"], ["FD00:0::4", "10.0.0.4", "10.0.0.4"]]
)
def test_a_machines_addresses_are_the_same_as_in_a_rule(ips):
    assert addresses(*ips) == addresses(*(str(ip_network(ip)) for ip in ips))
