"""Plans the tags of a Uniform scale set. Azure may accept an instance's tags and then drop them.

So one instance is tried first, and every write is read back. If it was dropped, Moorings backs off from the
instances for a week, and tags the scale set instead.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from moorings.azure.models.base import Resource
from moorings.azure.models.compute import Instance, ScaleSet
from moorings.core import marks
from moorings.core.errors import Trouble
from moorings.engine.job import Withheld
from moorings.engine.limits import backoff
from moorings.engine.limits.backoff import FOR_GOOD, BackOff, Try
from moorings.engine.nodes import why_undecided
from moorings.engine.plan import Decision, Effect, Note, Record, Requeue, Step, Wait, Wake
from moorings.engine.runtime import Runtime
from moorings.jobs.tags.changes import edits_for, patches
from moorings.jobs.tags.difference import Difference, difference, spelt
from moorings.jobs.tags.observe import READ_BACK, TRIAL, Observed
from moorings.jobs.tags.wanted import WantedTags
from moorings.journal import Put
from moorings.kubernetes.nodes import Node, node_of

_VERDICT_LASTS = {"trying": 900, "kept": FOR_GOOD, "dropped": 7 * 86400}
_READ_BACK_WITHIN = 86400


@dataclass(frozen=True, kw_only=True)
class OfferTags(Step):
    """Sends an instance its tags. Nothing is reported as tagged until it is read back."""

    action: str = "offer-tags"
    instance: Instance
    tags: Mapping[str, str]
    read_back: Try
    trial: BackOff | None

    def apply(self, runtime: Runtime) -> Sequence[Effect]:
        journal, instance = runtime.journal, self.instance
        trial = journal.save(self.trial) if self.trial else None
        try:
            runtime.writes.tag_instance(instance, self.tags)
        except Trouble:
            journal.commit(*(trial.without(TRIAL).stored if trial else ()))
            raise
        # Only now. Otherwise a write that was never sent would look like one that Azure dropped.
        backoff.update(journal, "tags", instance.id, lambda each: each.with_try(READ_BACK, self.read_back))
        return [Requeue(2)]


def _with_verdict(verdict: str, seen: Observed) -> BackOff:
    assert seen.of_scale_set, "an instance is observed with its scale set's entry"
    return seen.of_scale_set.with_try(
        TRIAL, Try(verdict, 1, seen.now, seen.now + _VERDICT_LASTS[verdict], verdict)
    )


def _tags_digest(resource: Resource) -> str:
    return marks.digest(*sorted(f"{key.lower()}={value}" for key, value in resource.tags.items()))


def plan_instance(instance: Instance, found: Difference, seen: Observed) -> list[Decision]:
    name = instance.id.short
    if seen.read_back:
        if instance.busy:
            return [Wait("reading-back", f"{name} waits for Azure to finish updating it.", 10)]
        return _read_back(instance, seen.read_back, found, seen)
    if not found or seen.verdict == "dropped":
        return []
    if instance.busy or seen.verdict == "trying":
        return [Wait("instance-busy", f"{name} waits for an update in its scale set to end.")]
    summary = "; ".join(
        filter(None, [spelt(found.merge), f"without {spelt(found.delete)}" * bool(found.delete)])
    )
    if_kept = f"{name} kept its tags: {summary}{found.in_place_of}."
    return [
        OfferTags(
            reason=f"Send tags to {name}{found.in_place_of}, and read them back, because Azure may "
            "drop them.",
            facts=found.facts,
            edits=list(edits_for(found, {**dict.fromkeys(found.delete), **found.merge}, instance.id)),
            instance=instance,
            tags=instance.tags.without(*found.delete, *found.delete_later, *found.merge) | found.merge,
            read_back=Try(_tags_digest(instance), 1, seen.now, seen.now + _READ_BACK_WITHIN, if_kept),
            # One instance goes first, so that a scale set that drops tags costs one write.
            trial=None if seen.verdict else _with_verdict("trying", seen),
        )
    ]


def _read_back(instance: Instance, read_back: Try, found: Difference, seen: Observed) -> list[Decision]:
    assert seen.of_instance, "it has the write to read back"
    scale_set, changes = instance.id.parent, seen.of_instance.without(READ_BACK).stored
    if instance.state != "Succeeded" and seen.verdict == "kept":
        return [Record(changes=changes)]
    if found and _tags_digest(instance) == read_back.value:
        message = (
            f"Azure accepted tags for {instance.id.short} and dropped them. What all instances agree on "
            f"goes on the scale set {scale_set.name} instead; instances are tried again in a week."
        )
        changes.append(Put(_with_verdict("dropped", seen)))
        return [Record(changes=changes, then=[Wake(scale_set)]), Note("instance-tags-dropped", message)]
    then: list[Effect] = []
    if seen.verdict != "kept":
        changes.append(Put(_with_verdict("kept", seen)))
        then += [Wake(scale_set), *(Wake(each.id) for each in seen.instances if each.id != instance.id)]
    then += [Requeue()] if found else []
    return [Record(action="tag", reason="" if found else read_back.cause, changes=changes, then=then)]


def plan_scale_set(scale_set: ScaleSet, seen: Observed, withheld: Withheld) -> list[Decision]:
    tagger, ownership = seen.tagger, seen.tagger.ownership(scale_set)
    if seen.verdict == "trying" or not (seen.verdict == "dropped" or ownership):
        return []
    # Leave out instances whose node has not registered yet. They have no labels, and would disagree with the
    # rest.
    voters = [each for each in seen.instances if isinstance(node_of(each.id, tagger.nodes), Node)]
    is_complete = bool(voters) or not any(why_undecided(each.id, tagger.nodes) for each in seen.instances)
    wishes = [tagger.wanted_for(each).tags for each in voters or seen.instances if not each.tags.ignored]
    wishes = [] if seen.verdict == "kept" else wishes
    offered = {key: tag for wish in wishes for key, tag in wish.items()}
    agreed = {
        key: tag
        for key, tag in offered.items()
        if all(key in wish and wish[key].value == tag.value for wish in wishes)
    }
    found = difference(scale_set, WantedTags(agreed), ownership, is_complete, withheld)
    left_out = sorted(tag.key for key, tag in offered.items() if key not in agreed)
    message = (
        f"The instances of {scale_set.id.short} take no tags and differ in {', '.join(left_out)}, which "
        "are left out."
    )
    return [
        # If instances keep their own tags again, the scale set's copies are no loss.
        *patches(found, scale_set.id, exempt=seen.verdict == "kept"),
        *found.refusals,
        *([Note("tags-left-out", message)] if left_out else []),
    ]
