"""The rows of `orphans` in `moorings status`: leftovers that Moorings may not withdraw, or cannot judge."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from moorings.azure.models.network import PublicIp, nic_model
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.endpoints.destinations import Destination
from moorings.jobs.endpoints.leftovers.observe import Leftovers, model_of
from moorings.jobs.endpoints.observed import Leftover, Spot
from moorings.jobs.endpoints.owner import kind_of

Row = dict[str, object]

_IP = re.compile(r"\b\d+(?:\.\d+){3}\b|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*")
_MAY_BE_ANOTHERS = "Another installation of the same name may have made"


def orphans(leftovers: Leftovers, configured: Iterable[Destination], view: View) -> Iterator[Row]:
    rows = list(_remembered(leftovers, view))
    for destination in configured:
        with suppress(Trouble):  # The plan says that a configured target cannot be listed.
            rows += _unremembered(leftovers, destination, view)
    return iter({(row["what"], row["source"]): row for row in rows}.values())


def _row(what: Spot | str, source: ResourceId | None, why: str) -> Row:
    return {
        "job": f"{kind_of(source)}s" if source else "endpoints",
        "what": str(what),
        "source": source,
        "why": why,
    }


def _remembered(leftovers: Leftovers, view: View) -> Iterator[Row]:
    for listed in leftovers.listed(view):
        if listed.trouble:
            yield _row(f"whatever it published in {listed.label}", None, str(listed.trouble))
        for each in (leftovers.judged(each, view) for each in listed.leftovers if each.entry.live):
            if each.is_due:
                why = listed.place.refusal or "The next sweep withdraws it."
                yield from (_row(each.spot, gone, f"{gone.short} is gone. {why}") for gone in each.gone)
            elif why := each.doubt or _why_outdated(each, view):
                yield _row(each.spot, next(iter(each.gone), each.owner.source), why)


def _unremembered(leftovers: Leftovers, destination: Destination, view: View) -> Iterator[Row]:
    unknown = []
    for each in (leftovers.judged(each, view) for each in leftovers.unremembered(destination, view)):
        if each.gone:
            why = f"{each.gone[0].short} is gone, and is not looked after here. {_MAY_BE_ANOTHERS} it."
            yield _row(each.spot, each.gone[0], why)
        elif each.doubt:
            unknown.append(each)
    # One row for them all, because they may be all that another installation keeps.
    if len(unknown) == 1:
        yield _row(unknown[0].spot, unknown[0].owner.source, f"{unknown[0].doubt} {_MAY_BE_ANOTHERS} it.")
    elif unknown:
        what = f"{unknown[0].spot}, and {len(unknown) - 1} more there"
        yield _row(what, None, f"{unknown[0].doubt} {_MAY_BE_ANOTHERS} them.")


def _why_outdated(leftover: Leftover, view: View) -> str:
    """A source can change its IP, or be made again under the same name, with no rule to follow it."""
    roster = leftover.roster
    had = {each: set(share.ips) for each, share in roster.shares.items()} if roster else {}
    for source, ips in (had or {leftover.owner.source: set(_IP.findall(leftover.entry.ips))}).items():
        with suppress(Trouble):
            if ips and (lost := ips - _ips_of(source, view)):
                return f"{source.short} no longer has {min(lost)}, and no rule keeps the entry up to date."
    return ""


def _ips_of(source: ResourceId, view: View) -> set[str]:
    found = view.read(model_of(source), source)
    nics = (view.read(nic_model(each), each) for each in (found.nics if found else ()))
    configurations = [each for nic in nics if nic for each in nic.configurations]
    public = (view.fetch(PublicIp, each.public_ip) for each in configurations if each.public_ip)
    return {each.ip for each in configurations} | {each.ip for each in public if each}
