"""The roles that release 0.1.0 gave a system topic inside the account with the app's code."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from moorings.azure import rest
from moorings.azure.models.base import properties
from moorings.core import az
from moorings.core.errors import Missing
from moorings.core.ids import ResourceId
from moorings.engine.outcome import Outcome
from moorings.hosts.storage import EVENT_QUEUE
from moorings.install.deploy.installation import Installation
from moorings.install.deploy.steps.base import Stage, Step, outcome
from moorings.install.event_delivery import principals_of, storage_used_by
from moorings.install.event_filters import (
    event_subscriptions,
    filters_for,
    topics_about,
    watched_subscriptions,
)
from moorings.install.rights.held import assignments_around

if TYPE_CHECKING:
    from moorings.install.deploy.apply import Rollout
    from moorings.install.deploy.plan import DeployPlan

_PLACES = (f"/queueservices/default/queues/{EVENT_QUEUE}", "/blobservices/default/containers/dead-letters")


class OldRole(NamedTuple):
    assignment: ResourceId
    scope: ResourceId
    topic: ResourceId

    @property
    def account(self) -> ResourceId:
        return self.scope.parent.parent

    def __str__(self) -> str:
        return f"the role of the system topic {self.topic.short} on {self.scope.name} in {self.account.name}"


def old_roles(installation: Installation) -> Iterator[OldRole]:
    """One that someone else's event subscription relies on is left out."""
    if not installation.last_parameters:
        return
    connection, config = installation.arm.connection, installation.config
    own = installation.last_given.get("existingStorageAccountId", installation.home)
    # Of any type, since that release took the first.
    topics = (each for watched in watched_subscriptions(config) for each in topics_about(connection, watched))
    for found in topics:
        topic = ResourceId(found["id"])
        own_names = filters_for(config, topic.subscription)
        used_by_others = {
            use.place
            for name, each in event_subscriptions(connection, topic).items()
            if name not in own_names
            for use in storage_used_by(properties(each))
        }
        for principal in principals_of(found).values():
            with suppress(Missing):
                for each in assignments_around(connection, principal, own):
                    is_old = each.scope.within([own]) and each.scope.key.endswith(_PLACES)
                    if is_old and each.scope not in used_by_others:
                        yield OldRole(each.id, each.scope, topic)


@dataclass(frozen=True)
class TakeOldRoles(Step):
    stage = Stage.OLD_ROLES
    old: list[OldRole]

    def describe(self, plan: "DeployPlan") -> Iterator[Outcome]:
        return (outcome("planned", "prune", role.assignment, f"Take away {role}.") for role in self.old)

    def rights(self) -> Iterator[tuple[ResourceId, str]]:
        return ((role.account, "Microsoft.Authorization/roleAssignments/delete") for role in self.old)

    def run(self, rollout: "Rollout") -> None:
        for role in self.old:
            rollout.take_away(role.assignment, str(role))

    def script(self, plan: "DeployPlan") -> Iterator[str]:
        for topic, account in dict.fromkeys((role.topic, role.account) for role in self.old):
            names = filters_for(plan.installation.config, topic.subscription)
            own = " || ".join(f"name=='{name}'" for name in names)
            url = rest.path_of(topic, "eventSubscriptions")
            yield f"delivery=$({az.command('rest', url=url, query=f'value[?{own}]', output='json')})"
            yield f"""\
if grep -qiF '/storageAccounts/{account.name}"' <<<"$delivery"; then
  echo "Event Grid still writes to {account.name}. Run {Stage.EVENTS}/apply.sh first." >&2
  exit 1
fi"""
        for role in self.old:
            yield az.command("rest", method="delete", url=rest.path_of(role.assignment), output="none")
