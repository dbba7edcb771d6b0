"""What a job tells the rest of Moorings about itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.kubernetes.nodes import NodeKeys
from moorings.settings.shared import Settings

if TYPE_CHECKING:
    from moorings.azure.models.compute import Machine
    from moorings.engine.job import Job
    from moorings.engine.runtime import Runtime

S = TypeVar("S", bound=Settings)


class VaultName(str):
    """A vault that the configuration knows only by name. Installing looks up where it is."""


Grants = Mapping[str, Iterable[ResourceId | VaultName]]
"""For each role's name, the scopes that it is needed on."""


def changes_to(*kinds: str) -> tuple[str, ...]:
    """The ARM operations that create, update and delete resources of these types."""
    return tuple(f"{kind}/{verb}" for kind in kinds for verb in ("write", "delete"))


MACHINE_CHANGES = (
    *changes_to(ids.VM, ids.VM_EXTENSION, ids.SCALE_SET, ids.INSTANCE),
    # These remove and add instances with no write of the scale set.
    *(f"{ids.SCALE_SET}/{verb}/action" for verb in ("delete", "scaleOut")),
)
POWER_CHANGES = (
    *(
        f"{kind}/{verb}/action"
        for kind in (ids.VM, ids.SCALE_SET, ids.INSTANCE)
        for verb in ("start", "powerOff", "deallocate")
    ),
    f"{ids.VM}/evictSpotVM/action",
)
ENDPOINT_CHANGES = changes_to(ids.ENDPOINT, ids.ZONE_GROUP)


class Spec(ABC, Generic[S]):
    """A job's description of itself, in `spec.py` of its folder.

    The configuration's schema and reference, the intake, the Event Grid filters, the roles, doctor and
    the snapshot are all derived from the list of specs, so none of them names a job. The intake loads
    every spec on a cold start: import the job's `config` module, and never its `job`, which
    `build` loads. The job's custom roles are in `roles.json` beside the spec.

    Except for `is_on` and `build`, the methods are called only when the job is on.
    """

    name: str
    """The name of the job, which is also that of its folder and of its section in the configuration."""
    settings: type[S]
    """The shared settings, extended with the job's section."""
    asked_for_by: tuple[str, ...] = ()
    """The tags by which a VM asks for what the job gives. `Settings.serves` answers from these."""
    winds_up: bool = False
    """Whether the job also runs while it is off, to finish what it began or withdraw what it left."""

    @property
    def sections(self) -> tuple[str, ...]:
        """The sections of the configuration that it serves. Users know each as a job."""
        return (self.name,)

    def is_on(self, config: S) -> bool:
        return bool(getattr(config, self.name))

    @abstractmethod
    def watches(self, config: S) -> Iterable[str]:
        """The ARM operations whose events Event Grid is to deliver. Changes to those types' tags follow.

        The event of an action, such as a start, goes only to the jobs that name it here.
        """

    @abstractmethod
    def concerns(self, config: S, resource: ResourceId) -> bool:
        """Whether an event about `resource` could matter. Told from the ID alone, with no request."""

    def follows_nodes(self, config: S) -> bool:
        """Whether the job is to be run when the cluster's nodes may have changed."""
        return False

    def node_keys(self, config: S) -> NodeKeys:
        """The labels and annotations that the job reads besides its selectors'. A watch drops the rest."""
        return NodeKeys()

    def causes_downtime(self, config: S) -> bool:
        """Whether something can be down between two of the job's steps.

        If so, the next step must not wait for a cold start, and `moorings deploy` keeps an instance always
        ready.
        """
        return False

    def cached_for(self, config: S, machine: "Machine") -> float:
        """Seconds for which clients may go on using the machine once the job has taken it out of service."""
        return 0

    def named_resources(self, config: S) -> Iterable[ResourceId]:
        """The resources that the job's section names by ID. They may be outside the scope."""
        return ()

    def also_lists(self, config: S) -> Iterable[str]:
        """Types that the job lists in the scope, besides machines, NICs, endpoints and balancers."""
        return ()

    @abstractmethod
    def grants(self, config: S, network: Sequence[ResourceId]) -> Grants:
        """The roles that the job needs. `network` are the groups that hold NICs and what NICs refer to."""

    def build(self, config: S, runtime: "Runtime") -> "Job[S, Any] | None":
        """Makes the class that `job.py` calls `JOB`. None if this configuration gives it no work."""
        if not (self.is_on(config) or self.winds_up):
            return None
        job: Job[S, Any] = import_module(f"moorings.jobs.{self.name}.job").JOB(self, config, runtime)
        return job
