"""Keeps the addresses of a group on one VM.

Each has its own hand-over. None goes to a VM that could not take them all, and the others follow the first.
"""

from collections.abc import Callable
from dataclasses import replace

from moorings.engine.view import View
from moorings.jobs.addresses import guards
from moorings.jobs.addresses.address import Address
from moorings.jobs.addresses.candidates import candidate_of
from moorings.jobs.addresses.choice import why_not_for
from moorings.jobs.addresses.config import AddressesSettings
from moorings.jobs.addresses.entries import HandOver
from moorings.jobs.addresses.observed import ObservedAddress


def with_group(
    seen: ObservedAddress, config: AddressesSettings, read: Callable[[Address], ObservedAddress], view: View
) -> ObservedAddress:
    others, first = config.partners_of(seen.rule), config.group_called(seen.rule.group)[0]
    is_moving = any(view.entry(HandOver, each.subject.key) for each in others)
    seen = replace(seen, group=[each.subject for each in others], group_is_moving=is_moving)
    partners, holders = [], []
    for address in others:
        if hand_over := view.entry(HandOver, address.subject.key):
            holder, stays = hand_over.target.vm if hand_over.target else None, True
        else:
            partner = read(address)
            if partner.place and not guards.is_ours(partner):
                continue  # It has an alert of its own, and must not keep the others from failing over.
            partners.append(partner)
            leaving = guards.why_it_leaves(partner)
            holder, stays = partner.holder_id, not leaving or leaving.is_drained
        if holder and stays and address.name == first.name and not seen.asked_for:
            return replace(seen, led_to=holder)
        holders += [holder] if holder else []
    seen = replace(seen, partners=partners, group_is_at=holders)
    is_apart = any(each.holder_id != seen.holder_id for each in partners)
    if seen.rule is first and seen.holder and is_apart and not guards.why_it_leaves(seen):
        candidate = candidate_of(view.vm_at_once(seen.holder.id), view)
        if candidate and (reasons := why_not_for(partners, candidate, view)):
            return replace(seen, split=f"{seen.holder.id.name} has {first.name}, but {'; '.join(reasons)}")
    return seen
