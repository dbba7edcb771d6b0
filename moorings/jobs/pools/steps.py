"""The write of an IP-based pool."""

from collections.abc import Sequence
from dataclasses import dataclass

from moorings.azure.models.balancers import BackendAddress, Pool
from moorings.azure.models.base import Json
from moorings.azure.writes import Writes
from moorings.engine.plan import Write


@dataclass(frozen=True, kw_only=True)
class SetAddresses(Write):
    action: str = "set-addresses"
    pool: Pool
    add: Sequence[BackendAddress]
    remove: frozenset[str]

    def send(self, writes: Writes) -> str | None:
        document = self.pool.editable()
        pool = document.setdefault("properties", {})
        had = pool.get("loadBalancerBackendAddresses") or ()
        pool["loadBalancerBackendAddresses"] = [
            *(each for each in had if each["name"].lower() not in self.remove),
            *map(_as_sent, self.add),
        ]
        return writes.replace_pool(self.pool.id, document)


def _as_sent(address: BackendAddress) -> Json:
    vnet = {"virtualNetwork": {"id": address.vnet.text}} if address.vnet else {}
    return {"name": address.name, "properties": {"ipAddress": address.ip, **vnet}}
