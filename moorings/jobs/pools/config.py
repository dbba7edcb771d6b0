"""The `pools` section."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import ValidationInfo, field_validator, model_validator

from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.settings import names
from moorings.settings.base import Many, Section, of_kind
from moorings.settings.match import MachineMatch
from moorings.settings.shared import Settings


class PoolRule(Section):
    """Keeps the machines that match in a backend pool. If several rules name one pool, a machine joins when
    any of them matches."""

    match: MachineMatch | None = None
    """The machines that belong in the pool. Required unless the rule is retired."""
    type: Literal["loadBalancer", "applicationGateway"] | None = None
    """What the pool belongs to, when `pool` gives it by name. Default: `loadBalancer`."""
    pool: Annotated[ResourceId, of_kind("a backend pool", ids.BALANCER_POOL, ids.GATEWAY_POOL)]
    """The backend pool of a Load Balancer or an Application Gateway, as `group/balancer/pool` or an ID."""
    by: Literal["auto", "nic", "ip"] = "auto"
    """Whether machines join by NIC or by IP address. `auto` joins by address if the pool already holds
    addresses or names a VNet, and otherwise by NIC. Set `ip` if a pool of addresses may be empty."""
    ip_version: Literal["IPv4", "IPv6"] | None = None
    """Which address joins, for a machine that has both IPv4 and IPv6. Default: the version of the frontend
    that uses the pool, or else that of the pool's members, or else IPv4."""
    retired: bool = False
    """Set this to remove the members that Moorings added, before you delete the rule."""

    @field_validator("pool", mode="before")
    @classmethod
    def _by_name(cls, given: Any, info: ValidationInfo) -> Any:
        of_gateway = info.data.get("type") == "applicationGateway"
        return (names.GATEWAY_POOL if of_gateway else names.BALANCER_POOL).full_id(given)

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.type and (self.type == "applicationGateway") != self.pool.is_a(ids.GATEWAY_POOL):
            raise ValueError(f"the pool's ID does not agree with type: {self.type}; remove type")
        if self.match is None and not self.retired:
            raise ValueError("needs a match, or retired: true")
        if self.by == "ip" and self.pool.is_a(ids.GATEWAY_POOL):
            raise ValueError("an Application Gateway pool is joined by NIC; remove by: ip")
        if self.ip_version == "IPv6" and self.pool.is_a(ids.GATEWAY_POOL):
            raise ValueError("an Application Gateway reaches its pools over IPv4; remove ipVersion")
        return self

    @property
    def needs_node(self) -> bool:
        return bool(self.match and self.match.needs_node and not self.retired)

    def concerns(self, resource: ResourceId) -> bool:
        if resource.is_a(ids.SCALE_SET):
            return True
        return resource.is_a(ids.VM, ids.INSTANCE) and (self.match is None or self.match.may_hold(resource))


class PoolRules:
    """The rules that name one pool, and what they say together."""

    def __init__(self, by_name: Mapping[str, PoolRule]) -> None:
        rules = by_name.values()
        self.by_name = by_name
        self.are_retired = all(rule.retired for rule in rules)
        self.need_node = any(rule.needs_node for rule in rules)
        self.by = next((rule.by for rule in rules if rule.by != "auto"), "auto")
        self.ip_version = next((x.ip_version for x in rules if x.ip_version and not x.retired), "")


class PoolsSettings(Settings):
    pools: Many[PoolRule] = ()
    """Keep machines in the backend pools of load balancers and application gateways."""

    @field_validator("pools")
    @classmethod
    def _one_version_for_each_pool(cls, rules: tuple[PoolRule, ...]) -> tuple[PoolRule, ...]:
        versions: dict[ResourceId, str] = {}
        for rule in (each for each in rules if not each.retired):
            if rule.ip_version and versions.setdefault(rule.pool, rule.ip_version) != rule.ip_version:
                raise ValueError(
                    f"the rules for {rule.pool.short} differ in ipVersion, and a pool has only one"
                )
        return rules

    @cached_property
    def named_pool_rules(self) -> dict[str, PoolRule]:
        return {f"pools[{number}]": rule for number, rule in enumerate(self.pools)}

    @cached_property
    def rules_by_pool(self) -> dict[ResourceId, PoolRules]:
        grouped: dict[ResourceId, dict[str, PoolRule]] = {}
        for name, rule in self.named_pool_rules.items():
            grouped.setdefault(rule.pool, {})[name] = rule
        return {pool: PoolRules(rules) for pool, rules in grouped.items()}
