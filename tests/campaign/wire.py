"""The faulty network between workers and Azure, under the real SDKs."""

import json
from functools import cache
from itertools import count

from azure.core.credentials import AccessToken
from azure.core.exceptions import ServiceResponseError

from moorings.azure.clouds import CLOUDS
from moorings.azure.connection import Connection
from moorings_sandbox import Response, SandboxTransport
from moorings_sandbox.tokens import Tokens
from tests.campaign.estate import FUNCTION_TIMEOUT, name_of
from tests.campaign.hardships import Call
from tests.campaign.witness import BEGAN_AT, SENT_AT, SENT_BY, aim

_LISTINGS = (
    "virtualmachines",
    "networkinterfaces",
    "privateendpoints",
    "publicipaddresses",
    "loadbalancers",
    "secrets",
)
_REFUSALS = {
    "409": (409, "Conflict"),
    "412": (412, "PreconditionFailed"),
    "429": (429, "TooManyRequests"),
    "500": (503, "ServiceUnavailable"),
}


class _Credential:
    """No two of its tokens are the same, so that one can expire by itself."""

    def __init__(self):
        self._serial = count()

    def get_token(self, *scopes, **_):
        token, expires = Tokens().issue("moorings", scopes[0])
        return AccessToken(f"{token}{next(self._serial)}", expires)


@cache
def shared_connection():
    """SDK clients are slow to build and keep only a token, so the histories of a process share them."""
    transport = SandboxTransport(None)
    return Connection(CLOUDS["AzureCloud"], _Credential(), transport), transport


def _expired_token():
    tokens = Tokens()
    tokens.generation -= 1
    return f"Bearer {tokens.issue('moorings', '')[0]}"


class Wire:
    def __init__(self, history):
        self._history = history
        self._expired = set()
        self._listed = {}
        self.connection, transport = shared_connection()
        transport.cloud, transport.intercept = history.cloud, self._carry

    def _carry(self, request, send):
        if "authorization" not in request.headers:
            return send(request)  # Key Vault's first challenge comes once in a process, not in a history.
        history = self._history
        target, verb = aim(request.method, request.url)
        is_listing = name_of(target) in _LISTINGS or target.endswith(".com/a")
        point = "write" if verb != "GET" else "listing" if is_listing else "read"
        request.headers |= {SENT_BY: history.clock.actor.name, SENT_AT: repr(history.clock.now())}
        request.headers[BEGAN_AT] = repr(history.clock.actor.deadline - FUNCTION_TIMEOUT)
        label = f"{verb} {'/'.join(target.split('/')[-2:])}"
        if delay := history.hardship.delay(verb):
            history.clock.sleep(delay)
        try:
            return history.cross(
                point,
                label,
                lambda fault: self._answer(request, send, Call(point, verb, target), fault),
                ServiceResponseError,
            )
        except ServiceResponseError:
            history.logbook.lost_requests.append((history.clock.now(), target, verb))
            raise

    def _answer(self, request, send, call, fault):
        history, cloud, target = self._history, self._history.cloud, call.target
        if refusal := history.hardship.refusal(call):
            return send(request, refusal)
        if fault in _REFUSALS:
            wait = {"Retry-After": str(history.random.choice((1, 5, 40)))} if fault == "429" else None
            return send(request, Response.error(*_REFUSALS[fault], headers=wait))
        token = request.headers["authorization"]
        if fault == "expired-token":
            self._expired.add(token)
        if token in self._expired:
            request.headers["authorization"] = _expired_token()
        if fault == "outside-edit":
            history.person.meddle(target, history.random)
        if fault == "failed-operation":
            for verb in ("write", "delete", "deallocate", "start"):
                cloud.fail_next(verb, target, keep=history.random.random() < 0.3)
        response = send(request)
        cloud.operations.faults.clear()
        if "/versions" in request.url and response.status == 200:
            # Key Vault promises no order, and the sandbox's happens to be the helpful one.
            response = Response.of(200, response.json() | {"value": response.json()["value"][::-1]})
        if fault == "500-after":
            return Response.error(504, "GatewayTimeout")
        return self._lagging(request.url, response, fault) if call.point == "listing" else response

    def _lagging(self, url, response, fault):
        if response.status != 200:
            return response
        random, earlier = self._history.random, self._listed.setdefault(url, [])
        earlier.append(response)
        if fault in ("stale-listing", "short-listing"):
            clock = self._history.clock
            self._history.logbook.wrong_listings.append((clock.now(), clock.actor.name))
        if fault == "stale-listing":
            return random.choice(earlier[:-1] or earlier)
        if fault == "short-listing":
            listed = json.loads(response.body)["value"]
            return Response.of(200, {"value": [each for each in listed if random.random() < 0.4]})
        return response
