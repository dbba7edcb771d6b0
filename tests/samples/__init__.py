"""Event shapes written from Event Grid's published schemas; not captured from Azure."""

from pathlib import Path

from moorings.engine.events import split_batch

EVENTS = Path(__file__).parent / "events"


def events(name):
    return split_batch((EVENTS / f"{name}.json").read_bytes(), name)
