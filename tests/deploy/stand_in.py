"""Plays `az` or `func` for the deploy scripts: records each call, and answers its query."""

import json
import os
import re
import sys
from pathlib import Path

program, *words = sys.argv[1:]
state = json.loads(os.environ["STAND_IN"])
log = Path(state["log"])
line = " ".join([program, *words])
call = {"line": line, "parameters": {}}
for word in words:
    if word.startswith("@"):
        call["parameters"] |= {
            k: v["value"] for k, v in json.loads(Path(word[1:]).read_bytes())["parameters"].items()
        }
    elif given := re.fullmatch(r"(\w+)=(.*)", word):
        call["parameters"][given[1]] = given[2]
if program == "func":
    call["config"] = Path("moorings.yaml").read_text()
    call["files"] = sorted(each.name for each in Path().iterdir())
failed_before = log.exists() and state["fails_once"] in log.read_text()
with log.open("a") as file:
    print(json.dumps(call), file=file)

if state["fails_once"] in line and not failed_before:
    sys.exit("The role has not arrived yet.")
if outputs := re.findall(r"(\w+)\.value", line):
    print("|".join(state["outputs"][name] for name in outputs))
print(*(answer for start, answer in state["answers"].items() if line.startswith(start)), end="")
