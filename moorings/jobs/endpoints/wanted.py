"""The entries that a source should have in one place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from moorings.engine.plan import Note, Refusal, Verdict
from moorings.jobs.endpoints import private_link, templates
from moorings.jobs.endpoints.destinations import Destination, Use
from moorings.jobs.endpoints.entries import Share
from moorings.jobs.endpoints.sources.base import Source
from moorings.jobs.endpoints.targets.base import Content, SourceIp


@dataclass(frozen=True)
class WantedEntry:
    name: str
    content: Content
    use: Use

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


def wanted_in(destination: Destination, source: Source | None) -> WantedEntries:
    if source is None:
        return WantedEntries()
    return WantedEntries(certain=False) if source.tags.ignored else by_the_rules(destination, source)


def by_the_rules(destination: Destination, source: Source) -> WantedEntries:
    """What the rules give the source, even if it is ignored."""
    wanted = WantedEntries(certain=not any(use.rule in source.undecided for use in destination.uses))
    for use in destination.uses:
        addresses = source.addresses.get(use.rule)
        whole = use.content(addresses) if addresses else None
        if whole and (not use.via_zone_group or destination.zone in source.zones):
            _add(wanted, destination, use, source, whole)
    return wanted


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
        entry = f"{target.entry} {name} in {target.label}"
        if rule := target.problem_with(name):
            message = (
                f"{source.name} cannot be {target.entry} {name!r} in {target.label}, which takes {rule}."
            )
            wanted.verdicts.append(Refusal("name-invalid", f"{message} Change the template."))
        elif content is None:
            continue
        elif wanted.entries.setdefault(key, WantedEntry(name, content, use)).content != content:
            message = f"Two rules give {source.name} different contents for {entry}. The first is used"
            wanted.verdicts.append(Refusal("name-shared", f"{message}; change the other's template."))
        elif target.clients_pick_one and len(addresses) > 1:
            wanted.verdicts += _mixed(entry, [each for each in addresses if use.content([each])])


def _mixed(entry: str, addresses: Sequence[SourceIp]) -> list[Note]:
    serving = [each for each in addresses if each.fqdns]
    if len(serving) < 2 or set.intersection(*(set(each.fqdns) for each in serving)):
        return []
    which = "; ".join(f"{each.ip} serves {min(each.fqdns)}" for each in serving)
    message = (
        f"The {entry} mixes IPs that serve different names ({which}), so a client may reach the wrong one. "
        "Use {fqdn} or {member} in the template."
    )
    return [Note("record-mixes-members", message)]


def _names(destination: Destination, use: Use, source: Source) -> Iterator[tuple[str, SourceIp]]:
    addresses, zone = source.addresses[use.rule], destination.zone.name if destination.zone else ""
    is_azures, template = private_link.is_azures(zone), use.template
    if use.template_is_default and is_azures and any(each.fqdns for each in addresses):
        template = "{fqdn}"
    is_newer_zone = zone.lower().startswith("privatelink.") and template == "{fqdn}"
    by_fqdn = templates.fields_of(template) & templates.FROM_FQDN
    for address in addresses:
        for fqdn in (sorted(address.fqdns) if by_fqdn else None) or [""]:
            record = private_link.record_in(zone, fqdn)
            if is_azures:
                belongs_elsewhere = not record and bool(fqdn or use.via_hub)
            else:
                belongs_elsewhere = is_newer_zone and not record and bool(private_link.record_for(fqdn))
            if not belongs_elsewhere:
                yield templates.fill(template, partial(_value, source, address, fqdn, record)), address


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
