"""Carries out a plan."""

from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_fixed

from moorings.azure.models.base import Json
from moorings.core.errors import Rejected, Trouble
from moorings.core.ids import ResourceId
from moorings.engine.outcome import Report
from moorings.install.deploy.plan import DeployPlan
from moorings.install.deploy.steps.base import ATTEMPTS, PAUSE_SECONDS, outcome
from moorings.install.deploy.steps.deployment import APP

Publish = Callable[[str], None]
"""Publishes the code to the app of this name."""
T = TypeVar("T")


class Rollout:
    def __init__(self, plan: DeployPlan, publish: Publish, report: Report) -> None:
        self.plan, self.publish, self._report = plan, publish, report
        self._installation, self.arm = plan.installation, plan.installation.arm
        self.outputs: dict[str, Json] = {}

    def run(self, prune: bool = False) -> Json:
        """Returns the outputs of the app's template. Whatever fails, running it again is safe."""
        former_principal = self._installation.last_principal()
        for step in self.plan.steps:
            step.run(self)
        self._tidy_roles(former_principal, prune)
        return self.outputs[APP]

    def tell(self, status: str, step: str, resource: object, reason: str) -> None:
        self._report(outcome(status, step, resource, reason))

    def take_away(self, assignment: ResourceId, role: str) -> None:
        self.arm.delete(assignment)
        self.tell("done", "prune", assignment, f"Took away {role}.")

    def patiently(self, resource: object, attempt: Callable[[], T]) -> T:
        def tell(state: RetryCallState) -> None:
            trouble = state.outcome and state.outcome.exception()
            reason = f"Try {state.attempt_number} of {ATTEMPTS}; the next is in a minute. {trouble}"
            self.tell("waiting", "retry", resource, " ".join(reason.split()))

        return Retrying(
            retry=retry_if_exception(lambda x: isinstance(x, Trouble) and not isinstance(x, Rejected)),
            wait=wait_fixed(PAUSE_SECONDS),
            stop=stop_after_attempt(ATTEMPTS),
            sleep=self.arm.clock.sleep,
            before_sleep=tell,
            reraise=True,
        )(attempt)

    def _tidy_roles(self, former_principal: str | None, prune: bool) -> None:
        principal = self.outputs[APP]["principalId"]
        surplus = list(self._installation.surplus(principal))
        if former_principal and former_principal != principal:
            surplus += self._installation.assignments(former_principal)
        if prune and surplus and (why := self._installation.why_roles_must_stay()):
            raise Trouble(f"The app is deployed, but no role was taken away. {why}")
        for assignment, grant in surplus:
            role = f"the role {grant.role.name} on {grant.scope.short}"
            if prune:
                self.take_away(assignment, role)
            else:
                reason = f"The app no longer needs {role}. --prune takes it away: {assignment}"
                self.tell("noted", "prune", assignment, reason)
