"""What is audited: all that a rule selects, and all that Moorings is asked to put in a pool or to publish."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeVar

from moorings.azure.models.base import Resource
from moorings.azure.models.compute import Instance, Machine, ScaleSet, Vm
from moorings.azure.models.network import Endpoint, Nic
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.audit.config import AuditRule, AuditSettings
from moorings.jobs.audit.faults import Unknown
from moorings.jobs.audit.surroundings import listing
from moorings.jobs.endpoints.config import DnsTarget, EndpointRule, PrivateLinkTarget, TargetConfig
from moorings.kubernetes.nodes import node_of
from moorings.settings.match import Match

R = TypeVar("R", bound=Resource)

_MODELS = {model.kind.lower(): model for model in (Instance, Nic, Endpoint)}


def model_of(resource: ResourceId) -> type[Resource]:
    return _MODELS.get(resource.kind, Vm)


def selects(match: Match | None, resource: Resource, view: View) -> bool | Trouble:
    """The NIC of an endpoint or a Private Link service is never selected."""
    if match is None or (isinstance(resource, Nic) and resource.service):
        return False
    if not match.needs_node:
        return match.holds(resource)
    if not match.may_hold(resource.id):
        return False
    node = node_of(resource.id, view.nodes())
    return node if isinstance(node, Trouble) else match.holds(resource, node)


def zones_of(machine: Machine, config: AuditSettings, view: View) -> list[DnsTarget]:
    """Those that Moorings is asked to publish it in."""
    return [
        target
        for rule in config.machines
        for target in rule.publish
        if isinstance(target, DnsTarget) and not (rule.retired or target.retired or machine.tags.ignored)
        if selects(rule.match, machine, view) is True
    ]


def targets_of(endpoint: Endpoint, config: AuditSettings) -> list[TargetConfig]:
    """Where Moorings is asked to publish it."""
    return [
        target
        for rule in config.endpoints
        if not (rule.retired or endpoint.tags.ignored) and rule.match.holds(endpoint)
        for target in rule.publish
        if not target.retired and (endpoint.connection == "Approved" or _takes_any(rule, target, config))
    ]


def _takes_any(rule: EndpointRule, target: TargetConfig, config: AuditSettings) -> bool:
    """Whether the target gets an endpoint that is not approved."""
    if isinstance(target, DnsTarget):
        return not all(map(rule.needs_approval, target.zones(config.subscription)))
    is_a_hub = isinstance(target, PrivateLinkTarget)
    return not (is_a_hub if rule.require_approved is None else rule.require_approved)


class Candidates:
    """Lists each kind of resource when it is first asked for. `gaps` has the scopes that cannot be listed."""

    def __init__(self, config: AuditSettings, view: View) -> None:
        self._config = config
        self._view = view
        self.gaps: list[Unknown] = []

    def _listed(self, model: type[R], scopes: Sequence[ResourceId]) -> list[R]:
        self._view.prefetch(model, scopes)
        found = [listing(model, scope, self._view) for scope in scopes]
        self.gaps += (each for each in found if isinstance(each, Unknown))
        return [resource for each in found if not isinstance(each, Unknown) for resource in each]

    @cached_property
    def machines(self) -> list[Machine]:
        uniform = [each.id for each in self._listed(ScaleSet, self._config.scopes) if each.uniform]
        return [*self._listed(Vm, self._config.scopes), *self._listed(Instance, uniform)]

    @cached_property
    def nics(self) -> list[Nic]:
        return self._listed(Nic, self._config.reach)

    @cached_property
    def endpoints(self) -> list[Endpoint]:
        return self._listed(Endpoint, self._config.scopes)

    def chosen_by(self, rule: AuditRule) -> list[ResourceId]:
        """Those too that it may select, if that cannot be told."""
        if subnet := rule.subnet_id(self._config.subscription):
            return [subnet]
        among = self.machines if rule.match else self.nics if rule.nic else self.endpoints
        match = rule.match or rule.nic or rule.endpoint
        return [each.id for each in among if selects(match, each, self._view)]


def survey(config: AuditSettings, view: View) -> Iterator[ResourceId | Unknown]:
    candidates = Candidates(config, view)
    chosen = [candidates.chosen_by(rule) for rule in config.audit or ()]
    yield from (each for some in chosen for each in some)
    if config.active_pools or config.machines:
        named = {each.key for some in chosen for each in some}
        others = [each for each in candidates.machines if each.id.key not in named]
        for pool in config.active_pools:
            yield from (each.id for each in others if selects(pool.match, each, view))
        yield from (each.id for each in others if config.machines and zones_of(each, config, view))
    if config.endpoints:
        yield from (each.id for each in candidates.endpoints if targets_of(each, config))
    yield from candidates.gaps
    for index, some in enumerate(chosen):
        if not (some or candidates.gaps):
            problem = f"rule audit[{index}] selects nothing, so its needs were not checked"
            yield Unknown("nothing-selected", problem, "Correct it, or audit a `subnet:` instead.")
