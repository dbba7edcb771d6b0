"""`make smoke`, with the real az against the sandbox."""

import subprocess

from moorings_sandbox import Cloud, Server
from tests.harness import ROOT, Az


def test_smoke_replaces_a_vm_publishes_an_endpoint_and_cleans_up():
    cloud = Cloud(speed=2000)
    with Server(cloud) as server, Az(server.env) as az:
        result = subprocess.run(
            [ROOT / "scripts/smoke.sh"], env=az.env, capture_output=True, text=True, timeout=280
        )

    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == [
        "ok: db-1 runs on the stable IP: 10.0.0.100 VM running",
        "ok: db-2 runs on the stable IP: 10.0.0.100 VM running",
        "ok: files.smoke.internal names the endpoint: 10.0.0.6",
    ]
    assert cloud.resources("Microsoft.Resources/resourceGroups") == []
