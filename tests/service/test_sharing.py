"""With `state`, replicas and the app share the queues and the journal."""

import pytest

from moorings.hosts import storage as clients
from tests.harness import ROOT, FunctionsHost
from tests.service.running import Gate, InProcess, eventually
from tests.service.test_events import TAGS
from tests.service.test_stopping import NICS, moving_vm

STATE = "\nstate: account"


@pytest.fixture(autouse=True)
def storage(azurite, monkeypatch):
    monkeypatch.setenv("AzureWebJobsStorage", azurite.connection_string)


def backlog(azurite, name):
    return azurite.queues.get_queue_client(name).get_queue_properties().approximate_message_count


def test_two_replicas_that_hear_the_same_events_move_a_vm_once(world, start, azurite):
    replicas = [start(NICS + STATE), start(NICS + STATE)]
    world.nic("db")
    vm = world.vm("db-1", {"moorings-nic": "db"})
    events = world.cloud.take_events()
    for replica in replicas:
        assert replica.http.post("/events", json=events).status_code == 200
    eventually(lambda: any("db-1 has NIC" in each.reason for one in replicas for each in one.outcomes))
    assert (world.calls_on(vm), world.power(vm)) == (["deallocate", "update", "start"], "running")
    assert not (world.folder / ".moorings").exists()


def test_a_replica_that_runs_out_of_time_hands_its_move_to_another(world, start):
    first = start(NICS + STATE, timeout=0)
    vm, gate = moving_vm(world, first, "db-1/deallocate")
    first.stop()
    assert first.result() is True
    gate.open()
    second = start(NICS + STATE)
    eventually(lambda: any("db-1 has NIC" in each.reason for each in second.outcomes))
    assert world.calls_on(vm) == ["deallocate", "update", "start"]


def test_a_lone_replica_finishes_its_move_before_it_stops(world, start):
    service = start(NICS + STATE)
    vm, gate = moving_vm(world, service, "db-1/deallocate")
    service.begin_to_stop()
    gate.open()
    assert service.result() is True
    assert (world.nics(vm), world.power(vm)) == (["db"], "running")


def test_the_app_and_the_service_work_off_each_other_s_messages(live, azurite):
    service, gate = InProcess(live, TAGS + STATE), Gate(live, "/tags/")
    try:
        with FunctionsHost(
            ROOT, live.server.env | {"MOORINGS_CONFIG": str(live.config_file)}, azurite
        ) as app:
            vms = [live.vm(f"web-{n}") for n in range(9)]
            events = [each for each in live.cloud.take_events() if "virtualMachines" in each["subject"]]
            for event in events[:8]:
                app.deliver(event)
            eventually(lambda: gate.held == 8)
            assert service.http.post("/events", json=events[8:]).status_code == 200
            service.begin_to_stop()
            gate.open()
            assert service.result() is True
            assert [bool(live.tags(vm)) for vm in vms] == [True] * 8 + [False]
            app.drain()
            assert live.tags(vms[8]) == {"team": "a"}
    finally:
        service.abandon()


def test_a_message_that_cannot_be_read_is_delivered_five_times_and_then_reported(start, azurite, caplog):
    azurite.queues.create_queue("moorings-work").send_message("not Base64")
    service = start(TAGS + STATE)

    def is_reported():
        azurite.advance(1)
        return service.count("poison-message")

    eventually(is_reported)
    eventually(lambda: backlog(azurite, "moorings-work") == 0)
    assert caplog.text.count("cannot be read: 'not Base64'") == 5


def test_a_dry_run_takes_no_message_from_those_who_write(world, start, azurite):
    queue = azurite.queues.create_queue("moorings-work")
    queue.send_message("someone else's")
    service = start(f"{TAGS}{STATE}\ndryRun: true")
    world.vm("web-1")
    service.deliver()
    eventually(lambda: any(each.status == "planned" for each in service.outcomes))
    assert [(each.content, each.dequeue_count) for each in queue.peek_messages(5)] == [("someone else's", 0)]
    assert world.writes() == []


def test_the_queues_are_in_the_journal_s_account_if_the_environment_names_another(world, monkeypatch):
    monkeypatch.delenv("AzureWebJobsStorage")
    monkeypatch.setenv(clients.ACCOUNT_SETTING, "other")
    queues = clients.StorageQueues(world.configure(TAGS).connection, "account")
    assert queues.client(False).account_name == "other"
