"""The campaign can fail: without any one safeguard, a random history breaks the invariant that it keeps."""

import pytest

from tests.campaign import mutations
from tests.campaign.history import History

MOST_SEEDS = 400


@pytest.mark.parametrize(
    ("mutation", "job", "harm", "first"),
    [
        (mutations.no_etag, "ip-pool", "a person's address was removed", 212),
        (mutations.no_etag, "endpoints", "a person's record was changed", 52),
        (mutations.no_journal, "nics", "a running VM was left stopped", 2),
        (mutations.no_ownership_of_tags, "tags", "a person's tag was changed", 4),
        (mutations.no_ownership_of_members, "nic-pool", "a person's pool member was removed", 9),
        (mutations.no_ownership_of_addresses, "ip-pool", "a person's address was removed", 2),
        (mutations.no_ownership_of_entries, "endpoints", "a person's secret was replaced", 145),
        (mutations.no_lease, "nics", "a power call left after its lease", 44),
    ],
)
def test_the_campaign_catches(mutation, job, harm, first):
    """The search begins at a seed that is known to show it, and goes on if the generator has changed."""

    def does_harm(history):
        return job in history.story.setup.jobs and any(
            each.what == harm for each in history.play().violations
        )

    with pytest.MonkeyPatch.context() as patch:
        mutation(patch)
        seed = next((seed for seed in range(first, first + MOST_SEEDS) if does_harm(History.of(seed))), None)
    assert seed is not None
    assert not History.of(seed).play().violations
