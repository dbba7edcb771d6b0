"""What becomes of a message whose work fails. The numbers are the app's, from host.json."""

from collections.abc import Callable

from moorings.hosts.service.threads import logging_failure

MOST_DELIVERIES = 5
REDELIVER_AFTER = 10
WORKERS = 8
"""For each queue. Urgent work has its own, so it never waits for bulk work."""


def deliver(number: int, work: Callable[[], None], give_up: Callable[[], None]) -> bool:
    """Returns whether the message is finished with. If not, deliver it again with the next number."""
    # A message that is delivered more often than this has ended each process that took it.
    if number <= MOST_DELIVERIES:
        with logging_failure("Working on a message"):
            work()
            return True
    if number >= MOST_DELIVERIES:
        give_up()
    return number >= MOST_DELIVERIES
