"""Access tokens: well-formed JWTs whose signature nobody checks."""

import base64
import json
import time
import uuid
from functools import lru_cache

from .messages import AzureError, Json, Request

TENANT = "00000000-0000-0000-0000-000000000000"
LIFETIME = 24 * 3600


@lru_cache(maxsize=256)
def object_id(principal: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, principal))


def _encode(part: Json) -> str:
    return base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")


@lru_cache(maxsize=256)
def _claims(token: str) -> tuple[str, str, float, int]:
    _, payload, _ = token.split(".")
    claims = json.loads(base64.urlsafe_b64decode(payload + "=="))
    return str(claims["sub"]), str(claims["aud"]), float(claims["exp"]), int(claims["generation"])


class Tokens:
    """Clients judge expiry by the real time, so tokens do too, whatever the cloud's clock says."""

    def __init__(self) -> None:
        self.generation = 0

    def issue(self, principal: str, audience: str) -> tuple[str, int]:
        now = int(time.time())
        claims = {
            "aud": audience,
            "iss": f"https://sts.windows.net/{TENANT}/",
            "iat": now,
            "exp": now + LIFETIME,
            "tid": TENANT,
            "oid": object_id(principal),
            "appid": object_id(principal),
            "sub": principal,
            "generation": self.generation,
        }
        return f"{_encode({'typ': 'JWT', 'alg': 'RS256'})}.{_encode(claims)}.c2FuZGJveA", now + LIFETIME

    def principal(self, request: Request, service: str) -> str:
        """Who sent a request, given a live token whose audience names the service."""
        if "authorization" not in request.headers:
            raise _refusal("AuthenticationFailed", "The 'Authorization' header is missing.")
        try:
            principal, audience, expires, generation = _claims(request.headers["authorization"].split()[-1])
        except (ValueError, LookupError, TypeError):
            raise _refusal("InvalidAuthenticationToken", "The access token is invalid.") from None
        if generation < self.generation or expires < time.time():
            raise _refusal("ExpiredAuthenticationToken", "The access token has expired.")
        if service not in audience:
            raise _refusal("InvalidAuthenticationTokenAudience", "The access token is for another audience.")
        return principal


def _refusal(code: str, message: str) -> AzureError:
    challenge = (
        f'Bearer authorization_uri="https://login.windows.net/{TENANT}", '
        f'error="invalid_token", error_description="{message}"'
    )
    return AzureError(401, code, message, {"WWW-Authenticate": challenge})
