"""What an operator does to this job by hand: hand an address over on purpose."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from moorings.azure.models.compute import Vm
from moorings.core import ids, marks
from moorings.core.errors import ConfigError, Rejected
from moorings.core.ids import ResourceId
from moorings.core.spelling import suggestion
from moorings.engine.engine import Engine
from moorings.engine.lookup import machine_called
from moorings.engine.outcome import Outcome
from moorings.engine.pauses import refuse_during_a_pause
from moorings.engine.plan import Note, Verdict
from moorings.engine.view import View
from moorings.jobs.addresses import guards
from moorings.jobs.addresses.address import Address
from moorings.jobs.addresses.candidates import matches
from moorings.jobs.addresses.config import AddressesSettings, AddressRule
from moorings.jobs.addresses.entries import HandOver
from moorings.jobs.addresses.observe import Observer
from moorings.jobs.addresses.plan import plan_address
from moorings.jobs.addresses.steps import Open


def move(
    engine: Engine,
    config: AddressesSettings,
    sync: Callable[[Sequence[ResourceId]], object],
    name: str,
    to: str,
    source: str = "",
) -> bool:
    """Journals a hand-over, has `sync` carry it out, and says whether the VM `to` then holds the address.

    It stays with its new holder for the same reason as with any other: that VM is a candidate. With no
    `match`, the VM may be in any resource group, which then becomes the address's home.
    """
    runtime = engine.runtime
    view, rule = runtime.view(), _rule(config, name)
    observer = Observer(config, view)
    refuse_during_a_pause(runtime, "addresses")
    vm = _vm(to, config, view)
    _check_is_candidate(vm, rule, view)
    address = _address(rule, observer, _vm(source, config, view) if source else None)
    if view.entry(HandOver, address.subject.key):
        raise Rejected(
            f"The address {address} is being handed over now. Run `moorings sync`, then try again."
        )
    seen, group = observer.address(address, asked_for=vm.id), [address, *config.partners_of(rule)]

    def is_carried_out() -> bool:
        sync([each.subject for each in group])
        afterwards = replace(observer, view=runtime.view())
        return all(afterwards.with_holder(each).holder_id == vm.id for each in group)

    if seen.holder_id == vm.id and guards.is_ours(seen):
        return len(group) == 1 or is_carried_out()
    plan = plan_address(seen)
    step = next((each for each in plan if isinstance(each, Open) and each.hand_over.target), None)
    if step is None:
        reasons = " ".join(each.message for each in plan if isinstance(each, Verdict))
        raise Rejected(reasons or f"The holder of the address {address} is tagged {marks.IGNORE}.")
    for note in (each for each in plan if isinstance(each, Note)):
        runtime.report(Outcome.of("addresses", address.subject, note))
    opening = Outcome.of("addresses", address.subject, step)
    if runtime.dry_run:
        runtime.report(opening)
        return False
    runtime.journal.save(step.hand_over)
    runtime.report(replace(opening, status="started"))
    return is_carried_out()


def _rule(config: AddressesSettings, name: str) -> AddressRule:
    """A group moves by its first address."""
    if not config.addresses:
        raise ConfigError("The configuration has no addresses section.")
    if not (rules := config.rules_called(name)):
        known = [each for rule in config.addresses for each in (rule.name, rule.group) if each]
        raise ConfigError(f"No address is called {name!r}; {suggestion(name, dict.fromkeys(known))}")
    if rules[0].retired:
        raise ConfigError(f"The address {name} is retired.")
    return (config.group_called(rules[0].group) or rules)[0]


def _vm(text: str, config: AddressesSettings, view: View) -> Vm:
    if vm := view.fetch(Vm, machine_called(text, view.reads, config.scopes, ids.VM)):
        return vm
    raise ConfigError(f"The VM {text} does not exist.")


def _check_is_candidate(vm: Vm, rule: AddressRule, view: View) -> None:
    if vm.tags.ignored:
        raise Rejected(f"{vm.id.name} is tagged {marks.IGNORE}. Remove that tag first.")
    if (is_candidate := matches(rule, vm, view)) is None:
        raise Rejected(f"Whether {vm.id.name} is a candidate for {rule.name} is unknown. {view.nodes()}")
    if not is_candidate:
        remedy = (
            "Make it fit the address's `match`" if rule.match else f"Tag it {marks.ASK_ADDRESS}={rule.name}"
        )
        raise Rejected(
            f"{vm.id.name} is no candidate for {rule.name}, so it could not keep it. {remedy} first."
        )


def _address(rule: AddressRule, observer: Observer, source: Vm | None) -> Address:
    if rule.is_set and not source:
        raise ConfigError(f"{rule.name} is a set of addresses. Say whose is to move, with --from VM.")
    for address in observer.addresses_of(rule):
        if not source or observer.by_page().with_holder(address).holder_id == source.id:
            return address
    raise Rejected(f"{source.id.name if source else 'No VM'} holds no address of {rule.name}.")
