"""An app for testing the host: it queues each event's subject, and fails on the subject `bad`."""

import logging
import os

import azure.functions as func
from azure.storage.queue import QueueClient

app = func.FunctionApp()
log = logging.getLogger("relay")


@app.event_grid_trigger("event")
def intake(event: func.EventGridEvent) -> None:
    queue = QueueClient.from_connection_string(os.environ["AzureWebJobsStorage"], "work")  # noqa: SIM112
    queue.send_message(event.subject, visibility_timeout=event.get_json()["delay"])


@app.queue_trigger("message", queue_name="work", connection="AzureWebJobsStorage")
def work(message: func.QueueMessage) -> None:
    log.info("%s, try %d", message.get_body().decode(), message.dequeue_count)
    if message.get_body() == b"bad":
        raise ValueError("a bad message")


@app.queue_trigger("message", queue_name="work-poison", connection="AzureWebJobsStorage")
def poison(message: func.QueueMessage) -> None:
    log.error("gave up on %s", message.get_body().decode())


@app.timer_trigger("timer", schedule="0 0 * * * *")
def sweep(timer: func.TimerRequest) -> None:
    print("printing does not disturb the host")
    log.info("past due: %s", timer.past_due)
