"""The three kinds of target, as a client of each sees them."""

from lightkube import ApiError
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources.core_v1 import ConfigMap


def publish(world, *targets, match="{}", rule="", top="", **options):
    return world.configure(
        f"{top}\nendpoints: [{{match: {match}, publish: [{', '.join(targets)}], {rule}}}]", **options
    )


def service(world, kind, name):
    return world.id_of(kind, name, group="data")


class VaultPlace:
    def __init__(self, world):
        self.world = world
        world.operator.vault("net", "vault")

    def target(self, name="{name}", more=""):
        return f'{{keyVault: vault, secret: "{name}", {more}}}'

    def read(self, name):
        secret = self.world.cloud.secret("vault", name)
        return secret.value if secret and secret.enabled else None

    def write_by_hand(self, name, ip):
        self.world.operator.request("PUT", f"https://vault.vault.azure.net/secrets/{name}", {"value": ip})


class ZonePlace:
    def __init__(self, world):
        self.world = world
        self.id = world.operator.zone("net", "internal.example.com")

    def target(self, name="{name}", more=""):
        return f'{{dnsZone: net/internal.example.com, record: "{name}", {more}}}'

    def read(self, name):
        record = self.world.cloud.resource(f"{self.id}/A/{name}")
        return record and ",".join(each["ipv4Address"] for each in record["properties"]["aRecords"])

    def write_by_hand(self, name, ip):
        self.world.operator.request(
            "PUT", f"{self.id}/A/{name}", {"properties": {"ttl": 5, "aRecords": [{"ipv4Address": ip}]}}
        )


class ConfigMapPlace:
    def __init__(self, cluster):
        self.client = cluster.client

    def target(self, name="{name}", more=""):
        return f'{{configMap: default/endpoints, key: "{name}", {more}}}'

    def read(self, name):
        try:
            return (self.client.get(ConfigMap, "endpoints", namespace="default").data or {}).get(name)
        except ApiError as error:
            assert error.status.code == 404
            return None

    def write_by_hand(self, name, ip):
        config_map = ConfigMap(metadata=ObjectMeta(name="endpoints", namespace="default"), data={name: ip})
        self.client.apply(config_map, field_manager=name)
