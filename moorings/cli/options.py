"""What the commands share."""

import logging
import signal
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from moorings.config import load_config
from moorings.config.loading import config_path
from moorings.core.errors import ConfigError
from moorings.engine.outcome import Outcome, Report
from moorings.settings.base import Seconds

if TYPE_CHECKING:
    from moorings.hosts.oneshot import Moorings

EXIT_TROUBLE = 1
EXIT_USAGE = 2
EXIT_PENDING = 3
WORKERS = 8

ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config", "-c", help="The configuration file. Default: MOORINGS_CONFIG, or moorings.yaml."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for a script to read.")]
JournalDirOption = Annotated[
    Path | None, typer.Option(help="Use the journal of a service that runs with this --journal-dir.")
]
NamesArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[NAME]...", help="Resources, by name, group/name or ID. Default: the whole scope."
    ),
]


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"moorings {version('moorings')}")
        raise typer.Exit


def global_options(
    context: typer.Context,
    config: ConfigOption = None,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    context.obj = config
    # Whatever an SDK would warn about comes back as an outcome.
    logging.getLogger("azure").setLevel(logging.ERROR)


def chosen_config(context: typer.Context, config: Path | None) -> Path:
    """`--config` may come before or after the command."""
    return config_path(config or context.obj)


def open_moorings(
    context: typer.Context,
    config: Path | None,
    report: Report | None = None,
    allow_mass_withdrawal: bool = False,
    journal_dir: Path | None = None,
) -> "Moorings":
    from moorings.hosts.oneshot import Moorings

    if journal_dir and not journal_dir.is_dir():
        raise ConfigError(f"--journal-dir {journal_dir} is not a folder.")
    file = chosen_config(context, config)
    moorings = Moorings(
        load_config(file),
        folder=file.parent,
        journal_dir=journal_dir,
        report=report,
        workers=WORKERS,
        allow_mass_withdrawal=allow_mass_withdrawal,
    )
    context.call_on_close(moorings.flush_history)
    return moorings


def on_request_to_stop(handler: Callable[..., object]) -> None:
    """A closed terminal, or a pipeline's polite request to stop, is taken as Ctrl-C is."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        # One that is ignored, as under nohup, stays so.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def exit_by(outcomes: Iterable[Outcome]) -> typer.Exit:
    return typer.Exit(EXIT_TROUBLE if any(outcome.troubled for outcome in outcomes) else 0)


def seconds_in(duration: str, option: str) -> float:
    try:
        return float(TypeAdapter(Seconds).validate_python(duration))
    except ValidationError:
        raise ConfigError(f"{option} {duration!r} is not a duration; write it like 90s, 15m or 1h.") from None
