"""Reads from ARM, as the JSON that it returns."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from moorings.azure import rest
from moorings.azure.connection import ONCE, Connection
from moorings.azure.failures import translated
from moorings.azure.models.base import Json
from moorings.azure.models.compute import Size
from moorings.azure.models.operation import OperationStatus
from moorings.azure.pacing import read_options
from moorings.azure.permissions import not_allowed, permissions_of_caller
from moorings.core import ids
from moorings.core.errors import Missing
from moorings.core.ids import ResourceId

# For each type: the SDK client, its operations, and the method that lists a whole subscription.
_OPERATIONS = {
    kind.lower(): where
    for kind, where in {
        ids.VM: ("compute", "virtual_machines", "list_all"),
        ids.SCALE_SET: ("compute", "virtual_machine_scale_sets", "list_all"),
        ids.INSTANCE: ("compute", "virtual_machine_scale_set_vms", ""),
        ids.DISK: ("compute", "disks", "list"),
        ids.NIC: ("network", "network_interfaces", "list_all"),
        ids.LOAD_BALANCER: ("network", "load_balancers", "list_all"),
        ids.BALANCER_POOL: ("network", "load_balancer_backend_address_pools", ""),
        ids.GATEWAY: ("network", "application_gateways", "list_all"),
        ids.PUBLIC_IP: ("network", "public_ip_addresses", "list_all"),
        ids.ENDPOINT: ("network", "private_endpoints", "list_by_subscription"),
        ids.VNET: ("network", "virtual_networks", "list_all"),
        ids.SUBNET: ("network", "subnets", ""),
        ids.NSG: ("network", "network_security_groups", "list_all"),
        "Microsoft.Network/routeTables": ("network", "route_tables", "list_all"),
        "Microsoft.Network/natGateways": ("network", "nat_gateways", "list_all"),
        ids.DNS_ZONE: ("dns", "private_zones", "list"),
        f"{ids.DNS_ZONE}/virtualNetworkLinks": ("dns", "virtual_network_links", ""),
    }.items()
}

LOCKS = "providers/Microsoft.Authorization/locks"
_MOST_SUGGESTED = 5


class Availability(NamedTuple):
    """Azure's answer to whether a private IP is free."""

    is_free: bool
    free_instead: tuple[str, ...]
    """If it is not, the first few of its subnet that are."""

    @property
    def lists_all(self) -> bool:
        return len(self.free_instead) < _MOST_SUGGESTED


class Reads:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _operations(self, kind: str, subscription: str) -> Any:
        client, operations, _ = _OPERATIONS[kind.lower()]
        return getattr(getattr(self._connection, client)(subscription), operations)

    def get(self, resource: ResourceId) -> Json | None:
        """None only when Azure says that the resource does not exist. A machine has its instance view."""
        with suppress(Missing), translated(f"Reading {resource.short}"):
            if resource.is_a(ids.INSTANCE_NIC):
                nics = self._connection.network(resource.subscription).network_interfaces
                get = nics.get_virtual_machine_scale_set_network_interface
                return rest.fetched(get, resource.group, *resource.names)
            if resource.is_a(ids.INSTANCE_PUBLIC_IP):
                public_ips = self._connection.network(resource.subscription).public_ip_addresses
                get_ip = public_ips.get_virtual_machine_scale_set_public_ip_address
                return rest.fetched(get_ip, resource.group, *resource.names)
            options = {"expand": "instanceView"} if resource.is_a(ids.VM, ids.INSTANCE) else {}
            operations = self._operations(resource.kind, resource.subscription)
            return rest.fetched(operations.get, resource.group, *resource.names, **options, **read_options())
        return None

    def availability(self, vnet: ResourceId, ip: str) -> Availability:
        with translated(f"Asking whether {ip} is free in {vnet.short}"):
            check = self._connection.network(vnet.subscription).virtual_networks.check_ip_address_availability
            answer = rest.fetched(check, vnet.group, vnet.name, ip_address=ip)
            return Availability(answer["available"], tuple(answer.get("availableIPAddresses") or ()))

    def exists(self, resource: ResourceId) -> bool:
        if resource.kind in _OPERATIONS:
            return self.get(resource) is not None
        # A scope says so when it is listed. Anything else is given the benefit of the doubt.
        with suppress(Missing), translated(f"Reading {resource.short}"):
            if resource.is_a(ids.GROUP):
                next(self._listed(ids.VM, resource), None)
            return True
        return False

    def listing(
        self, kind: str, within: ResourceId, missing_groups: set[ResourceId] | None = None
    ) -> Iterator[Json]:
        """Everything of one type in a subscription, a group or a parent. Empty if that does not exist.

        If Azure says that the group does not, it is added to `missing_groups`.
        """
        try:
            with translated(f"Listing {kind.rpartition('/')[2]} in {within.short}"):
                yield from self._listed(kind, within)
        except Missing as missing:
            if missing_groups is not None and missing.code == "ResourceGroupNotFound":
                missing_groups.add(within.group_id)

    def _listed(self, kind: str, within: ResourceId) -> Iterator[Json]:
        if kind == ids.INSTANCE_NIC:
            nics = self._connection.network(within.subscription).network_interfaces
            return rest.listed(
                nics.list_virtual_machine_scale_set_network_interfaces, within.group, within.name
            )
        if kind == f"{ids.VNET}/usages":
            vnets = self._connection.network(within.subscription).virtual_networks
            return rest.listed(vnets.list_usage, within.group, within.name)
        if kind == ids.ZONE_GROUP:
            groups = self._connection.network(within.subscription).private_dns_zone_groups
            return rest.listed(
                groups.list, private_endpoint_name=within.name, resource_group_name=within.group
            )
        if kind.lower() not in _OPERATIONS:
            return rest.children(self._connection, within, f"providers/{kind}")
        operations = self._operations(kind, within.subscription)
        if within.is_a(ids.SUBSCRIPTION):
            return rest.listed(getattr(operations, _OPERATIONS[kind.lower()][2]))
        if kind in (ids.DISK, ids.DNS_ZONE):
            return rest.listed(operations.list_by_resource_group, within.group)
        return rest.listed(operations.list, within.group, *([] if within.is_a(ids.GROUP) else within.names))

    def statuses(self, within: ResourceId) -> list[Json]:
        """The machines of a subscription or a Uniform scale set, with their instance views."""
        compute = self._connection.compute(within.subscription)
        with translated(f"Listing the power states in {within.short}"):
            if within.is_a(ids.SCALE_SET):
                instances = compute.virtual_machine_scale_set_vms.list
                return list(rest.listed(instances, within.group, within.name, expand="instanceView"))
            return list(rest.listed(compute.virtual_machines.list_all, status_only="true"))

    def operation(self, url: str) -> OperationStatus:
        try:
            with translated("Reading an operation"):
                response = rest.send(self._connection, "GET", url, **ONCE)
                return OperationStatus.from_arm(
                    response.status_code, response.json() if response.content else {}
                )
        except Missing:
            return OperationStatus("Forgotten")

    def sizes(self, subscription: str, location: str) -> dict[str, Size]:
        with translated(f"Listing VM sizes in {location}"):
            operations = self._connection.compute(subscription).resource_skus
            skus = rest.listed(operations.list, filter=f"location eq '{location}'")
            sizes = [Size.from_arm(sku) for sku in skus if sku["resourceType"] == "virtualMachines"]
        return {size.name.lower(): size for size in sizes}

    def read_only_locks(self, resource: ResourceId) -> list[ResourceId]:
        """The locks, its own or inherited, that forbid changing `resource`."""
        with translated(f"Listing the locks on {resource.short}"):
            listed = rest.children(self._connection, resource, LOCKS)
            locks = [ResourceId(lock["id"]) for lock in listed if lock["properties"]["level"] == "ReadOnly"]
        return [lock for lock in locks if resource.within([lock.parent.parent])]

    def missing_rights(self, scope: ResourceId, actions: Iterable[str]) -> list[str]:
        """Which of `actions` this identity may not perform on `scope`."""
        return not_allowed(actions, permissions_of_caller(self._connection, scope))
