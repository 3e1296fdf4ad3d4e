"""Required pod affinity, and the members that bind first."""

import pytest

from extender.planning.rules.affinity import leaders
from extender.sandbox.builders import RACK, gang, node, nodes, pod, pod_group
from extender.simulation.planner import plan_all
from solver.plan import Outcome
from tests.extender.planning.rules.builders import HOST, app, near, term
from tests.extender.planning.rules.planning import (
    POLICY,
    assignments,
    nominated,
    plan,
    plans,
    state,
    terminating,
    used,
    victims,
)


def member(name, label, wants="", gpus=1, key=HOST, on="", **options):
    options |= {"affinity": near(term(wants, key))} if wants else {}
    options |= {"nodeSelector": {HOST: on}} if on else {}
    return app(name, label, gpus, group="job", **options)


def job(*members):
    return [pod_group("job", len(members)), *members]


def flock(name, size, gpus=1, **options):
    """Pods that only want each other's rack."""
    return gang(name, size, gpus, labels={"app": "x"}, affinity=near(term("x", RACK)), **options)


def test_workers_join_their_leader_where_all_fit():
    workers = [member(f"w{i}", "worker", "leader", 3) for i in range(2)]
    decision = plan(node("small", 6), node("large", 8), job(member("l", "leader"), *workers))
    assert used(decision) == ["large"] * 3


def test_the_pod_that_a_member_needs_is_not_the_victim():
    running = [app("cache", "cache", 4, node="node-0"), pod("b", 4, node="node-0", priority="low")]
    decision = plan(
        nodes(2), running, gang("job", 1, priority="high", affinity=near(term("cache")))
    )
    assert (used(decision), victims(decision), decision.proven) == (["node-0"], ["b"], True)


def test_one_pod_must_match_every_term():
    running = [app("a", "a", node="node-0"), app("b", "b", node="node-0")]
    decision = plan(nodes(1), running, gang("job", 1, affinity=near(term("a"), term("b"))))
    assert decision.outcome is Outcome.UNSCHEDULABLE


@pytest.mark.parametrize(
    "cache",
    [
        pytest.param(terminating(app("cache", "cache", node="node-0")), id="terminating"),
        pytest.param(nominated(app("cache", "cache"), "node-0"), id="nominated"),
        pytest.param(gang("first", 1, priority="high", labels={"app": "cache"}), id="held"),
    ],
)
def test_a_pod_that_may_not_be_there_is_no_company(cache):
    decision = plans(nodes(1), cache, gang("job", 1, affinity=near(term("cache"))))["job"]
    assert decision.outcome is Outcome.UNSCHEDULABLE
    assert "pod affinity" in decision.message


def test_pods_that_match_their_own_term_share_a_domain():
    racks = [node("a", rack="one"), node("b", rack="two"), node("c", rack="two")]
    assert used(plan(racks, flock("job", 2, 8))) == ["b", "c"]
    assert plan(racks, flock("job", 3, 8)).outcome is Outcome.UNSCHEDULABLE


@pytest.mark.parametrize(
    "match",
    [
        pytest.param(app("x", "x", 8, node="node-2"), id="running"),
        pytest.param(terminating(app("x", "x", 8, node="node-2")), id="terminating"),
        pytest.param(nominated(app("x", "x", 8), "node-2"), id="nominated"),
    ],
)
def test_they_follow_a_match_that_is_there_first(match):
    assert used(plan(nodes(6, per_rack=2), match, flock("job", 1, 8))) == ["node-3"]


def test_they_never_rely_on_arriving_before_a_sibling_that_needs_nobody():
    decision = plan(nodes(2), job(member("l", "x", gpus=8), member("w", "x", "x")))
    assert (decision.outcome, decision.proven) == (Outcome.UNSCHEDULABLE, False)


def test_members_that_wait_for_each_other_do_not_fit():
    decision = plan(nodes(1), job(member("a", "a", "b"), member("b", "b", "a")))
    assert decision.outcome is Outcome.UNSCHEDULABLE


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        pytest.param(job(member("a", "a"), member("b", "b")), {}, id="no affinity"),
        pytest.param(
            job(member("l", "l"), member("w", "w", "l"), member("other", "o")),
            {"l": 0},
            id="a leader",
        ),
        pytest.param(
            job(member("c", "c", "b"), member("b", "b", "a"), member("a", "a")),
            {"a": 0, "b": 1},
            id="a chain",
        ),
        pytest.param(flock("job", 3), {}, id="pods that match their own term"),
        pytest.param(
            job(member("l", "x"), member("w", "x", "x")), {}, id="and a sibling in the same place"
        ),
        pytest.param(
            job(member("x", "x", "x"), member("w", "w", "x")),
            {"x": 0},
            id="and a sibling that does not match",
        ),
        pytest.param(
            job(
                member("near", "l", on="node-0"),
                member("far", "l", on="node-1"),
                member("w", "w", "l", on="node-0"),
            ),
            {"near": 0},
            id="only the match in the same domain",
        ),
        pytest.param(
            [
                app("old", "l", node="node-0"),
                job(member("l", "l"), member("w", "w", "l", on="node-0")),
            ],
            {},
            id="a running match will do",
        ),
    ],
)
def test_leaders_of_a_held_plan(items, expected):
    cluster = state(nodes(2, per_rack=2), items)
    [result] = plan_all(cluster, POLICY)
    assert assignments(result.decision).keys() == cluster.pending.keys()
    assert leaders(cluster, list(cluster.pending.values())) == expected


def test_without_a_hold_every_match_leads():
    cluster = state(nodes(1), job(member("a", "l"), member("b", "l"), member("w", "w", "l")))
    assert leaders(cluster, list(cluster.pending.values())) == {"a": 0, "b": 0}


def test_without_a_hold_a_chain_may_start_at_a_running_pod():
    chain = job(member("w", "w", "l"), member("l", "l", "store"))
    cluster = state(nodes(1), app("store", "store", node="node-0"), chain)
    assert leaders(cluster, list(cluster.pending.values())) == {"l": 0}
