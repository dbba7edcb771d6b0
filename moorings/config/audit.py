"""The `audit` section."""

from moorings import ids
from moorings.config.base import Section
from moorings.config.match import Match
from moorings.ids import ResourceId


class AuditRule(Section):
    """What the machines that match need from the network."""

    match: Match
    """Which machines."""

    def concerns(self, resource: ResourceId) -> bool:
        return resource.is_a(ids.VM) and self.match.may_hold(resource)
