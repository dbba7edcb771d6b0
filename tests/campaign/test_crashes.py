"""A worker dies before, and after, every single write: to Azure, to the journal and to the queue."""

import pytest

from tests.campaign.faults import CRASHES, AtWrite
from tests.campaign.history import History
from tests.campaign.stories import SCRIPTED


def play(story, faults):
    return History(SCRIPTED[story], faults).play()


@pytest.mark.parametrize("crash", CRASHES)
@pytest.mark.parametrize("story", SCRIPTED)
def test_a_crash_at_any_write_does_no_harm(story, crash):
    undisturbed = AtWrite()
    assert not play(story, undisturbed).violations
    for number, write in enumerate(undisturbed.seen):
        faults = AtWrite(number, crash)
        history = play(story, faults)
        assert faults.seen[number] == write
        assert not history.violations, history.trace()


def test_the_stories_make_every_kind_of_write():
    made = {
        (write.kind, write.verb)
        for story in SCRIPTED
        for write in play(story, AtWrite()).cloud.writes
        if write.by_moorings
    }
    assert made == {
        *(("virtualmachines", verb) for verb in ("deallocate", "PATCH", "start", "tags")),
        *((kind, verb) for kind in ("networkinterfaces", "a") for verb in ("PUT", "DELETE")),
        ("backendaddresspools", "PUT"),
        ("secrets", "PUT"),
        ("secrets", "PATCH"),
    }
