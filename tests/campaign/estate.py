"""The subscription in which every history plays, and the configurations that it is run under."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from moorings.config import parse_config
from tests.world import SUBSCRIPTION

_HOST = json.loads((Path(__file__).parents[2] / "host.json").read_text())
FUNCTION_TIMEOUT = sum(int(n) * 60**i for i, n in enumerate(reversed(_HOST["functionTimeout"].split(":"))))
MAX_DELIVERIES = _HOST["extensions"]["queues"]["maxDequeueCount"]


def id_of(group, path):
    """In lower case, as the checker compares them."""
    return f"{SUBSCRIPTION}/resourceGroups/{group}/providers/Microsoft.{path}".lower()


def vm_id(name):
    """A VM called `far` is outside the scope."""
    return id_of("other" if name == "far" else "prod", f"Compute/virtualMachines/{name}")


def nic_id(short):
    group, name = short.split("/")
    return id_of(group, f"Network/networkInterfaces/{name}")


def endpoint_id(name):
    return id_of("prod", f"Network/privateEndpoints/{name}")


def name_of(path):
    return path.rpartition("/")[2]


SUBNET = id_of("net", "Network/virtualNetworks/main/subnets/vms")
VNET = SUBNET.rsplit("/", 2)[0]
BALANCER = id_of("net", "Network/loadBalancers/front")
NIC_POOL, IP_POOL, THEIR_POOL = (
    f"{BALANCER}/backendaddresspools/{name}" for name in ("by-nic", "by-ip", "theirs")
)
ZONE = id_of("net", "Network/privateDnsZones/internal.example.com")
VAULT = "https://safe.vault.azure.net"

ASK_NIC, ASK_SET = "moorings-nic", "moorings-nic-set"
NAMED = {"net/a": "10.0.1.101", "net/b": "10.0.1.102"}
SET_MEMBERS = {"net/etcd-1": "10.0.1.111", "net/etcd-2": "10.0.1.112"}
TO_CREATE = "net/made"
FORBIDDEN = "other/secret"
ENDPOINTS = ("kafka", "redis")
RULE_TAGS = {"web": {"team": "storefront"}, "db": {"tier": "data"}}
RECLAIM = 200


def record_id(name):
    return f"{ZONE}/a/{name}"


def secret_id(name):
    return f"/secrets/{name}"


@dataclass(frozen=True)
class Setup:
    jobs: tuple[str, ...]
    """Of nics, tags, nic-pool, ip-pool and endpoints."""
    attach: str = "primary"
    restart: str = "always"
    settle: int = 0
    max_moves: int = 5
    deletes_displaced: bool = False
    reclaims: bool = False
    slow: bool = False
    """Whether operations take as long as Azure's, so that a deallocation outlasts a lease."""
    supersedes: bool = False
    """Whether the second of two network writes cancels the first."""


@cache
def config_of(setup):
    pools = {"nic-pool": {"pool": NIC_POOL, "by": "nic"}, "ip-pool": {"pool": IP_POOL, "by": "ip"}}
    nics = {
        "from": ["net"],
        "attach": setup.attach,
        "restart": setup.restart,
        "settle": f"{setup.settle}s",
        "maxMoves": setup.max_moves,
        "allowLosing": ["pool"],
        "displaced": "delete" if setup.deletes_displaced else "keep",
        "reclaim": f"{RECLAIM}s" if setup.reclaims else "retain",
    }
    rules = [{"match": {"tags": {"role": role}}, "set": tags} for role, tags in RULE_TAGS.items()]
    targets = [{"keyVault": "safe"}, {"dnsZone": ZONE}]
    sections = {
        "nics": nics,
        "tags": {"rules": rules},
        "endpoints": [{"match": {"tags": {"publish": "yes"}}, "publish": targets}],
    }
    document = {
        "scope": [f"{SUBSCRIPTION}/resourceGroups/prod"],
        "pools": [{"match": {"tags": {"role": "web"}}, **pools[job]} for job in setup.jobs if job in pools],
        **{job: sections[job] for job in setup.jobs if job in sections},
    }
    return parse_config(json.dumps(document).encode())
