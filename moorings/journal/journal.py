"""Typed entries over a store of versioned rows."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar, cast

from pydantic import TypeAdapter


@dataclass(frozen=True, kw_only=True)
class Entry:
    """Stored as JSON. A field added in a later release needs a default, so that old entries still open."""

    kind: ClassVar[str]
    version: str | None = field(default=None, compare=False)
    """What the store held when this was read; None for an entry that is not stored yet."""

    @property
    def key(self) -> str:
        raise NotImplementedError


E = TypeVar("E", bound=Entry)


@dataclass(frozen=True)
class Put:
    entry: Entry


@dataclass(frozen=True)
class Drop:
    entry: Entry


Change = Put | Drop


class Row(NamedTuple):
    kind: str
    key: str
    body: str | None
    """None deletes the row."""
    version: str | None


class Store(Protocol):
    def get(self, kind: str, key: str) -> Row | None: ...

    def scan(self, kind: str) -> Iterable[Row]: ...

    def swap(self, rows: Sequence[Row]) -> list[str | None]:
        """Writes all rows and returns their new versions, or writes none and raises `Conflict`."""


@cache
def _codec(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _decode(kind: type[E], row: Row) -> E:
    entry: E = _codec(cast(Hashable, kind)).validate_json(row.body or "")
    return replace(entry, version=row.version)


def _encode(change: Change) -> Row:
    entry = change.entry
    body = _codec(cast(Hashable, type(entry))).dump_json(entry, exclude={"version"}).decode()
    return Row(entry.kind, entry.key, body if isinstance(change, Put) else None, entry.version)


class Journal:
    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, kind: type[E], key: str) -> E | None:
        row = self._store.get(kind.kind, key)
        return _decode(kind, row) if row else None

    def scan(self, kind: type[E]) -> list[E]:
        return [_decode(kind, row) for row in self._store.scan(kind.kind)]

    def commit(self, *changes: Change) -> None:
        """All or nothing. Raises `Conflict` if any entry changed since it was read."""
        if changes:
            self._store.swap([_encode(change) for change in changes])

    def save(self, entry: E, *also: Change) -> E:
        """Commits `entry` and returns it as stored, ready to be changed again."""
        versions = self._store.swap([_encode(change) for change in (Put(entry), *also)])
        return replace(entry, version=versions[0])
