"""Moorings in one process, over a queue in memory: what the command line runs, and a program may."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from threading import Event, Lock
from typing import Any

from azure.core.credentials import TokenCredential
from azure.core.pipeline.transport import HttpTransport

from moorings.azure.clouds import CLOUDS
from moorings.azure.connection import Connection
from moorings.config import Config
from moorings.core import ids
from moorings.core.clock import Clock, WallClock
from moorings.core.errors import ConfigError
from moorings.core.ids import ResourceId
from moorings.engine.engine import Engine
from moorings.engine.events import read_events
from moorings.engine.intake import admit
from moorings.engine.job import Inventory
from moorings.engine.messages import Message, Request, Sweep
from moorings.engine.outcome import Outcome, Report
from moorings.engine.plan import Note
from moorings.engine.runtime import tell
from moorings.hosts import storage
from moorings.hosts.assembly import assemble
from moorings.hosts.closing_journal import ClosingJournal
from moorings.hosts.workers import Workers
from moorings.inspect.explain import Explanation, explain
from moorings.inspect.status import inventory
from moorings.journal.history import Line

# The engine never stops trying to start a VM that it stopped, but a command has to return at some point.
_FAILURES_BEFORE_LEAVING = 4
_SECONDS_BEFORE_LEAVING = 180
_ALARMED_BEFORE_LEAVING = 900
"""Seconds. A late move raises its alarm at every step, and still needs time to give up its swap and start."""
_INTERRUPTED = Note(
    "interrupted",
    "Interrupted. Open moves are finished first, and nothing new begins. Ctrl-C again leaves them.",
)


class Moorings:
    """Runs the jobs of one configuration.

    The journal is the app's if the configuration has `state`; otherwise it is in `journal_dir`, as a
    service's is, or under `folder`, or in memory if there is neither. `report` hears of each outcome as it
    happens; what it raises is logged, and the work goes on. Several `workers` need the wall clock.

    If `sync` or `handle` is interrupted, it finishes the open moves before it raises `KeyboardInterrupt`.
    """

    def __init__(
        self,
        config: Config,
        *,
        folder: Path | None = None,
        journal_dir: Path | None = None,
        report: Report | None = None,
        credential: TokenCredential | None = None,
        transport: HttpTransport[Any, Any] | None = None,
        clock: Clock | None = None,
        workers: int = 1,
        allow_mass_withdrawal: bool = False,
    ) -> None:
        clock = clock or WallClock()
        self.connection = Connection(CLOUDS[config.cloud], credential, transport)
        self._has_threads = workers > 1
        self._listener = report
        self._teller: ThreadPoolExecutor | None = None
        self._reporting = Lock()
        self._interrupted = Event()
        self._outcomes: list[Outcome] = []
        self._failures: dict[tuple[str, str], list[float]] = defaultdict(list)
        self._first_alarms: dict[tuple[str, str], float] = {}
        self._workers = Workers(self._work, clock, workers)
        self._waits: dict[tuple[str, str], dict[str, Outcome]] = {}
        local = journal_dir or (folder / storage.LOCAL_JOURNAL.parent if folder else None)
        self._configured = assemble(
            config,
            connection=self.connection,
            journal=ClosingJournal(storage.open_journal(config, self.connection, local), self._interrupted),
            queue=self._workers,
            clock=clock,
            report=self._report,
            allow_mass_withdrawal=allow_mass_withdrawal,
            host="command line",
        )
        self.engine: Engine = self._configured
        self._alarm_codes = {job.outage.alarm_code for job in self.engine.jobs if job.outage}
        self._configured.follow_the_scope(afresh=True, save=False)

    @property
    def config(self) -> Config:
        return self._configured.config

    @property
    def standing_waits(self) -> list[Outcome]:
        """A wait stands until its resource is reconciled again.

        That reconcile repeats it if it is not over.
        """
        return [wait for waits in self._waits.values() for wait in waits.values()]

    def plan(self, resources: Sequence[ResourceId] = ()) -> list[Outcome]:
        """What would change and why, for these resources or the whole scope. Writes nothing."""
        self._configured.follow_the_scope(afresh=not resources, save=False)
        return list(self.engine.plan(self._in_scope(resources)))

    def sync(self, resources: Sequence[ResourceId] = ()) -> list[Outcome]:
        """Works until each resource is settled, refused, or waiting on someone else."""
        self._configured.follow_the_scope(afresh=bool(resources), save=not self.config.dry_run)
        for resource in self._in_scope(resources):
            self.engine.wake(Request(resource=resource))
        if not resources:
            self._workers.add(Sweep())
        return self._drain()

    def handle(self, events: Iterable[object]) -> list[Outcome]:
        """The same for events, as JSON gives them, in the Event Grid or the CloudEvents schema."""
        for event in read_events(events):
            admit(event, self.config, self._workers.add, self.engine.runtime.report)
        return self._drain()

    def inventory(self) -> Inventory:
        """Tables, by title, of what the jobs keep: pools, names, stable NICs, open moves and more."""
        return inventory(self.engine, self.config)

    def explain(self, resource: ResourceId) -> Explanation:
        """Job by job: which rules match the resource, what it holds and what it waits for."""
        return explain(self.engine, self.config, resource)

    def why_left_alone(self, resource: ResourceId) -> str | None:
        """For `plan NAME` and `sync NAME` to say in place of "everything is settled".

        It says that the resource is exempt, does not exist, matches no rule, or has a near miss. None if
        none of that is so.
        """
        return self.explain(resource).why_left_alone

    def history(self) -> list[Line]:
        """What was done, refused and failed by all who share this journal, oldest first."""
        runtime = self.engine.runtime
        return runtime.journal.history.read(runtime.clock.now()) if runtime.journal.history else []

    def flush_history(self) -> None:
        """Writes now the lines that would be written in a moment, so that a command need not wait."""
        if history := self.engine.runtime.journal.history:
            history.flush()

    def _in_scope(self, resources: Sequence[ResourceId]) -> Sequence[ResourceId]:
        for resource in resources:
            if not resource.within([*self.config.reach, *self.config.named_resources]):
                raise ConfigError(f"{resource} is outside the scope of the configuration.")
            # A job may file work of its own under a subscription, but that is not all that is in it.
            if resource.is_a(ids.SUBSCRIPTION) or not any(job.handles(resource) for job in self.engine.jobs):
                remedy = (
                    f"`moorings explain {resource.short}` says why."
                    if resource.is_a(ids.VM, ids.SCALE_SET, ids.INSTANCE, ids.NIC, ids.ENDPOINT)
                    else "Name a VM, a NIC or a private endpoint."
                )
                raise ConfigError(f"No configured job looks after {resource}. {remedy}")
        return resources

    def _report(self, outcome: Outcome) -> None:
        with self._reporting:
            self._outcomes.append(outcome)
            key, now = (outcome.job, outcome.resource.lower()), self.engine.runtime.clock.now()
            if outcome.status == "waiting":
                self._waits.setdefault(key, {})[outcome.reason] = outcome
            if outcome.code in self._alarm_codes:
                self._first_alarms.setdefault(key, now)
            elif outcome.status == "failed":
                self._failures[key].append(now)
            if self._listener and self._teller:
                self._teller.submit(tell, self._listener, outcome)
            elif self._listener:
                tell(self._listener, outcome)

    def _is_hopeless(self, message: Message) -> bool:
        if not (isinstance(message, Request) and message.urgent):
            return False
        key, now = (message.jobs[0], message.resource.key), self.engine.runtime.clock.now()
        if now - self._first_alarms.get(key, now) >= _ALARMED_BEFORE_LEAVING:
            return True
        times = self._failures[key]
        return len(times) >= _FAILURES_BEFORE_LEAVING and times[-1] - times[0] >= _SECONDS_BEFORE_LEAVING

    def _work(self, message: Message) -> None:
        if self._is_hopeless(message):
            return
        if isinstance(message, Request):
            with self._reporting:
                for job in (x for x in self.engine.jobs if not message.jobs or x.name in message.jobs):
                    self._waits.pop((job.sections_for(message.resource)[0], message.resource.key), None)
        self.engine.work(message)

    def _drain(self) -> list[Outcome]:
        self._interrupted.clear()
        # With a thread of its own, a listener that blocks, as a full pipe does, holds up no worker.
        with ThreadPoolExecutor(1) if self._has_threads else nullcontext() as self._teller:
            try:
                self._workers.drain()
            except (KeyboardInterrupt, Exception) as interruption:
                self._finish_open_moves(isinstance(interruption, KeyboardInterrupt))
                raise
            finally:
                self._workers.close()
                self._workers.queue.reset()
                self._teller, outcomes, self._outcomes = None, self._outcomes, []
                self._failures.clear()
                self._first_alarms.clear()
                self.flush_history()
        return outcomes

    def _finish_open_moves(self, by_hand: bool) -> None:
        self._interrupted.set()
        self._workers.queue.close_to_bulk()
        if by_hand:
            self._report(Outcome.of("sweep", "", _INTERRUPTED))
        # The request that was cut short may have been a move's.
        self.engine.check_outages(stopping=True)
        while True:
            try:
                return self._workers.drain()
            except Exception:
                logging.getLogger("moorings").exception("An open move could not be finished")
