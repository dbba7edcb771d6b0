"""Runs the demo, and saves what it printed as the README's picture."""

import os
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

PICTURE = Path(__file__).parent.parent / "docs" / "demo.svg"
# Rich's own template loads a web font.
TEMPLATE = """\
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" xml:space="preserve">
<style>
.{unique_id}-matrix {{ font: {char_height}px/{line_height}px monospace; }}
.{unique_id}-title {{ font: bold 18px sans-serif; }}
{styles}
</style>
{chrome}
<defs>{lines}</defs>
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""

printed = subprocess.run(
    [sys.executable, "-m", "moorings", "demo"],
    env=os.environ | {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "200"},
    check=True,
    capture_output=True,
    text=True,
).stdout
console = Console(record=True, width=118)
console.print(Text.from_ansi(printed))
console.save_svg(str(PICTURE), title="make demo", code_format=TEMPLATE, unique_id="demo")
