"""Load balancers, application gateways and their backend pools."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from moorings.azure.models.base import Json, Resource, children, properties, reference, references, sku_of
from moorings.core import ids, marks
from moorings.core.ids import ResourceId

# The name of a pool address that Moorings added ends in a digest of the machine's ID, and then a digest of
# the installation. Names of format 1 lack the second.
_MARKED_NAME = re.compile(r".*-(?P<machine>[0-9a-f]{12})(?:_(?P<signature>[0-9a-f]{8}))?")


def machine_digest(machine: ResourceId) -> str:
    return marks.digest(machine.key, length=12)


def _signature(installation: str) -> str:
    return marks.digest(installation, length=8)


def address_name(machine: ResourceId, installation: str) -> str:
    """The name for a machine's address in a pool.

    An address has no tags, so its name records who made it, and for which machine. Azure allows 80
    characters.
    """
    readable = re.sub(r"[^a-z0-9]+", "-", "-".join(machine.names).lower())[:49]
    return f"{marks.OWN_ADDRESS_PREFIX}{readable}-{machine_digest(machine)}_{_signature(installation)}"


@dataclass(frozen=True, slots=True)
class BackendAddress:
    name: str
    ip: str
    vnet: ResourceId | None

    @property
    def version(self) -> str:
        return "IPv6" if ":" in self.ip else "IPv4"

    @property
    def marked(self) -> bool:
        """Whether any installation of Moorings added it."""
        return self.name.lower().startswith(marks.OWN_ADDRESS_PREFIX)

    @property
    def mark(self) -> tuple[str, str]:
        """The digests of the installation and of the machine, read from the name. The first may be empty."""
        found = _MARKED_NAME.fullmatch(self.name.lower())
        return (found["signature"] or "", found["machine"]) if found else ("", self.name.lower())

    def is_own(self, installation: str) -> bool:
        return self.marked and self.mark[0] in ("", _signature(installation))

    @classmethod
    def from_arm(cls, document: Json) -> "BackendAddress":
        given = properties(document)
        subnet = reference(given, "subnet")
        vnet = reference(given, "virtualNetwork") or (subnet.parent if subnet else None)
        return cls(document.get("name", ""), given.get("ipAddress", ""), vnet)


def member_key(entry: Json) -> str:
    """What an entry among a pool's addresses stands for: the key of a NIC, or an IP."""
    configuration = reference(properties(entry), "networkInterfaceIPConfiguration")
    return configuration.parent.key if configuration else str(properties(entry).get("ipAddress"))


@dataclass(frozen=True, kw_only=True, slots=True)
class Pool(Resource):
    kind: ClassVar[str] = ids.BALANCER_POOL

    addresses: tuple[BackendAddress, ...]
    """Members that joined by IP."""
    by_mark: Mapping[tuple[str, str], BackendAddress]
    """The addresses that any installation of Moorings added, by their `mark`."""
    by_ip: Mapping[str, BackendAddress]
    one_of_each_owner: tuple[BackendAddress, ...]
    """The first address of each installation, and the first that no installation added."""
    nics: tuple[ResourceId, ...]
    """Members that joined by NIC."""
    vnet: ResourceId | None
    synced: bool
    """With `syncMode: Automatic`, NICs join it, and Azure alone writes its addresses."""
    down: frozenset[str]
    """The members that get no new connections, by `member_key`."""

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        pool = properties(document)
        synced = str(pool.get("syncMode")).lower() == "automatic"
        entries = pool.get("loadBalancerBackendAddresses") or ()
        # Azure mirrors members that joined by NIC among the addresses.
        addresses = [
            BackendAddress.from_arm(entry)
            for entry in entries
            if properties(entry).get("ipAddress")
            and not (synced or properties(entry).get("networkInterfaceIPConfiguration"))
        ]
        firsts: dict[str | None, BackendAddress] = {}
        for address in addresses:
            firsts.setdefault(address.mark[0] if address.marked else None, address)
        return {
            "addresses": tuple(addresses),
            "one_of_each_owner": tuple(firsts.values()),
            "by_mark": {each.mark: each for each in addresses if each.marked},
            "by_ip": {each.ip: each for each in addresses},
            "nics": tuple(member.parent for member in references(pool, "backendIPConfigurations")),
            "vnet": reference(pool, "virtualNetwork"),
            "synced": synced,
            "down": frozenset(
                member_key(each) for each in entries if properties(each).get("adminState") == "Down"
            ),
        }

    @property
    def is_ip_based(self) -> bool:
        """False also for an empty pool that could become either kind."""
        return bool(self.addresses or self.vnet) and not self.synced

    def own_addresses(self, installation: str) -> list[BackendAddress]:
        return [each for each in self.addresses if each.is_own(installation)]

    def own_address(self, machine: ResourceId, installation: str) -> BackendAddress | None:
        digest = machine_digest(machine)
        return self.by_mark.get((_signature(installation), digest)) or self.by_mark.get(("", digest))


@dataclass(frozen=True, slots=True)
class Frontend:
    version: str
    """The IP version of an internal frontend. Empty for a public one, whose public IP decides that."""
    public_ip: ResourceId | None


def pool_rules(balancer: Json, *kinds: str) -> Iterator[tuple[ResourceId, Json]]:
    """Each of a load balancer's rules of these kinds, once with each pool that it uses."""
    for rule in children(balancer, *kinds):
        pools = (reference(rule, "backendAddressPool"), *references(rule, "backendAddressPools"))
        yield from ((pool, rule) for pool in dict.fromkeys(pools) if pool)


def _frontends_by_pool(balancer: Json) -> dict[ResourceId, Frontend]:
    frontends = {
        ResourceId(each.get("id", "")): Frontend(
            version=each.get("privateIPAddressVersion", "IPv4") if each.get("subnet") else "",
            public_ip=reference(each, "publicIPAddress"),
        )
        for each in children(balancer, "frontendIPConfigurations")
    }
    return {
        pool: frontends[each]
        for pool, rule in pool_rules(balancer, "inboundNatRules", "outboundRules", "loadBalancingRules")
        for each in (
            reference(rule, "frontendIPConfiguration"),
            *references(rule, "frontendIPConfigurations"),
        )
        if each in frontends
    }


@dataclass(frozen=True, slots=True)
class PoolUse:
    """What a balancer's rules do with one pool."""

    probed: bool = False
    """Whether it has rules that spread connections over it, and each of them has a probe."""
    unprobed: bool = False
    """Whether any of those has none."""
    outbound: bool = False


def _uses(balancer: Json) -> dict[ResourceId, PoolUse]:
    spread = {pool for pool, _ in pool_rules(balancer, "loadBalancingRules")}
    unprobed = {pool for pool, rule in pool_rules(balancer, "loadBalancingRules") if not rule.get("probe")}
    outbound = {pool for pool, _ in pool_rules(balancer, "outboundRules")}
    probed = spread - unprobed
    return {pool: PoolUse(pool in probed, pool in unprobed, pool in outbound) for pool in spread | outbound}


@dataclass(frozen=True, kw_only=True, slots=True)
class Balancer(Resource):
    kind: ClassVar[str] = ids.LOAD_BALANCER

    sku: str
    vnet: ResourceId | None
    """Known when the balancer sits in a subnet: an internal one, or a gateway."""
    pools: tuple[Pool, ...]
    frontends: Mapping[ResourceId, Frontend]
    """For each pool that a rule uses, one frontend that it serves. All of those have one IP version."""
    uses: Mapping[ResourceId, PoolUse]

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        given = properties(document)
        placements = children(given, "frontendIPConfigurations", "gatewayIPConfigurations")
        subnets = (reference(placement, "subnet") for placement in placements)
        return {
            "sku": sku_of(document),
            "vnet": next((subnet.parent for subnet in subnets if subnet), None),
            "frontends": _frontends_by_pool(given),
            "uses": _uses(given),
            "pools": tuple(map(Pool.from_arm, given.get("backendAddressPools") or ())),
        }

    def use_of(self, pool_id: ResourceId) -> PoolUse:
        return self.uses.get(pool_id, PoolUse())

    def pool(self, pool_id: ResourceId) -> Pool | None:
        return next((pool for pool in self.pools if pool.id == pool_id), None)


@dataclass(frozen=True, kw_only=True, slots=True)
class Gateway(Balancer):
    kind: ClassVar[str] = ids.GATEWAY

    def use_of(self, pool_id: ResourceId) -> PoolUse:
        """A gateway always probes."""
        return PoolUse(probed=True)


def balancer_model(pool: ResourceId) -> type[Balancer]:
    return Gateway if pool.is_a(ids.GATEWAY_POOL) else Balancer
