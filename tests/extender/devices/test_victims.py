"""Which evictions free devices, and which would be a guess."""

import pytest

from extender.cluster.intake import cluster_of
from extender.objects.policy import Policy
from extender.planning.problem.attempt import Attempt, signature_of
from extender.planning.stages.deciding import decide
from extender.planning.teams.rights import rights_of
from extender.planning.trees.tree import tree_of
from extender.simulation.planner import plan_all
from extender.views.plans import proof_of
from solver.plan import Outcome
from solver.search import solve
from tests.extender.devices.builders import (
    BIG,
    GPU,
    SAME_NUMA,
    SMALL,
    allocated,
    ask,
    builders,
    claim,
    cluster,
    devices,
    each,
    gang,
    holder,
    machine,
    named,
    nodes_of,
    plan,
    plans,
    pod,
    stored,
    template,
    victims_of,
)  # fmt: skip


def urgent(*asks, size=1, **options):
    return [template("t", *asks, **options), gang("g", size, each("t"), priority="high")]


def singles(node, numbers):
    return [holder(f"{node}{n}", node, [n]) for n in numbers]


def test_the_fewest_victims_free_their_own_claims():
    machines = [machine(name, devices(4)) for name in "ab"]
    held = [singles("a", range(4)), holder("wide", "b", [0, 1, 2]), holder("narrow", "b", [3])]
    decision = plan(machines, held, urgent(ask(3)))
    assert (victims_of(decision), nodes_of(decision), decision.proven) == (["wide"], ["b"], True)
    assert f"frees 3 {GPU} on b" in decision.victims[0].reason


def test_only_a_victim_with_a_matching_device_is_evicted():
    items = devices(2, "small") + devices(1, "big")
    assert victims_of(plan(machine("a", items), singles("a", range(3)), urgent(ask(1, BIG)))) == [
        "a2"
    ]


def test_victims_are_gathered_within_one_attribute_value():
    items = devices(2, numa=0) + devices(2, numa=1)
    held = [holder("kept", "a", [0], "urgent"), singles("a", [2, 3])]
    decision = plan(machine("a", items), held, urgent(ask(2), constraints=[SAME_NUMA]))
    assert (victims_of(decision), decision.proven) == (["a2", "a3"], True)


def test_a_plan_that_may_miss_a_combination_is_not_called_proven():
    items = devices(2, numa=0) + devices(2, numa=1)
    held = singles("a", range(4))
    decision = plan(machine("a", items), held, urgent(ask(2), constraints=[SAME_NUMA]))
    assert victims_of(decision) in (["a0", "a1"], ["a2", "a3"])
    assert not decision.proven
    assert decision.cost == decision.bound
    assert "more strictly than kube-scheduler" in proof_of(decision)
    assert "time limit" not in proof_of(decision)


def test_a_running_pod_written_with_a_template_is_a_victim_too():
    running = [pod(f"v{i}", each("one"), node="a", priority="low") for i in range(2)]
    decision = plan(machine("a", devices(3)), template("one", ask(1)), running, urgent(ask(2)))
    assert len(victims_of(decision)) == 1


def test_a_leaving_pods_devices_are_room_on_its_way():
    leaving, its_claim = holder("leaving", "a", [0])
    leaving["metadata"]["deletionTimestamp"] = "2026-01-02T00:00:00Z"
    decision = plan(machine("a", devices(2)), leaving, its_claim, singles("a", [1]), urgent(ask(1)))
    assert (nodes_of(decision), victims_of(decision)) == (["a"], [])


@pytest.mark.parametrize(("schedulers", "victims"), [(frozenset({"gangsat"}), []), (None, ["a1"])])
def test_the_claim_of_a_pod_that_is_gone_is_leaving_only_if_all_pods_are_known(schedulers, victims):
    held = [allocated("stale", "a", [0], ["gone"]), singles("a", [1])]
    wanted = [claim("c", ask(1)), gang("g", 1, named("c"), priority="high")]
    decision = plan(machine("a", devices(2)), held, wanted, schedulers=schedulers)
    assert (nodes_of(decision), victims_of(decision)) == (["a"], victims)


def test_a_live_cluster_evicts_only_once_the_claim_has_been_made():
    full = [machine("a", devices(1)), holder("v", "a", [0])]
    *wanted, member = stored(urgent(ask(1)))
    assert "have yet to be made" in plan(full, wanted, member, schedulers={"gangsat"}).message
    member["status"] = {"resourceClaimStatuses": [{"name": "t", "resourceClaimName": "made"}]}
    made = claim("made", ask(1))
    assert victims_of(plan(full, wanted, member, made, schedulers={"gangsat"})) == ["v"]


def test_what_one_gangs_evictions_free_is_not_given_to_the_next():
    held = [holder("first", "a", [0, 1]), holder("second", "a", [2, 3])]
    gangs = [gang(name, 1, each("t"), priority="high") for name in "xyz"]
    decisions = plans(machine("a", devices(4)), held, template("t", ask(2)), gangs)
    assert sorted(map(victims_of, decisions[:2])) == [["first"], ["second"]]
    assert decisions[2].outcome is Outcome.UNSCHEDULABLE


def sharers(**options):
    running = gang("old", 2, named("c"), node="a", priority="low", **options)
    return [*running, allocated("c", "a", [0], ["old-0", "old-1"])]


def test_a_shared_claim_is_freed_by_evicting_its_whole_unit():
    decision = plan(machine("a", devices(1)), sharers(disrupt_all=True), urgent(ask(1)))
    assert victims_of(decision) == ["old-0", "old-1"]


def test_a_claim_that_separate_victims_share_is_not_counted_on():
    decision = plan(machine("a", devices(1)), sharers(), urgent(ask(1)))
    assert (decision.outcome, decision.proven) == (Outcome.UNSCHEDULABLE, False)
    assert "a claim that separate victims share" in decision.message


@pytest.mark.parametrize("link", ["spec", "reservedFor", "owner"])
def test_evicting_members_never_frees_a_groups_claim(link):
    group, *_, shared = old = sharers(disrupt_all=True)
    reference = {"apiGroup": "scheduling.k8s.io", "name": "old", "uid": "old"}
    if link == "spec":
        group["spec"]["resourceClaims"] = [named("c")]
    elif link == "reservedFor":
        shared["status"]["reservedFor"] = [reference | {"resource": "podgroups"}]
    else:
        shared["metadata"]["ownerReferences"] = [reference | {"kind": "PodGroup"}]
    assert plan(machine("a", devices(1)), old, urgent(ask(1))).outcome is Outcome.UNSCHEDULABLE


def test_a_claim_that_the_gang_itself_uses_is_not_freed():
    wanted = [template("t", ask(1)), gang("g", 1, each("t"), named("v"), priority="high")]
    decision = plan(machine("a", devices(1)), holder("v", "a", [0]), wanted)
    assert decision.outcome is Outcome.UNSCHEDULABLE


def test_no_eviction_rests_on_the_order_in_which_pods_are_served():
    """If `any` came first, the scheduler would give it the one big device."""
    items = devices(1, "big") + devices(1, "small")
    pods = [pod(name, each(name), group="g", priority="high") for name in ("any", "big")]
    wanted = [template("any", ask(1)), template("big", ask(1, BIG)), builders.pod_group("g", 2)]
    one = [machine("a", items), holder("v", "a", [0, 1])]
    decision = plan(one, wanted, pods)
    assert (decision.outcome, decision.proven) == (Outcome.UNSCHEDULABLE, False)
    two = [one, machine("b", items), holder("w", "b", [0, 1])]
    assert nodes_of(plan(two, wanted, pods)) == ["a", "b"]


def test_no_eviction_is_made_beside_a_held_pod_that_may_take_the_device():
    items = devices(1, "big") + devices(1, "small")
    first = [template("any", ask(1)), gang("first", 1, each("any"), priority="urgent")]
    _, second = plans(machine("a", items), singles("a", [0]), first, urgent(ask(1, BIG)))
    assert (second.outcome, second.proven) == (Outcome.UNSCHEDULABLE, False)


UNCOVERED = [
    ({}, [ask(2)], [{"distinctAttribute": "example.com/numa"}], "distinctAttribute"),
    ({}, [ask(1, capacity={"requests": {"memory": "1Gi"}})], [], "'capacity'"),
    ({}, [ask(1, "device.driver.reverse() == 'x'")], [], "the function 'reverse'"),
    ({}, [ask(1, f"{SMALL} || device.attributes['x'].y")], [], "2 of 2 devices lack"),
    ({"bindingConditions": ["Attached"]}, [ask(1)], [], "bindingConditions"),
    ({"allowMultipleAllocations": True}, [ask(1)], [], "allowMultipleAllocations"),
]


@pytest.mark.parametrize(("fields", "asks", "constraints", "name"), UNCOVERED)
def test_a_feature_that_is_not_covered_is_named_and_evicts_nobody(fields, asks, constraints, name):
    full = [machine("a", devices(2, **fields), cpu=1), holder("v", "a", [0, 1], cpu=1)]
    wanted = template("t", *asks, constraints=constraints)
    decision = plan(full, wanted, gang("g", 1, each("t"), priority="high", cpu=1))
    assert (decision.outcome, decision.proven) == (Outcome.UNSCHEDULABLE, False)
    assert name in decision.message


@pytest.mark.parametrize(("size", "victims"), [(1, ["v"]), (2, [])])
def test_an_offered_node_vouches_for_one_pod_with_such_a_feature(size, victims):
    asks, apart = ask(2), [{"distinctAttribute": "example.com/numa"}]
    state = cluster(
        machine("a", devices(4), cpu=2),
        builders.pod("v", 0, node="a", priority="low", cpu=2),
        template("t", asks, constraints=apart),
        gang("g", size, each("t"), priority="high", cpu=1),
    )
    [root] = state.forest.groups
    tree = tree_of(state, root)
    attempt = Attempt(
        state,
        Policy(schedulers=None),
        tree,
        rights_of(state, tree),
        offered={signature_of(next(tree.pending())): {"a"}},
    )
    stages = decide(attempt)
    with pytest.raises(StopIteration) as decided:  # noqa: PT012
        question = next(stages)
        while True:
            question = stages.send(solve(question.problem, 30))
    assert victims_of(decided.value.value) == victims


def test_without_any_object_of_the_api_claims_are_not_modelled():
    full = [builders.node("a", 0, cpu=1), builders.pod("v", 0, node="a", priority="low", cpu=1)]
    state = cluster_of(stored(full, gang("g", 1, named("c"), priority="high", cpu=1)))
    [result] = plan_all(state, Policy(schedulers=None))
    assert result.decision.outcome is Outcome.UNSCHEDULABLE
    assert "spec.resourceClaims" in result.decision.message
