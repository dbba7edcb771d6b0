"""The job's tables in `moorings status`."""

from collections.abc import Iterator
from contextlib import suppress

from moorings.azure.models.network import Nic
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.job import Inventory
from moorings.jobs.addresses import guards
from moorings.jobs.addresses.address import Address, is_named_for
from moorings.jobs.addresses.choice import why_no_take_over
from moorings.jobs.addresses.config import AddressRule
from moorings.jobs.addresses.entries import HandOver, Holding
from moorings.jobs.addresses.observe import Observer
from moorings.jobs.addresses.observed import ObservedAddress

Row = dict[str, object]
_MOST_STANDBYS = 20
_UNCONFIGURED = "It is no longer configured. To take it off, configure it again with retired: true."
_UNUSED = "No address is parked on it any more, and Moorings deletes no parking NIC. Delete it."


def tables(observer: Observer) -> Inventory:
    rules = observer.config.addresses
    if not (rules or observer.view.entries(Holding)):
        return {}
    rows = [_row(address, observer) for address in observer.configured()]
    orphans = _Orphans(observer).rows()
    waiting = [row for rule in rules if not rule.retired for row in _standbys(rule, observer)]
    found = {"addresses": rows, "standbys": waiting} if rules else {}
    return found | ({"orphans": orphans} if orphans else {})


def _row(address: Address, observer: Observer) -> Row:
    try:
        seen = observer.with_holder(address)
        state = _state(seen, observer.view.entry(HandOver, address.subject.key))
    except Trouble:
        # The plan that `status` prints next says why.
        seen, state = None, "unknown"
    nic = seen.nic if seen else None
    return {
        "address": address.name,
        "ip": address.ip or None,
        "publicIp": (seen.public_ip.ip or None) if seen and seen.public_ip else None,
        "publicIpId": address.public_ip,
        "state": state,
        "holder": nic.vm if nic else None,
        "nic": nic.id if nic else None,
    }


def _standbys(rule: AddressRule, observer: Observer) -> Iterator[Row]:
    """Whether each could take over now.

    The addresses of a set are alike in that, so its first speaks for all.
    """
    with suppress(Trouble):
        for address in observer.addresses_of(rule)[:1]:
            seen, candidates = observer.as_if_leaving(address), observer.candidates(rule)
            for vm in candidates.standbys(seen)[:_MOST_STANDBYS]:
                why = "; ".join(seen.obstacles) or why_no_take_over(seen, vm, candidates)
                yield {"address": rule.name, "standby": vm, "canTakeOver": not why, "whyNot": why or None}


def _state(seen: ObservedAddress, hand_over: HandOver | None) -> str:
    if hand_over:
        return f"moving ({hand_over.phase})"
    if not seen.place:
        return "free"
    if not guards.is_ours(seen):
        return "taken"
    if seen.holder:
        return "held"
    return "parked" if seen.is_parked else "on no VM"


def _orphan(what: str, source: ResourceId | None, why: str) -> Row:
    return {"job": "addresses", "what": what, "source": source, "why": why}


class _Orphans:
    """Addresses that no rule keeps, and parking NICs that no rule uses.

    The NICs' marks show them even if the journal is lost, and the journal even if a NIC is out of reach.
    """

    def __init__(self, observer: Observer) -> None:
        self._config = observer.config
        self._observer = observer
        self._private_ips = {(each.subnet, each.ip) for each in self._config.spelt_out}

    def rows(self) -> list[Row]:
        parking_groups = (each.parking.group_id for each in self._config.spelt_out if each.parking)
        nics = self._observer.view.listed(Nic, dict.fromkeys([*self._config.reach, *parking_groups]))
        found = {key: row for nic in nics for key, row in self._marked_on(nic)}
        for holding in self._observer.view.entries(Holding).values():
            found.update(self._left_by(holding))
        return list(found.values())

    def _marked_on(self, nic: Nic) -> Iterator[tuple[object, Row]]:
        installation, where = self._config.installation, f"on NIC {nic.id.short}"
        marked = nic.address_ownership(installation)
        for each in nic.configurations:
            is_ours = each.ip in marked or is_named_for(each.name, installation, each.subnet, each.ip)
            if is_ours and (each.subnet, each.ip) not in self._private_ips:
                yield (nic.id, each.ip), _orphan(f"the address {each.ip} {where}", nic.vm, _UNCONFIGURED)
            if each.public_ip and each.public_ip.key in marked and not self._is_configured(each.public_ip):
                what = f"the address {each.public_ip.short} {where}"
                yield (nic.id, each.public_ip.key), _orphan(what, nic.vm, _UNCONFIGURED)
        for address in self._config.spelt_out if _is_empty(nic) else ():
            is_retired = self._config.rules_by_name[address.name].retired
            if address.named(nic.id.name) and (is_retired or nic.id != address.parking):
                yield nic.id, _orphan(f"the parking NIC {nic.id.short}", None, _UNUSED)

    def _is_configured(self, subject: ResourceId) -> bool:
        try:
            return self._observer.address_at(subject) is not None
        except Trouble:
            return False

    def _left_by(self, holding: Holding) -> Iterator[tuple[object, Row]]:
        address = holding.address
        is_renamed = address.ip and (address.subnet, address.ip) in self._private_ips
        if is_renamed or self._is_configured(address.subject):
            return
        try:
            seen = self._observer.whereabouts(address)
        except Trouble as trouble:
            why = f"It is no longer configured, and Moorings cannot tell where it is. {trouble}"
            yield (holding.nic, address.mark), _orphan(f"the address {address}", holding.vm, why)
            return
        if (nic := seen.nic) and guards.made_by(seen) == seen.installation:
            what = f"the address {address} on NIC {nic.id.short}"
            yield (nic.id, address.mark), _orphan(what, nic.vm, _UNCONFIGURED)
        if seen.parking and _is_empty(seen.parking):
            yield seen.parking.id, _orphan(f"the parking NIC {seen.parking.id.short}", None, _UNUSED)


def _is_empty(parking: Nic) -> bool:
    return len(parking.configurations) == 1 and not parking.vm
