"""Checks the Functions app, and then what it stands on."""

from collections.abc import Iterator

from moorings.azure.models.base import properties
from moorings.core import az
from moorings.core.ids import ResourceId
from moorings.hosts.functions import function_names
from moorings.install import needs_always_ready
from moorings.install.doctor.check import Check, attempt, ok, problem, warning
from moorings.install.doctor.deployed_app import FUNCTION, App
from moorings.install.doctor.events import Events
from moorings.install.doctor.examination import Examination
from moorings.install.doctor.storage import check_state, check_storage
from moorings.install.doctor.telemetry import check_telemetry
from moorings.install.rights.held import Principal


def check_app(exam: Examination, events: Events) -> Iterator[Check]:
    """`events` have been checked."""
    config, principal = exam.config, exam.principal
    functions = [each for each in events.destinations if each.is_a(FUNCTION)]
    if (app := exam.find_app(events.destinations)) is None:
        # Otherwise Moorings may well run elsewhere: as a service, or from the command line.
        for site in (each.parent.short for each in functions):
            yield warning(f"Events go to {site}, and there is no such Moorings app. Run `moorings deploy`.")
        if principal and config.state and not functions:
            yield from attempt("storage", check_state(exam, config.state, principal, events))
        return
    name = app.id.short
    if app.is_private and functions:
        remedy = "Run `moorings deploy` to have events queued."
        yield problem(f"Event Grid cannot call {name}, which is private. {remedy}", area="events")
    if app.is_stopped:
        start = az.command("functionapp start", app.id, name=app.id.name)
        yield problem(f"The app {name} is stopped.", start)
    else:
        reach = "is closed to" if app.is_private else "can be reached from"
        yield ok(f"The app {name} {reach} the public network.")
        yield from attempt("app", _check_functions(exam, app))
    if needs_always_ready(config):
        yield _check_always_ready(app)
    if config.state and config.state != app.account_name:
        yield problem(
            f"`state` names {config.state}, but the journal of {name} is in {app.account_name}, so neither "
            f"sees the other's moves. Set `state: {app.account_name}`."
        )
    if (identity := exam.read(app.identity)) is None:
        remedy = "Run `moorings deploy`, with another --identity if you gave one."
        yield problem(f"The identity {app.identity.short} of {name} does not exist. {remedy}")
        return
    own = Principal(exam.connection, properties(identity)["principalId"])
    if principal and principal.object_id != own.object_id:
        yield warning(
            f"The app {name} runs as {own.object_id}, not as {principal.object_id}. Check that one's rights:",
            f"moorings doctor --principal {own.object_id}",
        )
    yield from attempt("storage", check_storage(exam, app, own, events))
    yield from attempt("telemetry", check_telemetry(exam, app, own))


def _check_functions(exam: Examination, app: App) -> Iterator[Check]:
    listed = {ResourceId(each["id"]).name for each in exam.children(app.id, "functions")}
    if lacking := ", ".join(each for each in function_names(exam.config) if each not in listed):
        yield problem(f"Azure says that {app.id.short} lacks the functions {lacking}. Run `moorings deploy`.")


def _check_always_ready(app: App) -> Check:
    if app.always_ready:
        return ok("An instance is always ready for the next step of a move.")
    return warning(
        f"The app {app.id.short} has no always-ready instance, so a stopped VM or a moving address may "
        "wait minutes for each step. Deploy with `--always-ready 1`."
    )
