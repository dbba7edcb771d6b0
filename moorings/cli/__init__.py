"""The command line: a thin door to the same engine that the app runs."""

import io
import sys

import typer

from moorings.cli import (
    address,
    audit,
    deploy,
    disk,
    doctor,
    nic,
    pause,
    rehearse,
    replace,
    run,
    service,
    setup,
    smoke,
    snapshot,
    status,
    why,
)
from moorings.cli.options import EXIT_TROUBLE, EXIT_USAGE, global_options
from moorings.cli.render import complain
from moorings.core.errors import ConfigError, Trouble
from moorings.hosts import collect_garbage_rarely

app = typer.Typer(
    help="Keeps Azure IPs, tags, pool members and endpoint records in place while machines come and go.",
    epilog="Exit status: 0 if the work is done, or waits on someone else; 1 if something was refused, "
    "failed or was found wrong; 2 for a mistake in the command or the configuration; 3 if `plan --check` "
    "finds changes to make, or a command such as `drain` or `adopt` has not made its own."
    "\n\nExample: moorings demo",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"]},
)
app.callback()(global_options)
for command in (
    rehearse.demo,
    setup.init,
    run.plan,
    run.sync,
    run.handle,
    status.status,
    pause.pause,
    pause.resume,
    replace.wait,
    replace.drain,
    audit.audit,
    doctor.doctor,
    smoke.smoke,
    snapshot.snapshot,
    rehearse.sandbox,
    setup.schema,
    why.explain,
    why.history,
    service.run,
):
    app.command()(command)
app.add_typer(deploy.app)
app.add_typer(address.app, name="address")
app.add_typer(disk.app, name="disk")
app.add_typer(nic.app, name="nic")


def main() -> None:
    # A command ends soon, so it can let more garbage pile up than the app.
    collect_garbage_rarely(every=1_000_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="moorings")
    except (ConfigError, Trouble) as error:
        complain(str(error))
        sys.exit(EXIT_USAGE if isinstance(error, ConfigError) else EXIT_TROUBLE)
