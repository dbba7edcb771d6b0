"""The Storage Queues that a service with `state` shares with its replicas and with the app."""

from base64 import b64decode
from collections.abc import Callable

from moorings.azure.connection import Connection
from moorings.core.errors import Rejected
from moorings.engine.messages import Message, decode
from moorings.hosts.service.consumer import Consumer
from moorings.hosts.storage import StorageQueues


def queue_for(message: Message) -> str:
    """Its name in the metrics, and that of its consumer."""
    return "urgent" if message.urgent else "work"


def _decoded(content: str) -> Message:
    try:
        return decode(b64decode(content, validate=True))
    except ValueError:
        # It is not dropped at once: a replica of a later release may know it.
        raise Rejected(f"A message on the work queue cannot be read: {content[:100]!r}") from None


class SharedWork(StorageQueues):
    def __init__(
        self,
        connection: Connection,
        state: str,
        work: Callable[[Message], None],
        give_up: Callable[[str], None],
    ) -> None:
        super().__init__(connection, state)
        self.consumers = {
            name: Consumer(self.client(name == "urgent"), lambda text: work(_decoded(text)), give_up)
            for name in ("urgent", "work")
        }

    def send(self, message: Message, delay: float = 0) -> None:
        super().send(message, delay)
        if not delay:
            self.consumers[queue_for(message)].look_now()
