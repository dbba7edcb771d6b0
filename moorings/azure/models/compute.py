"""Machines."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

from moorings.azure.models.base import Json, Resource, properties, reference
from moorings.core import ids
from moorings.core.ids import ResourceId

_UNFINISHED = ("creating", "updating", "transitioning", "deleting")


@dataclass(frozen=True, slots=True)
class Attachment:
    """A VM's reference to one of its NICs."""

    nic: ResourceId
    primary: bool
    delete_option: str | None = None

    def to_arm(self) -> Json:
        delete_option = {"deleteOption": self.delete_option} if self.delete_option else {}
        return {"id": self.nic.text, "properties": {"primary": self.primary, **delete_option}}


@dataclass(frozen=True, slots=True)
class Status:
    power: str
    """running, stopped, deallocated, or a transition such as starting. Empty if Azure does not say."""
    hibernated: bool
    agent_ready: bool
    running_extensions: tuple[str, ...]
    health: str
    """What the Application Health extension reports, such as healthy or initializing. Empty with none."""

    @classmethod
    def from_arm(cls, vm: Json) -> "Status":
        view = properties(vm)["instanceView"]

        def states(holder: Json, prefix: str) -> list[str]:
            codes = (status.get("code", "").lower().split("/") for status in holder.get("statuses") or ())
            return [code[1] for code in codes if code[0] == prefix and len(code) > 1]

        running = [
            extension["name"]
            for extension in view.get("extensions") or ()
            if set(states(extension, "provisioningstate")) & set(_UNFINISHED)
        ] + [
            ResourceId(extension["id"]).name
            for extension in vm.get("resources") or ()
            if properties(extension).get("provisioningState", "").lower() in _UNFINISHED
        ]
        reported = states({"statuses": [(view.get("vmHealth") or {}).get("status") or {}]}, "healthstate")
        kinds = (str(each.get("type")).lower() for each in view.get("extensions") or ())
        is_due = any(".applicationhealth" in each for each in kinds)
        return cls(
            health=next(iter(reported), "initializing" if is_due else ""),
            power=next(iter(states(view, "powerstate")), ""),
            hibernated="hibernated" in states(view, "hibernationstate"),
            agent_ready="succeeded" in states(view.get("vmAgent") or {}, "provisioningstate"),
            running_extensions=tuple(dict.fromkeys(running)),
        )


@dataclass(frozen=True, slots=True)
class DataDisk:
    """A VM's reference to one of its data disks."""

    id: ResourceId | None
    """None for one that is not managed."""
    lun: int
    caching: str = "None"
    accelerated: bool = False
    """Whether Write Accelerator is on."""
    goes_with_vm: bool = False

    @classmethod
    def from_arm(cls, document: Json) -> "DataDisk":
        return cls(
            reference(document, "managedDisk"),
            document["lun"],
            document.get("caching") or "None",
            bool(document.get("writeAcceleratorEnabled")),
            document.get("deleteOption") == "Delete",
        )


def _attachments(document: Json) -> tuple[Attachment, ...]:
    nics = (properties(document).get("networkProfile") or {}).get("networkInterfaces") or []
    attachments = []
    for nic in nics:
        given = properties(nic)
        is_primary = len(nics) == 1 or bool(given.get("primary"))
        attachments.append(Attachment(ResourceId(nic["id"]), is_primary, given.get("deleteOption")))
    return tuple(attachments)


@dataclass(frozen=True, kw_only=True, slots=True)
class Machine(Resource):
    """A VM or a Uniform scale set instance."""

    attachments: tuple[Attachment, ...]
    created: float | None
    status: Status | None
    """The power state and the like. None for a machine from a listing, which does not include them."""

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        machine = properties(document)
        created = machine.get("timeCreated")
        return {
            "attachments": _attachments(document),
            "created": datetime.fromisoformat(created).timestamp() if created else None,
            "status": Status.from_arm(document) if machine.get("instanceView") else None,
        }

    @property
    def nics(self) -> tuple[ResourceId, ...]:
        return tuple([attachment.nic for attachment in self.attachments])

    @property
    def primary_nic(self) -> ResourceId | None:
        for attachment in self.attachments:
            if attachment.primary:
                return attachment.nic
        return self.attachments[0].nic if self.attachments else None


@dataclass(frozen=True, kw_only=True, slots=True)
class Vm(Machine):
    kind: ClassVar[str] = ids.VM
    by_page: ClassVar[bool] = True

    size: str
    zone: str
    ephemeral_disk: bool
    spot: bool
    disks: tuple[ResourceId, ...]
    """Its managed disks."""
    data_disks: tuple[DataDisk, ...]
    flexible: bool
    """Whether it belongs to a Flexible scale set."""

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        vm = properties(document)
        storage = vm.get("storageProfile") or {}
        os_disk = storage.get("osDisk") or {}
        ephemeral = bool(os_disk.get("diffDiskSettings"))
        data_disks = tuple(map(DataDisk.from_arm, storage.get("dataDisks") or ()))
        disks = [None if ephemeral else reference(os_disk, "managedDisk"), *[each.id for each in data_disks]]
        return {
            **Machine.fields_from(document),
            "size": (vm.get("hardwareProfile") or {}).get("vmSize", ""),
            "zone": next(iter(document.get("zones") or ()), ""),
            "data_disks": data_disks,
            "ephemeral_disk": ephemeral,
            "spot": vm.get("priority") in ("Spot", "Low"),
            "disks": tuple(filter(None, disks)),
            "flexible": bool(vm.get("virtualMachineScaleSet")),
        }

    def data_disk(self, disk: ResourceId) -> DataDisk | None:
        return next((each for each in self.data_disks if each.id == disk), None)

    @property
    def power(self) -> str:
        return self.status.power if self.status else ""

    @property
    def is_down(self) -> bool:
        return self.power in ("stopping", "stopped", "deallocating", "deallocated")

    @property
    def is_at_rest(self) -> bool:
        """Whether Azure has finished whatever it was doing to the VM."""
        return not self.busy and self.power in ("running", "stopped", "deallocated")

    @property
    def hibernated(self) -> bool:
        return bool(self.status and self.status.hibernated)

    @property
    def agent_ready(self) -> bool:
        return bool(self.status and self.status.agent_ready)


@dataclass(frozen=True, kw_only=True, slots=True)
class Instance(Machine):
    kind: ClassVar[str] = ids.INSTANCE
    by_page: ClassVar[bool] = True


@dataclass(frozen=True, kw_only=True, slots=True)
class ScaleSet(Resource):
    kind: ClassVar[str] = ids.SCALE_SET
    by_page: ClassVar[bool] = True

    uniform: bool

    @classmethod
    def fields_from(cls, document: Json) -> dict[str, Any]:
        return {"uniform": properties(document).get("orchestrationMode", "Uniform") == "Uniform"}


@dataclass(frozen=True)
class Size:
    name: str
    max_nics: int
    accelerated: bool
    max_data_disks: int
    premium_storage: bool

    @classmethod
    def from_arm(cls, sku: Json) -> "Size":
        can = {capability["name"]: capability["value"] for capability in sku.get("capabilities") or ()}
        accelerated = can.get("AcceleratedNetworkingEnabled") == "True"
        nics, disks = int(can.get("MaxNetworkInterfaces", 1)), int(can.get("MaxDataDiskCount", 0))
        return cls(sku["name"], nics, accelerated, disks, can.get("PremiumIO") == "True")
