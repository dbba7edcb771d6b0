"""Finds the moves of runs that have another journal, by their marks, to count them against the limits."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from math import inf

from moorings.azure.models.compute import Vm
from moorings.core import marks
from moorings.core.errors import Rejected
from moorings.core.ids import ResourceId
from moorings.core.recent import Recent
from moorings.engine.view import View
from moorings.jobs.nics.claim.sets import SMALL_SET
from moorings.jobs.nics.config import NicsSettings
from moorings.jobs.nics.move.entries import Move
from moorings.machines.asks import nics_asked_by
from moorings.machines.move_mark import MoveMark, is_stopped_for_a_move


@dataclass(frozen=True)
class _Listing:
    marked: set[ResourceId]
    asks: Counter[str]
    """How many VMs make each ask, without those that have all the NICs that they name."""

    @property
    def reuses(self) -> int:
        """Moving n VMs would otherwise list n VMs n times."""
        return 0 if self.asks.total() <= SMALL_SET else self.asks.total() // 2


class OtherRuns:
    def __init__(self, config: NicsSettings) -> None:
        self._config = config
        self._recent = Recent[_Listing](lambda listing: listing.reuses)

    def _list(self, view: View, marked_elsewhere: Iterable[ResourceId] = ()) -> _Listing:
        vms = view.listed(Vm, self._config.scopes if self._config.nics else ())
        asks = ((vm, nics_asked_by(vm)) for vm in vms)
        return _Listing(
            {vm.id for vm in vms if marks.MOVING in vm.tags}.union(marked_elsewhere),
            Counter(
                ask.text for vm, ask in asks if ask.set_name or any(nic not in vm.nics for nic in ask.named)
            ),
        )

    def marked(self, view: View) -> list[ResourceId]:
        """Lists anew, as each sweep does."""
        self._recent.put(listing := self._list(view), view.now)
        return sorted(listing.marked)

    def moves(self, vm: Vm, ask: str, in_a_set: bool, view: View) -> dict[ResourceId, MoveMark]:
        known = self._recent.last
        # A small set is the one that cannot spare a second member, so it never goes by an old listing.
        max_age = 0 if in_a_set and known and known.asks[ask] <= SMALL_SET else inf

        def list_anew() -> _Listing:
            if not (view.for_an_event and known):
                return self._list(view)
            # A set is in one subscription. For the others, the last sweep's listing will do.
            elsewhere = [each for each in known.marked if each.subscription != vm.id.subscription]
            return self._list(view.of_subscription(vm.id.subscription), elsewhere)

        listing = view.once((OtherRuns, max_age), lambda: self._recent.get(list_anew, view.now, max_age))
        found = {}
        for other in sorted(listing.marked - {vm.id}):
            with suppress(Rejected):
                read = None if view.entry(Move, other.key) else view.fetch(Vm, other)
                if (
                    read
                    and (mark := MoveMark.on(read))
                    and (mark.is_recent(view.now) or is_stopped_for_a_move(read))
                ):
                    found[other] = mark
                elif view.direct:
                    listing.marked.discard(other)
        return found
