"""Reads what a VM that asks for NICs has now, what it could get, and what stands in the way."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from math import inf

from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic
from moorings.core.ids import ResourceId
from moorings.engine.limits.backoff import BackOff
from moorings.engine.limits.waitlist import MOST_LINES
from moorings.engine.plan import Refusal
from moorings.engine.view import View
from moorings.jobs.nics.claim import guards
from moorings.jobs.nics.claim.choice import Swap, Taken, Turn, barred, choose, unoffered
from moorings.jobs.nics.claim.offers import read_offering_holder
from moorings.jobs.nics.claim.preflight import further_costs, read_preflight
from moorings.jobs.nics.claim.sets import SetListing, SetListings
from moorings.jobs.nics.move.other_runs import OtherRuns
from moorings.jobs.nics.observed import ObservedVm
from moorings.jobs.nics.protect.plan import protections
from moorings.jobs.nics.protect.rebuild import observe_lost
from moorings.jobs.nics.reading import read_fleet, read_nics, with_nics
from moorings.machines.sizes import Sizes

_EXHAUSTED_SET_KEPT_FOR = 30


class AskingObserver:
    def __init__(self, sets: SetListings, others: OtherRuns) -> None:
        self._sets = sets
        self._others = others
        self._sizes = Sizes()

    def observe(self, vm: Vm, seen: ObservedVm, view: View) -> ObservedVm:
        ask, groups = seen.ask, seen.config.groups_for(vm.id)
        named = [nic for nic in ask.named if nic.within(groups)]
        to_read = named if seen.is_served else [*named, *vm.nics]
        seen = with_nics(seen, read_nics(view, to_read), ask.named, view)
        if seen.is_served:
            # A listing does not say whether a VM is hibernated.
            needs_a_write = protections(vm, seen.held, seen.settings.installation)
            return replace(seen, vm=view.fetch(Vm, vm.id)) if needs_a_write else seen
        seen = replace(
            seen, fleet=read_fleet(view), vm=view.fetch(Vm, vm.id), back_off=BackOff.read("nics", vm.id, view)
        )
        if seen.vm is None:
            return seen
        vm, missing = seen.vm, [nic for nic in named if nic not in seen.nics]
        seen = _with_offers(_with_lost(seen, missing, view), view)
        if not seen.config.create and any(nic not in seen.lost for nic in missing):
            listed = view.listed(Nic, groups)
            seen = replace(seen, neighbours=tuple(nic.id for nic in listed if not nic.service))
        if ask.set_name and not (seen.is_served or barred(vm, seen)):
            seen = self._with_set(vm, seen, view)
        return self._with_preflight(vm, seen, view)

    def _with_set(self, vm: Vm, seen: ObservedVm, view: View) -> ObservedVm:
        """Adds the best NIC of the set that the VM can take.

        If there is none, adds the NICs that explain why.
        """
        ask, groups = seen.ask, seen.config.groups_for(vm.id)

        def with_members(members: Iterable[Nic]) -> ObservedVm:
            return with_nics(seen, {nic.id: nic for nic in members}, (), view)

        def fits(nic: Nic) -> bool:
            known = {nic.id: entry} if (entry := listing.last_holders.get(nic.id.key)) else {}
            trial = replace(seen, nics={nic.id: nic, **seen.nics}, last_holders=known)
            # The VM's own NICs have been read, and the listing may be older.
            return ask.covers(trial.nics[nic.id]) and not guards.misfit(vm, [nic], trial)

        for max_age in (inf, _EXHAUSTED_SET_KEPT_FOR):
            listing, taken = self._sets.get(view, groups, ask.set_name, max_age), list[Nic]()
            is_fresh = listing.listed_at == view.now and not listing.reuses
            for listed in filter(fits, listing.free_for(vm)):
                nic = listed if is_fresh else view.read(Nic, listed.id)
                if nic is None or nic.vm or not ask.covers(nic):
                    listing.taken_since.add(listed.id)
                if nic and fits(nic):
                    if not isinstance(choose(vm, trial := with_members([nic])), Taken):
                        return replace(trial, set_is_short=listing.is_short)
                    taken.append(nic)
            with_lost = _with_lost_member(vm, seen, listing, view)
            if with_lost and isinstance(choose(vm, with_lost), Swap | Turn):
                return replace(with_lost, set_is_short=True)
            if view.now - listing.listed_at < _EXHAUSTED_SET_KEPT_FOR and not listing.taken_since:
                break
            self._sets.forget()
        shown = [*taken[:MOST_LINES], *islice(filter(fits, listing.held), MOST_LINES)]
        seen = with_members(shown or [*listing.free, *listing.held][:1])
        return replace(seen, lost=with_lost.lost) if with_lost else seen

    def _with_preflight(self, vm: Vm, seen: ObservedVm, view: View) -> ObservedVm:
        """Makes the costlier reads, for as long as the swap still stands."""
        swap = choose(vm, seen)
        # A refusal is to name all that would be lost.
        if not (isinstance(swap, Swap) or (isinstance(swap, Refusal) and swap.code == "would-lose")):
            return seen
        seen = replace(seen, further_costs=tuple(further_costs(vm, seen, view)))
        if not isinstance(swap := choose(vm, seen), Swap):
            return seen
        seen = replace(seen, elsewhere=self._others.moves(vm, seen.ask.text, bool(swap.sets), view))
        if not isinstance(choose(vm, seen), Swap):
            return seen
        return replace(seen, preflight=read_preflight(vm, swap, seen, self._sizes, view))


def _with_offers(seen: ObservedVm, view: View) -> ObservedVm:
    holders = {nic.id: read_offering_holder(nic, view) for nic in unoffered(seen)}
    return replace(seen, offered_by={nic: holder for nic, holder in holders.items() if holder})


def _with_lost(seen: ObservedVm, missing: list[ResourceId], view: View) -> ObservedVm:
    found = (observe_lost(nic, seen.settings, view) for nic in missing)
    return replace(seen, lost={lost.nic.id: lost for lost in found if lost})


def _with_lost_member(vm: Vm, seen: ObservedVm, listing: SetListing, view: View) -> ObservedVm | None:
    """Adds a deleted NIC of the set that can be rebuilt, or else one that shows why none can be."""
    shown = None
    for gone in listing.lost:
        if gone in listing.taken_since or (shown and gone in listing.unfit_for_now):
            continue
        # It may have been rebuilt since the listing.
        found = read_nics(view, [gone])
        trial = with_nics(seen, found, [gone], view)
        trial = _with_lost(trial, [] if found else [gone], view)
        if isinstance(choose(vm, trial), Swap | Turn):
            return trial
        if found and found[gone].vm:
            listing.taken_since.add(gone)
        if trial.lost and trial.lost[gone].obstacles:
            listing.unfit_for_now.add(gone)
        shown = shown or (trial if trial.lost else None)
    return shown
