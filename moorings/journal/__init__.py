"""The journal: a small compare-and-swap store for work in progress."""

from moorings.journal.journal import Change, Drop, Entry, Journal, Put

__all__ = ["Change", "Drop", "Entry", "Journal", "Put"]
