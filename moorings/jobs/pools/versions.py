"""Whether a pool holds IPv4 or IPv6 addresses. Azure allows one kind, that of the frontend that it serves."""

from dataclasses import dataclass

from moorings.azure.models.network import IpConfiguration, Nic


@dataclass(frozen=True, kw_only=True)
class PoolVersion:
    """The pool's IP version according to the configuration, the frontend and the members.

    Each is empty if unknown.
    """

    configured: str = ""
    of_frontend: str = ""
    frontend_unread: bool = False
    """A rule uses the pool, so it may carry traffic, and its frontend's version could not be read."""
    of_members: str = ""
    own_member: Nic | None = None
    """The NIC that `of_members` was read from, if this installation put it in the pool."""

    @property
    def stated(self) -> str:
        return self.of_frontend or self.configured

    @property
    def chosen(self) -> str:
        return self.stated or self.of_members or "IPv4"

    @property
    def is_contradicted(self) -> bool:
        return self.configured not in ("", self.stated)

    @property
    def members_differ(self) -> bool:
        return self.of_members not in ("", self.chosen)


def configuration_for(nic: Nic, version: str) -> IpConfiguration | None:
    """The NIC's IP configuration of that version. The primary one is always IPv4, and at most one is IPv6."""
    return next((each for each in (nic.main, *nic.configurations) if each.version == version), None)


def is_dual_stack(nic: Nic) -> bool:
    return any(each.version == "IPv6" for each in nic.configurations)
