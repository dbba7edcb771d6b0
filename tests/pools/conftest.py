import pytest

from tests.pools.builders import balancer_pool


@pytest.fixture
def pool(world):
    return balancer_pool(world, "web")


@pytest.fixture(params=["nic", "ip"])
def by(request):
    return request.param
