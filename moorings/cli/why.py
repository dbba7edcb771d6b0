"""`moorings explain` and `moorings history`."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from moorings.cli import names
from moorings.cli.options import (
    ConfigOption,
    JournalDirOption,
    JsonOption,
    exit_by,
    open_moorings,
    seconds_in,
)
from moorings.cli.records import print_records, record_of
from moorings.cli.render import complain, console, line_of
from moorings.cli.unshared import SET_STATE, is_deployed
from moorings.core import ids
from moorings.core.errors import ConfigError, Trouble
from moorings.core.ids import ResourceId
from moorings.engine.outcome import Outcome

if TYPE_CHECKING:
    from moorings.hosts.oneshot import Moorings
    from moorings.journal.history import Line

_NAME_HELP = "A resource's name, group/name or ID, or the name of an address."


def explain(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help=_NAME_HELP)],
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say which rules match a resource, and why the others do not. Writes nothing.

    For each job, it also says what the resource holds and what it waits for. It points out an exemption,
    and a tag that looks mistyped.

    Example: moorings explain prod/db-2
    """
    from moorings.cli.explanations import print_explanation, records_of
    from moorings.inspect.explain import explain_name

    moorings = open_moorings(context, config)
    if explanation := explain_name(moorings.engine, moorings.config, name):
        with suppress(Trouble):
            names.mention_namesake(moorings, name, moorings.engine.resources_called(name) or ())
    elif (resource := _anywhere(moorings, name)).is_a(ids.GROUP, ids.SUBSCRIPTION):
        raise ConfigError(f"{resource.name} is a {resource.kind}. Name one resource in it, such as a VM.")
    else:
        explanation = moorings.explain(resource)
    if as_json:
        print_records(records_of(explanation))
    else:
        print_explanation(explanation)
    raise exit_by(outcome for job in explanation.jobs for outcome in job.outcomes)


def _anywhere(moorings: "Moorings", name: str) -> ResourceId:
    """Nothing may have happened just because the resource is outside the scope, or is gone."""
    from moorings.engine.lookup import Lookup, NoSuchName
    from moorings.inspect.history import resources_in

    try:
        return names.resolve(moorings, name)
    except NoSuchName:
        groups = [each for each in moorings.config.scopes if each.is_a(ids.GROUP)]
        subscriptions = sorted({ResourceId.of_subscription(each.subscription) for each in groups})
        with suppress(NoSuchName, Trouble):
            kinds = [ids.VM, ids.SCALE_SET, ids.INSTANCE, ids.NIC, ids.ENDPOINT]
            return Lookup(moorings.engine.runtime.reads, subscriptions).find(name, kinds)
        with suppress(NoSuchName, Trouble):
            return names.resolve(moorings, name, resources_in(moorings.history()))
        raise


def history(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help=f"{_NAME_HELP} Default: everything.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(help="How far back to look, like 90m, 24h or 7d; or from a date, in UTC.")
    ] = None,
    journal_dir: JournalDirOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """List what was done, refused and failed in the last 30 days, oldest first.

    Each line says who did it: the command line, the service or the app. A refusal that every sweep repeats
    is one line, with a count. A resource that was deleted is still found by its name.

    Example: moorings history db-2 --since 24h
    """
    moorings = open_moorings(context, config, journal_dir=journal_dir)
    start = 0 if since is None else _start_of(since, moorings.engine.runtime.clock.now())
    lines = moorings.history()
    lines = lines if name is None else _lines_called(moorings, name, lines)
    lines = [line for line in lines if line.last_seen >= start]
    if as_json:
        print_records(map(_record_of, lines))
    elif lines:
        console().print(Text("\n").join(map(_text_of, lines)), soft_wrap=True)
    else:
        whose, when = f" for {name}" if name else "", f" since {_time(start)}" if since else ""
        typer.echo(f"Nothing was done, refused or failed{whose}{when}.")
    for remark in _what_is_not_shown(moorings, may_be_elsewhere=not (lines or journal_dir)):
        complain(remark)


def _start_of(since: str, now: float) -> float:
    with suppress(ConfigError):
        return max(0.0, now - seconds_in(since.strip().lower(), "--since"))
    with suppress(ValueError):
        moment = datetime.fromisoformat(since.strip())
        return max(0.0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    raise ConfigError(
        f"--since {since!r} is neither a duration nor a date. Write it like 90m, 24h, 7d or 2026-03-01T14:00."
    )


def _lines_called(moorings: "Moorings", name: str, lines: list["Line"]) -> list["Line"]:
    """The history is asked before Azure, so that it answers for what is gone, and while Azure does not."""
    from moorings.engine.lookup import is_called, the_one_called
    from moorings.inspect.history import lines_about, resources_in

    address, subjects = name.strip().lower(), moorings.engine.resources_called(name)
    of_address = [
        line
        for line in lines
        if line.facts.get("address") == address or ResourceId(line.resource) in (subjects or ())
    ]
    if of_address or subjects is not None:
        return of_address
    known = resources_in(lines)
    if any(is_called(each, name) for each in known):
        return lines_about(the_one_called(name, known, ""), lines)
    return lines_about(names.resolve(moorings, name, known), lines)


def _what_is_not_shown(moorings: "Moorings", may_be_elsewhere: bool) -> Iterator[str]:
    if moorings.config.dry_run:
        yield "The configuration says dryRun: true, and a dry run records nothing."
    if may_be_elsewhere and not moorings.config.state and is_deployed(moorings) is not False:
        yield f"This is the history beside the configuration, and not a deployed app's. {SET_STATE}"


def _time(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _outcome_of(line: "Line") -> Outcome:
    return Outcome(
        job=line.job,
        resource=line.resource,
        status=line.status,
        step=line.step,
        code=line.code,
        reason=line.reason,
        duration=line.duration,
        event_id=line.event_id,
        facts=line.facts,
    )


def _record_of(line: "Line") -> dict[str, object]:
    first, last = _time(line.first_seen), _time(line.last_seen)
    return record_of(_outcome_of(line), host=line.host, firstSeen=first, lastSeen=last, count=line.count)


def _text_of(line: "Line") -> Text:
    repeats = f" ({line.count} times since {_time(line.first_seen)})" if line.count > 1 else ""
    head = f"{_time(line.last_seen)}  {line.host:<14}"
    return Text.assemble((head, "dim"), line_of(_outcome_of(line)), (repeats, "dim"))
