"""The job, as the engine sees it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from moorings import ids
from moorings.azure.connection import Connection
from moorings.azure.models.network import Endpoint
from moorings.config import Config
from moorings.engine.job import Inventory
from moorings.engine.plan import Effect, Hindrance, Plan, Step, Verdict
from moorings.engine.view import View
from moorings.errors import Trouble
from moorings.ids import ResourceId
from moorings.jobs.endpoints import safety
from moorings.jobs.endpoints.apply import apply
from moorings.jobs.endpoints.observe import Observed, Observer
from moorings.jobs.endpoints.places import Place, places_of
from moorings.jobs.endpoints.plan import plan
from moorings.jobs.endpoints.targets.base import Published
from moorings.kubernetes.cluster import Cluster


class EndpointsJob:
    name = "endpoints"
    follows_nodes = False

    def __init__(
        self, config: Config, connection: Connection, cluster: Cluster, allow_mass_withdrawal: bool
    ) -> None:
        self._config = config
        self._places = places_of(config, connection, cluster)
        self._observer = Observer(config, self._places)
        self._allow_mass_withdrawal = allow_mass_withdrawal

    def handles(self, resource: ResourceId) -> bool:
        return resource.is_a(ids.ENDPOINT) and resource.within(self._config.scopes)

    def _own_entries(self, place: Place, view: View) -> list[Published]:
        listed = self._observer.listing(place, view).values()
        return [entry for entry in listed if entry.live and self._observer.is_ours(entry)]

    def survey(self, view: View) -> Iterator[ResourceId | Verdict]:
        endpoints = {endpoint.id for endpoint in view.all(Endpoint, self._config.scopes)}
        owned: dict[Place, int] = {}
        for place in self._places:
            try:
                entries = self._own_entries(place, view)
            except Trouble as trouble:
                yield Hindrance.of(trouble)
                continue
            owned[place] = len(entries)
            endpoints |= {entry.owner.endpoint for entry in entries if entry.owner}
        plans: dict[ResourceId, Plan] = {}
        for endpoint in sorted(endpoints):
            # The engine meets the same trouble when it plans this endpoint, and reports it.
            with suppress(Trouble):
                plans[endpoint] = plan(self.observe(endpoint, view))
        mass_withdrawals = () if self._allow_mass_withdrawal else safety.mass_withdrawals(plans, owned)
        for refusal, held in (*mass_withdrawals, *safety.shared_names(plans)):
            endpoints -= held
            yield refusal
        yield from endpoints

    def observe(self, resource: ResourceId, view: View) -> Observed:
        seen = view.once((self.name, resource), lambda: self._observer.observe(resource, view))
        # A target that a sweep cannot list is reported once by the survey, not for every endpoint.
        return (
            seen
            if view.direct
            else replace(seen, places=tuple(here for here in seen.places if not here.trouble))
        )

    def plan(self, observed: Observed) -> Plan:
        return plan(observed)

    def apply(self, step: Step) -> Sequence[Effect]:
        return apply(step)

    def inventory(self, view: View) -> Inventory:
        rows = []
        for place in self._places:
            with suppress(Trouble):
                rows += [
                    {
                        "endpoint": entry.owner.endpoint,
                        "target": place.target.label,
                        "entry": place.target.entry,
                        "name": entry.name,
                        "ips": entry.ips or self._ips_behind(entry, entry.owner.endpoint, place, view),
                    }
                    for entry in self._own_entries(place, view)
                    if entry.owner
                ]
        return {"published": rows}

    def _ips_behind(self, entry: Published, endpoint: ResourceId, place: Place, view: View) -> str | None:
        """A secret's value is never read; its digest tells whether it is the endpoint's IPs of now."""
        wanted = (
            here.wanted.entries.values()
            for here in self.observe(endpoint, view).places
            if here.place is place
        )
        return next(
            (
                ",".join(content.ips)
                for each in wanted
                for _, content in each
                if content.digest == entry.digest
            ),
            None,
        )
