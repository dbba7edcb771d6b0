"""Writes a plan down, for a pipeline to apply and for another team to review."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from moorings.azure.models.base import Json
from moorings.core.errors import ConfigError
from moorings.install.deploy.arm import as_parameters
from moorings.install.deploy.plan import DeployPlan
from moorings.install.deploy.steps.base import ATTEMPTS, PAUSE_SECONDS, Stage
from moorings.install.deploy.steps.deployment import Deployment
from moorings.install.deploy.steps.publish import PACKAGE
from moorings.install.rights import ROLES

MANIFEST = "steps.json"
_PARAMETER_FILE = {
    "$schema": "https://schema.management.azure.com/schemas/2019-04-01/deploymentParameters.json#",
    "contentVersion": "1.0.0.0",
}
_PURPOSES = {
    Stage.GROUPS: "Registers the resource providers and creates the groups that were missing.",
    Stage.APP: "Deploys the app, and any system topic that was missing. It assigns no role.",
    Stage.ROLES: "Defines and assigns every role. review.json says why a custom role has each action.",
    Stage.CODE: "Publishes the code and the configuration, with no remote build.",
    Stage.EVENTS: "Subscribes the app to events, and adds the alert for missing sweeps. It assigns no role.",
    Stage.OLD_ROLES: "Takes from the system topics their roles in the storage account with the app's code.",
}
_PATIENTLY = f"""\
# A new identity, workspace, role or function takes minutes to be known all over Azure.
patiently() {{
  for _ in $(seq {ATTEMPTS - 1}); do
    "$@" && return
    sleep {PAUSE_SECONDS}
  done
  "$@"
}}
"""


def check_destination(folder: Path) -> None:
    """An earlier export is replaced. A folder that is neither that nor empty is someone's own."""
    if folder.exists() and not folder.is_dir():
        raise ConfigError(f"--export takes a folder, and {folder} is a file.")
    is_export = (folder / MANIFEST).exists() and (folder / Stage.APP).is_dir()
    if folder.exists() and any(folder.iterdir()) and not is_export:
        raise ConfigError(f"{folder} is not empty, and holds no earlier export. Name another folder.")


def write_export(plan: DeployPlan, folder: Path, write_package: Callable[[Path], object]) -> None:
    """Replaces the stages' folders whole, so that no outdated role is left to be applied."""
    check_destination(folder)
    with TemporaryDirectory() as scratch:
        draft = Path(scratch)
        _write_stages(plan, draft)
        write_package(draft / Stage.CODE / PACKAGE)
        _write_json(draft / MANIFEST, _manifest(plan))
        for stage in Stage:
            if (folder / stage).exists():
                shutil.rmtree(folder / stage)
        folder.mkdir(parents=True, exist_ok=True)
        for each in draft.iterdir():
            shutil.move(each, folder / each.name)


def _write_stages(plan: DeployPlan, folder: Path) -> None:
    for stage in {step.stage for step in plan.steps}:
        (folder / stage).mkdir()
        (folder / stage / "apply.sh").write_bytes(_script(plan, stage).encode())
    for step in plan.deployments:
        template, parameters = step.file_names
        _write_json(folder / step.stage / template, plan.templates.by_name[step.template])
        values = _PARAMETER_FILE | {"parameters": as_parameters(step.values)}
        _write_json(folder / step.stage / parameters, values)
    _write_json(folder / Stage.ROLES / "review.json", _review(plan))


def _script(plan: DeployPlan, stage: Stage) -> str:
    head = ["#!/usr/bin/env bash", f"# {_PURPOSES[stage]}", "set -euo pipefail", 'cd "$(dirname "$0")"', ""]
    body = [line for step in plan.steps if step.stage == stage for line in step.script(plan)]
    helper = [_PATIENTLY] if any("patiently " in line for line in body) else []
    return "\n".join([*head, *helper, *body]).rstrip() + "\n"


def _write_json(file: Path, content: Json) -> None:
    file.write_bytes(f"{json.dumps(content, indent=2)}\n".encode())


def _review(plan: DeployPlan) -> Json:
    """Each custom role that is assigned: where, and why it has each action."""
    scopes: dict[str, list[str]] = {}
    for grant in plan.installation.grants:
        scopes.setdefault(grant.role.name, []).append(grant.scope.text)
    return {
        name: {
            "description": ROLES[name].description,
            "assignedOn": assigned_on,
            "actions": dict(ROLES[name].actions),
            "dataActions": dict(ROLES[name].data_actions),
        }
        for name, assigned_on in scopes.items()
    }


def _manifest(plan: DeployPlan) -> Json:
    return {
        "location": plan.location,
        "providers": [each._asdict() for each in plan.prepare.providers],
        "groups": [{"subscription": each.subscription, "name": each.name} for each in plan.prepare.groups],
        "package": f"{Stage.CODE}/{PACKAGE}",
        "deployments": [_entry(step) for step in plan.deployments],
        "oldRoleAssignments": [each.assignment.text for each in plan.old_roles],
    }


def _entry(step: Deployment) -> Json:
    template, parameters = step.file_names
    return {
        "key": step.key,
        "stage": step.stage,
        "name": step.deployment.name,
        "managementGroup": None if step.deployment.subscription else step.deployment.top.name,
        "subscription": step.deployment.subscription or None,
        "resourceGroup": step.deployment.group or None,
        "template": f"{step.stage}/{template}",
        "parameters": f"{step.stage}/{parameters}",
        "inputs": {name: {"from": each.step.key, "output": each.name} for name, each in step.inputs.items()},
    }
