import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.harness import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
GROUPS = PROJECT["dependency-groups"]
every_python = pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])


def pins(file, python):
    """The version of each package that `file` installs on that Python."""
    lines = [line for line in (ROOT / file).read_text().splitlines() if not line.startswith("#")]
    interpreter = {"python_version": python, "python_full_version": f"{python}.0"}
    return {
        pin.name: str(pin.specifier).removeprefix("==")
        for pin in map(Requirement, lines)
        if pin.marker is None or pin.marker.evaluate(interpreter)
    }


def unmet(requirements, pinned):
    return [
        str(each)
        for each in map(Requirement, requirements)
        if (name := canonicalize_name(each.name)) not in pinned or pinned[name] not in each.specifier
    ]


@every_python
def test_the_app_deploys_the_versions_that_are_tested(python):
    deployed, locked = pins("requirements.txt", python), pins("requirements.lock", python)

    assert deployed.items() - locked.items() == set(), "run `make lock`"
    assert unmet(GROUPS["app"], deployed) == [], "run `make lock`"


@every_python
def test_the_lock_covers_everything_that_pyproject_asks_for(python):
    extras = PROJECT["project"]["optional-dependencies"].values()
    lists = [PROJECT["project"]["dependencies"], *extras, *GROUPS.values()]
    wanted = [each for requirements in lists for each in requirements if isinstance(each, str)]

    assert unmet(wanted, pins("requirements.lock", python)) == [], "run `make lock`"


def test_the_app_deploys_no_sandbox_command_line_or_test_package():
    assert not pins("requirements.txt", "3.13").keys() & {"trustme", "typer", "rich", "pytest"}


@pytest.mark.parametrize("file", ["requirements.lock", "requirements.txt"])
def test_pins_name_no_registry_and_no_path(file):
    assert "/" not in (ROOT / file).read_text()
