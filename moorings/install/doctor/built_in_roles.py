"""The built-in roles that the templates assign. Any other role with the same rights will do."""

from collections.abc import Iterator

from moorings.core.ids import ResourceId
from moorings.install.doctor.check import Check, problem
from moorings.install.doctor.examination import looking_at
from moorings.install.rights import Role
from moorings.install.rights.held import Principal


def _role(name: str, kind: str, *verbs: str) -> Role:
    return Role(name, "", {}, {f"{kind}/{verb}": "" for verb in verbs})


_BLOBS = "Microsoft.Storage/storageAccounts/blobServices/containers/blobs"
_MESSAGES = "Microsoft.Storage/storageAccounts/queueServices/queues/messages"
_ENTITIES = "Microsoft.Storage/storageAccounts/tableServices/tables/entities"

ON_QUEUES = _role("Storage Queue Data Contributor", _MESSAGES, "read", "write", "delete")
SERVICE_ON_STORAGE = (
    ON_QUEUES,
    _role("Storage Table Data Contributor", _ENTITIES, "read", "write", "delete"),
)
APP_ON_STORAGE = (_role("Storage Blob Data Owner", _BLOBS, "read", "write", "delete"), *SERVICE_ON_STORAGE)
APP_ON_INSIGHTS = _role("Monitoring Metrics Publisher", "Microsoft.Insights/Telemetry", "Write")
# Either lets an identity send a message.
TOPIC_ON_QUEUE = (
    _role("Storage Queue Data Message Sender", _MESSAGES, "add/action"),
    _role("Storage Queue Data Contributor", _MESSAGES, "write"),
)
TOPIC_ON_DEAD_LETTERS = _role("Storage Blob Data Contributor", _BLOBS, "write")


def check_role(who: Principal, scope: ResourceId, *any_of: Role) -> Iterator[Check]:
    """A problem, with the command that assigns the first role, unless `who` has one of them on `scope`."""
    with looking_at(f"the role assignments of subscription {scope.subscription}"):
        permissions = who.permissions(scope)
    if all(role.not_covered_by(permissions) for role in any_of):
        role = any_of[0].name
        command = who.command_to_assign(role, scope=scope.text)
        yield problem(f"{who.object_id} needs {role} on {scope.short}.", command)
