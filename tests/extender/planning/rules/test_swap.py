"""The swap annotation, for trees and for ungrouped pods."""

import pytest

from extender.objects.names import SWAP_ANNOTATION, SWAP_BEHAVIOR_LABEL
from extender.planning.rules.swap import liking, refusals
from extender.sandbox.builders import gang, pod
from extender.simulation.planner import plan_all
from solver.plan import Outcome
from tests.extender.planning.rules.builders import container, swap_node, swapping
from tests.extender.planning.rules.planning import (
    POLICY,
    plan,
    plans,
    state,
    terminating,
    used,
    victims,
)

PLAIN, SWAP = swap_node("plain", swap=0), swap_node("swap")
DISABLED = swap_node("disabled", labels={SWAP_BEHAVIOR_LABEL: "NoSwap"})


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("mode", "node"), [("require", "swap"), ("prefer", "swap"), ("avoid", "plain")]
)
def test_a_gang_goes_where_it_asks(mode, node, order):
    assert used(plan([PLAIN, SWAP][::order], gang("job", 2, **swapping(mode)))) == [node] * 2


@pytest.mark.parametrize(("mode", "node"), [("prefer", PLAIN), ("avoid", SWAP)])
def test_prefer_and_avoid_settle_for_what_there_is(mode, node):
    assert plan(node, gang("job", 2, **swapping(mode))).outcome is Outcome.PLACED


def test_require_waits_for_a_node_that_offers_swap():
    decision = plan(PLAIN, DISABLED, gang("job", 1, **swapping("require")))
    assert decision.outcome is Outcome.UNSCHEDULABLE
    assert "0 of 2 matching nodes offer swap" in decision.message


@pytest.mark.parametrize(
    ("sized", "saying"),
    [
        (container(), "BestEffort"),
        (container(cpu=1, memory="1Gi", limits={"cpu": "1", "memory": "1Gi"}), "Guaranteed"),
        (container(memory="1Gi", limits={"memory": "1Gi"}), "equal to its limit"),
    ],
)
def test_require_on_a_pod_that_gets_no_swap_says_so(sized, saying):
    options = swapping("require") | {"containers": [sized]}
    decision = plan(SWAP, gang("job", 1, **options))
    assert not decision.assignments
    assert saying in decision.message
    cluster = state(SWAP, pod("lone", **options))
    assert saying in refusals(cluster, cluster.pods["lone"], ["swap"])["swap"]


DENSITIES = pytest.mark.parametrize(
    ("node", "others", "options", "expected"),
    [
        pytest.param(swap_node("n", swap=0), [], swapping("prefer"), 4, id="limits without swap"),
        pytest.param(swap_node("n"), [], swapping("prefer"), 12, id="swap covers the limits"),
        pytest.param(swap_node("n", swap=12), [], swapping("prefer"), 6, id="only its own share"),
        pytest.param(swap_node("n", swap=99), [], swapping("prefer", 2), 6, id="requests fit RAM"),
        pytest.param(swap_node("n"), [], swapping("prefer", 1, 0), 12, id="no limit"),
        pytest.param(swap_node("n"), [], swapping("prefer", 0, 3), 4, id="no request, no swap"),
        pytest.param(
            swap_node("n", swap=12),
            [pod("other", node="n", containers=swapping("", 4, 12)["containers"])],
            swapping("require"),
            4,
            id="beside another pod's request",
        ),
        pytest.param(
            swap_node("n", swap=12),
            [pod("other", node="n", **swapping("prefer", 2, 10))],
            swapping("require"),
            2,
            id="beside the limit of one that opted in",
        ),
    ],
)


@DENSITIES
def test_how_many_members_fit(node, others, options, expected):
    assert len(plan(node, others, gang("job", 20, minimum=1, **options)).assignments) == expected


@DENSITIES
def test_as_many_ungrouped_pods_fit(node, others, options, expected):
    cluster = state(node, others, [pod(f"p{i}", **options) for i in range(20)])
    for uid in list(cluster.pending):
        if not refusals(cluster, cluster.pods[uid], ["n"]):
            cluster.assume(uid, "n")
            assert refusals(cluster, cluster.pods[uid], ["n"]) == {}, "it was counted twice"
    assert 20 - len(cluster.pending) == expected


def test_each_node_has_its_own_density():
    decision = plan(PLAIN, SWAP, gang("job", 20, minimum=1, **swapping("prefer")))
    assert used(decision) == ["plain"] * 4 + ["swap"] * 12


def test_avoid_does_not_opt_in():
    assert len(plan(PLAIN, gang("job", 20, minimum=1, **swapping("avoid"))).assignments) == 12


def test_a_victim_frees_its_whole_charge():
    running = [
        pod("large", node="plain", **swapping("prefer", 1, 9)),
        pod("small", 0, node="plain", memory="3Gi"),
    ]
    decision = plan(PLAIN, running, gang("job", 3, priority="high", **swapping("prefer")))
    assert (victims(decision), decision.proven) == (["large"], True)


def test_a_terminating_pods_charge_is_room_on_its_way():
    old = terminating(pod("old", node="plain", **swapping("prefer", 1, 12)))
    assert plan(PLAIN, old, gang("job", 4, **swapping("prefer"))).outcome is Outcome.PLACED


def test_held_members_are_charged():
    first = gang("first", 3, priority="high", **swapping("prefer"))
    decisions = plans(PLAIN, first, gang("job", 4, minimum=1, **swapping("prefer")))
    assert len(decisions["job"].assignments) == 1

    cluster = state(PLAIN, first, pod("lone", **swapping("prefer", 1, 4)))
    assert refusals(cluster, cluster.pods["lone"], ["plain"]) == {}
    list(plan_all(cluster, POLICY))
    assert "is 4096Mi" in refusals(cluster, cluster.pods["lone"], ["plain"])["plain"]


@pytest.mark.parametrize(
    ("mode", "refused", "liked"),
    [
        ("require", {"plain", "disabled", "new"}, [1, 0, 0, 0]),
        ("prefer", {"new"}, [1, 0, 0, 0]),
        ("avoid", set(), [-1, 0, 0, 0]),
    ],
)
def test_an_ungrouped_pods_nodes(mode, refused, liked):
    cluster = state(SWAP, PLAIN, DISABLED, pod("lone", **swapping(mode)))
    asked = cluster, cluster.pods["lone"], ["swap", "plain", "disabled", "new"]
    assert (set(refusals(*asked)), liking(*asked)) == (refused, liked)


def test_a_malformed_annotation_changes_nothing():
    decision = plan(PLAIN, gang("job", 12, **swapping("always")))
    assert len(decision.assignments) == 12
    [note] = decision.assignments[0].pod.notes
    assert SWAP_ANNOTATION in note
    assert "always" in note
