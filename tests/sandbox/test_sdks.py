"""The real SDKs, in process."""

import pytest
from azure.core import MatchConditions, PipelineClient
from azure.core.exceptions import ClientAuthenticationError, HttpResponseError, ResourceExistsError
from azure.core.pipeline.transport import HttpRequest
from azure.keyvault.secrets import SecretClient
from azure.mgmt.compute import ComputeManagementClient
from azure.mgmt.network import NetworkManagementClient
from azure.mgmt.privatedns import PrivateDnsManagementClient

from moorings_sandbox import Response, SandboxCredential, SandboxTransport
from tests.sandbox.helpers import client, power, properties, with_nics


def secrets(cloud, url="https://kv.vault.azure.net"):
    return SecretClient(url, SandboxCredential(cloud), transport=SandboxTransport(cloud))


def test_a_nic_is_swapped_by_deallocate_update_and_start(cloud, operator, subnet):
    vm, stable = operator.vm("prod", "db", subnet), operator.nic("net", "stable", subnet)
    machines = client(ComputeManagementClient, cloud).virtual_machines
    cloud.take_events()

    machines.begin_deallocate("PROD", "DB").result()
    machines.begin_update("prod", "db", with_nics(stable)).result()
    machines.begin_start("prod", "db").result()

    assert power(cloud, vm) == "running"
    assert (
        client(NetworkManagementClient, cloud).network_interfaces.get("net", "stable").virtual_machine.id
        == vm
    )
    assert "virtualMachine" not in properties(
        cloud, vm.replace("Compute/virtualMachines/db", "Network/networkInterfaces/db-nic")
    )
    assert [(event["eventType"], event["data"]["operationName"]) for event in cloud.take_events()] == [
        ("Microsoft.Resources.ResourceActionSuccess", "Microsoft.Compute/virtualMachines/deallocate/action"),
        ("Microsoft.Resources.ResourceWriteSuccess", "Microsoft.Compute/virtualMachines/write"),
        ("Microsoft.Resources.ResourceActionSuccess", "Microsoft.Compute/virtualMachines/start/action"),
    ]


def test_a_stale_etag_is_refused_on_a_vm_and_on_a_nic(cloud, operator, subnet):
    vm = operator.vm("prod", "db", subnet)
    machines = client(ComputeManagementClient, cloud).virtual_machines
    nics = client(NetworkManagementClient, cloud).network_interfaces
    read_vm, read_nic = machines.get("prod", "db"), nics.get("prod", "db-nic")
    operator.tag(vm, {"a": "1"})
    operator.tag(read_nic.id, {"a": "1"})

    with pytest.raises(HttpResponseError, match="PreconditionFailed"):
        machines.begin_update(
            "prod", "db", {"tags": {}}, etag=read_vm.etag, match_condition=MatchConditions.IfNotModified
        )
    with pytest.raises(HttpResponseError, match="PreconditionFailed"):
        nics.begin_create_or_update("prod", "db-nic", read_nic, headers={"If-Match": read_nic.etag})

    fresh = nics.get("prod", "db-nic")
    fresh.tags["b"] = "2"
    written = nics.begin_create_or_update("prod", "db-nic", fresh, headers={"If-Match": fresh.etag}).result()
    assert written.tags == {"a": "1", "b": "2"}


def test_listings_page_on_the_host_that_was_asked(cloud, operator, subnet):
    cloud.page_size = 2
    for number in range(5):
        operator.vm("prod", f"vm{number}", subnet, tags={"a": "1"})
    host = "https://management.usgovcloudapi.net"
    machines = client(ComputeManagementClient, cloud, base_url=host).virtual_machines
    cloud.log.clear()

    statuses = list(machines.list_all(status_only="true"))

    assert [vm.instance_view.statuses[1].code for vm in statuses] == ["PowerState/running"] * 5
    assert {(vm.tags, vm.network_profile) for vm in statuses} == {(None, None)}
    assert [entry.url.startswith(host) for entry in cloud.log] == [True] * 3
    assert [(vm.tags, vm.instance_view) for vm in machines.list("prod")] == [({"a": "1"}, None)] * 5


def test_a_planted_failure_ends_the_operation_and_raises_its_event(cloud, operator, subnet):
    vm = operator.deallocate(operator.vm("prod", "db", subnet))
    cloud.fail_next("start", vm, "AllocationFailed")

    with pytest.raises(HttpResponseError, match="AllocationFailed"):
        client(ComputeManagementClient, cloud).virtual_machines.begin_start("prod", "db").result()

    assert (power(cloud, vm), properties(cloud, vm)["provisioningState"]) == ("deallocated", "Failed")
    assert cloud.take_events()[-1]["eventType"] == "Microsoft.Resources.ResourceActionFailure"
    assert power(cloud, operator.start(vm)) == "running"


def test_polling_a_vm_is_throttled_and_the_sdk_waits_by_the_clock(cloud, operator, subnet):
    operator.vm("prod", "db", subnet)
    machines, started = client(ComputeManagementClient, cloud).virtual_machines, cloud.clock.now()
    cloud.log.clear()

    for _ in range(37):
        machines.get("prod", "db")

    assert [entry.status for entry in cloud.log] == [200] * 36 + [429, 200]
    assert cloud.clock.now() - started == 5


def test_an_intercept_can_answer_for_the_cloud(cloud, operator, subnet):
    answers = [Response.error(503, "ServerBusy")]
    network = client(
        NetworkManagementClient, cloud, lambda request, send: answers.pop() if answers else send(request)
    )

    assert network.subnets.get("net", "main", "a").address_prefix == "10.0.0.0/24"
    assert not answers


def test_an_expired_token_is_refused_once(cloud, subnet):
    vnets = client(NetworkManagementClient, cloud).virtual_networks
    vnets.get("net", "main")
    cloud.expire_tokens()

    with pytest.raises(ClientAuthenticationError, match="ExpiredAuthenticationToken"):
        vnets.get("net", "main")
    assert vnets.get("net", "main").name == "main"


def test_a_legacy_request_with_no_token_gets_the_challenge(cloud):
    pipeline = PipelineClient("https://management.azure.com", transport=SandboxTransport(cloud))

    response = pipeline.send_request(HttpRequest("GET", "https://management.azure.com/subscriptions"))

    assert (response.status_code, "AuthenticationFailed" in response.text()) == (401, True)
    assert response.headers["www-authenticate"].startswith("Bearer authorization_uri=")


def test_record_sets_take_preconditions(cloud, operator):
    operator.zone("net", "internal.example.com")
    records = client(PrivateDnsManagementClient, cloud).record_sets
    where = ("net", "internal.example.com", "A", "db")
    body = {"properties": {"ttl": 60, "metadata": {"owner": "me"}, "aRecords": [{"ipv4Address": "10.0.0.4"}]}}
    first = records.create_or_update(*where, body, headers={"If-None-Match": "*"})

    with pytest.raises(HttpResponseError, match="PreconditionFailed"):
        records.create_or_update(*where, body, headers={"If-None-Match": "*"})
    records.create_or_update(*where, body, headers={"If-Match": first.etag})
    with pytest.raises(HttpResponseError, match="PreconditionFailed"):
        records.delete(*where, headers={"If-Match": first.etag})
    with pytest.raises(HttpResponseError, match="metadata"):
        records.create_or_update(*where, {"properties": {"metadata": {"with-hyphen": "x"}}})

    assert [record.fqdn for record in records.list(*where[:2])] == [
        "internal.example.com.",
        "db.internal.example.com.",
    ]


@pytest.mark.parametrize("url", ["https://kv.vault.azure.net", "https://kv.vault.azure.cn"])
def test_a_disabled_secret_is_listed_but_cannot_be_read(cloud, url):
    vault = secrets(cloud, url)
    for number in range(26):
        vault.set_secret(f"s{number}", "one")
    vault.set_secret("S0", "two", tags={"owner": "me"})
    vault.update_secret_properties("s0", enabled=False)

    with pytest.raises(HttpResponseError, match="disabled secret"):
        vault.get_secret("s0")
    assert [len(list(page)) for page in vault.list_properties_of_secrets().by_page()] == [25, 1]
    state = cloud.secret("kv", "s0")
    assert (state.value, state.enabled, state.tags, state.versions) == ("two", False, {"owner": "me"}, 2)


def test_a_deleted_secret_blocks_its_name_until_it_is_recovered(cloud):
    vault = secrets(cloud)
    vault.set_secret("ip", "one")
    vault.begin_delete_secret("ip").wait()

    with pytest.raises(ResourceExistsError):
        vault.set_secret("ip", "two")
    with pytest.raises(HttpResponseError, match="invalid name"):
        vault.set_secret("under_score", "two")
    vault.begin_recover_deleted_secret("ip").wait()
    assert vault.get_secret("ip").value == "one"
