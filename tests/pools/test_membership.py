import pytest

from moorings_sandbox import Response
from tests.pools.builders import WEB, add_address, balancer_pool, keep, members, rule
from tests.world import codes, is_write


def test_pool_follows_creates_retags_and_deletes(world, pool, by):
    keep(world, rule(pool, by))
    first, second = world.vm("web-1", WEB), world.vm("web-2")
    world.deliver()
    assert members(world, pool) == {world.ip(first)}

    world.operator.tag(second, WEB)
    world.operator.tag(first, {"role": "retired"})
    world.deliver()
    assert members(world, pool) == {world.ip(second)}

    world.operator.delete(second)
    world.deliver()
    assert members(world, pool) == set()
    assert world.writes_during(world.sync) == []


def test_sweep_alone_does_the_same(world, pool, by):
    keep(world, rule(pool, by))
    gone, kept = world.vm("web-1", WEB), world.vm("web-2", WEB)
    world.sync()
    world.operator.delete(gone)
    (world.folder / ".moorings" / "journal.db").unlink()
    world.restart()
    world.sync()
    assert members(world, pool) == {world.ip(kept)}


def test_neither_the_vm_nor_the_balancers_rules_are_written(world, pool, by):
    def rules_and_probes():
        found = world.properties(pool.rsplit("/", 2)[0])
        return [each["properties"] for key in ("loadBalancingRules", "probes") for each in found[key]]

    before = rules_and_probes()
    world.vm("web-1", WEB)
    keep(world, rule(pool, by)).sync()
    assert rules_and_probes() == before
    assert [each.url.split("?")[0].split("/")[-2] for each in world.writes()] == [
        {"nic": "networkInterfaces", "ip": "backendAddressPools"}[by]
    ]


def test_one_machine_joins_several_pools_in_one_write(world, pool):
    subnet = world.operator.subnet(f"{world.vnet}/subnets/gateway", "10.0.2.0/24")
    gateway = f"{world.operator.application_gateway('net', 'front', subnet)}/backendAddressPools/pool"
    pools = [pool, pool.replace("/http", "/admin"), balancer_pool(world, "outside", public=True), gateway]
    vm = world.vm("web-1")
    keep(world, *(rule(each, match='{name: "web-*"}') for each in pools)).sync()
    assert [members(world, each) for each in pools] == [{world.ip(vm)}] * 4
    assert len(world.writes()) == 1


def test_retired_pool_is_emptied_of_moorings_members_only(world, pool, by):
    if by == "ip":
        theirs = world.vm("theirs", WEB)
        add_address(world, pool, "by-hand", world.ip(theirs))
    else:
        theirs = world.vm("theirs", WEB, nics=[world.nic("theirs", pools=[pool])])
    ours = world.vm("ours", WEB)
    keep(world, rule(pool)).sync()
    assert members(world, pool) == {world.ip(theirs), world.ip(ours)}

    keep(world, rule(pool, retired=True)).sync()
    assert members(world, pool) == {world.ip(theirs)}
    assert not world.cloud.resource(world.attachments(ours)[0]["id"]).get("tags")


def test_pool_dropped_from_the_configuration_is_left_as_it_is(world, pool, by):
    vm = world.vm("web-1", WEB)
    keep(world, rule(pool, by)).sync()
    keep(world, rule(pool.replace("/http", "/admin"), by, match="{name: none}")).sync()
    assert members(world, pool) == {world.ip(vm)}


def test_many_changes_to_an_ip_based_pool_go_in_one_write(world, pool):
    keep(world, rule(pool, "ip"))
    vms = [world.vm(f"web-{n}", WEB) for n in range(20)]
    world.deliver()
    assert members(world, pool) == set(map(world.ip, vms))
    assert len(world.writes()) == 1


def test_address_added_by_someone_else_at_the_same_moment_stays(world, pool):
    keep(world, rule(pool, "ip"))
    vm = world.vm("web-1", WEB)
    world.once(
        is_write, lambda request, send: add_address(world, pool, "by-hand", "10.0.1.200") or send(request)
    )
    world.sync()
    assert members(world, pool) == {world.ip(vm), "10.0.1.200"}


def test_nic_changed_by_someone_else_at_the_same_moment_keeps_that_change(world, pool):
    keep(world, rule(pool))
    vm, nsg = world.vm("web-1", WEB), world.operator.nsg("net", "guard")
    world.once(is_write, lambda request, send: world.nic("web-1-nic", nsg=nsg) and send(request))
    world.sync()
    assert members(world, pool) == {world.ip(vm)}
    assert world.properties(world.attachments(vm)[0]["id"])["networkSecurityGroup"]["id"] == nsg


def test_write_that_is_accepted_and_then_cancelled_is_made_again(world, pool, by):
    vm = world.vm("web-1", WEB)
    world.cloud.fail_next("write", code="CanceledAndSupersededDueToAnotherOperation")
    outcomes = keep(world, rule(pool, by)).sync()
    assert members(world, pool) == {world.ip(vm)}
    assert sum(each.status == "done" for each in outcomes) == 1


def test_write_that_always_fails_is_given_up_and_reported(world, pool):
    world.vm("web-1", WEB)
    world.cloud.fail_next("write", times=100)
    assert codes(keep(world, rule(pool)).sync()) == {"unavailable"}
    assert len(world.writes()) <= 6


def test_short_listing_costs_no_machine_its_address(world, pool):
    vm = world.vm("web-1", WEB)
    keep(world, rule(pool, "ip")).sync()
    listings = ("/virtualMachines?", "/networkInterfaces?")
    world.intercept = lambda request, send: (
        Response.of(200, {"value": []}) if any(each in request.url for each in listings) else send(request)
    )
    world.sync()
    assert members(world, pool) == {world.ip(vm)}


@pytest.mark.parametrize("attach", ["primary", "secondary"])
def test_stable_nics_next_holder_ends_in_the_pool_and_its_own_nic_does_not(world, pool, by, attach):
    keep(world, rule(pool, by), also=f"nics: {{settle: 0s, attach: {attach}}}")
    old = world.vm("web-1", {**WEB, "moorings-nic": "web"}, nics=[world.nic("web", ip="10.0.1.100")])
    new = world.vm("web-2", {**WEB, "moorings-nic": "web"})
    world.deliver()
    assert members(world, pool) == {"10.0.1.100", world.ip(new)}
    world.operator.delete(old)
    world.deliver()
    assert members(world, pool) == {"10.0.1.100"}


def test_ignored_machine_keeps_its_place(world, pool, by):
    vm = world.vm("web-1", WEB)
    keep(world, rule(pool, by)).sync()
    world.operator.tag(vm, {"role": "db", "moorings-ignore": "true"})
    world.sync()
    assert members(world, pool) == {world.ip(vm)}


def test_pool_follows_node_labels_and_outlasts_an_outage(world, pool, by, cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    first, second = world.vm("node-1"), world.vm("node-2")
    cluster.node("node-1", f"azure://{first}", {"ingress": "true"})
    cluster.node("node-2", f"azure://{second}", annotations={"lb": "web"})
    rules = rule(pool, by, "{nodeLabels: {ingress: true}}"), rule(pool, by, '{nodeAnnotations: {lb: "w*"}}')
    keep(world, *rules).sync()
    assert members(world, pool) == {world.ip(first), world.ip(second)}

    cluster.node("node-1", f"azure://{first}", {"ingress": "false"})
    world.sync()
    assert members(world, pool) == {world.ip(second)}

    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig_for("moorings")))
    assert codes(keep(world, *rules).sync()) == {"cluster-unreachable"}
    assert members(world, pool) == {world.ip(second)}


def test_uniform_instances_join_by_ip(world, pool):
    scale_set = world.operator.scale_set("prod", "workers", world.subnet)
    keep(world, rule(pool, "ip", '{name: "workers_*"}')).sync()
    assert members(world, pool) == {world.ip(f"{scale_set}/virtualMachines/{n}") for n in range(2)}
