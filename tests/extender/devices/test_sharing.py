"""Claims that several pods share, and devices that several nodes reach."""

import pytest

from solver.plan import Outcome
from tests.extender.devices.builders import (
    LINK,
    allocated,
    ask,
    builders,
    claim,
    devices,
    each,
    gang,
    in_rack,
    machine,
    named,
    nodes_of,
    plan,
    plans,
    pod,
    pool,
    rack_pool,
    template,
    victims_of,
)  # fmt: skip

RACKS = builders.nodes(4, 0, per_rack=2, cpu=2)  # room for 4 one-CPU pods in each of two racks
LINKS = [rack_pool("rack-0"), rack_pool("rack-1")]
ONE_LINK = ask(1, of=LINK)


def racks_of(decision):
    return sorted({int(node[-1]) // 2 for node in nodes_of(decision)})


def native(name, size, entry):
    group, *members = gang(name, size, entry)
    group["apiVersion"] = "scheduling.k8s.io/v1beta1"
    group["spec"]["resourceClaims"] = [entry]
    for member in members:
        del member["metadata"]["labels"]
        member["spec"]["schedulingGroup"] = {"podGroupName": name}
    return [group, *members]


@pytest.mark.parametrize(("size", "minimum", "placed"), [(3, 3, 3), (4, 4, 0), (4, 1, 3)])
def test_a_shared_claim_on_a_nodes_devices_counts_once_and_keeps_all_there(size, minimum, placed):
    machines = [machine(name, devices(2), cpu=3) for name in "ab"]
    wanted = [claim("c", ask(2)), gang("g", size, named("c"), cpu=1, minimum=minimum)]
    decision = plan(machines, wanted)
    assert (len(decision.assignments), decision.proven) == (placed, True)
    assert len(set(nodes_of(decision))) <= 1


def test_no_sharer_is_placed_without_the_devices():
    cluster = [machine("a", devices(1)), allocated("other", "a", [0])]
    assert not plan(cluster, claim("c", ask(1)), gang("g", 3, named("c"), minimum=1)).assignments


@pytest.mark.parametrize(("size", "racks"), [(4, 1), (5, 0)])
def test_a_rack_wide_claim_keeps_its_users_in_one_rack(size, racks):
    decision = plan(RACKS, LINKS, claim("c", ONE_LINK), gang("g", size, named("c"), cpu=1))
    assert (len(racks_of(decision)), decision.proven) == (racks, True)
    assert racks or "ResourceClaim c" in decision.message


def test_a_rack_whose_device_is_taken_is_avoided():
    taken = allocated("other", "rack-0", [0], driver=LINK, reach=in_rack("rack-0"))
    assert racks_of(plan(RACKS, LINKS, taken, claim("c", ONE_LINK), gang("g", 2, named("c")))) == [
        1
    ]


def test_an_allocated_claim_confines_its_users():
    shared = allocated("c", "rack-1", [0], driver=LINK, reach=in_rack("rack-1"))
    decision = plan(RACKS, LINKS, shared, gang("g", 6, named("c"), cpu=1, minimum=1))
    assert nodes_of(decision) == ["node-2", "node-2", "node-3", "node-3"]


def test_each_gang_gets_a_rack_wide_device_of_its_own():
    wanted = [[claim(name, ONE_LINK), gang(name, 2, named(name))] for name in "xyz"]
    first, second, third = plans(RACKS, LINKS, wanted)
    assert sorted(racks_of(first) + racks_of(second)) == [0, 1]
    assert third.outcome is Outcome.UNSCHEDULABLE
    assert f"0 of 2 shared pools of {LINK}" in third.message


def test_a_second_gang_on_the_same_claim_joins_the_first():
    gangs = [gang(name, 2, named("c"), cpu=1) for name in "xyz"]
    first, second, third = plans(RACKS, LINKS, claim("c", ONE_LINK), gangs)
    assert racks_of(first) == racks_of(second) != []
    assert not third.assignments


@pytest.mark.parametrize(("groups", "racks"), [("xy", [0, 1]), ("xyz", [])])
def test_the_claims_of_one_tree_compete_for_a_pool(groups, racks):
    leaves = [[claim(n, ONE_LINK), gang(n, 2, named(n), parent="top")] for n in groups]
    assert racks_of(plan(RACKS, LINKS, builders.composite("top", len(groups)), leaves)) == racks


def test_per_pod_claims_draw_on_each_racks_pool():
    pools = [rack_pool("rack-0", 5), rack_pool("rack-1", 2)]
    wanted = [template("t", ask(2, of=LINK)), gang("g", 8, each("t"), minimum=1)]
    decision = plan(RACKS, pools, wanted)
    assert [int(node[-1]) // 2 for node in nodes_of(decision)] == [0, 0, 1]


def test_devices_that_all_nodes_reach_are_counted_once():
    everywhere = pool("all", devices(3), LINK, allNodes=True)
    decision = plan(RACKS, everywhere, template("t", ONE_LINK), gang("g", 8, each("t"), minimum=1))
    assert len(decision.assignments) == 3


def test_a_victim_frees_a_rack_wide_device_for_another_node():
    victim = pod("v", named("old"), node="node-0", priority="low")
    old = allocated("old", "rack-0", [0], ["v"], LINK, in_rack("rack-0"))
    where = {"kubernetes.io/hostname": "node-1"}
    wanted = [claim("c", ONE_LINK), gang("g", 2, named("c"), priority="high", nodeSelector=where)]
    decision = plan(RACKS, LINKS, victim, old, wanted)
    assert (victims_of(decision), nodes_of(decision)) == (["v"], ["node-1", "node-1"])
    assert decision.proven


def test_a_shared_link_goes_with_per_pod_gpus():
    gpus = [pool("node-0", devices(2)), pool("node-2", devices(2)), pool("node-3", devices(2))]
    wanted = [claim("c", ONE_LINK), template("t", ask(2)), gang("g", 2, named("c"), each("t"))]
    assert nodes_of(plan(RACKS, LINKS, gpus, wanted)) == ["node-2", "node-3"]


def test_a_native_groups_template_yields_one_claim():
    assert (
        len(racks_of(plan(RACKS, LINKS, template("t", ONE_LINK), native("g", 3, each("t"))))) == 1
    )


def test_on_any_other_group_a_template_yields_a_claim_for_each_pod():
    group, *members = gang("g", 3, each("t"), minimum=1)
    group["spec"]["resourceClaims"] = [each("t")]
    assert len(plan(RACKS, LINKS, template("t", ONE_LINK), group, members).assignments) == 2


def test_pools_whose_nodes_overlap_in_part_are_not_modelled():
    pools = [rack_pool("rack-0"), pool("all", devices(1), LINK, allNodes=True)]
    decision = plan(RACKS, pools, template("t", ONE_LINK), gang("g", 1, each("t"), cpu=3))
    assert "sets of nodes overlap in part" in decision.message


def test_more_sharers_than_a_claim_can_reserve_are_reported():
    cluster = [builders.nodes(3, 0, per_rack=3), rack_pool("rack-0"), claim("c", ONE_LINK)]
    decision = plan(cluster, gang("g", 257, named("c")))
    assert decision.outcome is Outcome.UNSCHEDULABLE
    assert (
        "257 pods would share ResourceClaim c, whose status.reservedFor has 256" in decision.message
    )
    assert len(plan(cluster, gang("g", 260, named("c"), minimum=2)).assignments) == 256
    assert len(plan(cluster, native("g", 257, named("c"))).assignments) == 257


def test_existing_reservations_leave_fewer_places():
    reserved = ["g-0", *(f"other-{i}" for i in range(254))]
    shared = allocated("c", "rack-0", [0], reserved, LINK, in_rack("rack-0"))
    assert len(plan(RACKS, LINKS, shared, gang("g", 4, named("c"), minimum=1)).assignments) == 2
