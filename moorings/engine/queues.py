"""The two queues: Azure Storage behind the app, memory behind the command line."""

import heapq
from itertools import count
from math import ceil
from typing import TYPE_CHECKING

from moorings.azure.failures import translated
from moorings.clock import Clock
from moorings.engine.messages import Message, encode

if TYPE_CHECKING:
    from azure.storage.queue import QueueClient


class StorageQueue:
    def __init__(self, client: "QueueClient") -> None:
        self._client = client

    def send(self, message: Message, delay: float = 0) -> None:
        from azure.core.exceptions import ResourceNotFoundError

        with translated("Queueing work"):
            try:
                self._client.send_message(encode(message), visibility_timeout=ceil(delay))
            except ResourceNotFoundError:
                # The deployment makes the queue; a local `func start` has only an empty Azurite.
                self._client.create_queue()
                self._client.send_message(encode(message), visibility_timeout=ceil(delay))


class MemoryQueue:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._order = count()
        self._messages: list[tuple[float, int, Message]] = []

    def __len__(self) -> int:
        return len(self._messages)

    def send(self, message: Message, delay: float = 0) -> None:
        heapq.heappush(self._messages, (self._clock.now() + delay, next(self._order), message))

    def take(self) -> Message:
        """Waits until the earliest message is due."""
        due, _, message = heapq.heappop(self._messages)
        self._clock.sleep(max(0, due - self._clock.now()))
        return message
