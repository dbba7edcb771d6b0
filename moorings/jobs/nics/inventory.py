"""The tables of `moorings status`."""

from contextlib import suppress
from datetime import UTC, datetime

from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic, PublicIp
from moorings.core.errors import Rejected
from moorings.core.ids import ResourceId
from moorings.engine.job import Inventory
from moorings.engine.view import View
from moorings.jobs.nics.claim.claimants import claimants
from moorings.jobs.nics.config import NicsSettings
from moorings.jobs.nics.entries import Displaced, LastHolder, Reservation
from moorings.jobs.nics.move.entries import Fleet, Move


def _other_ips(nic: Nic) -> list[str]:
    return [each.ip for each in nic.configurations if each.ip and each is not nic.main]


def _public_ips(nic: Nic, view: View) -> list[str]:
    return [_address_of(each.public_ip, view) for each in nic.configurations if each.public_ip]


def addresses_as_text(nic: ResourceId, view: View) -> dict[str, str]:
    """The NIC's addresses as `moorings status` shows them, with commas between several."""
    found = view.read(Nic, nic)
    if found is None:
        raise Rejected(f"NIC {nic.short} has just been deleted.")
    return {
        "ip": found.main.ip,
        "otherIps": ",".join(_other_ips(found)),
        "publicIps": ",".join(_public_ips(found, view)),
    }


def _address_of(public_ip: ResourceId, view: View) -> str:
    """The public IP's address, or its name if it has no address now or may not be read."""
    with suppress(Rejected):
        if (found := view.read(PublicIp, public_ip)) and found.ip:
            return found.ip
    return public_ip.short


def inventory(config: NicsSettings, view: View) -> Inventory:
    offers_all = config.nics and config.nics.offers_all
    known = {
        nic.key
        for vm, ask in claimants(view.listed(Vm, config.scopes), config)
        for nic in ask.named
        if offers_all or nic in vm.nics
    }
    known |= {*view.entries(LastHolder), *view.entries(Reservation)}
    nics = view.listed(Nic, config.nic_scopes)
    fleet = view.entries(Fleet).get(Fleet().key, Fleet())
    return {
        "nics": [_row(nic, view) for nic in nics if nic.marked_stable or nic.id.key in known],
        "displaced": [
            {"nic": entry.nic, "ip": nic.main.ip, "from": entry.vm}
            for entry in view.entries(Displaced).values()
            if (nic := view.read(Nic, entry.nic)) and not nic.vm
        ],
        "moves": [
            {
                "vm": move.vm,
                "to": move.gained,
                "phase": move.phase,
                "step": move.step if move.call else None,
                "opened": datetime.fromtimestamp(move.opened, UTC).isoformat(timespec="seconds"),
            }
            for move in view.entries(Move).values()
        ],
        "halt": [{"failuresInARow": fleet.failures, "remedy": "moorings nic resume"}] if fleet.halted else [],
    }


def _row(nic: Nic, view: View) -> dict[str, object]:
    claim = view.entries(Reservation).get(nic.id.key)
    if claim and claim.expires is not None and nic.vm:
        claim = None  # A VM was created on the NIC. The next reconcile drops the claim from the journal.
    return {
        "nic": nic.id,
        "ip": nic.main.ip,
        "otherIps": _other_ips(nic),
        "publicIps": _public_ips(nic, view),
        "allocation": "static" if nic.main.static else "dynamic",
        "holder": nic.vm,
        "set": nic.set_name or None,
        "owned": nic.owned,
        "claimedFor": (claim.vm or claim.holder or "a new VM") if claim and claim.binds(view.now) else None,
    }
