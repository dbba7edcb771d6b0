"""Reads an address that has an open hand-over. Nothing here depends on the rules or the cluster."""

from contextlib import nullcontext, suppress

from moorings.azure.models.network import Nic, PublicIp
from moorings.core.errors import Rejected, Trouble, Unreadable
from moorings.engine.limits.backoff import BackOff
from moorings.engine.operations import follow
from moorings.engine.plan import Wait
from moorings.engine.view import View
from moorings.jobs.addresses.config import AddressesSettings
from moorings.jobs.addresses.entries import HandOver, Holding
from moorings.jobs.addresses.locate import locate, new_parking
from moorings.jobs.addresses.observed import CannotBegin, ObservedHandOver

_HELPFUL_READS_AWAITED_FOR = 120
_NEEDED_READS_AWAITED_FOR = 600


def observe_hand_over(
    hand_over: HandOver, config: AddressesSettings, view: View
) -> Wait | ObservedHandOver | CannotBegin:
    try:
        return _progress_of(hand_over, config, view)
    except Trouble as trouble:
        lasts = isinstance(trouble, Rejected) or view.now - hand_over.opened > _NEEDED_READS_AWAITED_FOR
        if hand_over.released is None and lasts:
            return CannotBegin(hand_over=hand_over, trouble=trouble)
        raise


def _progress_of(stored: HandOver, config: AddressesSettings, view: View) -> Wait | ObservedHandOver:
    hand_over = follow(stored, view)
    if isinstance(hand_over, Wait):
        return hand_over
    address, nics, vms, unreadable = hand_over.address, {}, {}, {}
    for end in hand_over.ends:
        try:
            if nic := view.fetch(Nic, end.nic):
                nics[end.nic] = nic
            if end.vm and (vm := view.vm_at_once(end.vm)):
                vms[end.vm] = vm
        except Trouble as trouble:
            unreadable[end.nic] = trouble
    # Some reads below are optional. Retry them at first, but then go on without them, so that a failing
    # read cannot keep the address down.
    done_without = Trouble if view.now - hand_over.opened > _HELPFUL_READS_AWAITED_FOR else Rejected
    public_ip, holding, back_off, place, parking = None, None, None, None, None
    # If a pair's public IP cannot be read, the private IP moves alone and is paired again later. A lone one
    # that cannot be read cannot be attached. So it is not released, or else its hand-over stays open.
    with suppress(done_without) if address.ip else nullcontext():
        public_ip = view.fetch(PublicIp, address.public_ip) if address.public_ip else None
    with suppress(Unreadable):
        holding = view.entry(Holding, address.subject.key) or Holding(address=address)
    with suppress(Unreadable):
        back_off = BackOff.read("addresses", address.subject, view)
    # If nobody can be found to have the address, Azure's answer to the next write tells whether it is free.
    with suppress(done_without):
        found = locate(address, public_ip, nics.values(), config.reach, view)
        place = found if found and found.user else None
    with suppress(done_without if hand_over.target else Rejected):
        if address.parking and address.parking not in nics and not place:
            parking = new_parking(address, config.spelt_out, view)
    return ObservedHandOver(
        hand_over=hand_over,
        now=view.now,
        holding=holding,
        stored=stored,
        back_off=back_off,
        place=place,
        public_ip=public_ip,
        nics=nics,
        vms=vms,
        unreadable=unreadable,
        new_parking=parking,
    )
