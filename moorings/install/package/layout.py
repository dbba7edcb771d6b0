"""Lays out the folder that the Functions host runs: the code, the configuration and the libraries."""

import shutil
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from moorings.config.loading import DEFAULT_FILE
from moorings.core.errors import Trouble
from moorings.install.package.sources import BUNDLED, LIBRARY, TOP_LEVEL

APP_PYTHON = "3.13"
"""As in infra/modules/app.bicep."""
APP_PLATFORM = "x86_64-manylinux_2_28"
CAN_COMPILE = sys.implementation.cache_tag == f"cpython-{APP_PYTHON.replace('.', '')}"
"""Only the app's own version of Python can write its bytecode."""
SITE_PACKAGES = ".python_packages/lib/site-packages"
_APP_ROOT_ON_AZURE = "/home/site/wwwroot"


def build_app(folder: Path, config: bytes) -> None:
    """`folder` must be empty."""
    copy_code(folder, config)
    _install_libraries(folder)
    if CAN_COMPILE:
        _compile(folder)


def copy_code(folder: Path, config: bytes) -> None:
    leftovers = shutil.ignore_patterns("__pycache__", ".*")
    shutil.copytree(TOP_LEVEL / "functions", folder / "functions", ignore=leftovers)
    shutil.copytree(LIBRARY, folder / "moorings", ignore=leftovers)
    for unused in ("cli", BUNDLED.name):
        shutil.rmtree(folder / "moorings" / unused, ignore_errors=True)
    for name in ("function_app.py", "host.json", "requirements.txt"):
        shutil.copyfile(TOP_LEVEL / name, folder / name)
    (folder / DEFAULT_FILE).write_bytes(config)


def _install_libraries(folder: Path) -> None:
    """With uv, because pip would choose by the markers of this machine and not those of the app."""
    target = folder / SITE_PACKAGES
    result = _run_in(
        folder,
        *(find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable),
        *("--python-version", APP_PYTHON, "--python-platform", APP_PLATFORM),
        *("--only-binary", ":all:", "--no-deps", "--no-compile-bytecode", "--link-mode", "copy"),
        *("--requirements", "requirements.txt", "--target", SITE_PACKAGES),
    )
    if result.returncode:
        raise Trouble(
            f"Downloading the app's libraries failed:\n{result.stderr.strip()}\n"
            "To use a mirror of PyPI, set UV_DEFAULT_INDEX to its URL."
        )
    # The libraries' commands hold this machine's paths, and each RECORD their digests. The app uses neither.
    for commands in ("bin", "Scripts"):
        shutil.rmtree(target / commands, ignore_errors=True)
    for file in [*target.glob("*.dist-info/RECORD"), *target.glob(".lock")]:
        file.unlink()


def _compile(folder: Path) -> None:
    """The app's files are read-only on Azure, so without this every cold start compiles what it imports."""
    result = _run_in(
        folder,
        *(sys.executable, "-I", "-m", "compileall", "-q", "-d", _APP_ROOT_ON_AZURE),
        # Bytecode that is checked against a file's time would not survive being zipped.
        *("--invalidation-mode", "unchecked-hash", "."),
    )
    if result.returncode:
        raise Trouble(f"Compiling the app failed:\n{result.stdout}{result.stderr}")


def _run_in(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace")
