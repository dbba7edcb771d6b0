"""What the rest of the job knows of an endpoint or a machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from moorings.core.ids import ResourceId
from moorings.core.marks import Tags
from moorings.engine.plan import Verdict
from moorings.jobs.endpoints.targets.base import SourceIp
from moorings.machines.readiness import Unready


@dataclass(frozen=True, kw_only=True)
class Source:
    """An endpoint or machine to publish. Rules are identified by their index in `publishing_rules`."""

    id: ResourceId
    name: str
    tags: Tags
    location: str
    addresses: Mapping[int, tuple[SourceIp, ...]]
    """The addresses to publish, for each rule that matches."""
    undecided: frozenset[int] = frozenset()
    """The rules that cannot be evaluated now. Nothing is withdrawn from their targets."""
    unfit: frozenset[int] = frozenset()
    """The rules that match it, and need an approval or a public IP that it lacks."""
    verdicts: tuple[Verdict, ...] = ()
    zones: tuple[ResourceId, ...] = ()
    """The zones of its private DNS zone group. They are read only if a rule uses `zoneGroup`."""
    vnet: ResourceId | None = None
    connection: str = "Approved"
    """The state of an endpoint's connection. A machine needs nobody's approval."""
    hub_zones: tuple[ResourceId, ...] = ()
    """The zones of the hubs that answer for its FQDNs."""
    created: float | None = None
    """When a VM was created."""
    unready: Mapping[int, Unready] = field(default_factory=dict)
    """For each rule that gives the machine a shared name, why it is not ready for that."""

    @property
    def is_approved(self) -> bool:
        return self.connection == "Approved"
