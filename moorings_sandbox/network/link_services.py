"""Private Link services. Like an endpoint, each has a NIC that holds its addresses."""

from .. import ids, schema
from ..messages import Json, copy_of, dig
from ..store import Resource
from ..world import World
from . import addresses, reads
from .writes import Kind, register, set_state


def _prepare(world: World, service: Json, old: Json | None) -> None:
    properties = service["properties"]
    alias = f"{service['name']}.{world.guid()}.{service['location']}.azure.privatelinkservice"
    properties["alias"] = dig(old, "properties", "alias") or alias
    for index, configuration in enumerate(properties["ipConfigurations"]):
        configuration["properties"].setdefault("primary", index == 0)
        configuration["properties"].setdefault("privateIPAllocationMethod", "Dynamic")
    nic_id = f"{ids.group_of(service['id'])}/providers/Microsoft.Network/networkInterfaces/{service['name']}"
    properties["networkInterfaces"] = dig(old, "properties", "networkInterfaces") or [
        {"id": f"{nic_id}.nic.{world.guid()}"}
    ]
    _write_nic(world, service, properties["networkInterfaces"][0]["id"])


def _write_nic(world: World, service: Json, nic_id: str) -> None:
    given = copy_of(service["properties"]["ipConfigurations"])
    configurations = [{"name": each["name"], "properties": each["properties"]} for each in given]
    nic = {
        "name": ids.name_of(nic_id),
        "id": nic_id,
        "type": "Microsoft.Network/networkInterfaces",
        "location": service["location"],
        "properties": {"ipConfigurations": configurations, "privateLinkService": {"id": service["id"]}},
    }
    schema.name_parts(nic, ids.NIC)
    addresses.assign(world, nic, world.store.find(nic_id), "ipConfigurations")
    set_state(nic, ids.NIC, "Succeeded")
    world.store.reindex(world.save(nic))


def _settle(world: World, service: Resource) -> None:
    for pointer in [] if world.store.holds(service) else schema.parts_of(service.body, "networkInterfaces"):
        if nic := world.store.get(pointer["id"]):
            world.store.remove(nic)


def _show(world: World, service: Resource) -> Json:
    shown = reads.show(world, service)
    for configuration in schema.parts_of(shown, "ipConfigurations"):
        configuration["properties"]["provisioningState"] = "Succeeded"
    return shown


register(Kind("privateLinkServices", _prepare, settle=_settle, show=_show))
