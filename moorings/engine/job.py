"""The contract between the engine and a job."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine import pauses
from moorings.engine.declarations import Member, Rule
from moorings.engine.declarations import Withheld as Withheld
from moorings.engine.explanation import Remark
from moorings.engine.outages import Outage, PossibleOutage
from moorings.engine.outcome import Outcome
from moorings.engine.plan import Decision, Plan, Plans, Step, Verdict
from moorings.engine.runtime import Runtime
from moorings.engine.spec import S, Spec
from moorings.engine.view import View

Observed = TypeVar("Observed")
Inventory = Mapping[str, Sequence[Mapping[str, object]]]
"""Tables for `moorings status`, by title."""


class Job(ABC, Generic[S, Observed]):
    """Keeps one thing true, one resource at a time.

    A job is never told what happened, only which resource to reconcile. Suppose that a VM is tagged
    `role=web` and should join a pool. The event may come twice, late, after the VM was deleted, or never.
    So the job reads what is true now (`observe`), and decides with no I/O what should change (`plan`). The
    engine applies those steps one by one. If the VM is in the pool already, or gone, the plan is
    empty, and that is what ends the events that Moorings' own writes raise.

    A job never waits. It starts a long operation and asks to be called again. Any worker may take that
    next call, and may die at any point in it, so every step must be safe to repeat, and all that the next
    call needs must be in Azure or in the journal.

    A job keeps no safety rules of its own. Each step declares its edits and claims, and the engine holds
    it to the limits in `engine/limits/`, whether it came from an event, a sweep or a command.
    """

    rules: Sequence[Rule] = ()
    """The rules that fill its containers. A change that would drop most of what one kept is held."""
    outage: type[Outage] | None = None
    """The type of journal entry that exists while something is down, if the job takes anything down."""
    possible_outage: type[PossibleOutage] | None = None
    """The type of journal entry that exists while an abandoned call could still take something down."""

    chooses_once = False
    """Whether it keeps to its first choice, whatever other jobs then change in the same sync."""

    def __init__(self, spec: Spec[S], config: S, runtime: Runtime) -> None:
        """A job reads through the `View`, and writes through its steps. `runtime` is for building clients."""
        self.name = spec.name
        self.config = config
        self.follows_nodes = spec.is_on(config) and spec.follows_nodes(config)
        self._spec = spec

    def handles(self, resource: ResourceId) -> bool:
        """Whether to reconcile the resource. Override it to take more than those that events are about."""
        return self._spec.concerns(self.config, resource) and resource.within(self.config.scopes)

    def sections_for(self, resource: ResourceId | None) -> Sequence[str]:
        """The jobs, as users know them, that this work is for.

        Outcomes name the first, and any may pause it.
        """
        return (self.name,)

    def outcome(self, resource: ResourceId | None, decision: Decision, event_id: str = "") -> Outcome:
        return Outcome.of(self.sections_for(resource)[0], resource or "", decision, event_id)

    def unless_paused(self, resource: ResourceId | None, plan: Plan, view: View) -> Plan:
        """An open outage is seen through to its end."""
        if not plan or not resource or (self.outage and view.entry(self.outage, resource.key)):
            return plan
        return pauses.held(plan, self.sections_for(resource), view)

    @abstractmethod
    def survey(self, view: View) -> Iterable[ResourceId | Verdict]:
        """Every resource that might need work, including those that are gone and left something behind.

        The sweep plans each of them from listings, and queues those whose plan has work in it. List with
        `view.listed`, so that a scope that cannot be read does not hold up the others. A verdict here is
        about the job as a whole.
        """

    @abstractmethod
    def observe(self, resource: ResourceId, view: View) -> Observed:
        """Reads all that `plan` needs to know about one resource, which may no longer exist.

        Read only through `view`. In a sweep it answers from listings, so that 10,000 VMs cost a few
        pages; otherwise it reads each resource directly. Let `Trouble` escape: the engine tries again if
        that can help, and reports it if not.
        """

    @abstractmethod
    def plan(self, observed: Observed, withheld: Withheld) -> Plan:
        """Says what should change, as steps, and what cannot or must wait, as verdicts.

        It does no I/O and reads no clock, and returns nothing once the resource is settled. `moorings
        plan` prints its result as it stands.

        The engine drops any step that edits a `withheld` member. A job whose steps each do one thing can
        ignore that argument. A job that changes several members in one request should give each edit a
        `Part` and leave those out, so that the rest of the step still goes ahead.
        """

    def end_result(self, plans: Plans) -> Plans:
        """For showing. Where several plans change one thing, each is to say what becomes of it in the end."""
        return plans

    def expect(self, step: Step) -> None:
        """Called before a step is applied, for a job that keeps listings between reconciles."""

    def members(self, view: View) -> Iterable[Member | Trouble]:
        """What is in the job's containers now, by listings, and any error that hides a part of that.

        It is asked for only when a rule has changed or something is to be removed. The members of a job that
        does not say are taken to be those that it removes.
        """
        return ()

    def left_down(self, view: View) -> Iterable[ResourceId]:
        """The resources that Azure alone shows to be in an operation. Asked if the journal cannot be read."""
        return ()

    def rescue(self, resource: ResourceId, view: View) -> Plan:
        """What brings the resource back up while the journal cannot be used. It must read only Azure."""
        return ()

    def inventory(self, view: View) -> Inventory:
        """What the job keeps, for `moorings status`."""
        return {}

    def can_explain(self, resource: ResourceId) -> bool:
        """Whether to call `explain`. A job that is off may still point out a tag that asks for it."""
        return self.handles(resource)

    def explain(self, resource: ResourceId, view: View) -> Iterable[Remark | Verdict] | None:
        """For `moorings explain`: which rules match a resource, and what it holds.

        Ask the same functions as `plan` does whether a rule matches, so that the two cannot disagree, and
        pass the answer to `mismatches.check_rule`, which finds the reasons. Write nothing.

        The engine adds the resource's plan, and the plans that it refers to with `Refer`. Give a verdict
        only for a wait that those do not show.

        A job that leaves this method out is explained by its plan alone.
        """
        return None

    def resources_called(self, name: str, view: View) -> Sequence[ResourceId] | None:
        """What is reconciled for something that has a name only in the configuration, such as an address.

        None if the name is not this job's. `moorings explain` and `moorings history` take such names.
        """
        return None

    def explain_name(self, name: str, view: View) -> Iterable[Remark | Verdict] | None:
        """As `explain`, for a name that `resources_called` knows. The engine adds those resources' plans."""
        return None
