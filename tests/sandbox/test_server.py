"""The proxy, with unmodified clients."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import requests
from azure.core.messaging import CloudEvent
from azure.eventgrid import EventGridPublisherClient
from azure.identity import ManagedIdentityCredential
from azure.keyvault.secrets import SecretClient
from azure.mgmt.network import NetworkManagementClient

from moorings_sandbox import Cloud, Operator, Server


@pytest.fixture
def server(cloud, monkeypatch, tmp_path):
    with Server(cloud, log=tmp_path / "log") as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


def test_the_sdks_need_only_the_environment(server, cloud, subnet, tmp_path):
    network = NetworkManagementClient(ManagedIdentityCredential(), cloud.subscription)
    vault = SecretClient("https://kv.vault.azure.net", ManagedIdentityCredential(client_id="other"))

    vault.set_secret("prefix", network.subnets.get("net", "main", "a").address_prefix)

    assert cloud.secret("kv", "prefix").value == "10.0.0.0/24"
    assert (cloud.log[-1].principal, cloud.log[-1].body["value"]) == ("other", "10.0.0.0/24")
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert lines[-1] == {"method": "PUT", "url": cloud.log[-1].url, "status": 200}


def test_a_topic_keeps_what_is_published(server, cloud):
    # This client drops a `transport=` argument, so only the proxy keeps it in the sandbox.
    url = "https://outcomes.eastus-1.eventgrid.azure.net/api/events"

    EventGridPublisherClient(url, ManagedIdentityCredential()).send(
        [CloudEvent("/moorings", "Moved", data={"vm": "db"})]
    )

    assert [(event["type"], event["data"]) for event in cloud.published] == [("Moved", {"vm": "db"})]


def test_nothing_is_forwarded(server):
    own_port = server.env["HTTPS_PROXY"].removeprefix("http://")
    with requests.Session() as session:
        session.trust_env = False
        with pytest.raises(requests.exceptions.ProxyError, match="forwards nothing"):
            session.get(f"https://{own_port}/", proxies={"https": server.env["HTTPS_PROXY"]})


def test_the_identity_endpoint_wants_its_header(server):
    assert requests.get(server.env["IDENTITY_ENDPOINT"], params={"resource": "x"}).status_code == 401


def test_an_event_is_delivered_again_until_it_is_taken():
    received, statuses = queue.Queue(), [200, 503]

    class Subscriber(BaseHTTPRequestHandler):
        def do_POST(self):
            events = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(statuses.pop())
            self.end_headers()
            received.put(
                (self.headers["aeg-event-type"], self.headers["aeg-delivery-count"], events[0]["subject"])
            )

    cloud = Cloud(speed=1000)
    with HTTPServer(("127.0.0.1", 0), Subscriber) as subscriber:
        threading.Thread(target=subscriber.serve_forever, args=(0.01,), daemon=True).start()
        with Server(cloud, events_to=f"http://127.0.0.1:{subscriber.server_port}/"):
            group = Operator(cloud).group("prod")
            deliveries = [received.get(timeout=10) for _ in range(2)]
        subscriber.shutdown()

    assert deliveries == [("Notification", "0", group), ("Notification", "1", group)]
