"""The Event Grid subscriptions that a configuration needs. Deploying makes them, and doctor checks them."""

from moorings.azure import rest
from moorings.azure.connection import Connection
from moorings.azure.failures import translated
from moorings.azure.models.base import Json, properties
from moorings.config import Config
from moorings.core.ids import ResourceId
from moorings.engine.events import ACTED, DELETED, WRITTEN
from moorings.engine.spec import POWER_CHANGES, changes_to

_MAX_VALUES = 25
"""Event Grid's limit on the values in all the advanced filters of one event subscription."""
_GROUP_DELETE = "Microsoft.Resources/subscriptions/resourceGroups/delete"
_TOPIC_TYPE = "microsoft.resources.subscriptions"
_TAGS = "Microsoft.Resources/tags"


def watched_subscriptions(config: Config) -> list[str]:
    return sorted({each.subscription for each in config.scopes if filters_for(config, each.subscription)})


def name_for_power(config: Config) -> str:
    """That of the event subscription for power events, which only some configurations need."""
    return f"moorings-{config.installation}-power"


def filters_for(config: Config, subscription: str) -> dict[str, Json]:
    """The filter of each event subscription, by its name.

    Tag events get a separate one, filtered by subject, because every type of resource raises them. So do
    power events, which would not fit.
    """
    operations = list(dict.fromkeys(each for spec in config.specs for each in spec.watches(config)))
    if not operations:
        return {}
    kinds = dict.fromkeys(operation.rpartition("/")[0] for operation in operations)
    groups = [scope.text for scope in config.scopes if scope.subscription == subscription and scope.group]
    tagged = [f"/providers/{kind}/" for kind in kinds if kind.count("/") == 1]
    name = f"moorings-{config.installation}"
    power = [each for each in operations if each in POWER_CHANGES]
    return {
        name: _filter([*(each for each in operations if each not in power), _GROUP_DELETE], [], groups),
        **({name_for_power(config): _filter(power, [], groups)} if power else {}),
        f"{name}-tags": _filter(list(changes_to(_TAGS)), tagged, groups),
    }


def _filter(operations: list[str], subjects: list[str], groups: list[str]) -> Json:
    # Groups that do not fit are left to the intake, which sets aside what is out of scope.
    groups_fit = len(operations) + len(subjects) + len(groups) <= _MAX_VALUES
    conditions = (
        ("data.operationName", "StringIn", operations),
        ("subject", "StringContains", subjects),
        ("subject", "StringBeginsWith", groups if groups_fit else []),
    )
    has_actions = any(operation.endswith("/action") for operation in operations)
    return {
        "includedEventTypes": [WRITTEN, DELETED, *([ACTED] if has_actions else [])],
        "advancedFilters": [
            {"key": key, "operatorType": operator, "values": values}
            for key, operator, values in conditions
            if values
        ],
    }


def topics_about(connection: Connection, subscription: str) -> list[Json]:
    """The system topics whose source is the subscription. Azure Policy's is one."""
    whole = ResourceId.of_subscription(subscription)
    with translated(f"Listing the system topics of subscription {subscription}"):
        topics = rest.children(connection, whole, "providers/Microsoft.EventGrid/systemTopics")
        return [each for each in topics if ResourceId(properties(each)["source"]) == whole]


def system_topic(connection: Connection, subscription: str) -> Json | None:
    """The topic of the subscription's own events. There can be only one."""
    topics = topics_about(connection, subscription)
    return next(
        (each for each in topics if properties(each).get("topicType", "").lower() == _TOPIC_TYPE), None
    )


def event_subscriptions(connection: Connection, topic: ResourceId) -> dict[str, Json]:
    with translated(f"Listing the event subscriptions of {topic.short}"):
        listed = rest.children(connection, topic, "eventSubscriptions")
        return {each["name"].lower(): each for each in listed}
