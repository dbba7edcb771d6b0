"""Finds what a machine, a NIC, a subnet or an endpoint needs, and reads where it sits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from moorings.azure.models.compute import Machine
from moorings.azure.models.network import Endpoint, Nic, nic_model
from moorings.core import ids
from moorings.core.errors import Denied, Trouble
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.audit.clusters import ClusterMember, Membership, check_member, roles_of
from moorings.jobs.audit.config import AuditRule, AuditSettings
from moorings.jobs.audit.ends import clients_in, machine_end, nic_end, room_in, site_under, subnet_end
from moorings.jobs.audit.faults import Fault, Unknown, unreadable
from moorings.jobs.audit.needs import Need, need_of_endpoint, needs_of
from moorings.jobs.audit.observed import FlowEnd, Observed
from moorings.jobs.audit.surroundings import (
    Lister,
    needs_of_pool,
    read,
    site_of,
)
from moorings.jobs.audit.zones import link_faults
from moorings.jobs.endpoints.config import DnsTarget, EndpointRule, PrivateLinkTarget, TargetConfig
from moorings.machines.state import serving_nic
from moorings.settings.match import Match


@dataclass(frozen=True, kw_only=True)
class _Asked:
    """What the audit's rules and the pools ask of a machine. All that the same rules select share one."""

    rules: Sequence[AuditRule]
    needs: Sequence[Need]
    free_addresses: int
    pools: tuple[ResourceId, ...]
    joined_by_nic: Sequence[ResourceId]
    needs_of_pools: Sequence[Need]
    gaps: Sequence[Unknown]


def _observed(
    resource: ResourceId, parts: Sequence[FlowEnd | Fault], beyond: Sequence[Need | FlowEnd | Fault] = ()
) -> Observed:
    """Sorts what was found into an `Observed`.

    `beyond` has the needs and far ends that cluster checklists add.
    """
    return Observed(
        id=resource,
        ends=tuple([each for each in parts if isinstance(each, FlowEnd)]),
        far_ends=tuple([each for each in beyond if isinstance(each, FlowEnd)]),
        gaps=tuple([each for each in (*parts, *beyond) if isinstance(each, Fault)]),
    )


def _only_needs(parts: Iterable[object]) -> list[Need]:
    return [each for each in parts if isinstance(each, Need)]


def _nodes_unknown(trouble: Trouble) -> Unknown:
    problem = f"which machines the rules select depends on their Kubernetes nodes ({trouble})"
    return Unknown("unreadable", problem, "Let the audit list the cluster's nodes.")


class Observer:
    def __init__(self, config: AuditSettings) -> None:
        self._config = config
        self.rules = config.audit or ()
        self.pools = [rule for rule in config.pools if not rule.retired]
        self._needs = {id(rule): tuple(needs_of(rule)) for rule in self.rules}
        self._has_clusters = any(map(roles_of, self.rules))

    def observe(self, resource: ResourceId, view: View) -> Observed:
        if resource.is_a(ids.SUBNET):
            return self._subnet(resource, view)
        try:
            if resource.is_a(ids.ENDPOINT):
                if endpoint := view.read(Endpoint, resource):
                    return self._endpoint(endpoint, view)
            elif resource.is_a(ids.NIC):
                if nic := view.read(Nic, resource):
                    return self._nic(nic, view)
            elif (machine := view.machine(resource)) and not machine.deleting:
                return self._machine(machine, view)
        except Denied:
            kind = next(each for each in (ids.ENDPOINT, ids.NIC, ids.VM, ids.INSTANCE) if resource.is_a(each))
            return _observed(resource, [unreadable(kind, resource.group_id)])
        return Observed(id=resource, exists=False)

    def _needs_in(self, rules: Iterable[AuditRule]) -> list[Need]:
        return [need for rule in rules for need in self._needs[id(rule)]]

    def selects(self, match: Match | None, machine: Machine, view: View) -> bool | Trouble:
        if match and not match.needs_node:
            return match.holds(machine)
        if match is None or not match.may_hold(machine.id):
            return False
        nodes = view.nodes()
        if isinstance(nodes, Trouble):
            return nodes
        return match.holds(machine, nodes.by_machine.get(machine.id))

    def _subnet(self, subnet: ResourceId, view: View) -> Observed:
        rules = [rule for rule in self.rules if rule.subnet_id(self._config.subscription) == subnet]
        site = site_of(subnet, view)
        if isinstance(site, Unknown):
            return _observed(subnet, [site])
        free = max((rule.free_addresses for rule in rules), default=1)
        beyond = self._in_clusters(ClusterMember(subnet), rules, view)
        end = subnet_end(site, self._needs_in(rules) + _only_needs(beyond), view)
        return _observed(subnet, [replace(end, room=room_in(site, free, view))], beyond)

    def _nic(self, nic: Nic, view: View) -> Observed:
        rules = [rule for rule in self.rules if rule.nic and rule.nic.holds(nic)]
        if not rules or nic.service:
            return Observed(id=nic.id)
        free = max(rule.free_addresses for rule in rules)
        beyond = self._in_clusters(ClusterMember(nic.id, nic, nic), rules, view)
        needs = self._needs_in(rules) + _only_needs(beyond)
        return _observed(nic.id, [*machine_end(nic, needs, view, free=free)], beyond)

    def _machine(self, machine: Machine, view: View) -> Observed:
        asked = self._asked_of(machine, view)
        parts: list[FlowEnd | Fault] = [*asked.gaps, *self._link_faults(machine, view)]
        member = self._member(machine, asked.pools, view) if asked.rules or asked.pools else None
        if not (isinstance(member, ClusterMember) and member.receives_on and member.sends_from):
            return _observed(machine.id, [*parts, member] if isinstance(member, Unknown) else parts)
        serving, primary = member.receives_on, member.sends_from
        beyond = self._in_clusters(member, asked.rules, view) if self._has_clusters else ()
        wanted = [*asked.needs, *_only_needs(beyond), *asked.needs_of_pools]
        if serving is primary:
            parts += machine_end(primary, wanted, view, asked.joined_by_nic, asked.free_addresses)
        else:
            for nic in (serving, primary):
                needs = [need for need in wanted if need.inbound == (nic is serving)]
                parts += machine_end(nic, needs, view, free=asked.free_addresses)
        return _observed(machine.id, parts, beyond)

    def zones_of(self, machine: Machine, view: View) -> list[DnsTarget]:
        """Those that Moorings is asked to publish it in."""
        return [
            target
            for rule in self._config.machines
            for target in rule.publish
            if isinstance(target, DnsTarget) and not (rule.retired or target.retired or machine.tags.ignored)
            if self.selects(rule.match, machine, view) is True
        ]

    def _link_faults(self, machine: Machine, view: View) -> Iterable[Fault]:
        if not ((targets := self.zones_of(machine, view)) and (nic_id := machine.primary_nic)):
            return ()
        if isinstance(nic := read(nic_model(nic_id), nic_id, view), Unknown):
            return [nic]
        if isinstance(site := site_under(nic, view), Unknown):
            return [site]
        return link_faults(machine, nic, site.vnet, targets, self._config.subscription, view)

    def _asked_of(self, machine: Machine, view: View) -> _Asked:
        audit = [self.selects(rule.match, machine, view) for rule in self.rules]
        pooled = (
            [] if machine.tags.ignored else [self.selects(rule.match, machine, view) for rule in self.pools]
        )

        def work_out() -> _Asked:
            rules = [rule for rule, selected in zip(self.rules, audit, strict=True) if selected is True]
            pools = [rule for rule, selected in zip(self.pools, pooled, strict=False) if selected is True]
            implied = [each for rule in pools for each in needs_of_pool(rule.pool, view)]
            undecided = [_nodes_unknown(each) for each in (*audit, *pooled) if isinstance(each, Trouble)]
            return _Asked(
                rules=rules,
                needs=self._needs_in(rules),
                free_addresses=max((rule.free_addresses for rule in rules), default=1),
                pools=tuple(rule.pool for rule in pools),
                joined_by_nic=[rule.pool for rule in pools if rule.by != "ip"],
                needs_of_pools=_only_needs(implied),
                gaps=[*undecided, *(each for each in implied if isinstance(each, Unknown))],
            )

        return view.once((self, *audit, *pooled), work_out)

    def _pools_of(self, machine: Machine, view: View) -> tuple[ResourceId, ...]:
        rules = () if machine.tags.ignored else self.pools
        return tuple(rule.pool for rule in rules if self.selects(rule.match, machine, view) is True)

    def _member(
        self, machine: Machine, pools: tuple[ResourceId, ...], view: View
    ) -> ClusterMember | Unknown | None:
        """The machine as a cluster member.

        It receives on its stable NIC if it has one, and sends from its primary NIC.
        """
        nics: dict[ResourceId, Nic] = {}
        for each in machine.nics:
            nic = read(nic_model(each), each, view)
            if isinstance(nic, Unknown):
                return nic
            nics[each] = nic
        if (primary_id := machine.primary_nic) is None:
            return None
        primary = nics[primary_id]
        return ClusterMember(machine.id, serving_nic(machine, nics) or primary, primary, pools)

    def _in_clusters(
        self, member: ClusterMember, rules: Iterable[AuditRule], view: View
    ) -> list[Need | FlowEnd | Fault]:
        return [
            each
            for rule in rules
            if roles_of(rule)
            for each in check_member(member, rule, self._membership(rule.cluster_name, view.by_page()), view)
        ]

    def _membership(self, cluster: str, view: View) -> Membership:
        rules = (rule for rule in self.rules if rule.cluster_name == cluster and roles_of(rule))
        selected = ((rule, each) for rule in rules for each in self._selected_by(rule, view))
        return view.once((Membership, cluster), lambda: Membership(selected, view))

    def _selected_by(self, rule: AuditRule, view: View) -> Iterator[ClusterMember | Unknown]:
        config, lister = self._config, Lister(view)
        if subnet := rule.subnet_id(config.subscription):
            yield ClusterMember(subnet)
        elif rule.nic:
            nics = (nic for nic in lister.listed(Nic, config.reach) if not nic.service)
            yield from (ClusterMember(nic.id, nic, nic) for nic in nics if rule.nic.holds(nic))
        else:
            for machine in lister.machines(config.scopes):
                selected = not machine.deleting and self.selects(rule.match, machine, view)
                if isinstance(selected, Trouble):
                    yield _nodes_unknown(selected)
                elif selected and (member := self._member(machine, self._pools_of(machine, view), view)):
                    yield member
        yield from lister.gaps

    def targets_of(self, endpoint: Endpoint) -> list[TargetConfig]:
        """Where Moorings is asked to publish it."""
        return [
            target
            for rule in self._config.endpoints
            if not (rule.retired or endpoint.tags.ignored) and rule.match.holds(endpoint)
            for target in rule.publish
            if not target.retired and (endpoint.connection == "Approved" or self._takes_any(rule, target))
        ]

    def _takes_any(self, rule: EndpointRule, target: TargetConfig) -> bool:
        """Whether the target gets an endpoint that is not approved."""
        if isinstance(target, DnsTarget):
            return not all(map(rule.needs_approval, target.zones(self._config.subscription)))
        is_a_hub = isinstance(target, PrivateLinkTarget)
        return not (is_a_hub if rule.require_approved is None else rule.require_approved)

    def _endpoint(self, endpoint: Endpoint, view: View) -> Observed:
        rules = [rule for rule in self.rules if rule.endpoint and rule.endpoint.holds(endpoint)]
        targets = self.targets_of(endpoint)
        if not ((rules or targets) and endpoint.nics):
            return Observed(id=endpoint.id)
        nic = read(Nic, endpoint.nics[0], view)
        if isinstance(nic, Unknown):
            return _observed(endpoint.id, [nic])
        site = site_under(nic, view)
        if isinstance(site, Unknown):
            return _observed(endpoint.id, [site])
        needs = self._needs_in(rules) or [need_of_endpoint(endpoint.part)]
        nsgs = (site.nsg,) if site.nsg and site.subnet.filters_endpoints else ()
        end = nic_end(nic, site, needs, nsgs, view, routed=False)
        unlinked = link_faults(endpoint, nic, site.vnet, targets, self._config.subscription, view)
        clients, unknown_clients = clients_in(site.vnet, view)
        gaps = (*unlinked, *unknown_clients)
        return Observed(id=endpoint.id, ends=(end,), endpoint=endpoint, clients=clients, gaps=gaps)
