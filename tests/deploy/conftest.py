import json
import subprocess

import pytest

from tests.harness import ROOT, tool


def bicep(command, file):
    result = subprocess.run(
        [tool("bicep"), command, ROOT / "infra" / file, "--stdout"], capture_output=True, text=True
    )
    # The linter runs in every build, and a warning leaves the exit status at 0.
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


@pytest.fixture(scope="session")
def templates():
    """Each entry point of infra/, compiled. Tests that use this share the xdist group `bicep`."""
    return {
        "main": json.loads(bicep("build-params", "main.bicepparam")["templateJson"]),
        "access": bicep("build", "access.bicep"),
        "events": bicep("build", "events.bicep"),
    }
