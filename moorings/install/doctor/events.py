"""Checks that the events which wake the jobs are subscribed to, and can arrive."""

from collections.abc import Iterator

from moorings.azure.models.base import Json, properties
from moorings.core import az
from moorings.core.errors import Denied
from moorings.core.ids import ResourceId
from moorings.hosts.storage import EVENT_QUEUE
from moorings.install.doctor.built_in_roles import (
    ON_QUEUES,
    TOPIC_ON_DEAD_LETTERS,
    TOPIC_ON_QUEUE,
    check_role,
)
from moorings.install.doctor.check import Check, attempt, ok, problem, warning
from moorings.install.doctor.examination import Examination, looking_at
from moorings.install.doctor.firewall import TRUSTED_SERVICES, Firewall
from moorings.install.doctor.service_events import dropped_by, is_for_a_service
from moorings.install.event_delivery import StorageUse, destination_of, principals_of, storage_used_by
from moorings.install.event_filters import (
    event_subscriptions,
    filters_for,
    system_topic,
    watched_subscriptions,
)
from moorings.install.rights.held import Principal, assignments_around

_THEREFORE = "so work waits for a sweep or a sync"
_DEPLOY = "Run `moorings deploy`."
_SEE_SERVICE = "docs/service.md says how to send the service events."
_APP_OR_SERVICE = f"For the app, run `moorings deploy`. For `moorings run`, {_SEE_SERVICE}"


class Events:
    """`check` comes first. It fills `destinations` with the functions and accounts that get the events."""

    def __init__(self, exam: Examination) -> None:
        self._exam = exam
        self.destinations: set[ResourceId] = set()
        self._senders: set[str] = set()
        self._written: set[ResourceId] = set()

    def check(self) -> Iterator[Check]:
        """The service and `moorings sync` can do without events, so only an app must have them."""
        exam, config = self._exam, self._exam.config
        in_groups = {each.name for below in config.management_groups.values() for each in below}
        unwatched = []
        for subscription in watched_subscriptions(config):
            try:
                topic = system_topic(exam.connection, subscription) or {}
                existing = event_subscriptions(exam.connection, ResourceId(topic["id"])) if topic else {}
            except Denied:
                what = f"the event subscriptions of {subscription}"
                yield warning(f"You may not read {what}, so they are not checked.")
                continue
            self._senders.update(principals_of(topic).values())
            wanted = filters_for(config, subscription)
            found = {name: properties(each) for name, each in existing.items()}
            own = {name: found[name] for name in wanted if name in found}
            services = {name: each for name, each in found.items() if is_for_a_service(name, each)}
            if services and own.keys() <= services.keys() and not exam.has_app:
                for name, each in services.items():
                    yield from attempt("events", self._check_service(topic, name, each, subscription))
                continue
            if not own and subscription in in_groups:
                unwatched.append(subscription)
                continue
            yield from _check_subscriptions(subscription, wanted, own, bool(own) or exam.has_app)
            for each in own.values():
                if target := destination_of(each).get("resourceId"):
                    self.destinations.add(ResourceId(target))
                for use in storage_used_by(each):
                    self._written.add(use.account)
                    yield from attempt("events", self._check_storage(topic, use, _DEPLOY))
        if unwatched:
            subject = "These subscriptions of the management group"
            yield warning(f"{subject} have only the sweep: {', '.join(unwatched)}. {_APP_OR_SERVICE}")

    def check_kept_out_of(self, account: ResourceId, holds: str) -> Iterator[Check]:
        """A subscription's one system topic is shared, so whoever subscribes to it can use its roles."""
        what = f"{account.name}, which holds {holds}"
        if account in self._written:
            remedy = "Run `moorings deploy` to give it an account of its own."
            yield problem(
                f"Event Grid writes to {what}, and needs roles on all of it. {remedy}", area="events"
            )
            return
        with looking_at(f"the role assignments of {account.short}"):
            commands = [
                az.command("role assignment delete", ids=each.id.text)
                for sender in sorted(self._senders)
                for each in assignments_around(self._exam.connection, sender, account)
                if each.scope.within([account])
            ]
        if commands:
            remedy = "Once its events go to an account of their own, take them away:"
            yield problem(f"A system topic has roles in {what}. {remedy}", *commands, area="events")

    def _check_service(self, topic: Json, name: str, found: Json, subscription: str) -> Iterator[Check]:
        subject, destination = f"The event subscription {name} of {subscription}", destination_of(found)
        wanted = list(filters_for(self._exam.config, subscription).values())
        if (state := found.get("provisioningState")) != "Succeeded":
            yield problem(f"{subject} is in the state {state}, {_THEREFORE}. {_SEE_SERVICE}")
        elif dropped := dropped_by(found.get("filter") or {}, wanted):
            yield problem(f"{subject} drops {', '.join(dropped)}, {_THEREFORE}. Widen its filter.")
        else:
            target = destination.get("endpointBaseUrl") or f"the queue {destination['queueName']}"
            yield ok(f"{subject} passes what the jobs need to a service, at {target}.")
        for use in storage_used_by(found):
            yield from self._check_storage(topic, use, _SEE_SERVICE)
            # Only a warning: the service may have a shared access signature instead.
            if use.is_queue and self._exam.principal and self._exam.read(use.place):
                for lack in check_role(self._exam.principal, use.place, ON_QUEUES):
                    message = f"{lack.message} It can do without if the queue's URL has a signature."
                    yield warning(message, *lack.commands)

    def _check_storage(self, topic: Json, use: StorageUse, then: str) -> Iterator[Check]:
        """`then` says how the event subscription is made again."""
        exam, name = self._exam, use.account.name
        if (account := exam.read(use.account)) is None or exam.read(use.place) is None:
            kind, loss = (
                ("queue", _THEREFORE) if use.is_queue else ("container", "so dead letters are dropped")
            )
            yield problem(f"The {kind} {use.place.name} of {name} does not exist, {loss}. {then}")
            return
        firewall, kept_out = Firewall.of(account), f"The firewall of {name} keeps Event Grid out."
        if firewall.is_on and TRUSTED_SERVICES not in firewall.exceptions:
            bypass = [TRUSTED_SERVICES, *firewall.exceptions]
            allow = az.command("storage account update", use.account, name=name, bypass=bypass)
            yield problem(f"{kept_out} It must let in trusted Azure services:", allow)
        if firewall.is_on and use.identity.get("type") != "SystemAssigned":
            remedy = f"Only a topic's system-assigned identity gets in: give {topic['name']} one. {then}"
            yield problem(f"{kept_out} {remedy}")
        elif not use.identity:
            return
        elif sender := principals_of(topic).get((use.identity.get("userAssignedIdentity") or "").lower()):
            # On the account: Event Grid refuses a role that is scoped to a queue or a container.
            any_of = TOPIC_ON_QUEUE if use.is_queue else (TOPIC_ON_DEAD_LETTERS,)
            yield from check_role(Principal(exam.connection, sender), use.account, *any_of)
        else:
            message = f"The topic {topic['name']} has lost the identity with which it writes to {name}."
            yield problem(f"{message} Give it one. {then}")


def _check_subscriptions(
    subscription: str, wanted: dict[str, Json], own: dict[str, Json], deployed: bool
) -> Iterator[Check]:
    by_fault: dict[str | None, list[str]] = {}
    for name, conditions in wanted.items():
        by_fault.setdefault(_fault(own.get(name), conditions), []).append(name)
    for fault, names in by_fault.items():
        subject = f"The event subscription {names[0]} of {subscription}"
        subject += "".join(f", like {other}," for other in names[1:])
        if not fault:
            yield ok(f"{subject} passes what the jobs need.")
        elif deployed:
            yield problem(f"{subject} {fault}, {_THEREFORE}. {_DEPLOY}")
        else:
            yield warning(f"{subject} {fault}, {_THEREFORE}. {_APP_OR_SERVICE}")


def _fault(found: Json | None, wanted: Json) -> str | None:
    if found is None:
        return "does not exist"
    if found.get("provisioningState") != "Succeeded":
        return f"is in the state {found.get('provisioningState')}"
    destination = destination_of(found)
    is_intake = destination.get("resourceId", "").lower().endswith("/functions/intake")
    if not is_intake and destination.get("queueName") != EVENT_QUEUE:
        return f"delivers to neither the intake function nor the queue {EVENT_QUEUE}"
    needs = _conditions(wanted)
    for condition, passes in _conditions(found.get("filter") or {}).items():
        if condition not in needs:
            return f"has the extra filter {condition}"
        if dropped := needs[condition] - passes:
            return f"drops {', '.join(sorted(dropped))}"
    return None


def _conditions(given: Json) -> dict[str, set[str]]:
    conditions = {
        **{key: given.get(key) for key in ("includedEventTypes", "subjectBeginsWith", "subjectEndsWith")},
        **{
            f"{each['key'].lower()} {each['operatorType']}": each.get("values") or ["any"]
            for each in given.get("advancedFilters") or ()
        },
    }
    return {name: {value.lower() for value in values} for name, values in conditions.items() if values}
