"""`moorings wait` and `moorings drain`."""

from typing import Annotated

import typer

from moorings.cli.names import resolve_machine
from moorings.cli.options import ConfigOption, JsonOption, exit_by, open_moorings, seconds_in
from moorings.cli.results import Results, exit_unless_done
from moorings.cli.run import minding_open_moves
from moorings.core import ids
from moorings.core.errors import ConfigError

VmArgument = Annotated[str, typer.Argument(metavar="VM", help="Its name, group/name or ID.")]
TimeoutOption = Annotated[str, typer.Option(help="When to give up, and exit with 1.")]


def wait(
    context: typer.Context,
    vm: VmArgument,
    for_all: Annotated[
        bool, typer.Option("--all", help="Also wait for its pools, names, addresses and tags.")
    ] = False,
    timeout: TimeoutOption = "15m",
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Return when a VM is ready. It changes nothing.

    A VM is ready when it is provisioned, runs, is not draining, has the stable NIC and the disks that it asks
    for, and is healthy if the Application Health extension reports on it.

    Example: moorings wait web-5 --all
    """
    from moorings.hosts import replacing

    seconds, results = seconds_in(timeout, "--timeout"), Results(as_json)
    moorings = open_moorings(context, config, results)
    last = replacing.wait(moorings, resolve_machine(moorings, vm, ids.VM, ids.INSTANCE), for_all, seconds)
    results(last)
    results.finish()
    raise exit_by([last])


def drain(
    context: typer.Context,
    vm: VmArgument,
    undo: Annotated[bool, typer.Option("--undo", help="Put it back in service.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Drain it even if no other machine is ready.")
    ] = False,
    timeout: TimeoutOption = "15m",
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take a VM out of service while it still runs.

    Its pools send it no new connections, it leaves the names that it shares, and its addresses go to a ready
    standby. This returns when all that is done, and the TTL of those names has passed.

    Example: moorings drain web-1 && az vm delete -g prod -n web-1
    """
    from moorings.hosts import replacing

    if undo and force:
        raise ConfigError("--undo and --force cannot be given together.")
    seconds, results = seconds_in(timeout, "--timeout"), Results(as_json)
    moorings = open_moorings(context, config, results)
    resource = resolve_machine(moorings, vm, ids.VM)
    with minding_open_moves(moorings):
        last = (
            replacing.undo_drain(moorings, resource, seconds)
            if undo
            else replacing.drain(moorings, resource, force, seconds)
        )
    results(last)
    planned = [each for each in results.finish() if each.status == "planned"]
    raise exit_unless_done([*planned, last], moorings.config.dry_run)
