"""Key Vault. Only metadata is read, so Moorings needs no right to any secret's value."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from socket import gaierror
from typing import TYPE_CHECKING, Any

from azure.core.exceptions import ResourceNotFoundError

from moorings.azure import rest
from moorings.azure.connection import ONCE, Connection
from moorings.azure.failures import translated
from moorings.azure.models.base import Json
from moorings.core import marks
from moorings.core.clock import Clock
from moorings.core.errors import Conflict, PolicyDenied, Rejected, Unanswered
from moorings.core.tag_values import filled
from moorings.jobs.endpoints.owner import Owner
from moorings.jobs.endpoints.targets.base import FORMS, Content, Format, Published, as_text

if TYPE_CHECKING:
    from azure.keyvault.secrets import SecretClient, SecretProperties

_DIGEST = "moorings-digest"
_SERIAL = "moorings-serial"
_WITHDRAWN = "withdrawn"
"""Replaces the digest when a secret is withdrawn. Only a disabled secret with this value is ever deleted or
recovered."""
_WITHDRAWN_KEPT_FOR = 7 * 86400
_CLOCK_SKEW = 300
"""Taken off a secret's expiry. Azure Policy measures validity by the vault's clock, which may be behind this
one."""


class VaultMissing(Unanswered):
    """The vault's name does not resolve. This is retried, because a failing DNS resolver looks the same."""

    outcome_code = "target-missing"


def _did_not_resolve(error: BaseException | None) -> bool:
    if error is None or isinstance(error, gaierror):
        return error is not None
    # azure-core keeps the transport's error in an attribute, and does not chain it.
    return _did_not_resolve(getattr(error, "inner_exception", None) or error.__cause__ or error.__context__)


def _moment(seconds: float | None) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


def _is_withdrawn(secret: "SecretProperties") -> bool:
    return not secret.enabled and (secret.tags or {}).get(_DIGEST) == _WITHDRAWN


def _tags(version: Published) -> dict[str, str]:
    return version.handle.get("tags") or {}


def _serial(version: Published) -> int:
    serial = _tags(version).get(_SERIAL, "")
    return int(serial) if serial.isdecimal() else 0


def _age_order(version: Published) -> tuple[float, bool, int]:
    """A sort key for versions, which Azure lists in no order and dates only to the second.

    In a tie, a version that Moorings did not write counts as the newer one.
    """
    return version.created or 0, version.owner is None, _serial(version)


def _rivals(versions: Sequence[Published]) -> list[Published]:
    """The versions that could be the current one.

    There are several if two workers raced: they write the same serial number, and their order is unknown.
    """
    last_second = [each for each in versions if each.created == versions[-1].created]
    serials = Counter(map(_serial, versions))
    return last_second if any(serials[_serial(each)] > 1 for each in last_second) else last_second[-1:]


def _published(item: Json) -> Published:
    """Reads a secret, or one version of it, from a listing's JSON.

    Building the SDK's models for 2,000 secrets would take a tenth of a sweep.
    """
    tags, attributes = item.get("tags") or {}, item["attributes"]
    is_withdrawn = not attributes.get("enabled") and tags.get(_DIGEST) == _WITHDRAWN
    return Published(
        name=item["id"].split("/")[4],
        owner=Owner.from_tags(tags),
        digest=tags.get(_DIGEST, ""),
        live=bool(attributes.get("enabled")),
        created=attributes.get("created"),
        expires=attributes.get("exp"),
        content_type=item.get("contentType"),
        discard_after=attributes["updated"] + _WITHDRAWN_KEPT_FOR if is_withdrawn else None,
        handle=item,
    )


class Vault:
    entry = "secret"
    capacity = 100
    guards_writes = False
    clients_pick_one = False

    def __init__(self, connection: Connection, vault: str, tags: Mapping[str, str], clock: Clock) -> None:
        self._tags = tags
        self._clock = clock
        self._connection = connection
        self._vault = vault
        self.label = f"vault {vault}"

    def key(self, name: str) -> str:
        return name.lower()

    def problem_with(self, name: str) -> str | None:
        return None if re.fullmatch(r"[A-Za-z0-9-]{1,127}", name) else "1 to 127 letters, digits and hyphens"

    def formats_like(self, entry: Published) -> list[Format]:
        lifetime = None
        if entry.expires and entry.created:
            # To the hour, because one time is by this clock and the other by the vault's.
            lifetime = 3600.0 * round((entry.expires + _CLOCK_SKEW - entry.created) / 3600)
        return [
            partial(as_text, form=form, lifetime=lifetime, content_type=content_type)
            for form in FORMS
            for content_type in (entry.content_type, None)
        ]

    @contextmanager
    def _secrets(self, doing: str) -> Iterator["SecretClient"]:
        try:
            with translated(f"{doing} in {self.label}"):
                yield self._connection.secrets(self._vault)
        except Unanswered as unanswered:
            if not _did_not_resolve(unanswered):
                raise
            raise VaultMissing(
                f"The {self.label} does not exist, or DNS is failing here: {self._vault}."
                f"{self._connection.cloud.vault_suffix} does not resolve. Create it, or correct its name."
            ) from unanswered

    def listing(self) -> Iterator[Published]:
        with self._secrets("Listing the secrets") as secrets:
            yield from map(_published, rest.listed(secrets.list_properties_of_secrets))

    def read(self, name: str) -> Published | None:
        """The newest version. Its handle is the list of all versions, oldest first."""
        versions = []
        with self._secrets(f"Reading secret {name}") as secrets, suppress(ResourceNotFoundError):
            listed = rest.listed(secrets.list_properties_of_secret_versions, name)
            versions = sorted(map(_published, listed), key=_age_order)
        if not versions:
            return None
        newest, rivals = replace(versions[-1], handle=versions), _rivals(versions)
        if newest.owner and len({(each.digest, each.live) for each in rivals}) > 1:
            # The rivals differ. Clearing the digest makes the planner publish or withdraw again, which
            # settles it.
            return replace(newest, digest="", live=any(each.live for each in rivals))
        return newest

    def publish(self, name: str, content: Content, owner: Owner, replacing: Published | None) -> None:
        serial = 1 + max(map(_serial, replacing.handle if replacing else ()), default=0)
        tags = {**filled(self._tags, name), **owner.to_tags(), _DIGEST: content.digest, _SERIAL: str(serial)}
        expires = self._clock.now() + content.lifetime - _CLOCK_SKEW if content.lifetime else None
        try:
            with self._secrets(f"Setting secret {name}") as secrets:
                secrets.set_secret(
                    name,
                    content.value,
                    tags=tags,
                    enabled=True,
                    content_type=content.content_type,
                    expires_on=_moment(expires),
                    **ONCE,
                )
        except Rejected as rejection:
            if rejection.code != "ObjectIsDeletedButRecoverable":
                raise
            if self._was_discarded(name, owner.installation):
                self._recover(name)
                raise Conflict(f"Secret {name} in {self.label} had to be recovered first") from rejection
            message = (
                f"Secret {name} in {self.label} was deleted, which blocks its name. Run `az keyvault "
                "secret recover`."
            )
            raise Rejected(message, rejection.code) from rejection

    def _was_discarded(self, name: str, installation: str) -> bool:
        # Under an access policy, asking for one deleted secret takes the right to read values.
        with self._secrets("Listing the deleted secrets") as secrets:
            return any(
                self.key(each.name or "") == self.key(name)
                and _is_withdrawn(each.properties)
                and (each.properties.tags or {}).get(marks.OWNED) == installation
                for each in secrets.list_deleted_secrets()
            )

    def _recover(self, name: str) -> None:
        with self._secrets(f"Recovering secret {name}") as secrets:
            secrets.begin_recover_deleted_secret(name, **ONCE)

    def withdraw(self, entry: Published) -> None:
        """Disables the secret's versions. Deleting the secret would block its name.

        The newest version goes last, so that after a crash the secret still looks live and is withdrawn
        again.
        """
        own = [version for version in entry.handle if marks.OWNED in _tags(version)]
        # Deleting a secret deletes all of its versions, so do not mark it for that if a person wrote one of
        # them.
        mark = {_DIGEST: _WITHDRAWN} if len(own) == len(entry.handle) else {}
        for version in (each for each in own if each.live):
            try:
                self._disable(version, mark)
            except PolicyDenied:
                # A policy that is newer than this version now applies to the update. Supply what such
                # policies require.
                content_type = version.content_type or "text/plain"
                self._disable(version, mark, expires_on=_moment(version.created), content_type=content_type)

    def _disable(self, version: Published, mark: dict[str, str], **changes: Any) -> None:
        number = version.handle["id"].split("/")[5]
        with self._secrets(f"Disabling secret {version.name}") as secrets:
            secrets.update_secret_properties(
                version.name, number, enabled=False, tags=_tags(version) | mark, **changes, **ONCE
            )

    def discard(self, entry: Published) -> None:
        """Soft-deletes, which takes it out of the listing that every sweep reads."""
        with self._secrets(f"Deleting secret {entry.name}") as secrets:
            # The poller's own `result` would wait for the deletion to end.
            deleted = secrets.begin_delete_secret(entry.name, **ONCE).polling_method().resource()
        if not _is_withdrawn(deleted.properties):
            # Someone set the secret after it was read, which a vault cannot guard against. Undo the delete.
            self._recover(entry.name)
