"""What the Functions host does for one queue trigger: fetch, decode, invoke, then retry or poison."""

import base64
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from azure.core.exceptions import ResourceExistsError, ResourceNotFoundError
from pydantic import TypeAdapter

from tests.harness.worker import InvocationFailed

# How long the host hides a message while its function runs.
LEASE_SECONDS = 600


@dataclass(frozen=True)
class QueueSettings:
    base64: bool
    max_dequeue_count: int
    retry_seconds: int

    @classmethod
    def read(cls, host_json):
        """`extensions.queues`, with the host's defaults."""
        queues = host_json.get("extensions", {}).get("queues", {})
        retry = TypeAdapter(timedelta).validate_python(queues.get("visibilityTimeout", "00:00:00"))
        return cls(
            base64={"base64": True, "none": False}[queues.get("messageEncoding", "base64").lower()],
            max_dequeue_count=queues.get("maxDequeueCount", 5),
            retry_seconds=int(retry.total_seconds()),
        )


class QueueListener:
    def __init__(self, function, service, queue_name, settings, invoke):
        self.name = queue_name
        self._function = function
        self._service = service
        self._queue = service.get_queue_client(queue_name)
        self._settings = settings
        self._invoke = invoke

    def backlog(self):
        """How many messages the queue holds, delayed ones included. Creating it is the app's job."""
        with suppress(ResourceNotFoundError):
            return self._queue.get_queue_properties().approximate_message_count
        return 0

    def handle_next(self):
        """Handle one message, and say whether one was due. Raises InvocationFailed once it is dealt with."""
        message = self._queue.receive_message(visibility_timeout=LEASE_SECONDS)
        if message is None:
            return False
        try:
            text = self._decode(message.content)
        except ValueError as error:
            self._poison(message)
            reason = f"host.json expects Base64, but {self.name} held {message.content!r}"
            raise InvocationFailed(self._function, reason) from error
        try:
            self._invoke(self._function, {"string": text}, _metadata(message))
        except InvocationFailed:
            if message.dequeue_count < self._settings.max_dequeue_count:
                self._queue.update_message(message, visibility_timeout=self._settings.retry_seconds)
            else:
                self._poison(message)
            raise
        self._queue.delete_message(message)
        return True

    def _decode(self, content):
        return base64.b64decode(content, validate=True).decode() if self._settings.base64 else content

    def _poison(self, message):
        # A poison queue has none of its own: the message stays, hidden until its lease ends.
        if self.name.endswith("-poison"):
            return
        poison = self._service.get_queue_client(f"{self.name}-poison")
        with suppress(ResourceExistsError):
            poison.create_queue()
        poison.send_message(message.content)
        self._queue.delete_message(message)


def _metadata(message):
    return {
        "Id": {"string": message.id},
        "PopReceipt": {"string": message.pop_receipt},
        "DequeueCount": {"json": str(message.dequeue_count)},
        "InsertionTime": {"string": message.inserted_on.isoformat()},
        "ExpirationTime": {"string": message.expires_on.isoformat()},
        "NextVisibleTime": {"string": message.next_visible_on.isoformat()},
    }
