"""What every step of a deployment can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING

from moorings.core.ids import ResourceId
from moorings.engine.outcome import Outcome

if TYPE_CHECKING:
    from moorings.install.deploy.apply import Rollout
    from moorings.install.deploy.plan import DeployPlan

ATTEMPTS = 6
PAUSE_SECONDS = 60
"""A new identity, workspace, role or function takes minutes to be known all over Azure."""


class Stage(StrEnum):
    """Each needs those before it. Event Grid refuses a function that is not published."""

    GROUPS = "1-groups"
    APP = "2-app"
    ROLES = "3-roles"
    CODE = "4-code"
    EVENTS = "5-events"
    OLD_ROLES = "6-old-roles"
    """Only in an upgrade from 0.1.0."""


class Step(ABC):
    stage: Stage

    @abstractmethod
    def describe(self, plan: "DeployPlan") -> Iterable[Outcome]: ...

    def rights(self) -> Iterable[tuple[ResourceId, str]]:
        """The actions that whoever runs it needs, each with its scope."""
        return ()

    @abstractmethod
    def run(self, rollout: "Rollout") -> None:
        """Whatever fails, running it again is safe."""

    @abstractmethod
    def script(self, plan: "DeployPlan") -> Iterable[str]:
        """The same as lines of bash, which need no Moorings. They may call the function `patiently`."""


def outcome(status: str, step: str, resource: object, reason: str) -> Outcome:
    return Outcome(job="deploy", resource=str(resource), status=status, step=step, reason=reason)
