"""Faults that the campaign found. Seeds change with the generator, so each is also told outright."""

from dataclasses import replace

import pytest

from tests.campaign.checker.evidence import addresses_on, attachments, is_marking, pools, power
from tests.campaign.estate import ASK_ADDRESS, NIC_POOL, Setup, nic_id, public_ip_id, vm_id
from tests.campaign.faults import Planted
from tests.campaign.hardships import Outage
from tests.campaign.history import History
from tests.campaign.stories import DB, ETCD, WEB, A, B, Story

NICS = Setup(("nics",))
DELETING = replace(NICS, deletes_displaced=True)
CREATE = (0, "create", "vm1", A, "Detach")
POWERED_OFF = (CREATE, (0, "power_off", "vm1"))
NUDGE = (0, "retag", "vm1", A)
SEEDS = {
    60: "a VM started in mid-move was stopped against restart: never",
    300: "a VM started in mid-move was left stopped",
    375: "one refusal and a crash gave a move up for good",
    447: "a deallocation that never left counted as downtime",
    592: "the NIC of a VM that was deleted before its swap was deleted as displaced",
    2105: "a VM was stopped again after a deallocation that failed unheard",
    103885: "a deallocation that was confirmed had stopped a namesake, which was left stopped",
    107024: "the last sweep came before reclaim was due",
    20004720: "a NIC that a person put straight back in its pool was taken out again",
    41009831: "a NIC that was left Failed by the write that made its IP static blocked its load balancer",
    41005912: "a deallocation failed unheard, and the VM was stopped again once it had recovered",
    31514162: "a stalled worker made Moorings forget a failed swap, and the VM was stopped again",
}
NO_FAULTS = {
    (9000283, "outage"): "a person stops a VM during its move, and its start is then refused for long",
    (40002485, "outage"): "the same, after Moorings' own deallocation was refused and the reply went unheard",
    (20004283, "outage"): "a deallocation that never left is awaited while the NIC cannot be read",
    (26001960, "outage"): "the same, while the NICs of its set cannot be listed",
    (27005915, "outage"): "the same, from the moment that a worker wakes from a stall on its deallocation",
    (32002272, "outage"): "a move that was given up for an unreadable NIC is made once the NIC can be read",
    (32002860, "addresses"): "the last of some failed hand-overs wakes the pools job, which is refused too",
    (34004182, "nodes"): "a replica starts while a node is gone, and its lagging watch misses the return",
    (35005414, "addresses"): "work that waited for an unreadable row meets one 412 after the repair",
    (41004469, "addresses"): "a VM is not moved off a NIC to which a person has added an IP",
    (62000765, "addresses"): "a retagged holder keeps the address while its successor lacks its stable NIC",
    (21000738, "brief"): "Azure takes back a person's pool member, because its VM is being deleted",
    (21000782, "brief"): "a stalled swap meets a namesake with the same ETag",
    (21002053, "brief"): "a move is given up over a minute after Azure last refused it",
    (31005119, "machines"): "a late write brings back a deleted machine, whose IP another has got",
    (31507810, "machines"): "a stalled worker disables old versions of a secret that has changed hands",
    (23000247, "machines"): "a machine and an endpoint first set one secret in the same second",
}

pytestmark = pytest.mark.slow


def play(setup, acts, *planted, before=()):
    faults = Planted(*planted)
    history = History(Story(setup, before, acts), faults, timer_sweeps=0).play()
    assert not faults.left, history.trace()
    assert not history.violations, history.trace()
    return history.cloud


def calls_on_vms(cloud):
    ours = (each for each in cloud.writes if each.by_moorings and each.kind == "virtualmachines")
    return [each.verb for each in ours if not is_marking(each)]


@pytest.mark.parametrize("seed", SEEDS)
def test_seed(seed):
    history = History.of(seed, "brief").play()
    assert not history.violations, f"{SEEDS[seed]}\n{history.trace()}"


@pytest.mark.parametrize(("seed", "theme"), NO_FAULTS)
def test_the_checker_allows_what_is_no_fault(seed, theme):
    history = History.of(seed, theme).play()
    assert not history.violations, f"{NO_FAULTS[seed, theme]}\n{history.trace()}"


def test_throttled_listings_do_not_make_a_reconcile_outlast_its_function():
    history = History.of(62001093, "outage").play()
    assert not history.violations, history.trace()


def test_a_users_nic_that_a_vm_was_created_on_is_not_deleted_as_displaced():
    acts = ((0, "create_on", "vm1", B, "net/a", "Detach"), (100, "delete", "vm1"))
    assert play(DELETING, acts).resource(nic_id("net/a"))


def test_known_harm_a_vm_that_is_started_between_the_read_and_its_deallocation_stays_off_and_is_reported():
    story = Story(NICS, POWERED_OFF, (NUDGE, (5, "start", "vm1")))
    history = History(story, Planted(("deallocate", "stall-before", 9)), timer_sweeps=0).play()
    assert not history.violations, history.trace()
    assert power(history.cloud.resource(vm_id("vm1"))) == "deallocated"
    assert history.logbook.times_of("vm-left-deallocated", vm_id("vm1"))


def test_a_vm_deleted_before_its_swap_has_displaced_no_nic():
    cloud = play(DELETING, (CREATE, (15, "delete", "vm1")), ("deallocate", "crash-after"))
    assert cloud.resource(nic_id("prod/vm1-own1"))


def test_a_late_deallocation_for_a_stopped_vm_is_undone_on_its_namesake():
    acts = (NUDGE, (10, "delete", "vm1"), (0, "create", "vm1", {}, "Detach"))
    cloud = play(NICS, acts, ("deallocate", "stall-before", 100), before=POWERED_OFF)
    assert calls_on_vms(cloud) == ["deallocate", "start"]
    assert power(cloud.resource(vm_id("vm1"))) == "running"


def test_a_deallocation_that_is_accepted_for_a_namesake_within_the_lease_is_undone():
    acts = (NUDGE, (5, "delete", "vm1"), (0, "create", "vm1", {}, "Detach"))
    cloud = play(NICS, acts, ("deallocate", "stall-before", 25), before=(CREATE,))
    assert calls_on_vms(cloud) == ["deallocate", "start"]
    assert power(cloud.resource(vm_id("vm1"))) == "running"


@pytest.mark.parametrize(
    ("restart", "before", "crash", "nic"),
    [
        ("always", POWERED_OFF, ("deallocate", "crash-after"), "net/a"),
        ("never", (CREATE, (0, "deallocate", "vm1")), ("PATCH", "crash-before"), "prod/vm1-own1"),
    ],
)
def test_a_vm_started_in_mid_move_ends_running_and_stops_only_if_it_may(restart, before, crash, nic):
    acts = (NUDGE, (15, "start", "vm1"))
    cloud = play(replace(NICS, restart=restart), acts, crash, before=before)
    vm = cloud.resource(vm_id("vm1"))
    assert (power(vm), list(attachments(vm))) == ("running", [nic_id(nic)])


def test_crashes_before_the_deallocation_do_not_use_up_the_move():
    cloud = play(NICS, (CREATE,), *[("deallocate", "crash-before")] * 4)
    assert list(attachments(cloud.resource(vm_id("vm1")))) == [nic_id("net/a")]


def test_a_vm_that_was_never_stopped_is_not_reported_as_left_stopped():
    crashes = Planted(*[("deallocate", "crash-before")] * 21)
    trace = History(Story(NICS, acts=(CREATE,)), crashes, timer_sweeps=0).play().trace()
    assert "done moved" in trace
    assert "Look at it now" not in trace


def test_one_refusal_and_ten_minutes_of_crashes_do_not_give_the_move_up():
    cloud = play(NICS, (CREATE,), ("PATCH", "409"), *[("PATCH", "crash-before")] * 21)
    assert list(attachments(cloud.resource(vm_id("vm1")))) == [nic_id("net/a")]


def test_a_stable_nic_that_is_left_at_once_is_not_taken_for_a_displaced_one():
    acts = (CREATE, (20, "retag", "vm1", B), (200, "delete", "vm1"))
    cloud = play(DELETING, acts, ("start", "crash-after"))
    assert cloud.resource(nic_id("net/a"))


def test_a_nic_that_changes_hands_leaves_the_pool_of_its_last_holder():
    acts = (
        (0, "create_on", "vm1", A | WEB, "net/a", "Detach"),
        (30, "delete", "vm1"),
        (3.001, "create_on", "vm2", A | DB, "net/a", "Detach"),
    )
    cloud = play(Setup(("nics", "nic-pool")), acts)
    assert NIC_POOL not in pools(cloud.resource(nic_id("net/a")))


def test_of_two_secret_versions_in_one_second_the_stale_one_does_not_stay():
    acts = (
        (0, "create_endpoint", "kafka", True),
        (10, "delete_endpoint", "kafka"),
        (0, "create_endpoint", "kafka", True),
    )

    def stalled_for(seconds):
        """The first write of the new IP, the last of the old one, and what the secret holds in the end."""
        cloud = play(Setup(("endpoints",)), acts, ("PUT secrets", "stall-before", seconds))
        puts = [write for write in cloud.writes if (write.kind, write.verb) == ("secrets", "PUT")]
        fresh = min(write.time for write in puts if write.body["value"] == "10.0.1.202")
        stale = max(write.time for write in puts if write.body["value"] == "10.0.1.201")
        return fresh, stale, cloud.secret("safe", "kafka").value

    fresh, stale, _ = stalled_for(60)
    fresh, stale, value = stalled_for(60 - (stale - fresh) + (1 - fresh % 1) / 2)
    assert fresh < stale < int(fresh) + 1
    assert value == "10.0.1.202"


def endure(setup, acts, outage):
    history = History(Story(setup, acts=acts), Planted(), timer_sweeps=0, hardship=outage).play()
    assert not history.violations, history.trace()
    return history


def test_the_time_that_a_throttled_read_takes_counts_towards_the_end_of_retries():
    history = endure(NICS, (CREATE,), Outage(429, "/networkinterfaces/"))
    assert history.cloud.refused[-1].time < history.logbook.sweeps[0] + 20 * 60


def test_a_vm_that_asked_while_it_was_new_does_not_age_out_during_an_outage():
    acts = ((0, "create", "vm1", ETCD, "Detach"),)
    history = endure(replace(NICS, restart="new"), acts, Outage(403, "/resourcegroups/net/"))
    assert list(attachments(history.cloud.resource(vm_id("vm1")))) == [nic_id("net/etcd-1")]


def test_an_address_is_not_passed_between_two_candidates_for_as_long_as_azure_takes_no_write():
    history = History.of(26001944, "addresses").play()
    assert not history.violations, history.trace()


@pytest.mark.parametrize("path", ["/subnets/", "/checkipaddress", "/operations/", "/publicipaddresses/"])
def test_a_read_that_a_hand_over_can_do_without_does_not_keep_the_address_off_its_nic(path):
    setup, candidate = Setup(("addresses",), addresses=("pair",)), {ASK_ADDRESS: "pair"}
    acts = (*((10, "create", name, candidate, "Detach") for name in ("vm1", "vm2")), (30, "retag", "vm1", {}))
    history = endure(setup, acts, Outage(503, path, after="release"))
    assert not history.logbook.times_of("address-down")
    assert "10.0.1.51" in addresses_on(history.cloud.resource(nic_id("prod/vm2-own2")))


def test_a_stalled_worker_does_not_take_an_address_from_a_vm_that_has_since_been_given_it_again():
    setup, candidate = Setup(("addresses",), addresses=("sftp",)), {ASK_ADDRESS: "sftp"}
    acts = (
        (0, "create", "vm1", candidate, "Detach"),
        (20, "create", "vm2", candidate, "Detach"),
        (30, "retag", "vm1", {}),
        (80, "retag", "vm1", candidate),
        (0, "retag", "vm2", {}),
        (60, "retag", "vm2", candidate),
    )
    cloud = play(setup, acts, ("put removals", "stall-after", 200))
    writes = [write for write in cloud.writes if write.by_moorings]
    given = [write.target for write in writes if public_ip_id("sftp") in addresses_on(write.after)]
    assert given == [nic_id(f"prod/{name}") for name in ("vm1-own1", "vm2-own2", "vm1-own1")]


def test_a_failure_that_a_stalled_worker_cannot_record_is_not_reported():
    faults = Planted(("PATCH", "failed-operation"), ("put move vm1, put writes", "stall-before", 200))
    history = History(Story(NICS, acts=(CREATE,)), faults, timer_sweeps=0).play()
    assert not faults.left
    assert len(history.logbook.times_of("move-failed")) == 1


def test_a_failed_hand_over_is_reported_by_a_worker_that_dies_as_it_closes_it():
    setup = Setup(("addresses",), addresses=("pair",))
    acts = ((0, "create", "vm1", {ASK_ADDRESS: "pair"}, "Detach"),)
    faults = Planted(("PUT networkinterfaces/vm1", "failed-operation"), ("drop hand-over", "crash-after"))
    history = History(Story(setup, acts=acts), faults, timer_sweeps=0).play()
    assert not faults.left
    assert len(history.logbook.times_of("hand-over-failed")) == 1


OLDER_AND_YOUNGER = ((0, "create", "vm2", A, "Detach"), CREATE)


@pytest.mark.parametrize(
    "listing", ["microsoft.compute/virtualmachines", "microsoft.network/networkinterfaces"]
)
def test_one_failed_listing_does_not_hide_an_older_claimant(listing):
    cloud = play(NICS, (NUDGE,), (f"GET {listing}", "expired-token"), before=OLDER_AND_YOUNGER)
    assert list(attachments(cloud.resource(vm_id("vm2")))) == [nic_id("net/a")]


def test_sweeps_that_run_side_by_side_merge_their_requests():
    history = History.of(0, "backlog").play()
    crowd = history.story.setup.crowd_names
    tag_writes = [
        write
        for write in history.cloud.writes
        if write.by_moorings and write.verb == "tags" and not is_marking(write)
    ]
    assert len(crowd) <= len(tag_writes) < 1.5 * len(crowd)


def test_a_move_that_is_given_up_for_a_new_ip_is_made_once_that_ip_is_gone():
    setup = Setup(("nics", "addresses"), addresses=("sftp",), slow=True)
    acts = (NUDGE, (10, "add_ip_to", "vm1"), (300, "reapply_nic_of", "vm1"))
    cloud = play(setup, acts, before=(CREATE,))
    assert calls_on_vms(cloud) == ["deallocate", "start", "deallocate", "PATCH", "start"]


def test_a_public_ip_that_cannot_be_read_once_it_is_released_raises_the_alarm():
    setup, candidate = Setup(("addresses",), addresses=("sftp",)), {ASK_ADDRESS: "sftp"}
    acts = (*((10, "create", name, candidate, "Detach") for name in ("vm1", "vm2")), (30, "delete", "vm1"))
    history = endure(setup, acts, Outage(403, "/publicipaddresses/", after="release"))
    assert history.logbook.times_of("address-down")


def test_a_mark_that_is_turned_away_for_minutes_does_not_rule_the_move_out():
    cloud = play(NICS, (CREATE,), *[("tags virtualmachines", "lost-request")] * 9)
    assert list(attachments(cloud.resource(vm_id("vm1")))) == [nic_id("net/a")]


def test_known_harm_a_retagging_is_held_as_a_typo_if_faults_kept_the_rule_from_being_recorded():
    story = Story(
        Setup(("tags", "nic-pool")), acts=((0, "create", "vm1", WEB, "Detach"), (60, "retag", "vm1", {}))
    )
    history = History(story, Planted(*[("put rule pools", "lost-request")] * 2), timer_sweeps=0).play()
    assert [each.what for each in history.violations] == ["a NIC is still in the pool"]
    assert history.logbook.times_of("mass-withdrawal", since=history.logbook.sweeps[-1])


def test_known_harm_a_vm_that_is_deleted_in_mid_move_while_it_cannot_be_read_is_taken_to_be_stopped():
    """Seed 83001951. Giving up on a VM that cannot be read might leave a real one off."""
    story = Story(NICS, acts=(CREATE, (800, "delete", "vm1")))
    outage = Outage(409, "/resourcegroups/prod/", after="deallocate")
    history = History(story, Planted(), timer_sweeps=0, hardship=outage).play()
    assert [each.what for each in history.violations] == ["a call was retried without end"]
    (healed,) = history.logbook.healed
    assert healed - 120 < history.logbook.times_of("vm-left-stopped", vm_id("vm1"))[-1] < healed + 120
