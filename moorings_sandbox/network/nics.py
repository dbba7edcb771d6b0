"""Network interfaces."""

from .. import ids, schema
from ..arm.routing import RENDERERS
from ..messages import AzureError, Json, dig
from ..store import Resource
from ..world import World
from . import addresses, reads
from .balancers import check_membership, pools_of
from .writes import Kind, register

RESERVATION = 180


def vnet_of(nic: Json) -> str:
    subnets = (dig(each, "properties", "subnet", "id") for each in schema.parts_of(nic, "ipConfigurations"))
    return ids.parent_of(next(filter(None, subnets), "")).lower()


def reserve(world: World, nic: Resource, vm_id: str) -> None:
    nic.hidden["reservation"] = vm_id.lower(), world.now + RESERVATION / world.speed


def check_not_reserved(world: World, nic: Resource, wanted_by: str = "") -> None:
    holder, until = nic.hidden.get("reservation", ("", 0))
    if world.now < until and holder != wanted_by.lower():
        message = f"Nic(s) in request is reserved for another Virtual Machine for {RESERVATION} seconds."
        raise AzureError(
            400, "NicReservedForAnotherVm", f"{message} Nic: {nic.id}, reserved for VM: {holder}"
        )


def assign_addresses(world: World, nic: Json, old: Json | None) -> None:
    configurations = [each["properties"] for each in schema.parts_of(nic, "ipConfigurations")]
    if not configurations or not all(dig(each, "subnet", "id") for each in configurations):
        raise AzureError(400, "SubnetIsRequired", f"{nic['id']} needs an IP configuration, with a subnet.")
    if len({each["subnet"]["id"].lower() for each in configurations}) > 1:
        message = f"The IP configurations of {nic['id']} must be in one subnet."
        raise AzureError(400, "IpConfigurationsOnSameNicCannotUseDifferentSubnets", message)
    for each in configurations:
        each["primary"] = len(configurations) == 1 or bool(each.get("primary"))
    if sum(each["primary"] for each in configurations) != 1:
        message = f"{nic['id']} must have exactly one primary IP configuration."
        raise AzureError(400, "NetworkInterfaceMustHaveOnePrimaryIpConfiguration", message)
    addresses.assign(world, nic, old, "ipConfigurations")


def _prepare(world: World, nic: Json, old: Json | None) -> None:
    properties, before = nic["properties"], old["properties"] if old else {}
    if endpoint := dig(before, "privateEndpoint", "id"):
        message = f"Network interface {nic['id']} cannot be modified: it belongs to {endpoint}."
        raise AzureError(400, "CannotModifyNicAttachedToPrivateEndpoint", message)
    names = {each["name"].lower() for each in properties["ipConfigurations"]}
    for former in before.get("ipConfigurations", []):
        if former["properties"].get("primary", True) and former["name"].lower() not in names:
            message = f"The primary IP configuration {former['name']} cannot be deleted or renamed."
            raise AzureError(400, "IpConfigDeleteNotSupported", message)
    for name in ("macAddress", "primary", "privateEndpoint"):
        properties.pop(name, None)
        if name in before:
            properties[name] = before[name]
    properties.setdefault("enableAcceleratedNetworking", False)
    properties.setdefault("enableIPForwarding", False)
    properties.setdefault("nicType", "Standard")
    properties["dnsSettings"] = {
        "dnsServers": [],
        "appliedDnsServers": [],
        **properties.get("dnsSettings", {}),
    }
    assign_addresses(world, nic, old)
    if old and vnet_of(nic) != vnet_of(old) and world.store.source(nic["id"], "virtualMachine"):
        raise AzureError(400, "SubnetsNotInSameVnet", f"{nic['id']} is on a VM, which cannot leave its VNet.")
    for configuration in properties["ipConfigurations"]:
        public_ip = dig(configuration, "properties", "publicIPAddress", "id")
        user = public_ip and world.store.source(public_ip, "ipConfiguration")
        if user and not ids.within(user.lower(), nic["id"].lower()):
            raise AzureError(400, "PublicIPAddressInUse", f"{public_ip} is already allocated to {user}.")
    check_membership(world, nic, old, vnet_of(nic))


def _seconds(world: World, nic: Json, old: Json | None) -> float:
    """A NIC that nothing runs on is written at once."""
    field = "applicationGatewayBackendAddressPools"
    if pools_of(nic, field) != pools_of(old or {}, field):
        return world.durations.gateway
    return world.durations.network_write if world.store.source(nic["id"], "virtualMachine") else 0


def _availability_set(world: World, key: str) -> str | None:
    vm = world.store.find(world.store.source(key, "virtualMachine") or "")
    availability_set = dig(vm, "properties", "availabilitySet", "id")
    return availability_set.lower() if availability_set else None


def _check_delete(world: World, nic: Resource) -> None:
    if endpoint := dig(nic.properties, "privateEndpoint", "id"):
        message = f"Network interface {nic.id} cannot be deleted: it belongs to {endpoint}."
        raise AzureError(400, "NicInUseWithPrivateEndpoint", message)
    check_not_reserved(world, nic)


def _show(world: World, nic: Resource) -> Json:
    shown = reads.show(world, nic)
    if str(dig(nic.properties, "privateEndpoint", "id")).lower() in world.endpoints_without_ips:
        for configuration in schema.parts_of(shown, "ipConfigurations"):
            configuration["properties"].pop("privateIPAddress", None)
    return shown


register(
    Kind(
        "networkInterfaces",
        _prepare,
        seconds=_seconds,
        shares=_availability_set,
        check_delete=_check_delete,
        show=_show,
    )
)
RENDERERS[ids.INSTANCE_NIC] = reads.show
