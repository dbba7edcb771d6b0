"""The one meaning of "ready", for pools, shared names, addresses and `moorings wait`."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from moorings.azure.models.compute import Machine, Vm
from moorings.core import marks
from moorings.core.ids import ResourceId
from moorings.engine.declarations import Container
from moorings.engine.plan import Wait
from moorings.engine.view import View
from moorings.kubernetes.nodes import Node
from moorings.machines.asks import Ask, BadAsk, ask_of, disks_asked_by
from moorings.settings.shared import Settings

T = TypeVar("T")

_NODE_MAY_BE_NOT_READY_FOR = 300
"""As long as Kubernetes leaves pods on such a node."""
_WARMING_UP_FOR = 600
_MOST_READ_ON_SPEC = 5


@dataclass(frozen=True)
class Unready:
    why: str
    """Completes "web-1 is not ready: "."""
    is_in_doubt: bool = False
    """Whether it is too early to tell. The machine then neither joins nor leaves."""
    seconds: float | None = None
    """When to look again, if no event will say that this has changed."""

    def kept_out_of(self, machine: ResourceId, place: str) -> Wait:
        message = f"{machine.short} is kept out of {place} until it is ready: {self.why}."
        return Wait("not-ready", message, self.seconds)

    def stays_in(self, machine: ResourceId, place: str, container: Container) -> Wait:
        """Whoever joins the container next wakes it."""
        message = (
            f"{machine.short} stays in {place} although {self.why}, because no other machine there is ready."
        )
        return Wait("last-ready", message, self.seconds, claims=[container.successor_claim])


def unready(machine: Machine, config: Settings, view: View, node: Node | None = None) -> Unready | None:
    """None if the machine is ready. Give `node` only under a rule that selects by node."""
    if machine.deleting:
        return Unready("it is being deleted")
    if machine.tags.draining:
        return Unready("it is draining")
    if node and node.out_of_service:
        return Unready(f"its node {node.name} is out of service")
    if machine.state in ("Creating", "Failed"):
        return Unready(
            "it is being created" if machine.state == "Creating" else "its provisioning has failed"
        )
    if isinstance(machine, Vm) and (
        lacking := lacks_a_nic(machine, config, view) or lacks_a_disk(machine, config)
    ):
        return Unready(f"it waits for {lacking}")
    status = view.status_of(machine)
    if not (status and status.power):
        return Unready("Azure does not say whether it runs", is_in_doubt=True)
    if status.power != "running":
        return Unready(f"it is {'hibernated' if status.hibernated else status.power}")
    if status.health not in ("", "healthy"):
        is_new = view.now - (machine.created or 0) < _WARMING_UP_FOR
        return Unready(f"its health is {status.health}", seconds=10 if is_new else None)
    if node and node.not_ready_since and view.now - node.not_ready_since >= _NODE_MAY_BE_NOT_READY_FOR:
        return Unready(f"its node {node.name} has been NotReady for over five minutes")
    if machine.busy and marks.ASK_DISK in machine.tags and config.serves(marks.ASK_DISK):
        # A VM lists a disk from the moment that the request to attach it is accepted.
        return Unready("Azure may still be attaching its disk", is_in_doubt=True, seconds=10)
    return None


def lacks_a_nic(vm: Vm, config: Settings, view: View) -> str:
    """The first stable NIC that the VM asks for and does not have, in words, or ""."""
    ask = ask_of(vm) if config.serves(marks.ASK_NIC) and not vm.tags.ignored else None
    if isinstance(ask, Ask) and ask.set_name:
        has_one = any(ask.covers(nic) for nic in view.nics_of(vm).values())
        return "" if has_one else f"a NIC of the set {ask.set_name!r}"
    return _first_lacking(ask, vm.nics, "NIC")


def lacks_a_disk(vm: Vm, config: Settings) -> str:
    """The first data disk that the VM asks for and does not have, in words, or ""."""
    is_served = marks.ASK_DISK in vm.tags and config.serves(marks.ASK_DISK) and not vm.tags.ignored
    return _first_lacking(disks_asked_by(vm), vm.disks, "disk") if is_served else ""


def _first_lacking(ask: Ask | BadAsk | None, has: Collection[object], what: str) -> str:
    if isinstance(ask, BadAsk):
        return f"a {what}, but {ask.problem}"
    return next((f"{what} {each.short}" for each in (ask.named if ask else ()) if each not in has), "")


def another_is_ready(
    place: object, members: Iterable[T], own: Collection[T], is_ready: Callable[[T, View], bool], view: View
) -> bool:
    """Whether a pool or a shared name has a ready member besides a machine's `own`.

    A machine leaves only then. So two that fail at once cannot both leave: each is read before the other is.
    """
    if not view.direct:
        # Two are enough for every member's answer.
        ready = view.once(
            (Unready, place), lambda: list(islice((x for x in members if is_ready(x, view)), 2))
        )
        return any(each not in own for each in ready)
    others = (each for each in members if each not in own)
    return any(is_ready(each, view) for each in islice(others, _MOST_READ_ON_SPEC)) or any(
        is_ready(each, view.by_page()) and is_ready(each, view) for each in others
    )
