"""Remembers what each stable NIC has, and detects when one was deleted or replaced."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from moorings.azure.models.network import IpConfiguration, Nic, PublicIp
from moorings.core import marks
from moorings.core.ids import ResourceId
from moorings.core.marks import Tags
from moorings.engine.declarations import Container
from moorings.engine.plan import Failure, Record
from moorings.jobs.nics.entries import Blueprint, BlueprintIp, LastHolder
from moorings.journal import Put

NICS = Container("nics")
PublicIps = Mapping[ResourceId, PublicIp]


def own_configurations(nic: Nic) -> list[IpConfiguration]:
    """The NIC's IP configurations, the primary first.

    IPs that the `addresses` job added are left out, because they follow the VM and do not belong to the NIC.
    """
    others = [each for each in nic.configurations if each not in (nic.main, *nic.stable_configurations)]
    following = nic.stable_public_ips
    return [
        replace(each, public_ip=None) if each.public_ip in following else each for each in (nic.main, *others)
    ]


def unmanaged_pools(nic: Nic) -> list[ResourceId]:
    """The NIC's pools, without those that any installation keeps it in, and so would add its successor to."""
    return [
        pool for pool in nic.pools if not nic.pool_ownership(marks.DEFAULT_INSTALLATION).made_by(pool.key)
    ]


def blueprint_of(nic: Nic, public_ips: PublicIps) -> Blueprint:
    def address(public_ip: ResourceId | None) -> str:
        found = public_ips.get(public_ip) if public_ip else None
        return found.ip if found and found.static else ""

    nat_rules = [rule for each in nic.configurations for rule in each.nat_rules]
    not_restored = [*unmanaged_pools(nic), *nat_rules, *nic.taps, *filter(None, [nic.dscp])]
    return Blueprint(
        guid=nic.guid,
        location=nic.location,
        tags={key: nic.tags[key] for key in (marks.OWNED, marks.SET, marks.STABLE) if key in nic.tags},
        nsg=nic.nsg,
        accelerated=nic.accelerated,
        ip_forwarding=nic.ip_forwarding,
        dns_servers=nic.dns_servers,
        dns_label=nic.dns_label,
        advanced_settings=dict(nic.advanced_settings),
        not_restored=tuple(sorted(not_restored)),
        ips=tuple(
            BlueprintIp(
                name=each.name,
                ip=each.ip,
                version=each.version,
                subnet=each.subnet,
                security_groups=each.security_groups,
                public_ip=each.public_ip,
                public_address=address(each.public_ip),
                gateway_frontend=each.gateway_frontend,
            )
            for each in own_configurations(nic)
        ),
    )


def built_from(blueprint: Blueprint, nic: ResourceId) -> Nic:
    """The NIC as it would be rebuilt.

    Its private IPs are static, because only a static IP can be requested.
    """
    return Nic(
        id=nic,
        tags=Tags(blueprint.tags),
        location=blueprint.location,
        nsg=blueprint.nsg,
        accelerated=blueprint.accelerated,
        ip_forwarding=blueprint.ip_forwarding,
        dns_servers=blueprint.dns_servers,
        dns_label=blueprint.dns_label,
        advanced_settings=blueprint.advanced_settings,
        configurations=tuple(
            IpConfiguration(
                name=each.name,
                primary=each is blueprint.ips[0],
                ip=each.ip,
                version=each.version,
                static=bool(each.ip),
                subnet=each.subnet,
                public_ip=each.public_ip,
                security_groups=each.security_groups,
                gateway_frontend=each.gateway_frontend,
            )
            for each in blueprint.ips
        ),
    )


def is_news(nic: Nic, known: LastHolder | None) -> bool:
    """Whether the NIC differs from what is remembered.

    This compares only the NIC itself, so that its public IPs need to be read only after a change.
    """
    if nic.busy or not nic.main.ip:
        return False
    return not (known and known.blueprint) or known.blueprint != blueprint_of(nic, {})


def doomed_public_ips(nic: Nic) -> str:
    """Those that would be deleted with the NIC."""
    return ", ".join(
        each.public_ip.short for each in nic.configurations if each.public_ip and each.deletes_public_ip
    )


def contents(blueprint: Blueprint) -> str:
    return ", ".join(_lacking(blueprint, replace(blueprint, ips=(), nsg=None)))


def left_to_the_operator(blueprint: Blueprint) -> str:
    names = ", ".join(each.short for each in blueprint.not_restored)
    return f" It was also part of {names}: add the rebuilt NIC there yourself." if names else ""


def _lacking(before: Blueprint, now: Blueprint) -> list[str]:
    def has_public_ip(wanted: BlueprintIp) -> bool:
        # A public IP that was deleted and created again has the same name but another address.
        return any(
            each.public_ip == wanted.public_ip
            and len({each.public_address, wanted.public_address} - {""}) < 2
            for each in now.ips
        )

    return [
        *(each.ip for each in before.ips if each.ip and each.ip not in {other.ip for other in now.ips}),
        *(
            f"the public IP {each.public_ip.short}"
            + (f" ({each.public_address})" * bool(each.public_address))
            for each in before.ips
            if each.public_ip and not has_public_ip(each)
        ),
        *([f"the NSG {before.nsg.short}"] if before.nsg and not now.nsg else []),
    ]


@dataclass(frozen=True)
class Recalled:
    """A NIC as it is now, beside what the journal remembers under its name."""

    nic: Nic
    known: LastHolder | None
    public_ips: PublicIps

    @property
    def lacks(self) -> str:
        """If the stable NIC was deleted and this is a namesake, what this one lacks. Otherwise ""."""
        before = self.known.blueprint if self.known else None
        if self.nic.busy or not before or before.guid == self.nic.guid:
            return ""
        return ", ".join(_lacking(before, blueprint_of(self.nic, self.public_ips)))

    @property
    def alarms(self) -> list[Failure]:
        if not (lacks := self.lacks):
            return []
        message = (
            f"The stable NIC {self.nic.id.short} was deleted, and the NIC that now has its name lacks "
            f"{lacks}. Give it that, or delete it so that Moorings can rebuild the old one. "
            f"{how_to_accept(self.nic.id)}"
        )
        return [Failure("stable-ip-lost", message)]

    @property
    def entry(self) -> LastHolder:
        """The journal entry that this NIC should have.

        A change to the same NIC is taken as intended, and is remembered. A namesake that lacks something is
        not, so that the loss goes on being reported.
        """
        entry = self.known or LastHolder(nic=self.nic.id)
        if not is_news(self.nic, self.known) or self.lacks:
            return entry
        return replace(entry, blueprint=blueprint_of(self.nic, self.public_ips))

    @property
    def contents(self) -> str:
        return contents(self.entry.blueprint or blueprint_of(self.nic, self.public_ips))


def record(entry: LastHolder, known: LastHolder | None) -> list[Record]:
    """The step that saves the entry. It reports an outcome only if the NIC has lost an address or its NSG."""
    if entry == (known or LastHolder(nic=entry.nic)):
        return []
    before = known.blueprint if known else None
    if before and entry.blueprint and (gone := ", ".join(_lacking(before, entry.blueprint))):
        reason = f"Remember that NIC {entry.nic.short} no longer has {gone}: someone changed it."
        return [Record(action="remember", reason=reason, changes=[Put(entry)])]
    return [Record(changes=[Put(entry)])]


def how_to_accept(nic: ResourceId) -> str:
    return f"To accept the loss, run `moorings nic forget {nic.short}`."


def deleted(nic: ResourceId, blueprint: Blueprint) -> Failure:
    return Failure(
        "stable-ip-lost",
        f"The stable NIC {nic.short} was deleted. It had {contents(blueprint)}. Moorings rebuilds it when a "
        f"VM needs it, or now with `moorings nic rebuild {nic.short}`.{left_to_the_operator(blueprint)} "
        f"{how_to_accept(nic)}",
    )
