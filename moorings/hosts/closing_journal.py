"""Keeps a command or a service that is stopping from opening a move."""

from threading import Event

from moorings.core.errors import Busy
from moorings.engine.outages import Outage
from moorings.journal import Change, Journal, Put
from moorings.journal.journal import E


class ClosingJournal(Journal):
    """The same journal, which takes no new move once `closing` is set.

    A reconcile may read for a minute before it decides on a move, so it is not enough to start no more of
    them. Every job records a move before it takes anything down, so this is the last moment to refuse one.
    """

    def __init__(self, journal: Journal, closing: Event) -> None:
        vars(self).update(vars(journal))
        self._closing = closing

    def commit(self, *changes: Change) -> None:
        self._refuse_a_new_move(*changes)
        super().commit(*changes)

    def save(self, entry: E, *also: Change) -> E:
        self._refuse_a_new_move(Put(entry), *also)
        return super().save(entry, *also)

    def _refuse_a_new_move(self, *changes: Change) -> None:
        for entry in (each.entry for each in changes if isinstance(each, Put) and self._closing.is_set()):
            # A new move for something that is down already only brings it back.
            if isinstance(entry, Outage) and entry.version is None and entry.down_since is None:
                raise Busy(
                    f"Moorings is finishing its open moves, and begins none for {entry.subject.short}."
                )
