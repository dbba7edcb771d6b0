"""One installation as Azure has it now, and the roles and events that its configuration asks for."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property

from moorings.azure import rest
from moorings.azure.models.base import Json, properties
from moorings.config import Config
from moorings.core import az, ids
from moorings.core.errors import ConfigError, Trouble
from moorings.core.ids import ResourceId
from moorings.hosts.oneshot import Moorings
from moorings.install.deploy.arm import Arm, deployment_id, values_of
from moorings.install.deploy.parameters import ACTION_GROUP, IDENTITY, given_resources, with_one_subnet_name
from moorings.install.event_delivery import destination_of
from moorings.install.event_filters import event_subscriptions, filters_for, name_for_power, system_topic
from moorings.install.rights import ROLES, Grant, grants_for, look_up
from moorings.install.rights.held import Principal

APP_DEPLOYMENT = "moorings"
APP_ROLES_DEPLOYMENT = "moorings-app-roles"
_NEW_TOPIC = "subscription-events"


def group_id(text: str, subscription: str, option: str) -> ResourceId:
    """From a resource group's name or ID."""
    try:
        group = ResourceId.parse(text if "/" in text else ResourceId.of(subscription, text.strip()).text)
    except ValueError:
        group = None
    if group is None or not group.is_a(ids.GROUP):
        raise ConfigError(f"{option} takes a resource group's name or ID, not {text!r}.")
    return group


class Installation:
    """What is deployed now, and what the configuration needs. It only reads from Azure."""

    def __init__(
        self, arm: Arm, config: Config, home: ResourceId, network_groups: Sequence[str] = ()
    ) -> None:
        """`home` is the app's resource group."""
        self.arm, self.config, self.home = arm, config, home
        groups = [group_id(each, config.subscription, "--network-group") for each in network_groups]
        self._named = look_up(arm.connection, config)
        self.grants = grants_for(config, self._named, groups)
        self.tops = sorted({home.top, *(x.scope.top for x in self.grants), *(x.top for x in config.scopes)})
        """The subscriptions and management groups in which it may have defined roles."""
        self.alert_name = f"moorings-{config.installation}-dead-letters"
        self.events_deployment = f"moorings-{config.installation}-events"

    @cached_property
    def last_parameters(self) -> Json:
        """The parameters of the app's last deployment, even if that failed. Empty if there was none."""
        return with_one_subnet_name(self._parameters_of(deployment_id(self.home, APP_DEPLOYMENT)))

    def _parameters_of(self, deployment: ResourceId) -> Json:
        return values_of(self.arm.properties_of(deployment).get("parameters"))

    @property
    def last_given(self) -> dict[str, ResourceId]:
        return given_resources(self.last_parameters)

    def in_home(self, kind: str, name: str) -> ResourceId:
        return ResourceId.of(self.home.subscription, self.home.group, kind, name)

    def last_principal(self) -> str | None:
        """The object ID of the identity that the last deployment gave the app."""
        if not self.last_parameters:
            return None
        own = self.in_home(IDENTITY, self.last_parameters["name"])
        return self.arm.properties_of(self.last_given.get("existingIdentityId", own)).get("principalId")

    def why_roles_must_stay(self) -> str:
        """Empty unless a move is open, which the app could not finish. Only `state` leads to its journal."""
        if not self.config.state:
            return ""
        try:
            outages = Moorings(self.config, credential=self.arm.connection.credential).engine.outages()
        except Trouble as trouble:
            remedy = "To go on all the same, use a configuration without `state`."
            return f"A move may be open, and the journal cannot be read. {trouble} {remedy}"
        moving = ", ".join(sorted(each.subject.short for each in outages))
        return moving and f"A move of {moving} is open. Try again once `moorings status` shows none."

    def alerted_addresses(self) -> set[str]:
        """Those that the app's own action group has now, in lower case."""
        if not self.last_parameters:
            return set()
        group = self.in_home(ACTION_GROUP, self.last_parameters["name"])
        receivers = self.arm.properties_of(group).get("emailReceivers")
        return {each["emailAddress"].lower() for each in receivers or ()}

    def access_parameters(self) -> dict[ResourceId, Json]:
        """The parameters for the templates of the roles, by subscription or management group."""
        if self._named.not_found:
            raise ConfigError(f"The {self._named.not_found[0]} is in no subscription that you can see.")
        if not self.grants:
            raise ConfigError("The configuration turns on no job, so there is nothing to deploy.")
        return {
            top: {
                "installation": self.config.installation,
                "grants": [{"role": each.role.name, "scope": each.scope.text} for each in grants],
            }
            for top in self.tops
            if (grants := [each for each in self.grants if each.scope.top == top])
        }

    def events_parameters(self, subscription: str, private: bool) -> tuple[ResourceId, Json]:
        """The topic's group, and the parameters for events.bicep. A new topic has no `topicPrincipalId`."""
        filters = filters_for(self.config, subscription)
        parameters = {"filters": filters, "alertName": self.alert_name}
        topic = system_topic(self.arm.connection, subscription)
        if topic is None:
            return ResourceId.of(subscription, self.home.group), parameters | {"topicName": _NEW_TOPIC}
        topic_id = ResourceId(topic["id"])
        for name, each in event_subscriptions(self.arm.connection, topic_id).items():
            if name in filters and not self.owns(each):
                raise ConfigError(
                    f"{ResourceId(each['id']).short} delivers to another app, {_target_of(each)}. Give this "
                    "one an `installation` name of its own, or remove the other with "
                    "`moorings deploy --remove`."
                )
        return topic_id.group_id, parameters | {"topicName": topic_id.name} | _identity_of(topic, private)

    def owns(self, event_subscription: Json) -> bool:
        """Whether it has one of this installation's names, and delivers to this app."""
        its_id = ResourceId(event_subscription["id"])
        name, wanted = its_id.name.lower(), filters_for(self.config, its_id.subscription)
        if _target_of(event_subscription).within([self.home]):
            # An earlier configuration may have needed power events, and deploying deletes nothing.
            return name in wanted or name == name_for_power(self.config)
        if name not in wanted:
            return False
        # Release 0.1.0 kept the queue in a given account. Then the deployment that subscribed tells.
        subscribed = self._parameters_of(deployment_id(its_id.group_id, self.events_deployment))
        return ResourceId(subscribed.get("intakeId", "")).within([self.home])

    def assignments(self, principal: str) -> Iterator[tuple[ResourceId, Grant]]:
        """The identity's assignments of this installation's custom roles. Any others are someone else's."""
        for top in self.tops:
            own = {role.definition_id(top, self.config.installation): role for role in ROLES.values()}
            for each in Principal(self.arm.connection, principal).assignments(top):
                if each.definition_id in own:
                    yield each.id, Grant(own[each.definition_id], each.scope)

    def surplus(self, principal: str) -> Iterator[tuple[ResourceId, Grant]]:
        """The assignments that the configuration no longer needs.

        Roles on network groups are left out, because those groups come from an option and not from the
        configuration.
        """
        lasting = {ROLES["network"], ROLES["audit"]} & {grant.role for grant in self.grants}
        for assignment, grant in self.assignments(principal):
            if grant not in self.grants and grant.role not in lasting:
                yield assignment, grant


def _target_of(event_subscription: Json) -> ResourceId:
    return ResourceId(destination_of(properties(event_subscription)).get("resourceId", ""))


def _identity_of(topic: Json, private: bool) -> Json:
    topic_id, identity = ResourceId(topic["id"]), topic.get("identity") or {}
    if principal := identity.get("principalId"):
        return {"topicPrincipalId": principal}
    user_assigned = identity.get("userAssignedIdentities") or {}
    if user_assigned and not private:
        identity_id, given = next(iter(user_assigned.items()))
        return {"topicPrincipalId": given["principalId"], "topicIdentityId": identity_id}
    lack = (
        "no system-assigned identity, and no other kind passes the firewall of a private app's storage"
        if user_assigned
        else "no identity with which to write dead letters"
    )
    kinds = "SystemAssigned, UserAssigned" if user_assigned else "SystemAssigned"
    kept: Json = {"userAssignedIdentities": {each: {} for each in user_assigned}} if user_assigned else {}
    body = json.dumps({"identity": {"type": kinds, **kept}})
    command = az.command("rest", method="patch", url=rest.path_of(topic_id), body=body)
    raise ConfigError(
        f"The system topic {topic_id.short} has {lack}. Give it one, then deploy again:\n    {command}"
    )
