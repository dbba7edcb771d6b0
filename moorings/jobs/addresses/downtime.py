"""Tells whether an address that was in use now serves nobody."""

from moorings.jobs.addresses import preflight
from moorings.jobs.addresses.candidates import Candidates
from moorings.jobs.addresses.choice import able_standby
from moorings.jobs.addresses.observed import ObservedAddress


def why_down(seen: ObservedAddress, candidates: Candidates) -> str:
    """Completes "The address ...", or is "" if it is not down."""
    rule, holder, nic, view = seen.rule, seen.holder, seen.nic, candidates.view
    if rule.retired or seen.asked_for:
        return ""
    if not (holder and nic):
        is_off = seen.holding.vm and not (nic and nic.vm)
        return "is on no VM" if is_off and not (rule.is_set and _is_spare(seen)) else ""
    if holder.deleting:
        return "" if rule.is_set else f"is on {holder.id.name}, which is still being deleted"
    # A sweep has its listings already, and a reconcile its holder. Each rules out first what costs it least.
    if not (view.direct or candidates.standbys(seen)):
        return ""
    if holder.is_down if holder.status else candidates.seems_down(holder.id):
        fault = "it is not running"
    else:
        fault = preflight.shut_out(seen.travelling, nic, view)
    standby = able_standby(seen, candidates) if fault else None
    if standby is None:
        return ""
    return f"is on {holder.id.name}, which cannot serve it because {fault}, while {standby.id.name} could"


def _is_spare(seen: ObservedAddress) -> bool:
    """A set's address is a spare unless a candidate has waited for it ever since it left its holder."""
    choice, holding = seen.choice, seen.holding
    if holding.down_since is not None:
        return not (choice.target or choice.refused or choice.trouble)
    return not (holding.nic and (choice.target or choice.refused))
