"""The host's end of a Python worker process. worker_main.py is the other."""

import json
import select
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

from tests.harness.tools import tool

REPLY_TIMEOUT = 120
INDEXING = "indexing"


class InvocationFailed(Exception):
    """A function raised, or the app could not be indexed. The text has the worker's traceback."""

    def __init__(self, function, error):
        super().__init__(f"{function} failed: {error}")
        self.function = function


@dataclass(frozen=True)
class LogLine:
    function: str
    logger: str
    level: str
    message: str


class Worker:
    def __init__(self, app_dir, env):
        self.logs = []
        self._one_at_a_time = threading.Lock()
        self._process = subprocess.Popen(
            [tool("worker-python"), Path(__file__).with_name("worker_main.py")],
            cwd=app_dir,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def close(self):
        self._process.kill()
        self._process.communicate()

    def index(self):
        """Wait for the worker to start. Returns each function's bindings, by its name."""
        return self._reply(INDEXING)["functions"]

    def invoke(self, function, parameter, data, metadata):
        """`data` and each value of `metadata` are typed as the host types them: {"json": text}, say."""
        call = {"function": function, "parameter": parameter, "data": data, "metadata": metadata}
        with self._one_at_a_time:
            print(json.dumps(call), file=self._process.stdin, flush=True)
            self._reply(function)

    def _reply(self, function):
        if not select.select([self._process.stdout], [], [], REPLY_TIMEOUT)[0]:
            self._process.kill()
            raise TimeoutError(f"{function} did not finish in {REPLY_TIMEOUT} s")
        if not (line := self._process.stdout.readline()):
            raise RuntimeError(f"The worker exited {self._process.wait()} during {function}; see its stderr")
        reply = json.loads(line)
        self.logs.extend(LogLine(function, **entry) for entry in reply["logs"])
        if "error" in reply:
            raise InvocationFailed(function, reply["error"])
        return reply
