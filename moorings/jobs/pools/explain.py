"""What `moorings explain` says about backend pools."""

from collections.abc import Iterator
from dataclasses import replace

from moorings.azure.models.balancers import Pool
from moorings.azure.models.compute import Machine
from moorings.azure.models.network import nic_model
from moorings.core import ids, marks
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.core.marks import Tags
from moorings.engine.explanation import Detail, Held, NearMiss, Remark, RuleCheck
from moorings.engine.mismatches import check_rule
from moorings.engine.view import View
from moorings.jobs.pools.config import PoolsSettings
from moorings.jobs.pools.joined import ObservedNic
from moorings.jobs.pools.members import KnownMachine, excluded_node, joins_by_ip, standing_by, wants
from moorings.jobs.pools.reader import Reader
from moorings.kubernetes.nodes import EXCLUDE_FROM_BALANCERS, Nodes
from moorings.machines.state import serving_nic


def explain(resource: ResourceId, reader: Reader) -> Iterator[Remark]:
    config, view = reader.config, reader.view
    if resource.is_a(ids.NIC):
        yield Detail("Rules are matched against machines. A NIC joins the pools of the VM that it serves.")
        yield from _places_of_nic(resource, config, view)
    elif resource.is_a(ids.BALANCER_POOL):
        for name, rule in config.named_pool_rules.items():
            if rule.pool == resource:
                yield RuleCheck(name, "empty it" if rule.retired else "fill it", True)
    elif machine := view.machine(resource):
        yield from _rules(machine, config, reader.nodes)
        for nic in machine.nics:
            yield from _places_of_nic(nic, config, view)
        yield from _places_of_machine(machine, reader)


def _rules(machine: Machine, config: PoolsSettings, nodes: Nodes | Trouble) -> Iterator[Remark]:
    # The exemption is reported once, for all jobs. Here the question is what would hold without it.
    unexempt = (
        replace(machine, tags=Tags(machine.tags.without(marks.IGNORE))) if machine.tags.ignored else machine
    )
    for name, rule in config.named_pool_rules.items():
        purpose = f"join the pool {rule.pool.short}"
        if rule.retired or rule.match is None:
            yield RuleCheck(name, purpose, False, ["the rule is retired"])
        elif machine.deleting:
            yield RuleCheck(name, purpose, False, ["it is being deleted"])
        elif node := excluded_node(rule, machine, nodes):
            why = f"its node {node.name} has the label {EXCLUDE_FROM_BALANCERS}"
            yield RuleCheck(name, purpose, False, [why])
        else:
            yield from check_rule(name, purpose, wants(rule, unexempt, nodes), rule.match, unexempt, nodes)


def _places_of_nic(nic_id: ResourceId, config: PoolsSettings, view: View) -> Iterator[Remark]:
    nic = view.read(nic_model(nic_id), nic_id)
    if nic is None:
        return
    ownership = ObservedNic.of(nic, config.installation, view).own
    for pool in nic.pools:
        if pool.key in ownership:
            yield Held(f"a place in the pool {pool.short}, by NIC {nic.id.name}")
        elif pool in config.rules_by_pool:
            yield Detail(
                f"Someone else put NIC {nic.id.name} in the pool {pool.short}, so it is never removed."
            )


def _places_of_machine(machine: Machine, reader: Reader) -> Iterator[Remark]:
    config, view = reader.config, reader.view
    known, nic = view.entry(KnownMachine, machine.id.key), serving_nic(machine, view.nics_of(machine))
    for pool_id, rules in config.rules_by_pool.items():
        action = standing_by(rules, machine, reader.nodes).action
        may_be_in_it = action != "out" or (known and pool_id in known.pools)
        pool = view.read(Pool, pool_id) if may_be_in_it and pool_id.is_a(ids.BALANCER_POOL) else None
        if pool and (address := pool.own_address(machine.id, config.installation)):
            yield Held(f"a place in the pool {pool_id.short}, by its IP {address.ip}")
        # An exempt NIC is never written, and the plan says nothing of that.
        needs_its_nic = action == "in" and not (pool and joins_by_ip(rules, pool))
        if needs_its_nic and nic and nic.tags.ignored and pool_id not in nic.pools:
            yield NearMiss(
                f"It does not join the pool {pool_id.short}, because its NIC {nic.id.short} is tagged "
                f"{marks.IGNORE}."
            )
