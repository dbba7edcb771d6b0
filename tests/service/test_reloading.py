"""A changed configuration is taken up, a broken one is not, and an open move survives either."""

import pytest

from moorings.core.errors import ConfigError
from moorings.hosts.service.config_file import ConfigFile
from tests.service.running import Gate, eventually
from tests.service.test_stopping import NICS, moving_vm
from tests.world import SUBSCRIPTION


def team(name):
    return f"tags: {{rules: [{{match: {{}}, set: {{team: {name}}}}}]}}\n"


def test_a_broken_file_is_said_once_and_the_last_good_one_stays(world, start, caplog):
    service = start(team("a"))
    service.configure("tagz: {}")
    eventually(lambda: service.metrics()["moorings_config_ok"] == 0)
    vm = world.vm("web-1")
    service.deliver()
    eventually(lambda: world.tags(vm) == {"team": "a"})
    assert service.is_ready()
    assert caplog.text.count("moorings.yaml, line 2") == 1

    service.file.unlink()
    eventually(lambda: "No such file" in caplog.text)
    service.configure(team("b"))
    eventually(lambda: world.tags(vm) == {"team": "b"})
    eventually(lambda: service.metrics()["moorings_config_ok"] == 1)


def test_a_config_map_s_swap_of_symlinks_is_seen(world, start):
    volume, vm = world.folder / "volume", world.vm("web-1")

    def publish(name):
        """As the kubelet does."""
        (volume / f"..{name}").mkdir(parents=True)
        (volume / f"..{name}/moorings.yaml").write_text(f"scope: [{SUBSCRIPTION}]\n{team(name)}")
        (volume / "..data_tmp").symlink_to(f"..{name}")
        (volume / "..data_tmp").replace(volume / "..data")

    publish("a")
    (volume / "moorings.yaml").symlink_to("..data/moorings.yaml")
    start(None, file=volume / "moorings.yaml", journal_dir=world.folder)
    eventually(lambda: world.tags(vm) == {"team": "a"})
    publish("b")
    eventually(lambda: world.tags(vm) == {"team": "b"})


def test_a_file_that_is_half_written_is_not_taken_up(tmp_path):
    path, half, taken = tmp_path / "moorings.yaml", f"scope: [{SUBSCRIPTION}]\n", []
    path.write_text(half + team("a"))
    file = ConfigFile(path)
    for text in (half, half + team("b"), half + team("b"), half + team("b")):
        path.write_text(text)
        file.check(taken.append)
    assert [bool(config.tags) for config in taken] == [True]


@pytest.mark.parametrize(
    ("config", "scope"),
    [
        ("", SUBSCRIPTION),
        (NICS, f"{SUBSCRIPTION}/resourceGroups/net"),
        (f"{NICS}\ndryRun: true", SUBSCRIPTION),
        (f"{NICS}\ninstallation: other", SUBSCRIPTION),
    ],
    ids=["job-turned-off", "scope-narrowed", "dry-run", "renamed"],
)
def test_an_open_move_is_finished_whatever_changes(world, start, caplog, config, scope):
    caplog.set_level("INFO", "moorings")
    service = start(NICS)
    vm, gate = moving_vm(world, service, "db-1/deallocate")
    service.configure(config, scope)
    eventually(lambda: "The changed configuration is" in caplog.text)
    gate.open()
    eventually(lambda: world.calls_on(vm)[-1:] == ["start"] and world.power(vm) == "running")
    service.wait_for("swept", times=2)
    eventually(service.is_ready)


def test_a_dry_run_can_be_turned_off_and_on(world, start):
    vm = world.vm("web-1")
    service = start(team("a") + "dryRun: true")
    assert world.writes() == [] and not (world.folder / ".moorings").exists()
    service.configure(team("a"))
    eventually(lambda: world.tags(vm) == {"team": "a"})
    service.wait_for("swept", times=2)
    service.configure(team("b") + "dryRun: true")
    service.wait_for("swept", times=3)
    assert [each.status for each in service.outcomes if each.job == "tags"] == ["planned", "done", "planned"]
    assert world.tags(vm) == {"team": "a"}


def test_waiting_work_for_what_has_left_the_scope_is_dropped(world, start):
    service, gate = start(team("a")), Gate(world, "/tags/")
    vms = [world.vm(f"web-{n}") for n in range(12)]
    service.deliver()
    eventually(lambda: gate.held == 8)
    service.configure(team("a"), scope=f"{SUBSCRIPTION}/resourceGroups/net")
    eventually(lambda: service.metrics()['moorings_queue_depth{queue="work"}'] == 5)
    gate.open()
    service.wait_for("swept", times=2)
    service.stop(), service.result()
    assert sum(bool(world.tags(vm)) for vm in vms) == 8


def test_a_journal_that_cannot_be_written_is_found_at_the_start(world, start):
    (world.folder / "taken").write_text("a file")
    with pytest.raises(ConfigError, match="--journal-dir"):
        start(NICS, journal_dir=world.folder / "taken")
