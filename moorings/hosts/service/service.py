"""The life of the process: start, take up changes to the configuration, and stop."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from azure.core.credentials import TokenCredential
from azure.core.pipeline.transport import HttpTransport

from moorings.azure.clouds import CLOUDS
from moorings.azure.connection import Connection
from moorings.config import Config
from moorings.core.clock import Clock, WallClock
from moorings.core.errors import ConfigError
from moorings.engine.outcome import Outcome, Report
from moorings.engine.runtime import tell
from moorings.hosts import storage
from moorings.hosts.service.config_file import ConfigFile
from moorings.hosts.service.controller import Controller, Intervals, foundation_of
from moorings.hosts.service.metrics import Metrics
from moorings.hosts.service.threads import log, logging_failure
from moorings.hosts.telemetry import reporter

_STUCK_AFTER = 120
_LOOK_FOR_THE_END_EVERY = 0.1


def _check_journal_dir(folder: Path) -> None:
    """Finds out now, and not at the first write, whether the folder can be used."""
    remedy = "Name another folder with --journal-dir."
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"The journal cannot go in {folder}: {error.strerror}. {remedy}") from None
    if not os.access(folder, os.W_OK):
        raise ConfigError(f"The journal cannot go in {folder}: it is not writable. {remedy}")


class Service:
    """`run` does the work, in the calling thread and many others. The rest may be called from any thread."""

    def __init__(
        self,
        config_path: Path,
        *,
        report: Report,
        stop_requests: SimpleQueue[None],
        journal_dir: Path | None = None,
        events_queue: str | None = None,
        intervals: Intervals | None = None,
        credential: TokenCredential | None = None,
        transport: HttpTransport[Any, Any] | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._file = ConfigFile(config_path)
        self._listener = report
        self._journal_dir = journal_dir or config_path.parent / storage.LOCAL_JOURNAL.parent
        self._events_queue = events_queue
        self._intervals = intervals or Intervals()
        self._clock = clock or WallClock()
        self.metrics = Metrics(lambda: self.controller, self._file, self._clock)
        self._connect: Callable[[Config], Connection] = lambda config: Connection(
            CLOUDS[config.cloud], credential, transport, self.metrics.count_arm_request
        )
        self._stop_requests = stop_requests
        self._last_turn = time.monotonic()
        self.controller = self._build(self._file.first)
        self._next: Controller | None = None
        """Waits to take over while the present controller finishes its open moves."""
        self._export = self._exporter(self._file.first)

    def _build(self, config: Config) -> Controller:
        connection = self._connect(config)
        if not (config.state or config.dry_run):
            _check_journal_dir(self._journal_dir)
        return Controller(
            config,
            connection=connection,
            journal=storage.open_journal(config, connection, self._journal_dir),
            report=self._report,
            clock=self._clock,
            intervals=self._intervals,
            events_url=self._events_queue,
        )

    def _exporter(self, config: Config) -> Report:
        return reporter(config, self._connect(config))

    def _report(self, outcome: Outcome) -> None:
        for listener in (self.metrics.count_outcome, self._listener, self._export):
            tell(listener, outcome)

    # Running.

    def run(self, shutdown_timeout: float) -> bool:
        """Works until an item comes in `stop_requests`. A second one leaves open moves as they are.

        Returns False if it leaves a move open that nobody else can finish.
        """
        if not self._stop_requests.empty():
            # The signal came during the start, so not even the first sweep or a waiting message is taken.
            self.controller.wind_down()
        self.controller.start()
        while not self._wait_for_stop(self._intervals.config):
            with logging_failure("Taking up the configuration"):
                self._follow_the_file()
        return self._shut_down(time.monotonic() + shutdown_timeout)

    def _wait_for_stop(self, seconds: float) -> bool:
        self._last_turn = time.monotonic()
        try:
            self._stop_requests.get(timeout=seconds)
        except Empty:
            return False
        return True

    def _follow_the_file(self) -> None:
        self._file.check(self._take_up)
        if self._next and self.controller.has_wound_down:
            self._export = self._exporter(self._next.config)
            self.controller, self._next = self._next, None
            self.controller.start()
            log.info("The changed configuration is in use.")

    def _take_up(self, config: Config) -> None:
        before = self.controller.config
        if self._next or foundation_of(config) != foundation_of(before):
            self._next = self._build(config)
            self.controller.wind_down()
            log.info(
                "The changed configuration is taken up once open moves are finished. Nothing new begins."
            )
            return
        if config.outcome_topic != before.outcome_topic:
            self._export = self._exporter(config)
        self.controller.reconfigure(config)
        log.info("The changed configuration is in use.")

    def _shut_down(self, deadline: float) -> bool:
        controller = self.controller
        controller.wind_down()
        log.info("Stopping. Open moves are finished first, and nothing new begins. Ctrl-C again leaves them.")
        while not controller.has_wound_down:
            if self._wait_for_stop(_LOOK_FOR_THE_END_EVERY) or time.monotonic() >= deadline:
                return self._leave_open_moves()
        log.info("Stopped.")
        return True

    def _leave_open_moves(self) -> bool:
        moves, is_shared = self.controller.abandon(), bool(self.controller.config.state)
        heir = (
            "Another replica, the app or the next start"
            if is_shared
            else "The next start, or `moorings sync`,"
        )
        for move in moves:
            log.warning(
                "A move is still open for %s, and %s. %s finishes it.", move.subject.short, move.risk, heir
            )
        log.info("Stopped.")
        return is_shared or not moves

    @property
    def why_not_alive(self) -> str | None:
        """It never depends on Azure or the cluster: a restart would not bring those back."""
        if time.monotonic() - self._last_turn >= _STUCK_AFTER:
            return "The main loop is stuck."
        dead = self.controller.dead_threads
        return f"A thread has ended: {', '.join(dead)}." if dead else None
