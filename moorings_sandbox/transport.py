"""The way in for the Azure SDKs, in process."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from azure.core.credentials import AccessToken
from azure.core.pipeline.transport import HttpResponse, HttpTransport
from azure.core.rest import HttpRequest
from azure.core.rest._http_response_impl import HttpResponseImpl
from azure.core.utils import case_insensitive_dict

from .cloud import Cloud
from .messages import Request, Response

Send = Callable[[Request], Response]
Intercept = Callable[[Request, Send], Response]


class SandboxCredential:
    def __init__(self, cloud: Cloud, principal: str = "moorings") -> None:
        self._cloud, self._principal = cloud, principal

    def get_token(self, *scopes: str, **_: Any) -> AccessToken:
        return AccessToken(*self._cloud.tokens.issue(self._principal, scopes[0].removesuffix("/.default")))


class _RestResponse(HttpResponseImpl):
    def __init__(self, request: HttpRequest, response: Response) -> None:
        headers = case_insensitive_dict(response.headers)
        super().__init__(
            request=request,
            internal_response=None,
            status_code=response.status,
            reason=HTTPStatus(response.status).phrase,
            content_type=headers.get("Content-Type"),
            headers=headers,
            stream_download_generator=None,
        )
        self._content = response.body
        self._is_closed = self._is_stream_consumed = True

    def iter_raw(self, **kwargs: Any) -> Any:
        return self.iter_bytes(**kwargs)


class _LegacyResponse(HttpResponse):
    def __init__(self, request: Any, response: Response) -> None:
        super().__init__(request, None)
        self.status_code, self.reason = response.status, HTTPStatus(response.status).phrase
        self.headers = case_insensitive_dict(response.headers)
        self.content_type = self.headers.get("Content-Type")
        self._body = response.body

    def body(self) -> bytes:
        return self._body


class SandboxTransport(HttpTransport[Any, Any]):
    """`intercept(request, send)` stands between the SDK and the cloud, to play a faulty network."""

    def __init__(self, cloud: Cloud, intercept: Intercept | None = None) -> None:
        self.cloud, self.intercept = cloud, intercept

    def send(self, request: Any, **_: Any) -> Any:
        is_rest = isinstance(request, HttpRequest)
        content = (request.content if is_rest else request.data) or b""
        body = content.encode() if isinstance(content, str) else content
        sent = Request(request.method, request.url, dict(request.headers), body)
        response = self.intercept(sent, self.cloud.handle) if self.intercept else self.cloud.handle(sent)
        return _RestResponse(request, response) if is_rest else _LegacyResponse(request, response)

    def sleep(self, duration: float) -> None:
        self.cloud.clock.sleep(duration)

    def open(self) -> None:
        """There is no connection to open."""

    def close(self) -> None:
        """There is no connection to close."""

    def __exit__(self, *_: object) -> None:
        self.close()
