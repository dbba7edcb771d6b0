"""The compiled templates, and the values that a parameter file gives the app's."""

import json
import re
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from moorings.azure.models.base import Json
from moorings.core.errors import ConfigError
from moorings.install.package import INFRA

Bicep = Callable[[str, Path], Json]
_OTHERS = ("app-roles", "access", "management-group-access", "topic-roles", "events", "no-sweep")


@dataclass(frozen=True)
class Templates:
    by_name: dict[str, Json]
    """`app` is main.bicep."""
    values: Json
    """The values that the parameter file gives the app's parameters."""
    is_users_file: bool


def compile_templates(bicep: Bicep, parameters: Path | None) -> Templates:
    # Alone: az downloads Bicep on first use, with no lock.
    topic = bicep("build", INFRA / "modules/topic.bicep")
    with ThreadPoolExecutor(max_workers=3) as pool:
        app = pool.submit(_app, bicep, parameters or INFRA / "main.bicepparam")
        others = {name: pool.submit(bicep, "build", INFRA / f"{name}.bicep") for name in _OTHERS}
    template, values = app.result()
    by_name = {"app": template, "topic": topic, **{name: each.result() for name, each in others.items()}}
    return Templates(by_name, values, bool(parameters))


def _app(bicep: Bicep, file: Path) -> tuple[Json, Json]:
    try:
        content = file.read_bytes()
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}. Name the parameter file with --parameters.") from None
    if file.suffix.lower() != ".bicepparam":
        values = _values(content, file)
        return bicep("build", INFRA / "main.bicep"), values
    with TemporaryDirectory() as scratch:
        # Without a clone, the main.bicep that the file names is the one in this package.
        if re.search(rb"using\s+'(\./)?main\.bicep'", content) and not file.with_name("main.bicep").exists():
            file = Path(shutil.copy(file, shutil.copytree(INFRA, Path(scratch, "infra"))))
        compiled = bicep("build-params", file)
    return json.loads(compiled["templateJson"]), _values(compiled["parametersJson"], file)


def _values(content: bytes | str, file: Path) -> Json:
    try:
        return {name: each["value"] for name, each in json.loads(content)["parameters"].items()}
    except ValueError as error:
        raise ConfigError(f"{file} is neither a .bicepparam file nor JSON: {error}") from None
    except (LookupError, TypeError, AttributeError):
        shape = '{"parameters": {"name": {"value": "moorings"}}}'
        raise ConfigError(f"{file} is not a parameter file. One looks like {shape}") from None
