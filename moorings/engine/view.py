"""What a job reads Azure and the journal through. Each thing is read once in one reconcile."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from moorings.azure.models.base import Resource
from moorings.azure.models.compute import Instance, Machine, ScaleSet, Status, Vm
from moorings.azure.models.network import Nic, nic_model
from moorings.azure.pacing import impatient
from moorings.azure.reads import Reads
from moorings.core import ids
from moorings.core.errors import Busy, Rejected, Trouble, Unreadable
from moorings.core.ids import ResourceId, Scopes
from moorings.core.side_by_side import side_by_side
from moorings.engine.plan import Supposed
from moorings.journal import Entry, Journal
from moorings.kubernetes.cluster import Cluster
from moorings.kubernetes.nodes import Nodes

R = TypeVar("R", bound=Resource)
E = TypeVar("E", bound=Entry)
T = TypeVar("T")

_NODES_KEPT_FOR = 20
_MOST_GROUPS_LISTED_FOR_AN_EVENT = 3
_NOT_READ: Any = object()


def _changed(resource: R, changes: Mapping[ResourceId, Sequence[Callable[[R], R]]]) -> R:
    for change in changes.get(resource.id, ()):
        resource = change(resource)
    return resource


class View:
    """Reads each resource directly, by its ID. A write is only ever planned from such reads."""

    direct = True

    def __init__(
        self,
        reads: Reads,
        journal: Journal,
        cluster: Cluster,
        scopes: Scopes,
        now: float,
        for_an_event: bool = False,
    ) -> None:
        self.reads = reads
        self.now = now
        """Taken before the first read, so that nothing in this view is older."""
        self.for_an_event = for_an_event
        """If so, the cost must not grow with the scope. The next sweep finds what a short cut misses."""
        self._only_subscription = ""
        self._journal = journal
        self._cluster = cluster
        self.scopes = scopes
        self._known: dict[object, Any] = {}
        self._listed_by_key: dict[type[Resource], dict[str, Any]] = defaultdict(dict)
        """All that has been listed so far, whatever the scope."""
        self._fetched: dict[ResourceId, Resource | None] = {}
        self._supposed: dict[ResourceId, list[Callable[[Any], Any]]] = defaultdict(list)
        self.subject: ResourceId | None = None
        """The resource that is being planned."""
        self.failed_listings: list[Trouble] = []
        self.missing_groups: set[ResourceId] = set()
        """The resource groups that listed as empty because they do not exist."""
        self.skipped: list[Trouble] = []
        """The listings and journal entries that a job went on without. A sweep reports each once."""

    def once(self, key: object, read: Callable[[], T]) -> T:
        """Calls `read` the first time that `key` is asked for, and caches the result.

        It caches `Trouble` too, so that one missing right does not cause a failed request for each of 10,000
        VMs.
        """
        known: T | Trouble = self._known.get(key, _NOT_READ)
        if known is _NOT_READ:
            try:
                known = read()
            except Trouble as trouble:
                known = trouble
            self._known[key] = known
        if isinstance(known, Trouble):
            raise known.with_traceback(None)
        return known

    def fetch(self, model: type[R], resource: ResourceId) -> R | None:
        """Reads directly even in a sweep. Use it for what listings leave out, such as a VM's power state."""

        def read() -> R | None:
            document = self.reads.get(resource)
            found = self._fetched[resource] = model.from_arm(document, direct=True) if document else None
            return _changed(found, self._supposed) if found and self._supposed else found

        return self.once((model, resource), read)

    def read(self, model: type[R], resource: ResourceId) -> R | None:
        """None only if Azure says that the resource does not exist."""
        return self.fetch(model, resource)

    def vm_at_once(self, resource: ResourceId) -> Vm | None:
        """For a failover. Azure allows only twelve reads of a VM in a minute, and counts listings apart."""

        def read() -> Vm | None:
            try:
                with impatient():
                    return self.fetch(Vm, resource)
            except Trouble as trouble:
                if isinstance(trouble, Rejected):
                    raise
                del self._known[Vm, resource]
                if isinstance(trouble, Busy) and (listed := self._listed_with_status(resource)):
                    return listed
            return self.fetch(Vm, resource)

        return self.once((Vm, resource, "at once"), read)

    def _listed_with_status(self, resource: ResourceId) -> Vm | None:
        with suppress(Trouble):
            listings = self.by_page()
            listed = listings._listing(Vm, resource.group_id).get(resource.key)
            return replace(listed, status=listings.status_of(listed)) if listed else None
        return None

    def suppose(self, changes: Sequence[Supposed]) -> None:
        """Has this view answer as if the changes were made, to see what would be planned then."""
        new: dict[ResourceId, list[Callable[[Any], Any]]] = defaultdict(list)
        for resource, change in (each for supposed in changes for each in supposed.items()):
            new[resource].append(change)
            self._supposed[resource].append(change)
        for key, known in self._known.items() if new else ():
            match key:
                case (_, _, "listing") if isinstance(known, dict):
                    known |= {x.key: _changed(known[x.key], new) for x in new if x.key in known}
                case (type(), ResourceId(), *_) if isinstance(known, Resource):
                    self._known[key] = _changed(known, new)
                case _ if isinstance(known, View):
                    known.suppose(changes)
        for listed in self._listed_by_key.values():
            listed |= {x.key: _changed(listed[x.key], new) for x in new if x.key in listed}

    def seen(self, resource: ResourceId) -> Resource | None:
        """The resource, if this view has read or listed it. It sends no request."""
        listed = (each.get(resource.key) for each in self._listed_by_key.values())
        return self._fetched.get(resource) or next(filter(None, listed), None)

    def ignores(self, resource: ResourceId | None) -> bool:
        """Whether the resource was seen to have the tag `moorings-ignore`."""
        return bool(resource and (found := self.seen(resource)) and found.tags.ignored)

    def machine(self, resource: ResourceId) -> Machine | None:
        return self.read(Instance, resource) if resource.is_a(ids.INSTANCE) else self.read(Vm, resource)

    def status_of(self, machine: Machine) -> Status | None:
        """Its power state and health, which a machine from a listing lacks."""
        found = machine if machine.status else self.fetch(type(machine), machine.id)
        return found.status if found else None

    def nics_of(self, machine: Machine) -> dict[ResourceId, Nic]:
        """The machine's NICs, without any that no longer exists."""
        return {each: nic for each in machine.nics if (nic := self.read(nic_model(each), each))}

    def _listed_once(self, key: object, read: Callable[[], T]) -> T:
        try:
            return self.once(key, read)
        except Trouble as trouble:
            if trouble not in self.failed_listings:
                self.failed_listings.append(trouble)
            raise

    def _listing(self, model: type[R], within: ResourceId) -> dict[str, R]:
        def read() -> dict[str, R]:
            is_a_scope = self.for_an_event and within.is_a(ids.GROUP) and self.scopes.around(within) == within
            if (
                is_a_scope
                and self.scopes.subscriptions[within.subscription] > _MOST_GROUPS_LISTED_FOR_AN_EVENT
            ):
                with suppress(Rejected):
                    return self._cut_from_its_subscription(model, within)
            documents = self.reads.listing(model.kind, within, self.missing_groups)
            listed = {each.id.key: each for each in map(model.from_arm, documents)}
            listed |= {
                x.key: _changed(listed[x.key], self._supposed) for x in self._supposed if x.key in listed
            }
            self._listed_by_key[model] |= listed
            return listed

        return self._listed_once((model, within, "listing"), read)

    def _cut_from_its_subscription(self, model: type[R], group: ResourceId) -> dict[str, R]:
        """Azure lists whatever part of a subscription may be read. It does not say which groups may not."""

        def read() -> dict[ResourceId, dict[str, R]]:
            by_group: dict[ResourceId, dict[str, R]] = defaultdict(dict)
            for each in map(model.from_arm, self.reads.listing(model.kind, group.top)):
                by_group[each.id.group_id][each.id.key] = each
            return by_group

        listed = self.once((model, group.top, "by group"), read).get(group, {})
        self._listed_by_key[model] |= listed
        return listed

    def prefetch(self, model: type[R], scopes: Collection[ResourceId]) -> None:
        if not self.for_an_event:
            unlisted = [each for each in scopes if (model, each, "listing") not in self._known]
            side_by_side(partial(self._listing, model), [x for x in unlisted if self.scopes.around(x) == x])

    def all(self, model: type[R], scopes: Iterable[ResourceId]) -> list[R]:
        """Lists all resources of one type. A listing can lag. Raises if any scope cannot be listed."""
        return [each for scope in scopes for each in self._listing(model, scope).values()]

    def listed(self, model: type[R], scopes: Iterable[ResourceId]) -> list[R]:
        """Like `all`, but skips a scope that cannot be listed. So it never proves that a resource is gone."""
        found: list[R] = []
        scopes = [each for each in scopes if self._only_subscription in ("", each.subscription)]
        self.prefetch(model, scopes)
        for scope in scopes:
            try:
                found += self.all(model, [scope])
            except Trouble as trouble:
                self.skip(trouble)
        return found

    def skip(self, trouble: Trouble) -> None:
        """Notes that a job goes on without what it could not read."""
        if trouble not in self.skipped:
            self.skipped.append(trouble)

    def machines(self, scopes: tuple[ResourceId, ...]) -> list[Machine]:
        """VMs and Uniform instances, as `listed` gives them."""
        uniform = [scale_set.id for scale_set in self.listed(ScaleSet, scopes) if scale_set.uniform]
        return [*self.listed(Vm, scopes), *self.listed(Instance, uniform)]

    def listed_so_far(self) -> Iterator[Resource]:
        return (each for listed in self._listed_by_key.values() for each in listed.values())

    def nodes(self) -> Nodes | Trouble:
        """The cluster's nodes, or the error that kept them from being read.

        A sweep lists them anew, and the requests that it queues share that listing for a few seconds. While
        nodes are watched, a reconcile takes them from the watch, and reads again those that its plan depends
        on.
        """
        max_age, subject = _NODES_KEPT_FOR if self.direct else 0, self.subject
        [nodes] = self.once(Nodes, lambda: [self._cluster.nodes(max_age)])
        if not (self.direct and subject):
            return nodes
        return self.once((Nodes, subject), lambda: [self._cluster.confirmed(nodes, subject)])[0]

    @property
    def nodes_listed_at(self) -> float | None:
        """None unless a job has asked for the nodes."""
        [nodes] = self._known.get((Nodes, self.subject)) or self._known.get(Nodes, [None])
        return nodes.listed_at if isinstance(nodes, Nodes) else None

    def nodes_still_hold(self) -> bool:
        """Checks the nodes of the other machines that were read, such as a pool's member that is to leave."""
        nodes = self.nodes()
        others = (each for each in self._fetched if each.is_a(ids.VM, ids.INSTANCE) and each != self.subject)
        return isinstance(nodes, Trouble) or self._cluster.bears_out(nodes, others)

    def nodes_changed_since(self, moment: float) -> list[ResourceId]:
        """The machines whose nodes have changed. Empty unless nodes are watched."""
        mirror = self._cluster.mirror
        return mirror.changed_since(moment) if mirror else []

    def entry(self, kind: type[E], key: str) -> E | None:
        return self.once((kind, key), lambda: self._journal.get(kind, key))

    def _stored(self, kind: type[E]) -> dict[str, E | Unreadable]:
        return self._listed_once((kind,), lambda: self._journal.by_key(kind))

    def keys(self, kind: type[E]) -> Iterable[str]:
        """Those of damaged entries too."""
        return self._stored(kind).keys()

    def entries(self, kind: type[E]) -> dict[str, E]:
        """All journal entries of one kind, by key. Damaged ones are skipped."""

        def read() -> dict[str, E]:
            stored = self._stored(kind)
            for damaged in (each for each in stored.values() if isinstance(each, Unreadable)):
                self.skip(damaged)
            return {key: each for key, each in stored.items() if not isinstance(each, Unreadable)}

        return self.once(kind, read)

    def hints(self, kind: type[E]) -> Mapping[str, E]:
        """As `entries`, for suggesting what to read.

        If there are many, other processes' last writes may lack.
        """

        def read() -> Mapping[str, E]:
            return self._journal.recent(kind, self.now, lambda: self.entries(kind))

        return self.once((kind, "hints"), read) if self.direct else self.entries(kind)

    def _afresh(self, kind: type["View"], for_an_event: bool = False) -> "View":
        return kind(self.reads, self._journal, self._cluster, self.scopes, self.now, for_an_event)

    def of_subscription(self, subscription: str) -> "View":
        """As `by_page`, for an event. `listed` leaves out all other subscriptions."""
        narrow = self._afresh(ListedView, for_an_event=True)
        narrow._only_subscription = subscription
        return narrow

    def thorough(self) -> "View":
        """For a decision that must know of each group that cannot be listed."""
        return self.once("thorough", lambda: self._afresh(type(self))) if self.for_an_event else self

    def by_page(self) -> "View":
        """A view of the same moment that answers from listings."""

        def make() -> View:
            listed = self._afresh(ListedView, self.for_an_event)
            listed._supposed |= {resource: list(changes) for resource, changes in self._supposed.items()}
            return listed

        return self.once(ListedView, make)


class ListedView(View):
    """Answers from listings, which is cheap for many resources and may be out of date.

    A resource that is missing from a listing is read directly, before it is taken to be gone.
    """

    direct = False

    def read(self, model: type[R], resource: ResourceId) -> R | None:
        listed: R | None = self._listed_by_key[model].get(resource.key)
        if listed and model.by_page:
            return listed
        within = self._listed_with(resource) if model.by_page else None
        return (within and self._listing(model, within).get(resource.key)) or self.fetch(model, resource)

    def status_of(self, machine: Machine) -> Status | None:
        is_instance = isinstance(machine, Instance)
        within = machine.id.parent if is_instance else ResourceId.of_subscription(machine.id.subscription)

        def read() -> dict[ResourceId, Status | None]:
            return {each.id: each.status for each in map(Machine.from_arm, self.reads.statuses(within))}

        listed = machine.status
        with suppress(Rejected):
            listed = listed or self.once((Status, within), read).get(machine.id)
        return listed if listed and listed.power else super().status_of(machine)

    def _listed_with(self, resource: ResourceId) -> ResourceId | None:
        if resource.is_a(ids.INSTANCE):
            return resource.parent
        if resource.is_a(ids.INSTANCE_NIC):
            return resource.parent.parent
        return self.scopes.around(resource)

    def all(self, model: type[R], scopes: Iterable[ResourceId]) -> list[R]:
        found: list[R] = []
        for scope in scopes:
            # A group inside a wider scope is cut from that scope's listing, which is read anyway.
            wider = self._listed_with(scope) if model.by_page and scope.is_a(ids.GROUP) else None
            listed = self._listing(model, wider or scope).values()
            found += (
                listed if wider in (None, scope) else [each for each in listed if each.id.within([scope])]
            )
        return found

    def entry(self, kind: type[E], key: str) -> E | None:
        stored = self._known.get((kind,))
        entry = (stored if isinstance(stored, dict) else self._stored(kind)).get(key)
        if isinstance(entry, Unreadable):
            raise entry.with_traceback(None)
        return entry

    def by_page(self) -> View:
        return self
