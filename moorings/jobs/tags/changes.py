"""Turns a `Difference` into steps."""

from collections.abc import Iterator, Mapping

from moorings.core import marks
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Edit, Part
from moorings.jobs.tags.difference import Difference, container_of, is_mark, spelt, without_marks
from moorings.machines.steps import PatchTags


def edits_for(
    found: Difference, tags: Mapping[str, str | None], source: ResourceId, exempt: bool = False
) -> Iterator[Edit]:
    """Declares the tags for the engine's limits. The mark is declared only if nothing else is written."""
    resource, ownership = found.resource, found.ownership
    # A policy's answer may depend on other tags, such as a required `owner`.
    theirs = repr(sorted(x for x in without_marks(resource.tags).items() if x[0] not in ownership))
    for key in [key for key in tags if not is_mark(key)] or tags:
        value, container = tags[key], container_of(resource.id, key)
        if is_mark(key):
            yield Edit(container, resource.id.key, value, made_by=None, source=source, exempt=True)
            continue
        # Setting a person's tag is allowed here, because the planner does so only under `overwrite`.
        # Removing one never is.
        made_by = ownership.made_by(key) or (marks.SOMEONE_ELSE if value is None else None)
        outcome = f"keeps {key}" if value is None else f"does not get {key}={value}"
        yield Edit(
            container,
            resource.id.key,
            value,
            made_by=made_by if key in resource.tags else None,
            source=source,
            rules=[tag.rule] if (tag := found.wanted.tags.get(key.lower())) else (),
            exempt=exempt,
            part=Part(container.key, f"{resource.id.short} {outcome}", theirs),
        )


def patches(
    found: Difference, source: ResourceId, exempt: bool = False, why: str = "no rule or label asks for it now"
) -> Iterator[PatchTags]:
    """The steps that write the tags. `source` is the machine whose tags they are.

    Deletes come first, to make room. If the worker dies in between, the mark lists a tag that is gone, which
    is harmless.
    """
    resource = found.resource.id
    if found.delete:
        gone = spelt(found.delete)
        reason = f"Remove {gone} from {resource.short}: Moorings set it, and {why}."
        yield PatchTags(
            action="untag",
            operation="Delete",
            reason=reason if gone else _upkeep(resource),
            edits=list(edits_for(found, dict.fromkeys(found.delete), source, exempt)),
            resource=resource,
            tags=found.delete,
            plans_again=False,
        )
    if found.merge:
        added = spelt(found.merge)
        yield PatchTags(
            reason=f"Tag {resource.short} with {added}{found.in_place_of}." if added else _upkeep(resource),
            facts=found.facts,
            edits=list(edits_for(found, found.merge, source, exempt)),
            resource=resource,
            tags=found.merge,
            plans_again=bool(found.delete_later),
        )


def _upkeep(resource: ResourceId) -> str:
    return f"Bring the {marks.OWN_TAGS} mark of {resource.short} up to date."
