"""What /healthz notices, and what keeps the workers free."""

from threading import Event

import pytest

from moorings.core.errors import Rejected
from moorings.engine.engine import Engine
from moorings.engine.messages import Request, Sweep
from moorings.journal.sqlite import SqliteStore
from moorings.kubernetes.watch import NodeWatch
from tests.service.running import PATIENCE, eventually

TAGS = "tags: {rules: [{match: {}, set: {team: a}}]}"

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")


def health(service):
    reply = service.http.get("/healthz")
    return reply.status_code, reply.text.strip()


def test_a_dead_worker_is_noticed(world, start, monkeypatch):
    service, work = start(TAGS), Engine.work
    assert health(service) == (200, "ok")

    def exit_on_a_request(engine, message):
        if isinstance(message, Request):
            raise SystemExit
        work(engine, message)

    monkeypatch.setattr(Engine, "work", exit_on_a_request)
    world.vm("web-1")
    service.deliver()
    eventually(lambda: health(service) == (503, "A thread has ended: work."))


def test_a_dead_watch_is_noticed_and_the_service_still_stops_cleanly(start, monkeypatch):
    async def end(_):
        pass

    service = start(TAGS)
    monkeypatch.setattr(NodeWatch, "run", end)
    service.configure("tags: {nodes: {labels: [team]}}")
    eventually(lambda: health(service) == (503, "A thread has ended: node-watch."))
    service.stop()
    assert service.result() is True


def test_no_sweep_begins_while_a_later_part_of_the_last_one_runs(start, monkeypatch):
    service, work, ended = start(TAGS), Engine.work, Event()
    controller = service.service.controller
    seen = []

    def slow_continuation(engine, message):
        seen.append(message)
        assert not message.after or ended.wait(PATIENCE)
        work(engine, message)

    monkeypatch.setattr(Engine, "work", slow_continuation)
    controller.add(continuation := Sweep(after=("tags", "x")))
    controller._queue_sweep()
    eventually(lambda: seen)
    controller._queue_sweep()
    assert service.metrics()['moorings_queue_depth{queue="work"}'] == 0 and seen == [continuation]

    ended.set()
    eventually(lambda: controller._queue_sweep() or Sweep() in seen)


@pytest.mark.parametrize("method", ["get", "swap"])
def test_it_is_not_ready_while_its_journal_cannot_be_used(start, monkeypatch, method):
    def fail(*_):
        raise Rejected("The journal cannot be used: database or disk is full")

    service = start(TAGS)
    eventually(lambda: service.http.get("/readyz").status_code == 200)
    monkeypatch.setattr(SqliteStore, method, fail)
    eventually(lambda: "cannot be used" in service.http.get("/readyz").text)
    assert (service.http.get("/readyz").status_code, health(service)) == (503, (200, "ok"))
    monkeypatch.undo()
    eventually(lambda: service.http.get("/readyz").status_code == 200)
