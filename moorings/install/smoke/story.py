"""What the smoke test does, what must hold after each part, and the cleaning up."""

from moorings.core import az
from moorings.core.errors import Rejected, Trouble
from moorings.engine.outcome import Outcome, Report
from moorings.hosts.oneshot import Moorings
from moorings.install.deploy.apply import Publish, Rollout
from moorings.install.deploy.installation import Installation
from moorings.install.deploy.plan import DeployPlan
from moorings.install.deploy.removal import outside_the_group
from moorings.install.smoke.estate import Estate
from moorings.install.smoke.facts import Fact, read_facts

_VMS = ("db-1", "db-2")
_PAUSE_SECONDS = 15
_SYNC_SECONDS = 120
"""For how long a sync is repeated. Azure's listings can lag behind a new resource."""
_APP_SECONDS = 900
"""How long the app gets: for its new roles to arrive, a cold start, and a sweep if an event is lost."""


class SmokeTest:
    """`report` hears of each check, and `progress` of everything else."""

    def __init__(self, estate: Estate, moorings: Moorings, report: Report, progress: Report) -> None:
        self._estate, self._moorings, self._report, self._progress = estate, moorings, report, progress
        self._arm = estate.arm
        self._is_deployed = False

    def run(self, app: tuple[DeployPlan, Publish] | None = None) -> None:
        """With `app`, that is deployed and does the work. Otherwise a sync does."""
        may_exist = True
        try:
            try:
                self._arm.create_group(self._estate.group, self._estate.location, {})
            except Rejected:
                may_exist = False
                raise
            self._begin("Creating the network.")
            self._estate.create_network()
            if app:
                self._is_deployed = True
                Rollout(*app, self._progress).run()
            self._tell_story()
        except Trouble as trouble:
            self._check("story", False, f"The test could not go on. {' '.join(str(trouble).split())}")
        finally:
            if may_exist:
                self._clean_up()

    def _tell_story(self) -> None:
        """A check that fails does not end it: those that follow may tell more."""
        estate = self._estate
        self._begin("Creating db-1.")
        estate.create_vm("db-1")
        self._expect({fact: "db-1" for fact in Fact if fact != Fact.RECORD})

        self._begin("Creating db-2 and an endpoint. db-2 is not ready until it has the stable NIC.")
        estate.create_vm("db-2")
        estate.create_endpoint()
        staying = (Fact.STABLE_IP, Fact.ADDRESS, Fact.POOL_BY_NIC, Fact.POOL_BY_IP)
        self._expect(
            {**dict.fromkeys(staying, "db-1"), Fact.TAGS: " and ".join(_VMS), Fact.RECORD: "the endpoint"}
        )

        self._begin("Deleting db-1.")
        estate.delete_vm("db-1")
        self._expect({fact: "db-2" for fact in Fact if fact != Fact.RECORD})

        left = [each.reason for each in self._moorings.plan() if each.troubled or each.status == "planned"]
        self._check("settled", not left, f"`moorings plan` has left: {' '.join(left) or 'nothing.'}")

    def _expect(self, wanted: dict[Fact, str]) -> None:
        clock = self._arm.clock
        deadline = clock.now() + (_APP_SECONDS if self._is_deployed else _SYNC_SECONDS)
        while True:
            if not self._is_deployed:
                self._moorings.sync()
            found = read_facts(self._estate, _VMS)
            if wanted.items() <= found.items() or clock.now() > deadline:
                break
            clock.sleep(_PAUSE_SECONDS)
        for fact, value in wanted.items():
            holds = found[fact] == value
            reason = f"{fact.value} {found[fact]}." + ("" if holds else f" That should be {value}.")
            self._check(fact.name.lower().replace("_", "-"), holds, reason)

    def _clean_up(self) -> None:
        group = self._estate.group
        try:
            self._begin(f"Deleting the group {group.name}.")
            if self._is_deployed:
                self._remove_app()
        finally:
            try:
                self._arm.delete_and_wait(group)
            except Trouble as trouble:
                command = az.command("group delete", subscription=group.subscription, name=group.name)
                self._check("clean-up", False, f"{trouble} What is left is billed until you run: {command}")
            else:
                self._check("clean-up", True, f"The group {group.name} is deleted.")

    def _remove_app(self) -> None:
        """What it has outside the group, however far its deployment came."""
        try:
            installation = Installation(self._arm, self._moorings.config, self._estate.group)
            for deletion in list(outside_the_group(installation)):
                self._arm.delete(deletion)
        except Trouble as trouble:
            left = f"Delete the roles and event subscriptions that have {self._estate.name} in their names."
            self._check("clean-up", False, f"{trouble} {left}")

    def _begin(self, reason: str) -> None:
        self._progress(self._outcome("started", "", reason))

    def _check(self, step: str, holds: bool, reason: str) -> None:
        self._report(self._outcome("done" if holds else "failed", step, reason))

    def _outcome(self, status: str, step: str, reason: str) -> Outcome:
        return Outcome(job="smoke", resource=self._estate.group.text, status=status, step=step, reason=reason)
