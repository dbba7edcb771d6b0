"""The parameters of the app's template, from the options, the parameter file and the configuration."""

from dataclasses import dataclass

from moorings.azure.models.base import Json
from moorings.config import Config
from moorings.core import ids
from moorings.core.errors import ConfigError
from moorings.core.ids import ResourceId
from moorings.install import needs_always_ready
from moorings.install.deploy.templates import Templates
from moorings.settings import names
from moorings.settings.names import Nameable

IDENTITY = "Microsoft.ManagedIdentity/userAssignedIdentities"
ACTION_GROUP = "Microsoft.Insights/actionGroups"
_TYPES = {"string": str, "int": int, "bool": bool, "array": list, "object": dict}


@dataclass(frozen=True)
class Given:
    """A parameter that names a resource which Moorings uses and does not own."""

    option: str
    type: Nameable
    rights: tuple[str, ...] = ()
    """What whoever deploys must be allowed on it."""


_JOIN = (f"{ids.SUBNET}/join/action",)
GIVEN = {
    "existingIdentityId": Given(
        "--identity",
        Nameable(IDENTITY, "a user-assigned identity", "group/name", r"\w[\w-]{0,127}"),
        (f"{IDENTITY}/assign/action",),
    ),
    "existingStorageAccountId": Given(
        "--storage-account",
        Nameable(ids.STORAGE_ACCOUNT, "a storage account", "group/name"),
        (
            f"{ids.STORAGE_ACCOUNT}/blobServices/containers/write",
            "Microsoft.Authorization/roleAssignments/write",
        ),
    ),
    "existingWorkspaceId": Given(
        "--workspace",
        Nameable("Microsoft.OperationalInsights/workspaces", "a Log Analytics workspace", "group/name"),
    ),
    "existingActionGroupId": Given(
        "--action-group",
        Nameable(ACTION_GROUP, "an action group", "group/name", r"[^:<>+/&%\\?|]{1,260}"),
        (f"{ACTION_GROUP}/read",),
    ),
    "appSubnetId": Given("--app-subnet", names.SUBNET, _JOIN),
    "endpointSubnetId": Given("--endpoint-subnet", names.SUBNET, _JOIN),
    "privateDnsZoneGroupId": Given("--private-dns-group", names.GROUP),
}
# Forgetting one of these in an upgrade would open a private app, or leave its journal or its alerts behind.
_NOT_TO_FORGET = {
    **{name: given.option for name, given in GIVEN.items()},
    "private": "--private",
    "alertEmails": "--alert-email",
    **dict.fromkeys(("name", "tags"), "--parameters"),
}


def given_resources(parameters: Json) -> dict[str, ResourceId]:
    return {name: ResourceId(parameters[name]) for name in GIVEN if parameters.get(name)}


def with_one_subnet_name(values: Json) -> Json:
    """`subnetId` is another name for `appSubnetId`."""
    subnet = values.get("appSubnetId") or values.get("subnetId")
    others = {name: value for name, value in values.items() if name != "subnetId"}
    return others if subnet is None else others | {"appSubnetId": subnet}


def choose_parameters(
    config: Config, home: ResourceId, templates: Templates, options: Json, last_deployed: Json
) -> Json:
    """An option outranks the file. `last_deployed` holds the parameters of the installation as it is."""
    from_file = with_one_subnet_name(templates.values)
    chosen = {"alwaysReady": int(needs_always_ready(config)), **from_file, **options}
    chosen["assignRoles"] = False  # The roles are steps of their own.
    declared = templates.by_name["app"]["parameters"]
    for name, value in chosen.items():
        _check_against(declared, name, value)
    chosen |= {name: _resource_id(chosen[name], GIVEN[name], home) for name in GIVEN if chosen.get(name)}
    stated = options.keys() | (from_file.keys() if templates.is_users_file else set())
    for name in sorted(_NOT_TO_FORGET.keys() & last_deployed.keys() - stated):
        default = declared[name].get("defaultValue")
        if last_deployed[name] != default and chosen.get(name, default) == default:
            raise ConfigError(
                f"The app was last deployed with {name} = {last_deployed[name]}, and this would undo that. "
                f"Give {_NOT_TO_FORGET[name]} again. To undo it, set {name} in a --parameters file."
            )
    _check_private(chosen)
    return chosen


def _check_against(declared: Json, name: str, value: object) -> None:
    if name not in declared:
        raise ConfigError(f"The template has no parameter {name}. It has {', '.join(declared)}.")
    kind = declared[name].get("type", "")
    if not isinstance(value, _TYPES.get(kind, object)):
        raise ConfigError(f"The parameter {name} should be of the type {kind}, not {value!r}.")
    lowest, highest = declared[name].get("minValue", value), declared[name].get("maxValue", value)
    if isinstance(value, int) and not lowest <= value <= highest:
        raise ConfigError(f"The parameter {name} should be from {lowest} to {highest}, not {value}.")


def _resource_id(text: str, given: Given, home: ResourceId) -> str:
    """A name is in the app's subscription, and in the app's group unless it says another."""
    try:
        with names.completing_names({"scope": home.text}):
            return given.type.id_of(given.type.check(text), home.subscription).text
    except ValueError as error:
        raise ConfigError(f"{given.option}: {error}.") from None


def _check_private(chosen: Json) -> None:
    given = given_resources(chosen)
    if not chosen.get("private"):
        if unused := [
            GIVEN[name].option for name in ("endpointSubnetId", "privateDnsZoneGroupId") if name in given
        ]:
            raise ConfigError(
                f"Without --private, the app is public and has no use for {' or '.join(unused)}."
            )
    elif missing := [GIVEN[name].option for name in ("appSubnetId", "endpointSubnetId") if name not in given]:
        raise ConfigError(f"--private needs {' and '.join(missing)}.")
    elif given["appSubnetId"] == given["endpointSubnetId"]:
        raise ConfigError(
            "The app's subnet is delegated and can hold no endpoint. Give another --endpoint-subnet."
        )
