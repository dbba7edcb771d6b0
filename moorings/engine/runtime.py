"""What the engine is given to work with."""

from dataclasses import dataclass

from moorings.azure.reads import Reads
from moorings.clock import Clock
from moorings.engine.alarms import Alarms
from moorings.engine.messages import Look, Queue
from moorings.engine.outcome import Report
from moorings.engine.view import View
from moorings.ids import ResourceId
from moorings.journal import Journal


@dataclass(frozen=True, kw_only=True)
class Runtime:
    reads: Reads
    journal: Journal
    queue: Queue
    alarms: Alarms
    clock: Clock
    report: Report
    scopes: tuple[ResourceId, ...]
    """Where listings may be read."""
    dry_run: bool

    def view(self) -> View:
        return View(self.reads, self.journal, self.scopes, self.clock.now())

    def wake(self, look: Look, delay: float = 0) -> None:
        if delay:
            self.alarms.set(look, delay)
        else:
            self.queue.send(look)
