"""Safeguards taken away, one at a time, to show that the campaign notices. The product has no such switch."""

from dataclasses import replace
from math import inf

from moorings import ResourceId
from moorings.azure.models.balancers import BackendAddress
from moorings.core.marks import OWNED, Ownership
from moorings.engine import reconcile
from moorings.engine.declarations import Container, Edit, Member
from moorings.engine.limits import Limits, backoff
from moorings.engine.limits.removals.census import Census
from moorings.engine.limits.removals.rules import RuleChanges
from moorings.engine.operations import Send
from moorings.engine.outages import Outage
from moorings.engine.shared_queue import Queued
from moorings.jobs.addresses import guards, observe, plan, verdicts
from moorings.jobs.addresses.home import Home
from moorings.jobs.disks import plan as disks_plan
from moorings.jobs.endpoints import job as publishing_job
from moorings.jobs.endpoints import observe as publishing_observer
from moorings.jobs.endpoints.owner import Owner
from moorings.jobs.endpoints.sharing import Sharing
from moorings.jobs.endpoints.targets.dns import Zone
from moorings.jobs.endpoints.targets.vault import Vault
from moorings.jobs.nics.move.entries import PHASES
from moorings.jobs.nics.protect import plan as protecting
from moorings.jobs.nics.protect import reclaim
from moorings.jobs.pools.admission import Admission
from moorings.journal.sqlite import SqliteStore
from moorings_sandbox import Cloud
from moorings_sandbox.network import addresses as private_ips
from tests.campaign import estate, hardships, history
from tests.campaign.estate import NIC_POOL, endpoint_id
from tests.campaign.host import Host


def no_etag(patch):
    handle = Cloud.handle

    def unconditionally(cloud, request):
        request.headers.pop("if-match", None)
        request.headers.pop("if-none-match", None)
        return handle(cloud, request)

    patch.setattr(Cloud, "handle", unconditionally)


def no_journal(patch):
    """Each process remembers for itself, until it dies."""
    patch.setattr(Host, "journal_of_a_process", lambda _: SqliteStore())


def no_ownership_of_tags(patch):
    """Whatever stands under a key that a rule sets is taken for Moorings' own."""
    _take_for_own(patch, lambda name: name in ("team", "tier"))


def no_ownership_of_members(patch):
    _take_for_own(patch, lambda name: name == NIC_POOL)


def _take_for_own(patch, is_taken):
    made_by = Ownership.made_by
    patch.setattr(
        Ownership, "made_by", lambda self, name: self.installation if is_taken(name) else made_by(self, name)
    )


def no_ownership_of_addresses(patch):
    no_hold_on_changed_rules(patch)  # It would take the removal for a typo, and hide it.
    patch.setattr(BackendAddress, "marked", property(lambda _: True))


def no_ownership_of_entries(patch):
    """Whatever stands under an endpoint's name is taken for its own."""
    for target in (Vault, Zone):

        def read(self, name, read=target.read):
            entry = read(self, name)
            return entry and replace(entry, owner=Owner("default", ResourceId(endpoint_id(name))))

        patch.setattr(target, "read", read)


def no_lease(patch):
    """A worker that has stalled sends its call however late."""
    patch.setattr(Send, "_send", lambda step, runtime, _: step.write.send(runtime.writes))


def no_alarm(patch):
    patch.setattr(Outage, "alarms", lambda *_: [])


def no_urgent_queue(patch):
    """A move's requests wait in line with all the rest."""
    send = Host.send
    patch.setattr(
        Host,
        "send",
        lambda host, message, delay=0: send(
            host, replace(message, urgent=False) if message.urgent else message, delay
        ),
    )


def no_merging(patch):
    patch.setattr(Queued, "covers", lambda *_: False)


def no_hold_on_changed_rules(patch):
    patch.setattr(RuleChanges, "holds", lambda *_: [])


def no_hold_on_additions(patch):
    patch.setattr(Edit, "is_addition", property(lambda _: False))


def no_last_member(patch):
    patch.setattr(Census, "staying", lambda *_: iter([Member(Container(""), "", None, None)]))


def creating_nics_by_default(patch):
    nics = estate._SECTIONS["nics"][1]
    patch.setitem(estate._SECTIONS, "nics", ("nics", lambda *given: nics(*given) | {"create": True}))
    patch.setattr(history, "config_of", estate.config_of.__wrapped__)
    patch.setattr(hardships, "config_of", estate.config_of.__wrapped__)


def no_limit_on_repeats(patch):
    patch.setattr(backoff, "MOST_ROUNDS", inf)


def no_end_of_waits(patch):
    patch.setattr(reconcile, "LONGEST_TOTAL_WAIT", inf)


def no_end_of_phases(patch):
    for name in ("stop", "swap"):
        patch.setitem(PHASES, name, PHASES[name]._replace(lasts=inf))


def no_order_of_claims(patch):
    """Whoever is reconciled first wins."""
    patch.setattr(Limits, "_without_lost", lambda _limits, _subject, plan, *_: plan)


def no_parking(patch):
    """An address that is on no NIC is left there until a VM can take it."""
    patch.setattr(plan, "_is_loose", lambda _: False)


def no_tenure(patch):
    """The holder of an address gives it up whenever it is stopped, whatever `failover` says."""
    why_it_leaves = guards.why_it_leaves
    patch.setattr(
        guards,
        "why_it_leaves",
        lambda seen: why_it_leaves(replace(seen, rule=seen.rule.model_copy(update={"failover": "stopped"}))),
    )


def no_home(patch):
    """A tag asks for an address from any resource group."""
    patch.setattr(Home, "admits", lambda *_: True)


def no_wait_for_a_successor(patch):
    patch.setattr(guards, "is_narrowed", lambda *_: True)


def no_alarm_for_a_dark_address(patch):
    patch.setattr(verdicts, "alarm", lambda _: [])


def no_end_to_the_alarm(patch):
    """An address that has had a holder counts as down, whatever becomes of it."""
    why_down = observe.why_down
    patch.setattr(
        observe, "why_down", lambda seen, *rest: "was down" if seen.holding.vm else why_down(seen, *rest)
    )


def no_ownership_of_places(patch):
    """Whatever NIC has an address is taken for one that Moorings put it on."""
    patch.setattr(guards, "is_ours", lambda _: True)


def no_exclusive_addresses(patch):
    """A hand-over has no lease, because Azure refuses a private IP that is in use. Here it does not."""
    patch.setattr(private_ips, "_check_static", lambda *_: None)


def no_successors(patch):
    """The last machine to leave an entry does not look for another that matches."""
    patch.setattr(Sharing, "_with_successors", lambda _, found, *__: found)


def no_rosters(patch):
    """A sweep does not ask the journal who is in a shared entry, and nor does a machine that leaves."""
    for module in (publishing_job, publishing_observer):
        patch.setattr(module, "rosters_by_machine", lambda _: {})


def no_installation_in_marks(patch):
    """Whatever any Moorings marked is taken for this one's own."""
    made_by = Ownership.made_by
    patch.setattr(Ownership, "made_by", lambda self, name: made_by(self, name) and self.installation)
    patch.setattr(BackendAddress, "is_own", lambda self, _: self.marked)
    for module in (protecting, reclaim):
        patch.setattr(module, "owner_of", lambda tags, installation: installation if OWNED in tags else "")


def no_readiness(patch):
    patch.setattr(Admission, "barred", lambda *_: None)


def no_memory_of_slots(patch):
    patch.setattr(disks_plan, "last_slot", lambda *_: None)


def no_groups(patch):
    patch.setattr(observe, "with_group", lambda seen, *_: seen)
