"""Runs a server program on loopback for as long as a test needs it."""

import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from tests.harness.environment import LOOPBACK, child_environment

START_TIMEOUT = 90


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


class Server:
    """A child process that works in `folder`, and whose output is shown if it does not start."""

    def __init__(self, command, folder, settings=None):
        self._name = Path(command[0]).name
        self._log = folder / f"{self._name}.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env=child_environment(folder, settings or {}),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # Its data is thrown away, so a graceful stop would only be slower.
        self.process.kill()
        self.process.communicate()

    def wait_until(self, ready):
        deadline = time.monotonic() + START_TIMEOUT
        while not ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                output = self._log.read_text(errors="replace")[-4000:]
                raise RuntimeError(f"{self._name} did not start:\n{output}")
            time.sleep(0.05)
