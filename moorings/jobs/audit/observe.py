"""Finds what a machine, a NIC, a subnet or an endpoint needs, and reads where it sits."""

from collections.abc import Iterable, Iterator, Sequence

from moorings.azure.models.compute import Machine
from moorings.azure.models.network import Endpoint, Nic, nic_model
from moorings.core import ids
from moorings.core.errors import Denied, Trouble
from moorings.core.ids import ResourceId
from moorings.engine.view import View
from moorings.jobs.audit.clusters import ClusterMember, Membership, check_member, roles_of
from moorings.jobs.audit.config import AuditRule, AuditSettings
from moorings.jobs.audit.ends import clients_in, machine_end, nic_end, site_under, subnet_end
from moorings.jobs.audit.faults import Fault, Unknown, unreadable
from moorings.jobs.audit.needs import Need, need_of_endpoint, needs_of
from moorings.jobs.audit.observed import FlowEnd, Observed
from moorings.jobs.audit.selection import Candidates, model_of, selects, targets_of, zones_of
from moorings.jobs.audit.surroundings import needs_of_pool, read, site_of
from moorings.jobs.audit.zones import link_faults
from moorings.jobs.pools.config import PoolRule
from moorings.kubernetes.nodes import Disputed
from moorings.machines.state import serving_nic


class _Asked:
    """What some audit rules and pools ask of a resource. All that the same ones select share one."""

    def __init__(
        self, rules: list[AuditRule], pools: list[PoolRule], gaps: list[Unknown], view: View
    ) -> None:
        self.rules = rules
        self.rules_with_roles = [rule for rule in rules if roles_of(rule)]
        self.needs = [need for rule in rules for need in needs_of(rule)]
        self.free_addresses = max((rule.free_addresses for rule in rules), default=1)
        self.pools = tuple(rule.pool for rule in pools)
        self.joined_by_nic = [rule.pool for rule in pools if rule.by != "ip"]
        implied = [each for pool in self.pools for each in needs_of_pool(pool, view)]
        self.needs_of_pools = _only_needs(implied)
        self.gaps = gaps + [each for each in implied if isinstance(each, Unknown)]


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
    remedy = (
        "Audit it again then." if isinstance(trouble, Disputed) else "Let the audit list the cluster's nodes."
    )
    return Unknown("unreadable", problem, remedy)


def _as_member(machine: Machine, pools: tuple[ResourceId, ...], view: View) -> ClusterMember | Unknown | None:
    """A machine receives on its stable NIC if it has one, and sends from its primary NIC."""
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


class Observer:
    def __init__(self, config: AuditSettings) -> None:
        self._config = config
        self._rules = config.audit or ()
        self._pools = config.active_pools

    def observe(self, resource: ResourceId, view: View) -> Observed:
        if resource.is_a(ids.SUBNET):
            return self._subnet(resource, view)
        try:
            found = view.read(model_of(resource), resource)
        except Denied:
            return _observed(resource, [unreadable(model_of(resource).kind, resource.group_id)])
        if isinstance(found, Machine) and not found.deleting:
            return self._machine(found, view)
        if isinstance(found, Nic):
            return self._nic(found, view)
        if isinstance(found, Endpoint):
            return self._endpoint(found, view)
        return Observed(id=resource, exists=False)

    def _asked(
        self, audit: Sequence[bool | Trouble], view: View, pooled: Sequence[bool | Trouble] = ()
    ) -> _Asked:
        """Takes whether each rule, and each pool, selects the resource."""

        def work_out() -> _Asked:
            rules = [rule for rule, selected in zip(self._rules, audit, strict=True) if selected is True]
            pools = [rule for rule, selected in zip(self._pools, pooled, strict=False) if selected is True]
            undecided = [_nodes_unknown(each) for each in (*audit, *pooled) if isinstance(each, Trouble)]
            return _Asked(rules, pools, undecided, view)

        return view.once((self, *audit, *pooled), work_out)

    def _subnet(self, subnet: ResourceId, view: View) -> Observed:
        site = site_of(subnet, view)
        if isinstance(site, Unknown):
            return _observed(subnet, [site])
        asked = self._asked(
            [rule.subnet_id(self._config.subscription) == subnet for rule in self._rules], view
        )
        beyond = self._in_clusters(ClusterMember(subnet), asked, view)
        end = subnet_end(site, asked.needs + _only_needs(beyond), view, asked.free_addresses)
        return _observed(subnet, [end], beyond)

    def _nic(self, nic: Nic, view: View) -> Observed:
        asked = self._asked([selects(rule.nic, nic, view) for rule in self._rules], view)
        if not asked.rules:
            return Observed(id=nic.id)
        beyond = self._in_clusters(ClusterMember(nic.id, nic, nic), asked, view)
        needs = asked.needs + _only_needs(beyond)
        return _observed(nic.id, [*machine_end(nic, needs, view, free=asked.free_addresses)], beyond)

    def _machine(self, machine: Machine, view: View) -> Observed:
        audit = [selects(rule.match, machine, view) for rule in self._rules]
        pooled = [] if machine.tags.ignored else [selects(rule.match, machine, view) for rule in self._pools]
        asked = self._asked(audit, view, pooled)
        parts: list[FlowEnd | Fault] = [*asked.gaps, *self._link_faults(machine, view)]
        member = _as_member(machine, asked.pools, view) if asked.rules or asked.pools else None
        if not (isinstance(member, ClusterMember) and member.receives_on and member.sends_from):
            return _observed(machine.id, [*parts, member] if isinstance(member, Unknown) else parts)
        serving, primary = member.receives_on, member.sends_from
        beyond = self._in_clusters(member, asked, view)
        wanted = [*asked.needs, *_only_needs(beyond), *asked.needs_of_pools]
        if serving is primary:
            parts += machine_end(primary, wanted, view, asked.joined_by_nic, asked.free_addresses)
        else:
            for nic in (serving, primary):
                needs = [need for need in wanted if need.inbound == (nic is serving)]
                parts += machine_end(nic, needs, view, free=asked.free_addresses)
        return _observed(machine.id, parts, beyond)

    def _link_faults(self, machine: Machine, view: View) -> Iterable[Fault]:
        if not ((targets := zones_of(machine, self._config, view)) and (nic_id := machine.primary_nic)):
            return ()
        if isinstance(nic := read(nic_model(nic_id), nic_id, view), Unknown):
            return [nic]
        if isinstance(site := site_under(nic, view), Unknown):
            return [site]
        return link_faults(machine, nic, site.vnet, targets, self._config.subscription, view)

    def _in_clusters(self, member: ClusterMember, asked: _Asked, view: View) -> list[Need | FlowEnd | Fault]:
        return [
            each
            for rule in asked.rules_with_roles
            for each in check_member(member, rule, self._membership(rule.cluster_name, view.by_page()), view)
        ]

    def _membership(self, cluster: str, view: View) -> Membership:
        rules = (rule for rule in self._rules if rule.cluster_name == cluster and roles_of(rule))
        selected = ((rule, each) for rule in rules for each in self._selected_by(rule, view))
        return view.once((Membership, cluster), lambda: Membership(selected, view))

    def _selected_by(self, rule: AuditRule, view: View) -> Iterator[ClusterMember | Unknown]:
        candidates = Candidates(self._config, view)
        if subnet := rule.subnet_id(self._config.subscription):
            yield ClusterMember(subnet)
        elif rule.nic:
            nics = (nic for nic in candidates.nics if selects(rule.nic, nic, view))
            yield from (ClusterMember(nic.id, nic, nic) for nic in nics)
        else:
            for machine in candidates.machines:
                selected = not machine.deleting and selects(rule.match, machine, view)
                if isinstance(selected, Trouble):
                    yield _nodes_unknown(selected)
                elif selected and (member := _as_member(machine, self._pools_of(machine, view), view)):
                    yield member
        yield from candidates.gaps

    def _pools_of(self, machine: Machine, view: View) -> tuple[ResourceId, ...]:
        rules = () if machine.tags.ignored else self._pools
        return tuple(rule.pool for rule in rules if selects(rule.match, machine, view) is True)

    def _endpoint(self, endpoint: Endpoint, view: View) -> Observed:
        asked = self._asked([selects(rule.endpoint, endpoint, view) for rule in self._rules], view)
        targets = targets_of(endpoint, self._config)
        if not ((asked.rules or targets) and endpoint.nics):
            return Observed(id=endpoint.id)
        nic = read(Nic, endpoint.nics[0], view)
        if isinstance(nic, Unknown):
            return _observed(endpoint.id, [nic])
        site = site_under(nic, view)
        if isinstance(site, Unknown):
            return _observed(endpoint.id, [site])
        needs = asked.needs or [need_of_endpoint(endpoint.part)]
        nsgs = (site.nsg,) if site.nsg and site.subnet.filters_endpoints else ()
        end = nic_end(nic, site, needs, nsgs, view, routed=False)
        unlinked = link_faults(endpoint, nic, site.vnet, targets, self._config.subscription, view)
        clients, unknown_clients = clients_in(site.vnet, view)
        gaps = (*unlinked, *unknown_clients)
        return Observed(id=endpoint.id, ends=(end,), endpoint=endpoint, clients=clients, gaps=gaps)
