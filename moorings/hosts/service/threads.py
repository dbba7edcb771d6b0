"""The service's threads. None keeps the process from exiting, and none is ended by an error."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from moorings.core.errors import Trouble

log = logging.getLogger("moorings.service")


def spawn(name: str, target: Callable[[], object]) -> Thread:
    thread = Thread(target=target, name=name, daemon=True)
    thread.start()
    return thread


@contextmanager
def logging_failure(doing: str) -> Iterator[None]:
    """Trouble explains itself. Anything else is a bug, and needs its traceback."""
    try:
        yield
    except Trouble as trouble:
        log.warning("%s", trouble)
    except Exception:
        log.exception("%s failed unexpectedly.", doing)


def repeat(doing: str, action: Callable[[], object], every: float, until: Event) -> Thread:
    """Runs `action` now and then every so many seconds, in its own thread, so that it delays no other."""

    def loop() -> None:
        while not until.is_set():
            with logging_failure(doing):
                action()
            until.wait(every)

    return spawn(doing, loop)
