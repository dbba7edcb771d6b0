"""What an installation has outside its resource group, which deleting that group would leave behind."""

from collections.abc import Iterator

from moorings.core import az
from moorings.core.errors import ConfigError, Trouble
from moorings.core.ids import ResourceId
from moorings.install.deploy.arm import deployment_id
from moorings.install.deploy.installation import APP_ROLES_DEPLOYMENT, Installation
from moorings.install.deploy.steps.old_roles import old_roles
from moorings.install.event_filters import event_subscriptions, system_topic, watched_subscriptions
from moorings.install.rights import ROLES
from moorings.install.rights.held import defined_permissions

_ALERT = "Microsoft.Insights/metricAlerts"


def deletions(installation: Installation) -> list[ResourceId]:
    """What to delete, in order. It never includes an existing resource that the deployment was given."""
    if not installation.last_parameters:
        raise ConfigError(
            f"{installation.home} holds no deployment of Moorings. Check --group and --subscription."
        )
    if why := installation.why_roles_must_stay():
        raise Trouble(f"Nothing was removed. {why}")
    return list(outside_the_group(installation))


def outside_the_group(installation: Installation) -> Iterator[ResourceId]:
    connection, config = installation.arm.connection, installation.config
    for subscription in watched_subscriptions(config):
        if found := system_topic(connection, subscription):
            topic = ResourceId(found["id"])
            listed = event_subscriptions(connection, topic).values()
            if own := [ResourceId(each["id"]) for each in listed if installation.owns(each)]:
                yield ResourceId.of(topic.subscription, topic.group, _ALERT, installation.alert_name)
                yield from own
    if principal := installation.last_principal():
        yield from (each for each, _ in installation.assignments(principal))
    yield from _on_given_storage(installation)
    yield from (each.assignment for each in old_roles(installation))
    for top in installation.tops:
        for role in ROLES.values():
            definition = role.definition_id(top, config.installation)
            if defined_permissions(connection, definition):
                yield ResourceId(definition)


def _on_given_storage(installation: Installation) -> Iterator[ResourceId]:
    """The role assignments that the deployment made there. Any others are the account's owner's."""
    if account := installation.last_given.get("existingStorageAccountId"):
        deployment = installation.arm.properties_of(deployment_id(installation.home, APP_ROLES_DEPLOYMENT))
        for made in (ResourceId(each["id"]) for each in deployment.get("outputResources") or ()):
            if made.within([account]) and made.parent.key.endswith("/providers/microsoft.authorization"):
                yield made


def _others_event_subscriptions(installation: Installation) -> Iterator[str]:
    """Those on the system topic of the app's subscription, which a deployment may have put in its group."""
    connection = installation.arm.connection
    found = system_topic(connection, installation.home.subscription)
    if found and (topic := ResourceId(found["id"])).within([installation.home]):
        listed = event_subscriptions(connection, topic).values()
        yield from (each["name"] for each in listed if not installation.owns(each))


def advice_on_the_group(installation: Installation) -> str:
    """The command that deletes the app's group, unless that would take something else with it."""
    home, config = installation.home, installation.config
    others = [*installation.last_given.values(), *config.reach, *config.named_resources]
    if inside := sorted({each.short for each in others if each.within([home])}):
        return (
            f"Do not delete the group {home.name}: it holds what Moorings was given or looked after "
            f"({', '.join(inside)}). Delete the app's own resources in it one by one."
        )
    if theirs := sorted(_others_event_subscriptions(installation)):
        return (
            f"Do not delete the group {home.name}: it holds the system topic, which also serves "
            f"{', '.join(theirs)}. Delete the other resources in it one by one."
        )
    command = az.command("group delete", subscription=home.subscription, name=home.name)
    return f"To delete it and all else in its group:  {command}"
