"""Compares the tags that a resource has with those it should have, and works out what may be written."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from moorings.azure.models.base import Resource
from moorings.core import marks
from moorings.core.ids import ResourceId
from moorings.core.marks import Ownership, Tags
from moorings.engine.declarations import Container
from moorings.engine.job import Withheld
from moorings.engine.plan import Facts, Refusal
from moorings.jobs.tags.config import CARRIERS
from moorings.jobs.tags.wanted import Tag, WantedTags

_FEWEST_HELD = 5
"""Nobody's traffic depends on a tag."""


@dataclass
class Difference:
    """The tags to set and to delete.

    The mark is among them, so it is written in the same request as its tags.
    """

    resource: Resource
    wanted: WantedTags
    ownership: Ownership
    refusals: list[Refusal]
    merge: dict[str, str] = field(default_factory=dict)
    delete: dict[str, str] = field(default_factory=dict)
    delete_later: dict[str, str] = field(default_factory=dict)
    """A mark that may go only once `merge` has put another in its place."""

    def __bool__(self) -> bool:
        return bool(self.merge or self.delete)

    @property
    def replaced(self) -> str:
        """The values that are written over, so that whoever set one can get it back."""
        has = self.resource.tags
        return spelt({key: has[key] for key, new in self.merge.items() if has.get(key, new) != new})

    @property
    def in_place_of(self) -> str:
        return f", in place of {self.replaced}" if self.replaced else ""

    @property
    def facts(self) -> Facts:
        return {"replaced": self.replaced} if self.replaced else {}


def container_of(resource: ResourceId, key: str) -> Container:
    """A tag key across the fleet.

    Each kind of carrier has its own. A tag key cannot contain a slash, so the containers' keys cannot
    collide.
    """
    kind = next((name for name, kind in CARRIERS.items() if resource.is_a(kind)), "")
    return Container(
        f"{kind}/{key.lower()}" if kind else key.lower(),
        f"{key} tags that it has set" + (f" on {kind}" if kind else ""),
        fewest_held=_FEWEST_HELD,
    )


def is_mark(key: str) -> bool:
    return key.lower().startswith(marks.PREFIX)


def without_marks(tags: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if not is_mark(key)}


def spelt(tags: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in without_marks(tags).items())


def difference(
    resource: Resource,
    wanted: WantedTags,
    ownership: Ownership,
    complete: bool,
    withheld: Withheld = (),
    frozen: Collection[str] = (),
) -> Difference:
    """If `wanted` is not `complete`, as when the cluster cannot be reached, tags are only added.

    The keys in `frozen`, which are in lower case, are neither set nor removed, just as those withheld.
    """
    has, found = resource.tags, Difference(resource, wanted, ownership, list(wanted.refusals))
    if is_settled(has, wanted, ownership):
        return found
    frozen = {*frozen, *(container.key.rpartition("/")[2] for container, _ in withheld)}
    mine = [key for key in has if key in ownership and not is_mark(key)]
    unwanted = [key for key in mine if key.lower() not in wanted.tags]
    found.delete = {key: has[key] for key in unwanted if complete and key.lower() not in frozen}
    ownership = ownership.narrowed_to([key for key in mine if key not in found.delete], unwanted)
    kept = [key for key in mine if key in ownership.own]
    names = {key.lower(): marks.as_copied_label(key) if has.is_copied_label(key) else key for key in kept}
    room = marks.MAX_TAGS - len(has) + len(found.delete) - ownership.tags_needed(has)
    crowded_out = []
    for tag in wanted.tags.values():
        if has.get(tag.key) == tag.value or (tag.key in has and tag.key in ownership and not complete):
            continue
        if is_taken(resource, tag, ownership):
            found.refusals.append(_taken(resource, tag, ownership))
        elif tag.key.lower() in frozen:
            continue
        elif room < (tag.key not in has):
            crowded_out.append(tag.key)
        else:
            room -= tag.key not in has
            found.merge[tag.key] = tag.value
    if crowded_out:
        message = (
            f"{resource.id.short} has no room for {', '.join(crowded_out)}: Azure allows {marks.MAX_TAGS} "
            f"tags, and {ownership.key} takes one. Remove some."
        )
        found.refusals.append(Refusal("too-many-tags", message))
    if room >= 0 or not kept:
        standing = (tag for key, tag in wanted.tags.items() if key in names and has[key] == tag.value)
        written = (wanted.tags[key.lower()] for key in found.merge)
        names |= {tag.key.lower(): tag.name_in_mark for tag in (*standing, *written)}
        _mark(found, ownership.signing(names.values()))
    return found


def is_settled(has: Tags, wanted: WantedTags, ownership: Ownership) -> bool:
    """A fast check for the usual case: the resource has exactly the wanted tags, and its mark is correct."""
    tags = wanted.tags.values()
    is_marked = ownership.is_just([tag.name_in_mark for tag in tags], has)
    return is_marked and all(has.get(tag.key) == tag.value for tag in tags)


def is_taken(resource: Resource, tag: Tag, ownership: Ownership) -> bool:
    """Whether someone else has set that key to another value, which may not be overwritten."""
    if resource.tags.get(tag.key, tag.value) == tag.value or tag.key in ownership:
        return False
    return bool(ownership.made_by(tag.key)) or not tag.overwrite


def _taken(resource: Resource, tag: Tag, ownership: Ownership) -> Refusal:
    maker = ownership.made_by(tag.key)
    who, remedy = (
        (f"the installation {maker!r} set", "Let only one installation set it.")
        if maker
        else ("Moorings did not set", "Remove that tag, or set overwrite: true.")
    )
    return Refusal(
        "tag-taken",
        f"{resource.id.short} has {tag.key}={resource.tags[tag.key]}, which {who}, so it does not get "
        f"{tag.key}={tag.value}. {remedy}",
    )


def _mark(found: Difference, ownership: Ownership) -> None:
    has, sets_tags = found.resource.tags, bool(found.merge)
    for key, value in ownership.as_tags().items():
        if value and (value != has.get(key) or (sets_tags and key == ownership.key)):
            found.merge[key] = value
    after = len(has) - len(found.delete) + sum(key not in has for key in found.merge)
    must_wait = ownership.key in found.merge and after <= marks.MAX_TAGS
    for key, value in ownership.as_tags().items():
        if not value and key in has:
            (found.delete_later if must_wait else found.delete)[key] = has[key]
