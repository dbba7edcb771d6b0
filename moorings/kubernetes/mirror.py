"""This process's copy of the cluster's nodes: the last listing, and what the watch has delivered since."""

import logging
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from math import inf
from threading import RLock
from typing import NamedTuple

from moorings.core.clock import Clock
from moorings.core.errors import Trouble, Unanswered
from moorings.core.ids import ResourceId
from moorings.kubernetes.nodes import Node, NodeKeys, Nodes, machine_of

OnChange = Callable[[Collection[ResourceId]], None]
"""Called with the resources to reconcile: machines whose nodes were added, removed or changed, and any that
had to wait for the cluster. If it raises `Trouble`, it is called with them again later.
"""

STALE_REPLIES_REFUSED_FOR = 600
"""For how many seconds to refuse replies that are older than this copy. After that, assume that the cluster
was restored or rebuilt, which also turns its version back.
"""
_CHANGES_REMEMBERED_FOR = 3600


class _Event(NamedTuple):
    version: int
    node: Node | None
    """None if it was deleted."""


class _Change(NamedTuple):
    at: float
    node_name: str


class Mirror:
    """Listings and events arrive in different threads. The cluster's `resourceVersion` puts them in order."""

    def __init__(self, relevant: NodeKeys, on_change: OnChange, clock: Clock) -> None:
        self.relevant = relevant
        self.version: int | None = None
        """Where the watch resumes. None until the nodes have been listed."""
        self._on_change = on_change
        self._clock = clock
        self._lock = RLock()
        self._by_name: dict[str, Node] = {}
        self._since_listing: dict[str, _Event] = {}
        self._changes: dict[ResourceId, _Change] = {}
        self._postponed: dict[ResourceId, None] = {}
        self._snapshot: Nodes | None = None
        self._listed_at = -inf
        self._heard_at = -inf
        self._wants_listing = True
        self._stale_since: float | None = None

    def nodes(self, max_age: float) -> Nodes | None:
        """The nodes, or None if nothing was heard for `max_age` seconds.

        A dead watch looks like a quiet one.
        """
        with self._lock:
            if self._wants_listing or self._clock.now() - self._heard_at >= max_age:
                return None
            return self._as_nodes()

    def _as_nodes(self) -> Nodes:
        # An event may have been long on its way, so only a listing says how new the whole copy is.
        self._snapshot = self._snapshot or Nodes.of(self._by_name.values(), self._listed_at)
        return self._snapshot

    def want_listing(self) -> None:
        """Nothing is answered from this copy until the nodes are listed again."""
        self._wants_listing = True

    def refuse_if_stale(self, version: int, known: int | None) -> None:
        """Raises if a reply is older than `known`, this copy's version when the request was sent."""
        if known is None or version >= known:
            self._stale_since = None
            return
        now = self._clock.now()
        self._stale_since = self._stale_since or now
        if now - self._stale_since < STALE_REPLIES_REFUSED_FOR:
            raise Unanswered(
                f"The cluster answered with its nodes at version {version}, although it had reached {known}. "
                "A proxy or an API server is behind, or the cluster was restored."
            )

    def take_listing(
        self, nodes: Iterable[Node], version: int, known: int | None, began: float, announce: bool
    ) -> Nodes:
        with self._lock:
            turned_back = known is not None and version < known
            newer = {
                name: event
                for name, event in self._since_listing.items()
                if event.version > version and not turned_back
            }
            before = self._by_name
            after = {node.name: node for node in nodes} | {name: event.node for name, event in newer.items()}
            self._by_name = {name: node for name, node in after.items() if node}
            self._since_listing, self._snapshot = newer, None
            self.version = version if turned_back else max(version, self.version or 0)
            self._listed_at, self._heard_at = began, max(began, self._heard_at)
            self._wants_listing, self._stale_since = False, None
            self._changes = {
                machine: change
                for machine, change in self._changes.items()
                if began - change.at < _CHANGES_REMEMBERED_FOR
            }
            differing = (name for name in sorted({*before, *after}) if before.get(name) != after.get(name))
            pairs = ((before.get(name), after.get(name)) for name in differing if announce)
            changed = self._note(node for pair in pairs for node in pair)
            listed = self._as_nodes()
        self._announce(changed)
        return listed

    def take_event(self, node: Node, version: int, deleted: bool) -> None:
        with self._lock:
            # Ignore an event that a newer listing already includes.
            if self.version is None or version <= self.version:
                return
            self.version, self._heard_at = version, self._clock.now()
            before, after = self._by_name.get(node.name), None if deleted else node
            if before == after:
                return
            if after:
                self._by_name[node.name] = after
            else:
                del self._by_name[node.name]
            self._since_listing[node.name], self._snapshot = _Event(version, after), None
            changed = self._note([before, after])
        self._announce(changed)

    def _note(self, nodes: Iterable[Node | None]) -> list[ResourceId]:
        now, changes = self._clock.now(), {}
        for node in filter(None, nodes):
            # The sweep reports a node that names no machine.
            with suppress(ValueError):
                changes[machine_of(node.provider_id)] = _Change(now, node.name)
        self._changes |= changes
        return list(changes)

    def _announce(self, resources: list[ResourceId]) -> None:
        try:
            if resources:
                self._on_change(resources)
        except Trouble as trouble:
            logging.getLogger("moorings.watch").warning("A node's change is queued later. %s", trouble)
            self.postpone(resources)

    def postpone(self, resources: Iterable[ResourceId]) -> None:
        """Keeps resources to announce again later, because the watch never repeats an event."""
        with self._lock:
            self._postponed |= dict.fromkeys(resources)

    def announce_postponed(self) -> None:
        with self._lock:
            resources, self._postponed = list(self._postponed), {}
        self._announce(resources)

    def node_name(self, machine: ResourceId) -> str | None:
        """The name of the machine's node, or of the node that it recently lost."""
        with self._lock:
            node, change = self._as_nodes().by_machine.get(machine), self._changes.get(machine)
        return node.name if node else change.node_name if change else None

    def changed_since(self, moment: float) -> list[ResourceId]:
        with self._lock:
            return [machine for machine, change in self._changes.items() if change.at >= moment]
