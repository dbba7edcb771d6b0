"""A service beside the sandbox: in this process, or as the installed command."""

import json
import subprocess
import time
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from queue import SimpleQueue
from textwrap import dedent
from threading import Event, Thread

import requests
from prometheus_client.parser import text_string_to_metric_families
from werkzeug.test import Client

from moorings.hosts.service.controller import Intervals
from moorings.hosts.service.service import Service
from moorings.hosts.service.web import Web
from moorings_sandbox import SandboxCredential, SandboxTransport
from tests.harness.environment import child_environment
from tests.live_world import MOORINGS
from tests.world import SUBSCRIPTION

PATIENCE = 120
"""Only a test that fails waits this long."""
NEVER = 1e6
QUICK = Intervals(sweep=NEVER, outages=NEVER, gauges=0.05, config=0.02, wind_down=0.02)


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def samples(text):
    """The metrics by their names as Prometheus writes them: `name{label="value"}`."""
    list(text_string_to_metric_families(text))
    lines = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, _, value in lines}


class SkippingClock:
    """The wall clock, except that it skips what it is asked to sleep."""

    def __init__(self):
        self._skipped = 0

    def now(self):
        return time.time() + self._skipped

    def sleep(self, seconds):
        self._skipped += seconds


class Gate:
    """Holds Moorings' writes, or its reads, whose URL has `word` in it, until it is opened."""

    def __init__(self, world, word, reads=False):
        self._opened, self._held = Event(), []

        def intercept(request, send):
            if word in request.url and (request.method == "GET") == reads:
                self._held.append(request)
                assert self._opened.wait(PATIENCE)
            return send(request)

        world.intercept = intercept

    @property
    def held(self):
        return len(self._held)

    def wait(self):
        eventually(lambda: self.held)

    def open(self):
        self._opened.set()


class InProcess:
    """Its first sweep is over when this returns, and no other comes unless `intervals` says so."""

    def __init__(
        self, world, config, *, key=None, is_loopback=True, intervals=None, timeout=PATIENCE, **options
    ):
        self.world, self.outcomes, self._stop_requests = world, [], SimpleQueue()
        self.file = options.pop("file", world.folder / "moorings.yaml")
        if config is not None:
            self.configure(config)
        self.service = Service(
            self.file,
            report=self.outcomes.append,
            stop_requests=self._stop_requests,
            intervals=replace(QUICK, **intervals or {}),
            credential=SandboxCredential(world.cloud),
            transport=SandboxTransport(world.cloud, world._network),
            clock=world.clock,
            **options,
        )
        self.http = Client(Web(self.service, key, is_loopback))
        self._result = Future()
        Thread(target=lambda: self._result.set_result(self.service.run(timeout)), daemon=True).start()
        self.wait_for("swept")

    def configure(self, text, scope=SUBSCRIPTION):
        partial = self.file.with_suffix(".partial")
        partial.write_text(f"scope: [{scope}]\n{dedent(text)}")
        partial.replace(self.file)

    def count(self, code):
        return sum(each.code == code for each in self.outcomes)

    def wait_for(self, code, times=1):
        eventually(lambda: self.count(code) >= times)

    def deliver(self):
        assert self.http.post("/events", json=self.world.cloud.take_events()).status_code == 200

    def metrics(self):
        return samples(self.http.get("/metrics").text)

    def is_ready(self):
        return self.http.get("/readyz").status_code == 200

    def stop(self):
        self._stop_requests.put(None)

    def begin_to_stop(self):
        self.stop()
        eventually(lambda: "finishing" in self.http.get("/readyz").text)

    def result(self):
        return self._result.result(PATIENCE)

    def abandon(self):
        self.stop(), self.stop()
        self.result()


class Command:
    """`moorings run` on a free port, with its log in a file."""

    def __init__(self, process, log):
        self.process, self._log = process, log
        listening = eventually(lambda: self._said("Listening on ") or self._fail_if_ended())
        self.url = listening.removeprefix("Listening on ").removesuffix(".")
        self.http = requests.Session()
        self.http.trust_env = False

    def _said(self, start):
        return next(
            (each["message"] for each in self.lines() if each.get("message", "").startswith(start)), None
        )

    def _fail_if_ended(self):
        assert self.process.poll() is None, self._log.read_text()

    def lines(self):
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    def metrics(self):
        return samples(self.http.get(f"{self.url}/metrics").text)


@contextmanager
def command(folder, env, *options):
    log = folder / "service.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [MOORINGS, "run", "--listen", "127.0.0.1:0", *map(str, options)],
            env=child_environment(folder, env),
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        yield Command(process, log)
    finally:
        process.kill()
        process.wait()
