"""Checks the Kubernetes cluster, and how much the `cluster` role is worth on it."""

import os
from collections.abc import Iterator

from moorings.azure.models.base import properties
from moorings.core.errors import Trouble
from moorings.hosts.oneshot import Moorings
from moorings.install.doctor.check import Check, ok, problem, warning
from moorings.install.doctor.examination import Examination, NotReadable


def check_cluster(exam: Examination, moorings: Moorings) -> Iterator[Check]:
    if aks := exam.config.cluster:
        try:
            found = exam.read(aks)
        except NotReadable:
            yield warning(f"You may not read {aks.short}, so its sign-in is not checked.")
        else:
            if found is None:
                return  # The check of the rights has said so.
            if not properties(found).get("aadProfile"):
                # No command to paste: turning it on cannot be undone, and needs a group of administrators.
                yield warning(
                    f"The cluster {aks.short} does not use Entra ID, so the cluster role gives Moorings the "
                    "credential of the cluster's administrator. Turn Entra ID on, and give Moorings a role "
                    "binding of its own: see docs/security.md."
                )
    if exam.config.follows_nodes:
        yield _check_nodes(exam, moorings)


def _check_nodes(exam: Examination, moorings: Moorings) -> Check:
    is_named = exam.config.cluster or os.getenv("KUBECONFIG") or os.getenv("KUBERNETES_SERVICE_HOST")
    if not is_named and exam.principal and not exam.has_app:
        return warning(
            "No cluster is named here, so the nodes are not checked. A pod uses its own service account."
        )
    nodes = moorings.engine.runtime.view().nodes()
    if isinstance(nodes, Trouble):
        return problem(str(nodes))
    return ok("The cluster's nodes can be listed from here.")
