"""A write that fails may show its change and leave the NIC Failed, which blocks the NIC's load balancers."""

from tests.addresses.builders import LICENCE, candidate, nic_of, settle, untag, where
from tests.safety.builders import ASK
from tests.world import codes

OWNED = {"moorings-owned": "default"}


def state(world, nic):
    return world.properties(nic)["provisioningState"]


def fail_by_hand(world, nic):
    world.cloud.fail_next("update", nic)
    world.operator.request("PUT", nic, world.cloud.resource(nic), wait=False)
    world.cloud.wait()
    assert state(world, nic) == "Failed"


def test_owned_nic_is_repaired_before_a_vm_is_stopped_for_it(world):
    nic, vm = world.nic("db", tags=OWNED), world.vm("db-1", ASK)
    world.cloud.fail_next("update", nic, keep=True)
    world.configure("nics: {settle: 0s}")
    steps = [each.step for each in world.sync()]
    assert steps.index("repair-nic") < steps.index("deallocate")
    assert (state(world, nic), world.nics(vm)) == ("Succeeded", ["db"])
    assert world.writes_during(world.sync) == []


def test_no_vm_is_stopped_for_a_nic_that_cannot_be_repaired_and_the_tries_end(world):
    nic, vm = world.nic("db", tags=OWNED), world.vm("db-1", ASK)
    world.cloud.fail_next("update", nic, keep=True, times=1000)
    world.configure("nics: {settle: 0s}")
    assert codes(world.sync(), "failed")
    assert (world.calls_on(vm), state(world, nic)) == ([], "Failed")


def test_nic_is_repaired_after_the_write_that_keeps_its_public_ip(world):
    public_ip = world.operator.public_ip("prod", "outside")
    nic = world.nic("db", public_ip=public_ip, public_ip_delete_option="Delete")
    world.vm("db-1", ASK, nics=[nic])
    world.cloud.fail_next("update", nic, keep=True)
    world.configure("nics:").sync()
    assert state(world, nic) == "Succeeded"


def test_failed_nic_that_moorings_never_writes_is_left_alone(world):
    nic = world.nic("db")
    world.vm("db-1", ASK, nics=[nic])
    world.configure("nics:").sync()
    fail_by_hand(world, nic)
    assert world.writes_during(world.sync) == []


def test_nic_that_an_address_has_left_is_repaired(world):
    a, _ = candidate(world, "a"), candidate(world, "b")
    world.configure(LICENCE)
    settle(world)
    world.cloud.fail_next("update", nic_of(world, a), keep=True)
    untag(world, a)
    world.sync()
    assert (where(world), state(world, nic_of(world, a))) == ("b", "Succeeded")


def test_nic_that_holds_an_address_is_repaired(world):
    a = candidate(world, "a")
    world.configure(LICENCE)
    settle(world)
    nic = nic_of(world, a)
    fail_by_hand(world, nic)
    world.sync()
    assert (where(world), state(world, nic)) == ("a", "Succeeded")
