"""What this job watches, and the rights that it needs."""

from collections.abc import Iterable, Sequence

from moorings.core import ids, marks
from moorings.core.ids import ResourceId
from moorings.engine.spec import MACHINE_CHANGES, POWER_CHANGES, Grants, Spec, changes_to
from moorings.jobs.addresses.config import AddressesSettings


class AddressesSpec(Spec[AddressesSettings]):
    name = "addresses"
    settings = AddressesSettings
    asked_for_by = (marks.ASK_ADDRESS,)
    winds_up = True

    def watches(self, config: AddressesSettings) -> Iterable[str]:
        # Whoever rewrites a NIC from a template takes the address off it.
        return [*MACHINE_CHANGES, *changes_to(ids.NIC, ids.PUBLIC_IP), *POWER_CHANGES]

    def concerns(self, config: AddressesSettings, resource: ResourceId) -> bool:
        return resource.is_a(ids.VM, ids.SCALE_SET, ids.INSTANCE, ids.NIC, ids.PUBLIC_IP)

    def follows_nodes(self, config: AddressesSettings) -> bool:
        return any(rule.needs_node for rule in config.addresses)

    def causes_downtime(self, config: AddressesSettings) -> bool:
        return True

    def named_resources(self, config: AddressesSettings) -> Iterable[ResourceId]:
        for address in config.spelt_out:
            yield from filter(None, [address.parking, address.subnet, address.public_ip])
        yield from (scope for scope in config.scopes_of_sets if scope not in config.scopes)

    def grants(self, config: AddressesSettings, network: Sequence[ResourceId]) -> Grants:
        singles = config.spelt_out
        named = [each.group_id for one in singles for each in (one.subnet, one.public_ip) if each]
        return {
            "addresses": config.reach,
            "address-parking": [each.parking.group_id for each in singles if each.parking],
            "address-subnets": [*network, *(each.subnet.group_id for each in singles if each.subnet)],
            "network": [*network, *named, *config.scopes_of_sets],
        }


SPEC = AddressesSpec()
