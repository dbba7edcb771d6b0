"""Role assignments. A principal with none may do anything; one with any is held to them."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from .ids import within


@dataclass(frozen=True)
class Grant:
    scope: str
    actions: tuple[str, ...]
    data_actions: tuple[str, ...]

    def covers(self, action: str, data: bool = False) -> bool:
        patterns = self.data_actions if data else self.actions
        return any(fnmatchcase(action.lower(), pattern.lower()) for pattern in patterns)


class Roles:
    def __init__(self) -> None:
        self.grants: dict[str, list[Grant]] = {}

    def at(self, principal: str, scope: str) -> list[Grant]:
        if principal not in self.grants:
            return [Grant("", ("*",), ("*",))]
        key = scope.lower()
        return [grant for grant in self.grants[principal] if within(key, grant.scope)]

    def allows(self, principal: str, action: str, scope: str, data: bool = False) -> bool:
        if principal not in self.grants:
            return True
        return any(grant.covers(action, data) for grant in self.at(principal, scope))

    def scopes_below(self, principal: str, action: str, scope: str) -> list[str]:
        """The scopes inside `scope` where the action is allowed."""
        grants = self.grants.get(principal, [])
        return [each.scope for each in grants if within(each.scope, scope.lower()) and each.covers(action)]
