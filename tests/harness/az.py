"""The real Azure CLI, as an outside client of a sandbox."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.harness.environment import child_environment, require_sandbox
from tests.harness.tools import tool

TIMEOUT = 180


class AzFailed(Exception):
    def __init__(self, result):
        super().__init__(f"az {shlex.join(result.args[1:])} exited {result.returncode}:\n{result.stderr}")
        self.returncode = result.returncode
        self.stderr = result.stderr


class Az:
    """`az`, logged in to the sandbox that `env` points at, with a home folder of its own.

    `self.env` is the whole environment for a script that calls `az` and `moorings`.
    """

    def __init__(self, env):
        require_sandbox(env)
        self._command = tool("az")
        self._home = TemporaryDirectory(prefix="az-")
        folders = [self._command.parent, Path(sys.executable).parent, os.environ["PATH"]]
        own = {
            "PATH": os.pathsep.join(map(str, folders)),
            "AZURE_CONFIG_DIR": Path(self._home.name, ".azure"),
        }
        self.env = child_environment(self._home.name, {**env, **own})
        self("login", "--identity")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._home.cleanup()

    def __call__(self, *words):
        """Run `az` with one argument per word. Returns its JSON, or None if it prints nothing."""
        result = subprocess.run(
            [self._command, *map(str, words), "--output", "json"],
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        if result.returncode:
            raise AzFailed(result)
        return json.loads(result.stdout) if result.stdout.strip() else None
