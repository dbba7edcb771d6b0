"""Nothing dangles after a rule, a target or a part of the scope has left the configuration."""

import json
import socket

import pytest
from azure.core.exceptions import ServiceRequestError

from moorings import ConfigError, ResourceId
from moorings.jobs.endpoints.entries import Place, Roster
from moorings.journal import Drop
from moorings_sandbox import Operator, Response
from tests.endpoints.places import (
    BLOB,
    HUB,
    blob,
    forget_the_journal,
    ips_in,
    publish,
    publish_machines,
    records_in,
)
from tests.world import LINK_SERVICE, SUBSCRIPTION, Killed, codes, is_write, reason

DB = {"role": "db"}
DAY = 86400
PROD, OLD = (f"{SUBSCRIPTION}/resourceGroups/{group}" for group in ("prod", "old"))
NO_SECTION = "tags: {rules: [{match: {name: nothing}, set: {a: b}}]}"
ELSEWHERE = "{dnsZone: net/new.example.com}"
DENIED = Response.error(403, "AuthorizationFailed")


def journal(world):
    return world.moorings.engine.runtime.journal


def orphans(world):
    return world.moorings.inventory()["orphans"]


def deny(world, when):
    world.intercept = lambda request, send: DENIED if when(request) else send(request)


def cost(world, action):
    since = len(world.cloud.log)
    action()
    return len(world.requests(since))


def make(world, kind, name, group="prod"):
    return world.endpoint(name, group=group) if kind == "endpoint" else world.vm(name, DB, group=group)


def configure(world, kind, *targets, **options):
    return (publish if kind == "endpoint" else publish_machines)(world, *targets, **options)


def change(world, how, kind, target):
    """The sources are in the group `old`."""
    if how == "section deleted":
        world.configure(NO_SECTION)
    elif how == "other section left":
        configure(world, "machine" if kind == "endpoint" else "endpoint", target, match="{name: nothing}")
    elif how == "pointed elsewhere":
        world.operator.zone("net", "new.example.com")
        configure(world, kind, ELSEWHERE)
    else:
        configure(world, kind, target, scope=[PROD])


CHANGES = pytest.mark.parametrize(
    "how", ["section deleted", "other section left", "pointed elsewhere", "scope narrowed"]
)
KINDS = pytest.mark.parametrize("kind", ["endpoint", "machine"])


@CHANGES
@KINDS
def test_entry_stays_while_its_source_does_and_then_the_place_is_forgotten(world, place, kind, how):
    first, second = make(world, kind, "a", "old"), make(world, kind, "b", "old")
    configure(world, kind, place.target()).sync()
    [remembered] = journal(world).scan(Place)
    change(world, how, kind, place.target())
    assert codes(world.sync()) == set()
    assert (place.read("a"), place.read("b"), orphans(world)) == (world.ip(first), world.ip(second), [])

    world.operator.delete(first)
    assert "a is gone" in next(each.reason for each in world.plan() if each.step == "withdraw")
    assert codes(world.sync()) == set()
    assert (place.read("a"), place.read("b")) == (None, world.ip(second))

    world.operator.delete(second)
    world.sync()
    assert place.read("b") is None
    world.clock.sleep(8 * DAY)  # A withdrawn secret is deleted after a week.
    world.sync()
    assert remembered not in journal(world).scan(Place)
    assert orphans(world) == []


@CHANGES
def test_shared_entry_loses_each_machine_as_it_goes(world, place, how):
    vms = [make(world, "machine", f"db-{n}", "old") for n in range(4)]
    publish_machines(world, place.target("db")).sync()
    change(world, how, "machine", place.target("db"))
    for gone in ([0], [2, 1], [0]):
        for index in gone:
            world.operator.delete(vms.pop(index))
        assert codes(world.sync()) == set()
        assert ips_in(place, "db") == set(map(world.ip, vms))
    world.clock.sleep(8 * DAY)
    world.sync()
    assert journal(world).scan(Roster) == []


def test_rosters_are_dropped_from_a_zone_that_a_hub_still_uses(world):
    world.operator.zone("hub", BLOB)
    blob(world, "files")
    vms = [make(world, "machine", f"db-{n}") for n in range(2)]
    publish_machines(world, f"{{dnsZone: hub/{BLOB}, record: db}}").sync()
    publish(world, HUB).sync()
    assert journal(world).scan(Roster) != []

    for vm in vms:
        world.operator.delete(vm)
    world.sync()
    assert journal(world).scan(Roster) == []


def test_shared_secret_keeps_its_format_and_its_terms(world, vault):
    vms = [make(world, "machine", f"db-{n}") for n in range(3)]
    publish_machines(world, vault.target("db", "format: json, expires: 30d, contentType: text/json")).sync()
    world.configure(NO_SECTION)
    for left in (["db-1", "db-2"], ["db-2"]):
        world.clock.sleep(DAY)
        world.operator.delete(vms.pop(0))
        world.sync()
        secret = world.cloud.secret("vault", "db")
        assert [each["member"] for each in json.loads(secret.value)] == left
        assert (secret.content_type, round((secret.expires - world.clock.now()) / DAY)) == ("text/json", 30)


@pytest.mark.parametrize("leaves", ["old", "prod"])
def test_entry_that_is_shared_across_the_edge_of_the_scope_follows_both_sides(world, zone, leaves):
    stays = "prod" if leaves == "old" else "old"
    outside, inside = (
        [make(world, "machine", f"{group}-{n}", group) for n in (1, 2)] for group in (leaves, stays)
    )
    publish_machines(world, zone.target("db"), scope=[PROD, OLD]).sync()
    publish_machines(world, zone.target("db"), scope=[PROD if stays == "prod" else OLD])
    inside.append(make(world, "machine", "new", stays))
    for side in (inside, outside, outside):
        world.operator.delete(side.pop(0))
        assert codes(world.sync()) == set()
        assert ips_in(zone, "db") == set(map(world.ip, inside + outside))


@KINDS
def test_delete_event_reaches_the_target_that_the_rule_had_before(world, zone, kind):
    source = make(world, kind, "a")
    configure(world, kind, zone.target())
    world.deliver()
    change(world, "pointed elsewhere", kind, None)
    world.operator.delete(source)
    assert codes(world.deliver()) == set()
    assert zone.read("a") is None


def test_subscription_that_leaves_the_scope(world):
    zone, spoke = (
        world.operator.zone("net", "example.com"),
        Operator(world.cloud, "1" * 8 + SUBSCRIPTION[23:]),
    )
    subnet = spoke.vnet("net", "spoke", "10.9.0.0/16", {"s": "10.9.0.0/24"}) + "/subnets/s"
    endpoint = spoke.endpoint("app", "kafka", subnet, LINK_SERVICE)
    target = f"{{dnsZone: {zone}}}"
    publish(world, target, scope=[SUBSCRIPTION, endpoint.partition("/resourceGroups")[0]]).sync()
    publish(world, target).sync()
    assert list(records_in(world, zone)) == ["kafka"]
    spoke.delete(endpoint)
    assert (codes(world.sync()), records_in(world, zone)) == (set(), {})


def test_instances_of_a_deleted_scale_set_go(world, zone):
    scale_set = world.operator.scale_set("prod", "web", world.subnet, capacity=2)
    publish_machines(world, zone.target(), zone.target("web"), match="{}").sync()
    world.configure(NO_SECTION).sync()
    assert len(records_in(world, zone.id)) == 3
    world.operator.delete(scale_set)
    assert (codes(world.sync()), records_in(world, zone.id)) == (set(), {})


def test_hub_zone_that_the_last_release_remembered_is_cleaned_up(world):
    zone, endpoint = world.operator.zone("hub", BLOB), blob(world)
    publish(world, HUB).sync()
    journal(world).commit(*map(Drop, journal(world).scan(Place)))
    journal(world).save(Place(zone=ResourceId(zone)))
    world.configure(NO_SECTION).sync()
    assert list(records_in(world, zone)) == ["files"]
    world.operator.delete(endpoint)
    world.sync()
    assert (records_in(world, zone), journal(world).scan(Place)) == ({}, [])


def test_new_journal_learns_the_places_without_reading_each_source(world, zone):
    vms = [make(world, "machine", f"db-{n}") for n in range(12)]
    publish_machines(world, zone.target()).sync()
    settled = cost(world, world.sync)
    forget_the_journal(world)
    assert cost(world, world.sync) <= settled + 3

    world.configure(NO_SECTION)
    assert cost(world, world.sync) <= settled + 3
    for vm in vms:
        world.operator.delete(vm)
    assert (codes(world.sync()), records_in(world, zone.id)) == (set(), {})


def test_more_leftovers_than_one_reconcile_takes_go_in_one_sync(world, zone):
    for n in range(60):
        world.endpoint(f"kafka-{n}", group="old")
    publish(world, zone.target()).sync()
    world.operator.delete(OLD)
    assert (codes(world.configure(NO_SECTION).sync()), records_in(world, zone.id)) == (set(), {})


def test_place_is_remembered_before_the_first_write(world, zone):
    def die_after(request, send):
        send(request)
        raise Killed

    endpoint = world.endpoint("kafka")
    publish(world, zone.target())
    world.once(is_write, die_after)
    with pytest.raises(Killed):
        world.sync(endpoint)
    world.operator.delete(endpoint)
    world.configure(NO_SECTION).sync()
    assert zone.read("kafka") is None


def test_dry_run_withdraws_and_forgets_nothing(world, zone):
    endpoint = world.endpoint("kafka")
    publish(world, zone.target()).sync()
    world.operator.delete(endpoint)
    assert "withdraw" in {each.step for each in world.configure(f"dryRun: true\n{NO_SECTION}").sync()}
    assert zone.read("kafka") and journal(world).scan(Place)


def test_naming_the_subscription_is_not_taken_for_a_sweep(world, zone):
    publish(world, zone.target())
    with pytest.raises(ConfigError, match="Name a VM"):
        world.sync(SUBSCRIPTION)


# A dead source's entry does not block its name.


@pytest.mark.parametrize("journal_is", ["kept", "lost"])
@pytest.mark.parametrize("holder", ["endpoint", "machine"])
@KINDS
def test_name_of_a_dead_source_outside_the_scope_is_free(world, place, kind, holder, journal_is):
    old = make(world, holder, "db", "old")
    configure(world, holder, place.target()).sync()
    configure(world, kind, place.target(), scope=[PROD])
    if journal_is == "lost":
        forget_the_journal(world)
    new = make(world, kind, "db")
    assert (codes(world.sync()), place.read("db")) == ({"name-shared"}, world.ip(old))
    world.operator.delete(old)
    assert (codes(world.sync(new)), place.read("db")) == (set(), world.ip(new))


def test_approved_endpoint_outranks_one_outside_the_scope_that_is_not(world, zone):
    world.endpoint("kafka", group="old", manual=True)
    publish(world, zone.target()).sync()
    approved = world.endpoint("kafka")
    assert codes(publish(world, zone.target(), scope=[PROD]).sync()) == set()
    assert zone.read("kafka") == world.ip(approved)


def test_endpoint_that_left_the_scope_while_it_waited_holds_up_nobody(world, zone):
    holder = world.endpoint("kafka")
    publish(world, zone.target()).sync()
    world.endpoint("kafka", group="old")
    world.sync()
    world.operator.group("third")
    publish(world, zone.target(), scope=[PROD, f"{SUBSCRIPTION}/resourceGroups/third"])
    world.operator.delete(holder)
    world.sync()
    new = world.endpoint("kafka", group="third")
    assert (codes(world.sync()), zone.read("kafka")) == (set(), world.ip(new))


# Others' entries.


def test_another_installations_entry_stays_even_if_its_source_is_gone(world, place):
    endpoints = world.endpoint("ours"), world.endpoint("theirs")
    publish(world, place.target(), match="{name: theirs}", top="installation: blue").sync()
    publish(world, place.target()).sync()
    for each in endpoints:
        world.operator.delete(each)
    world.configure(NO_SECTION).sync()
    assert (place.read("ours"), bool(place.read("theirs"))) == (None, True)


def test_record_that_a_person_takes_over_at_the_last_moment_stays(world, zone):
    endpoint = world.endpoint("kafka")
    publish(world, zone.target()).sync()
    world.operator.delete(endpoint)
    world.once(is_write, lambda request, send: zone.write_by_hand("kafka", "192.0.2.1") or send(request))
    assert (codes(world.configure(NO_SECTION).sync()), zone.read("kafka")) == (set(), "192.0.2.1")


def test_listing_that_misses_a_source_withdraws_nothing(world, zone):
    vm = make(world, "machine", "db-1")
    publish_machines(world, zone.target()).sync()
    empty = Response.of(200, {"value": []})
    world.intercept = lambda request, send: empty if "/virtualMachines?" in request.url else send(request)
    world.configure(NO_SECTION).sync()
    assert zone.read("db-1") == world.ip(vm)


def test_sweep_leaves_an_installation_of_the_same_name_its_own_scope(world, zone):
    theirs = make(world, "machine", "db-1", "old")
    publish_machines(world, zone.target("db"), scope=[OLD]).sync()
    forget_the_journal(world)
    publish_machines(world, zone.target(), scope=[PROD])
    assert orphans(world) == []
    world.operator.delete(theirs)
    since = len(world.cloud.log)
    assert codes(world.sync()) == set()
    assert zone.read("db") and not [each for each in world.requests(since) if "/old/" in each.url]
    [orphan] = orphans(world)
    assert (orphan["source"], "Another installation" in orphan["why"]) == (ResourceId(theirs), True)


# Orphans.


@pytest.mark.parametrize("status", [403, 503])
def test_source_that_cannot_be_read_is_an_orphan_and_fails_nothing(world, zone, status):
    vm = make(world, "machine", "db-1", "old")
    publish_machines(world, zone.target(), scope=[PROD, OLD]).sync()
    publish_machines(world, zone.target(), scope=[PROD])
    world.operator.delete(vm)
    answer = Response.error(status, "No")
    world.intercept = lambda request, send: answer if "/old/" in request.url else send(request)
    outcomes = world.sync()
    assert (codes(outcomes), "swept" in codes(outcomes, "noted")) == (set(), True)
    [orphan] = orphans(world)
    assert (orphan["job"], orphan["source"]) == ("machines", ResourceId(vm))
    assert orphan["what"] == "A record db-1 in zone internal.example.com"
    assert "cannot be told whether old/db-1 still exists" in orphan["why"] and zone.read("db-1")

    world.intercept = None
    world.sync()
    assert (zone.read("db-1"), orphans(world)) == (None, [])


def test_many_unreadable_entries_that_the_journal_does_not_know_are_one_orphan(world, zone):
    for n in range(3):
        make(world, "endpoint", f"kafka-{n}", "old")
    publish(world, zone.target()).sync()
    publish(world, zone.target(), scope=[PROD])
    forget_the_journal(world)
    deny(world, lambda request: "/old/" in request.url)
    [orphan] = orphans(world)
    assert orphan["what"] == "A record kafka-0 in zone internal.example.com, and 2 more there"


def test_target_that_cannot_be_listed_is_an_orphan_and_fails_nothing(world, vault):
    endpoint = world.endpoint("kafka")
    publish(world, vault.target()).sync()
    world.operator.delete(endpoint)
    world.configure(NO_SECTION)
    deny(world, lambda request: ".vault." in request.url)
    outcomes = world.sync()
    assert (codes(outcomes), codes(outcomes, "noted")) == (set(), {"orphaned", "swept"})
    [orphan] = orphans(world)
    assert (orphan["what"], orphan["source"]) == ("whatever it published in vault vault", None)

    world.intercept = None
    world.sync()
    assert (vault.read("kafka"), orphans(world)) == (None, [])


def test_entries_that_may_not_be_withdrawn_are_orphans_and_cost_a_sweep_one_try(world, zone):
    for n in range(8):
        world.endpoint(f"kafka-{n}", group="old")
    publish(world, zone.target()).sync()
    world.operator.delete(OLD)
    world.configure(NO_SECTION)
    tries = []
    deny(world, lambda request: is_write(request) and not tries.append(request))
    outcomes = world.sync()
    assert (codes(outcomes), len(tries)) == (set(), 2)
    assert "`moorings status` lists it" in reason(outcomes, "orphaned")
    assert (codes(world.sync()), len(tries)) == (set(), 3)
    assert ["Deleting A record" in each["why"] for each in orphans(world)] == [True] * 8

    world.intercept = None
    world.sync()
    assert (records_in(world, zone.id), orphans(world)) == ({}, [])


def test_one_record_that_may_not_be_deleted_holds_up_no_other(world, zone):
    for name in "abcd":
        world.endpoint(name, group="old")
    publish(world, zone.target()).sync()
    world.operator.delete(OLD)
    deny(world, lambda request: is_write(request) and "/A/b?" in request.url)
    assert codes(world.configure(NO_SECTION).sync()) == set()
    assert list(records_in(world, zone.id)) == ["b"]


def test_shared_entry_whose_machines_are_unknown_is_an_orphan(world, zone):
    vms = [make(world, "machine", f"db-{n}") for n in range(2)]
    publish_machines(world, zone.target("db")).sync()
    before = zone.read("db")
    journal(world).commit(*map(Drop, journal(world).scan(Roster)))
    world.operator.delete(vms[0])
    assert (codes(world.configure(NO_SECTION).sync()), zone.read("db")) == (set(), before)
    assert ["does not say which machines" in each["why"] for each in orphans(world)] == [True]


def test_entry_of_a_source_that_was_made_again_with_another_ip_is_an_orphan(world, zone):
    endpoint = world.endpoint("kafka", ips={"": "10.0.1.50"})
    publish(world, zone.target()).sync()
    world.operator.delete(endpoint)
    world.endpoint("kafka", ips={"": "10.0.1.60"})
    world.configure(NO_SECTION).sync()
    assert ["prod/kafka no longer has 10.0.1.50" in each["why"] for each in orphans(world)] == [True]


@KINDS
def test_target_that_was_retired_first_is_no_orphan_once_its_rights_are_gone(world, vault, kind):
    make(world, kind, "a")
    configure(world, kind, vault.target()).sync()
    configure(world, kind, vault.target(more="retired: true"))
    deny(world, is_write)
    world.sync()
    assert len(journal(world).scan(Place)) == 1

    world.intercept = None
    for _ in range(3):
        world.sync()
    world.configure(NO_SECTION)
    deny(world, lambda request: ".vault." in request.url)
    assert (codes(world.sync(), "noted"), orphans(world)) == ({"swept"}, [])


def test_deleted_zone_is_forgotten(world, zone):
    world.endpoint("kafka")
    publish(world, zone.target()).sync()
    world.operator.delete(zone.id)
    assert codes(world.configure(NO_SECTION).sync()) == set()
    assert (journal(world).scan(Place), orphans(world)) == ([], [])


def test_vault_whose_name_has_not_resolved_for_a_week_is_forgotten(world, vault):
    def no_such_host(request, send):
        if ".vault." in request.url:
            raise ServiceRequestError("no such host", error=socket.gaierror(socket.EAI_NONAME))
        return send(request)

    world.endpoint("kafka")
    publish(world, vault.target()).sync()
    world.configure(NO_SECTION)
    for intercept, days in ((no_such_host, 6), (None, 2), (no_such_host, 6), (no_such_host, 2)):
        world.intercept = intercept
        assert (codes(world.sync()), len(journal(world).scan(Place))) == (set(), 1)
        world.clock.sleep(days * DAY)
    world.sync()
    assert journal(world).scan(Place) == []
