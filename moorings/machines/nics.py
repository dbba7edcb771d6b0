"""The only code that writes or repairs a NIC. A job says what the NIC should be, as a changed copy of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from moorings.azure.models.base import Json, properties
from moorings.azure.models.compute import Machine
from moorings.azure.models.network import BALANCER_POOLS, GATEWAY_POOLS, IpConfiguration, Nic
from moorings.core import ids, marks
from moorings.core.ids import ResourceId
from moorings.core.marks import Ownership, Tags
from moorings.core.tag_values import filled
from moorings.engine.declarations import Container, Edit
from moorings.engine.plan import Decision, Wait, Write
from moorings.machines.state import unchangeable

if TYPE_CHECKING:
    from moorings.azure.writes import Writes


@dataclass(frozen=True, kw_only=True)
class WriteNic(Write):
    """Sends back all that Azure returned, with its ETag, and with only the differences changed."""

    nic: Nic
    wanted: Nic

    def send(self, writes: "Writes") -> str | None:
        document = self.nic.editable()
        given = properties(document)
        sent = {each["name"]: each for each in given["ipConfigurations"]}
        given["ipConfigurations"] = [
            _configuration(each, sent.get(each.name)) for each in self.wanted.configurations
        ]
        return writes.replace_nic(self.nic.id, document | {"tags": dict(self.wanted.tags)})


@dataclass(frozen=True, kw_only=True)
class CreateNic(Write):
    action: str = "create-nic"
    nic: Nic
    resource_tags: Mapping[str, str]
    keeps_names: bool = False
    """For a NIC that a template may declare, which could not rename its IP configurations back."""

    def send(self, writes: "Writes") -> str | None:
        nic = self.nic
        label = {"internalDnsNameLabel": nic.dns_label} if nic.dns_label else {}
        document = {
            "location": nic.location,
            "tags": {**filled(self.resource_tags, nic.id.name), **nic.tags},
            "properties": {
                **({"networkSecurityGroup": {"id": nic.nsg.text}} if nic.nsg else {}),
                "enableAcceleratedNetworking": nic.accelerated,
                "enableIPForwarding": nic.ip_forwarding,
                "dnsSettings": {"dnsServers": list(nic.dns_servers), **label},
                **nic.advanced_settings,
                "ipConfigurations": [
                    _configuration(replace(each, primary=each is nic.main), None)
                    for each in nic.configurations
                ],
            },
        }
        return (writes.recreate_nic if self.keeps_names else writes.create_nic)(nic.id, document)


@dataclass(frozen=True, kw_only=True)
class DeleteNic(Write):
    action: str = "delete-nic"
    nic: Nic

    def send(self, writes: "Writes") -> str | None:
        return writes.delete_nic(self.nic.id, self.nic.etag)


def change_nic(
    nic: Nic,
    wanted: Nic,
    machine: Machine | None,
    *,
    action: str,
    reason: str,
    edits: Sequence[Edit],
    lane: str = "",
) -> list[Decision]:
    """The step that makes the NIC as `wanted`, or the wait for that. Nothing if it is so, and is sound."""
    if wanted == nic:
        return repair_nic(nic, machine, lane)
    changed = _references(nic) ^ _references(wanted)
    step = WriteNic(
        action=action,
        reason=reason,
        edits=edits,
        lane=lane,
        about=[nic.id, *sorted(changed)],
        nic=nic,
        wanted=wanted,
    )
    return [_hold_up(nic, machine) or step]


def repair_nic(nic: Nic, machine: Machine | None, lane: str = "") -> list[Decision]:
    """Writes a failed NIC again as it stands, which is Azure's remedy.

    A write that fails may still show its change, so nothing else would repeat it. The NIC would stay Failed,
    and block every load balancer that it is behind.
    """
    if not nic.failed:
        return []
    step = WriteNic(
        action="repair-nic",
        reason=f"Write NIC {nic.id.short} again as it is, because it has failed.",
        edits=[Edit(Container("provisioningState"), nic.id.key, nic.guid, made_by=None)],
        lane=lane,
        about=[nic.id],
        nic=nic,
        wanted=nic,
    )
    return [_hold_up(nic, machine) or step]


def _hold_up(nic: Nic, machine: Machine | None) -> Wait | None:
    if machine and (wait := unchangeable(machine)):
        return wait
    message = f"NIC {nic.id.short} waits for Azure to finish changing it."
    return Wait("nic-busy", message, 5) if nic.busy else None


def _references(nic: Nic) -> set[ResourceId]:
    return {*nic.pools, *(each.public_ip for each in nic.configurations if each.public_ip)}


def with_each(nic: Nic, change: Callable[[IpConfiguration], IpConfiguration]) -> Nic:
    return replace(nic, configurations=tuple(map(change, nic.configurations)))


def with_marks(nic: Nic, ownership: Ownership) -> Nic:
    """A NIC with no room for another tag is left without. The journal then shows who made what."""
    written = ownership.as_tags()
    tags = nic.tags.without(*written) | {key: value for key, value in written.items() if value}
    return replace(nic, tags=Tags(tags)) if len(tags) <= marks.MAX_TAGS else nic


def _configuration(wanted: IpConfiguration, sent: Json | None) -> Json:
    before = _fields(IpConfiguration.from_arm(sent)) if sent else {}
    changed = {key: value for key, value in _fields(wanted).items() if value != before.get(key)}
    given = {key: value for key, value in (properties(sent or {}) | changed).items() if value is not None}
    return (sent or {"name": wanted.name}) | {"properties": given}


def _fields(configuration: IpConfiguration) -> Json:
    def pointers(resources: Sequence[ResourceId], *kinds: str) -> list[Json]:
        return [{"id": each.text} for each in resources if not kinds or each.is_a(*kinds)]

    public_ip, gateway = configuration.public_ip, configuration.gateway_frontend
    is_static = configuration.static and not configuration.is_prefix
    # Always say what becomes of the public IP, because Azure keeps the old option if it is left out.
    option = {"deleteOption": "Delete" if configuration.deletes_public_ip else "Detach"}
    return {
        "primary": configuration.primary,
        "subnet": {"id": str(configuration.subnet)},
        "privateIPAddressVersion": configuration.version,
        "privateIPAllocationMethod": "Static" if is_static else "Dynamic",
        "privateIPAddress": configuration.ip if is_static else None,
        # Azure picks the range of a prefix.
        "privateIPAddressPrefixLength": configuration.prefix_length if configuration.is_prefix else None,
        "publicIPAddress": {"id": public_ip.text, "properties": option} if public_ip else None,
        "gatewayLoadBalancer": {"id": gateway.text} if gateway else None,
        "applicationSecurityGroups": pointers(configuration.security_groups),
        BALANCER_POOLS: pointers(configuration.pools, ids.BALANCER_POOL),
        GATEWAY_POOLS: pointers(configuration.pools, ids.GATEWAY_POOL),
        "loadBalancerInboundNatRules": pointers(configuration.nat_rules),
    }
