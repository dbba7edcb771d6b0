"""Lists the NICs of a set, and orders them so that a VM has to read only a few of them directly."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from moorings.azure.models.compute import Vm
from moorings.azure.models.network import Nic
from moorings.core.ids import ResourceId
from moorings.core.recent import Recent
from moorings.engine.view import View
from moorings.jobs.nics.entries import LastHolder, Reservation

SMALL_SET = 10
"""A set of up to this many NICs is listed anew for every decision."""


def set_members(view: View, groups: tuple[ResourceId, ...], set_name: str) -> list[Nic]:
    """The NICs of a set.

    A group that cannot be listed is an error only if the other groups have none of them.
    """

    def by_set() -> dict[str, list[Nic]]:
        sets: dict[str, list[Nic]] = {}
        for nic in view.listed(Nic, dict.fromkeys(groups)):
            sets.setdefault(nic.set_name, []).append(nic)
        return sets

    name = set_name.lower()
    return view.once(("sets", groups), by_set).get(name) or view.once(
        ("set", groups, name), lambda: [nic for nic in view.all(Nic, groups) if nic.set_name == name]
    )


def preference(nic: ResourceId, last_holder: LastHolder | None, zone: str) -> tuple[int, ResourceId]:
    """A sort key for a set's free NICs.

    First come those last held in the VM's zone, then those never held. Those of other zones come last,
    because a replacement in that zone may be about to ask for them.
    """
    return 1 if not (last_holder and last_holder.vm) else 0 if last_holder.zone == zone else 2, nic


@dataclass
class SetListing:
    listed_at: float
    free: list[Nic]
    held: list[Nic]
    last_holders: dict[str, LastHolder]
    reserved_for: dict[str, Nic]
    """The NICs that `moorings nic claim` has reserved, by the name of the VM."""
    lost: list[ResourceId]
    """NICs of the set that Moorings remembers, but that are missing from the listing."""
    unfit_for_now: set[ResourceId] = field(default_factory=set)
    """Those of `lost` that cannot be rebuilt."""
    taken_since: set[ResourceId] = field(default_factory=set)
    _by_zone: dict[str, list[Nic]] = field(default_factory=dict)

    @classmethod
    def read(cls, view: View, groups: tuple[ResourceId, ...], set_name: str) -> "SetListing":
        members, reservations = set_members(view, groups, set_name), view.entries(Reservation)
        free = [nic for nic in members if not nic.vm]
        listed, last_holders = {nic.id for nic in members}, view.entries(LastHolder)
        lost = [
            each.nic
            for each in last_holders.values()
            if each.blueprint
            and each.nic not in listed
            and each.blueprint.set_name == set_name.lower()
            and each.nic.within(groups)
        ]
        return cls(
            view.now,
            free,
            [nic for nic in members if nic.vm],
            last_holders,
            {each.holder.lower(): nic for nic in free if (each := reservations.get(nic.id.key))},
            sorted(lost),
        )

    @property
    def reuses(self) -> int:
        size = len(self.free) + len(self.held) + len(self.lost)
        return 0 if size <= SMALL_SET else size // 3

    @property
    def is_short(self) -> bool:
        return len(self.free) - len(self.taken_since) <= SMALL_SET

    def free_for(self, vm: Vm) -> Iterator[Nic]:
        """The free NICs, the best for this VM first."""
        if vm.zone not in self._by_zone:
            self._by_zone[vm.zone] = sorted(
                self.free, key=lambda nic: preference(nic.id, self.last_holders.get(nic.id.key), vm.zone)
            )
        yield from filter(None, [self.reserved_for.get(vm.id.name.lower())])
        yield from (nic for nic in self._by_zone[vm.zone] if nic.id not in self.taken_since)


class SetListings:
    """Caches the listings of sets. Filling a set of n NICs would otherwise list n NICs n times."""

    def __init__(self) -> None:
        self._recent: dict[tuple[tuple[ResourceId, ...], str], Recent[SetListing]] = {}

    def get(self, view: View, groups: tuple[ResourceId, ...], set_name: str, max_age: float) -> SetListing:
        recent = self._recent.setdefault((groups, set_name.lower()), Recent(lambda listing: listing.reuses))
        read = partial(SetListing.read, view, groups, set_name)
        max_age = max_age if view.direct else 0
        return view.once((recent, max_age), lambda: recent.get(read, view.now, max_age))

    def forget(self) -> None:
        self._recent = {}
