"""The timers, the workers and the metrics."""

from moorings import ResourceId
from moorings.engine.engine import Engine
from moorings.engine.messages import Request
from moorings_sandbox.messages import Response
from tests.service.running import Gate, eventually
from tests.service.test_events import TAGS
from tests.service.test_stopping import NICS, moving_vm


def test_the_sweep_finds_what_raised_no_event(world, start):
    service = start(TAGS, intervals={"sweep": 0.2})
    vm = world.vm("web-1")
    eventually(lambda: world.tags(vm) == {"team": "a"})
    service.wait_for("swept", times=2)


def test_a_vm_is_started_while_bulk_work_has_every_thread(world, start):
    service = start(f'{NICS}\ntags: {{rules: [{{match: {{name: "web-*"}}, set: {{team: a}}}}]}}')
    vm, deallocation = moving_vm(world, service, "db-1/deallocate")
    tagging = Gate(world, "/tags/")
    for n in range(12):
        world.vm(f"web-{n}")
    service.deliver()
    eventually(lambda: tagging.held >= 7)
    deallocation.open()
    eventually(lambda: tagging.held == 8)
    eventually(lambda: world.calls_on(vm) == ["deallocate", "update", "start"])
    assert service.metrics()['moorings_queue_depth{queue="work"}'] >= 4
    tagging.open()


def test_the_alarm_sounds_while_the_move_s_own_thread_hangs(world, start):
    service = start(NICS, intervals={"outages": 0.1})
    _, gate = moving_vm(world, service, "db-1/start")
    world.clock.sleep(700)
    service.wait_for("vm-left-stopped")
    eventually(lambda: service.metrics()["moorings_vm_stopped_seconds"] >= 700)
    assert service.metrics()["moorings_address_down_seconds"] == 0
    gate.open()


def test_metrics_count_outcomes_and_requests_and_name_no_resource(world, start):
    service = start(TAGS)
    throttled = Response.error(429, "TooManyRequests", "Later.")
    throttled.headers["Retry-After"] = "1"
    world.once(lambda request: request.method == "PATCH", lambda *_: throttled)
    for n in range(3):
        world.vm(f"web-{n}")
    service.deliver()
    eventually(lambda: sum(each.status == "done" for each in service.outcomes) == 3)
    service.stop(), service.result()

    metrics = service.metrics()
    assert metrics['moorings_outcomes_total{code="",job="tags",status="done"}'] == 3
    assert metrics['moorings_arm_requests_total{method="PATCH",status="429"}'] == 1
    assert metrics["moorings_arm_throttled_total"] == 1
    counted = sum(value for name, value in metrics.items() if name.startswith("moorings_arm_requests_total"))
    assert counted == len(world.requests()) + 1
    assert "web-" not in str(metrics) and "moorings_node_watch_connected" not in metrics


def test_the_sweep_s_age_starts_again_only_when_one_reaches_its_end(world, start):
    service = start(TAGS)
    world.intercept = lambda *_: Response.error(403, "AuthorizationFailed", "No.")
    before = service.metrics()["moorings_sweep_age_seconds"]
    service.configure(f"{TAGS}\n# changed")
    service.wait_for("request-rejected")
    assert service.metrics()["moorings_sweep_age_seconds"] > before
    assert service.http.get("/healthz").status_code == 200

    world.intercept = None
    world.clock.sleep(1000)
    assert service.metrics()["moorings_sweep_age_seconds"] >= 1000
    service.configure(TAGS)
    eventually(lambda: service.metrics()["moorings_sweep_age_seconds"] < 1000)


def test_work_that_raises_is_tried_five_times_and_then_reported(world, start, monkeypatch):
    service, tries = start(TAGS), []

    def work(_engine, message):
        tries.append(message)
        raise RuntimeError("a bug")

    monkeypatch.setattr(Engine, "work", work)
    service.service.controller.add(request := Request(resource=ResourceId(world.vnet), jobs=("tags",)))
    eventually(lambda: world.clock.sleep(10) or tries.count(request) == 5)
    service.wait_for("poison-message")
    assert service.metrics()['moorings_queue_depth{queue="work"}'] == 0 and tries.count(request) == 5
