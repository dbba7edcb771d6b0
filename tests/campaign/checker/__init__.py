"""The four invariants, judged from the sandbox's state and log alone. It imports nothing of the product."""

from tests.campaign.checker import addresses, ownership, power, settled
from tests.campaign.checker.evidence import Evidence, Violation

__all__ = ["Violation", "violations"]


def violations(cloud, setup):
    evidence = Evidence(cloud, setup)
    return [
        Violation(number, *found)
        for number, invariant in enumerate((addresses, power, ownership, settled), start=1)
        for found in invariant.check(evidence)
    ]
