"""The journal: a small compare-and-swap store for work in progress."""

from moorings.journal.journal import Change, Drop, Entry, Journal, Put
from moorings.journal.store import MOST_CHANGES, ordered_key

__all__ = ["MOST_CHANGES", "Change", "Drop", "Entry", "Journal", "Put", "ordered_key"]
