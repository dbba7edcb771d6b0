"""The entries that a source should have in one place."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from moorings.engine.declarations import order_of
from moorings.engine.plan import Refusal, Verdict
from moorings.jobs.endpoints import private_link, record_names, templates
from moorings.jobs.endpoints.destinations import Destination, Use
from moorings.jobs.endpoints.entries import Share
from moorings.jobs.endpoints.owner import kind_of
from moorings.jobs.endpoints.sources.base import Source
from moorings.jobs.endpoints.sources.endpoints import not_approved
from moorings.jobs.endpoints.targets.base import Content, Published, SourceIp
from moorings.machines.readiness import Unready

_LAST = 10**12 - 1


@dataclass(frozen=True)
class WantedEntry:
    name: str
    content: Content
    use: Use
    addresses: Sequence[SourceIp]
    unready: Unready | None = None
    """Only ever set for a shared name."""

    @property
    def share(self) -> Share:
        return Share(self.use.template, self.content.ips)


@dataclass
class WantedEntries:
    entries: dict[str, WantedEntry] = field(default_factory=dict)
    """By the target's key."""
    verdicts: list[Verdict] = field(default_factory=list)
    certain: bool = True
    """False if a rule cannot be evaluated now, or the source is ignored. Nothing may be withdrawn then."""
    refused: set[str] = field(default_factory=set)
    """The keys that the rules give the source, and that it may not be published under."""
    mixed: dict[str, WantedEntry] = field(default_factory=dict)
    """Those of them that would mix IPs which serve different names."""

    def keeping(self, own: Mapping[str, Published]) -> "WantedEntries":
        """Adds each mixed record that the source has already, because clients use it.

        Such a record gains no IP, and loses any that the source no longer has.
        """
        kept = {}
        for key in self.mixed.keys() & own.keys():
            wanted, ips = self.mixed[key], own[key].ips.split(",")
            if content := wanted.use.content([each for each in wanted.addresses if each.ip in ips]):
                kept[key] = replace(wanted, content=content)
        return replace(self, entries=kept | self.entries) if kept else self


def rank_of(source: Source, share: Share) -> str:
    """The lowest gets a name that several want: an approved endpoint, or the oldest machine of that name."""
    if not source.is_approved:
        return order_of(_LAST)
    is_own_name = kind_of(source.id) == "machine" and share.is_own_name
    return order_of(source.created or _LAST - 1) if is_own_name else order_of()


def wanted_in(destination: Destination, source: Source | None) -> WantedEntries:
    if source is None:
        return WantedEntries()
    return WantedEntries(certain=False) if source.tags.ignored else by_the_rules(destination, source)


def by_the_rules(destination: Destination, source: Source) -> WantedEntries:
    """What the rules give the source, even if it is ignored."""
    undecided = (use for use in destination.uses if use.rule in source.undecided)
    wanted = WantedEntries(certain=all(_lacks_approval(source, use) for use in undecided))
    for use in destination.uses:
        addresses = source.addresses.get(use.rule)
        whole = use.content(addresses) if addresses else None
        if whole and (not use.via_zone_group or destination.zone in source.zones):
            _add(wanted, destination, use, source, whole)
    return wanted


def _lacks_approval(source: Source, use: Use) -> bool:
    return use.needs_approval and not source.is_approved


def _add(wanted: WantedEntries, destination: Destination, use: Use, source: Source, whole: Content) -> None:
    """`whole` is the content of an entry that has all of the source's addresses."""
    target = destination.target
    named: dict[str, tuple[str, list[SourceIp]]] = {}
    try:
        for name, address in _names(destination, use, source):
            addresses = named.setdefault(target.key(name), (name, []))[1]
            addresses += [address] if address not in addresses else []
    except LookupError as error:
        message = (
            f"{source.name} is not published to {target.label}: {use.template!r} needs {{{error.args[0]}}}, "
            "which it lacks. Change the template, or narrow the match."
        )
        wanted.verdicts.append(Refusal("template-unfilled", message))
        return
    for key, (name, addresses) in named.items():
        content = whole if tuple(addresses) == source.addresses[use.rule] else use.content(addresses)
        if rule := target.problem_with(name):
            message = (
                f"{source.name} cannot be {target.entry} {name!r} in {target.label}, which takes {rule}."
            )
            wanted.verdicts.append(Refusal("name-invalid", f"{message} Change the template."))
        elif content:
            why = None if templates.is_own_name(use.template) else source.unready.get(use.rule)
            _admit(wanted, destination, source, key, WantedEntry(name, content, use, addresses, why))


def _admit(
    wanted: WantedEntries, destination: Destination, source: Source, key: str, new: WantedEntry
) -> None:
    target, first = destination.target, wanted.entries.get(key)
    if objection := _objection(destination, source, key, new):
        wanted.verdicts.append(objection)
        wanted.refused.add(key)
    elif len(new.addresses) > 1 and (refusal := _mixing(destination, source, new)):
        wanted.verdicts.append(refusal)
        wanted.refused.add(key)
        wanted.mixed.setdefault(key, new)
    elif first and first.content != new.content:
        message = (
            f"Two rules give {source.name} different contents for {target.entry} {new.name} in "
            f"{target.label}. The first is used; change the other's template."
        )
        wanted.verdicts.append(Refusal("name-shared", message))
    # A machine that happens to be called as a shared name that it belongs in does not keep the others out.
    elif not first or (first.share.is_own_name and not new.share.is_own_name):
        wanted.entries[key] = new


def _objection(destination: Destination, source: Source, key: str, new: WantedEntry) -> Verdict | None:
    target, zone = destination.target, destination.zone
    if _lacks_approval(source, new.use):
        return not_approved(source.name, source.connection, target.label)
    if zone:
        return record_names.objection(source.name, key, new.use.template, new.addresses, zone.name, target)
    return None


def _mixing(destination: Destination, source: Source, new: WantedEntry) -> Refusal | None:
    target, zone = destination.target, destination.zone
    # Under `{fqdn}`, two FQDNs have one record only if Azure gives them one.
    if not target.clients_pick_one or new.use.template == "{fqdn}":
        return None
    serving = [each for each in new.addresses if each.fqdns and new.use.content([each])]
    if len(serving) < 2 or set.intersection(*(set(each.fqdns) for each in serving)):
        return None
    which = "; ".join(f"{each.ip} serves {min(each.fqdns)}" for each in serving)
    members_differ = len({each.member.lower() for each in serving} - {""}) == len(serving)
    by_member = members_differ and not (zone and private_link.answers_for_azure(zone.name))
    template = "{name}-{member}" if by_member else "{fqdn}"
    return Refusal(
        "record-mixes-members",
        f"The {target.entry} {new.name} in {target.label} would mix IPs of {source.name} that serve "
        f"different names ({which}), so a client could reach the wrong one. If the record exists, it stays "
        f'and gains no IP. Use record: "{template}", which gives each its own.',
        facts={"template": template},
    )


def _names(destination: Destination, use: Use, source: Source) -> Iterator[tuple[str, SourceIp]]:
    zone, template = destination.zone.name if destination.zone else "", use.template
    by_fqdn = bool(templates.fields_of(template) & templates.FROM_FQDN)
    hub = destination.zone.group_id if destination.zone and use.via_hub else None
    in_its_hub = [each.name.lower() for each in source.hub_zones if each.group_id == hub]
    for address in source.addresses[use.rule]:
        for fqdn in (sorted(address.fqdns) if by_fqdn else None) or [""]:
            record = private_link.record_in(zone, fqdn) if fqdn else None
            if record and use.via_hub and private_link.zone_for(fqdn, in_its_hub) != zone.lower():
                continue
            if record or not (by_fqdn and _is_only_for_its_fqdns(zone, template, fqdn)):
                yield templates.fill(template, partial(_value, source, address, fqdn, record)), address


def _is_only_for_its_fqdns(zone: str, template: str, other_fqdn: str) -> bool:
    """Whether an FQDN that does not belong in the zone is left out."""
    return private_link.answers_for_azure(zone) or (
        private_link.is_private_link(zone)
        and template == "{fqdn}"
        and bool(private_link.record_for(other_fqdn))
    )


def _value(source: Source, address: SourceIp, fqdn: str, record: str | None, field: str) -> str:
    known = {
        "name": source.name,
        "nameDashed": source.name.replace("_", "-").replace(".", "-"),
        # Azure spells one group in several cases.
        "resourceGroup": source.id.group.lower(),
        "member": address.member,
        "fqdn": record or fqdn,
        "fqdnDashed": fqdn.replace(".", "-"),
        "host": fqdn.partition(".")[0],
    }
    if not (value := known[field] if field in known else source.tags.get(field.removeprefix(templates.TAG))):
        raise LookupError(field)
    return value
