import json
import shutil
import socket
from pathlib import Path

import pytest

from tests.harness import FunctionsHost, InvocationFailed

PLAIN_TEXT = {"messageEncoding": "none", "maxDequeueCount": 2, "visibilityTimeout": "00:00:30"}


@pytest.fixture
def start(azurite, tmp_path):
    """Starts the relay app with these queue settings in its host.json."""
    azurite.queues.create_queue("work")
    shutil.copy(Path(__file__).with_name("relay_app") / "function_app.py", tmp_path)
    # The app calls no Azure service, so a port that is held and never answers stands in for a sandbox.
    with socket.create_server(("127.0.0.1", 0)) as held:
        env = dict.fromkeys(["IDENTITY_ENDPOINT", "HTTPS_PROXY"], f"http://127.0.0.1:{held.getsockname()[1]}")

        def start(queues):
            (tmp_path / "host.json").write_text(json.dumps({"extensions": {"queues": queues}}))
            return FunctionsHost(tmp_path, env, azurite)

        yield start


def event(subject, delay=0, **more):
    return {"id": "1", "subject": subject, "data": {"delay": delay}, **more}


def logged(host):
    return [line.message for line in host.logs if line.logger == "relay"]


def test_events_of_both_schemas_and_timers_reach_their_functions(start):
    with start(PLAIN_TEXT) as host:
        host.deliver(event("grid"))
        host.deliver(event("cloud", specversion="1.0"))
        assert host.drain() == 2
        host.fire("sweep")

    assert host.functions["work"][0]["queueName"] == "work"
    assert logged(host) == ["grid, try 1", "cloud, try 1", "past due: False"]


def test_a_delayed_message_waits_unless_hurried(start):
    with start(PLAIN_TEXT) as host:
        host.deliver(event("later", delay=120))
        host.deliver(event("sooner", delay=60))
        with pytest.raises(TimeoutError, match="'work': 2"):
            host.drain(timeout=0.1)
        host.drain(hurry=True, timeout=30)

    assert logged(host) == ["sooner, try 1", "later, try 1"]


def test_a_failing_message_is_retried_and_then_poisoned(start):
    with start(PLAIN_TEXT) as host:
        host.deliver(event("bad"))
        with pytest.raises(InvocationFailed, match="work failed: ValueError: a bad message"):
            host.drain()
        with pytest.raises(TimeoutError):
            host.drain(timeout=0.1)
        host.drain(hurry=True, allow_failures=True)

    assert logged(host) == ["bad, try 1", "bad, try 2", "gave up on bad"]
    assert [failure.function for failure in host.failures] == ["work", "work"]


def test_messages_must_be_base64_unless_host_json_says_otherwise(start):
    with start({}) as host:
        host.deliver(event("ZW5jb2RlZA=="))
        host.deliver(event("plain text"))
        with pytest.raises(InvocationFailed, match="expects Base64"):
            host.drain()

    assert logged(host) == ["encoded, try 1"]


def test_the_app_cannot_import_what_is_not_deployed(start, tmp_path):
    (tmp_path / "function_app.py").write_text("import typer")

    with pytest.raises(InvocationFailed, match="No module named 'typer'"):
        start({})
