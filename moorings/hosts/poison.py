"""What every host does with a message that has failed too often."""

from contextlib import suppress

from moorings.core.errors import Trouble
from moorings.engine.messages import Request, WorkQueue, decode
from moorings.engine.outcome import Outcome, Report


def give_up(body: bytes, queue: WorkQueue, report: Report) -> None:
    """No work is lost, because the next sweep finds it again. The body may be an event, or nonsense."""
    message = None
    with suppress(ValueError, Trouble):
        message = decode(body)
        # Drop its `Queued` entry, which would keep the sweep from queueing the same work.
        queue.begin(message)
    report(
        Outcome(
            job="queue",
            resource=str(message.resource) if isinstance(message, Request) else "",
            status="failed",
            code="poison-message",
            reason="A message failed every delivery and is dropped; the next sweep looks again. It was: "
            f"{body.decode(errors='replace')[:500]!r}",
            event_id=message.event_id if message else "",
        )
    )
