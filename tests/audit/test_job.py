"""The audit in the engine: events, sweeps, rights and configuration."""

import re

import pytest

from moorings.core.errors import ConfigError
from moorings.jobs.audit import security
from tests.audit.helpers import audit, guard, inbound, needing, outbound, results, route, rule
from tests.harness import ROOT
from tests.world import SUBSCRIPTION


def test_a_vm_write_logs_its_findings(world):
    guard(world, rule("deny-all", 200))
    world.configure("""
        audit:
          - match: {tags: {role: web}}
            needs:
              - {direction: inbound, port: 443, peer: 10.1.0.0/16, why: the shop's customers}
    """)
    vm = world.vm("web", {"role": "web"})
    world.vm("db")

    found = [each for each in world.deliver() if each.status == "found"]

    assert {(each.resource.lower(), each.code) for each in found} == {(vm.lower(), "nsg-blocks")}
    assert "the shop's customers" in found[0].reason
    assert world.writes() == []


def test_the_documented_rights_are_enough_and_nothing_is_written(world):
    operator = world.operator
    guard(world, rule("deny-all", 200))
    route(world, ("off", "20.0.0.0/8", "None"))
    operator.subnet(world.subnet, nat_gateway=operator.nat_gateway("net", "nat"))
    pool = operator.load_balancer("net", "lb", ports=[443], probe_port=80) + "/backendAddressPools/pool"
    operator.scale_set("prod", "set", world.subnet)
    operator.zone("net", "internal.example.com")
    operator.zone("net", "privatelink.blob.core.windows.net")
    world.vm("web")
    world.endpoint("kafka")
    configuration = f"""
        pools: [{{match: {{name: web}}, pool: {pool}}}]
        endpoints:
          - match: {{}}
            publish:
              - {{dnsZone: net/internal.example.com}}
              - {{zoneGroup: net/privatelink.blob.core.windows.net}}
        {needing(inbound(22), outbound(443))}
    """
    as_owner = audit(world, configuration)

    role = re.findall(r"^\| `audit` \| `(\S+)`", (ROOT / "docs/roles.md").read_text(), re.MULTILINE)
    world.cloud.grant("moorings", SUBSCRIPTION, role)

    assert audit(world, configuration) == as_owner
    assert {each.code for each in as_owner} >= {"nsg-blocks", "route-drops", "zone-not-linked"}
    assert world.writes() == []


@pytest.mark.parametrize(
    "hidden", ["networkSecurityGroups", "routeTables", "virtualNetworks", "networkInterfaces"]
)
def test_what_may_not_be_read_is_unknown_and_names_the_right(world, hidden):
    guard(world)
    route(world)
    vm = world.vm("web")
    kinds = {"networkSecurityGroups", "routeTables", "virtualNetworks", "networkInterfaces"} - {hidden}
    rights = ["Microsoft.Compute/*/read", *(f"Microsoft.Network/{kind}/read" for kind in kinds)]
    world.cloud.grant("moorings", SUBSCRIPTION, rights)

    for resources in ((), (vm,)):
        (found,) = audit(world, needing(inbound(443)), *resources)
        assert (found.status, found.code) == ("unknown", "unreadable")
        assert found.facts["right"] == f"Microsoft.Network/{hidden}/read"


def test_a_match_on_nodes_is_unknown_without_the_cluster(world):
    world.vm("web")

    found = audit(world, needing(inbound(443), select="match: {nodeLabels: {role: web}}"))

    assert results(found) == [("unknown", "unreadable", None)]


def test_a_machine_that_two_nodes_claim_is_not_a_pass(world, cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    vm = world.vm("web")
    cluster.node("a-stale-one", f"azure://{vm}", {"role": "db"})
    cluster.node("web", f"azure://{vm}", {"role": "web"})
    cluster.node("web-2", f"azure://{world.vm('web-2')}", {"role": "web"})

    (found,) = audit(world, needing(inbound(443), select="match: {nodeLabels: {role: web}}"))

    assert (found.status, found.resource) == ("unknown", vm) and "a-stale-one, web" in found.reason


def test_a_rule_that_selects_nothing_is_not_a_pass(world):
    assert [each.code for each in audit(world, needing(inbound(443)))] == ["nothing-selected"]
    assert [each.code for each in audit(world, "audit: [{subnet: net/main/typo}]")] == ["not-found"]


def test_a_rule_that_fits_only_an_endpoints_nic_is_not_a_pass(world):
    world.endpoint("kafka")

    assert [each.code for each in audit(world, needing(inbound(443), select="nic: {}"))] == [
        "nothing-selected"
    ]


def test_requests_and_evaluations_do_not_grow_with_machines(world, monkeypatch):
    guard(world, rule("deny-all", 200))
    evaluations, stops = [], security.stops
    monkeypatch.setattr(
        security, "stops", lambda nsg, flow: evaluations.append(nsg.id.name) or stops(nsg, flow)
    )

    def cost_with(names):
        for name in names:
            world.vm(
                name, nics=[world.nic(name, nsg=world.operator.nsg("prod", name) if "own" in name else None)]
            )
        since = len(world.cloud.log)
        evaluations.clear()
        found = audit(world, needing(inbound(443), outbound(443)))
        return len(found), len(world.requests(since)), len(evaluations)

    _, requests, evaluated = cost_with(["first"])
    assert cost_with(f"vm-{n}" for n in range(20)) == (21, requests, evaluated)
    assert cost_with(f"own-{n}" for n in range(5))[:2] == (26, requests)


@pytest.mark.parametrize(
    ("configuration", "complaint"),
    [
        (needing(inbound(70000)), "'70000' is not a port"),
        (needing(inbound("90-80")), "'90-80' is not a port"),
        (needing(inbound(80, "10.0.1.5/24")), "host bits"),
        (needing(inbound(80, "Internt")), "did you mean Internet"),
        (needing(inbound(80, "example.com")), "is not an address"),
        ("audit: [{match: {}, checklists: [kubeadm-workers]}]", "did you mean kubeadm-worker"),
        ("audit: [{checklists: [etcd]}]", "exactly one of"),
        ("audit: [{subnet: vms}]", "group/vnet/subnet"),
        (needing(outbound(80), select="endpoint: {}"), "only takes connections"),
    ],
)
def test_a_bad_section_names_its_mistake(world, configuration, complaint):
    with pytest.raises(ConfigError, match=complaint):
        world.configure(configuration)


def test_the_manual_lists_every_code():
    source = "".join(file.read_text() for file in (ROOT / "moorings" / "jobs" / "audit").glob("*.py"))
    table = (ROOT / "docs/codes.md").read_text().partition("## Audit")[2].partition("\n## ")[0]
    first_column = "".join(re.findall(r"^\|(.+?)\|", table, re.MULTILINE))

    assert set(re.findall(r"(?:Fault|Unknown)\(\s*\"([a-z-]+)\"", source)) == set(
        re.findall(r"`([a-z-]+)`", first_column)
    )
