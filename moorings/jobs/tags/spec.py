"""What this job watches, and the rights that it needs."""

from collections.abc import Iterable, Sequence

from moorings.core import ids
from moorings.core.ids import ResourceId
from moorings.engine.spec import MACHINE_CHANGES, Grants, Spec
from moorings.jobs.tags.config import TagsSettings
from moorings.kubernetes.nodes import NodeKeys


class TagsSpec(Spec[TagsSettings]):
    name = "tags"
    settings = TagsSettings

    def watches(self, config: TagsSettings) -> Iterable[str]:
        return MACHINE_CHANGES

    def concerns(self, config: TagsSettings, resource: ResourceId) -> bool:
        return bool(config.tags and config.tags.concerns(resource))

    def follows_nodes(self, config: TagsSettings) -> bool:
        return bool(config.tags and config.tags.needs_nodes)

    def node_keys(self, config: TagsSettings) -> NodeKeys:
        copied = config.tags.nodes if config.tags else None
        return NodeKeys(frozenset(copied.labels), frozenset(copied.annotations)) if copied else NodeKeys()

    def also_lists(self, config: TagsSettings) -> Iterable[str]:
        also = config.tags.also if config.tags else ()
        return [kind for name, kind in (("disks", ids.DISK), ("publicIps", ids.PUBLIC_IP)) if name in also]

    def grants(self, config: TagsSettings, network: Sequence[ResourceId]) -> Grants:
        also = config.tags.also if config.tags else ()
        return {
            "tags": config.scopes,
            "tags-disks": config.scopes if "disks" in also else (),
            # Beyond the scope, the right to write stable NICs covers their tags.
            "tags-nics": config.reach if "nics" in also else (),
            "tags-public-ips": config.reach if "publicIps" in also else (),
        }


SPEC = TagsSpec()
