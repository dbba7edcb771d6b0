"""`moorings pause` and `moorings resume`, as they are typed."""

import pytest

from moorings.config import load_config
from moorings.install.event_filters import filters_for
from tests.harness import ROOT, FunctionsHost

TAGS = "tags: {rules: [{match: {}, set: {team: a}}]}\n"


def test_pause_shows_everywhere_and_ends(live, run):
    live.config_file.write_text(TAGS)
    vm = live.vm("web-1")
    assert run("pause", "--job", "Tags", "--for", "2h", "--why", "[red]生产 is down").status == 0
    for command in ("plan", "status", "sync"):
        ran = run(command)
        assert (ran.status, "[red]生产 is down" in ran.stdout) == (0, True)
        assert "After the pause: Tag prod/web-1 with team=a." in ran.stdout
    assert (run("plan", "--check").status, live.writes()) == (3, [])
    assert "The job tags has been paused" in run("resume", "--job", "pools").stdout
    assert [each["step"] for each in run("resume", "--json").json] == ["resume"]
    assert run("resume").stdout == "Nothing is paused.\n"
    assert (run("sync").status, live.tags(vm)) == (0, {"team": "a"})
    assert [each["step"] for each in run("history", "--json").json] == ["pause", "resume", "tag"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--job", "pool"], "pools"),
        (["--job", ""], "No job is called"),
        (["--for", "soon"], "not a duration"),
        (["--for", "0s"], "between 1s and 365d"),
        (["--for", "9999999d"], "365d"),
        (["--why", "x" * 501], "500 characters"),
        (["--journal-dir", "nowhere"], "not a folder"),
    ],
)
def test_mistake_pauses_nothing(live, run, words, complaint):
    live.config_file.write_text(TAGS)
    ran = run("pause", *words)
    assert (ran.status, complaint in ran.stderr, run("plan", "--json").json) == (2, True, []), ran.stderr


def test_local_journal_is_spoken_of_only_if_an_app_is_deployed(live, run):
    live.config_file.write_text(f"{TAGS}nics:")
    live.nic("db", tags={"moorings-stable": "true"})
    assert run("nic", "claim", "prod/db", "--vm", "db-2").stderr == ""
    subscription = live.cloud.subscription
    topic = live.id_of("EventGrid/systemTopics", "events")
    source = {"source": f"/subscriptions/{subscription}", "topicType": "Microsoft.Resources.Subscriptions"}
    live.operator.request("PUT", topic, {"location": "global", "properties": source})
    hook = {"endpointType": "WebHook", "properties": {"endpointUrl": "https://app.example/hook"}}
    for name in filters_for(load_config(live.config_file), subscription):
        live.operator.request(
            "PUT", f"{topic}/eventSubscriptions/{name}", {"properties": {"destination": hook}}
        )
    assert "the deployed app does not see" in run("nic", "claim", "prod/db", "--vm", "db-2").stderr
    ran = run("pause")
    assert (ran.status, "Set `state`" in ran.stderr, run("plan", "--json").json) == (2, True, [])


@pytest.mark.xdist_group("azurite")
def test_pause_reaches_the_app(live, azurite):
    live.config_file.write_text(f"{TAGS}state: devstoreaccount1")
    vm, storage = live.vm("web-1"), {"AzureWebJobsStorage": azurite.connection_string}
    with FunctionsHost(ROOT, live.server.env | {"MOORINGS_CONFIG": str(live.config_file)}, azurite) as host:
        for command, timer, tags in (("pause", "sweep", {}), ("resume", "check_outages", {"team": "a"})):
            assert live.run(command, **storage).returncode == 0
            host.fire(timer)
            host.drain(hurry=True)
            assert live.tags(vm) == tags


@pytest.mark.xdist_group("azurite")
def test_with_state_a_journal_dir_is_ignored_as_the_service_ignores_it(live, run, azurite, monkeypatch):
    monkeypatch.setenv("AzureWebJobsStorage", azurite.connection_string)
    live.config_file.write_text(f"{TAGS}state: devstoreaccount1")
    (live.folder / "volume").mkdir()
    assert run("pause", "--journal-dir", "volume").status == 0
    assert [each["code"] for each in run("plan", "--json").json] == ["paused"]
    assert list((live.folder / "volume").iterdir()) == []
