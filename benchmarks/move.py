"""How long a VM is down for a move, in real time, with Azure's own durations."""

from collections.abc import Iterator
from unittest.mock import patch
from urllib.parse import urlsplit

from benchmarks.stage import Result, events_about, hosted, served, stage
from tests.harness import Az, functions_host
from tests.world import World

LONGEST_QUEUE_POLL = 1.0
"""host.json's maxPollingInterval. The host polls sooner after a message; this is its worst case."""


def _downtime(world: World, vm: str, nic: str) -> float:
    assert (world.nics(vm), world.power(vm)) == ([nic], "running")
    sent = {urlsplit(each.url).path.lower(): each.time for each in world.cloud.log if each.method == "POST"}
    return sent[f"{vm}/start".lower()] + world.cloud.durations.start - sent[f"{vm}/deallocate".lower()]


def downtime() -> Iterator[Result]:
    with stage() as world:
        world.nic("ours"), world.nic("theirs")
        scripted, moved = world.vm("scripted"), world.vm("moved", {"moorings-nic": "ours"})
        with served(world, "nics: {settle: 0s, restart: always}") as env:
            with hosted(env) as host, patch.object(functions_host, "POLL_SECONDS", LONGEST_QUEUE_POLL):
                host.deliver(events_about(world, moved)[0])
                host.drain(timeout=300)
            with Az(env) as az:
                az("vm", "deallocate", "--ids", scripted)
                az("vm", "nic", "set", "-g", "prod", "--vm-name", "scripted", "--nics", "theirs")
                az("vm", "start", "--ids", scripted)
        durations = world.cloud.durations
        floor = durations.deallocate + durations.vm_update + durations.start
        ours, theirs = _downtime(world, moved, "ours"), _downtime(world, scripted, "theirs")
    yield Result(
        "at most 1.1x Azure's own time",
        f"{ours:.1f} s against {floor:.0f} s, {ours / floor:.2f}x",
        ours <= 1.1 * floor,
    )
    yield Result("below the az script", f"{ours:.1f} s against {theirs:.1f} s", ours < theirs)
