"""`moorings deploy` and `--remove`: the real templates, applied by the sandbox."""

import json
import re
from dataclasses import replace
from threading import Event, Lock

import pytest

from moorings import ConfigError, Trouble
from moorings.core.errors import Denied
from moorings.install.deploy.removal import advice_on_the_group
from moorings.install.deploy.templates import compile_templates
from moorings.install.doctor import examine
from moorings_sandbox import Operator
from tests.addresses.builders import SFTP, with_options
from tests.deploy.deployer import (
    bicep,
    event_subscriptions,
    platform_resources,
    private_network,
    publish_functions,
    roles_held,
)
from tests.deploy.installed import HOME, INTAKE, TOPIC_IDENTITY, subscribe, system_topic
from tests.deploy.scenarios import NET, PROD
from tests.world import SUBSCRIPTION, Killed

pytestmark = pytest.mark.xdist_group("bicep")

OTHER = "11111111-1111-1111-1111-111111111111"
TAGS = "tags: {rules: [{match: {}, set: {team: a}}]}"
PUBLISHING = "endpoints: [{match: {}, publish: [{keyVault: kv}]}]"


def site(world):
    [found] = world.cloud.resources("Microsoft.Web/sites")
    return found["properties"]


def custom_roles(world, principal):
    held = roles_held(world)
    return {(name.split()[1], scope) for who, name, scope in held if who == principal and "Moorings" in name}


def test_first_deployment_leaves_an_installation_that_doctor_finds_sound(world, deployer):
    vault = world.operator.vault("shared", "kv")

    outputs = deployer.deploy(f"nics: {{}}\n{PUBLISHING}", network_groups=["net"])

    assert custom_roles(world, outputs["principalId"]) >= {
        *((role, PROD.lower()) for role in ("nics", "stable-nics", "network", "endpoints")),
        ("network", NET.lower()),
        ("vault", vault.lower()),
        ("subscription", SUBSCRIPTION),
    }
    destinations = {
        each["destination"]["properties"]["resourceId"] for each in event_subscriptions(world).values()
    }
    assert destinations == {outputs["intakeId"]}
    assert (
        world.cloud.resource(f"{SUBSCRIPTION}/providers/Microsoft.App")["registrationState"] == "Registered"
    )
    assert deployer.said("waiting") == "", "each step found what it needs at the first try"
    checks = list(examine(world.moorings, outputs["principalId"]))
    assert [each for each in checks if each.status == "problem"] == []
    assert {"rights", "events"} <= {each.area for each in checks if each.status == "ok"}


def test_plan_names_what_will_be_created_and_only_reads(world, deployer):
    deployer.plan()

    for expected in (
        "Register Microsoft.App",
        f"Create the group {HOME}",
        "role nics on the resource group prod",
    ):
        assert expected in deployer.said("planned")
    assert world.writes() == []


def test_second_deployment_changes_no_role_and_no_event_subscription(world, deployer):
    first = deployer.deploy(), roles_held(world), event_subscriptions(world)
    deployer.outcomes.clear()

    assert (deployer.deploy(location=None), roles_held(world), event_subscriptions(world)) == first
    assert "Register" not in deployer.said("planned") and "Create the" not in deployer.said("planned")


def test_outgrown_roles_are_listed_and_then_pruned_but_network_groups_stay(world, deployer):
    principal = deployer.deploy(f"nics: {{}}\n{TAGS}", network_groups=["net"])["principalId"]
    before = custom_roles(world, principal)

    deployer.deploy()
    assert custom_roles(world, principal) == before
    assert "no longer needs the role tags on prod" in deployer.said("noted")

    deployer.deploy(prune=True)
    assert before - custom_roles(world, principal) == {("tags", PROD.lower())}


def test_roles_of_a_replaced_identity_are_pruned(world, deployer):
    former = deployer.deploy()["principalId"]
    identity = platform_resources(world)["existingIdentityId"]

    principal = deployer.deploy(options={"existingIdentityId": identity}, prune=True)["principalId"]

    assert custom_roles(world, former) == set() != custom_roles(world, principal)


@pytest.mark.parametrize(
    ("text", "options", "instances", "note"),
    [
        ("nics: {}", {}, 1, "docs/costs.md"),
        ("nics: {}", {"alwaysReady": 0}, 0, "may wait minutes"),
        ("nics: {}\ndryRun: true", {}, 0, "dryRun"),
        (TAGS, {}, 0, ""),
    ],
)
def test_an_instance_is_kept_ready_where_a_job_causes_downtime(
    world, deployer, text, options, instances, note
):
    deployer.deploy(text, options)

    ready = site(world)["functionAppConfig"]["scaleAndConcurrency"].get("alwaysReady") or []
    assert sum(each["instanceCount"] for each in ready) == instances
    assert note in deployer.said("noted")


def test_each_watched_subscription_gets_its_own_roles_and_topic(world, deployer):
    theirs = system_topic(world)
    Operator(world.cloud, OTHER).group("anything")

    principal = deployer.deploy(scope=(PROD, f"/subscriptions/{OTHER}"))["principalId"]

    new = f"/subscriptions/{OTHER}/resourceGroups/moorings/providers/Microsoft.EventGrid/systemTopics"
    assert {each.rsplit("/", 2)[0] for each in event_subscriptions(world)} == {
        theirs,
        f"{new}/subscription-events",
    }
    assert world.cloud.resource(theirs)["identity"] == TOPIC_IDENTITY
    assert ("nics", f"/subscriptions/{OTHER}") in custom_roles(world, principal)


def test_a_topic_of_another_type_is_not_taken_for_the_subscriptions_own(world, deployer):
    policy = system_topic(world, name="policy", kind="Microsoft.PolicyInsights.PolicyStates")

    deployer.deploy()

    assert {each.split("/")[-3] for each in event_subscriptions(world)} == {"subscription-events"}
    assert TOPIC_IDENTITY["principalId"] not in {who for who, _, _ in roles_held(world)}
    assert world.cloud.resource(policy)


def test_a_topics_type_is_read_in_any_case(world, deployer):
    topic = system_topic(world, kind="microsoft.resources.subscriptions")
    deployer.deploy()
    assert {each.rsplit("/", 2)[0] for each in event_subscriptions(world)} == {topic}


def test_app_may_be_in_a_subscription_that_it_does_not_watch(world, deployer):
    Operator(world.cloud, OTHER).group("anything")

    deployer.deploy(home=f"/subscriptions/{OTHER}/resourceGroups/moorings")

    assert len(event_subscriptions(world)) == 2 and deployer.said("waiting") == ""


def test_vault_is_found_in_a_subscription_outside_the_scope(world, deployer):
    vault = world.operator.vault(f"/subscriptions/{OTHER}/resourceGroups/hub", "kv")
    principal = deployer.deploy(PUBLISHING)["principalId"]
    assert ("vault", vault.lower()) in custom_roles(world, principal)


def test_longest_installation_name_fits_every_deployments_name(world, deployer):
    deployer.deploy(f"nics: {{}}\ninstallation: {'a' * 40}")
    assert len(event_subscriptions(world)) == 2


def test_first_deployment_is_tried_again_and_says_why(world, deployer):
    world.cloud.fail_next("Microsoft.Resources/deployments/write", code="WorkspaceNotReady", times=2)

    deployer.deploy()

    assert "WorkspaceNotReady" in deployer.said("waiting")
    assert len(event_subscriptions(world)) == 2


def test_failure_that_never_passes_ends_after_six_tries_and_the_next_run_finishes(world, deployer):
    tries = []

    def refuse(app):
        tries.append(app)
        raise Trouble("Publishing failed.")

    deployer.publish = refuse
    with pytest.raises(Trouble, match="run the same command again"):
        deployer.deploy()
    assert (len(tries), event_subscriptions(world)) == (6, {})

    deployer.publish = lambda app: publish_functions(world, app)
    deployer.deploy()
    assert len(event_subscriptions(world)) == 2


def test_policy_denial_is_explained_and_not_tried_again(world, deployer):
    world.operator.group("moorings")
    world.cloud.deny_without_tag("owned", "owner", scope=HOME)

    with pytest.raises(Trouble, match="RequestDisallowedByPolicy"):
        deployer.deploy()

    assert deployer.said("waiting") == ""


def test_private_app_gets_its_events_by_queue_and_can_be_deployed_again_and_removed(world, deployer):
    options = private_network(world)

    outputs = deployer.deploy(options=options)
    deployer.deploy(options=options)

    assert site(world)["publicNetworkAccess"] == "Disabled"
    assert [
        each["deliveryWithResourceIdentity"]["destination"]["properties"]
        for each in event_subscriptions(world).values()
    ] == 2 * [{"resourceId": outputs["deadLetterAccountId"], "queueName": "moorings-events"}]
    assert "only through its private endpoint" in deployer.said("noted")
    assert deployer.said("waiting") == ""
    deployer.remove()
    assert event_subscriptions(world) == {}


def test_given_resources_may_be_named_and_a_bare_name_is_in_the_apps_group(world, deployer):
    by_id = platform_resources(world) | private_network(world)
    by_id["existingIdentityId"] = world.operator.create(
        "moorings", "ManagedIdentity/userAssignedIdentities/approved", {}
    )
    by_name = {
        "private": True,
        "existingIdentityId": "approved",
        "existingStorageAccountId": " platform/approved ",
        "existingWorkspaceId": "platform/central",
        "appSubnetId": "net/main/app",
        "endpointSubnetId": "net/main/endpoints",
        "privateDnsZoneGroupId": "dns",
    }
    assert deployer.plan(options=by_name).parameters.items() >= by_id.items()


def test_a_network_that_cannot_take_a_private_app_is_named_before_anything_changes(world, deployer):
    options = private_network(world)
    zones = f"{options['privateDnsZoneGroupId']}/providers/Microsoft.Network/privateDnsZones"
    world.operator.delete(f"{zones}/privatelink.table.core.windows.net")
    delegations = world.properties(options["appSubnetId"])["delegations"]
    other = world.operator.subnet(f"{world.vnet}/subnets/flex_app", "10.0.10.0/24", delegations=delegations)

    with pytest.raises(ConfigError) as refusal:
        deployer.deploy(options=options | {"appSubnetId": other, "endpointSubnetId": options["appSubnetId"]})

    underscore, delegated, zone = str(refusal.value).splitlines()
    assert "underscore" in underscore and "can hold no private endpoint" in delegated
    assert "dns has no zone privatelink.table.core.windows.net" in zone
    assert world.writes() == []


def test_rights_outside_the_apps_group_are_checked_too(world, deployer):
    options = private_network(world) | platform_resources(world)
    world.operator.group("moorings")
    world.cloud.grant("moorings", SUBSCRIPTION, ["*/read"])
    world.cloud.grant("moorings", HOME, ["*"])

    with pytest.raises(Denied) as refusal:
        deployer.deploy(options=options)

    assert "/platform: Microsoft.Resources/deployments/write" in str(refusal.value)
    assert "privatelink.azurewebsites.net: Microsoft.Network/privateDnsZones/join" in str(refusal.value)


def test_upgrade_that_forgets_the_parameter_file_does_not_strip_the_tags(deployer):
    deployer.deploy(options={"tags": {"owner": "ops"}})
    with pytest.raises(ConfigError, match=r"last deployed with tags = .*Give --parameters again"):
        deployer.plan()


def test_upgrade_that_forgets_an_option_does_not_open_a_private_app(world, deployer):
    options = private_network(world)
    deployer.deploy(options=options)

    with pytest.raises(ConfigError, match=r"last deployed with private = True.*Give --private again"):
        deployer.deploy(options={name: value for name, value in options.items() if name != "private"})

    assert site(world)["publicNetworkAccess"] == "Disabled"
    deployer.deploy(options=dict.fromkeys(options, "") | {"private": False})
    assert site(world)["publicNetworkAccess"] != "Disabled"


@pytest.mark.parametrize(
    ("text", "options", "where", "complaint"),
    [
        ("nics: {}", {}, {"location": None}, "does not exist. Give --location"),
        ("nics: {}", {}, {"location": "Mars North"}, "marsnorth does not offer.*eastus"),
        ("nics: {}", {}, {"scope": [f"{PROD}x"]}, "prodx, which does not exist"),
        ("nics: {}", {}, {"network_groups": ["nett"]}, "nett, which does not exist"),
        ("nics: {}", {}, {"network_groups": [SUBSCRIPTION]}, "--network-group takes a resource group"),
        (PUBLISHING, {}, {}, "The vault kv is in no subscription"),
        ("dryRun: true", {}, {}, "turns on no job"),
        ("nics: {}", {"private": True}, {}, "--private needs --app-subnet and --endpoint-subnet"),
        ("nics: {}", {"privateDnsZoneGroupId": NET}, {}, "Without --private"),
        ("nics: {}", {"existingIdentityId": "approved"}, {}, "--identity: .*/moorings/.*/approved does not"),
        ("nics: {}", {"appSubnetId": "app"}, {}, "--app-subnet: 'app' is not group/vnet/subnet, or the ID"),
        ("nics: {}", {"existingWorkspaceId": NET}, {}, "is not the ID of a Log Analytics workspace"),
        (
            "nics: {}",
            {"existingStorageAccountId": f"{NET}/providers/Microsoft.Storage/storageAccounts/typo"},
            {},
            "--storage-account: .*typo does not exist",
        ),
        (
            "nics: {}",
            {"appSubnetId": f"{NET}/providers/Microsoft.Network/virtualNetworks/main/subnets/vms"},
            {"location": "uksouth"},
            "(?s)not delegated to Microsoft.App/environments.*is in eastus, and the app in uksouth",
        ),
        ("nics: {}", {"alwaysReady": -1}, {}, "alwaysReady should be from 0 to"),
        ("nics: {}", {"alertEmail": []}, {}, "no parameter alertEmail. It has"),
        ("nics: {}", {"private": "false"}, {}, "private should be of the type bool"),
    ],
)
def test_bad_input_is_named_before_anything_changes(world, deployer, text, options, where, complaint):
    with pytest.raises(ConfigError, match=complaint):
        deployer.deploy(text, options, **where)
    assert world.writes() == []


def test_parameter_file_that_leaves_the_roles_to_others_is_not_overruled(world, deployer):
    deployer.templates = replace(deployer.templates, values={"assignRoles": False})
    with pytest.raises(ConfigError, match="use --export"):
        deployer.deploy()
    assert world.writes() == []


def test_topic_with_no_identity_is_left_to_its_owner_with_the_command(world, deployer):
    system_topic(world, identity=None)
    with pytest.raises(ConfigError, match=r"(?s)platform/everything has no identity.*az rest --method patch"):
        deployer.plan()


def test_topics_user_assigned_identity_serves_unless_the_app_is_private(world, deployer):
    identity = platform_resources(world)["existingIdentityId"]
    system_topic(
        world, {"type": "UserAssigned", "userAssignedIdentities": {identity: {"principalId": "theirs"}}}
    )

    with pytest.raises(
        ConfigError, match=r"(?s)no system-assigned identity.*SystemAssigned, UserAssigned.*approved"
    ):
        deployer.plan(options=private_network(world))
    deployer.deploy()

    used = {
        each["deadLetterWithResourceIdentity"]["identity"]["userAssignedIdentity"]
        for each in event_subscriptions(world).values()
    }
    assert used == {identity}


def test_another_apps_event_subscriptions_are_not_taken_over(world, deployer):
    subscribe(world, world.configure("nics: {}").config, INTAKE.replace("/moorings/", "/theirs/"))
    with pytest.raises(ConfigError, match="delivers to another app"):
        deployer.plan()


def test_contributor_is_told_what_is_lacking_and_those_rights_are_enough(world, deployer):
    kinds = (
        "App",
        "EventGrid",
        "Insights",
        "ManagedIdentity",
        "OperationalInsights",
        "Resources",
        "Storage",
        "Web",
    )
    world.cloud.grant("moorings", SUBSCRIPTION, ["*/read", *(f"Microsoft.{kind}/*" for kind in kinds)])
    lacking = [f"Microsoft.Authorization/{kind}/write" for kind in ("roleAssignments", "roleDefinitions")]

    with pytest.raises(Denied, match=f"(?s)on {SUBSCRIPTION}: {', '.join(lacking)}\n.*--export"):
        deployer.deploy()

    assert world.writes() == []
    world.cloud.grant("moorings", SUBSCRIPTION, lacking)
    deployer.deploy()
    assert len(event_subscriptions(world)) == 2


def test_removal_deletes_what_lies_outside_the_group_and_leaves_the_topic(world, deployer):
    topic = system_topic(world)
    theirs = world.operator.request("PUT", f"{topic}/eventSubscriptions/theirs", {})["id"]
    deployer.deploy(network_groups=["net"])

    installation = deployer.remove()

    assert list(event_subscriptions(world)) == [theirs]
    assert world.cloud.resources("Microsoft.Insights/metricAlerts") == []
    assert {scope for _, _, scope in roles_held(world) if not scope.startswith(HOME.lower())} == set()
    assert "Moorings" not in json.dumps(world.cloud.roles.definitions)
    assert "az group delete" in advice_on_the_group(installation)
    assert world.writes_during(deployer.remove) == []


def test_removal_deletes_an_event_subscription_that_the_configuration_has_outgrown(world, deployer):
    deployer.deploy(with_options(SFTP, "failover: stopped"))
    deployer.deploy()
    assert any(each.endswith("-power") for each in event_subscriptions(world))

    advice = advice_on_the_group(deployer.remove())

    assert event_subscriptions(world) == {} and "az group delete" in advice


def test_removal_leaves_another_installation_whose_name_ends_in_power(world, deployer):
    deployer.deploy()
    deployer.deploy("nics: {}\ninstallation: default-power", home=f"{HOME}-other")

    deployer.remove()

    left = {each.rpartition("/")[2] for each in event_subscriptions(world)}
    assert left == {"moorings-default-power", "moorings-default-power-tags"}


def test_the_group_is_not_to_be_deleted_while_its_topic_serves_someone_else(world, deployer):
    deployer.deploy()
    ours = next(iter(event_subscriptions(world)))
    world.operator.request("PUT", f"{ours.rpartition('/')[0]}/billing", {})

    advice = advice_on_the_group(deployer.remove())

    assert "Do not delete" in advice and "billing" in advice and "az group delete" not in advice


def test_no_role_is_taken_from_an_app_that_has_a_vm_stopped(world, deployer, azurite, monkeypatch):
    monkeypatch.setenv("AzureWebJobsStorage", azurite.connection_string)
    state, without_nics = "state: devstoreaccount1\nnics: {settle: 0}", f"state: devstoreaccount1\n{TAGS}"
    principal = deployer.deploy(state)["principalId"]
    world.nic("db", tags={"moorings-stable": "true"})
    vm = world.vm("db-1", {"moorings-nic": "db"})

    def die(request, send):
        raise Killed

    world.once(lambda request: "/start" in request.url, die)
    with pytest.raises(Killed):
        world.sync()
    assert world.power(vm) == "deallocated"

    with pytest.raises(Trouble, match=r"Nothing was removed\. A move of prod/db-1 is open"):
        deployer.remove(state)
    with pytest.raises(Trouble, match=r"no role was taken away\. A move of prod/db-1 is open"):
        deployer.deploy(without_nics, prune=True)
    assert ("nics", PROD.lower()) in custom_roles(world, principal)

    world.sync()
    deployer.deploy(without_nics, prune=True)
    assert world.power(vm) == "running" and ("nics", PROD.lower()) not in custom_roles(world, principal)


def test_removal_works_after_an_upgrade_that_failed(world, deployer):
    principal = deployer.deploy()["principalId"]
    world.cloud.deny_without_tag("owned", "owner", scope=HOME)
    with pytest.raises(Trouble):
        deployer.deploy()

    deployer.remove()

    assert (custom_roles(world, principal), event_subscriptions(world)) == (set(), {})


@pytest.mark.parametrize("group", ["platform", "moorings"])
def test_removal_never_deletes_a_given_resource_or_its_owners_roles(world, deployer, group):
    given = platform_resources(world, group)
    account, principal = (
        given["existingStorageAccountId"],
        world.properties(given["existingIdentityId"])["principalId"],
    )
    reader = {"principalId": principal, "roleDefinitionId": "/acdd72a7-3385-48ef-bd42-f606fba81ae7"}
    world.operator.request(
        "PUT", f"{account}/providers/Microsoft.Authorization/roleAssignments/own", {"properties": reader}
    )
    before = [world.cloud.resource(each) for each in given.values()]
    deployer.deploy(options=given | private_network(world))
    assert len([scope for _, _, scope in roles_held(world) if scope.startswith(account.lower())]) == 4

    installation = deployer.remove()

    assert [world.cloud.resource(each) for each in given.values()] == before
    assert world.cloud.resource(f"{account}/tableServices/default/tables/moorings")
    assert {each for each in roles_held(world) if not re.search("/components/|/mooringsdl", each[2])} == {
        (principal, "Reader", account.lower())
    }
    assert event_subscriptions(world) == {}
    assert ("az group delete" in advice_on_the_group(installation)) == (group == "platform")


def test_removal_from_the_wrong_group_deletes_nothing(world, deployer):
    deployer.deploy()
    with pytest.raises(ConfigError, match="holds no deployment of Moorings"):
        deployer.remove(home=PROD)
    assert len(event_subscriptions(world)) == 2


def test_bicep_is_not_run_twice_at_once_until_az_has_downloaded_it(compiled):
    downloading, downloaded = Lock(), Event()

    def az_bicep(command, file):
        if not downloaded.is_set():
            assert downloading.acquire(blocking=False), "two downloads write one file"
            downloaded.wait(0.2)
            downloaded.set()
        return bicep(command, file)

    assert compile_templates(az_bicep, None) == compiled


def compile_only_the_app(compiled):
    """The other templates are compiled already."""
    return lambda command, file: (
        bicep(command, file) if command == "build-params" else compiled.by_name["app"]
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "mine.bicepparam",
            b"\xef\xbb\xbfusing 'main.bicep'\r\nparam name = 'mine'\r\nparam alwaysReady = 2\r\n",
        ),
        (
            "mine.json",
            '{"parameters": {"name": {"value": "mine"}, "alwaysReady": {"value": 2}}}'.encode("utf-16"),
        ),
    ],
)
def test_parameter_file_needs_no_clone_and_an_option_outranks_it(deployer, compiled, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    mine = compile_templates(compile_only_the_app(compiled), tmp_path / name)
    deployer.templates = replace(mine, by_name=compiled.by_name)

    assert deployer.plan().parameters.items() >= {"name": "mine", "alwaysReady": 2}.items()
    assert deployer.plan(options={"alwaysReady": 0}).parameters["alwaysReady"] == 0


@pytest.mark.parametrize(
    ("content", "complaint"),
    [("name: x", "nor JSON"), ('{"name": "x"}', "One looks like"), (None, "No such file")],
)
def test_unusable_parameter_file_is_named(compiled, tmp_path, content, complaint):
    if content:
        (tmp_path / "mine.json").write_text(content)
    with pytest.raises(ConfigError, match=f"mine.json.*{complaint}"):
        compile_templates(compile_only_the_app(compiled), tmp_path / "mine.json")
