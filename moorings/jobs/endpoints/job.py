"""The job, as the engine sees it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from moorings.azure.models.network import Endpoint
from moorings.core import ids
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Member
from moorings.engine.explanation import Remark
from moorings.engine.job import Inventory, Job, Withheld
from moorings.engine.nodes import about_nodes, nodes_for
from moorings.engine.plan import Blocked, Plan, Plans, Step, Verdict
from moorings.engine.runtime import Runtime
from moorings.engine.scaling import Scaled, unsettled_instances
from moorings.engine.spec import Spec
from moorings.engine.view import View
from moorings.jobs.endpoints.config import EndpointsSettings
from moorings.jobs.endpoints.destinations import Destination, Destinations
from moorings.jobs.endpoints.end_result import end_result
from moorings.jobs.endpoints.explain import explain
from moorings.jobs.endpoints.leftovers.orphans import orphans
from moorings.jobs.endpoints.leftovers.plan import plan_leftovers
from moorings.jobs.endpoints.members import list_members, rules_of
from moorings.jobs.endpoints.observe import Observer
from moorings.jobs.endpoints.observed import ObservedLeftovers, ObservedSource
from moorings.jobs.endpoints.owner import Owner, kind_of
from moorings.jobs.endpoints.plan import plan
from moorings.jobs.endpoints.sharing import roster_of, rosters_by_machine
from moorings.jobs.endpoints.steps import ChangeEntry
from moorings.jobs.endpoints.targets.base import Published

Observed = ObservedSource | Scaled | ObservedLeftovers


class EndpointsJob(Job[EndpointsSettings, Observed]):
    def __init__(self, spec: Spec[EndpointsSettings], config: EndpointsSettings, runtime: Runtime) -> None:
        super().__init__(spec, config, runtime)
        self._destinations = Destinations(config, runtime)
        self._observer = Observer(config, self._destinations)
        self._listings = self._observer.listings
        self._leftovers = self._observer.leftovers
        self.rules = list(rules_of(config, self._destinations.named))

    def handles(self, resource: ResourceId) -> bool:
        return self.can_explain(resource) or resource == self._leftovers.subject

    def can_explain(self, resource: ResourceId) -> bool:
        is_a_source = resource.is_a(ids.ENDPOINT, ids.VM, ids.INSTANCE, ids.SCALE_SET)
        return is_a_source and self.config.looks_after(resource)

    def sections_for(self, resource: ResourceId | None) -> Sequence[str]:
        if resource and resource != self._leftovers.subject:
            return (f"{kind_of(resource)}s",)
        return sorted(self._spec.sections, key=lambda section: not getattr(self.config, section))

    def _all_destinations(self, view: View) -> list[Destination]:
        return [*self._destinations.named, *self._observer.hub_destinations(view)]

    def survey(self, view: View) -> Iterator[ResourceId | Verdict]:
        scopes = self.config.scopes
        if self.config.endpoints:
            yield from (endpoint.id for endpoint in view.listed(Endpoint, scopes))
        if self.config.machines:
            yield from about_nodes(nodes_for(self, view), scopes, view)
            yield from (machine.id for machine in view.machines(scopes))
            yield from (
                each for wanting in self._observer.candidates.by_entry(view).values() for each in wanting
            )
            named = {each.container.key for each in self._destinations.named}
            for machine, rosters in rosters_by_machine(view).items():
                if self.handles(machine) and any(each.place in named for each in rosters):
                    yield machine
        said = set()
        for destination in self._all_destinations(view):
            try:
                yield from filter(self.handles, list(self._listings.own_names(destination, view).by_source))
            except Trouble as trouble:
                # Each endpoint that needs a hub's missing zone says so itself.
                if not destination.is_lacking_from_its_hub(trouble) and str(trouble) not in said:
                    said.add(str(trouble))
                    yield Blocked.of(trouble)
        if self._leftovers.former_places(view):
            yield self._leftovers.subject

    def observe(self, resource: ResourceId, view: View) -> Observed:
        if resource == self._leftovers.subject:
            return self._leftovers.observe(view)
        if resource.is_a(ids.SCALE_SET):
            return unsettled_instances(self, resource, view, self._published_machines(view.by_page()))
        seen = self._observer.observe(resource, view)
        if view.direct or not any(here.trouble for here in seen.destinations):
            return seen
        # A target that a sweep cannot list is reported once by the survey, not for every source.
        kept = (
            here
            for here in seen.destinations
            if not here.trouble or here.lacks_a_hub_zone or not self._is_unlistable(here.destination, view)
        )
        return replace(seen, destinations=tuple(kept))

    def _is_unlistable(self, destination: Destination, view: View) -> bool:
        with suppress(Trouble):
            self._listings.entries(destination, view)
            return False
        return True

    def _published_machines(self, view: View) -> Iterator[ResourceId]:
        yield from rosters_by_machine(view)
        for destination in self._destinations.named:
            with suppress(Trouble):
                yield from self._listings.own_names(destination, view).by_source

    def plan(self, observed: Observed, withheld: Withheld) -> Plan:
        if isinstance(observed, Scaled):
            return observed.plan
        return (
            plan_leftovers(observed) if isinstance(observed, ObservedLeftovers) else plan(observed, withheld)
        )

    def end_result(self, plans: Plans) -> Plans:
        return end_result(plans)

    def expect(self, step: Step) -> None:
        if isinstance(step, ChangeEntry) and step.owner:
            self._listings.expect(step.spot.destination, step.spot.key, step.owner.source)

    def explain(self, resource: ResourceId, view: View) -> Iterator[Remark]:
        return explain(resource, self.config, self._observer, nodes_for(self, view), view)

    def members(self, view: View) -> Iterator[Member | Trouble]:
        return list_members(self.config, self._all_destinations(view), self._observer, view)

    def inventory(self, view: View) -> Inventory:
        endpoints: list[dict[str, object]] = []
        machines: list[dict[str, object]] = []
        for destination in self._all_destinations(view):
            with suppress(Trouble):
                for key, entry, owner in self._listings.own_entries(destination, view):
                    sources, ips = self._behind(destination, key, entry, owner, view)
                    target = destination.target
                    row = {"target": target.label, "entry": target.entry, "name": entry.name, "ips": ips}
                    if owner.is_machine:
                        machines.append({"machines": sources, **row})
                    else:
                        endpoints.append({"endpoint": owner.source, **row})
        return {
            **({"published": endpoints} if self.config.publishing_rules else {}),
            **({"publishedMachines": machines} if self.config.machines else {}),
            "orphans": list(orphans(self._leftovers, self._all_destinations(view), view)),
        }

    def _behind(
        self, destination: Destination, key: str, entry: Published, owner: Owner, view: View
    ) -> tuple[list[ResourceId], str | None]:
        """An entry's sources and IPs. A secret's value is never read: its digest tells if it is as wanted."""
        roster = roster_of(destination, entry, view)
        sources, content = list(roster.shares) if roster else [owner.source], None
        if (owner.roster or not entry.ips) and self.handles(owner.source):
            for here in self._observer.observe(owner.source, view).destinations:
                if here.destination is destination and owner.roster and key in here.sharers:
                    shares = here.sharers[key].members
                    sources, content = sorted(shares) or sources, destination.content_of(shares)
                elif here.destination is destination and key in here.wanted.entries:
                    content = here.wanted.entries[key].content
        return sources, entry.ips or (
            ",".join(content.ips) if content and content.digest == entry.digest else None
        )


JOB = EndpointsJob
