"""Marketplace images, which `az vm create` looks up to learn the OS. Each has one version."""

from ..arm.routing import Call, route
from ..messages import Json, Response

VERSIONS = "Microsoft.Compute/locations/*/publishers/*/artifacttypes/*/offers/*/skus/*/versions"


def _image(path: str) -> Json:
    segments = path.split("/")
    properties = {
        "osDiskImage": {"operatingSystem": "Windows" if "windows" in path.lower() else "Linux"},
        "dataDiskImages": [],
        "hyperVGeneration": "V2",
        "architecture": "x64",
        "features": [{"name": "SecurityType", "value": "TrustedLaunchSupported"}],
        "imageDeprecationStatus": {"imageState": "Active"},
    }
    return {"id": path, "name": segments[-1], "location": segments[6], "properties": properties}


@route("GET", VERSIONS, action="")
def list_versions(call: Call) -> Response:
    return Response.of(200, [_image(f"{call.path}/1.0.0")])


@route("GET", f"{VERSIONS}/*", action="")
def get_version(call: Call) -> Response:
    return Response.of(200, _image(call.path))
