"""Mistakes that no job reports, because it finds nothing to do: a missing group, or an unclear tag."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from moorings.core.ids import ResourceId
from moorings.core.marks import DRAIN, IGNORE
from moorings.engine.outcome import Outcome

if TYPE_CHECKING:  # Every command loads this module as it starts, `--help` too.
    from moorings.engine.view import View

SCOPE_MISSING = "scope-missing"
_IF_UNCLEAR = {
    IGNORE: ("ignore-unclear", "It is left alone until you set one."),
    DRAIN: ("drain-unclear", "It stays in service until you set one."),
}


def scope_missing(group: ResourceId, hint: str = "") -> Outcome:
    message = (
        f"The resource group {group.name} does not exist in subscription {group.subscription}.{hint} "
        "Correct the scope, or remove the group from it."
    )
    return Outcome(job="sweep", resource=group.text, status="failed", code=SCOPE_MISSING, reason=message)


def mistakes_in(scopes: Iterable[ResourceId], view: "View") -> Iterator[Outcome]:
    """Among what the jobs have listed. A job that lists a group beyond `scopes` says what it lacks there."""
    yield from (scope_missing(each) for each in scopes if each in view.missing_groups)
    for tag, (code, meanwhile) in _IF_UNCLEAR.items():
        unclear = {each.id: each.tags[tag] for each in view.listed_so_far() if each.tags.is_unclear(tag)}
        for resource, value in sorted(unclear.items()):
            message = f"{resource.short} has {tag}={value}, which is neither true nor false. {meanwhile}"
            yield Outcome(job="sweep", resource=resource.text, status="refused", code=code, reason=message)
