import pytest

from tests.endpoints.places import ConfigMapPlace, VaultPlace, ZonePlace


@pytest.fixture
def vault(world):
    return VaultPlace(world)


@pytest.fixture
def zone(world):
    return ZonePlace(world)


@pytest.fixture
def config_map(world, cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    return ConfigMapPlace(cluster)


@pytest.fixture(
    params=["vault", "zone", pytest.param("config_map", marks=pytest.mark.xdist_group("cluster"))]
)
def place(request):
    return request.getfixturevalue(request.param)
