"""Which of a NIC's memberships are this installation's, even after a tool has erased the NIC's tags."""

from dataclasses import dataclass, replace
from typing import ClassVar

from moorings.azure.models.network import Nic
from moorings.core.ids import ResourceId
from moorings.core.marks import Ownership
from moorings.engine.plan import Record
from moorings.engine.view import View
from moorings.journal import Drop, Entry, Put


@dataclass(frozen=True, kw_only=True)
class Joined(Entry):
    """A copy of a NIC's `moorings-pools` tag.

    It is saved only after that tag has been seen on the NIC, so a failed write never makes Moorings own a
    membership.
    """

    kind: ClassVar[str] = "pool-nic"
    nic: ResourceId
    guid: str
    pools: tuple[ResourceId, ...]
    vm_id: str = ""
    """The VM that it was last seen to serve in them. A NIC outlives its VM, and the next may not belong."""

    @property
    def key(self) -> str:
        return self.nic.key


def ownership_of(nic: Nic, joined: Joined | None, installation: str) -> Ownership:
    marked = nic.pool_ownership(installation)
    remembered = joined.pools if joined and joined.guid == nic.guid else ()
    erased = [pool.key for pool in remembered if not marked.made_by(pool.key) and pool in nic.pools]
    return marked.changed(add=erased, remove=()) if erased else marked


@dataclass(frozen=True)
class ObservedNic:
    nic: Nic
    joined: Joined | None
    own: Ownership
    """By its mark and the journal together."""

    @classmethod
    def of(cls, nic: Nic, installation: str, view: View) -> "ObservedNic":
        joined = view.entry(Joined, nic.id.key)
        return cls(nic, joined, ownership_of(nic, joined, installation))


def observe_nic(nic_id: ResourceId, installation: str, view: View) -> ObservedNic | Joined | None:
    """Of a NIC that is gone, at most its entry is left."""
    nic = view.read(Nic, nic_id)
    return ObservedNic.of(nic, installation, view) if nic else view.entry(Joined, nic_id.key)


def remember(seen: ObservedNic, ownership: Ownership, vm_id: str = "") -> list[Record]:
    nic, joined = seen.nic, seen.joined
    if nic.busy:
        return []  # It shows a write that Azure may yet take back.
    pools = tuple(pool for pool in nic.pools if pool.key in ownership.own)
    if not pools:
        return forget(joined)
    known = joined or Joined(nic=nic.id, guid=nic.guid, pools=())
    entry = replace(known, guid=nic.guid, pools=pools, vm_id=vm_id or known.vm_id)
    return [Record(changes=[Put(entry)])] if entry != joined else []


def forget(joined: Joined | None) -> list[Record]:
    return [Record(changes=[Drop(joined)])] if joined else []
