"""The service's HTTP interface: events, probes and metrics."""

import hmac
import json
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import make_wsgi_app
from werkzeug import Request, Response
from werkzeug.routing import Map, Rule

from moorings.core.errors import ConfigError, Trouble
from moorings.engine.events import Event, SetAside, read_events, split_batch
from moorings.hosts.service.service import Service
from moorings.hosts.service.threads import log

KEY_SETTING = "MOORINGS_EVENTS_KEY"
_MOST_EVENTS = 5000
_VALIDATION = "Microsoft.EventGrid.SubscriptionValidationEvent"


def _text(status: int, text: str, headers: dict[str, str] | None = None) -> Response:
    return Response(f"{text}\n".encode(errors="replace"), status, headers, mimetype="text/plain")


def _probe(why_not: str | None) -> Response:
    return _text(503, why_not) if why_not else _text(200, "ok")


def _is_from_a_web_page(request: Request) -> bool:
    """Any page can post to loopback. Its Origin is a URL or `null`; that of CloudEvents is a bare host."""
    origin = request.headers.get("Origin", "")
    return origin == "null" or "://" in origin


def _validation_code(payloads: list[Any]) -> str | None:
    match payloads:
        case [{"eventType": kind, "data": {"validationCode": str(code)}}] if kind == _VALIDATION:
            return code
    return None


class Web:
    """A WSGI application. With a `key`, /events needs it; with none, /events is served on loopback only."""

    def __init__(self, service: Service, key: str | None, is_loopback: bool) -> None:
        self._service = service
        self._key = key
        self.takes_events = bool(key) or is_loopback
        metrics = make_wsgi_app(service.metrics.registry)
        rules = [
            Rule("/events", methods=["POST", "OPTIONS"], endpoint=self._events),
            Rule("/healthz", methods=["GET"], endpoint=lambda _: _probe(service.why_not_alive)),
            Rule("/readyz", methods=["GET"], endpoint=lambda _: _probe(service.controller.why_not_ready)),
            Rule("/metrics", methods=["GET"], endpoint=lambda _: metrics),
        ]
        self._routes = Map(rules, strict_slashes=False, merge_slashes=False)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return Request.application(self._route)(environ, start_response)

    def _route(self, request: Request) -> Any:
        handler, _ = self._routes.bind("").match(request.path, request.method)
        return handler(request)

    def _events(self, request: Request) -> Response:
        if not self.takes_events:
            return _text(404, f"Off loopback, /events is served only if {KEY_SETTING} is set.")
        if not self._key and _is_from_a_web_page(request):
            return _text(403, f"A web page may send events only with the key in {KEY_SETTING}.")
        if not self._has_the_key(request):
            remedy = "Send the key as `Authorization: Bearer KEY`, or as `?key=KEY`."
            return _text(401, remedy, {"WWW-Authenticate": "Bearer"})
        if request.method == "OPTIONS":
            return self._agree_to_cloud_events(request)
        try:
            payloads = split_batch(request.get_data(), "the request's body")
        except ConfigError as error:
            return self._admit([SetAside("", "malformed-event", str(error))], _text(400, str(error)))
        if len(payloads) > _MOST_EVENTS:
            why = f"its batch has {len(payloads):,} events, and Event Grid sends at most {_MOST_EVENTS:,}"
            return self._admit([SetAside("", "malformed-event", why)], _text(413, f"Split it: {why}."))
        if (code := _validation_code(payloads)) is not None:
            return Response(json.dumps({"validationResponse": code}), mimetype="application/json")
        return self._admit(list(read_events(payloads)), _text(200, "ok"))

    def _has_the_key(self, request: Request) -> bool:
        if not self._key:
            return True
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        # An Event Grid subscription keeps its endpoint's query secret, and sends it in the handshake too.
        given = [token.strip() if scheme.lower() == "bearer" else "", request.args.get("key", "")]
        return any(hmac.compare_digest(each.encode(), self._key.encode()) for each in given)

    def _agree_to_cloud_events(self, request: Request) -> Response:
        headers = {"Allow": "POST, OPTIONS"}
        if origin := request.headers.get("WebHook-Request-Origin"):
            headers |= {"WebHook-Allowed-Origin": origin, "WebHook-Allowed-Rate": "*"}
        return _text(200, "ok", headers)

    def _admit(self, events: list[Event | SetAside], reply: Response) -> Response:
        try:
            self._service.controller.admit(events)
        except Trouble as trouble:
            log.warning("Events were turned away, for their sender to try again. %s", trouble)
            return _text(503, "The events cannot be queued now. Try again.", {"Retry-After": "10"})
        return reply
