import shutil
import subprocess
import sys

import pytest

from tests.harness import ROOT
from tests.harness.environment import child_environment

pytestmark = pytest.mark.slow


def test_job_is_one_folder_and_one_line_and_the_engine_holds_it_to_the_limits(tmp_path):
    jobs = shutil.copytree(ROOT / "moorings", tmp_path / "moorings") / "jobs"
    shutil.copytree(ROOT / "examples/new-job/backups", jobs / "backups")
    registry = jobs / "registry.py"
    registry.write_text(registry.read_text().replace('    "audit",\n', '    "audit",\n    "backups",\n'))

    tests = ROOT / "tests/safety/with_the_example_job.py"
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-p",
            "no:cacheprovider",
            "-o",
            f"pythonpath={tmp_path} {ROOT}",
            tests,
        ],
        cwd=tmp_path,
        env=child_environment(tmp_path, {}),
        capture_output=True,
        text=True,
    )
    assert "8 passed" in result.stdout and result.returncode == 0, result.stdout + result.stderr
