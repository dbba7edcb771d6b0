"""Checks that the app can reach and use its storage account."""

from collections.abc import Iterator

from moorings.azure.models.base import Json, properties
from moorings.core import az
from moorings.core.ids import ResourceId
from moorings.hosts.storage import JOURNAL_TABLE
from moorings.install.doctor.built_in_roles import APP_ON_STORAGE, ON_QUEUES, SERVICE_ON_STORAGE, check_role
from moorings.install.doctor.check import Check, faults_or, problem, warning
from moorings.install.doctor.deployed_app import App
from moorings.install.doctor.events import Events
from moorings.install.doctor.examination import Examination
from moorings.install.doctor.firewall import Firewall
from moorings.install.rights.held import Principal

# The app makes its work queues again when it finds them gone. Nothing does that for these.
_CONTENTS = ("blobServices/default/containers/package", f"tableServices/default/tables/{JOURNAL_TABLE}")


def check_storage(exam: Examination, app: App, identity: Principal, events: Events) -> Iterator[Check]:
    name = app.account_name
    if (account := exam.find_account(name)) is None:
        yield problem(f"The app's storage account {name} does not exist, or you have no role on it.")
        return
    faults = _faults(exam, app, identity, account)
    yield from faults_or(f"The app has its roles on {name}, and a way to it.", faults)
    if app.events_account in events.destinations and (queued := exam.read(app.events_account)):
        yield from _check_way_in(exam, app, queued, "queue")
        yield from check_role(identity, app.events_account, ON_QUEUES)
    yield from events.check_kept_out_of(ResourceId(account["id"]), "the app's code")


def check_state(exam: Examination, name: str, identity: Principal, events: Events) -> Iterator[Check]:
    """The account of a service, whose queues and table Moorings makes by itself."""
    if (account := exam.find_account(name)) is None:
        yield warning(f"You can see no storage account {name}, so its roles are not checked.")
        return
    scope = ResourceId(account["id"])
    lacking = (each for role in SERVICE_ON_STORAGE for each in check_role(identity, scope, role))
    yield from faults_or(f"{identity.object_id} has its roles on {name}.", lacking)
    yield from events.check_kept_out_of(scope, "the work queues and the journal")


def _faults(exam: Examination, app: App, identity: Principal, account: Json) -> Iterator[Check]:
    scope = ResourceId(account["id"])
    if properties(account).get("allowSharedKeyAccess") is not False:
        yield warning(
            f"{scope.name} accepts its shared keys, and whoever has one can replace the app's code. "
            "Moorings needs no key:",
            az.command("storage account update", scope, name=scope.name, allow_shared_key_access="false"),
        )
    if app.is_private and not Firewall.of(account).is_on:
        yield warning(f"The app is private, but {scope.name} is open to all networks.")
    for each in (ResourceId(f"{scope}/{path}") for path in _CONTENTS):
        if exam.read(each) is None:
            yield problem(f"{each} does not exist. Run `moorings deploy`.")
    yield from _check_way_in(exam, app, account, "blob", "queue", "table")
    for role in APP_ON_STORAGE:
        yield from check_role(identity, scope, role)


def _check_way_in(exam: Examination, app: App, account: Json, *services: str) -> Iterator[Check]:
    firewall = Firewall.of(account)
    if not firewall.is_on or app.subnet in firewall.subnets:
        return
    closed = f"{account['name']} is closed to the public network"
    if app.subnet is None:
        yield problem(f"{closed}, and the app is in no subnet. Deploy with --app-subnet.")
        return
    endpoints = {each: _services_of(exam.read(each) or {}) for each in firewall.private_endpoints}
    if lacking := ", ".join(each for each in services if not any(each in its for its in endpoints.values())):
        yield problem(f"{closed}, and has no approved private endpoint for {lacking}. The app needs each.")
    needed = (endpoint for endpoint, its in endpoints.items() if its & set(services))
    if unregistered := [each for each in needed if not exam.children(each, "privateDnsZoneGroups")]:
        yield warning(
            f"No DNS zone is set on {', '.join(sorted(each.short for each in unregistered))}. Unless you "
            "keep those records yourself, the app cannot find its storage. Wait for the policy that "
            "registers endpoints, or deploy with --private-dns-group."
        )


def _services_of(endpoint: Json) -> set[str]:
    given = properties(endpoint)
    keys = ("privateLinkServiceConnections", "manualPrivateLinkServiceConnections")
    connections = (properties(each) for key in keys for each in given.get(key) or ())
    return {service.lower() for each in connections for service in each.get("groupIds") or ()}
