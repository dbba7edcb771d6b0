"""A request to stop begins nothing new, and leaves no VM stopped."""

from queue import SimpleQueue
from threading import Event

import pytest

from moorings import ResourceId
from moorings.engine.messages import Request
from moorings.hosts.service.controller import Controller
from moorings.hosts.service.service import Service
from moorings_sandbox import SandboxCredential, SandboxTransport
from tests.addresses.builders import IP, LICENCE, candidate, found, nic_of, untag
from tests.service.running import NEVER, PATIENCE, QUICK, Gate, eventually
from tests.world import SUBSCRIPTION

NICS = "nics: {settle: 0s, offer: all}"


def moving_vm(world, service, held_at):
    gate = Gate(world, held_at)
    world.nic("db")
    vm = world.vm("db-1", {"moorings-nic": "db"})
    service.deliver()
    gate.wait()
    return vm, gate


def holder_and_standby(world):
    holder = candidate(world, "old")
    world.configure(LICENCE).sync()
    return holder, candidate(world, "new")


def test_the_open_move_is_finished_and_no_other_begins(world, start):
    service = start(NICS)
    vm, gate = moving_vm(world, service, "db-1/deallocate")
    service.begin_to_stop()
    world.nic("cache")
    other = world.vm("cache-1", {"moorings-nic": "cache"})
    assert service.http.post("/events", json=world.cloud.take_events()).status_code == 503
    # As is left over when a move ends while a check of open moves queues it again.
    service.service.controller.add(Request(resource=ResourceId(other), jobs=("nics",), urgent=True))
    assert service.http.get("/healthz").status_code == 200
    gate.open()

    assert service.result() is True
    assert (world.nics(vm), world.power(vm)) == (["db"], "running")
    assert world.calls_on(other) == []


def test_work_that_waits_is_not_begun(world, start):
    service, gate = start("tags: {rules: [{match: {}, set: {team: a}}]}"), Gate(world, "/tags/")
    vms = [world.vm(f"web-{n}") for n in range(12)]
    service.deliver()
    eventually(lambda: gate.held == 8)
    service.begin_to_stop()
    gate.open()
    assert service.result() is True
    assert sum(bool(world.tags(vm)) for vm in vms) == 8


def test_a_move_that_outlasts_the_timeout_is_named_and_the_next_start_finishes_it(world, start, caplog):
    service = start(NICS, timeout=0)
    world.cloud.fail_next("start", world.id_of("Compute/virtualMachines", "db-1"), "AllocationFailed")
    vm, gate = moving_vm(world, service, "db-1/start")
    eventually(lambda: service.metrics()["moorings_vm_stopped_seconds"] > 0)
    service.stop()
    assert service.result() is False
    assert "A move is still open for prod/db-1, and its VM may be stopped" in caplog.text
    gate.open()

    successor = start(NICS)
    eventually(lambda: world.clock.sleep(1) or world.power(vm) == "running")
    assert world.nics(vm) == ["db"]
    eventually(lambda: successor.metrics()["moorings_vm_stopped_seconds"] == 0)


def test_an_address_that_is_between_two_nics_reaches_the_second(world, start):
    old, new = holder_and_standby(world)
    service, gate = start(LICENCE), Gate(world, nic_of(world, new).rpartition("/")[2])
    untag(world, old)
    service.deliver()
    gate.wait()
    eventually(lambda: service.metrics()["moorings_address_down_seconds"] > 0)
    service.begin_to_stop()
    gate.open()
    assert service.result() is True
    assert found(world, IP)[0]["id"] == nic_of(world, new)


@pytest.mark.parametrize("job", ["nics", "addresses"])
def test_a_reconcile_that_is_still_reading_at_the_signal_opens_no_move(world, start, job):
    if job == "addresses":
        old, _ = holder_and_standby(world)
    service = start(NICS if job == "nics" else LICENCE)
    gate = Gate(world, "/virtualMachines" if job == "nics" else "/moorings-licence", reads=True)
    if job == "addresses":
        untag(world, old)
    else:
        world.nic("db")
        old = world.vm("db-1", {"moorings-nic": "db"})
    before = world.nics(old), world.properties(nic_of(world, old))["ipConfigurations"]
    service.deliver()
    gate.wait()
    service.begin_to_stop()
    gate.open()

    assert service.result() is True
    assert (world.nics(old), world.properties(nic_of(world, old))["ipConfigurations"]) == before
    assert world.calls_on(old) == []
    assert any("begins none" in each.reason for each in service.outcomes)


def test_a_signal_during_the_start_is_obeyed_before_the_first_sweep(world):
    world.vm("web-1")
    (file := world.folder / "moorings.yaml").write_text(f"scope: [{SUBSCRIPTION}]\n{NICS}")
    service = Service(
        file,
        report=[].append,
        stop_requests=(stop_requests := SimpleQueue()),
        intervals=QUICK,
        credential=SandboxCredential(world.cloud),
        transport=SandboxTransport(world.cloud),
    )
    since = len(world.cloud.log)
    stop_requests.put(None)
    assert service.run(PATIENCE) is True
    assert world.requests(since) == []


def test_a_move_that_no_gauge_has_seen_yet_is_named_too(world, start, caplog, monkeypatch):
    monkeypatch.setattr(Controller, "_close_if_finished", lambda _: None)
    service = start(NICS, timeout=0, intervals={"gauges": NEVER})
    _, gate = moving_vm(world, service, "db-1/deallocate")
    service.stop()
    assert service.result() is False
    assert "A move is still open for prod/db-1" in caplog.text
    gate.open()


def test_a_command_s_reconcile_that_is_still_reading_at_ctrl_c_opens_no_move(world):
    is_reading, is_interrupted = Event(), Event()

    def intercept(request, send):
        if "/virtualMachines/db-1" in request.url:
            is_reading.set()
            assert is_interrupted.wait(PATIENCE)
        elif "/virtualMachines/web-1" in request.url:
            assert is_reading.wait(PATIENCE)
            raise KeyboardInterrupt
        return send(request)

    def listen(outcome):
        if outcome.code == "interrupted":
            is_interrupted.set()

    world.nic("db")
    vm, other = world.vm("db-1", {"moorings-nic": "db"}), world.vm("web-1")
    world.configure(NICS, workers=2, report=listen)
    world.intercept = intercept
    with pytest.raises(KeyboardInterrupt):
        world.sync(vm, other)
    assert world.calls_on(vm) == []

    world.sync(vm)
    assert (world.nics(vm), world.power(vm)) == (["db"], "running")
