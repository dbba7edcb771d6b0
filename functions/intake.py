"""Event Grid calls this once for each event."""

import azure.functions as func

from functions import hosted
from moorings.engine.events import hint

blueprint = func.Blueprint()


@blueprint.event_grid_trigger(arg_name="event")
def intake(event: func.EventGridEvent) -> None:
    # The binding takes one annotation, and passes whichever schema arrived.
    event_type = event.type if isinstance(event, func.CloudEvent) else event.event_type
    hosted.admit(hint(event.id, event_type, event.subject, event.get_json()))
