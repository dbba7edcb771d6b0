"""Finds what would make a deployment fail halfway, before anything is changed."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from moorings.azure.clouds import CLOUDS
from moorings.azure.models.base import properties
from moorings.azure.permissions import not_allowed
from moorings.core import ids
from moorings.core.errors import ConfigError, Denied
from moorings.core.ids import ResourceId
from moorings.install.deploy.arm import region_name
from moorings.install.deploy.parameters import GIVEN, IDENTITY
from moorings.install.deploy.plan import DeployPlan
from moorings.install.deploy.steps.deployment import DEPLOY
from moorings.install.rights.held import Caller

_DELEGATION = "Microsoft.App/environments"
_APP_DOMAINS = {
    "AzureCloud": "azurewebsites.net",
    "AzureUSGovernment": "azurewebsites.us",
    "AzureChinaCloud": "chinacloudsites.cn",
}
_RIGHT_UNLESS_GIVEN = {
    "existingIdentityId": f"{IDENTITY}/write",
    "existingWorkspaceId": "Microsoft.OperationalInsights/workspaces/write",
}


def check_resources(plan: DeployPlan) -> None:
    """Checks the region, and that every resource which the deployment relies on exists."""
    if problems := [*_region_problems(plan), *_given_problems(plan), *_scope_problems(plan)]:
        raise ConfigError("\n".join(problems))


def _app_region(plan: DeployPlan) -> str:
    return region_name(plan.parameters.get("location", plan.location))


def _region_problems(plan: DeployPlan) -> Iterator[str]:
    home, region = plan.installation.home, _app_region(plan)
    offered = plan.installation.arm.flex_regions(home.top)
    if region not in offered:
        remedy = (
            "Give another --location" if home in plan.prepare.groups else "Give a --group that is in another"
        )
        yield (
            f"The app runs on the Flex Consumption plan, which the region {region} does not offer. "
            f"{remedy}: {', '.join(offered) or 'this subscription has none'}."
        )


def _given_problems(plan: DeployPlan) -> Iterator[str]:
    for name, resource in plan.given.items():
        # Another team's resource may be usable without being readable.
        with suppress(Denied):
            yield from (f"{GIVEN[name].option}: {fault}" for fault in _faults(plan, name, resource))


def _faults(plan: DeployPlan, name: str, resource: ResourceId) -> Iterator[str]:
    """Of the resource that the parameter `name` gives."""
    arm, short = plan.installation.arm, resource.short
    if (found := arm.get(resource)) is None:
        yield f"{resource} does not exist."
        return
    delegations = properties(found).get("delegations") or ()
    match name:
        case "appSubnetId":
            if _DELEGATION not in (properties(each).get("serviceName") for each in delegations):
                yield f"{short} is not delegated to {_DELEGATION}."
            if "_" in resource.name:
                yield f"Flex Consumption cannot use {short}, because its name has an underscore."
        case "endpointSubnetId" if delegations:
            yield f"{short} is delegated, and so can hold no private endpoint."
        case "existingActionGroupId" if properties(found).get("enabled") is False:
            yield f"{short} is disabled, and so tells nobody."
        case "privateDnsZoneGroupId":
            for zone in _zones(plan):
                if arm.get(zone) is None:
                    yield f"{zone.group} has no zone {zone.name}. Create and link it."
    if resource.is_a(ids.SUBNET):
        vnet = arm.get(resource.parent) or {}
        if (region := region_name(vnet.get("location", ""))) != _app_region(plan):
            yield f"{short} is in {region}, and the app in {_app_region(plan)}."


def _zones(plan: DeployPlan) -> list[ResourceId]:
    """Those in which main.bicep registers its private endpoints."""
    given, cloud = plan.given, plan.installation.config.cloud
    if not (group := given.get("privateDnsZoneGroupId")):
        return []
    services = ("blob", "queue") if "existingStorageAccountId" in given else ("blob", "queue", "table")
    domains = [*(f"{each}.{CLOUDS[cloud].storage_suffix}" for each in services), _APP_DOMAINS[cloud]]
    return [
        ResourceId.of(group.subscription, group.name, ids.DNS_ZONE, f"privatelink.{each}") for each in domains
    ]


def _scope_problems(plan: DeployPlan) -> Iterator[str]:
    groups = {grant.scope.group_id for grant in plan.installation.grants if grant.scope.group}
    for group in sorted(groups - set(plan.prepare.groups)):
        with suppress(Denied):
            if plan.installation.arm.get(group) is None:
                yield f"The app needs a role in {group}, which does not exist. Check its name."


def check_rights(plan: DeployPlan) -> None:
    """Checks that whoever runs this has the rights that the deployment needs."""
    if plan.templates.values.get("assignRoles") is False:
        raise ConfigError("assignRoles is false. To have someone else assign the roles, use --export.")
    caller = Caller(plan.installation.arm.connection)
    needed: dict[ResourceId, list[str]] = defaultdict(list)
    for scope, action in _needed_rights(plan):
        # A group that does not exist yet will inherit from its subscription.
        needed[scope.top if scope in plan.prepare.groups else scope].append(action)
    lacking = [
        f"    on {scope}: {', '.join(missing)}"
        for scope, actions in needed.items()
        if (missing := not_allowed(dict.fromkeys(actions), caller.permissions(scope)))
    ]
    if lacking:
        remedy = (
            "Owner has them all, and so do Contributor and User Access Administrator together. "
            "With --export, others can apply the steps that you may not."
        )
        head = f"Nothing was changed. You ({caller.object_id}) lack rights:"
        raise Denied("\n".join([head, *lacking, remedy]))


def _needed_rights(plan: DeployPlan) -> Iterator[tuple[ResourceId, str]]:
    home, given = plan.installation.home, plan.given
    for step in plan.steps:
        yield from step.rights()
    yield from ((home, right) for name, right in _RIGHT_UNLESS_GIVEN.items() if name not in given)
    yield from ((resource, right) for name, resource in given.items() for right in GIVEN[name].rights)
    if account := given.get("existingStorageAccountId"):
        # Its queues and roles are made by deployments to its own group.
        yield account.group_id, DEPLOY
    if plan.parameters.get("private"):
        yield home, "Microsoft.Network/privateEndpoints/write"
    yield from ((zone, "Microsoft.Network/privateDnsZones/join/action") for zone in _zones(plan))
