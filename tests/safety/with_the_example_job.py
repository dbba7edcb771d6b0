"""Run by test_adding_a_job.py, on a copy of the package that has the example job in its list."""

from moorings import ResourceId
from moorings.config.schema import json_schema
from moorings.install.doctor import examine
from moorings.install.event_filters import filters_for
from moorings.install.rights import Named, grants_for
from scripts.generate_docs import reference, roles_page
from tests.world import codes, reason

WEB = "backups: {match: {tags: {role: web}}}"


def test_schema_reference_roles_filters_and_doctor_know_it(world):
    moorings = world.configure(WEB)
    assert "backups" in json_schema()["properties"]
    assert "## backups" in reference() and "| `backups` |" in roles_page()
    assert {each.role.name for each in grants_for(moorings.config, Named())} == {"backups", "subscription"}
    assert "virtualMachines/write" in str(filters_for(moorings.config, world.cloud.subscription))
    assert "the backups role" in " ".join(check.message for check in examine(moorings))


def test_events_wake_it(world):
    world.configure(WEB)
    vm = world.vm("web-1", {"role": "web"})
    world.deliver()
    assert world.tags(vm)["backup"] == "daily"
    world.operator.tag(vm, {"role": "db"})
    world.deliver()
    assert world.tags(vm) == {"role": "db"}


def test_it_cannot_change_what_a_person_or_another_installation_made(world):
    world.vm("changed", {"role": "web", "backup": "weekly"})
    world.vm("removed", {"backup": "weekly", "moorings-backup": "blue"})
    assert [each.code for each in world.configure(WEB).sync() if each.troubled] == ["not-owned"] * 2
    assert not world.writes()


def test_it_cannot_remove_in_bulk(world):
    vms = [world.vm(f"web-{n}", {"role": "web"}) for n in range(6)]
    world.configure(WEB).sync()
    world.configure(WEB.replace("web", "Web"))
    assert "6 of the 6" in reason(world.deliver(), "mass-withdrawal")
    assert all("backup" in world.tags(vm) for vm in vms)


def test_it_cannot_touch_what_is_ignored(world):
    kept = [world.vm(f"web-{n}", {"role": "web"}) for n in range(6)]
    world.configure(WEB).sync()
    for vm in kept:
        world.operator.tag(vm, world.tags(vm) | {"role": "db", "moorings-ignore": "true"})
    new = world.vm("web-6", {"role": "web", "moorings-ignore": "true"})
    assert not any(each.troubled for each in [*world.deliver(), *world.sync()])
    assert all("backup" in world.tags(vm) for vm in kept) and "backup" not in world.tags(new)


def test_what_is_ignored_does_not_count_towards_a_bulk_removal(world):
    *ignored, last = (world.vm(f"web-{n}", {"role": "web"}) for n in range(6))
    world.configure(WEB).sync()
    for vm in ignored:
        world.operator.tag(vm, world.tags(vm) | {"role": "db", "moorings-ignore": "true"})
    world.operator.tag(last, world.tags(last) | {"role": "db"})
    world.sync()
    assert "backup" not in world.tags(last)


def test_it_cannot_fight(world):
    world.vm("web-1", {"role": "web"})
    world.cloud.modify_tag("hourly", "backup", "hourly", only_if_present=True)
    assert codes(world.configure(WEB).sync()) == {"contested"}
    assert len(world.writes()) == 4


def test_it_is_explained_by_its_plan_and_has_a_history(world):
    vm, moorings = ResourceId(world.vm("web-1", {"role": "web"})), world.configure(WEB)
    [backups] = [each for each in moorings.explain(vm).jobs if each.job == "backups"]
    assert [each.step for each in backups.outcomes] == ["set-schedule"]
    world.sync()
    assert moorings.why_left_alone(vm) is None, (
        "a job that says nothing must not pass for one that matches nothing"
    )
    assert [(line.job, line.status) for line in moorings.history()] == [("backups", "done")]
