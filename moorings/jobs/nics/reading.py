"""Small reads that the observers share."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from moorings.azure.models.network import Nic, PublicIp
from moorings.core.errors import Rejected
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.nics.entries import AboutNic, LastHolder, Reservation
from moorings.jobs.nics.move.entries import Fleet
from moorings.jobs.nics.observed import ObservedVm
from moorings.jobs.nics.protect.memory import Recalled, is_news, own_configurations

N = TypeVar("N", bound=AboutNic)


def entries_about(view: View, kind: type[N], nics: Iterable[ResourceId]) -> dict[ResourceId, N]:
    return {nic: entry for nic in nics if (entry := view.entry(kind, nic.key))}


def read_fleet(view: View) -> Fleet:
    return view.entry(Fleet, Fleet().key) or Fleet()


def read_nics(view: View, nics: Iterable[ResourceId]) -> dict[ResourceId, Nic]:
    return {nic: found for nic in nics if (found := view.read(Nic, nic))}


def read_public_ips(view: View, nic: Nic, known: LastHolder | None) -> dict[ResourceId, PublicIp]:
    """Reads the NIC's public IPs, but only if the NIC differs from what is remembered.

    A public IP that may not be read is left out, and is then remembered by its name alone.
    """
    found: dict[ResourceId, PublicIp] = {}
    has_any = any(each.public_ip for each in nic.configurations)
    for each in own_configurations(nic) if has_any and is_news(nic, known) else ():
        with suppress(Rejected):
            if each.public_ip and (public_ip := view.read(PublicIp, each.public_ip)):
                found[each.public_ip] = public_ip
    return found


def recall(view: View, nic: Nic) -> Recalled:
    known = view.entry(LastHolder, nic.id.key)
    return Recalled(nic, known, read_public_ips(view, nic, known))


def with_nics(
    seen: ObservedVm, more: dict[ResourceId, Nic], wanted: Iterable[ResourceId], view: View
) -> ObservedVm:
    """Adds NICs, with what the journal holds of them and of those `wanted`, which may not exist."""
    nics = {**more, **seen.nics}
    named = [*nics, *wanted]
    last_holders = entries_about(view, LastHolder, named)
    public_ips: dict[ResourceId, PublicIp] = {}
    for nic in nics.values():
        if seen.ask.covers(nic):
            public_ips |= read_public_ips(view, nic, last_holders.get(nic.id))
    return replace(
        seen,
        nics=nics,
        reservations=entries_about(view, Reservation, named),
        last_holders=last_holders,
        public_ips=public_ips,
    )
