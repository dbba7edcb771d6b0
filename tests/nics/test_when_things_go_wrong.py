import pytest

from moorings.jobs.nics import commands
from moorings.jobs.nics.entries import OpenAsk
from moorings.jobs.nics.move.entries import Move
from moorings.journal import Drop
from moorings_sandbox import Response
from tests.world import Killed, codes, is_write, reason

ASK = {"moorings-nic": "db"}


def is_deallocate(request):
    return "/deallocate" in request.url


def after(action):
    def then(request, send):
        response = send(request)
        action()
        return response

    return then


def die(request=None, send=None):
    raise Killed


def stop_in_mid_move(world):
    world.once(is_deallocate, after(die))
    with pytest.raises(Killed):
        world.sync()
    world.restart()


def nothing_is_open(world):
    tables = world.moorings.inventory()
    return not tables["moves"] and not any(row["claimedFor"] for row in tables["nics"])


@pytest.mark.parametrize("sent", [True, False], ids=["after", "before"])
@pytest.mark.parametrize("write", range(5), ids=["create", "pin", "deallocate", "swap", "start"])
def test_move_killed_at_any_write_is_finished_by_the_next_sweep(world, write, sent):
    world.configure("nics: {settle: 0s, create: true}")
    vm = world.vm("db-1", ASK)
    world.once(
        lambda request: is_write(request) and len(world.writes()) == write, after(die) if sent else die
    )
    with pytest.raises(Killed):
        world.sync()

    world.restart()
    world.clock.sleep(300)
    world.sync()
    assert (world.nics(vm), world.power(vm)) == (["db"], "running")
    assert world.calls_on(vm) == ["deallocate", "update", "start"]
    assert nothing_is_open(world)


@pytest.mark.parametrize("keeps_the_new_model", [False, True])
def test_failed_update_starts_the_vm_on_its_old_nic_and_does_not_try_again(world, db, keeps_the_new_model):
    vm = world.vm("db-1", ASK)
    world.cloud.fail_next("update", vm, "NetworkingInternalOperationError", keep=keeps_the_new_model)
    assert "NetworkingInternalOperationError" in reason(world.deliver(), "move-failed")
    assert (world.nics(vm), world.power(vm)) == (["db-1-nic"], "running")

    assert world.writes_during(world.sync) == []
    assert codes(world.sync()) == {"move-failed-before"}


@pytest.mark.parametrize("heard", [True, False], ids=["heard", "unheard"])
def test_failed_deallocation_is_reported_and_not_tried_again_when_the_vm_recovers(world, db, heard):
    vm = world.vm("db-1", ASK)
    world.cloud.fail_next("deallocate", vm)
    if not heard:
        stop_in_mid_move(world)
    assert "move-failed" in codes(world.sync())

    world.operator.start(vm)
    assert world.properties(vm)["provisioningState"] == "Succeeded"
    assert codes(world.sync()) == {"move-failed-before"}
    assert (world.calls_on(vm).count("deallocate"), world.power(vm)) == (1, "running")


def test_failed_move_is_tried_again_when_something_changes(world, db):
    vm = world.vm("db-1", ASK)
    world.once(lambda request: request.method == "PATCH", lambda *_: Response.error(400, "BadRequest"))
    assert "move-failed" in codes(world.sync())
    world.operator.delete(db)
    world.nic("db", ip="10.0.1.100")
    world.sync()
    assert (world.nics(vm), world.power(vm)) == (["db"], "running")


def test_three_failures_in_a_row_halt_the_fleet_until_an_operator_resumes(world):
    world.configure("nics: {settle: 0s, create: true, maxMoves: 1}")
    vms = [world.vm(f"db-{n}", {"moorings-nic": f"stable-{n}"}) for n in range(5)]
    world.cloud.fail_next("Microsoft.Compute/virtualMachines/write", times=3)
    world.sync()
    assert sum("deallocate" in world.calls_on(vm) for vm in vms) == 3
    assert "halted" in codes(world.sync())
    assert world.moorings.inventory()["halt"]

    commands.resume(world.moorings.engine.runtime)
    world.sync()
    assert [(world.nics(vm), world.power(vm)) for vm in vms] == [
        ([f"stable-{n}"], "running") for n in range(5)
    ]


def test_success_between_failures_keeps_the_fleet_going(world):
    world.configure("nics: {settle: 0s, create: true}")
    for n, fails in enumerate([True, True, False, True, False]):
        vm = world.vm(f"db-{n}", {"moorings-nic": f"stable-{n}"})
        if fails:
            world.cloud.fail_next("update", vm)
        world.sync(vm)
    assert world.nics(vm) == ["stable-4"]


def test_start_without_capacity_is_reported_and_retried_until_the_vm_runs(world, db):
    vm = world.vm("db-1", ASK)
    world.cloud.fail_next("start", vm, "AllocationFailed", times=6)
    outcomes = world.sync()
    assert "AllocationFailed" in reason(outcomes, "start-failed")
    assert world.power(vm) == "deallocated"

    while world.moorings.inventory()["moves"]:
        outcomes += world.sync()
    assert "vm-left-stopped" in codes(outcomes)
    assert (world.nics(vm), world.power(vm)) == (["db"], "running")


def test_agent_that_does_not_come_back_is_reported(world, db):
    vm = world.vm("db-1", ASK)
    world.cloud.break_agent_at_next_start(vm)
    assert codes(world.sync()) == {"agent-not-ready"}
    assert nothing_is_open(world)


def lose_sight_of(world, vm):
    denied = Response.error(403, "AuthorizationFailed")
    world.intercept = lambda request, send: denied if f"{vm}?" in request.url else send(request)


@pytest.mark.parametrize("when", ["before its stop", "after its start"])
def test_move_that_owes_no_start_frees_its_slot_if_its_vm_can_no_longer_be_read(world, db, when):
    world.configure("nics: {settle: 0s, create: true, maxMoves: 1}")
    vm = world.vm("db-1", ASK)
    world.cloud.break_agent_at_next_start(vm)
    journal = world.moorings.engine.runtime.journal

    def has_come(_):
        return any(when == "before its stop" or move.running_since for move in journal.scan(Move))

    world.once(has_come, die)
    with pytest.raises(Killed):
        world.sync()
    world.restart()
    lose_sight_of(world, vm)
    other = world.vm("db-2", {"moorings-nic": "other"})
    world.clock.sleep(960)
    world.sync()
    assert journal.scan(Move) == []
    assert world.nics(other) == ["other"]
    assert world.power(vm) == "running"


def test_move_that_owes_a_start_stays_open_while_its_vm_cannot_be_read(world, db):
    vm = world.vm("db-1", ASK)
    stop_in_mid_move(world)
    lose_sight_of(world, vm)
    world.clock.sleep(3600)
    assert "vm-left-stopped" in codes(world.sync())
    world.intercept = None
    world.sync()
    assert (world.nics(vm), world.power(vm)) == (["db"], "running")


def test_new_vm_still_moves_after_its_nic_could_not_be_created_for_hours(world):
    world.configure("nics: {settle: 0s, create: true}")
    vm = world.vm("db-1", {"moorings-nic": "made"})
    world.intercept = lambda request, send: (
        Response.error(403, "AuthorizationFailed") if is_write(request) else send(request)
    )
    assert codes(world.sync()) == {"request-rejected"}
    world.intercept = None
    world.clock.sleep(7200)
    assert codes(world.sync()) == set()
    assert world.nics(vm) == ["made"]


def test_agent_that_was_never_ready_is_no_failure(world, db):
    vm = world.vm("db-1", ASK)
    world.cloud.set_agent(vm, ready=False)
    world.cloud.break_agent_at_next_start(vm)
    assert codes(world.sync()) == set()
    assert world.nics(vm) == ["db"]


def test_tags_erased_in_mid_move_release_the_claim_and_the_vm_runs_again(world, db):
    vm = world.vm("db-1", ASK)
    world.once(is_deallocate, after(lambda: world.operator.tag(vm, {}, replace=True)))
    world.sync()
    assert (world.nics(vm), world.power(vm)) == (["db-1-nic"], "running")
    assert nothing_is_open(world)


def test_job_turned_off_in_mid_move_still_starts_the_vm(world, db):
    vm = world.vm("db-1", ASK)
    stop_in_mid_move(world)
    world.configure("").sync()
    assert world.power(vm) == "running"


def test_vm_deleted_in_mid_move_frees_the_nic_for_the_next(world, db):
    first = world.vm("db-1", ASK)
    stop_in_mid_move(world)
    second = world.vm("db-2", ASK)
    world.clock.sleep(1800)
    assert codes(world.sync(second), "waiting") == {"nic-claimed"}

    world.operator.delete(first)
    world.sync(first)
    assert (world.nics(second), world.power(second)) == (["db"], "running")


def test_nic_taken_by_an_outsider_in_mid_move_leaves_the_vm_running_on_its_own(world, db):
    vm = world.vm("db-1", ASK)
    world.once(is_deallocate, after(lambda: world.vm("outsider", nics=[db])))
    world.sync()
    assert (world.nics(vm), world.power(vm)) == (["db-1-nic"], "running")


def test_nic_that_is_withdrawn_in_mid_move_is_not_attached(world, db):
    vm = world.vm("db-1", ASK)
    world.once(is_deallocate, after(lambda: world.operator.tag(db, {"moorings-ignore": "true"})))
    assert codes(world.sync()) == {"nic-unusable"}
    assert (world.nics(vm), world.power(vm)) == (["db-1-nic"], "running")


def test_worker_that_stalls_before_its_call_sends_nothing_past_the_lease(world, db):
    vm = world.vm("db-1", ASK)
    credential, stalls = world.moorings.connection.credential, []
    get_token = credential.get_token

    def stall(*scopes, **options):
        if stalls and stalls.pop():
            world.clock.sleep(60)
            world.another_worker().sync()
        return get_token(*scopes, **options)

    def expire_the_token(request, send):
        stalls.append(True)
        world.cloud.expire_tokens()
        return send(request)

    credential.get_token = stall
    world.once(is_deallocate, expire_the_token)
    world.sync()
    assert world.calls_on(vm) == ["deallocate", "update", "start"]
    assert world.power(vm) == "running"


@pytest.mark.parametrize("then", [lambda: None, die], ids=["survives", "dies"])
def test_stalled_workers_late_deallocate_is_noticed_and_undone(world, db, then):
    vm = world.vm("db-1", ASK)

    def stall_on_the_wire(request, send):
        world.clock.sleep(60)
        world.another_worker().sync()
        assert (world.nics(vm), world.power(vm)) == (["db"], "running")
        return after(then)(request, send)

    world.once(is_deallocate, stall_on_the_wire)
    try:
        world.sync()
    except Killed:
        world.another_worker().sync()
    assert world.calls_on(vm) == ["deallocate", "update", "start", "deallocate", "start"]
    assert world.power(vm) == "running"


def test_vm_that_its_owner_stops_after_a_clean_move_stays_stopped(world, db):
    vm = world.vm("db-1", ASK)
    world.sync()
    world.operator.deallocate(vm)
    world.sync()
    assert world.power(vm) == "deallocated"


@pytest.mark.parametrize("status", [409, 412, 429, 500])
@pytest.mark.parametrize("write", range(3), ids=["deallocate", "swap", "start"])
def test_call_that_azure_turns_away_is_made_again(world, db, write, status):
    vm = world.vm("db-1", ASK)
    world.once(
        lambda request: is_write(request) and len(world.writes()) == write,
        lambda *_: Response.error(status, "Later"),
    )
    assert codes(world.sync()) == set()
    assert world.calls_on(vm) == ["deallocate", "update", "start"]


def test_move_is_finished_without_the_right_to_follow_its_operations(world, db):
    vm = world.vm("db-1", ASK)
    denied = Response.error(403, "AuthorizationFailed")
    world.intercept = lambda request, send: denied if "/operations/" in request.url else send(request)
    world.sync()
    assert (world.nics(vm), world.power(vm)) == (["db"], "running")
    assert world.calls_on(vm) == ["deallocate", "update", "start"]


@pytest.mark.parametrize("seconds", [31, 47, 105])
def test_following_a_move_is_never_throttled(world, db, seconds):
    world.cloud.durations.deallocate = seconds
    vm = world.vm("db-1", ASK)
    world.sync()
    assert world.nics(vm) == ["db"]
    assert 429 not in {each.status for each in world.requests()}


def test_failed_swap_is_remembered_even_if_a_stalled_worker_took_the_vm_for_settled(world):
    world.nic("db", tags={"moorings-stable": "true"})
    vm = world.vm("db-1", ASK)
    journal = world.configure("nics: {settle: 0s}").engine.runtime.journal

    def fail_and_forget(request, send):
        journal.commit(*map(Drop, journal.scan(OpenAsk)))
        world.cloud.fail_next("update", vm, keep=True)
        return send(request)

    world.once(lambda request: request.method == "PATCH", fail_and_forget)

    assert codes(world.sync()) == {"move-failed", "move-failed-before"}
    assert sum(map(is_deallocate, world.requests())) == 1


def test_resume_in_a_dry_run_lets_no_vm_be_stopped_again(world, db):
    vm = world.vm("db-1", ASK)
    world.cloud.fail_next("Microsoft.Compute/virtualMachines/write")
    assert "move-failed" in codes(world.sync())

    [said] = commands.resume(world.configure("nics:\ndryRun: true").engine.runtime)
    assert said.status == "planned"
    assert codes(world.configure("nics: {settle: 0s}").sync()) == {"move-failed-before"}
    assert world.calls_on(vm).count("deallocate") == 1
