"""A person using Azure: real ARM requests, in process, as a principal who may do anything."""

import json
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from . import ids
from .cloud import Cloud
from .messages import AzureError, Json, Request, merged
from .world import OPERATOR

Tags = Mapping[str, str] | None
ARM = "https://management.azure.com"
SIZE = "Standard_D2s_v5"
IMAGE = {"publisher": "Canonical", "offer": "ubuntu-24_04-lts", "sku": "server", "version": "latest"}


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _pointer(resource_id: str | None) -> Json | None:
    return {"id": resource_id} if resource_id else None


def _pointers(resource_ids: Sequence[str]) -> list[Json] | None:
    return [{"id": resource_id} for resource_id in resource_ids] or None


def _part(name: str, **properties: Any) -> Json:
    return {"name": name, "properties": _given(**properties)}


class Operator:
    """Each call waits for its operation unless `wait=False`, and raises `AzureError` if Azure says no.

    A builder returns the resource's ID. Its `group` is a name or an ID, and is created if need be. Its
    `options` are those of `create`.
    """

    def __init__(self, cloud: Cloud, subscription: str | None = None, location: str = "eastus") -> None:
        self.cloud, self.location = cloud, location
        self.subscription = subscription or cloud.subscription

    def request(
        self, method: str, path: str, body: Any = None, headers: Tags = None, wait: bool = True
    ) -> Any:
        """Sends one request to an ID, a path with a query, or a URL (a vault's), and returns its JSON."""
        url = path if path.startswith("https://") else ARM + path
        if "api-version=" not in url:
            url += f"{'&' if '?' in url else '?'}api-version=2024-07-01"
        token, _ = self.cloud.tokens.issue(OPERATOR, f"https://{urlsplit(url).hostname}")
        content = b"" if body is None else json.dumps(body).encode()
        response = self.cloud.handle(
            Request(method, url, {"Authorization": f"Bearer {token}", **(headers or {})}, content)
        )
        if response.status >= 400:
            error = response.json()["error"]
            raise AzureError(response.status, error["code"], error["message"], response.headers)
        poll = response.headers.get("Azure-AsyncOperation") or response.headers.get("Location")
        if wait and poll:
            operation_id = ids.name_of(urlsplit(poll).path)
            self.cloud.wait(operation_id)
            if error := self.cloud.operations.by_id[operation_id].error:
                raise AzureError(response.status, error["code"], error["message"])
        return response.json()

    def group(self, name: str) -> str:
        group_id = (
            name if name.startswith("/") else f"/subscriptions/{self.subscription}/resourceGroups/{name}"
        )
        if self.cloud.resource(group_id) is None:
            self.request("PUT", group_id, {"location": self.location})
        return group_id

    def create(
        self,
        group: str,
        path: str,
        body: Json,
        tags: Tags = None,
        location: str | None = None,
        properties: Json | None = None,
        wait: bool = True,
    ) -> str:
        """PUTs a path such as `Network/natGateways/out`. `properties` is merged over the body's own."""
        resource_id = f"{self.group(group)}/providers/Microsoft.{path}"
        body = {"location": location or self.location, **_given(tags=tags), **body}
        self.request("PUT", resource_id, merged(body, {"properties": properties or {}}), wait=wait)
        return resource_id

    def _network(
        self, group: str, path: str, options: Json, sku: str | None = None, **properties: Any
    ) -> str:
        body = _given(properties=_given(**properties), sku=sku and {"name": sku})
        return self.create(group, f"Network/{path}", body, **options)

    def _put_part(self, part_id: str, **properties: Any) -> str:
        self.request("PUT", part_id, {"properties": _given(**properties)})
        return part_id

    # Networks

    def vnet(
        self, group: str, name: str, prefix: str = "10.0.0.0/16", subnets: Tags = None, **options: Any
    ) -> str:
        parts = [_part(subnet, addressPrefix=block) for subnet, block in (subnets or {}).items()]
        space = {"addressPrefixes": [prefix]}
        return self._network(group, f"virtualNetworks/{name}", options, addressSpace=space, subnets=parts)

    def subnet(
        self,
        subnet_id: str,
        prefix: str | None = None,
        nsg: str | None = None,
        route_table: str | None = None,
        nat_gateway: str | None = None,
        **properties: Any,
    ) -> str:
        """Creates a subnet, or changes what is given and keeps the rest."""
        changes = _given(
            addressPrefix=prefix,
            networkSecurityGroup=_pointer(nsg),
            routeTable=_pointer(route_table),
            natGateway=_pointer(nat_gateway),
        )
        current = (self.cloud.resource(subnet_id) or {}).get("properties", {})
        return self._put_part(subnet_id, **(current | changes | properties))

    def peer(self, one: str, other: str) -> None:
        for local, remote in ((one, other), (other, one)):
            peering = f"{local}/virtualNetworkPeerings/to-{ids.name_of(remote)}"
            self._put_part(peering, remoteVirtualNetwork=_pointer(remote))

    def nic(
        self,
        group: str,
        name: str,
        subnet_id: str,
        ip: str | None = None,
        tags: Tags = None,
        nsg: str | None = None,
        public_ip: str | None = None,
        asgs: Sequence[str] = (),
        pools: Sequence[str] = (),
        accelerated: bool = False,
        **options: Any,
    ) -> str:
        of_gateways = [pool for pool in pools if "/applicationgateways/" in pool.lower()]
        configuration = _part(
            "ipconfig1",
            subnet=_pointer(subnet_id),
            privateIPAddress=ip,
            privateIPAllocationMethod="Static" if ip else "Dynamic",
            publicIPAddress=_pointer(public_ip),
            applicationSecurityGroups=_pointers(asgs),
            loadBalancerBackendAddressPools=_pointers([pool for pool in pools if pool not in of_gateways]),
            applicationGatewayBackendAddressPools=_pointers(of_gateways),
        )
        return self._network(
            group,
            f"networkInterfaces/{name}",
            options | {"tags": tags},
            ipConfigurations=[configuration],
            networkSecurityGroup=_pointer(nsg),
            enableAcceleratedNetworking=accelerated,
        )

    def nsg(self, group: str, name: str, rules: Sequence[Json] = (), **options: Any) -> str:
        """A rule is its `name` and ARM's properties. What it leaves out is Inbound, Allow and `*`."""
        parts = []
        for rule in rules:
            defaults = {"direction": "Inbound", "access": "Allow", "protocol": "*"}
            for side in ("source", "destination"):
                if f"{side}PortRanges" not in rule:
                    defaults[f"{side}PortRange"] = "*"
                if not rule.keys() & {f"{side}AddressPrefixes", f"{side}ApplicationSecurityGroups"}:
                    defaults[f"{side}AddressPrefix"] = "*"
            parts.append(rule if "properties" in rule else _part(**(defaults | rule)))
        return self._network(group, f"networkSecurityGroups/{name}", options, securityRules=parts)

    def asg(self, group: str, name: str, **options: Any) -> str:
        return self._network(group, f"applicationSecurityGroups/{name}", options)

    def route_table(self, group: str, name: str, routes: Sequence[Json] = (), **options: Any) -> str:
        """A route is its `name` and ARM's properties."""
        return self._network(
            group, f"routeTables/{name}", options, routes=[_part(**route) for route in routes]
        )

    def public_ip(self, group: str, name: str, sku: str = "Standard", **options: Any) -> str:
        return self._network(
            group, f"publicIPAddresses/{name}", options, sku, publicIPAllocationMethod="Static"
        )

    def nat_gateway(self, group: str, name: str, **options: Any) -> str:
        addresses = _pointers([self.public_ip(group, f"{name}-ip")])
        return self._network(group, f"natGateways/{name}", options, "Standard", publicIpAddresses=addresses)

    def load_balancer(
        self,
        group: str,
        name: str,
        pools: Sequence[str] = ("pool",),
        subnet_id: str | None = None,
        sku: str = "Standard",
        ports: Sequence[int] = (),
        probe_port: int | None = None,
        outbound: bool = False,
        **options: Any,
    ) -> str:
        """Internal given a subnet, else public. The first pool gets a rule for each port."""
        own = f"{self.group(group)}/providers/Microsoft.Network/loadBalancers/{name}"
        address = (
            None if subnet_id else self.public_ip(group, f"{name}-ip", sku, location=options.get("location"))
        )
        frontend = _pointer(f"{own}/frontendIPConfigurations/frontend")
        pool = _pointer(f"{own}/backendAddressPools/{pools[0]}") if pools else None
        probe = _pointer(f"{own}/probes/health") if probe_port else None
        rule = {
            "protocol": "Tcp",
            "frontendIPConfiguration": frontend,
            "backendAddressPool": pool,
            "probe": probe,
        }
        way_out = _part("out", protocol="All", frontendIPConfigurations=[frontend], backendAddressPool=pool)
        return self._network(
            group,
            f"loadBalancers/{name}",
            options,
            sku,
            frontendIPConfigurations=[
                _part("frontend", subnet=_pointer(subnet_id), publicIPAddress=_pointer(address))
            ],
            backendAddressPools=[_part(each) for each in pools],
            probes=[_part("health", protocol="Tcp", port=probe_port)] if probe else [],
            loadBalancingRules=[
                _part(f"tcp-{port}", frontendPort=port, backendPort=port, **rule) for port in ports
            ],
            outboundRules=[way_out] if outbound else [],
        )

    def application_gateway(
        self, group: str, name: str, subnet_id: str, pools: Sequence[str] = ("pool",), **options: Any
    ) -> str:
        return self._network(
            group,
            f"applicationGateways/{name}",
            options,
            gatewayIPConfigurations=[_part("gateway", subnet=_pointer(subnet_id))],
            backendAddressPools=[_part(each) for each in pools],
        )

    def endpoint(
        self,
        group: str,
        name: str,
        subnet_id: str,
        service_id: str,
        group_id: str | None = None,
        ips: Tags = None,
        manual: bool = False,
        zone: str | None = None,
        **options: Any,
    ) -> str:
        """`ips` maps member names ("" for a Private Link service) to static IPs. `zone` adds a zone group."""
        connection = _part(name, privateLinkServiceId=service_id, groupIds=[group_id] if group_id else None)
        static = [
            _part(f"static-{index}", groupId=group_id, memberName=member, privateIPAddress=address)
            for index, (member, address) in enumerate((ips or {}).items())
        ]
        endpoint_id = self._network(
            group,
            f"privateEndpoints/{name}",
            options,
            subnet=_pointer(subnet_id),
            ipConfigurations=static,
            privateLinkServiceConnections=[] if manual else [connection],
            manualPrivateLinkServiceConnections=[connection] if manual else [],
        )
        if zone:
            configs = [_part("zone", privateDnsZoneId=zone)]
            self._put_part(f"{endpoint_id}/privateDnsZoneGroups/default", privateDnsZoneConfigs=configs)
        return endpoint_id

    def zone(self, group: str, name: str, vnets: Sequence[str] = (), **options: Any) -> str:
        zone_id = self._network(group, f"privateDnsZones/{name}", options | {"location": "global"})
        for vnet in vnets:
            link = f"privateDnsZones/{name}/virtualNetworkLinks/{ids.name_of(vnet)}"
            self._network(
                group, link, {"location": "global"}, virtualNetwork=_pointer(vnet), registrationEnabled=False
            )
        return zone_id

    # Machines

    def vm(
        self,
        group: str,
        name: str,
        subnet_id: str | None = None,
        nics: Sequence[str] | None = None,
        tags: Tags = None,
        size: str = SIZE,
        zone: str | None = None,
        ephemeral: bool = False,
        delete_option: str = "Detach",
        scale_set: str | None = None,
        **options: Any,
    ) -> str:
        """With `subnet_id`, its first NIC is a new `<name>-nic`. `scale_set` is a Flexible set to join."""
        own = (
            [self.nic(group, f"{name}-nic", subnet_id, location=options.get("location"))] if subnet_id else []
        )
        pointers = [
            {"id": nic, "properties": {"primary": index == 0, "deleteOption": delete_option}}
            for index, nic in enumerate([*own, *(nics or ())])
        ]
        disk = _given(
            osType="Linux",
            createOption="FromImage",
            diffDiskSettings={"option": "Local"} if ephemeral else None,
        )
        properties = _given(
            hardwareProfile={"vmSize": size},
            storageProfile={"imageReference": IMAGE, "osDisk": disk, "dataDisks": []},
            osProfile={"computerName": name, "adminUsername": "azureuser"},
            networkProfile={"networkInterfaces": pointers},
            virtualMachineScaleSet=_pointer(scale_set),
        )
        body = _given(properties=properties, zones=[str(zone)] if zone else None)
        return self.create(group, f"Compute/virtualMachines/{name}", body, tags, **options)

    def extension(self, vm_id: str, name: str = "CustomScript", wait: bool = True) -> str:
        """With `wait=False` it is left running for `cloud.durations.extension`."""
        properties = {"publisher": "Microsoft.Azure.Extensions", "type": name, "typeHandlerVersion": "2.1"}
        self.request(
            "PUT",
            f"{vm_id}/extensions/{name}",
            {"location": self.location, "properties": properties},
            wait=wait,
        )
        return f"{vm_id}/extensions/{name}"

    def scale_set(
        self,
        group: str,
        name: str,
        subnet_id: str | None = None,
        capacity: int = 2,
        size: str = SIZE,
        flexible: bool = False,
        **options: Any,
    ) -> str:
        """A Uniform set's instances are `<id>/virtualMachines/0` and up. A Flexible one starts empty."""
        body: Json = {"properties": {"orchestrationMode": "Flexible", "platformFaultDomainCount": 1}}
        if not flexible:
            nic = _part(
                "nic", primary=True, ipConfigurations=[_part("ipconfig1", subnet=_pointer(subnet_id))]
            )
            profile = {
                "storageProfile": {"imageReference": IMAGE},
                "networkProfile": {"networkInterfaceConfigurations": [nic]},
            }
            body = {
                "sku": {"name": size, "capacity": capacity},
                "properties": {"virtualMachineProfile": profile},
            }
        return self.create(group, f"Compute/virtualMachineScaleSets/{name}", body, **options)

    def deallocate(self, vm_id: str, wait: bool = True) -> str:
        self.request("POST", f"{vm_id}/deallocate", wait=wait)
        return vm_id

    def power_off(self, vm_id: str, wait: bool = True) -> str:
        self.request("POST", f"{vm_id}/powerOff", wait=wait)
        return vm_id

    def start(self, vm_id: str, wait: bool = True) -> str:
        self.request("POST", f"{vm_id}/start", wait=wait)
        return vm_id

    # Everything else

    def vault(self, group: str, name: str, **options: Any) -> str:
        return self.create(
            group, f"KeyVault/vaults/{name}", {"properties": {"enableRbacAuthorization": True}}, **options
        )

    def lock(self, scope: str, level: str = "CanNotDelete", name: str = "lock") -> str:
        return self._put_part(f"{scope}/providers/Microsoft.Authorization/locks/{name}", level=level)

    def tag(self, resource_id: str, tags: Mapping[str, str], replace: bool = False) -> str:
        body = {"operation": "Replace" if replace else "Merge", "properties": {"tags": dict(tags)}}
        self.request("PATCH", f"{resource_id}/providers/Microsoft.Resources/tags/default", body)
        return resource_id

    def delete(self, resource_id: str, wait: bool = True) -> str:
        self.request("DELETE", resource_id, wait=wait)
        return resource_id
