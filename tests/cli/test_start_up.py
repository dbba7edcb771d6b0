"""What every command loads before it reads its arguments."""

import subprocess
import sys


def test_command_line_starts_without_the_view_or_the_journal():
    program = "import sys, moorings.cli; print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert set(printed.split()) & {"moorings.cli", "moorings.engine.view", "moorings.journal"} == {
        "moorings.cli"
    }
