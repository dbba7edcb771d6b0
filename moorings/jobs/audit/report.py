"""Turns faults into outcomes. Resources that lack the same NSG rule share one fix."""

from collections.abc import Mapping, Sequence

from moorings.core.ids import ResourceId
from moorings.engine.plan import Verdict
from moorings.jobs.audit.faults import Fault, Opening
from moorings.jobs.audit.observed import FlowEnd
from moorings.jobs.audit.openings import commands_for
from moorings.jobs.audit.plan import FaultAtEnd
from moorings.jobs.audit.ranges import IPV4, IPV6, Spans, prefix_texts, union

_ADDRESSES_IN_A_FIX = 20
_GROUPS_IN_A_RULE = 10


def verdict_of(subject: ResourceId | None, fault: Fault, commands: Mapping[Opening, str]) -> Verdict:
    cause = "; ".join(filter(None, [fault.problem, fault.breaks]))
    explanation = f"{cause[0].upper()}{cause[1:]}. {fault.remedy}"
    facts = {
        "culprit": str(fault.culprit or ""),
        "rule": fault.rule,
        **dict(fault.facts),
        "breaks": fault.breaks,
        "fix": fault.fix if isinstance(fault.fix, str) else commands[fault.fix],
    }
    return fault.verdict(
        fault.code,
        f"{subject.short}: {explanation}" if subject else explanation,
        facts={key: value for key, value in facts.items() if value != ""},
    )


def _groups_of(users: list[tuple[Fault, FlowEnd]], ipv6: bool) -> list[str]:
    """Application security groups that together contain all of the machines.

    Empty if one rule cannot name such groups.
    """
    held = [frozenset() if fault.local else end.groups_for(ipv6) or frozenset() for fault, end in users]
    if not all(held) or len({end.site.vnet.id for _, end in users}) > 1:
        return []
    shared = frozenset.intersection(*held)
    chosen = {min(shared or groups) for groups in held}
    return [group.text for group in sorted(chosen)] if len(chosen) <= _GROUPS_IN_A_RULE else []


def _local_names(opening: Opening, users: list[tuple[Fault, FlowEnd]]) -> list[str]:
    """How the fix's rule names the machines that need it.

    It avoids dynamic IPs, which the next machine will not have.
    """
    ipv6 = ":" in opening.peers[0]

    def lasting(fault: Fault, end: FlowEnd) -> Spans:
        subnet = end.site.subnet
        if fault.local and fault.local not in (subnet.usable & IPV4, subnet.usable & IPV6):
            return fault.local
        return end.addresses if end.static and len(users) <= _ADDRESSES_IN_A_FIX else subnet.addresses

    covered = union({lasting(fault, end) for fault, end in users})
    return _groups_of(users, ipv6) or prefix_texts(covered & (IPV6 if ipv6 else IPV4))


def verdicts_of(found: Sequence[tuple[ResourceId, FaultAtEnd]]) -> list[tuple[ResourceId, Verdict]]:
    users: dict[Opening, list[tuple[Fault, FlowEnd]]] = {}
    for _, (fault, end) in found:
        if isinstance(fault.fix, Opening) and end:
            users.setdefault(fault.fix, []).append((fault, end))
    commands = commands_for({opening: _local_names(opening, each) for opening, each in users.items()})
    distinct = dict.fromkeys((subject, fault) for subject, (fault, _) in found)
    return [(subject, verdict_of(subject, fault, commands)) for subject, fault in distinct]
