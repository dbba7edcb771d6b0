"""What `moorings deploy` does with its options: open the installation, then apply, export or remove it.

It is slow to import, so a command does that only once it runs.
"""

import os
from functools import partial
from pathlib import Path

from moorings.azure.clouds import CLOUDS
from moorings.azure.connection import Connection
from moorings.azure.models.base import Json
from moorings.cli.deploy_output import DeployOutput
from moorings.cli.package import (
    SUBSCRIPTION_SETTING,
    built_app,
    load_as_the_app,
    names_no_subscription,
    writing,
)
from moorings.core.clock import WallClock
from moorings.core.errors import ConfigError
from moorings.hosts.management_groups import as_listed_now
from moorings.install.deploy import tools
from moorings.install.deploy.apply import Rollout
from moorings.install.deploy.arm import Arm
from moorings.install.deploy.checks import check_resources
from moorings.install.deploy.export import write_export
from moorings.install.deploy.installation import Installation, group_id
from moorings.install.deploy.plan import DeployPlan, make_plan
from moorings.install.deploy.removal import advice_on_the_group, deletions
from moorings.install.deploy.steps.base import Stage, outcome
from moorings.install.deploy.templates import compile_templates
from moorings.install.package import write_zip
from moorings.settings.names import subscription_in_environment


def connect_as_az(cloud: str) -> Arm:
    """As whoever az is signed in as."""
    os.environ.setdefault("AZURE_TOKEN_CREDENTIALS", "AzureCliCredential")
    return Arm(Connection(CLOUDS[cloud]), WallClock())


def open_installation(
    config_file: Path, group: str, subscription: str | None, network_groups: list[str]
) -> Installation:
    account = tools.account(subscription)
    home = group_id(group, account.subscription, "--group")
    in_this_shell = subscription_in_environment().lower() or home.subscription
    if in_this_shell != home.subscription and not subscription and names_no_subscription(config_file):
        raise ConfigError(
            f"{config_file} names no subscription. Here it means {in_this_shell} ({SUBSCRIPTION_SETTING}), "
            f"but to the app it would mean {home.subscription}. Name one in the file, or give --subscription."
        )
    config = load_as_the_app(config_file, home.subscription)
    if account.cloud != config.cloud:
        raise ConfigError(
            f"az is set to {account.cloud}, and {config_file} to {config.cloud}. "
            f"Run `az cloud set --name {config.cloud}` and `az login`, or change `cloud`."
        )
    arm = connect_as_az(account.cloud)
    return Installation(arm, as_listed_now(config, arm.connection), home, network_groups)


def checked_plan(
    installation: Installation, parameter_file: Path | None, options: Json, location: str | None
) -> DeployPlan:
    plan = make_plan(installation, compile_templates(tools.bicep, parameter_file), options, location)
    check_resources(plan)
    return plan


def apply_plan(
    plan: DeployPlan, config_file: Path, package: Path | None, prune: bool, output: DeployOutput
) -> None:
    home = plan.installation.home
    with built_app(config_file, package) as folder:
        publish = partial(tools.publish, folder, subscription=home.subscription)
        outputs = Rollout(plan, publish, output.report).run(prune)
    output.finish(
        "deploy",
        home,
        f"Deployed {outputs['appName']}.",
        f"To share its journal with the command line, add to {config_file}:  "
        f"state: {outputs['storageAccount']}",
        f"To check it:  moorings doctor --principal {outputs['principalId']}",
        **{name: outputs[name] for name in ("appName", "principalId", "storageAccount")},
    )


def export_plan(
    plan: DeployPlan, config_file: Path, package: Path | None, folder: Path, output: DeployOutput
) -> None:
    with built_app(config_file, package) as built, writing(folder):
        write_export(plan, folder, partial(write_zip, built))
    lines = [
        f"Wrote {folder}, and changed nothing in Azure.",
        f"Run the apply.sh of each of its folders, in order. Only {Stage.ROLES} assigns roles.",
    ]
    if plan.old_roles:
        lines.append(f"{Stage.OLD_ROLES} takes some away, and needs the same rights.")
    output.finish("export", plan.installation.home, *lines, folder=str(folder))


def remove_installation(installation: Installation, preview: bool, output: DeployOutput) -> None:
    for resource in deletions(installation):
        if preview:
            output.report(outcome("planned", "delete", resource, f"Delete {resource}."))
        else:
            installation.arm.delete(resource)
            output.report(outcome("done", "delete", resource, f"Deleted {resource}."))
    if preview:
        output.finish("preview", installation.home, "Nothing was changed.")
    else:
        advice = advice_on_the_group(installation)
        output.finish("remove", installation.home, "The app can do nothing more.", advice)
