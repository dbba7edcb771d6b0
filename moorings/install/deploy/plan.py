"""What a deployment consists of, in order."""

from collections.abc import Iterator
from dataclasses import dataclass

from moorings.azure.models.base import Json
from moorings.core.errors import ConfigError
from moorings.core.ids import ResourceId
from moorings.install.deploy.arm import deployment_id, region_name
from moorings.install.deploy.installation import APP_DEPLOYMENT, APP_ROLES_DEPLOYMENT, Installation
from moorings.install.deploy.parameters import choose_parameters, given_resources
from moorings.install.deploy.steps.base import Stage, Step
from moorings.install.deploy.steps.deployment import APP, Deployment, Output
from moorings.install.deploy.steps.old_roles import OldRole, TakeOldRoles, old_roles
from moorings.install.deploy.steps.prepare import Prepare, Provider
from moorings.install.deploy.steps.publish import PublishCode
from moorings.install.deploy.templates import Templates
from moorings.install.event_filters import watched_subscriptions
from moorings.install.rights.roles import arm_guid

# Two are in none of the app's templates, so Azure would not register them by itself. Flex Consumption runs on
# Microsoft.App, and Event Grid delivers only to a subscription that has registered it.
_APP_PROVIDERS = (
    *("Microsoft.App", "Microsoft.EventGrid", "Microsoft.Insights", "Microsoft.ManagedIdentity"),
    *("Microsoft.OperationalInsights", "Microsoft.Storage", "Microsoft.Web"),
)
_EVENT_PROVIDERS = ("Microsoft.EventGrid", "Microsoft.Insights")


@dataclass(frozen=True)
class DeployPlan:
    installation: Installation
    templates: Templates
    parameters: Json
    location: str
    prepare: Prepare
    deployments: list[Deployment]
    old_roles: list[OldRole]
    new_addresses: list[str]
    """Those that get no alert until they confirm a passcode."""

    @property
    def steps(self) -> list[Step]:
        last = [TakeOldRoles(self.old_roles)] if self.old_roles else []
        return sorted([self.prepare, *self.deployments, PublishCode(), *last], key=lambda step: step.stage)

    @property
    def given(self) -> dict[str, ResourceId]:
        return given_resources(self.parameters)

    @property
    def passcode_reminder(self) -> str:
        """Empty if no address is new."""
        if not self.new_addresses:
            return ""
        return (
            f"Azure mails a passcode to {', '.join(self.new_addresses)} when it saves the action group. An "
            "address gets no alert until it has confirmed one in this tenant, within 30 minutes. If the "
            "passcode has expired, open the action group in the portal and choose Resend."
        )


def make_plan(
    installation: Installation, templates: Templates, options: Json, location: str | None
) -> DeployPlan:
    """`options` are values for the app's parameters. This only reads from Azure."""
    arm, home, config = installation.arm, installation.home, installation.config
    parameters = choose_parameters(config, home, templates, options, installation.last_parameters)
    existing = arm.get(home)
    if not (existing or location):
        raise ConfigError(f"The group {home.name} does not exist. Give --location to have it created.")
    location = region_name(existing["location"] if existing else str(location))
    deployments = sorted(_deployments(installation, templates, parameters, location), key=lambda x: x.stage)
    groups = dict.fromkeys(step.deployment.group_id for step in deployments if step.deployment.group)
    network = ["Microsoft.Network"] if parameters.get("private") else []
    providers = {Provider(home.subscription, each) for each in (*_APP_PROVIDERS, *network)} | {
        Provider(subscription, each)
        for subscription in watched_subscriptions(config)
        for each in _EVENT_PROVIDERS
    }
    prepare = Prepare(
        providers=[each for each in sorted(providers) if not arm.is_registered(*each)],
        groups=[group for group in groups if not arm.get(group)],
        tags={**config.resource_tags, **parameters.get("tags", {})},
    )
    old, alerted = list(old_roles(installation)), installation.alerted_addresses()
    new_addresses = [each for each in parameters.get("alertEmails", ()) if each.lower() not in alerted]
    return DeployPlan(installation, templates, parameters, location, prepare, deployments, old, new_addresses)


def _deployments(
    installation: Installation, templates: Templates, parameters: Json, location: str
) -> Iterator[Deployment]:
    home = installation.home
    app = Deployment(APP, Stage.APP, deployment_id(home, APP_DEPLOYMENT), APP, parameters)

    def after_app(
        key: str, stage: Stage, deployment: ResourceId, template: str, values: Json, **inputs: Output
    ) -> Deployment:
        """Each output of the app's template fills the parameter of the same name."""
        wanted = templates.by_name[template]["parameters"]
        from_app = {each: Output(app, each) for each in templates.by_name[APP]["outputs"] if each in wanted}
        return Deployment(key, stage, deployment, template, values, from_app | inputs)

    yield app
    yield after_app("app-roles", Stage.ROLES, deployment_id(home, APP_ROLES_DEPLOYMENT), "app-roles", {})
    for top, values in installation.access_parameters().items():
        # Such a deployment keeps its first location, so the location is part of its name.
        deployment = deployment_id(top, f"moorings-{arm_guid(home.key, location)}")
        template = "access" if top.subscription else "management-group-access"
        yield after_app(f"access-{top.name}", Stage.ROLES, deployment, template, values)
    naming: Json = {name: parameters[name] for name in ("name", "location", "tags") if name in parameters}
    yield after_app("no-sweep", Stage.EVENTS, deployment_id(home, "moorings-no-sweep"), "no-sweep", naming)
    for subscription in watched_subscriptions(installation.config):
        group, values = installation.events_parameters(subscription, bool(parameters.get("private")))
        known = {key: value for key, value in values.items() if key == "topicPrincipalId"}
        inputs = {}
        if not known:
            deployment, name = deployment_id(group, "moorings-topic"), {"name": values["topicName"]}
            topic = Deployment(f"topic-{subscription}", Stage.APP, deployment, "topic", name)
            yield topic
            inputs["topicPrincipalId"] = Output(topic, "principalId")
        roles = deployment_id(group, f"moorings-{installation.config.installation}-topic-roles")
        yield after_app(f"topic-roles-{subscription}", Stage.ROLES, roles, "topic-roles", known, **inputs)
        deployment = deployment_id(group, installation.events_deployment)
        values |= {"assignRoles": False}
        yield after_app(f"events-{subscription}", Stage.EVENTS, deployment, "events", values, **inputs)
