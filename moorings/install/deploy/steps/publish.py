"""Publishes the code and the configuration."""

import shlex
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import quote

from moorings.azure.api_versions import version_for
from moorings.core import ids
from moorings.core.errors import Trouble
from moorings.engine.outcome import Outcome
from moorings.hosts.functions import function_names
from moorings.install.deploy.arm import SYNC_TRIGGERS
from moorings.install.deploy.installation import Installation
from moorings.install.deploy.steps.base import Stage, Step, outcome
from moorings.install.deploy.steps.deployment import APP, Output
from moorings.install.deploy.tools import PUBLISH_WARNINGS, publish_options

if TYPE_CHECKING:
    from moorings.install.deploy.apply import Rollout
    from moorings.install.deploy.plan import DeployPlan

PACKAGE = "app.zip"
PRIVATE_PUBLISHING = (
    "A private app takes its code only through its private endpoint, so the code must be published from "
    "a machine that reaches the endpoint's subnet and resolves the privatelink zones."
)


class PublishCode(Step):
    stage = Stage.CODE

    def describe(self, plan: "DeployPlan") -> Iterator[Outcome]:
        yield outcome("planned", "publish", plan.installation.home, "Publish the code and the configuration.")

    def run(self, rollout: "Rollout") -> None:
        app, installation = rollout.outputs[APP]["appName"], rollout.plan.installation
        rollout.tell("started", "publish", installation.home, f"Publishing the code to {app}.")
        try:
            rollout.patiently(installation.home, partial(rollout.publish, app))
            rollout.patiently(installation.home, partial(_await_functions, installation, app))
        except Trouble as trouble:
            hint = f" {PRIVATE_PUBLISHING}" if rollout.plan.parameters.get("private") else ""
            raise Trouble(f"{trouble}{hint} Once that is mended, run the same command again.") from trouble

    def script(self, plan: "DeployPlan") -> Iterator[str]:
        installation, version = plan.installation, version_for(ids.SITE)
        options = shlex.join(publish_options(installation.home.subscription))
        warnings = shlex.join(word for each in PUBLISH_WARNINGS for word in ("-e", each))
        [app] = (each for each in plan.deployments if each.key == APP)
        yield Output(app, "appName").read_into("app")
        yield f"""\
site={shlex.quote(quote(installation.home.text))}/providers/Microsoft.Web/sites/$app
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m zipfile --extract {PACKAGE} "$scratch/app"
cd "$scratch/app"

# After either warning, func exits with 0.
publish() {{
  func azure functionapp publish "$app" {options} 2>&1 | tee "$scratch/log" &&
    ! grep -qF {warnings} "$scratch/log"
}}

# func syncs no triggers on Flex Consumption. If this sync fails, Azure's own may have worked.
has_every_function() {{
  az rest --method post --url "$site/{SYNC_TRIGGERS}?api-version={version}" --output none || true
  listed=$(az rest --url "$site/functions?api-version={version}" --query 'value[].id' --output tsv)
  for name in {" ".join(function_names(installation.config))}; do
    grep -qw "functions/$name" <<<"$listed" && continue
    echo "Azure says that $app lacks the function $name." >&2
    return 1
  done
}}

patiently publish
patiently has_every_function"""


def _await_functions(installation: Installation, name: str) -> None:
    """`func` syncs no triggers on Flex Consumption. While the host starts, both calls may answer 400."""
    app = installation.in_home(ids.SITE, name)
    lacking, causes = set(function_names(installation.config)), []
    try:
        installation.arm.sync_triggers(app)
    except Trouble as trouble:
        causes.append(str(trouble))  # Azure's own sync may have worked.
    try:
        lacking -= installation.arm.functions(app)
    except Trouble as trouble:
        causes.append(str(trouble))
    if lacking:
        why = " ".join(causes) or "The exceptions in its Application Insights may say why."
        raise Trouble(f"Azure says that {app.name} lacks the functions {', '.join(sorted(lacking))}. {why}")
