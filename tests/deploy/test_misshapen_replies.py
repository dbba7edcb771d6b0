"""A listing that cannot be read is an error. Taken for an empty one, it would say that nothing is there."""

import pytest

from moorings import ResourceId, Trouble
from moorings.install.event_filters import event_subscriptions, system_topic
from moorings.install.rights.held import assignments_around
from moorings_sandbox.messages import Response
from tests.deploy import installed
from tests.world import SUBSCRIPTION

LISTINGS = {
    "systemTopics": lambda connection, topic: system_topic(connection, topic.subscription),
    "eventSubscriptions": event_subscriptions,
    "roleAssignments": lambda connection, topic: assignments_around(connection, installed.APP, topic.top),
}


@pytest.mark.parametrize("listing", LISTINGS)
@pytest.mark.parametrize("reply", [{}, {"value": [{"id": f"{SUBSCRIPTION}/bare"}]}], ids=["page", "item"])
def test_a_misshapen_listing_is_not_taken_for_an_empty_one(world, listing, reply):
    topic, connection = ResourceId(installed.system_topic(world)), world.configure("nics: {}").connection
    world.intercept = lambda request, send: (
        Response.of(200, reply) if f"/{listing}?" in request.url else send(request)
    )

    with pytest.raises(Trouble, match=r"^Listing the .* failed") as raised:
        LISTINGS[listing](connection, topic)

    assert raised.value.code == "UnexpectedReply"
