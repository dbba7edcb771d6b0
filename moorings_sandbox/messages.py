"""Requests, responses and refusals."""

import json
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass
class Request:
    method: str
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    def __post_init__(self) -> None:
        self.headers = {name.lower(): value for name, value in self.headers.items()}

    def json(self) -> Any:
        try:
            return json.loads(self.body) if self.body else None
        except ValueError as error:
            raise AzureError(400, "InvalidRequestContent", f"The request is not JSON: {error}.") from error


@dataclass
class Response:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    @classmethod
    def of(cls, status: int, content: Any = None, headers: dict[str, str] | None = None) -> "Response":
        if content is None:
            return cls(status, headers or {})
        headers = {"Content-Type": "application/json; charset=utf-8", **(headers or {})}
        return cls(status, headers, json.dumps(content, separators=(",", ":")).encode())

    @classmethod
    def error(
        cls, status: int, code: str, message: str = "", headers: dict[str, str] | None = None
    ) -> "Response":
        return AzureError(status, code, message or code, headers).response()

    def json(self) -> Any:
        return json.loads(self.body) if self.body else None


class AzureError(Exception):
    """Azure refused a request, or a long operation did not succeed."""

    def __init__(
        self, status: int, code: str, message: str, headers: dict[str, str] | None = None, **details: Any
    ) -> None:
        super().__init__(f"{code}: {message}")
        self.status, self.code, self.headers = status, code, headers
        self.content: Json = {"code": code, "message": message, **details}

    def response(self) -> Response:
        return Response.of(self.status, {"error": self.content}, self.headers)


def unknown_operation(method: str, url: str) -> AzureError:
    # Not 404, which a client would take for "absent", and not 5xx, which it would retry.
    return AzureError(400, "SandboxUnknownOperation", f"The sandbox does not model {method} {url}.")


def copy_of(value: Any) -> Any:
    return json.loads(json.dumps(value))


def dig(value: Any, *path: str) -> Any:
    """The value at a path of keys, or None where the path ends early."""
    for name in path:
        if value is None:
            return None
        value = value.get(name)
    return value


def merged(base: Json, patch: Json) -> Json:
    """`base` after a PATCH: objects merge, and everything else is replaced."""
    result = dict(base)
    for name, value in patch.items():
        old = result.get(name)
        result[name] = merged(old, value) if isinstance(old, dict) and isinstance(value, dict) else value
    return result
