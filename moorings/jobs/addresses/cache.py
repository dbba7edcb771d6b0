"""What the reconciles of one process share for a few seconds.

Otherwise each of a hundred public IPs would list all the machines again.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from moorings.core.ids import ResourceId
from moorings.core.recent import Recent
from moorings.engine.view import View
from moorings.jobs.addresses.observed import Candidate

KEPT_FOR = 20
_CANDIDATES_FOR_EACH_USE = 20


@dataclass
class Listings:
    view: View
    candidates: dict[tuple[ResourceId, str], Candidate | None] = field(default_factory=dict)
    """VMs that were read directly. The key includes the state of the VM's `Sighting`, so that a change causes
    a new read."""


@dataclass
class Pairing:
    """Which candidate each address of a set is to try first."""

    made: float
    size: int
    unserved: dict[ResourceId, None]
    """The candidates that have no address and are meant for none, in order."""
    meant_for: dict[ResourceId, ResourceId] = field(default_factory=dict)
    """For each address's subject, its VM."""
    is_ranked: bool = False

    def order_for(self, subject: ResourceId) -> list[ResourceId]:
        return [*filter(None, [self.meant_for.get(subject)]), *list(self.unserved)]


class Cache:
    def __init__(self) -> None:
        self._listings: Listings | None = None
        self.pairings: dict[str, Recent[Pairing]] = defaultdict(
            lambda: Recent(lambda pairing: pairing.size // _CANDIDATES_FOR_EACH_USE)
        )
        """By rule. A small set is paired anew for each reconcile. A large one's pairing serves many."""

    def listings(self, view: View) -> Listings:
        """A sweep lists anew, and the requests that follow share its listings."""

        def choose() -> Listings:
            latest = self._listings
            fresh = latest and view.now - latest.view.now < KEPT_FOR
            if not (view.direct and latest and fresh and not latest.view.failed_listings):
                latest = self._listings = Listings(view.by_page())
            return latest

        return view.once(Listings, choose)
