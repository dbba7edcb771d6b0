"""The names of the queues and the journal, and their clients. The app's triggers use the same queue names."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from moorings.azure.api_versions import QUEUE_VERSION
from moorings.azure.connection import Connection
from moorings.azure.failures import translated
from moorings.config import Config
from moorings.core.errors import ConfigError
from moorings.engine.messages import Message, encode

if TYPE_CHECKING:
    from azure.storage.queue import QueueClient

    from moorings.journal import Journal

WORK_QUEUE = "moorings-work"
URGENT_QUEUE = "moorings-urgent"
"""It has a function of its own, so that a stopped VM never waits behind bulk work."""
EVENT_QUEUE = "moorings-events"
"""Where Event Grid delivers to a private app, which it cannot call."""
EVENTS_SETTING = "MooringsEvents"
"""The connection to that queue's account, which is not the app's: Event Grid needs a role on all of it."""
JOURNAL_TABLE = "moorings"
STORAGE_SETTING = "AzureWebJobsStorage"
ACCOUNT_SETTING = f"{STORAGE_SETTING}__accountName"
LOCAL_JOURNAL = Path(".moorings", "journal.db")
QUEUE_OPTIONS: dict[str, Any] = {"initial_backoff": 1, "increment_base": 2, "api_version": QUEUE_VERSION}
"""The SDK's own pauses between retries start at 15 s."""


def _client(
    kind: Any, service: str, name: str, state: str | None, connection: Connection, **options: Any
) -> Any:
    """A connection string is for Azurite; in Azure, the account is reached by identity."""
    if connection_string := os.environ.get(STORAGE_SETTING):
        return kind.from_connection_string(connection_string, name, **options)
    if not (account := os.environ.get(ACCOUNT_SETTING) or state):
        raise ConfigError(
            f"Neither {STORAGE_SETTING} nor {ACCOUNT_SETTING} is set, so the app has no storage."
        )
    url = f"https://{account}.{service}.{connection.cloud.storage_suffix}"
    return kind(url, name, credential=connection.credential, **options)


class StorageQueues:
    """The two work queues. Each client is made on first use."""

    def __init__(self, connection: Connection, state: str | None = None) -> None:
        self._connection = connection
        self._state = state
        self.client: Callable[[bool], QueueClient] = cache(self._connect)
        """The client of the urgent queue, or of the other."""

    def _connect(self, urgent: bool) -> "QueueClient":
        from azure.storage.queue import QueueClient, TextBase64EncodePolicy

        name = URGENT_QUEUE if urgent else WORK_QUEUE
        # The queue trigger expects Base64.
        options = {"message_encode_policy": TextBase64EncodePolicy(), **QUEUE_OPTIONS}
        client: QueueClient = _client(QueueClient, "queue", name, self._state, self._connection, **options)
        return client

    def send(self, message: Message, delay: float = 0) -> None:
        from azure.core.exceptions import ResourceExistsError, ResourceNotFoundError

        queue = self.client(message.urgent)
        with translated("Queueing work"):
            try:
                queue.send_message(encode(message), visibility_timeout=ceil(delay))
            except ResourceNotFoundError:
                # The deployment makes the queues; a local `func start` has only an empty Azurite.
                with suppress(ResourceExistsError):
                    queue.create_queue()
                queue.send_message(encode(message), visibility_timeout=ceil(delay))


def open_journal(config: Config, connection: Connection, folder: Path | None) -> "Journal":
    """The shared one if there is a `state`. Otherwise it is in the folder, or in memory if that is None."""
    from moorings.journal import Journal
    from moorings.journal.sqlite import SqliteStore

    if config.state:
        return shared_journal(config, connection)
    return Journal(SqliteStore(folder / LOCAL_JOURNAL.name if folder else None, config.installation))


def shared_journal(config: Config, connection: Connection) -> "Journal":
    from azure.data.tables import TableClient

    from moorings.journal import Journal
    from moorings.journal.table import TableStore

    table = _client(TableClient, "table", JOURNAL_TABLE, config.state, connection, retry_total=3)
    return Journal(TableStore(table))
