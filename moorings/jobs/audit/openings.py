"""Turns the rules that NSGs lack into commands that can all be run, in any order."""

import itertools
from collections.abc import Mapping, Sequence

from moorings.core import az, marks
from moorings.core.ids import ResourceId
from moorings.jobs.audit.faults import Opening
from moorings.jobs.audit.models import Rule
from moorings.jobs.audit.ranges import port_texts

_FIRST_PRIORITY, _LAST_PRIORITY = 100, 4096


def _side(side: str, names: Sequence[str]) -> dict[str, Sequence[str]]:
    are_groups = names[0].startswith("/")
    return {f"{side}_asgs" if are_groups else f"{side}_address_prefixes": names}


def _allow_command(opening: Opening, local: Sequence[str], priority: int) -> str:
    inbound, peers, ports = opening.inbound, opening.peers, port_texts(opening.ports)
    # Named by what it allows, so that it replaces no other rule.
    digest = marks.digest(*ports, *peers, *local, length=6)
    return az.command(
        "network nsg rule create",
        opening.nsg,
        nsg_name=opening.nsg.name,
        name=f"allow-{'in' if inbound else 'out'}-{opening.protocol}-{ports[0]}-{digest}",
        priority=str(priority),
        direction="Inbound" if inbound else "Outbound",
        access="Allow",
        protocol=opening.protocol.capitalize(),
        **_side("source", peers if inbound else local),
        **_side("destination", local if inbound else peers),
        destination_port_ranges=ports,
    )


def _free_priorities(openings: list[Opening], rules: list[Rule]) -> list[int] | None:
    """A free priority for each opening, as close as possible before the rule that blocks it.

    None if one has no room.
    """
    taken, chosen = {rule.priority for rule in rules}, []
    for opening in openings:
        room = range(min(opening.before - 1, _LAST_PRIORITY), _FIRST_PRIORITY - 1, -1)
        if (priority := next((each for each in room if each not in taken), None)) is None:
            return None
        taken.add(priority)
        chosen.append(priority)
    return chosen


def _make_room(nsg: ResourceId, rules: list[Rule], count: int) -> list[str]:
    """Commands that renumber rules to free the first `count` priorities.

    The last rule moves first, which keeps their order.
    """
    moves = [
        az.command("network nsg rule update", nsg, nsg_name=nsg.name, name=rule.name, priority=str(lowest))
        for lowest, rule in enumerate(rules, _FIRST_PRIORITY + count)
        if rule.priority < lowest
    ]
    return moves[::-1]


def commands_for(wanted: Mapping[Opening, Sequence[str]]) -> dict[Opening, str]:
    """The command for each opening. `wanted` has the prefixes or groups that name the local machines."""
    lists: dict[tuple[ResourceId, bool], list[Opening]] = {}
    for opening in sorted(wanted, key=lambda each: each.before):
        lists.setdefault((opening.nsg, opening.inbound), []).append(opening)
    commands = {}
    for (nsg, inbound), openings in lists.items():
        rules = [rule for rule in openings[0].existing if rule.inbound == inbound]
        free = _free_priorities(openings, rules)
        moves = [] if free else _make_room(nsg, rules, len(openings))
        for opening, priority in zip(openings, free or itertools.count(_FIRST_PRIORITY), strict=False):
            commands[opening] = az.chain(*moves, _allow_command(opening, wanted[opening], priority))
    return commands
