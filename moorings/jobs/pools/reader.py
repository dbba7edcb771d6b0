"""What the observers read through, and its cache of load balancers.

A balancer's document lists all of its members, so reading it once for each of n members would transfer n²
entries.
"""

from contextlib import suppress
from dataclasses import dataclass

from moorings.azure.models.balancers import Balancer, Frontend, Pool, balancer_model
from moorings.azure.models.network import PublicIp
from moorings.core.errors import Denied, Trouble
from moorings.core.ids import ResourceId
from moorings.core.recent import Recent
from moorings.engine.view import View
from moorings.jobs.pools.config import PoolsSettings
from moorings.kubernetes.nodes import Nodes

_KEPT_FOR = 60


def _reuses(balancer: Balancer | None) -> int:
    members = sum(len(pool.nics) + len(pool.addresses) for pool in balancer.pools) if balancer else 0
    return 0 if members < 10 else members // 2


class Balancers:
    """Reads a small balancer every time, and reuses a recent copy of a large one.

    A stale copy does no harm. Azure validates each NIC write itself, and a write to a pool is built from a
    direct read of it.
    """

    def __init__(self) -> None:
        self._recent: dict[ResourceId, Recent[Balancer | None]] = {}
        self._versions: dict[ResourceId, Recent[str]] = {}

    def of(self, pool: ResourceId, view: View) -> Balancer | Trouble | None:
        recent = self._recent.setdefault(pool.parent, Recent(_reuses))

        def read() -> Balancer | None:
            max_age = _KEPT_FOR if view.direct else 0
            return recent.get(lambda: view.read(balancer_model(pool), pool.parent), view.now, max_age)

        try:
            return view.once(recent, read)
        except Trouble as trouble:
            return trouble

    def version_of(self, frontend: Frontend, view: View) -> str:
        """The frontend's IP version. Empty if the frontend is a prefix, or its public IP may not be read."""
        if (public_ip := frontend.public_ip) is None:
            return frontend.version

        def read() -> str:
            with suppress(Denied):
                if found := view.read(PublicIp, public_ip):
                    return found.version
            return ""

        return self._versions.setdefault(public_ip, Recent()).get(read, view.now, _KEPT_FOR)

    def forget_if_outdated(self, pool: Pool) -> None:
        recent = self._recent.get(pool.id.parent)
        kept = recent.last.pool(pool.id) if recent and recent.last else None
        if recent and (kept is None or kept.addresses != pool.addresses):
            recent.forget()


@dataclass(frozen=True)
class Reader:
    """All that one reconcile or sweep has to go by."""

    config: PoolsSettings
    nodes: Nodes | Trouble
    balancers: Balancers
    view: View

    def balancer(self, pool: ResourceId) -> Balancer | Trouble | None:
        return self.balancers.of(pool, self.view)

    def pool(self, pool: ResourceId) -> Pool | None:
        """As its balancer shows it, which may be a cached one. None also if that cannot be read."""
        balancer = self.balancer(pool)
        return balancer.pool(pool) if isinstance(balancer, Balancer) else None
