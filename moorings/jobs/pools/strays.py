"""Finds the machine behind a pool address that no machine of the scope accounts for."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice, product

from moorings.azure.models.balancers import BackendAddress, machine_digest
from moorings.core import ids, marks
from moorings.core.errors import Rejected
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.pools.members import KnownMachine

_MOST_SPELLINGS = 250


def trace(
    strays: Sequence[BackendAddress], scopes: tuple[ResourceId, ...], view: View
) -> dict[BackendAddress, bool]:
    """For each address, whether a direct read shows that its machine is gone."""
    if not strays:
        return {}
    listed = view.by_page()
    known = {machine_digest(each.machine): each.machine for each in listed.entries(KnownMachine).values()}
    groups = {each.id.group_id for each in listed.machines(scopes)} | {x for x in scopes if x.is_a(ids.GROUP)}
    traced = dict.fromkeys(strays, False)
    for address in strays:
        digest = address.mark[1]
        guesses = (each for each in _named_in(address, groups) if machine_digest(each) == digest)
        if machine := known.get(digest) or next(guesses, None):
            with suppress(Rejected):
                traced[address] = view.machine(machine) is None
    return traced


def _named_in(address: BackendAddress, groups: Collection[ResourceId]) -> Iterator[ResourceId]:
    """The machines that the address may be named after. Its name has a hyphen for each `-`, `_` or `.`."""
    first, *words = address.name.lower().removeprefix(marks.OWN_ADDRESS_PREFIX).split("-")[:-1] or [""]
    for joints in islice(product("-_.", repeat=len(words)), _MOST_SPELLINGS):
        name = first + "".join(joint + word for joint, word in zip(joints, words, strict=True))
        scale_set, _, number = name.rpartition("-")
        for group in groups:
            yield ResourceId.of(group.subscription, group.group, ids.VM, name)
            yield ResourceId.of(
                group.subscription, group.group, ids.SCALE_SET, f"{scale_set}/virtualMachines/{number}"
            )
