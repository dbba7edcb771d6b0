"""The engine at work: its queues and workers, its timers, and the node watch."""

from base64 import b64decode
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from threading import Event as Flag
from threading import Thread

from moorings.azure.connection import Connection
from moorings.config import Config
from moorings.core.clock import Clock
from moorings.core.errors import Busy, Trouble
from moorings.engine.events import Event, SetAside, read_queue_message
from moorings.engine.intake import admit
from moorings.engine.messages import Message, Request, Sweep, encode
from moorings.engine.outages import Outage
from moorings.engine.outcome import Report
from moorings.engine.shared_queue import SharedQueue
from moorings.hosts.assembly import ConfiguredEngine, assemble
from moorings.hosts.closing_journal import ClosingJournal
from moorings.hosts.node_events import watch_nodes
from moorings.hosts.poison import give_up
from moorings.hosts.service.consumer import Consumer
from moorings.hosts.service.delivery import REDELIVER_AFTER, WORKERS, deliver
from moorings.hosts.service.events_queue import events_queue
from moorings.hosts.service.shared_work import SharedWork, queue_for
from moorings.hosts.service.threads import repeat
from moorings.hosts.workers import Workers
from moorings.journal import Journal
from moorings.kubernetes.watch import NodeWatch

MOST_WAITING = 25_000
"""With this many messages in memory, events are left with Event Grid until there is room."""


@dataclass(frozen=True)
class Intervals:
    """In seconds. The first two are those of the app's timers."""

    sweep: float = 300
    outages: float = 60
    gauges: float = 10
    config: float = 1
    wind_down: float = 1


def foundation_of(config: Config) -> tuple[object, ...]:
    """The settings that a controller cannot change: they decide whether and where an open move goes on."""
    return config.state, config.installation, config.cloud, config.dry_run


class Controller:
    """Runs the engine, and is its `WorkQueue`. A new configuration replaces only the engine.

    With `state`, requests go to the shared queues. Sweeps always stay in this process, because the forecast
    that a sweep leaves is in memory, and so are the watched nodes.
    """

    def __init__(
        self,
        config: Config,
        *,
        connection: Connection,
        journal: Journal,
        report: Report,
        clock: Clock,
        intervals: Intervals,
        events_url: str | None,
    ) -> None:
        self.config = config
        self._intervals = intervals
        self._winding_down, self._wound_down, self._closed = Flag(), Flag(), Flag()
        self._assemble: Callable[[Config], ConfiguredEngine] = partial(
            assemble,
            connection=connection,
            journal=ClosingJournal(journal, self._winding_down),
            queue=self,
            clock=clock,
            report=report,
            host="service",
        )
        self._report = report
        self._local = Workers(self._deliver, clock, WORKERS)
        self._deliveries: dict[str, int] = {}
        self._shared: SharedQueue | None = None
        self._send: Callable[[Message], None] = self._local.add
        """As in the app, this makes no `Queued` entry, which would cost three requests to the journal."""
        self._consumers: dict[str, Consumer] = {}
        # A dry run would take the messages of those who do write, and do nothing about them.
        if config.state and not config.dry_run:
            queues = SharedWork(connection, config.state, self._work, self._give_up)
            self._shared, self._send = SharedQueue(queues, journal, clock), queues.send
            self._consumers |= queues.consumers
        if events_url:
            self._consumers["events"] = Consumer(
                events_queue(events_url, connection, config.state),
                lambda content: self.admit(read_queue_message(content.encode())),
                self._give_up,
                has_room=self._has_room,
                must_exist=True,
            )
        self._engine = self._assemble(config)
        self.watch: NodeWatch | None = None
        self._threads: list[Thread] = []
        self._moves_to_finish: set[tuple[str, str]] | None = None
        self._outages: list[Outage] | None = None
        """As last read. None if the journal has never answered."""
        self._depths: dict[str, int] = {}
        self._storage_problem: str | None = "It is starting."

    def start(self) -> None:
        intervals = self._intervals
        self._watch_nodes()
        self._threads = [
            *self._local.start(),
            *(consumer.start() for consumer in self._consumers.values()),
            repeat("Queueing the sweep", self._queue_sweep, intervals.sweep, self._winding_down),
            # Not queued: the alarm for a stopped VM must not wait for a queue, or be lost with one.
            repeat("Checking open moves", self._check_outages, intervals.outages, self._closed),
            repeat("Reading the gauges", self._sample, intervals.gauges, self._closed),
        ]

    def _check_outages(self) -> None:
        self._engine.every_minute(stopping=self.is_winding_down)

    def _queue_sweep(self) -> None:
        """Sweeps that outlast the interval would pile up, slow each other down, and take every worker."""
        if not self._local.holds(lambda each: isinstance(each, Sweep) and not each.nodes_only):
            self.add(Sweep())

    def reconfigure(self, config: Config) -> None:
        """For a configuration with the same foundation. Waiting work and open moves carry on under it."""
        self._engine, self.config = self._assemble(config), config
        self._watch_nodes()
        self.add(Sweep())

    def _watch_nodes(self) -> None:
        """Each engine has its own watch, for the labels that its rules use."""
        if self.watch:
            self.watch.stop()
        if not self.config.follows_nodes or self.is_winding_down:
            self.watch = None
            return
        self.watch = watch_nodes(self.config, self._engine)
        self.watch.start()

    # Work.

    def add(self, message: Message, delay: float = 0, slack: float = 0) -> None:
        if self._shared and isinstance(message, Request):
            self._shared.add(message, delay, slack)
        else:
            self._local.add(message, delay, slack)

    def begin(self, message: Message) -> None:
        if self._shared:
            self._shared.begin(message)

    def admit(self, events: Iterable[Event | SetAside]) -> None:
        """Raises `Trouble` if the sender should try again."""
        if self.is_winding_down:
            raise Busy("Moorings is finishing its open moves, and begins nothing new.")
        if not self._has_room():
            raise Busy(f"{MOST_WAITING:,} messages are waiting already.")
        for event in events:
            admit(event, self.config, self._send, self._engine.runtime.report)

    def _has_room(self) -> bool:
        return len(self._local.queue) < MOST_WAITING

    def _deliver(self, message: Message) -> None:
        """Treats a message in memory as a Storage Queue would."""
        number = self._deliveries.pop(message.key, 0) + 1
        if not deliver(number, lambda: self._work(message), lambda: self._give_up(encode(message))):
            self._deliveries[message.key] = number
            self._local.add(message, REDELIVER_AFTER)

    def _give_up(self, content: str) -> None:
        body = content.encode()
        # A Storage Queue's message is in Base64, which JSON never passes for.
        with suppress(ValueError):
            body = b64decode(body, validate=True)
        give_up(body, self, self._report)

    def _work(self, message: Message) -> None:
        if self.is_winding_down and not self._is_for_an_open_move(message):
            # Anything else might begin a move. A shared queue keeps it for others; the local one drops it.
            self.begin(message)
            if self._shared:
                self._send(replace(_as_bulk(message), generation=""))
            return
        self._engine.work(message)

    def _is_for_an_open_move(self, message: Message) -> bool:
        return (
            isinstance(message, Request)
            and message.urgent
            and any(each.subject == message.resource for each in self._engine.outages())
        )

    # Stopping.

    @property
    def is_winding_down(self) -> bool:
        return self._winding_down.is_set()

    @property
    def has_wound_down(self) -> bool:
        """Whether the moves that this process may have opened are over, and nothing is in progress."""
        return self._wound_down.is_set()

    @property
    def open_moves(self) -> list[Outage]:
        """As last read."""
        return self._outages or []

    def wind_down(self) -> None:
        """From now on, only open moves are worked on."""
        if self.is_winding_down:
            return
        self._winding_down.set()
        self._local.queue.close_to_bulk()
        for name, consumer in self._consumers.items():
            if name != "urgent":
                consumer.close()
        repeat("Finishing open moves", self._close_if_finished, self._intervals.wind_down, self._wound_down)
        self._watch_nodes()

    def _close_if_finished(self) -> None:
        # Asked before the journal is read, so that a move that is being opened is not missed.
        bulk_is_busy, urgent_is_busy = self._is_busy(urgent=False), self._is_busy(urgent=True)
        try:
            self._outages = self._engine.outages()
        except Trouble:
            if self._outages is not None:
                raise
        if bulk_is_busy:
            return
        still_open = {(each.kind, each.key) for each in self.open_moves}
        # Other replicas go on opening moves, and those are theirs to finish.
        if self._moves_to_finish is None or not self._shared:
            self._moves_to_finish = still_open
        self._moves_to_finish &= still_open
        if not self._moves_to_finish and (self._shared or not urgent_is_busy):
            self._close()
            if not self._is_busy(urgent=True):
                self._wound_down.set()

    def _is_busy(self, urgent: bool) -> bool:
        consumers = (each for name, each in self._consumers.items() if (name == "urgent") == urgent)
        # A sweep does not count: it changes nothing in Azure, so nobody has to wait for its end.
        is_reconciling = self._local.is_working_on(lambda x: isinstance(x, Request) and x.urgent == urgent)
        return is_reconciling or any(each.is_busy for each in consumers)

    def _close(self) -> None:
        """No further message is taken."""
        self._closed.set()
        self._local.close()
        for consumer in self._consumers.values():
            consumer.close()

    def abandon(self) -> list[Outage]:
        """Closes at once, and returns the moves that this leaves open."""
        self._close()
        # A shared journal may not answer for longer than a stop can wait.
        if not self.config.state:
            with suppress(Trouble):
                self._outages = self._engine.outages()
        return self.open_moves

    # Health.

    def _sample(self) -> None:
        """On a timer, so that a scrape never waits for storage. If it fails, the last figures stay."""
        try:
            self._engine.runtime.journal.check(writing=not self.config.dry_run)
            self._outages = self._engine.outages()
            self._depths = {name: consumer.depth() for name, consumer in self._consumers.items()}
        except Trouble:
            self._storage_problem = "Its journal or a queue cannot be used. The log says why."
            raise
        self._storage_problem = None

    @property
    def dead_threads(self) -> list[str]:
        """Their names. None ends by design until the controller winds down."""
        threads = [*self._threads, *([watch.thread] if (watch := self.watch) else [])]
        dead = {each.name for each in threads if each and not each.is_alive()}
        return [] if self.is_winding_down else sorted(dead)

    @property
    def why_not_ready(self) -> str | None:
        return "It is finishing its open moves." if self.is_winding_down else self._storage_problem

    def depths(self) -> Counter[str]:
        """How many messages wait, in memory and in storage, by queue."""
        depths = Counter({"work": 0, "urgent": 0, **self._depths})
        depths.update(map(queue_for, self._local.queue.waiting()))
        return depths


def _as_bulk(message: Message) -> Message:
    return replace(message, urgent=False) if isinstance(message, Request) else message
