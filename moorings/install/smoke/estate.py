"""The throwaway resources, and what a person would do to them."""

import secrets
from dataclasses import dataclass

import yaml

from moorings.azure.api_versions import version_for
from moorings.azure.models.base import Json
from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.install.deploy.arm import Arm, deployment_id

STABLE_IP = "10.0.0.100"
ADDRESS = "10.0.0.50"
ZONE = "smoke.internal"
ENDPOINT = "files"
BALANCER = "balancer"
_IMAGE = {"publisher": "Canonical", "offer": "ubuntu-24_04-lts", "sku": "server", "version": "latest"}
_SCHEMA = "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#"


def new_name() -> str:
    return f"smoke{secrets.token_hex(6)}"


@dataclass(frozen=True)
class Estate:
    arm: Arm
    subscription: str
    name: str
    """Of the installation and the storage account, and the end of the group's."""
    location: str
    size: str

    @property
    def group(self) -> ResourceId:
        return ResourceId.of(self.subscription, f"moorings-{self.name}")

    def id_of(self, kind: str, name: str) -> ResourceId:
        return ResourceId.of(self.subscription, self.group.name, kind, name)

    @property
    def _subnet(self) -> Json:
        return {"id": f"{self.id_of(ids.VNET, 'main')}/subnets/vms"}

    def description(self) -> str:
        return (
            f"Create the group {self.group.name} in {self.location}, in subscription {self.subscription}. "
            f"In it, create two VMs of the size {self.size} with their disks and NICs, a VNet, an internal "
            "load balancer, a private DNS zone, and a storage account with a private endpoint. Nothing gets "
            "a public IP."
        )

    def configuration(self, cloud: str) -> bytes:
        machines = {"name": "db-*"}
        return yaml.safe_dump(
            {
                "scope": [self.group.text],
                "cloud": cloud,
                "installation": self.name,
                "nics": {"settle": 0},
                "addresses": [{"name": "licence", "subnet": self._subnet["id"], "ip": ADDRESS}],
                "tags": {"rules": [{"match": machines, "set": {"team": "smoke"}}]},
                "pools": [
                    {"match": {**machines}, "pool": f"{self.group.name}/{BALANCER}/by-{kind}", "by": kind}
                    for kind in ("nic", "ip")
                ],
                "endpoints": [
                    {"match": {"name": ENDPOINT}, "publish": [{"dnsZone": f"{self.group.name}/{ZONE}"}]}
                ],
            },
            encoding="utf-8",
        )

    def create_network(self) -> None:
        subnet = {"name": "vms", "properties": {"addressPrefix": "10.0.0.0/24"}}
        vnet = {"addressSpace": {"addressPrefixes": ["10.0.0.0/16"]}, "subnets": [subnet]}
        balancer = {
            "frontendIPConfigurations": [{"name": "front", "properties": {"subnet": self._subnet}}],
            "backendAddressPools": [{"name": "by-nic"}, {"name": "by-ip"}],
        }
        self._create(
            "network",
            self._resource(ids.VNET, "main", vnet),
            self._nic("db", privateIPAllocationMethod="Static", privateIPAddress=STABLE_IP)
            | {"tags": {"moorings-stable": "true"}},
            self._resource(ids.LOAD_BALANCER, BALANCER, balancer, sku={"name": "Standard"}),
            self._resource(ids.DNS_ZONE, ZONE, {}, location="global"),
        )

    def create_vm(self, name: str) -> None:
        """On a NIC of its own, with tags that ask for the stable NIC and for the address."""
        machine = {
            "hardwareProfile": {"vmSize": self.size},
            "storageProfile": {
                "imageReference": _IMAGE,
                "osDisk": {
                    "createOption": "FromImage",
                    "managedDisk": {"storageAccountType": "StandardSSD_LRS"},
                },
            },
            "osProfile": {
                "computerName": name,
                "adminUsername": "smoke",
                "adminPassword": "[parameters('password')]",
            },
            "networkProfile": {"networkInterfaces": [{"id": self.id_of(ids.NIC, f"{name}-nic").text}]},
        }
        self._create(
            name,
            self._nic(f"{name}-nic", privateIPAllocationMethod="Dynamic"),
            self._resource(ids.VM, name, machine, tags={"moorings-nic": "db", "moorings-address": "licence"}),
            # Nobody signs in. Its start meets Azure's rules for a password whatever the rest is.
            password=f"Aa1-{secrets.token_urlsafe(32)}",
        )

    def create_endpoint(self) -> None:
        closed = {
            "publicNetworkAccess": "Disabled",
            "allowBlobPublicAccess": False,
            "allowSharedKeyAccess": False,
            "minimumTlsVersion": "TLS1_2",
        }
        link = {"privateLinkServiceId": self.id_of(ids.STORAGE_ACCOUNT, self.name).text, "groupIds": ["blob"]}
        endpoint = {
            "subnet": self._subnet,
            "privateLinkServiceConnections": [{"name": ENDPOINT, "properties": link}],
        }
        self._create(
            ENDPOINT,
            self._resource(
                ids.STORAGE_ACCOUNT, self.name, closed, kind="StorageV2", sku={"name": "Standard_LRS"}
            ),
            self._resource(ids.ENDPOINT, ENDPOINT, endpoint),
        )

    def delete_vm(self, name: str) -> None:
        self.arm.delete_and_wait(self.id_of(ids.VM, name))

    def _resource(self, resource_type: str, name: str, properties: Json, **more: object) -> Json:
        version = version_for(resource_type, self.arm.connection.cloud.is_sovereign)
        common = {"type": resource_type, "apiVersion": version, "location": self.location}
        return {**common, "name": name, "properties": properties, **more}

    def _nic(self, name: str, **address: str) -> Json:
        configuration = {"name": "ipconfig1", "properties": {"subnet": self._subnet, **address}}
        return self._resource(ids.NIC, name, {"ipConfigurations": [configuration]})

    def _create(self, name: str, *resources: Json, **secret: str) -> None:
        """One after another, by a deployment, which also registers the providers that they need."""
        made = [self.id_of(each["type"], each["name"]).text for each in resources]
        template = {
            "$schema": _SCHEMA,
            "contentVersion": "1.0.0.0",
            "parameters": {each: {"type": "securestring"} for each in secret},
            "resources": [each | {"dependsOn": made[:index]} for index, each in enumerate(resources)],
        }
        self.arm.deploy(deployment_id(self.group, f"smoke-{name}"), self.location, template, secret)
