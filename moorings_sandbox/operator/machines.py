"""Building and running machines."""

from collections.abc import Sequence
from typing import Any

from ..messages import Json
from .networks import Networks
from .session import Tags, given, part, pointer_to

SIZE = "Standard_D2s_v5"
IMAGE = {"publisher": "Canonical", "offer": "ubuntu-24_04-lts", "sku": "server", "version": "latest"}


class Machines(Networks):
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
        disk = given(
            osType="Linux",
            createOption="FromImage",
            diffDiskSettings={"option": "Local"} if ephemeral else None,
        )
        properties = given(
            hardwareProfile={"vmSize": size},
            storageProfile={"imageReference": IMAGE, "osDisk": disk, "dataDisks": []},
            osProfile={"computerName": name, "adminUsername": "azureuser"},
            networkProfile={"networkInterfaces": pointers},
            virtualMachineScaleSet=pointer_to(scale_set),
        )
        body = given(properties=properties, zones=[str(zone)] if zone else None)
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
            nic = part(
                "nic", primary=True, ipConfigurations=[part("ipconfig1", subnet=pointer_to(subnet_id))]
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
