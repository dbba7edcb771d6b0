"""The watch's safeguards, taken away one at a time."""

from math import inf

from moorings.core.errors import Trouble
from moorings.engine.limits.removals import census
from moorings.jobs.pools import spec as pools_spec
from moorings.kubernetes import watch
from moorings.kubernetes.cluster import Cluster
from moorings.kubernetes.mirror import Mirror
from moorings.kubernetes.nodes import Nodes, machine_of


def no_direct_read(patch):
    """A reconcile takes the watch's word."""
    patch.setattr(Cluster, "_read_again", lambda _, nodes, *__: nodes)
    patch.setattr(Cluster, "bears_out", lambda *_: True)


def no_difference_between_silence_and_no_nodes(patch):
    nodes = Cluster.nodes

    def or_none(cluster, max_age):
        found = nodes(cluster, max_age)
        return Nodes({}, {}) if isinstance(found, Trouble) else found

    patch.setattr(Cluster, "nodes", or_none)
    no_direct_read(patch)


def no_check_of_versions(patch):
    patch.setattr(Mirror, "refuse_if_stale", lambda *_: None)


def no_listing_after_410(patch):
    patch.setattr(watch, "_GONE", "never")


def no_end_of_streams(patch):
    patch.setattr(watch, "STREAM_SECONDS", 10**4)


def no_postponing(patch):
    """A change that could not be queued or acted on is forgotten."""
    patch.setattr(Mirror, "postpone", lambda *_: None)


def no_comparison_of_events(patch):
    take_event = Mirror.take_event

    def announcing(mirror, node, version, deleted):
        take_event(mirror, node, version, deleted)
        mirror._announce([machine_of(node.provider_id)])

    patch.setattr(Mirror, "take_event", announcing)


def no_implicit_label(patch):
    patch.setattr(pools_spec, "EXCLUDE_FROM_BALANCERS", "unused")


def no_limit_on_removals(patch):
    patch.setattr(census, "FEWEST_TO_HOLD", inf)
