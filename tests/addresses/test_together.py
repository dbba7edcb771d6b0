"""Addresses prefer a ready VM, leave a draining one, stay together in a group, and are shared out."""

import pytest

from moorings import ConfigError
from moorings.jobs.addresses import commands
from moorings_sandbox import Response
from tests.addresses.builders import IP, LICENCE, candidate, nic_of, settle, where, with_options
from tests.world import codes, reason

INSIDE = "10.0.2.50"
FIREWALL = f"""
addresses:
  - {{name: outside, subnet: net/main/vms, ip: {IP}, group: fw, failover: stopped}}
  - {{name: inside, subnet: net/main/back, ip: {INSIDE}, group: fw, failover: stopped}}
"""
PLANE = ["10.0.1.50", "10.0.1.51", "10.0.1.52"]
PLANES = f"addresses: [{{name: plane, subnet: net/main/vms, ips: {PLANE}}}]"
DRAIN = {"moorings-drain": "true"}


def test_ready_candidate_is_preferred_to_an_older_one(world):
    world.cloud.set_health(candidate(world, "sick"), "unhealthy")
    candidate(world, "well")
    world.configure(LICENCE).sync()
    assert where(world) == "well"


def test_draining_holder_keeps_it_until_a_standby_is_ready(world):
    holder, standby = candidate(world, "a"), world.operator.deallocate(candidate(world, "b"))
    world.configure(LICENCE)
    settle(world)
    world.operator.tag(holder, DRAIN)
    assert "b, because it is deallocated" in reason(world.deliver(), "last-ready") and where(world) == "a"
    world.operator.start(standby)
    assert codes(world.deliver()) == set() and where(world) == "b"


@pytest.fixture
def firewall(world):
    back = world.operator.subnet(f"{world.vnet}/subnets/back", "10.0.2.0/24")

    def make(name):
        nics = [world.nic(f"{name}-out"), world.nic(f"{name}-in", subnet=back)]
        return candidate(world, name, "fw", nics=nics)

    world.make, world.a, world.b = make, make("a"), make("b")
    world.configure(FIREWALL)
    settle(world)
    assert both(world) == ("a", "a")
    return world


def both(world):
    return where(world), where(world, INSIDE)


def nic(world, name):
    return world.id_of("Network/networkInterfaces", name)


def test_group_fails_over_together_and_at_once(firewall):
    firewall.operator.deallocate(firewall.a)
    since = len(firewall.cloud.log)
    assert codes(firewall.deliver()) == set() and both(firewall) == ("b", "b")
    writes = firewall.writes(since)
    assert len(writes) == 4 and writes[1].time - writes[0].time < 2


@pytest.mark.parametrize("locked", ["a-out", "a-in", "b-out", "b-in"])
def test_lock_on_any_one_nic_keeps_both_where_they_are(firewall, locked):
    lock = firewall.operator.lock(nic(firewall, locked), "ReadOnly")
    firewall.operator.deallocate(firewall.a)
    assert "ReadOnly lock" in reason(settle(firewall), "address-refused") and both(firewall) == ("a", "a")
    firewall.operator.delete(lock)
    settle(firewall)
    assert both(firewall) == ("b", "b")


def test_group_passes_over_a_standby_that_could_take_only_one(firewall):
    firewall.operator.lock(nic(firewall, "b-in"), "ReadOnly")
    firewall.make("c")
    firewall.operator.delete(firewall.a)
    settle(firewall)
    assert both(firewall) == ("c", "c")


@pytest.mark.parametrize("failing", ["b-out", "b-in"])
def test_group_comes_together_again_if_azure_fails_one_hand_over(firewall, failing):
    firewall.cloud.fail_next("update", nic(firewall, failing))
    firewall.operator.tag(firewall.a, DRAIN)
    assert "hand-over-failed" in codes(settle(firewall))
    assert both(firewall) == ("a", "a")
    firewall.clock.sleep(600)
    settle(firewall)
    assert both(firewall) == ("b", "b")


def test_group_that_cannot_come_together_raises_an_alert(firewall):
    firewall.cloud.fail_next("update", nic(firewall, "b-in"))
    firewall.operator.deallocate(firewall.a)
    assert "group-split" in codes(settle(firewall)) and both(firewall) == ("b", "a")
    firewall.clock.sleep(600)
    settle(firewall)
    assert both(firewall) == ("b", "b")


@pytest.mark.parametrize("name", ["fw", "inside"])
def test_move_takes_the_group(firewall, name):
    moorings = firewall.moorings
    assert commands.move(moorings.engine, moorings.config, moorings.sync, name, "b")
    assert both(firewall) == ("b", "b") and firewall.writes_during(lambda: settle(firewall)) == []


def test_status_says_whether_each_standby_could_take_over(firewall):
    firewall.operator.lock(nic(firewall, "b-in"), "ReadOnly")
    firewall.make("c"), firewall.operator.deallocate(firewall.make("d"))
    rows = {
        x["standby"].name: x for x in firewall.moorings.inventory()["standbys"] if x["address"] == "outside"
    }
    assert {name: row["canTakeOver"] for name, row in rows.items()} == {"b": False, "c": True, "d": False}
    assert "inside could not follow" in rows["b"]["whyNot"] and "deallocated" in rows["d"]["whyNot"]


def test_standby_that_does_not_forward_is_warned_of(world):
    (
        candidate(world, "a", nics=[world.nic("a-nic", properties={"enableIPForwarding": True})]),
        candidate(world, "b"),
    )
    world.configure(LICENCE).sync()
    assert "NIC prod/b-nic" in reason(world.sync(), "standby-not-forwarding")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (FIREWALL.replace(", failover: stopped", "", 1), "the same match and failover"),
        (FIREWALL.replace("group: fw", "group: inside"), "the name inside twice"),
        (with_options(PLANES, "group: g"), "cannot be in a group"),
        (with_options(PLANES, "ip: 10.0.1.9"), "has ips"),
        (PLANES.replace(".52", ".51"), "twice"),
    ],
)
def test_mistake_is_refused(world, text, words):
    with pytest.raises(ConfigError, match=words):
        world.configure(text)


@pytest.mark.parametrize("run", ["sync", "deliver"])
def test_ips_go_one_to_each_candidate_and_the_rest_are_parked(world, run):
    world.configure(PLANES).sync()
    vms = [candidate(world, name, "plane") for name in "ab"]
    assert codes(getattr(world, run)()) == set()
    assert [where(world, ip) for ip in PLANE] == ["a", "b", "parked"]

    candidate(world, "c", "plane"), candidate(world, "d", "plane")
    getattr(world, run)()
    world.operator.delete(vms[0])
    assert codes(getattr(world, run)()) == set()
    assert [where(world, ip) for ip in PLANE] == ["d", "b", "c"]
    world.lose_the_journal()
    assert world.writes_during(lambda: settle(world)) == []


def test_vm_never_gets_two_even_from_runs_that_know_nothing_of_each_other(world):
    world.configure(PLANES).sync()
    vm, first = candidate(world, "a", "plane"), world.moorings
    world.lose_the_journal()
    world.once(
        lambda request: request.method == "PUT", lambda request, send: (send(request), world.sync())[0]
    )
    first.sync(), world.sync()
    assert len(world.properties(nic_of(world, vm))["ipConfigurations"]) == 2
    assert sorted(where(world, ip) for ip in PLANE) == ["a", "parked", "parked"]


@pytest.mark.parametrize("is_primary", [True, False], ids=["primary", "secondary"])
def test_vm_that_refused_one_of_a_set_is_offered_the_next(world, is_primary):
    back = world.operator.subnet(f"{world.vnet}/subnets/back", "10.0.2.0/24")
    nics = [world.nic("a-plane"), world.nic("a-back", subnet=back)]
    world.configure(PLANES).sync()
    candidate(world, "a", "plane", nics=nics if is_primary else nics[::-1])
    world.once(
        lambda request: request.method == "PUT" and "/a-plane" in request.url,
        lambda *_: Response.error(400, "InvalidRequestFormat", "No."),
    )
    world.sync(), world.sync()
    assert sorted(where(world, ip) for ip in PLANE) == ["a", "parked", "parked"]
