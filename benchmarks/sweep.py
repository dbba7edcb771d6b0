"""A sweep of a large, settled subscription, with every job on."""

from collections.abc import Iterator

from benchmarks.stage import Result, Run, measure, served, stage
from tests.live_world import MOORINGS
from tests.world import is_write

CONFIG = """
nics:
tags: {rules: [{match: {}, set: {team: storefront}}]}
pools: [{match: {tags: {role: web}}, pool: POOL}]
endpoints: [{match: {}, publish: [{keyVault: vault}, {dnsZone: net/example.com}]}]
audit: [{match: {}, needs: [{direction: inbound, port: 443, peer: 10.0.0.0/16, why: its clients}]}]
"""


def _sweep(vms: int) -> tuple[Run, int]:
    with stage() as world:
        world.operator.zone("net", "example.com", [world.vnet])
        world.operator.subnet(
            world.subnet,
            nsg=world.operator.nsg("net", "guard"),
            nat_gateway=world.operator.nat_gateway("net", "out"),
        )
        pool = f"{world.operator.load_balancer('net', 'lb', subnet_id=world.subnet)}/backendAddressPools/pool"
        for n in range(vms):
            world.vm(f"vm-{n}", [{"moorings-nic": f"vm-{n}-nic"}, {"role": "web"}, *[{}] * 8][n % 10])
        for n in range(vms // 5):
            world.endpoint(f"endpoint-{n}")
        config = CONFIG.replace("POOL", pool)
        world.configure(config).sync()
        world.cloud.take_events()
        world.cloud.log.clear()
        with served(world, config) as env:
            run = measure([MOORINGS, "sync"], env, world.folder)
        assert "Nothing to do" in run.output and not any(map(is_write, world.requests())), run.output[:2000]
        return run, len(world.requests())


def settled_sweep() -> Iterator[Result]:
    (small, few), (large, many) = _sweep(1000), _sweep(10_000)
    yield Result(
        "requests grow with pages", f"{many} for 12,000 resources, {few} for 1,200", many < 12_000 / 25
    )
    yield Result("10,000 VMs and 2,000 endpoints in under 60 s", f"{large.seconds:.1f} s", large.seconds < 60)
    yield Result("under 400 MB", f"{large.megabytes:.0f} MB", large.megabytes < 400)
    ratio = large.seconds / small.seconds
    yield Result("at most 12x the time for a tenth", f"{ratio:.1f}x ({small.seconds:.1f} s)", ratio <= 12)
