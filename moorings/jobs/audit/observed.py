"""What the planner is given."""

from dataclasses import dataclass
from typing import NamedTuple

from moorings.azure.models.network import Endpoint
from moorings.core.ids import ResourceId
from moorings.jobs.audit.balancers import Distributor
from moorings.jobs.audit.faults import Fault, Unknown
from moorings.jobs.audit.models import Nsg
from moorings.jobs.audit.needs import Need
from moorings.jobs.audit.ranges import Spans
from moorings.jobs.audit.site import Members, Site


@dataclass(frozen=True, kw_only=True)
class Exits:
    """The facts about a NIC that decide whether it can reach the internet without a NAT gateway."""

    public_ip: bool = False
    pools: tuple[tuple[ResourceId, Distributor | Unknown], ...] = ()
    """The pools that it is in by NIC, or that Moorings will add it to."""
    flexible: bool | Unknown = False


class Room(NamedTuple):
    """The addresses of a subnet for machines to come."""

    wanted: int
    free: int | Unknown


@dataclass(frozen=True, kw_only=True)
class FlowEnd:
    """One end of some flows, with what it needs of the network: a NIC, or addresses of a subnet."""

    site: Site
    addresses: Spans
    needs: tuple[Need, ...]
    nsgs: tuple[Nsg | Unknown, ...]
    members: Members
    groups: frozenset[ResourceId] | None = None
    """Its application security groups. None for a subnet."""
    ipv6_groups: frozenset[ResourceId] = frozenset()
    static: bool = False
    """Whether its addresses were chosen, rather than handed out by Azure."""
    exits: Exits = Exits()
    routed: bool = True
    room: Room | None = None

    def groups_for(self, ipv6: bool) -> frozenset[ResourceId] | None:
        """Each IP configuration has groups of its own."""
        return self.ipv6_groups if ipv6 and self.groups is not None else self.groups


@dataclass(frozen=True, kw_only=True)
class Observed:
    id: ResourceId
    ends: tuple[FlowEnd, ...] = ()
    """The resource's own ends."""
    far_ends: tuple[FlowEnd, ...] = ()
    """The other ends of its cluster's flows."""
    endpoint: Endpoint | None = None
    clients: tuple[FlowEnd, ...] = ()
    """For an endpoint: the subnets of its VNet that hold machines."""
    gaps: tuple[Fault, ...] = ()
    """What could not be read, and the faults that are in no flow."""
    exists: bool = True
