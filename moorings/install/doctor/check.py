"""One line of the doctor's report."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from moorings.core.errors import Trouble
from moorings.install.doctor.examination import NotReadable

Status = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class Check:
    area: str
    status: Status
    message: str
    commands: tuple[str, ...]
    """What puts it right, for a shell."""


def _check(status: Status, message: str, *commands: str, area: str = "") -> Check:
    return Check(area, status, message, commands)


ok, warning, problem = partial(_check, "ok"), partial(_check, "warning"), partial(_check, "problem")


def attempt(area: str, checks: Iterator[Check]) -> Iterator[Check]:
    """Puts the checks in `area`, unless they name another. Trouble ends them, and the next area goes on."""
    try:
        for check in checks:
            yield replace(check, area=check.area or area)
    except Trouble as trouble:
        yield (warning if isinstance(trouble, NotReadable) else problem)(str(trouble), area=area)


def faults_or(if_sound: str, faults: Iterator[Check]) -> Iterator[Check]:
    """The faults, or an `ok` with that message if there is none."""
    is_sound = True
    for fault in faults:
        is_sound = False
        yield fault
    if is_sound:
        yield ok(if_sound)
