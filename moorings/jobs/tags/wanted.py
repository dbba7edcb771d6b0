"""The tags that a machine should carry, made legal for Azure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from moorings.azure.models.base import Resource
from moorings.core import marks
from moorings.core.errors import Trouble
from moorings.core.marks import Ownership, Tags
from moorings.engine.nodes import selects
from moorings.engine.plan import Refusal
from moorings.jobs.tags.config import NodeTags, TagsConfig, TagsSettings
from moorings.kubernetes.nodes import Node, Nodes, node_of

FROM_NODES = "tags.nodes"

# AKS keeps its own state in these.
_RESERVED = (marks.PREFIX, "aks-managed-")


@dataclass(frozen=True)
class Tag:
    key: str
    value: str
    overwrite: bool = False
    rule: str = ""
    """The name of the rule that gives it."""

    @property
    def name_in_mark(self) -> str:
        return marks.as_copied_label(self.key) if self.rule.startswith(FROM_NODES) else self.key


@dataclass
class WantedTags:
    tags: dict[str, Tag] = field(default_factory=dict)
    """By key in lower case."""
    refusals: list[Refusal] = field(default_factory=list)


def _shortened(text: str, limit: int) -> str:
    """Cuts the text to `limit`.

    It ends in a digest, so that texts that differ only after the cut stay different.
    """
    return text if len(text) <= limit else f"{text[: limit - 9]}~{marks.digest(text, length=8)}"


def legal_key(label: str) -> str:
    replaced = (c if c.isprintable() and c not in marks.ILLEGAL_IN_KEY else "_" for c in label.strip())
    return _shortened("".join(replaced) or "_", marks.MAX_KEY_LENGTH)


def legal_value(value: str) -> str:
    return _shortened("".join(c if c.isprintable() else " " for c in value).strip(), marks.MAX_VALUE_LENGTH)


def _chosen(node: Node, config: NodeTags) -> Iterator[tuple[str, Tag]]:
    sources: list[tuple[str, Mapping[str, str], Sequence[str]]] = [
        ("label", node.labels, config.labels),
        ("annotation", node.annotations, config.annotations),
    ]
    for kind, found, globs in sources:
        for name in sorted(found):
            number = next((n for n, glob in enumerate(globs) if fnmatchcase(name, glob)), None)
            if number is not None:
                key, rule = legal_key(config.rename.get(name, name)), f"{FROM_NODES}.{kind}s[{number}]"
                yield f"{kind} {name}", Tag(key, legal_value(found[name]), config.overwrite, rule)


def from_node(node: Node, config: NodeTags) -> WantedTags:
    wanted, sources = WantedTags(), dict[str, list[str]]()
    for source, tag in _chosen(node, config):
        key = tag.key
        if key.lower().startswith(_RESERVED):
            message = (
                f"The {source} of node {node.name} would become the reserved tag {key}. Rename it under "
                "tags.nodes.rename."
            )
            wanted.refusals.append(Refusal("tag-reserved", message))
            continue
        wanted.tags.setdefault(key.lower(), tag)
        sources.setdefault(key.lower(), []).append(source)
    wanted.refusals += [
        Refusal(
            "tag-collision",
            f"The {' and the '.join(rivals)} of node {node.name} would be one tag, {wanted.tags[key].key}; "
            "only the first is copied. Rename one under tags.nodes.rename.",
        )
        for key, rivals in sources.items()
        if len(rivals) > 1
    ]
    return wanted


@dataclass(frozen=True)
class Tagger:
    """What this installation's rules and the nodes, as they are now, make of any resource."""

    settings: TagsSettings
    config: TagsConfig
    nodes: Nodes | Trouble

    def ownership(self, resource: Resource) -> Ownership:
        return Ownership.read(resource.tags, marks.OWN_TAGS, self.settings.installation)

    def seen_by_rules(self, machine: Resource) -> Resource:
        """Without the tags that any installation set, so that rules cannot trigger each other."""
        selecting = (key for key in self.config.selector_keys if key in machine.tags)
        hidden = [key for key in selecting if self.ownership(machine).made_by(key)]
        return replace(machine, tags=Tags(machine.tags.without(*hidden))) if hidden else machine

    def wanted_for(self, machine: Resource) -> WantedTags:
        """While the machine's node cannot be told, whatever depends on it gives nothing."""
        theirs = self.seen_by_rules(machine)
        ruled = {
            key.lower(): Tag(key, value, rule.overwrite, name)
            for name, rule in self.config.named_rules.items()
            if selects(rule.match, theirs, self.nodes)
            for key, value in rule.tags_for(machine.id).items()
        }
        if not (self.config.nodes and isinstance(node := node_of(machine.id, self.nodes), Node)):
            return WantedTags(ruled)
        copied = from_node(node, self.config.nodes)
        for key, tag in copied.tags.items():
            if ruled.setdefault(key, tag).value != tag.value:
                message = (
                    f"{machine.id.short} gets the tag {tag.key} from a rule, so its node's value is not "
                    "copied. Rename one."
                )
                copied.refusals.append(Refusal("tag-collision", message))
        return WantedTags(ruled, copied.refusals)
