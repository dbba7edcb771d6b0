"""Works off a queue in memory, in the calling thread or in several others."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from moorings.engine.memory_queue import MemoryQueue
from moorings.engine.messages import Message

_LOOK_FOR_WORK_EVERY = 0.05


@dataclass(eq=False)
class _Task:
    """Used in place of a `Future`. Ctrl-C in the wait for one can leave it locked, and its worker stuck."""

    message: Message
    has_ended: bool = False
    error: BaseException | None = None


class Workers:
    """Runs `count` threads for bulk work. Urgent work has `count` of its own, so it never waits for those."""

    def __init__(self, queue: MemoryQueue, work: Callable[[Message], None], count: int) -> None:
        self._queue = queue
        self._work = work
        self._count = count
        self._threads = ThreadPoolExecutor(2 * count)
        self._running: list[_Task] = []
        self._endings: SimpleQueue[None] = SimpleQueue()

    def drain(self) -> None:
        """Returns when no work is left. It raises what a worker raised, and may then be called again."""
        # Ctrl-C can land between taking a message and starting on it, which would block its key for good.
        self._queue.done_with_all_but([task.message for task in self._running])
        while self._queue or self._running:
            if self._count == 1 or not self._running:
                self._start(self._queue.take())
                continue
            for urgent in (True, False):
                while self._has_a_thread_for(urgent) and (message := self._queue.take_due(urgent)):
                    self._start(message)
            # Wait only briefly, because a running sweep queues work long before it ends.
            with suppress(Empty):
                self._endings.get(timeout=_LOOK_FOR_WORK_EVERY)
            for task in [each for each in self._running if each.has_ended]:
                self._running.remove(task)
                if task.error:
                    raise task.error

    def _has_a_thread_for(self, urgent: bool) -> bool:
        return sum(task.message.urgent == urgent for task in self._running) < self._count

    def _start(self, message: Message) -> None:
        if self._count == 1:
            self._finish(message)
        else:
            task = _Task(message)
            self._threads.submit(self._run, task)
            self._running.append(task)

    def _run(self, task: _Task) -> None:
        try:
            self._finish(task.message)
        except BaseException as error:
            task.error = error
        task.has_ended = True
        self._endings.put(None)

    def _finish(self, message: Message) -> None:
        try:
            self._work(message)
        finally:
            self._queue.done(message)

    def close(self) -> None:
        self._threads.shutdown()
