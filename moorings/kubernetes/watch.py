"""Watches the cluster's nodes, and keeps the `Cluster`'s copy of them current."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import aclosing, suppress
from threading import Thread
from typing import Any, cast

from httpx2 import Request, Response
from lightkube import AsyncClient
from lightkube.resources import core_v1
from tenacity import AsyncRetrying, RetryCallState, wait_exponential

from moorings.core.errors import Trouble, Unanswered
from moorings.kubernetes.cluster import Cluster, node_from
from moorings.kubernetes.mirror import OnChange
from moorings.kubernetes.nodes import NodeKeys

STREAM_SECONDS = 30
"""Each stream is replaced after this many seconds, because a dead connection may raise no error."""
_OPEN_AFTER = 1
"""Seconds without an error after which a stream counts as open. lightkube does not say when it is."""
_LONGEST_PAUSE = 15
_GONE = "410"

_log = logging.getLogger("moorings.watch")


class _StreamEnded(Exception):
    """The other end has closed it, with no error."""


def _allow_one_stream(client: AsyncClient) -> None:
    """lightkube would reconnect with no pause, however often the stream ends, and has no option for that."""
    has_streamed = False

    async def on_request(_: Request) -> None:
        if has_streamed:
            raise _StreamEnded

    async def on_response(response: Response) -> None:
        nonlocal has_streamed
        has_streamed = response.is_success

    client._client._client.event_hooks = {"request": [on_request], "response": [on_response]}


class NodeWatch:
    """Calls `on_change` with the machines whose nodes came, went, or changed in a `relevant` key.

    The call may come from any thread: a sweep's listing also shows what the watch has missed.
    """

    def __init__(self, cluster: Cluster, relevant: NodeKeys, on_change: OnChange) -> None:
        self.connected = False
        """Whether the nodes have been listed, and the last stream opened without an error."""
        self._cluster = cluster
        self._mirror = cluster.mirror_nodes(relevant, on_change)
        self._must_list = False
        self._last_failure = ""
        self._running: tuple[Thread, asyncio.Task[None]] | None = None

    def start(self) -> None:
        """Returns at once. A cluster that cannot be reached is tried until `stop`."""
        # Only lightkube's asynchronous watch can be given a time limit, or be stopped.
        loop = asyncio.new_event_loop()
        task = loop.create_task(self.run())

        def run_loop() -> None:
            with suppress(asyncio.CancelledError), asyncio.Runner(loop_factory=lambda: loop):
                loop.run_until_complete(task)

        thread = Thread(target=run_loop, name="node-watch", daemon=True)
        thread.start()
        self._running = thread, task

    @property
    def thread(self) -> Thread | None:
        """From `start` until `stop`."""
        return running[0] if (running := self._running) else None

    def stop(self) -> None:
        if self._running:
            (thread, task), self._running = self._running, None
            # If the thread has died, its loop is closed.
            with suppress(RuntimeError):
                task.get_loop().call_soon_threadsafe(task.cancel)
            # A listing cannot be interrupted, and is not worth holding up a shutdown for.
            thread.join(timeout=2)
        self.connected = False

    async def run(self) -> None:
        """What `start` runs in a thread of its own. It ends only when it is cancelled."""
        backoff = wait_exponential(multiplier=0.25, max=_LONGEST_PAUSE)
        while True:
            async for attempt in AsyncRetrying(wait=backoff, retry=self._failed_to_open):
                with attempt:
                    await self._follow()
            await asyncio.sleep(0.25)

    def _failed_to_open(self, state: RetryCallState) -> bool:
        """Pauses grow only while no stream opens. One that opened and then broke is resumed at once."""
        error = state.outcome.exception() if state.outcome else None
        if not isinstance(error, Exception):
            return False
        if str(error) != self._last_failure:
            bug = None if isinstance(error, Trouble) else error
            _log.warning("The watch of nodes is interrupted, and tries again. %s", error, exc_info=bug)
        self._last_failure = str(error)
        return True

    async def _follow(self) -> None:
        """Follows one stream to its end. Raises `Trouble` if the next should wait a while."""
        opened, has_just_listed = False, self._must_list

        def on_open() -> None:
            nonlocal opened
            if opened:
                return
            if self._last_failure:
                _log.info("The watch of nodes has resumed.")
            opened, self.connected, self._last_failure = True, True, ""
            self._cluster.regain_contact()

        try:
            self._catch_up()
            with self._cluster.translated("Watching the cluster's nodes"):
                await self._stream(on_open)
            if not opened:
                raise Unanswered(
                    "Watching the cluster's nodes failed: the stream was closed at once. "
                    "A proxy in between may not pass watches on."
                )
        except Exception as error:
            self.connected = False
            self._cluster.lose_contact()
            if not isinstance(error, Trouble):
                raise
            is_gone = error.code == _GONE
            self._must_list |= is_gone
            if not (opened or (is_gone and not has_just_listed)):
                raise
            _log.info("The watch of nodes begins a new stream. %s", error)

    def _catch_up(self) -> None:
        """Lists the nodes if the watch cannot resume where it stopped.

        That includes a version that the cluster has not reached, from which a stream would just stay silent.
        """
        version = self._mirror.version
        if self._must_list or version is None or self._cluster.version_of_nodes() < version:
            if isinstance(trouble := self._cluster.nodes(max_age=0), Trouble):
                raise trouble
            self._must_list = False

    async def _stream(self, on_open: Callable[[], None]) -> None:
        async with AsyncClient(self._cluster.kubeconfig(), transport=self._cluster.transport) as client:
            _allow_one_stream(client)
            events = client.watch(
                core_v1.Node, resource_version=str(self._mirror.version), server_timeout=2 * STREAM_SECONDS
            )
            opening = asyncio.get_running_loop().call_later(_OPEN_AFTER, on_open)
            try:
                async with asyncio.timeout(STREAM_SECONDS), aclosing(cast("Any", events)):
                    async for kind, item in events:
                        node = node_from(item, self._mirror.relevant)
                        version = int((item.metadata and item.metadata.resourceVersion) or "")
                        on_open()
                        self._mirror.take_event(node, version, deleted=kind == "DELETED")
            except TimeoutError:
                on_open()
            except _StreamEnded:
                pass
            finally:
                opening.cancel()
