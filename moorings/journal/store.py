"""What the journal and the history are kept in: rows that change only if nobody else has changed them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

MOST_CHANGES = 100
"""How many rows one swap may have: the limit of a transaction in Table storage."""


class Row(NamedTuple):
    kind: str
    key: str
    body: str | None
    """None deletes the row."""
    version: str | None


class Store(Protocol):
    def get(self, kind: str, key: str) -> Row | None: ...

    def scan(self, kind: str) -> Iterable[Row]: ...

    def first(self, kind: str, prefix: str, count: int) -> Iterable[Row]:
        """The rows with the lowest keys of those that start with `prefix`. For keys made by `ordered_key`."""

    def swap(self, rows: Sequence[Row]) -> list[str | None]:
        """Writes all rows and returns their new versions, or writes none and raises `Conflict`."""


@runtime_checkable
class KeepsHistory(Protocol):
    def for_history(self) -> Store:
        """A store beside this one, so that no read or write of the journal ever meets the history."""


def ordered_key(*parts: str) -> str:
    """Builds a key by which every store can sort. A part may have only letters, digits and underscores."""
    return "-".join(parts) + "-"
