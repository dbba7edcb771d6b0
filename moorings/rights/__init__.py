"""What Moorings may do, and where. roles.json is the one list of actions; Bicep loads it too."""

from moorings.rights.grants import Grant, grants_for, zones_of
from moorings.rights.lookup import Named, look_up
from moorings.rights.roles import ROLES, Role

__all__ = ["ROLES", "Grant", "Named", "Role", "grants_for", "look_up", "zones_of"]
