"""Resource IDs, which compare without case as they do in Azure."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache, total_ordering
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from azure.mgmt.core.tools import parse_resource_id, resource_id
from pydantic_core import core_schema

if TYPE_CHECKING:
    from pydantic import GetCoreSchemaHandler

SUBSCRIPTION = "subscription"
GROUP = "resource group"
MANAGEMENT_GROUP = "management group"
VM = "Microsoft.Compute/virtualMachines"
VM_EXTENSION = f"{VM}/extensions"
SCALE_SET = "Microsoft.Compute/virtualMachineScaleSets"
INSTANCE = f"{SCALE_SET}/virtualMachines"
INSTANCE_NIC = f"{INSTANCE}/networkInterfaces"
DISK = "Microsoft.Compute/disks"
INSTANCE_PUBLIC_IP = f"{INSTANCE_NIC}/ipConfigurations/publicIPAddresses"
NIC = "Microsoft.Network/networkInterfaces"
LOAD_BALANCER = "Microsoft.Network/loadBalancers"
BALANCER_POOL = f"{LOAD_BALANCER}/backendAddressPools"
GATEWAY = "Microsoft.Network/applicationGateways"
GATEWAY_POOL = f"{GATEWAY}/backendAddressPools"
VNET = "Microsoft.Network/virtualNetworks"
SUBNET = f"{VNET}/subnets"
PUBLIC_IP = "Microsoft.Network/publicIPAddresses"
ENDPOINT = "Microsoft.Network/privateEndpoints"
ZONE_GROUP = f"{ENDPOINT}/privateDnsZoneGroups"
DNS_ZONE = "Microsoft.Network/privateDnsZones"
NSG = "Microsoft.Network/networkSecurityGroups"
VAULT = "Microsoft.KeyVault/vaults"
STORAGE_ACCOUNT = "Microsoft.Storage/storageAccounts"
SITE = "Microsoft.Web/sites"
AKS_CLUSTER = "Microsoft.ContainerService/managedClusters"

MAX_LENGTH = 1024

_ANY_NAME = "\0"
_MANAGEMENT_GROUPS = "/providers/Microsoft.Management/managementGroups/"
_KEYWORDS = ("subscriptions", "resourcegroups", "providers")


class _Parts(NamedTuple):
    subscription: str
    group: str
    kind: str
    names: tuple[str, ...]


@lru_cache(maxsize=4096)
def _parts_of(text: str) -> _Parts:
    if text.lower().rpartition("/")[0] + "/" == _MANAGEMENT_GROUPS.lower():
        return _Parts("", "", MANAGEMENT_GROUP, ())
    parsed = cast("dict[str, str]", parse_resource_id(text))
    subscription, group = parsed.get("subscription", "").lower(), parsed.get("resource_group", "")
    if "type" not in parsed:
        return _Parts(subscription, group, GROUP if group else SUBSCRIPTION, ())
    children = range(1, int(parsed.get("last_child_num", 0)) + 1)
    types = [parsed["namespace"], parsed["type"], *(parsed[f"child_type_{n}"] for n in children)]
    names = (parsed["name"], *(parsed[f"child_name_{n}"] for n in children))
    return _Parts(subscription, group, "/".join(types).lower(), names)


@lru_cache(maxsize=4096)
def _is_well_formed(text: str) -> bool:
    parsed = cast("dict[str, str]", parse_resource_id(text))
    return (
        not {"", ".", ".."} & set(text.split("/")[1:])
        and "subscription" in parsed
        and resource_id(**parsed).lower() == text.lower()
    )


@lru_cache(maxsize=256)
def _in_lower_case(kinds: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(str.lower, kinds))


@total_ordering
class ResourceId:
    """A scope or a resource. Keeps the spelling it was given, for display."""

    __slots__ = ("_parts", "key", "text")

    def __init__(self, text: str) -> None:
        """Trusts `text`. What comes from a user or an event goes through `parse`."""
        self.text = text.rstrip("/")
        self.key = self.text.lower()
        self._parts: _Parts | None = None

    @classmethod
    def parse(cls, text: str) -> "ResourceId":
        found = cls(text.strip())
        path, _, name = found.text.rpartition("/")
        well_formed = (
            len(text) <= MAX_LENGTH
            and found.text.isprintable()
            and name not in ("", ".", "..")
            and (
                f"{path}/".lower() == _MANAGEMENT_GROUPS.lower()
                or _is_well_formed(f"{path}/{name if name.lower() in _KEYWORDS else _ANY_NAME}")
            )
        )
        if not well_formed:
            raise ValueError(
                f"{text[:200]!r} is not a resource ID; one starts /subscriptions/<id>/resourceGroups/<group>"
            )
        return found

    @classmethod
    def of(cls, subscription: str, group: str, kind: str | None = None, name: str = "") -> "ResourceId":
        scope = f"/subscriptions/{subscription}/resourceGroups/{group}"
        return cls(f"{scope}/providers/{kind}/{name}" if kind else scope)

    @classmethod
    def of_subscription(cls, subscription: str) -> "ResourceId":
        return cls(f"/subscriptions/{subscription}")

    @classmethod
    def of_management_group(cls, name: str) -> "ResourceId":
        return cls(f"{_MANAGEMENT_GROUPS}{name}")

    def _parse(self) -> _Parts:
        """Parses the ID without its last name, so that all the VMs of a group share one cached parse."""
        shared = _parts_of(f"{self.text.rpartition('/')[0]}/{_ANY_NAME}")
        self._parts = shared if shared.names[-1:] == (_ANY_NAME,) else _parts_of(self.text)
        return self._parts

    @property
    def subscription(self) -> str:
        return (self._parts or self._parse()).subscription

    @property
    def group(self) -> str:
        return (self._parts or self._parse()).group

    @property
    def names(self) -> list[str]:
        """The resource's name, after those of its parents."""
        return [self.name if name == _ANY_NAME else name for name in (self._parts or self._parse()).names]

    @property
    def name(self) -> str:
        return self.text.rpartition("/")[2]

    @property
    def display_name(self) -> str:
        """The same as `name`, except that an instance is `<scale set>_<instance ID>`, as Azure shows it."""
        return "_".join(self.names) if self.is_a(INSTANCE) else self.name

    @property
    def kind(self) -> str:
        """The resource type, in lower case."""
        return (self._parts or self._parse()).kind

    @property
    def parent(self) -> "ResourceId":
        """The resource that this one is a child of."""
        return ResourceId(self.text.rsplit("/", 2)[0])

    @property
    def group_id(self) -> "ResourceId":
        return ResourceId.of(self.subscription, self.group)

    @property
    def top(self) -> "ResourceId":
        """The subscription that it is in, or else the management group."""
        if self.key.startswith(_MANAGEMENT_GROUPS.lower()):
            return self.of_management_group(self.key.split("/")[4])
        return self.of_subscription(self.subscription)

    @property
    def short(self) -> str:
        """`group/name`, as messages spell it."""
        names = self.names
        return "/".join([self.group, *names]) if names else self.name

    @property
    def with_subscription(self) -> str:
        return f"{self.subscription}/{self.short}" if self.group else self.short

    def short_beside(self, other: "ResourceId") -> str:
        """For a message that names both."""
        return self.short if self.subscription == other.subscription else self.with_subscription

    def is_a(self, *kinds: str) -> bool:
        return (self._parts or self._parse()).kind in _in_lower_case(kinds)

    def within(self, scopes: Iterable["ResourceId"]) -> bool:
        if isinstance(scopes, Scopes) and len(scopes) > 3:
            return scopes.around(self) is not None
        path = f"{self.key}/"
        for scope in scopes:  # noqa: SIM110 (a sweep asks this so often that a generator shows)
            if path.startswith(f"{scope.key}/"):
                return True
        return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ResourceId) and self.key == other.key

    def __lt__(self, other: "ResourceId") -> bool:
        return self.key < other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"ResourceId({self.text!r})"

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, __: "GetCoreSchemaHandler") -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(
            cls.parse, core_schema.str_schema(), serialization=core_schema.to_string_ser_schema()
        )


class Scopes(tuple[ResourceId, ...]):
    """Finds the one that holds a resource as quickly among hundreds as among a few."""

    @cached_property
    def _by_key(self) -> dict[str, ResourceId]:
        return {each.key: each for each in self}

    @cached_property
    def _depths(self) -> list[int]:
        return sorted({each.key.count("/") + 1 for each in self})

    @cached_property
    def subscriptions(self) -> Counter[str]:
        """How many of them each subscription has."""
        return Counter(each.subscription for each in self)

    def around(self, resource: ResourceId) -> ResourceId | None:
        """The outermost that holds the resource."""
        segments = resource.key.split("/")
        for depth in self._depths:
            if found := self._by_key.get("/".join(segments[:depth])):
                return found
        return None


def outermost(scopes: Iterable[ResourceId]) -> Scopes:
    """Leaves out each scope that is inside another, so that listing the rest finds no resource twice."""
    distinct = Scopes(sorted(set(scopes)))
    return Scopes(scope for scope in distinct if distinct.around(scope) == scope)
