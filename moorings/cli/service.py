"""`moorings run`."""

import gc
import os
from pathlib import Path
from queue import SimpleQueue
from typing import Annotated

import typer

from moorings.cli.options import EXIT_TROUBLE, ConfigOption, chosen_config, on_request_to_stop


def run(
    context: typer.Context,
    config: ConfigOption = None,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where to serve /events, /healthz, /readyz and /metrics.")
    ] = "127.0.0.1:8080",
    events_queue: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="MOORINGS_EVENTS_QUEUE",
            help="Take events from this Storage Queue, which Event Grid fills.",
        ),
    ] = None,
    journal_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder of the local journal. Default: .moorings beside the configuration.",
        ),
    ] = None,
    shutdown_timeout: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long open moves may take after SIGTERM.")
    ] = 270,
) -> None:
    """Run as a service: take events, watch nodes and sweep, until stopped.

    Each outcome is logged as a line, which is JSON unless it goes to a terminal. A changed configuration
    is taken up without a restart. Off loopback, /events is served only if MOORINGS_EVENTS_KEY holds a key.

    Example: moorings run --listen 127.0.0.1:8080
    """
    # This kind of queue is safe in a signal handler.
    stop_requests: SimpleQueue[None] = SimpleQueue()
    # Before the slow imports: the first process of a container hears no signal that it has no handler for.
    on_request_to_stop(lambda *_: stop_requests.put(None))

    from moorings.cli.service_log import ServiceLog
    from moorings.hosts.service.listener import Listener
    from moorings.hosts.service.service import Service
    from moorings.hosts.service.threads import log
    from moorings.hosts.service.web import KEY_SETTING, Web

    # The other commands put off collecting garbage, which a process that never ends cannot afford.
    gc.set_threshold(10_000, 5, 5)
    lines, listener = ServiceLog(), Listener(listen)
    with lines.installed():
        service = Service(
            chosen_config(context, config),
            report=lines.outcome,
            journal_dir=journal_dir,
            events_queue=events_queue,
            stop_requests=stop_requests,
        )
        # A Secret that was made from a file usually ends in a newline.
        web = Web(service, os.environ.get(KEY_SETTING, "").strip(), listener.is_loopback)
        with listener.serving(web):
            log.info("Listening on %s.", listener.url)
            if not web.takes_events:
                log.info(
                    "/events is not served, because this is not loopback and %s is not set.", KEY_SETTING
                )
            left_nothing_open = service.run(shutdown_timeout)
    raise typer.Exit(0 if left_nothing_open else EXIT_TROUBLE)
