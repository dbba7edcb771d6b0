"""Reads the disks, NICs and public IPs that carry a VM's tags under `tags.also`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from moorings.azure.models.base import Resource
from moorings.azure.models.compute import Vm
from moorings.azure.models.disks import Disk
from moorings.azure.models.network import Nic, PublicIp
from moorings.core import ids
from moorings.core.errors import Denied, Trouble
from moorings.core.ids import ResourceId
from moorings.core.marks import OWN_TAGS
from moorings.engine.view import View
from moorings.jobs.tags.config import CARRIERS, TagsConfig, TagsSettings
from moorings.jobs.tags.entries import Carriers
from moorings.jobs.tags.wanted import Tagger


@dataclass(frozen=True, kw_only=True, slots=True)
class PagedPublicIp(PublicIp):
    """A public IP that a sweep gets from a listing.

    Other jobs read theirs one by one, and may lack the right to list.
    """

    by_page: ClassVar[bool] = True


MODELS: Mapping[str, type[Resource]] = {each.kind.lower(): each for each in (Disk, Nic, PagedPublicIp)}


@dataclass(frozen=True, kw_only=True)
class ObservedCarrier:
    id: ResourceId
    tagger: Tagger
    resource: Resource | None
    vm: Vm | None
    """The VM that it is attached to, if that VM is in scope."""
    nic: Nic | None
    """The NIC itself, or for a public IP, the NIC that it is on."""


@dataclass(frozen=True, kw_only=True)
class CarriersOfVm:
    known: Carriers | None
    attached: Sequence[ResourceId]
    out_of_scope: Sequence[ResourceId]
    read: Sequence[Resource]
    """The carriers that were read. A sweep reads only those of kinds that `also` no longer names, because it
    plans the others separately."""


def scopes_of(kind: str, settings: TagsSettings) -> tuple[ResourceId, ...]:
    """Where carriers of this kind may be tagged.

    NICs may also be in `nics.from`, which can hold no machines at all.
    """
    return settings.reach if kind.lower() == ids.NIC.lower() else settings.scopes


def is_in_scope(carrier: ResourceId, settings: TagsSettings) -> bool:
    return carrier.kind in MODELS and carrier.within(scopes_of(carrier.kind, settings))


def listed(name: str, settings: TagsSettings, view: View) -> list[Resource]:
    """Lists all resources of one kind. `name` is the kind's name in `also`, such as "disks"."""
    return view.listed(MODELS[CARRIERS[name].lower()], scopes_of(CARRIERS[name], settings))


def _read(carrier: ResourceId, config: TagsConfig, view: View) -> Resource | None:
    if config.carries(carrier):
        return view.read(MODELS[carrier.kind], carrier)
    # Its kind is not in `also`, so it matters only if it still has tags to lose, and may still be read.
    with suppress(Denied):
        found = view.fetch(MODELS[carrier.kind], carrier)
        return found if found and any(key.lower().startswith(OWN_TAGS) for key in found.tags) else None
    return None


def observe_carrier(carrier: ResourceId, tagger: Tagger, view: View) -> ObservedCarrier:
    resource, settings = _read(carrier, tagger.config, view), tagger.settings
    nic = resource if isinstance(resource, Nic) else None
    if isinstance(resource, PublicIp) and resource.nic and is_in_scope(resource.nic, settings):
        nic = view.read(Nic, resource.nic)
    holder = resource.vm if isinstance(resource, Disk) else nic.vm if nic else None
    vm = view.read(Vm, holder) if holder and holder.is_a(ids.VM) and holder.within(settings.scopes) else None
    return ObservedCarrier(id=carrier, tagger=tagger, resource=resource, vm=vm, nic=nic)


def _attached(vm: Vm, tagger: Tagger, view: View) -> Iterator[ResourceId]:
    yield from filter(tagger.config.carries, (*vm.disks, *vm.nics))
    for nic_id in vm.nics if "publicIps" in tagger.config.also else ():
        if is_in_scope(nic_id, tagger.settings) and (nic := view.read(Nic, nic_id)):
            yield from (each.public_ip for each in nic.configurations if each.public_ip)


def observe_carriers_of(
    vm: Vm | None, known: Carriers | None, tagger: Tagger, view: View
) -> CarriersOfVm | Trouble:
    """Reads a VM's carriers. An error is returned and not raised, so that the VM still gets its own tags."""
    settings, config = tagger.settings, tagger.config
    try:
        found = list(_attached(vm, tagger, view)) if vm else []
        attached = [each for each in found if is_in_scope(each, settings)]
        former = [each for each in (known.resources if known else ()) if is_in_scope(each, settings)]
        to_read = [*(attached if view.direct else ()), *(each for each in former if not config.carries(each))]
        return CarriersOfVm(
            known=known,
            attached=attached,
            out_of_scope=[each for each in found if each not in attached],
            read=[resource for each in dict.fromkeys(to_read) if (resource := _read(each, config, view))],
        )
    except Trouble as trouble:
        return trouble
