"""The way in for other processes: an HTTPS proxy that forwards nothing, and a managed identity endpoint."""

import json
import secrets
import socket
import ssl
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import parse_qsl, urlsplit

from .cloud import Cloud, serves
from .delivery import deliver
from .messages import Request, Response

IDENTITY_PATH = "/msi/token"


class Server:
    def __init__(
        self, cloud: Cloud, events_to: str | None = None, latency: float = 0.0, log: str | Path | None = None
    ) -> None:
        if events_to and urlsplit(events_to).scheme not in ("http", "https"):
            raise ValueError(f"events go to an http or https URL, not {events_to}")
        self.cloud, self.latency = cloud, latency
        self.env: dict[str, str] = {}
        self._events_to, self._log_path = events_to, log
        self._log: IO[str] | None = None
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._lock = threading.Lock()
        self._identity_header = secrets.token_hex(16)

    def __enter__(self) -> Self:
        import trustme  # an optional extra, which the in-process sandbox does without

        with ExitStack() as stack:
            self._authority = trustme.CA()
            bundle = Path(
                stack.enter_context(tempfile.TemporaryDirectory(prefix="moorings-sandbox-")), "ca.pem"
            )
            self._authority.cert_pem.write_to_path(str(bundle))
            if self._log_path:
                self._log = stack.enter_context(Path(self._log_path).open("a", buffering=1, encoding="utf-8"))
            listener = stack.enter_context(_Listener(self))
            stack.callback(listener.hang_up)
            threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(listener.shutdown)
            if self._events_to:
                stopped = threading.Event()
                threading.Thread(
                    target=deliver, args=(self.cloud, self._events_to, stopped), daemon=True
                ).start()
                stack.callback(stopped.set)
            self._stack = stack.pop_all()
        address = f"http://127.0.0.1:{listener.server_port}"
        self.env = {
            # Clients prefer the lower-case names, so an inherited one must not win.
            **dict.fromkeys(("HTTPS_PROXY", "https_proxy"), address),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,localhost"),
            "REQUESTS_CA_BUNDLE": str(bundle),
            "IDENTITY_ENDPOINT": address + IDENTITY_PATH,
            "IDENTITY_HEADER": self._identity_header,
            "AZURE_SUBSCRIPTION_ID": self.cloud.subscription,
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
        }
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def context_for(self, host: str) -> ssl.SSLContext:
        with self._lock:
            if host not in self._contexts:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                self._authority.issue_cert(host).configure_cert(context)
                self._contexts[host] = context
            return self._contexts[host]

    def answer(self, request: Request) -> Response:
        time.sleep(self.latency)
        response = self.cloud.handle(request)
        if self._log:
            line = json.dumps({"method": request.method, "url": request.url, "status": response.status})
            with self._lock:
                self._log.write(line + "\n")
        return response

    def identify(self, request: Request) -> Response:
        url = urlsplit(request.url)
        query = dict(parse_qsl(url.query))
        if url.netloc or url.path.rstrip("/") != IDENTITY_PATH:
            return Response.error(403, "SandboxForwardsNothing", f"The sandbox does not serve {request.url}.")
        if self._identity_header not in (
            request.headers.get("x-identity-header"),
            request.headers.get("secret"),
        ):
            return Response.error(401, "Unauthorized", "X-IDENTITY-HEADER must hold IDENTITY_HEADER's value.")
        if "resource" not in query:
            return Response.error(400, "BadRequest", "The resource parameter is required.")
        token, expires = self.cloud.tokens.issue(query.get("client_id", "moorings"), query["resource"])
        content = {"access_token": token, "expires_on": str(expires), "resource": query["resource"]}
        return Response.of(200, content | {"token_type": "Bearer"})


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, sandbox: Server) -> None:
        self.sandbox = sandbox
        self.connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", 0), _Connection)

    def hang_up(self) -> None:
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener
    host: str | None = None  # set once the connection is a tunnel

    def setup(self) -> None:
        super().setup()
        self.server.connections.add(self.connection)

    def handle(self) -> None:
        with suppress(OSError):  # a client may hang up at any moment
            super().handle()

    def finish(self) -> None:
        super().finish()
        self.server.connections.discard(self.connection)
        if self.host:
            self.connection.close()

    def do_CONNECT(self) -> None:
        host = self.path.rpartition(":")[0].lower()
        if self.host or not serves(host):
            self.send_error(403, "The sandbox forwards nothing")
            return
        self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        self.finish()
        self.request = self.server.sandbox.context_for(host).wrap_socket(self.connection, server_side=True)
        self.host, self.close_connection = host, False
        self.setup()

    def _serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = f"https://{self.host}{self.path}" if self.host else self.path
        request = Request(self.command, url, dict(self.headers), body)
        response = self.server.sandbox.answer(request) if self.host else self.server.sandbox.identify(request)
        self.send_response(response.status)
        for name, value in {**response.headers, "Content-Length": str(len(response.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_GET = do_HEAD = do_PUT = do_PATCH = do_POST = do_DELETE = _serve  # noqa: N815

    def log_message(self, format: str, *args: Any) -> None:
        """Requests go to the sandbox's own log."""
