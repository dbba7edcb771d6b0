"""`moorings smoke`."""

import signal
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from moorings.azure.clouds import CLOUDS
from moorings.cli.options import WORKERS, JsonOption, exit_by
from moorings.cli.package import built_app
from moorings.cli.records import print_records
from moorings.cli.render import Progress, complain, console, line_of
from moorings.config import load_config
from moorings.core.errors import ConfigError
from moorings.engine.outcome import Outcome


def smoke(
    location: Annotated[
        str, typer.Option(metavar="REGION", envvar="SMOKE_LOCATION", help="Where to create everything.")
    ] = "eastus",
    size: Annotated[
        str, typer.Option("--size", metavar="SIZE", envvar="SMOKE_SIZE", help="Of the two x86-64 VMs.")
    ] = "Standard_D2s_v5",
    subscription: Annotated[str | None, typer.Option(metavar="ID", help="Default: az's current one.")] = None,
    deployed: Annotated[
        bool, typer.Option("--deployed", help="Deploy the Functions app there too, and let it do the work.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Try Moorings on Azure, in a resource group of its own, as whoever az is signed in as.

    It replaces a VM that has a stable IP, hands an address over, tags, fills two pools and publishes an
    endpoint. It asks before it creates anything, and deletes the group even after a failure. You are billed.

    Example: moorings smoke --location westeurope
    """
    from moorings.cli.deploy_actions import checked_plan, connect_as_az
    from moorings.hosts.oneshot import Moorings
    from moorings.install.deploy import tools
    from moorings.install.deploy.arm import region_name
    from moorings.install.deploy.checks import check_rights
    from moorings.install.deploy.installation import Installation
    from moorings.install.deploy.summary import describe
    from moorings.install.smoke.estate import Estate, new_name
    from moorings.install.smoke.story import SmokeTest

    if deployed:
        tools.find("func")
    account = tools.account(subscription)
    if account.cloud not in CLOUDS:
        raise ConfigError(f"az is set to {account.cloud}, which is none of {', '.join(CLOUDS)}.")
    arm = connect_as_az(account.cloud)
    estate = Estate(arm, account.subscription, new_name(), region_name(location), size.strip())
    progress, checks = Progress(), list[Outcome]()

    def report(check: Outcome) -> None:
        checks.append(check)
        console(stderr=as_json).print(line_of(check), soft_wrap=True)

    with ExitStack() as stack:
        config_file = Path(stack.enter_context(TemporaryDirectory(prefix="moorings-smoke-")), "moorings.yaml")
        config_file.write_bytes(estate.configuration(account.cloud))
        config = load_config(config_file)
        progress(Outcome(job="smoke", resource="", status="planned", reason=estate.description()))
        plan = None
        if deployed:
            plan = checked_plan(Installation(arm, config, estate.group), None, {}, estate.location)
            check_rights(plan)
            for outcome in describe(plan):
                if outcome.status == "planned":
                    progress(outcome)
        if not yes:
            _ask()
        test = SmokeTest(estate, Moorings(config, report=progress, workers=WORKERS), report, progress)
        _interrupt_on_signals()
        if plan:
            folder = stack.enter_context(built_app(config_file))
            test.run((plan, lambda name: tools.publish(folder, name, estate.subscription)))
        else:
            test.run()
    if as_json:
        print_records(checks)
    raise exit_by(checks)


def _ask() -> None:
    complain("You are billed for these until the test has deleted them again.")
    console(stderr=True).print("Go on? [y/N] ", end="", markup=False)
    if typer.get_text_stream("stdin").readline().strip().lower() not in ("y", "yes"):
        raise ConfigError("Nothing was created. To go on without being asked, give --yes.")


def _interrupt_on_signals() -> None:
    """So that a job that is cancelled, or a terminal that is closed, cleans up as Ctrl-C does."""
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
