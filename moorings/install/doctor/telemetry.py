"""Checks that outcomes reach a workspace. The alerts see nothing else."""

from collections.abc import Iterator

from moorings.azure.models.base import properties
from moorings.core.ids import ResourceId
from moorings.install.doctor.built_in_roles import APP_ON_INSIGHTS, check_role
from moorings.install.doctor.check import Check, ok, problem, warning
from moorings.install.doctor.deployed_app import App
from moorings.install.doctor.examination import Examination
from moorings.install.rights.held import Principal

_UNSEEN = "so no alert can report a stopped VM"


def check_telemetry(exam: Examination, app: App, identity: Principal) -> Iterator[Check]:
    # main.bicep names the app after Application Insights, with a suffix that makes it unique.
    name = app.id.name.rpartition("-")[0]
    insights = ResourceId(f"{app.id.group_id}/providers/Microsoft.Insights/components/{name}")
    if (found := exam.read(insights)) is None:
        remedy = "Run `moorings deploy`."
        yield problem(f"Application Insights {insights.short} does not exist, {_UNSEEN}. {remedy}")
        return
    yield from check_role(identity, insights, APP_ON_INSIGHTS)
    yield _check_workspace(exam, ResourceId(properties(found)["WorkspaceResourceId"]))


def _check_workspace(exam: Examination, workspace: ResourceId) -> Check:
    subject = f"The workspace {workspace.short}"
    if (found := exam.read(workspace)) is None:
        remedy = "Deploy again, with another --workspace if you gave one."
        return problem(f"{subject} does not exist, {_UNSEEN}. {remedy}")
    cap = properties(found).get("workspaceCapping") or {}
    if cap.get("dataIngestionStatus") == "OverQuota":
        return problem(f"{subject} has reached its daily cap, {_UNSEEN}. Raise the cap.")
    if (quota := cap.get("dailyQuotaGb", -1)) > 0:
        harm = f"Once that is reached it drops outcomes, {_UNSEEN}."
        return warning(f"{subject} has a daily cap of {quota:g} GB. {harm}")
    return ok(f"Outcomes go to the workspace {workspace.short}.")
