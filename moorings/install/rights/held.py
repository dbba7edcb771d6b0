"""What an identity may do now."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from urllib.parse import quote

import jwt

from moorings.azure import rest
from moorings.azure.connection import Connection
from moorings.azure.failures import translated
from moorings.azure.models.base import Json, properties
from moorings.azure.permissions import permissions_of_caller
from moorings.core import az
from moorings.core.errors import Denied, Missing
from moorings.core.ids import ResourceId

_PROVIDER = "providers/Microsoft.Authorization"


class Identity(ABC):
    object_id: str
    kind = "ServicePrincipal"

    @abstractmethod
    def permissions(self, scope: ResourceId) -> list[Json]: ...

    def command_to_assign(self, role: str, **options: str) -> str:
        assignee = {"assignee_object_id": self.object_id, "assignee_principal_type": self.kind}
        return az.command("role assignment create", None, **assignee, role=role, **options)


class Caller(Identity):
    """Whoever runs this process."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        with translated("Signing in"):
            token = connection.credential.get_token(f"{connection.arm_url}/.default").token
        claims = jwt.decode(token, options={"verify_signature": False})
        self.object_id = claims["oid"]
        # Only a token that acts for a person has delegated scopes.
        self.kind = "User" if "scp" in claims else "ServicePrincipal"

    def permissions(self, scope: ResourceId) -> list[Json]:
        with suppress(Denied):
            return permissions_of_caller(self._connection, scope)
        return []


@dataclass(frozen=True)
class Assignment:
    id: ResourceId
    scope: ResourceId
    definition_id: str

    def reaches(self, scope: ResourceId) -> bool:
        # If a subscription lists an assignment whose scope is in no subscription, that scope is a management
        # group above it.
        return scope.within([self.scope]) or not self.scope.key.startswith("/subscriptions/")


class Principal(Identity):
    """Another identity, such as the app's, as its role assignments show it."""

    def __init__(self, connection: Connection, object_id: str) -> None:
        self.object_id = object_id
        self.assignments = cache(lambda top: assignments_around(connection, object_id, top))
        self._defined = cache(lambda definition_id: defined_permissions(connection, definition_id))

    def permissions(self, scope: ResourceId) -> list[Json]:
        reaching = (each for each in self.assignments(scope.top) if each.reaches(scope))
        return [permission for each in reaching for permission in self._defined(each.definition_id)]


def assignments_around(connection: Connection, principal: str, scope: ResourceId) -> list[Assignment]:
    """An identity's role assignments on `scope`, above it and inside it."""
    own = "$filter=" + quote(f"assignedTo('{principal}')")
    definitions = f"{scope.top}/{_PROVIDER}/roleDefinitions"
    with translated(f"Listing the role assignments of {scope}"):
        return [
            Assignment(
                ResourceId(each["id"]),
                ResourceId(properties(each)["scope"]),
                f"{definitions}/{ResourceId(properties(each)['roleDefinitionId']).name}",
            )
            for each in rest.children(connection, scope, f"{_PROVIDER}/roleAssignments", own)
        ]


def defined_permissions(connection: Connection, definition_id: str) -> list[Json]:
    """The permissions in a role's definition. Empty if the role does not exist."""
    with suppress(Missing), translated("Reading a role"):
        return list(properties(rest.call(connection, "GET", ResourceId(definition_id)).json())["permissions"])
    return []
