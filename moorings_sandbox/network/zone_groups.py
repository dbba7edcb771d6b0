"""An endpoint's DNS zone groups, and the A records that Azure keeps for them."""

from .. import ids, schema
from ..arm.routing import RENDERERS, Call, readable, render, route
from ..dns import record_set
from ..messages import AzureError, Json, Response, dig
from ..operations import Operation
from ..store import Resource
from ..world import World
from . import reads

GROUPS = "Microsoft.Network/privateEndpoints/*/privateDnsZoneGroups"
TTL = 10

readable(GROUPS)
RENDERERS[ids.ZONE_GROUP] = reads.show


def _record_sets(world: World, endpoint: Resource, zone: str) -> list[Json]:
    suffix = "." + zone.lower().removeprefix("privatelink.").replace("vaultcore", "vault")
    nics = [
        world.store.find(each["id"]) or {} for each in schema.parts_of(endpoint.body, "networkInterfaces")
    ]
    return [
        {
            "recordType": "A",
            "recordSetName": fqdn.removesuffix(suffix),
            "fqdn": f"{fqdn.removesuffix(suffix)}.{zone}",
            "ttl": TTL,
            "ipAddresses": [configuration["properties"]["privateIPAddress"]],
        }
        for nic in nics
        for configuration in schema.parts_of(nic, "ipConfigurations")
        for fqdn in dig(configuration, "properties", "privateLinkConnectionProperties", "fqdns") or []
        if fqdn.endswith(suffix)
    ]


def _describe(world: World, endpoint: Resource, group: Resource, state: str) -> None:
    group.properties["provisioningState"] = state
    for config in schema.parts_of(group.body, "privateDnsZoneConfigs"):
        records = _record_sets(world, endpoint, ids.name_of(config["properties"]["privateDnsZoneId"]))
        records = [record | {"provisioningState": state} for record in records]
        config["properties"].update(provisioningState=state, recordSets=records)


def write_records(world: World, endpoint: Resource) -> None:
    """Makes the zones hold what the endpoint's zone groups ask for, and nothing that they no longer do."""
    guid = endpoint.properties.get("resourceGuid")
    creator = f"created by private endpoint {endpoint.name} with resource guid {guid}"
    wanted = {}
    for group in world.store.under(endpoint.key, ids.ZONE_GROUP):
        _describe(world, endpoint, group, group.properties.get("provisioningState", "Succeeded"))
        for config in schema.parts_of(group.body, "privateDnsZoneConfigs"):
            if zone := world.store.get(config["properties"]["privateDnsZoneId"]):
                for record in config["properties"]["recordSets"]:
                    wanted[f"{zone.id}/A/{record['recordSetName']}"] = record["ipAddresses"]
    for record_id in endpoint.hidden.get("records", set()) - wanted.keys():
        stale = world.store.get(record_id)
        if stale and dig(stale.properties, "metadata", "creator") == creator:
            world.store.remove(stale)
    for record_id, found in wanted.items():
        records = [{"ipv4Address": address} for address in found]
        world.save(record_set(record_id, {"ttl": TTL, "metadata": {"creator": creator}, "aRecords": records}))
    endpoint.hidden["records"] = set(wanted)


@route("PUT", f"{GROUPS}/*")
def put(call: Call) -> Response:
    world, endpoint, old = (
        call.world,
        call.existing(ids.parent_of(call.path)),
        call.world.store.get(call.path),
    )
    if old is None and world.store.under(endpoint.key, ids.ZONE_GROUP):
        message = f"{endpoint.id} has a private DNS zone group already."
        raise AzureError(400, "MoreThanOnePrivateDnsZoneGroupPerPrivateEndpointNotAllowed", message)
    body = call.new_body(old, located=False)
    for config in schema.parts_of(body, "privateDnsZoneConfigs"):
        zone = config["properties"]["privateDnsZoneId"]
        call.check_linked("Microsoft.Network/privateDnsZones/join/action", zone)
        if not world.store.get(zone):
            raise AzureError(400, "InvalidPrivateDnsZoneIds", f"Private DNS zone {zone} was not found.")
        config["id"] = f"{body['id']}/privateDnsZoneConfigs/{config['name']}"
    group = world.save(body)
    _describe(world, endpoint, group, "Updating")

    def finish(operation: Operation) -> None:
        _describe(world, endpoint, group, "Succeeded" if operation.succeeded else "Failed")
        if operation.succeeded and world.store.holds(endpoint):
            write_records(world, endpoint)

    call.begin("update" if old else "create", group.id, world.durations.network_write, finish)
    return call.accepted(200 if old else 201, render(world, group), retry_after=10)


@route("DELETE", f"{GROUPS}/*")
def delete(call: Call) -> Response:
    world, endpoint = call.world, call.existing(ids.parent_of(call.path))
    if (group := world.store.get(call.path)) is None:
        return Response(204)

    def finish(operation: Operation) -> None:
        if operation.succeeded and world.store.holds(endpoint):
            world.store.remove(group)
            write_records(world, endpoint)

    call.begin("delete", group.id, world.durations.network_delete, finish)
    return call.accepted(202, retry_after=10)
