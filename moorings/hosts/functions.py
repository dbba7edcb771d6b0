"""Moorings inside the Functions host. Each part is made on first use, so the intake starts fast."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from moorings.azure.clouds import CLOUDS
from moorings.azure.connection import Connection
from moorings.config import Config, load_config
from moorings.config.loading import config_path
from moorings.core.clock import WallClock
from moorings.core.errors import ConfigError
from moorings.engine.events import Event, SetAside, read_queue_message
from moorings.engine.intake import admit
from moorings.engine.messages import Sweep, decode
from moorings.engine.outcome import Report
from moorings.hosts import storage
from moorings.hosts.poison import give_up
from moorings.hosts.telemetry import reporter

if TYPE_CHECKING:
    from moorings.engine.engine import Engine
    from moorings.engine.shared_queue import SharedQueue
    from moorings.journal import Journal


def function_names(config: Config) -> list[str]:
    """Those that the package `functions` registers under this configuration."""
    return [
        *("intake", "queue_intake", "former_queue_intake", "work", "urgent"),
        *("poison", "urgent_poison", "event_poison", "sweep", "check_outages"),
        *(["poll_nodes"] if config.follows_nodes else []),
    ]


class HostedApp:
    def __init__(self, folder: Path) -> None:
        """A relative MOORINGS_CONFIG is taken from `folder`, the app's root."""
        self._folder = folder

    @cached_property
    def _config(self) -> Config:
        return load_config(self._folder / config_path())

    @cached_property
    def _connection(self) -> Connection:
        return Connection(CLOUDS[self._config.cloud])

    @cached_property
    def _transport(self) -> storage.StorageQueues:
        return storage.StorageQueues(self._connection)

    @cached_property
    def _journal(self) -> "Journal":
        return storage.shared_journal(self._config, self._connection)

    @cached_property
    def _queue(self) -> "SharedQueue":
        from moorings.engine.shared_queue import SharedQueue

        return SharedQueue(self._transport, self._journal, WallClock())

    @cached_property
    def _report(self) -> Report:
        return reporter(self._config, self._connection)

    @cached_property
    def _engine(self) -> "Engine":
        from moorings.hosts.assembly import assemble

        return assemble(
            self._config,
            connection=self._connection,
            journal=self._journal,
            queue=self._queue,
            clock=WallClock(),
            report=self._report,
            host="app",
        )

    def admit(self, event: Event | SetAside) -> None:
        # Straight to the queue: merging needs the journal, which would slow every cold start.
        admit(event, self._config, self._transport.send, lambda outcome: self._report(outcome))

    def admit_queued(self, body: bytes) -> None:
        for event in read_queue_message(body):
            self.admit(event)

    def work(self, body: bytes) -> None:
        self._engine.work(decode(body))

    def sweep(self) -> None:
        self._queue.add(Sweep())

    def check_outages(self) -> None:
        self._engine.every_minute()

    def may_follow_nodes(self) -> bool:
        """A broken configuration is left for each invocation to report, which the host logs."""
        with suppress(ConfigError):
            return self._config.follows_nodes
        return True

    def poll_nodes(self) -> None:
        self._queue.add(Sweep(nodes_only=True))

    def report_poison(self, body: bytes) -> None:
        give_up(body, self._queue, self._report)
