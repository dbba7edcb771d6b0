"""Event Grid's part: posting each event to a subscriber until it is taken."""

import heapq
import json
import threading
import time
import urllib.error
import urllib.request
from itertools import count

from .cloud import Cloud
from .messages import Json

RETRY_AFTER = (10, 30, 60, 300, 600, 1800, 3600)
ATTEMPTS = 30
NOT_RETRIED = (400, 403, 413)
TICK = 0.02


def deliver(cloud: Cloud, url: str, stopped: threading.Event) -> None:
    # The subscriber is reached directly, also when this process's HTTPS_PROXY is the sandbox.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    pending: list[tuple[float, int, int, Json]] = []
    order = count()
    while not stopped.wait(TICK):
        for event in cloud.take_events():
            heapq.heappush(pending, (time.monotonic(), next(order), 0, event))
        while pending and pending[0][0] <= time.monotonic() and not stopped.is_set():
            _, place, attempt, event = heapq.heappop(pending)
            if not _post(opener, url, event, attempt) and attempt + 1 < ATTEMPTS:
                delay = RETRY_AFTER[min(attempt, len(RETRY_AFTER) - 1)] / cloud.speed
                heapq.heappush(pending, (time.monotonic() + delay, place, attempt + 1, event))


def _post(opener: urllib.request.OpenerDirector, url: str, event: Json, attempt: int) -> bool:
    """Whether Event Grid is done with the event."""
    headers = {
        "Content-Type": "application/json; charset=utf-8",
        "aeg-event-type": "Notification",
        "aeg-subscription-name": "SANDBOX",
        "aeg-delivery-count": str(attempt),
    }
    try:
        opener.open(urllib.request.Request(url, json.dumps([event]).encode(), headers), timeout=30).close()
    except urllib.error.HTTPError as error:
        return error.code in NOT_RETRIED
    except OSError:
        return False
    return True
