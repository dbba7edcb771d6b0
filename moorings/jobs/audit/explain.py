"""What `moorings explain` says about the audit."""

from collections.abc import Iterator

from moorings.azure.models.network import Nic
from moorings.core import ids
from moorings.core.errors import Trouble
from moorings.core.ids import ResourceId
from moorings.engine.explanation import Remark, RuleCheck
from moorings.engine.mismatches import check_rule
from moorings.engine.view import View
from moorings.jobs.audit.config import AuditSettings
from moorings.jobs.audit.selection import model_of, selects
from moorings.kubernetes.nodes import Nodes

_PURPOSE = "check its network"


def explain(resource: ResourceId, config: AuditSettings, view: View) -> Iterator[Remark]:
    """A rule for another type of resource is left out."""
    for number, rule in enumerate(config.audit or ()):
        name = f"audit[{number}]"
        if resource.is_a(ids.SUBNET) and (subnet := rule.subnet_id(config.subscription)):
            reasons = [] if subnet == resource else [f"it is for {subnet.short}"]
            yield RuleCheck(name, _PURPOSE, not reasons, reasons)
        elif (match := rule.selector_for(resource)) and (found := view.read(model_of(resource), resource)):
            selected = selects(match, found, view)
            if isinstance(found, Nic) and found.service:
                yield RuleCheck(name, _PURPOSE, False, [f"it is part of {found.service.short}"])
            else:
                matches = None if isinstance(selected, Trouble) else selected
                nodes = view.nodes() if match.needs_node else Nodes({}, {})
                yield from check_rule(name, _PURPOSE, matches, match, found, nodes)
