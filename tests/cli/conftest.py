"""Runs the command line in this process, which costs far less than starting it."""

import json
import signal
import sys
from dataclasses import dataclass

import pytest

from moorings import cli
from tests.harness.environment import require_sandbox


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def run(live, monkeypatch, capsys):
    """`run("plan")`, in the live world's folder and signed in to its sandbox."""
    require_sandbox(live.server.env)
    for name, value in live.server.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(live.folder)
    # These would outlast the test.
    monkeypatch.setattr(cli, "collect_garbage_rarely", lambda every: None)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["moorings", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return Ran(ended.value.code or 0, *capsys.readouterr())

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)
