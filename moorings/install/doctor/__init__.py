"""Checks an installation from end to end."""

from collections.abc import Iterator

from moorings.config import Config
from moorings.core.errors import Trouble
from moorings.hosts.oneshot import Moorings
from moorings.install.doctor.app import check_app
from moorings.install.doctor.check import Check, attempt, ok, problem, warning
from moorings.install.doctor.cluster import check_cluster
from moorings.install.doctor.events import Events
from moorings.install.doctor.examination import Examination
from moorings.install.doctor.journal import check_journal
from moorings.install.doctor.rights import check_rights
from moorings.install.rights.held import Caller


def examine(moorings: Moorings, principal: str | None = None) -> Iterator[Check]:
    """The rights are those of `principal`, an object ID, or else those of whoever runs this."""
    said = set()
    for check in _checks(moorings, Examination(moorings.connection, moorings.config, principal)):
        if check.message not in said:
            said.add(check.message)
            yield check


def _checks(moorings: Moorings, exam: Examination) -> Iterator[Check]:
    yield from attempt("configuration", _check_configuration(exam.config))
    try:
        caller = Caller(exam.connection)
    except Trouble as trouble:
        yield problem(str(trouble), area="identity")
        return
    yield ok(f"Signed in to {exam.config.cloud} as the {caller.kind} {caller.object_id}.", area="identity")
    yield from attempt("rights", check_rights(exam, exam.principal or caller))
    events = Events(exam)
    yield from attempt("events", events.check())
    yield from attempt("app", check_app(exam, events))
    yield from attempt("journal", check_journal(exam, moorings, caller))
    yield from attempt("cluster", check_cluster(exam, moorings))


def _check_configuration(config: Config) -> Iterator[Check]:
    if jobs := ", ".join(spec.name for spec in config.specs):
        yield ok(f"The jobs {jobs} look after {', '.join(scope.short for scope in config.scopes)}.")
    else:
        yield warning("No job has a section, so Moorings does nothing.")
    if config.dry_run:
        yield warning("dryRun is true, so nothing is written.")
