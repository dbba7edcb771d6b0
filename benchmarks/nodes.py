"""A poll of a large cluster in which nothing changed."""

import os
from collections.abc import Iterator
from unittest.mock import patch

from benchmarks.stage import Result, measure, served, stage
from tests.harness import Cluster
from tests.live_world import MOORINGS

NODES = 5000
CONFIG = 'tags: {nodes: {labels: [topology.kubernetes.io/zone, "example.com/*"]}}'


def poll() -> Iterator[Result]:
    with stage() as world, Cluster() as cluster, patch.dict(os.environ, KUBECONFIG=str(cluster.kubeconfig)):
        for n in range(NODES):
            labels = {
                "topology.kubernetes.io/zone": f"eastus-{n % 3}",
                "example.com/team": "a",
                "kubernetes.io/os": "linux",
            }
            cluster.node(f"node-{n}", f"azure://{world.vm(f'node-{n}')}", labels)
        assert sum(each.step == "tag" for each in world.configure(CONFIG).sync()) == NODES
        since = len(world.cloud.log)
        with served(world, CONFIG) as env:
            run = measure([MOORINGS, "sync"], env | {"KUBECONFIG": cluster.kubeconfig}, world.folder)
        requests, writes = len(world.requests(since)), len(world.writes(since))
    yield Result(
        f"{NODES} nodes: no write, reads by the page",
        f"{requests} ARM requests, {writes} writes, {run.seconds:.1f} s, {run.megabytes:.0f} MB",
        not writes and requests < NODES / 25,
    )
