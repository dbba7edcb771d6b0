"""The `addresses` section."""

from collections import Counter
from functools import cached_property
from ipaddress import ip_address
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from moorings.core import ids, marks
from moorings.core.ids import ResourceId
from moorings.jobs.addresses.address import Address, configuration_name
from moorings.settings import names
from moorings.settings.base import Many, Section, Text, shaped
from moorings.settings.match import Globs, MachineMatch, Selectable
from moorings.settings.shared import Settings


def _ip(text: str) -> str:
    if "%" in text:
        raise ValueError(f"{text!r} has a scope; leave out the % and what follows it")
    return str(ip_address(text))


_Name = Annotated[Text, AfterValidator(shaped(r"[a-z0-9][a-z0-9-]{0,59}", "up to 60 of a-z, 0-9 and -"))]
_Subnet = Annotated[Text, AfterValidator(names.SUBNET.check)]
_PublicIp = Annotated[Text, AfterValidator(names.PUBLIC_IP.check)]


class AddressRule(Section):
    """An IP address that Moorings keeps on one VM out of several, which are its candidates. When the VM that
    holds it is gone, another gets it, with no restart."""

    name: _Name
    """The address's name in tags, commands and messages."""
    match: MachineMatch | None = None
    """The VMs that may hold the address. Default: those in its holder's resource group whose tag
    `moorings-address` lists its name."""
    subnet: _Subnet | None = None
    """The subnet of `ip` or `ips`, as `group/vnet/subnet` or an ID."""
    ip: Annotated[Text, AfterValidator(_ip)] | None = None
    """A private IPv4 or IPv6 address. Moorings adds it to the holder's NIC as a secondary IP
    configuration."""
    public_ip: _PublicIp | None = None
    """A public IP, as `group/name` or an ID. With `ip`, the two move together. By itself, it goes on the
    holder's primary IP configuration."""
    public_ips: MachineMatch | None = None
    """Use this instead of `ip` and `publicIp` to share out a set of public IPs. Each candidate gets one,
    until none is left."""
    ips: Many[Annotated[Text, AfterValidator(_ip)]] = ()
    """Use this instead of `ip` to share out several private addresses of `subnet`. Each candidate gets one,
    until none is left."""
    group: _Name | None = None
    """Addresses of one group go to one VM together, or stay where they are. Tags and commands take the
    group's name too."""
    failover: Literal["deleted", "stopped"] = "deleted"
    """When the address moves on. With `deleted`, it stays while its VM exists and is a candidate. With
    `stopped`, it also moves to a running VM when its own is stopped, deallocated or evicted."""
    displace: bool = False
    """Whether to take a VM's own public IP off it to make room. That public IP is not deleted."""
    park_in: Annotated[Text, AfterValidator(shaped(names.GROUP_NAME, "a resource group's name"))] | None = (
        None
    )
    """While no VM holds `ip`, Moorings keeps it on a spare NIC so that nothing else can take it. This is the
    resource group of that NIC. Default: the subnet's group."""
    retired: bool = False
    """Set this to take the address off its VM and end its alerts, before you delete the rule. A private
    address is then free for anything to take."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.public_ips and (self.ip or self.public_ip):
            raise ValueError("has publicIps, so it cannot have ip or publicIp too")
        if self.ips and (self.ip or self.public_ip or self.public_ips):
            raise ValueError("has ips, so it cannot have ip, publicIp or publicIps too")
        if not (self.ip or self.public_ip or self.is_set):
            raise ValueError("needs ip, ips, publicIp or publicIps")
        if bool(self.ip or self.ips) != bool(self.subnet):
            raise ValueError("needs both ip and subnet, or neither")
        if self.group and self.is_set:
            raise ValueError("is shared out among VMs, so it cannot be in a group")
        if self.park_in and not self.subnet:
            raise ValueError("has parkIn, but only a private ip is parked")
        if self.public_ips and self.public_ips.needs_node:
            raise ValueError("publicIps picks public IPs, which have no node; put node keys under match")
        return self

    @property
    def is_set(self) -> bool:
        return bool(self.public_ips or self.ips)

    @property
    def noun(self) -> str:
        return "public IPs" if self.public_ips else "addresses"

    @property
    def needs_node(self) -> bool:
        return bool(self.match and self.match.needs_node and not self.retired)

    @cached_property
    def selector(self) -> str:
        """Changes when the configuration picks its candidates in another way."""
        return marks.digest(self.match.model_dump_json(exclude_defaults=True) if self.match else self.name)

    def picks(self, machine: Selectable) -> bool:
        """For a rule that needs no node."""
        return self.match.holds(machine) if self.match else self.is_asked_for_by(machine)

    def is_asked_for_by(self, machine: Selectable) -> bool:
        return not addresses_asked_by(machine).isdisjoint((self.name, self.group))


def addresses_asked_by(machine: Selectable) -> set[str]:
    """The names of addresses, or of their groups, that its tag lists."""
    return {each.strip() for each in machine.tags.get(marks.ASK_ADDRESS, "").lower().split(",")} - {""}


def _spelt_out(globs: Globs | None) -> tuple[str, ...]:
    """The names, if none of them has a wildcard."""
    listed = (globs,) if isinstance(globs, str) else globs or ()
    return () if set("".join(listed)) & set("*?[") else listed


class AddressesSettings(Settings):
    addresses: Many[AddressRule] = ()
    """Private and public IPs that follow their machines, with no restart."""

    @model_validator(mode="after")
    def _each_address_once(self) -> Self:
        given = Counter(
            [
                *(f"the name {rule.name}" for rule in self.addresses),
                *(f"the name {group}" for group in {rule.group for rule in self.addresses} if group),
                *(f"{each.ip} in {each.subnet.key}" for each in self.spelt_out if each.subnet),
                *(each.public_ip.key for each in self.spelt_out if each.public_ip),
            ]
        )
        if twice := [what for what, count in given.items() if count > 1]:
            raise ValueError(f"addresses has {twice[0]} twice")
        return self

    @model_validator(mode="after")
    def _groups_agree(self) -> Self:
        for group in dict.fromkeys(rule.group for rule in self.addresses):
            if any(
                (a.match, a.failover) != (b.match, b.failover) for a, b in pairwise(self.group_called(group))
            ):
                raise ValueError(f"the addresses of the group {group} need the same match and failover")
        return self

    def partners_of(self, rule: AddressRule) -> list[Address]:
        """The other addresses of its group."""
        group = () if rule.retired else self.group_called(rule.group)
        return [self.single_addresses[each.name] for each in group if each is not rule]

    def rules_called(self, name: str) -> list[AddressRule]:
        """The address of that name, or those of the group."""
        name = name.strip().lower()
        return [rule for rule in self.addresses if rule.name == name] or self.group_called(name)

    def group_called(self, name: str | None) -> list[AddressRule]:
        return [each for each in self.addresses if name and each.group == name and not each.retired]

    def _address_of(self, rule: AddressRule, ip: str | None) -> Address:
        public_ip = names.PUBLIC_IP.id_of(rule.public_ip, self.subscription) if rule.public_ip else None
        if not (ip and rule.subnet):
            assert public_ip, "a rule that is no set has ip or publicIp"
            return Address.of_public_ip(rule.name, public_ip)
        subnet = names.SUBNET.id_of(rule.subnet, self.subscription)
        name = configuration_name(rule.name, self.installation, subnet, ip)
        parking = ResourceId.of(subnet.subscription, rule.park_in or subnet.group, ids.NIC, name)
        return Address(
            name=rule.name, subject=parking, ip=ip, subnet=subnet, public_ip=public_ip, in_a_set=rule.is_set
        )

    @cached_property
    def spelt_out(self) -> list[Address]:
        """All but the members of `publicIps`, which only a listing shows."""
        rules = (rule for rule in self.addresses if not rule.public_ips)
        return [self._address_of(rule, ip) for rule in rules for ip in rule.ips or [rule.ip]]

    @cached_property
    def by_subject(self) -> dict[ResourceId, Address]:
        return {each.subject: each for each in self.spelt_out}

    @cached_property
    def single_addresses(self) -> dict[str, Address]:
        """By name: all but the sets."""
        return {each.name: each for each in self.spelt_out if not each.in_a_set}

    @cached_property
    def rules_by_name(self) -> dict[str, AddressRule]:
        return {rule.name: rule for rule in self.addresses}

    @cached_property
    def named_public_ips(self) -> set[ResourceId | None]:
        return {each.public_ip for each in self.spelt_out}

    def set_of(self, public_ip: Selectable) -> AddressRule | None:
        """The set that a public IP belongs to.

        None if an address names it directly. If several sets select it, the first one has it.
        """
        if public_ip.tags.ignored or public_ip.id in self.named_public_ips:
            return None
        picking = (rule for rule in self.addresses if rule.public_ips and rule.public_ips.holds(public_ip))
        return next((rule for rule in picking if public_ip.id.within(self.public_ip_scopes(rule))), None)

    @cached_property
    def scopes_of_sets(self) -> list[ResourceId]:
        return [scope for rule in self.addresses for scope in self.public_ip_scopes(rule)]

    def public_ip_scopes(self, rule: AddressRule) -> tuple[ResourceId, ...]:
        """Where a set's public IPs are listed: in the groups that it spells out, or else in the scope."""
        chosen = rule.public_ips
        if not chosen:
            return ()
        subscriptions = _spelt_out(chosen.subscription) or (self.subscription,)
        groups = _spelt_out(chosen.resource_group)
        return (
            ids.outermost(ResourceId.of(each, group) for each in subscriptions for group in groups)
            or self.scopes
        )
