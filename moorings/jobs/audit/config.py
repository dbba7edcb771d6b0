"""The `audit` section."""

import re
from ipaddress import ip_network
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.core.spelling import near_miss
from moorings.jobs.endpoints.config import EndpointsSettings
from moorings.jobs.pools.config import PoolRule, PoolsSettings
from moorings.settings import names
from moorings.settings.base import Many, Section, Text, shaped
from moorings.settings.match import MachineMatch, Match

OWN_SUBNET = "subnet"
VIRTUAL_NETWORK = "VirtualNetwork"
INTERNET = "Internet"
LOAD_BALANCER = "AzureLoadBalancer"
ANYWHERE = "*"
_PEERS = {name.lower(): name for name in (OWN_SUBNET, VIRTUAL_NETWORK, INTERNET, LOAD_BALANCER, ANYWHERE)}

Checklist = Literal["kubeadm-control-plane", "kubeadm-worker", "etcd", "aks-egress"]


def _port_range(text: str) -> str:
    if text == "*":
        return "1-65535"
    found = re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", text)
    if not (found and 1 <= int(found[1]) <= int(found[2] or found[1]) <= 65535):
        raise ValueError(f"{text!r} is not a port from 1 to 65535, or a range like 8000-8100")
    return text


def _split(given: Any) -> Any:
    return given.replace(" ", "").split(",") if isinstance(given, str) else given


def _peer(text: str) -> str:
    if text.lower() in ("any", "0.0.0.0/0"):
        return ANYWHERE
    if text.lower() in _PEERS:
        return _PEERS[text.lower()]
    if text[:1].isdigit() or ":" in text:
        return str(ip_network(text))
    # Stricter than usual, because any other word may be one of Azure's service tags.
    if close := near_miss(text, _PEERS.values(), likeness=0.8):
        raise ValueError(f"{text!r} is not a peer; did you mean {close}?")
    return shaped(r"[A-Z][A-Za-z0-9]+(\.[A-Za-z0-9]+)?", "an address, a prefix, a service tag or subnet")(
        text
    )


def _lower(given: Any) -> Any:
    return given.lower() if isinstance(given, str) else given


_Ports = Annotated[
    tuple[Annotated[Text, AfterValidator(_port_range)], ...],
    BeforeValidator(_split),
    WithJsonSchema({"type": ["integer", "string", "array"], "items": {"type": ["integer", "string"]}}),
]
_Peers = Annotated[
    Many[Annotated[Text, AfterValidator(_peer)]],
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}}),
]


class NeedConfig(Section):
    """Traffic that must be able to get through."""

    direction: Annotated[Literal["inbound", "outbound"], BeforeValidator(_lower)]
    """Whether the traffic comes in to the machine or goes out from it."""
    port: _Ports = Field(min_length=1)
    """The destination port. It may be a range, such as `8000-8100`, or a list."""
    protocol: Annotated[Literal["tcp", "udp", "any"], BeforeValidator(_lower)] = "tcp"
    """`any` means both TCP and UDP."""
    peer: _Peers = ()
    """The other end of the traffic: addresses, prefixes, service tags, or `subnet` for the machine's own
    subnet. Default: `VirtualNetwork` for inbound traffic, and `Internet` for outbound."""
    why: Text = ""
    """Who or what depends on this traffic. Moorings quotes it when the traffic is blocked."""


class AuditRule(Section):
    """Says what some machines need from the network, so that the audit can report what stands in the way.
    Give exactly one of `match`, `nic`, `subnet` and `endpoint`."""

    match: MachineMatch | None = None
    """The machines to check."""
    nic: Match | None = None
    """The NICs to check, whether or not a VM has them."""
    subnet: Annotated[Text, AfterValidator(names.SUBNET.check)] | None = None
    """A subnet to check for any machine that may be put in it, as `group/vnet/subnet` or an ID."""
    endpoint: Match | None = None
    """The private endpoints to check."""
    needs: Many[NeedConfig] = ()
    """The traffic that must be able to get through."""
    checklists: Many[Checklist] = ()
    """Ready-made lists of needs for common software."""
    checklist_peer: _Peers = (OWN_SUBNET,)
    """For checklists: the addresses of the cluster's clients, and of any of its machines that no rule
    selects."""
    cluster_name: Text = ""
    """Set this if you audit several clusters. Checklists test the traffic between the machines of all rules
    that have the same name here."""
    free_addresses: int = Field(1, ge=0)
    """How many unused addresses the subnet must have."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if sum(each is not None for each in (self.match, self.nic, self.subnet, self.endpoint)) != 1:
            raise ValueError("needs exactly one of match, nic, subnet and endpoint")
        if any(match and match.needs_node for match in (self.nic, self.endpoint)):
            raise ValueError("only a machine has a Kubernetes node; match by name, group or tags")
        if self.endpoint and (self.checklists or any(need.direction == "outbound" for need in self.needs)):
            raise ValueError("an endpoint only takes connections; give it inbound needs and no checklists")
        if not self.checklist_peer:
            raise ValueError("checklistPeer needs a value")
        return self

    def subnet_id(self, subscription: str) -> ResourceId | None:
        return names.SUBNET.id_of(self.subnet, subscription) if self.subnet else None

    def selector_for(self, resource: ResourceId) -> Match | None:
        """None if the rule is for another type of resource."""
        if resource.is_a(ids.VM, ids.INSTANCE):
            return self.match
        if resource.is_a(ids.NIC):
            return self.nic
        return self.endpoint if resource.is_a(ids.ENDPOINT) else None

    def concerns(self, resource: ResourceId) -> bool:
        match = None if self.nic else self.selector_for(resource)
        return bool(match and match.may_hold(resource))


class AuditSettings(EndpointsSettings, PoolsSettings):
    """Pools and published endpoints imply needs of their own, so the audit reads those sections too."""

    audit: Many[AuditRule] | None = None
    """Report what in the network would break a machine. With no rules, it checks only what the configured
    pools and endpoints need."""

    @property
    def active_pools(self) -> list[PoolRule]:
        return [rule for rule in self.pools if not rule.retired]

    @property
    def audited_subnets(self) -> list[ResourceId]:
        return [subnet for rule in self.audit or () if (subnet := rule.subnet_id(self.subscription))]
