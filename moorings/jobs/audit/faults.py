"""What the checks find.

A fault does not name its machine, so that machines with the same network can share it.
"""

from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar

from moorings.core import az
from moorings.core.ids import ResourceId
from moorings.engine import plan
from moorings.jobs.audit.models import DEFAULT_RULES, Rule
from moorings.jobs.audit.ranges import Spans


@dataclass(frozen=True)
class Opening:
    """The rule that an NSG lacks. Its priority is chosen once all that the NSG lacks is known."""

    nsg: ResourceId
    inbound: bool
    protocol: str
    ports: Spans
    peers: tuple[str, ...]
    """Prefixes, a service tag, or the ID of an application security group."""
    before: int = DEFAULT_RULES[0].priority
    existing: tuple[Rule, ...] = field(default=(), compare=False)
    """The rules that the NSG has."""


@dataclass(frozen=True)
class Fault:
    """Something will break."""

    verdict: ClassVar[type[plan.Finding]] = plan.Finding
    code: str
    problem: str
    remedy: str
    _: KW_ONLY
    culprit: ResourceId | None = None
    rule: str = ""
    breaks: str = ""
    fix: str | Opening = ""
    facts: tuple[tuple[str, str | float], ...] = ()
    local: Spans | None = None
    """The local addresses that the missing NSG rule should name, if they are not simply those of the audited
    resource."""


class Uncertainty(plan.Finding):
    """The audit cannot tell whether the traffic gets through. This is never shown as a pass."""

    status: ClassVar[str] = "unknown"


class Unknown(Fault):
    verdict: ClassVar[type[plan.Finding]] = Uncertainty


UNFINISHED = ("unreadable", "not-found")
"""The unknowns that mean that the audit could not do its work."""


# Given the ID and the type, `az` needs no right to read Microsoft Graph.
_ASSIGNEE = (
    '--assignee-object-id "${PRINCIPAL_ID:?}" --assignee-principal-type "${PRINCIPAL_TYPE:-ServicePrincipal}"'
)


def unreadable(kind: str, scope: ResourceId) -> Unknown:
    right = f"{kind}/read"
    grant = az.command("role assignment create", role="Reader", scope=scope.text)
    return Unknown(
        "unreadable",
        f"{kind.rpartition('/')[2]} cannot be read at {scope.short}, for lack of the right {right}",
        "Grant it to the identity that runs the audit.",
        culprit=scope,
        fix=f"{grant} {_ASSIGNEE}",
        facts=(("right", right),),
    )


def not_found(resource: ResourceId) -> Unknown:
    return Unknown(
        "not-found",
        f"Azure has no {resource.short} among its {resource.kind.rpartition('/')[2]}",
        "Correct what names it, or audit again once it exists.",
        culprit=resource,
    )
