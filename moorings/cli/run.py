"""The commands that run the jobs."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moorings.cli.names import resolve_for_jobs
from moorings.cli.options import (
    EXIT_PENDING,
    ConfigOption,
    JsonOption,
    NamesArgument,
    exit_by,
    on_request_to_stop,
    open_moorings,
)
from moorings.cli.records import print_records
from moorings.cli.render import complain, print_outcomes
from moorings.cli.results import DRY_RUN, Results
from moorings.cli.scopes import missing_scopes, repeats_a_missing_scope
from moorings.core.errors import ConfigError, Trouble
from moorings.core.ids import ResourceId
from moorings.engine.events import split_batch
from moorings.engine.outcome import Outcome

if TYPE_CHECKING:
    from moorings.hosts.oneshot import Moorings

MassWithdrawalOption = Annotated[
    bool,
    typer.Option(
        "--allow-mass-withdrawal",
        help="Let through the removals and changed rules that are held as `mass-withdrawal`.",
    ),
]
_FINISH = "Run `moorings sync` again to finish it."
_SETTLED = "Nothing to do: everything is settled."


def plan(
    context: typer.Context,
    names: NamesArgument = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    check: Annotated[bool, typer.Option("--check", help="Exit with 3 if there are changes to make.")] = False,
    allow_mass_withdrawal: MassWithdrawalOption = False,
) -> None:
    """Show what Moorings would change, and why. It changes nothing.

    Example: moorings plan prod/db-2
    """
    moorings = open_moorings(context, config, None, allow_mass_withdrawal)
    resources = resolve_for_jobs(moorings, names)
    outcomes = plan_for(moorings, resources)
    when_none = _account_for_silence(moorings, resources, outcomes)
    if as_json:
        print_records(outcomes)
    else:
        print_outcomes(outcomes, when_none)
    verdict = exit_by(outcomes)
    if check and not verdict.exit_code and _has_changes(moorings, resources, outcomes):
        raise typer.Exit(EXIT_PENDING)
    raise verdict


def plan_for(moorings: "Moorings", named: list[ResourceId]) -> list[Outcome]:
    missing = _missing_scopes(moorings, named)
    return [*missing, *(each for each in moorings.plan(named) if not repeats_a_missing_scope(each, missing))]


def _has_changes(moorings: "Moorings", named: list[ResourceId], outcomes: list[Outcome]) -> bool:
    """A move that is under way counts, although its plan may be only a wait for Azure."""
    is_held = any((each.status, each.code) == ("waiting", "paused") for each in outcomes)
    is_moving = any(not named or each.subject in named for each in moorings.engine.outages())
    return is_held or is_moving or any(each.status == "planned" for each in outcomes)


def sync(
    context: typer.Context,
    names: NamesArgument = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    allow_mass_withdrawal: MassWithdrawalOption = False,
) -> None:
    """Make the changes that `plan` shows.

    It goes on until each resource is settled, is refused, or waits on someone else. If you press Ctrl-C, it
    finishes the moves that it has begun and starts no others. A second Ctrl-C stops it at once, and leaves
    those moves to the next sync or to the app.

    Example: moorings sync --config prod.yaml
    """
    results = Results(as_json)
    moorings = open_moorings(context, config, results, allow_mass_withdrawal)
    resources = resolve_for_jobs(moorings, names)
    raise _work(moorings, results, lambda: moorings.sync(resources), resources)


def handle(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Events as JSON or JSON lines, or - for standard input.")
    ],
    config: ConfigOption = None,
    as_json: JsonOption = False,
    allow_mass_withdrawal: MassWithdrawalOption = False,
) -> None:
    """Sync the resources that a file of events names.

    The file may hold one Event Grid event, a batch of them, or dead letters.

    Example: moorings handle dead-letter.json
    """
    results = Results(as_json)
    moorings = open_moorings(context, config, results, allow_mass_withdrawal)
    try:
        data = sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}") from None
    events = split_batch(data, str(file))
    raise _work(moorings, results, lambda: moorings.handle(events), [])


def _work(
    moorings: "Moorings", results: Results, run: Callable[[], object], named: list[ResourceId]
) -> typer.Exit:
    for failure in _missing_scopes(moorings, named):
        results(failure)
    with minding_open_moves(moorings):
        run()
    waits = moorings.standing_waits
    outcomes = results.finish(waits, _account_for_silence(moorings, named, [*results.so_far, *waits]))
    if moorings.config.dry_run:
        complain(DRY_RUN)
    return exit_by(outcomes)


@contextmanager
def minding_open_moves(moorings: "Moorings") -> Iterator[None]:
    """Takes any request to stop as an interruption, and at the end names the moves that are still open."""
    on_request_to_stop(signal.default_int_handler)
    try:
        yield
    finally:
        with suppress(Trouble):
            if outages := moorings.engine.outages():
                names = ", ".join(each.subject.short for each in outages)
                risks = " or ".join(dict.fromkeys(each.risk for each in outages))
                complain(f"A move is still open for {names}, and {risks}. {_FINISH}")


def _missing_scopes(moorings: "Moorings", named: list[ResourceId]) -> list[Outcome]:
    """Of the whole scope, or only of the groups that the named resources are in."""
    scopes = [
        each
        for each in moorings.config.scopes
        if each.group and (not named or any(one.within([each]) for one in named))
    ]
    return missing_scopes(moorings.connection, scopes)


def _account_for_silence(moorings: "Moorings", named: list[ResourceId], outcomes: list[Outcome]) -> str:
    """Says why nothing is heard of a named resource, unless it is settled. Returns the words for no results.

    An ID that does not exist is no error, because a script may name what it has just deleted.
    """
    heard_of = {ResourceId(each.resource) for each in outcomes}
    remarks = [remark for each in named if each not in heard_of and (remark := _why_idle(moorings, each))]
    if not moorings.config.specs:
        remarks.append("No job has a section in the configuration, so Moorings does nothing.")
    for remark in remarks:
        complain(remark)
    return "Nothing to do." if remarks else _SETTLED


def _why_idle(moorings: "Moorings", resource: ResourceId) -> str:
    # Any trouble with these extra reads has been met, and reported, by the jobs.
    with suppress(Trouble):
        return moorings.why_left_alone(resource) or ""
    return ""
