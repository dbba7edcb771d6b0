import pytest
from lightkube import ApiError, Client, KubeConfig
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources.core_v1 import ConfigMap, Node


def test_clearing_azurite_leaves_no_queue_or_table(azurite):
    azurite.queues.create_queue("work").send_message("hello")
    azurite.tables.create_table("journal").create_entity({"PartitionKey": "moves", "RowKey": "db"})

    azurite.clear()

    assert list(azurite.queues.list_queues()) == []
    assert list(azurite.tables.create_table("journal").list_entities()) == []


def test_a_node_can_be_relabelled(cluster):
    cluster.node("web-1", "azure:///web-1", labels={"zone": "1", "tier": "front"})
    cluster.node("web-1", "azure:///web-1", labels={"zone": "2"})

    [node] = cluster.client.list(Node)
    assert (node.spec.providerID, node.metadata.labels) == ("azure:///web-1", {"zone": "2"})


def test_clearing_the_cluster_removes_what_a_test_made(cluster):
    cluster.node("web-1")
    cluster.client.create(ConfigMap(metadata=ObjectMeta(name="endpoints", namespace="default")))

    cluster.clear()

    assert [*cluster.client.list(Node), *cluster.client.list(ConfigMap)] == []


def test_the_second_user_is_known_but_has_no_rights(cluster):
    client = Client(KubeConfig.from_file(cluster.kubeconfig_for("moorings")))

    with pytest.raises(ApiError, match='User "moorings" cannot list'):
        list(client.list(Node))
