"""What histories of nodes have shown, as short stories that do not depend on the generator."""

import pytest

from tests.campaign.estate import Setup
from tests.campaign.faults import Planted
from tests.campaign.history import History
from tests.campaign.node_person import AT_FIRST
from tests.campaign.node_stories import Watched
from tests.campaign.stories import Story

pytestmark = pytest.mark.slow


def test_410_after_a_long_outage_is_followed_by_a_listing_at_once():
    acts = ((0, "break_watch", "gone", (0,), 100), (1, "label", "crowd1", {"team": "data"}))
    story = Story(Setup(("tags",), crowd=2, replicas=1), acts=acts)
    history = History(story, Planted(), hardship=Watched(), theme="nodes").play()
    assert not history.violations
    [refused] = [line for line in history.trace().splitlines() if "too old resource version" in line]
    tagged = history.cloud.writes[-1].time - history.clock.began
    assert 0 < tagged - float(refused.split()[0]) < 5


@pytest.mark.parametrize("job", ["tags", "nic-pool"])
@pytest.mark.parametrize("seed", range(4))
def test_what_a_resumed_watch_replays_is_not_taken_for_the_present(job, seed):
    acts = (
        (25, "break_watch", "html", (0,), 100),
        (1, "register_as", "crowd1", "crowd1-again", AT_FIRST),
        (1, "delete_node", "crowd1-again"),
        *[(0, "heartbeats")] * 20,
        (1, "label", "crowd1", AT_FIRST),
    )
    story = Story(Setup((job,), crowd=2, replicas=1), acts=acts)
    history = History(story, Planted(), seed=seed, hardship=Watched(), theme="nodes").play()
    assert not history.violations, history.trace()
    broken = history.cloud.cluster.breaks[0].since
    assert not [write for write in history.cloud.writes if write.by_moorings and write.time > broken]
