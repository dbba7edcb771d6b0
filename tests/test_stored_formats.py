"""What a release stored must open in every later one. Add samples here.

A sample whose shape a release changes moves to `test_migrations.py`, as it stands.
"""

import json
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import pytest

from moorings import ResourceId
from moorings.azure.models.balancers import BackendAddress, address_name, machine_digest
from moorings.core.marks import OwnedNames, Ownership, Tags
from moorings.engine.limits.backoff import BackOff
from moorings.engine.limits.removals.rules import SettledRule
from moorings.engine.limits.removals.tally import RecentRemovals
from moorings.engine.limits.waitlist import PlaceInLine, Waitlisted
from moorings.engine.messages import decode, encode
from moorings.engine.pauses import Pauses
from moorings.engine.shared_queue import Queued
from moorings.hosts.management_groups import GroupListing
from moorings.jobs.endpoints.owner import Owner
from moorings.jobs.endpoints.targets.base import Content
from moorings.jobs.nics import entries as nics
from moorings.jobs.nics.move.entries import Fleet, LooseEnds, Move
from moorings.jobs.pools.members import KnownMachine
from moorings.journal import Entry, Journal
from moorings.journal.history import History
from moorings.journal.journal import Row
from moorings.journal.sqlite import SqliteStore
from moorings.machines.move_mark import MoveMark

GROUP = "/subscriptions/a/resourceGroups/prod/providers"
VM, NIC = f"{GROUP}/Microsoft.Compute/virtualMachines/db-1", f"{GROUP}/Microsoft.Network/networkInterfaces/db"
MANAGEMENT_GROUP = "/providers/Microsoft.Management/managementGroups/corp"
ATTACHMENTS = [{"nic": NIC, "primary": True, "delete_option": "Detach"}]
CALL = {"decided": 5.0, "answer": "accepted", "operation": "url", "answered": 6.0, "error": "No."}
PROGRESS = {
    "phase": "swap",
    "since": 2.0,
    "tries": 1,
    "call": CALL,
    "not_before": 7.0,
    "held_since": 3.0,
    "rounds": 1,
}
ENTRIES = [
    (Queued, "alarm", {"subject": f"nics {VM.lower()}", "generation": "1f", "due": 9.0}),
    (nics.Reservation, "claim", {"nic": NIC, "vm": VM, "vm_id": "1", "holder": "db-1", "expires": 9.0}),
    (nics.Displaced, "displaced", {"nic": NIC, "guid": "2", "vm": VM, "vm_id": "1"}),
    (LooseEnds, "doubt", {"vm": VM, "count": 1, "until": 9.0, "spares": "1"}),
    (Fleet, "fleet", {"moves": {VM.lower(): ["etcd"]}, "failures": 1}),
    (nics.LastHolder, "tenure", {"nic": NIC, "vm": VM, "zone": "1", "free_since": 9.0, "free_etag": "e"}),
    (
        nics.OpenAsk,
        "waiting",
        {"vm": VM, "vm_id": "1", "ask": "set etcd", "since": 1.0, "was_new": True, "code": "nic-held"}
        | {"holders": [VM]},
    ),
    (KnownMachine, "pool-member", {"machine": VM, "nics": [NIC], "pools": []}),
    # Added since format 1.
    (
        KnownMachine,
        "pool-member",
        {"machine": VM, "nics": [NIC], "pools": [], "drained": [NIC], "ips": ["10.0.1.4"]},
    ),
    (GroupListing, "management-group", {"group": MANAGEMENT_GROUP, "subscriptions": ["/subscriptions/a"]}),
    (
        Queued,
        "alarm",
        {"subject": "sweep", "generation": "1f", "due": 9.0, "urgent": True, "operations": "d", "sent": True},
    ),
    (RecentRemovals, "removals", {"container": "tags team", "count": 2, "latest": ["a", "b"], "lapses": 9.0}),
    (Waitlisted, "waiter", {"job": "nics", "subject": VM, "places": {"set etcd": [True, "000000000001"]}}),
    (
        PlaceInLine,
        "place-in-line",
        {"job": "nics", "claim": "set etcd", "subject": VM, "ready": True, "order": "1"},
    ),
    # Added since format 2.
    (Pauses, "pauses", {"all": [{"job": "pools", "since": 1.0, "until": 2.0, "why": "a", "reminded": 3.0}]}),
    (
        Move,
        "move",
        {"vm": VM, "vm_id": "1", "opened": 1.0, "ask": NIC.lower(), "fingerprint": "f", "sets": ["etcd"]}
        | {"old": ATTACHMENTS, "new": ATTACHMENTS, "was_running": True, "agent_was_ready": True}
        | {"stopped_at": 3.0, "running_since": 4.0, "swap_seen": True, "undone": 1}
        | {"given_up": "why", "failed": True, "progress": PROGRESS},
    ),
    (LooseEnds, "doubt", {"vm": VM, "unseen": True, "mark": "m"}),
    (nics.Displaced, "displaced", {"nic": NIC, "guid": "2", "vm": VM, "vm_id": "1", "went_with_vm": True}),
    (
        BackOff,
        "writes",
        {"job": "tags", "subject": VM, "most_parts": 2, "shared_as": "tags 1f"}
        | {
            "tries": {
                "a": {
                    "value": "b",
                    "times": 4,
                    "last": 8.0,
                    "until": 9.0,
                    "cause": "No.",
                    "code": "c",
                    "error": "E",
                }
            }
        },
    ),
    (
        RecentRemovals,
        "removals",
        {"container": "tags team", "count": 1, "latest": ["a"], "times": [5], "nodeless": {"b": 6.0}},
    ),
    (
        SettledRule,
        "rule",
        {"job": "tags", "keeps": ["a"]}
        | {
            "rule": {
                "name": "tags.rules[0]",
                "fingerprint": "f",
                "containers": ["a"],
                "drops_on_purpose": True,
            }
        },
    ),
]
for file in sorted(Path(__file__).parent.glob("*/stored_samples.py")):
    ENTRIES += import_module(f"tests.{file.parent.name}.stored_samples").ENTRIES
OUTCOME = {
    "job": "pools",
    "resource": VM,
    "status": "planned",
    "step": "set-pools",
    "code": "",
    "reason": "why",
}
MESSAGES = [
    {"type": "sweep", "nodes_only": True, "event_id": "1", "after": ["tags", VM.lower()]},
    {"type": "look", "resource": VM, "jobs": ["pools"], "event_id": "1", "generation": "1f", "attempt": 1}
    | {
        "pending": [
            {"operation": "url", "started": 1.0, "outcome": OUTCOME | {"duration": 0.0, "facts": {"a": "b"}}}
        ]
    },
    # Added since format 1.
    {"type": "sweep", "generation": "1f", "missed_a_listing": True},
    {"type": "look", "resource": VM, "urgent": True, "waited": 5.0}
    | {"pending": [{"operation": "url", "started": 1.0, "outcome": OUTCOME, "written": {"a": "b"}}]},
]


def holds(found, sample):
    if isinstance(sample, dict):
        return all(key in found and holds(found[key], value) for key, value in sample.items())
    if isinstance(sample, list):
        return len(found) == len(sample) and all(map(holds, found, sample))
    return found == sample


@pytest.mark.parametrize(("model", "kind", "sample"), ENTRIES, ids=[kind for _, kind, _ in ENTRIES])
def test_journal_entry_opens_whole(model, kind, sample):
    old, new = SqliteStore(), SqliteStore()
    old.swap([Row(kind, "key", json.dumps(sample), None)])
    [entry] = Journal(old).scan(model)
    Journal(new).save(model(**vars(entry) | {"version": None}))
    assert holds(json.loads(new.scan(kind)[0].body), sample)


def test_every_kind_of_entry_has_a_sample():
    def kinds(model):
        return {vars(model).get("kind"), *(kind for each in model.__subclasses__() for kind in kinds(each))}

    assert kinds(Entry) - {None} == {kind for _, kind, _ in ENTRIES}


@pytest.mark.parametrize("sample", MESSAGES, ids=lambda sample: sample["type"])
def test_message_opens_whole(sample):
    assert holds(json.loads(encode(decode(json.dumps(sample)))), sample)


def test_page_of_the_history_opens_whole():
    page = (
        "eJw9j0sKwzAMRO+idWj62eUqpQRFVohLsIwlt5SQu1cOtDu9ecyA7hssogYDYM7QwVMmv1MkdSisUguxJ73WSanEbF"
        "GS9uhWDa2quxnjyuFIODu3KkloNTpWUCU5vJePY6gF2wgMl9O5A35xsjEG9+x2RjLf3AA9mGD3JBa1UZl/jRX/fG1MUpM/cNsfX2GlQKQ="
    )
    store = SqliteStore()
    store.swap([Row("troubles", "1f-", page, None)])
    [line] = History(store).read(now=9)
    assert holds(
        asdict(line),
        {
            "host": "app",
            "job": "nics",
            "resource": "/subscriptions/a",
            "status": "failed",
            "step": "s",
            "code": "c",
            "reason": "why",
            "duration": 1.0,
            "event_id": "e",
            "facts": {"a": "b"},
            "first_seen": 1.0,
            "last_seen": 2.0,
            "count": 3,
        },
    )


def test_marks_keep_their_spelling():
    owner = Owner("blue", ResourceId(f"{GROUP}/Microsoft.Network/privateEndpoints/kafka"))
    assert Owner.from_tags({"moorings-owned": "blue", "moorings-endpoint": "a/prod/kafka"}) == owner
    assert MoveMark.of("1f", ["etcd"], 86400).value == "1970-01-02T00:00:00Z 20af2e45 c38cbd92"
    assert OwnedNames().changed(add=["Team", "zone"]).value == "VD4zxyosi0"
    assert BackendAddress("moorings-db-1-21221a24f3cb", "", None).mark == ("", machine_digest(ResourceId(VM)))
    assert address_name(ResourceId(VM), "blue") == "moorings-db-1-21221a24f3cb_16477688"
    marks = {"moorings-tags": "VD4zx.", "moorings-tags-blue": "yosi0"}
    read = Ownership.read(Tags(marks), "moorings-tags", "blue")
    assert ({read.made_by("team"), read.made_by("zone")}, read.as_tags()) == ({"default", "blue"}, marks)
    assert Tags({"moorings-tags-blue": "q1Ple"}).is_copied_label("Team")
    assert Content(value="10.0.1.4", ips=()).digest == "feddc6df1af46a26"
