"""Takes messages from one Storage Queue, as the Functions host does for the app."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from threading import Event, Lock, Thread

from azure.core.exceptions import ResourceNotFoundError
from azure.storage.queue import QueueClient, QueueMessage

from moorings.azure.failures import translated
from moorings.hosts.service.delivery import REDELIVER_AFTER, WORKERS, deliver
from moorings.hosts.service.threads import logging_failure, spawn

LEASE = 600
"""Seconds for which a message is hidden from others. If this process dies, it comes back after that."""
_POLL_EVERY = 1


class Consumer:
    """A message is deleted once `handle` has returned, or once it has failed too often and `give_up` has."""

    def __init__(
        self,
        queue: QueueClient,
        handle: Callable[[str], None],
        give_up: Callable[[str], None],
        *,
        has_room: Callable[[], bool] = lambda: True,
        must_exist: bool = False,
    ) -> None:
        """A work queue need not exist: it is made by whoever first sends to it."""
        self._queue = queue
        self._handle = handle
        self._give_up = give_up
        self._has_room = has_room
        self._if_missing = nullcontext() if must_exist else suppress(ResourceNotFoundError)
        self._reading = f"Reading the queue {queue.queue_name}"
        self._lock = Lock()
        self._in_progress = 0
        """Messages. A request for more counts as one, because it may bring some."""
        self._look_now = Event()
        self._closed = Event()

    def start(self) -> Thread:
        return spawn(self._reading, self._poll)

    def look_now(self) -> None:
        self._look_now.set()

    def close(self) -> None:
        """Takes no further message. Those in progress are finished."""
        self._closed.set()
        self._look_now.set()

    @property
    def is_busy(self) -> bool:
        with self._lock:
            return self._in_progress > 0

    def depth(self) -> int:
        """Delayed messages and those in progress count too."""
        with translated(self._reading), self._if_missing:
            return self._queue.get_queue_properties().approximate_message_count or 0
        return 0

    def _poll(self) -> None:
        while not self._closed.is_set():
            self._look_now.clear()
            with logging_failure(self._reading):
                if not self._receive():
                    self._look_now.wait(_POLL_EVERY)
                continue
            self._closed.wait(REDELIVER_AFTER)

    def _receive(self) -> bool:
        """Returns whether there was a message."""
        with self._lock:
            free = WORKERS - self._in_progress
            if self._closed.is_set() or not free or not self._has_room():
                return False
            self._in_progress += 1
        messages: list[QueueMessage] = []
        try:
            with translated(self._reading), self._if_missing:
                pages = self._queue.receive_messages(messages_per_page=free, visibility_timeout=LEASE)
                messages += next(pages.by_page(), ())
        finally:
            with self._lock:
                self._in_progress += len(messages) - 1
        for message in messages:
            spawn(self._queue.queue_name, partial(self._run, message))
        return bool(messages)

    def _run(self, message: QueueMessage) -> None:
        content, number = message.content or "", message.dequeue_count or 1
        with logging_failure("Working on a message"):
            is_finished = deliver(number, partial(self._handle, content), partial(self._give_up, content))
            # It is not found if its lease ran out and someone else has it, or if the queue was emptied.
            with translated(f"Updating the queue {self._queue.queue_name}"), suppress(ResourceNotFoundError):
                if is_finished:
                    self._queue.delete_message(message)
                else:
                    self._queue.update_message(
                        message.id, message.pop_receipt, visibility_timeout=REDELIVER_AFTER
                    )
        with self._lock:
            self._in_progress -= 1
        self.look_now()
