"""`moorings package`, and the build that `moorings deploy` shares with it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from moorings.cli.deploy_output import DeployOutput
from moorings.cli.options import ConfigOption, JsonOption, chosen_config
from moorings.cli.render import complain
from moorings.config import Config, load_config
from moorings.core.errors import ConfigError
from moorings.engine.outcome import Outcome

SUBSCRIPTION_SETTING = "AZURE_SUBSCRIPTION_ID"


def load_as_the_app(config_file: Path, subscription: str) -> Config:
    """The app will not have this shell's subscription, but its own."""
    os.environ[SUBSCRIPTION_SETTING] = subscription
    return load_config(config_file)


def names_no_subscription(config_file: Path) -> bool:
    """If it names none, it takes on whichever the app is in."""
    anywhere = "ffffffff-ffff-ffff-ffff-ffffffffffff"
    return load_as_the_app(config_file, anywhere).subscription == anywhere


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror or error}.") from None


@contextmanager
def built_app(config_file: Path, package: Path | None = None) -> Iterator[Path]:
    from moorings.install.package import APP_PYTHON, CAN_COMPILE, build_app, unpack

    with TemporaryDirectory(prefix="moorings-app-") as folder:
        if package:
            unpack(package, Path(folder), config_file.read_bytes())
        else:
            complain(f"Building the app with {config_file}.")
            if not CAN_COMPILE:
                complain(f"Only Python {APP_PYTHON} can compile it, so its cold starts will be slower.")
            build_app(Path(folder), config_file.read_bytes())
        yield Path(folder)


def package(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="ZIP", help="The file to write.")],
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build the Functions app as a zip, with its configuration and its libraries.

    It downloads the locked libraries for the app's Python and platform from PyPI, and needs no Azure.

    Example: moorings package app.zip
    """
    from moorings.install.package import APP_PLATFORM, APP_PYTHON, write_zip

    if file.suffix.lower() != ".zip" or file.is_dir() or not file.parent.is_dir():
        raise ConfigError(f"Name a .zip file in a folder that exists, not {file}.")
    config_file, output = chosen_config(context, config), DeployOutput(as_json)
    if names_no_subscription(config_file):
        reason = f"{config_file} names no subscription, so the app will look after the one that it runs in."
        output.report(Outcome(job="package", resource="", status="noted", reason=reason))
    with built_app(config_file) as folder, writing(file):
        digest = write_zip(folder, file)
    lines = f"Wrote {file}, for Python {APP_PYTHON} on {APP_PLATFORM}.", f"SHA-256: {digest}"
    output.finish("package", "", *lines, file=str(file), sha256=digest)
