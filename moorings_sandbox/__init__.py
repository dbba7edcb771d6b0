"""A local Azure that says no where Azure does. It shares no code with the product."""

from .clock import RealClock, VirtualClock
from .cloud import Cloud
from .messages import AzureError, Request, Response
from .operator import Operator
from .server import Server
from .transport import SandboxCredential, SandboxTransport

__all__ = [
    "AzureError",
    "Cloud",
    "Operator",
    "RealClock",
    "Request",
    "Response",
    "SandboxCredential",
    "SandboxTransport",
    "Server",
    "VirtualClock",
]
