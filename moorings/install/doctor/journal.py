"""Checks that the command line can read and write its journal."""

from collections.abc import Iterator
from contextlib import suppress

from moorings.core.errors import Trouble
from moorings.hosts.oneshot import Moorings
from moorings.install.doctor.check import Check, ok, problem
from moorings.install.doctor.examination import Examination
from moorings.install.doctor.firewall import Firewall
from moorings.install.rights.held import Caller


def check_journal(exam: Examination, moorings: Moorings, caller: Caller) -> Iterator[Check]:
    account, writing = exam.config.state, not exam.config.dry_run
    try:
        moorings.engine.runtime.journal.check(writing)
    except Trouble as trouble:
        yield _out_of_reach(exam, account, caller, trouble) if account else problem(str(trouble))
    else:
        which = f"journal in {account}" if account else "local journal"
        yield ok(f"The {which} can be read{' and written' * writing} from here.")


def _out_of_reach(exam: Examination, account: str, caller: Caller, trouble: Trouble) -> Check:
    message = f"The journal in {account} is out of reach. {trouble}"
    with suppress(Trouble):
        if (found := exam.find_account(account)) and Firewall.of(found).is_on:
            remedy = "run this from a network that it lets in."
            message += f" The account is closed to the public network: {remedy}"
    scope = f"$(az storage account show --name {account} --query id --output tsv)"
    return problem(message, f'{caller.command_to_assign("Storage Table Data Contributor")} --scope "{scope}"')
