"""Compares an identity's rights with those that the configuration needs."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial

from moorings.azure import rest
from moorings.azure.models.network import Nic
from moorings.azure.reads import Reads
from moorings.core import az
from moorings.core.errors import Denied, Missing
from moorings.core.ids import ResourceId
from moorings.install.doctor.check import Check, ok, problem, warning
from moorings.install.doctor.examination import Examination
from moorings.install.rights import Grant, grants_for, look_up
from moorings.install.rights.held import Identity, defined_permissions


def check_rights(exam: Examination, identity: Identity) -> Iterator[Check]:
    named, who = look_up(exam.connection, exam.config), identity.object_id
    for thing in named.not_found:
        yield problem(
            f"The {thing} does not exist, or you have no role on it. Correct its name, or have someone "
            "who can see it run this, which prints the grant:",
            f"moorings doctor --principal {who}",
        )
    for vault in named.policy_vaults:
        yield warning(
            f"The vault {vault.name} uses access policies, which are not checked. This sets the one needed:",
            f"az keyvault set-policy --subscription {vault.subscription} --name {vault.name} "
            f"--object-id {who} --secret-permissions list set delete recover",
        )
    permissions, is_missing = cache(identity.permissions), cache(partial(_is_missing, exam))
    missing: set[ResourceId] = set()
    for grant in grants_for(exam.config, named, _network_groups(exam)):
        scope, role = grant.scope, f"the {grant.role.name} role on {grant.scope.short}"
        if scope.within(missing):
            continue
        absent = next(filter(is_missing, (scope.group_id, scope)), None) if scope.group else None
        try:
            lacking = "" if absent else ", ".join(grant.role.not_covered_by(permissions(scope)))
        except Missing:
            absent = scope
        if absent:
            missing.add(absent)
            yield problem(f"{absent} does not exist. Correct the configuration.")
        elif lacking:
            yield problem(f"{who} needs {role}: it lacks {lacking}.", *_commands(exam, grant, identity))
        else:
            yield ok(f"{who} has the rights of {role}.")


def _is_missing(exam: Examination, scope: ResourceId) -> bool:
    """True only if Azure answers 404. A deleted group answers 403 to an identity whose role was on it."""
    with suppress(Denied):
        return exam.read(scope) is None
    return False


def _network_groups(exam: Examination) -> list[ResourceId]:
    """The groups of whatever today's NICs refer to. Writing a NIC needs a right on each."""
    joined: list[ResourceId | None] = []
    configured = exam.config.named_resources
    for scope in exam.config.reach:
        # The missing right to list is reported with its role.
        with suppress(Denied):
            for nic in map(Nic.from_arm, Reads(exam.connection).listing(Nic.kind, scope)):
                for each in () if nic.service else nic.configurations:
                    joined += [nic.nsg, each.subnet, each.public_ip, *each.security_groups, *each.nat_rules]
                    joined += [each.gateway_frontend, *set(each.pools).difference(configured)]
    return sorted({each.group_id for each in joined if each})


def _commands(exam: Examination, grant: Grant, identity: Identity) -> Iterator[str]:
    installation = exam.config.installation
    definition_id, is_defined = grant.definition_id(installation), False
    with suppress(Denied):
        is_defined = not grant.role.not_covered_by(defined_permissions(exam.connection, definition_id))
    if not is_defined:
        # Not `az role definition create`, which would pick an ID that a later deployment collides with.
        body = json.dumps({"properties": grant.role.definition(grant.scope.top, installation)})
        yield az.command("rest", method="put", url=rest.path_of(ResourceId(definition_id)), body=body)
    name = grant.assignment_name(identity.object_id, installation)
    yield identity.command_to_assign(definition_id, scope=grant.scope.text, name=name)
