"""The top level of the configuration."""

import os
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from moorings import ids
from moorings.config.audit import AuditRule
from moorings.config.base import Many, Section, Text, of_kind, shaped
from moorings.config.endpoints import EndpointRule
from moorings.config.nics import NicsConfig
from moorings.config.pools import PoolRule
from moorings.config.tags import Cluster, TagsConfig
from moorings.ids import ResourceId, outermost

_Scope = Annotated[ResourceId, of_kind("a subscription or a resource group", ids.SUBSCRIPTION, ids.GROUP)]
_Name = Annotated[Text, AfterValidator(shaped(r"[a-z0-9][a-z0-9-]{0,39}", "up to 40 of a-z, 0-9 and -"))]
_Account = Annotated[Text, AfterValidator(shaped(r"[a-z0-9]{3,24}", "a storage account's name"))]
_Topic = Annotated[
    Text, AfterValidator(shaped(r"https://[\w.-]+/api/events", "an Event Grid topic's endpoint"))
]


class Config(Section):
    """Moorings' configuration. A job with no section is off."""

    scope: Many[_Scope] = ()
    """The subscriptions or resource groups to look after. Default: `AZURE_SUBSCRIPTION_ID`."""
    installation: _Name = "default"
    """Written on what is published, so that installations that share a vault or zone tell theirs apart."""
    dry_run: bool = False
    """Report plans and write nothing."""
    state: _Account | None = None
    """The app's storage account, so that the command line shares its journal. Default: a local file."""
    cloud: Literal["AzureCloud", "AzureUSGovernment", "AzureChinaCloud"] = "AzureCloud"
    """Which Azure."""
    cluster: Cluster | None = None
    """An AKS cluster's ID, reached with the app's identity. Default: `KUBECONFIG`."""
    outcome_topic: _Topic | None = None
    """An Event Grid topic's endpoint. Outcomes are sent there as CloudEvents."""
    nics: NicsConfig | None = None
    """Stable NICs."""
    tags: TagsConfig | None = None
    """Tags from rules and from Kubernetes nodes."""
    pools: Many[PoolRule] = ()
    """Backend pools that follow a selector."""
    endpoints: Many[EndpointRule] = ()
    """Private endpoints to publish."""
    audit: Many[AuditRule] | None = None
    """What machines need from the network. If empty, only what pools and endpoints imply."""

    @model_validator(mode="after")
    def _has_a_scope(self) -> Self:
        if not self.scopes:
            raise ValueError(
                "no scope: list subscriptions or groups under scope, or set AZURE_SUBSCRIPTION_ID"
            )
        return self

    @cached_property
    def scopes(self) -> tuple[ResourceId, ...]:
        subscription = os.environ.get("AZURE_SUBSCRIPTION_ID")
        default = [ResourceId.parse(f"/subscriptions/{subscription.strip()}")] if subscription else []
        return outermost(self.scope or default)

    @property
    def subscription(self) -> str:
        """Where a zone that is named `group/zone` lives: the first subscription of the scope."""
        return (self.scope or self.scopes)[0].subscription

    @cached_property
    def nic_scopes(self) -> tuple[ResourceId, ...]:
        """Where stable NICs may be."""
        nics = self.nics
        return outermost(group for scope in self.scopes for group in nics.groups_for(scope)) if nics else ()

    @cached_property
    def reach(self) -> tuple[ResourceId, ...]:
        """Where machines and their NICs may be written."""
        return outermost([*self.scopes, *self.nic_scopes])

    @property
    def aks_cluster(self) -> ResourceId | None:
        return (self.tags and self.tags.nodes and self.tags.nodes.cluster) or self.cluster

    @property
    def follows_nodes(self) -> bool:
        return bool(self.tags and self.tags.needs_nodes) or any(rule.needs_node for rule in self.pools)

    def jobs_for(self, resource: ResourceId) -> tuple[str, ...]:
        """The jobs that an event about `resource` could matter to, told from its ID alone."""
        audited: list[AuditRule | PoolRule | EndpointRule] = [
            *(self.audit or ()),
            *self.pools,
            *self.endpoints,
        ]
        concerned = {
            "nics": self.nics and self.nics.concerns(resource),
            "tags": self.tags and self.tags.concerns(resource),
            "pools": any(rule.concerns(resource) for rule in self.pools),
            "endpoints": any(rule.concerns(resource) for rule in self.endpoints),
            "audit": self.audit is not None and any(rule.concerns(resource) for rule in audited),
        }
        return tuple(job for job, is_concerned in concerned.items() if is_concerned)
