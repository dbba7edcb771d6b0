"""`moorings deploy`: its options, and the order of its checks."""

from pathlib import Path
from typing import Annotated

import typer

from moorings.cli.deploy_output import DeployOutput
from moorings.cli.options import ConfigOption, JsonOption, chosen_config
from moorings.cli.package import package
from moorings.core.errors import ConfigError

app = typer.Typer()
app.command()(package)


@app.command()
def deploy(
    context: typer.Context,
    group: Annotated[str, typer.Option(metavar="NAME", help="The app's resource group, created if need be.")],
    location: Annotated[
        str | None, typer.Option(metavar="REGION", help="Needed to create the group.")
    ] = None,
    subscription: Annotated[
        str | None, typer.Option(metavar="ID", help="The app's subscription. Default: az's current one.")
    ] = None,
    config: ConfigOption = None,
    parameters: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Values for main.bicep, as a .bicepparam or a JSON parameter file."
        ),
    ] = None,
    network_group: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A group outside the scope with subnets, NSGs, public IPs or pools of the NICs. Repeatable.",
        ),
    ] = None,
    alert_email: Annotated[
        list[str] | None, typer.Option(metavar="ADDRESS", help="Who hears of an alert. Repeatable.")
    ] = None,
    action_group: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Send every alert to this action group too: group/name, or its ID."
        ),
    ] = None,
    always_ready: Annotated[
        int | None,
        typer.Option(
            metavar="COUNT",
            help="Instances kept running, at a cost. Default: 1 if a job can stop a VM or move an address, "
            "else 0.",
        ),
    ] = None,
    identity: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Use this user-assigned identity: group/name, or its ID."),
    ] = None,
    storage_account: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use this storage account: group/name, or its ID.")
    ] = None,
    workspace: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Use this Log Analytics workspace: group/name, or its ID."),
    ] = None,
    private: Annotated[
        bool | None,
        typer.Option("--private/--public", help="Close the app and its storage to the public network."),
    ] = None,
    app_subnet: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The delegated subnet through which the app reaches out: group/vnet/subnet."
        ),
    ] = None,
    endpoint_subnet: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="With --private, the subnet for the private endpoints: group/vnet/subnet."
        ),
    ] = None,
    private_dns_group: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="With --private, the group of the privatelink zones, by name or ID."
        ),
    ] = None,
    package: Annotated[
        Path | None,
        typer.Option(metavar="ZIP", help="Use what `moorings package` built, and download nothing."),
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Take away the roles that the configuration no longer needs.")
    ] = False,
    preview: Annotated[
        bool, typer.Option("--preview", help="Check, show the steps, and change nothing.")
    ] = False,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the steps to this folder, and change nothing.")
    ] = None,
    remove: Annotated[
        bool, typer.Option("--remove", help="Delete the app's event subscriptions and roles.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Deploy or upgrade the Functions app, as whoever az is signed in as.

    It first checks the tools, your rights, the region and the resource providers, and shows what it will
    create. It is safe to run again.

    Example: moorings deploy --group moorings --location eastus --network-group net
    """
    from moorings.cli import deploy_actions as actions
    from moorings.install.deploy import checks, tools
    from moorings.install.deploy.export import check_destination
    from moorings.install.deploy.summary import describe

    _refuse_together(export=export, remove=remove, prune=prune)
    _refuse_together(export=export, preview=preview)
    if export:
        check_destination(export)
    elif not (remove or preview):
        tools.find("func")
    config_file, output = chosen_config(context, config), DeployOutput(as_json)
    installation = actions.open_installation(config_file, group, subscription, network_group or [])
    if remove:
        actions.remove_installation(installation, preview, output)
        return

    options = {
        "alertEmails": list(filter(None, alert_email)) if alert_email else None,
        "existingActionGroupId": action_group,
        "alwaysReady": always_ready,
        "existingIdentityId": identity,
        "existingStorageAccountId": storage_account,
        "existingWorkspaceId": workspace,
        "private": private,
        "appSubnetId": app_subnet,
        "endpointSubnetId": endpoint_subnet,
        "privateDnsZoneGroupId": private_dns_group,
    }
    given = {name: value for name, value in options.items() if value is not None}
    plan = actions.checked_plan(installation, parameters, given, location)
    for outcome in describe(plan):
        output.report(outcome)
    if export:
        actions.export_plan(plan, config_file, package, export, output)
        return
    checks.check_rights(plan)
    if preview:
        output.finish("preview", installation.home, "The checks passed. Nothing was changed.")
    else:
        actions.apply_plan(plan, config_file, package, prune, output)


def _refuse_together(**options: object) -> None:
    if len(given := [f"--{name}" for name, value in options.items() if value]) > 1:
        raise ConfigError(f"{' and '.join(given)} cannot be used together.")
