"""The shared world in real time behind the sandbox's proxy, for Moorings in another process."""

import subprocess
import sys
from pathlib import Path

from moorings_sandbox import Server
from moorings_sandbox.clock import RealClock
from tests.harness.environment import child_environment
from tests.world import World

MOORINGS = Path(sys.executable).with_name("moorings")


class LiveWorld(World):
    def __init__(self, folder):
        super().__init__(folder, clock=RealClock(), speed=2000)
        self.server = Server(self.cloud)
        self.config_file = folder / "moorings.yaml"

    def __enter__(self):
        self.server.__enter__()
        return self

    def __exit__(self, *_):
        self.server.__exit__()

    def run(self, *words, stdin=b"", **env):
        """Runs the installed command in the world's folder."""
        result = subprocess.run(
            [MOORINGS, *map(str, words)],
            env=child_environment(self.folder, self.server.env | env),
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            timeout=120,
        )
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        assert "Traceback" not in result.stderr
        return result
