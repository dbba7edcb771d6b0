"""What the engine and a step's `apply` are given to work with."""

import logging
from dataclasses import dataclass, replace

from moorings.azure.connection import Connection
from moorings.azure.reads import Reads
from moorings.azure.writes import Writes
from moorings.core.clock import Clock
from moorings.core.ids import ResourceId, Scopes
from moorings.engine.messages import WorkQueue
from moorings.engine.outcome import Outcome, Report
from moorings.engine.view import View
from moorings.journal import Journal
from moorings.kubernetes.cluster import Cluster


@dataclass(frozen=True, kw_only=True)
class Runtime:
    installation: str
    connection: Connection
    reads: Reads
    writes: Writes
    journal: Journal
    cluster: Cluster
    queue: WorkQueue
    clock: Clock
    listener: Report
    scopes: Scopes
    """Where listings may be read."""
    configured_scopes: tuple[ResourceId, ...]
    """The configuration's `scope`, without the groups that jobs add to it."""
    dry_run: bool
    allow_mass_withdrawal: bool

    def view(self, for_an_event: bool = False) -> View:
        return View(self.reads, self.journal, self.cluster, self.scopes, self.clock.now(), for_an_event)

    @property
    def spans_subscriptions(self) -> bool:
        """If so, `group/name` may fit several resources."""
        return len(self.scopes.subscriptions) > 1

    def located(self, outcome: Outcome) -> Outcome:
        if self.spans_subscriptions and (subscription := ResourceId(outcome.resource).subscription):
            return replace(outcome, reason=f"{outcome.reason} (Subscription {subscription})")
        return outcome

    def report(self, outcome: Outcome) -> None:
        """Reports an outcome. One with no reason is bookkeeping, and is skipped."""
        if outcome.reason:
            tell(self.listener, self.located(outcome))


def tell(listener: Report, outcome: Outcome) -> None:
    """Calls a listener, and logs whatever it raises. The work must go on, because a VM may be stopped."""
    try:
        listener(outcome)
    except (BrokenPipeError, SystemExit):
        pass  # Its reader has gone, as after `| head`. Rich then tries to exit.
    except Exception:
        logging.getLogger("moorings").exception("An outcome could not be reported: %s", outcome.reason)
