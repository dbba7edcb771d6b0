"""Time, real or virtual, in seconds since the epoch."""

import threading
import time
from datetime import UTC, datetime
from typing import Protocol


class Clock(Protocol):
    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...


class RealClock:
    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0))


class VirtualClock:
    """Moves only when someone sleeps."""

    def __init__(self, start: float = datetime(2026, 1, 12, 9, 30, tzinfo=UTC).timestamp()) -> None:
        self._now = start
        self._lock = threading.Lock()

    def now(self) -> float:
        return self._now

    def sleep(self, seconds: float) -> None:
        with self._lock:
            self._now += max(seconds, 0)


def timestamp(seconds: float, zone: str = "+00:00") -> str:
    """Azure writes seven decimal places."""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S.%f}0{zone}"
