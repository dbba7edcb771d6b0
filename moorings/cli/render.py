"""Prints outcomes and tables. Results go to stdout, progress to stderr."""

import re
from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from moorings.core.ids import ResourceId
from moorings.engine.outcome import Outcome

_COLOURS = {
    "done": "green",
    "waiting": "yellow",
    "unknown": "yellow",
    "refused": "red",
    "failed": "bold red",
    "found": "red",
}
_WIDTH_WHEN_PIPED = 400
_MOST_IN_A_CELL = 20


def console(stderr: bool = False) -> Console:
    probe = Console(stderr=stderr, highlight=False)
    return probe if probe.is_terminal else Console(stderr=stderr, highlight=False, width=_WIDTH_WHEN_PIPED)


def plain(text: str) -> Text:
    """Tags and names are anyone's to write, so they get neither markup nor control of the terminal."""
    return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in text))


def complain(message: str) -> None:
    for line in message.splitlines():
        console(stderr=True).print(plain(line), soft_wrap=True)


def line_of(outcome: Outcome) -> Text:
    return Text.assemble(
        (f"{outcome.status:<8}", _COLOURS.get(outcome.status, "cyan")),
        (f"{outcome.job:<10}", "dim"),
        plain(outcome.reason),
        (f" [{outcome.code}]" if outcome.code else "", "dim"),
    )


def print_outcomes(outcomes: Iterable[Outcome], when_none: str) -> None:
    lines = {line.plain: line for line in map(line_of, outcomes)}
    out = console()
    for line in lines.values() or [Text(when_none)]:
        out.print(line, soft_wrap=True)


class Progress:
    """Tells of each outcome as it happens, and of a repeated one once."""

    def __init__(self, out: Console | None = None) -> None:
        self._out = out or console(stderr=True)
        self._last: dict[tuple[str, str], str] = {}

    def __call__(self, outcome: Outcome) -> None:
        subject = outcome.job, outcome.resource.lower()
        if self._last.get(subject) != outcome.reason and outcome.code != "swept":
            self._out.print(line_of(outcome), soft_wrap=True)
        self._last[subject] = outcome.reason


def _cell(value: object, with_subscriptions: bool) -> Text:
    match value:
        case ResourceId():
            return plain(value.with_subscription if with_subscriptions else value.short)
        case bool():
            return Text("yes" if value else "no")
        case list() | tuple():
            shown = [_cell(each, with_subscriptions) for each in value[:_MOST_IN_A_CELL]]
            more = [Text(f"and {len(value) - len(shown)} more")] if len(value) > len(shown) else []
            return Text(", ").join([*shown, *more])
    return plain("-" if value is None else str(value))


def _in_words(key: str) -> str:
    return re.sub(r"(?<=[a-z])[A-Z]", lambda capital: f" {capital[0].lower()}", key)


def print_table(title: str, rows: Sequence[Mapping[str, object]], with_subscriptions: bool = False) -> None:
    title = title[:1].upper() + _in_words(title)[1:]
    table = Table(title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in rows[0]:
        table.add_column(_in_words(column), overflow="fold")
    for row in rows:
        table.add_row(*(_cell(row.get(column), with_subscriptions) for column in rows[0]))
    console().print(table)
