"""Registers resource providers, and creates resource groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from moorings.core import az
from moorings.core.ids import ResourceId
from moorings.engine.outcome import Outcome
from moorings.install.deploy.steps.base import Stage, Step, outcome

if TYPE_CHECKING:
    from moorings.install.deploy.apply import Rollout
    from moorings.install.deploy.plan import DeployPlan


class Provider(NamedTuple):
    subscription: str
    namespace: str

    def __str__(self) -> str:
        return f"/subscriptions/{self.subscription}/providers/{self.namespace}"


@dataclass(frozen=True)
class Prepare(Step):
    """It has only the providers and the groups that are missing."""

    stage = Stage.GROUPS
    providers: list[Provider]
    groups: list[ResourceId]
    tags: dict[str, str]

    def describe(self, plan: "DeployPlan") -> Iterator[Outcome]:
        for each in self.providers:
            reason = f"Register {each.namespace} in subscription {each.subscription}."
            yield outcome("planned", "register", each, reason)
        for group in self.groups:
            yield outcome("planned", "create-group", group, f"Create the group {group} in {plan.location}.")

    def rights(self) -> Iterator[tuple[ResourceId, str]]:
        for subscription, namespace in self.providers:
            yield ResourceId.of_subscription(subscription), f"{namespace}/register/action"
        for group in self.groups:
            yield group, "Microsoft.Resources/subscriptions/resourceGroups/write"

    def run(self, rollout: "Rollout") -> None:
        # All at once, because each takes a minute or more.
        for each in self.providers:
            rollout.arm.begin_registering(*each)
        for each in self.providers:
            rollout.arm.wait_until_registered(*each)
            rollout.tell("done", "register", each, f"Registered {each.namespace}.")
        for group in self.groups:
            rollout.arm.create_group(group, rollout.plan.location, self.tags)
            rollout.tell("done", "create-group", group, f"Created the group {group.name}.")

    def script(self, plan: "DeployPlan") -> Iterator[str]:
        for subscription, namespace in self.providers:
            yield az.command("provider register --wait", subscription=subscription, namespace=namespace)
        tags = {"tags": [f"{key}={value}" for key, value in self.tags.items()]} if self.tags else {}
        for group in self.groups:
            place = {"subscription": group.subscription, "name": group.name}
            create = az.command("group create", None, **place, location=plan.location, output="none", **tags)
            # Creating a group that exists would replace its tags.
            yield f"exists=$({az.command('group exists', None, **place, output='tsv')})"
            yield f'[ "$exists" = true ] || {create}'
