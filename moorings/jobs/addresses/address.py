"""One address: a private IP, a public IP, or a pair of them."""

from dataclasses import dataclass

from moorings.core import marks
from moorings.core.ids import ResourceId

_SIGNATURE_LENGTH = 8


def configuration_name(name: str, installation: str, subnet: ResourceId, ip: str) -> str:
    """The name of the address's secondary IP configuration, and of its parking NIC.

    It ends in a digest of the installation and the IP. So Moorings still recognises it if the journal is lost
    or the address is renamed, and a mistyped `ip` gets another name and never replaces the working one.
    """
    return f"{marks.OWN_ADDRESS_PREFIX}{name}-{_signature(installation, subnet, ip)}"


def is_named_for(configuration: str, installation: str, subnet: ResourceId | None, ip: str) -> bool:
    """Whether `configuration_name` gives that name for this IP, whatever the address was called."""
    name = configuration.lower()
    if not (subnet and name.startswith(marks.OWN_ADDRESS_PREFIX)):
        return False
    return name.endswith(f"-{_signature(installation, subnet, ip)}")


def _signature(installation: str, subnet: ResourceId, ip: str) -> str:
    return marks.digest(installation, subnet.key, ip, length=_SIGNATURE_LENGTH)


@dataclass(frozen=True, kw_only=True)
class Address:
    name: str
    subject: ResourceId
    """The ID under which the address is reconciled. For a private IP it is the parking NIC, which may not
    exist yet. Otherwise it is the public IP."""
    ip: str = ""
    subnet: ResourceId | None = None
    public_ip: ResourceId | None = None
    in_a_set: bool = False
    """Whether it is one of a rule's `ips`, of which a VM gets only one."""

    @classmethod
    def of_public_ip(cls, name: str, public_ip: ResourceId) -> "Address":
        return cls(name=name, subject=public_ip, public_ip=public_ip)

    @property
    def parking(self) -> ResourceId | None:
        return self.subject if self.ip else None

    @property
    def version(self) -> str:
        """The IP version of the private IP."""
        return "IPv6" if ":" in self.ip else "IPv4"

    @property
    def mark(self) -> str:
        """How the address is listed in a NIC's `moorings-addresses` tag."""
        return self.ip or self.subject.key

    @property
    def facts(self) -> dict[str, str]:
        return {"address": self.name}

    def named(self, configuration: str) -> bool:
        """Whether this is the name that this installation gives to the IP configuration for this IP."""
        return bool(self.ip) and configuration.lower().endswith(self.subject.key[-_SIGNATURE_LENGTH - 1 :])

    def is_a_sibling(self, configuration: str) -> bool:
        """Whether this is the name of the IP configuration for another address of its set."""
        is_namesake = (
            configuration.lower()[:-_SIGNATURE_LENGTH] == self.subject.name.lower()[:-_SIGNATURE_LENGTH]
        )
        return self.in_a_set and is_namesake and not self.named(configuration)

    def __str__(self) -> str:
        return f"{self.name} ({self.ip or self.subject.short})"
