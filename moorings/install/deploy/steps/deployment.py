"""Deploys one template."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from moorings.azure.models.base import Json
from moorings.core import az, ids
from moorings.core.ids import ResourceId
from moorings.engine.outcome import Outcome
from moorings.install.deploy.steps.base import Stage, Step, outcome

if TYPE_CHECKING:
    from moorings.install.deploy.apply import Rollout
    from moorings.install.deploy.plan import DeployPlan

APP = "app"
DEPLOY = "Microsoft.Resources/deployments/write"
_ASSIGN = "Microsoft.Authorization/roleAssignments/write"
# The writes that tell the usual roles apart. A custom role may have these and still lack another.
_RIGHTS_BY_TEMPLATE = {
    "app": (
        "Microsoft.Web/sites/write",
        "Microsoft.Storage/storageAccounts/write",
        "Microsoft.Insights/components/write",
    ),
    "no-sweep": ("Microsoft.Insights/scheduledQueryRules/write",),
    "topic": ("Microsoft.EventGrid/systemTopics/write",),
    "app-roles": (_ASSIGN,),
    "access": ("Microsoft.Authorization/roleDefinitions/write", _ASSIGN),
    "management-group-access": ("Microsoft.Authorization/roleDefinitions/write", _ASSIGN),
    "topic-roles": (),
    "events": (
        "Microsoft.EventGrid/systemTopics/eventSubscriptions/write",
        "Microsoft.Insights/metricAlerts/write",
    ),
}


class Output(NamedTuple):
    """An output of an earlier step's deployment."""

    step: "Deployment"
    name: str

    def read_into(self, variable: str) -> str:
        source, query = self.step.deployment, f"properties.outputs.{self.name}.value"
        show = az.command("deployment group show", source, name=source.name, query=query, output="tsv")
        return f"{variable}=$({show})"


@dataclass(frozen=True)
class Deployment(Step):
    key: str
    stage: Stage
    deployment: ResourceId
    template: str
    values: Json
    inputs: dict[str, Output] = field(default_factory=dict)
    """The parameters that are known only once an earlier step is done."""

    @property
    def file_names(self) -> tuple[str, str]:
        """In an export, those of its template and of its parameters."""
        return f"{self.template}.json", f"{self.key}.parameters.json"

    def describe(self, plan: "DeployPlan") -> Iterator[Outcome]:
        return (outcome("planned", self.template, self.deployment, each) for each in _reasons(plan, self))

    def rights(self) -> Iterator[tuple[ResourceId, str]]:
        target = self.deployment
        scope = target.group_id if target.group else target.top
        return ((scope, action) for action in (DEPLOY, *_RIGHTS_BY_TEMPLATE[self.template]))

    def run(self, rollout: "Rollout") -> None:
        plan, target = rollout.plan, self.deployment
        rollout.tell("started", self.template, target, f"Deploying {self.key}.")
        inputs = {name: rollout.outputs[each.step.key][each.name] for name, each in self.inputs.items()}
        template = plan.templates.by_name[self.template]
        deploy = partial(rollout.arm.deploy, target, plan.location, template, self.values | inputs)
        rollout.outputs[self.key] = rollout.patiently(target, deploy)
        if self.key == APP and plan.passcode_reminder:
            rollout.tell("noted", "passcode", target, f"Check the mail now. {plan.passcode_reminder}")

    def script(self, plan: "DeployPlan") -> Iterator[str]:
        yield from (output.read_into(name) for name, output in self.inputs.items())
        target, (template, parameters) = self.deployment, self.file_names
        if target.group:
            level, place = "group", {"subscription": target.subscription, "resource_group": target.group}
        elif target.subscription:
            level, place = "sub", {"subscription": target.subscription, "location": plan.location}
        else:
            level, place = "mg", {"management_group_id": target.top.name, "location": plan.location}
        options = {"template_file": template, "output": "none", "parameters": f"@{parameters}"}
        create = az.command(f"deployment {level} create", None, **place, name=target.name, **options)
        yield " ".join(["patiently", create, *(f'"{name}=${name}"' for name in self.inputs)])
        if self.key == APP and plan.passcode_reminder:
            yield shlex.join(["echo", plan.passcode_reminder])
        yield ""


def _reasons(plan: "DeployPlan", step: Deployment) -> Iterator[str]:
    place = step.deployment
    match step.template:
        case "app":
            yield f"In {place.group_id}, create or update: {', '.join(_parts(plan))}."
            for resource in plan.given.values():
                yield f"Use {resource}, which exists."
        case "topic":
            yield f"Create the system topic of subscription {place.subscription}, in the group {place.group}."
        case "app-roles":
            yield "Let the app use its storage account and send telemetry."
        case "access" | "management-group-access":
            for grant in step.values["grants"]:
                yield f"Give the app the custom role {grant['role']} on {_spelt(ResourceId(grant['scope']))}."
        case "topic-roles":
            queue = " and queue events" if plan.parameters.get("private") else ""
            yield f"Let the system topic of subscription {place.subscription} write dead letters{queue}."
        case "no-sweep":
            yield "Create or update the alert for missing sweeps."
        case "events":
            names = " and ".join(step.values["filters"])
            topic = f"{place.group}/{step.values['topicName']}"
            yield f"On the system topic {topic}, create or update {names}, and an alert for them."


def _spelt(scope: ResourceId) -> str:
    kind = f"the {scope.kind} " if scope.is_a(ids.GROUP, ids.SUBSCRIPTION, ids.MANAGEMENT_GROUP) else ""
    return f"{kind}{scope.short}"


def _parts(plan: "DeployPlan") -> Iterator[str]:
    yield "a Flex Consumption app"
    if "existingIdentityId" not in plan.given:
        yield "its identity"
    if "existingStorageAccountId" in plan.given:
        yield "queues, a table and a container in the given storage account"
    else:
        yield "its storage account"
    yield "a storage account for events and dead letters"
    if plan.parameters.get("private"):
        yield "private endpoints"
    if "existingWorkspaceId" not in plan.given:
        yield "a Log Analytics workspace"
    yield "Application Insights, a workbook and alerts"
