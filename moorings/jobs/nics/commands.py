"""What an operator does to this job's journal by hand: claim a NIC, accept a loss, resume after failures."""

import re
from collections.abc import Iterator
from dataclasses import replace

from moorings.azure.models.network import Nic
from moorings.core import marks
from moorings.core.errors import ConfigError, Rejected
from moorings.core.ids import ResourceId
from moorings.core.races import until_won
from moorings.engine.limits.backoff import BackOff
from moorings.engine.lookup import is_called, the_one_called
from moorings.engine.outcome import Outcome
from moorings.engine.runtime import Runtime
from moorings.engine.view import View
from moorings.jobs.nics.claim.sets import preference, set_members
from moorings.jobs.nics.config import NicsSettings
from moorings.jobs.nics.entries import LastHolder, OpenAsk, Reservation
from moorings.jobs.nics.move.entries import FAILED_MOVE, Fleet
from moorings.jobs.nics.protect import memory
from moorings.jobs.nics.reading import recall
from moorings.journal import Drop, Put
from moorings.machines.asks import resource_named


def _outcome(status: str, step: str, resource: ResourceId | None, reason: str) -> Outcome:
    return Outcome(job="nics", resource=str(resource or ""), status=status, step=step, reason=reason)


@until_won(50).wraps
def claim(
    runtime: Runtime, config: NicsSettings, name: str, *, holder: str, zone: str, seconds: float
) -> ResourceId:
    """Promises a free NIC of the set `name`, or the NIC `name`. One `holder` always gets the same."""
    view = runtime.view()
    nics = [nic for nic in _candidates(view, config, name) if not (nic.service or nic.tags.ignored)]
    if not nics and (lost := _lost(view, config, name)):
        raise Rejected(lost)
    if not nics:
        groups = ", ".join(scope.name for scope in config.nic_scopes)
        raise Rejected(
            f"No NIC in {groups} is called {name!r} or tagged {marks.SET}={name}. Create one there."
        )
    for nic in nics:
        if holder and nic.vm and nic.vm.name.lower() == holder.lower():
            return nic.id
    claims = {key: each for key, each in view.entries(Reservation).items() if each.binds(view.now)}
    own = {key for key, each in claims.items() if holder and each.holder.lower() == holder.lower()}

    def best_first(nic: Nic) -> tuple[bool, tuple[int, ResourceId]]:
        return nic.id.key not in own, preference(nic.id, view.entry(LastHolder, nic.id.key), zone)

    alarms: list[str] = []
    for listed in sorted(
        (nic for nic in nics if nic.id.key in own or nic.id.key not in claims), key=best_first
    ):
        if not listed.vm and (fresh := view.read(Nic, listed.id)) and not fresh.vm:
            if replaced := recall(view, fresh).alarms:
                alarms.append(replaced[0].message)
                continue
            known = view.entry(Reservation, fresh.id.key)
            version = known.version if known else None
            runtime.journal.save(
                Reservation(nic=fresh.id, holder=holder, expires=view.now + seconds, version=version)
            )
            reason = f"Reserved NIC {fresh.id.short} for {holder or 'a new VM'}, for {seconds:.0f} seconds."
            runtime.report(_outcome("done", "claim", fresh.id, reason))
            return fresh.id
    raise Rejected(
        next(iter(alarms), "")
        or _lost(view, config, name)
        or f"No NIC of {name!r} is free: each is held or claimed. `moorings status` shows by whom."
    )


def _lost(view: View, config: NicsSettings, name: str) -> str:
    """What to say of a deleted stable NIC that is called `name`, or was in the set `name`."""
    for each in view.entries(LastHolder).values():
        if each.blueprint and each.nic.within(config.nic_scopes):
            in_set = each.blueprint.set_name == name.strip().lower()
            if (in_set or is_called(each.nic, name)) and not view.read(Nic, each.nic):
                return memory.deleted(each.nic, each.blueprint).message
    return ""


def remembered_nic(runtime: Runtime, config: NicsSettings, name: str) -> ResourceId:
    """By its name, group/name or ID, whether or not it still exists."""
    nics = [each.nic for each in runtime.journal.scan(LastHolder) if each.nic.within(config.nic_scopes)]
    elsewhere = (
        "" if config.state else " Set `state` in the configuration to see what a deployed app remembers."
    )
    return the_one_called(name, nics, f"Moorings remembers no stable NIC called {name!r}.{elsewhere}")


@until_won(50).wraps
def forget(runtime: Runtime, nic: ResourceId) -> Outcome:
    """Accepts the loss of what a stable NIC had, and says what that was."""
    view = runtime.view()
    found, known = view.read(Nic, nic), view.entry(LastHolder, nic.key)
    if found:
        lost = recall(view, found).lacks
    else:
        lost = memory.contents(known.blueprint) if known and known.blueprint else ""
    if not (known and lost):
        return _outcome(
            "noted", "forget", nic, f"NIC {nic.short} has lost nothing, so there is nothing to forget."
        )
    if runtime.dry_run:
        would = f"Moorings would forget that NIC {nic.short} had {lost}"
        return _outcome("planned", "forget", nic, f"{would}, but the configuration says dryRun: true.")
    runtime.journal.commit(Put(replace(known, blueprint=None)) if found else Drop(known))
    done = _outcome("done", "forget", nic, f"Moorings has forgotten that NIC {nic.short} had {lost}.")
    runtime.report(done)
    return done


def _candidates(view: View, config: NicsSettings, name: str) -> list[Nic]:
    if not config.nics:
        raise ConfigError("The configuration has no nics section, so no NIC may be claimed.")
    if not name.strip():
        raise ConfigError("Name a set or a NIC.")
    if members := set_members(view, config.nic_scopes, name.strip()):
        return members
    try:
        resource_named(re.sub("(?i)^nic: *", "", name.strip()), ResourceId.of(config.subscription, "any"))
    except ValueError as error:
        raise ConfigError(str(error)) from None
    named = {nic.id: nic for nic in view.listed(Nic, config.nic_scopes) if is_called(nic.id, name)}
    return [named[the_one_called(name, named, "")]] if named else []


def resume(runtime: Runtime) -> list[Outcome]:
    """Lifts the halt and lets failed moves be tried again. Says whether it was halted, then each VM."""
    if runtime.dry_run:
        would = "Moorings would let failed moves be tried again"
        return [_outcome("planned", "resume", None, f"{would}, but the configuration says dryRun: true.")]
    retries: list[Outcome] = []
    runtime.journal.migrate()
    for attempt in until_won(50):
        with attempt:
            for vm in _forgive_failed_moves(runtime):
                reason = f"The next sweep or sync tries again for {vm.short}."
                retries.append(_outcome("done", "resume", vm, reason))
                runtime.report(retries[-1])
            fleet = runtime.journal.get(Fleet, Fleet().key)
            if fleet and fleet.failures:
                runtime.journal.commit(Put(replace(fleet, failures=0)))
    if not (fleet and fleet.halted):
        return [_outcome("noted", "resume", None, "Moves were not halted."), *retries]
    lifted = _outcome("done", "resume", None, "Moves are no longer halted.")
    runtime.report(lifted)
    return [lifted, *retries]


def _forgive_failed_moves(runtime: Runtime) -> Iterator[ResourceId]:
    for entry in runtime.journal.scan(BackOff):
        if entry.job == "nics" and FAILED_MOVE in entry.tries:
            runtime.journal.commit(*entry.without(FAILED_MOVE).stored)
            # The entry outlasts its VM.
            yield from [entry.subject] if runtime.journal.get(OpenAsk, entry.subject.key) else []
