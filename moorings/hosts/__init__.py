"""The ways to run the engine. Each host brings a queue, timers and a place for outcomes."""

import atexit
import gc


def collect_garbage_rarely(every: int = 200_000) -> None:
    """Makes the garbage collector run less often. Call it only in a process that is Moorings' own.

    A sweep holds millions of small objects, with few cycles among them. At Python's usual pace, the collector
    would spend a fifth of the sweep on walking through them again and again.
    """
    gc.set_threshold(every, 10, 10)
    # Python collects once more as it exits, which only delays a process whose memory is about to go anyway.
    atexit.register(gc.freeze)
