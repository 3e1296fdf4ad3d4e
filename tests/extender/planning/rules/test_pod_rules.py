"""Host ports, anti-affinity, spread and volumes, from JSON to plan."""

from collections import Counter

import pytest

from extender.planning.rules.leaving import in_the_way
from extender.sandbox.builders import RACK, gang, namespace, node, nodes, pod, pod_group
from extender.simulation.planner import plan_all
from solver.plan import Outcome
from tests.extender.planning.rules.builders import (
    HOST,
    among,
    apart,
    app,
    bound_volume,
    claim,
    container,
    listening,
    mounting,
    near,
    spread,
    term,
)
from tests.extender.planning.rules.planning import (
    POLICY,
    assignments,
    nominated,
    plan,
    plans,
    problem,
    state,
    terminating,
    used,
    victims,
    within,
)

JOB = {"app": "job"}
OBSTACLES = pytest.mark.parametrize(
    ("member", "other"),
    [
        pytest.param({"containers": listening(80)}, {"containers": listening(80)}, id="a port"),
        pytest.param({"affinity": apart(term("db"))}, {"labels": {"app": "db"}}, id="own term"),
        pytest.param({"labels": JOB}, {"affinity": apart(term("job"))}, id="the other's term"),
    ],
)


@OBSTACLES
class TestAPodInTheWay:
    def test_keeps_a_member_off_its_node(self, member, other):
        blocker = pod("other", node="node-0", priority="low", **other)
        decision = plan(nodes(2), blocker, gang("job", 1, priority="high", **member))
        assert (used(decision), victims(decision)) == (["node-1"], [])

    def test_is_evicted_and_its_neighbour_is_not(self, member, other):
        running = [pod("other", node="node-0", **other), pod("neighbour", node="node-0")]
        decision = plan(nodes(1), running, gang("job", 1, priority="high", **member))
        assert (used(decision), victims(decision), decision.proven) == (["node-0"], ["other"], True)

    def test_stays_at_an_equal_priority(self, member, other):
        decision = plan(nodes(1), pod("other", node="node-0", **other), gang("job", 1, **member))
        assert decision.outcome is Outcome.UNSCHEDULABLE
        assert "host port 80/TCP" in decision.message or "anti-affinity" in decision.message

    def test_is_waited_for_if_it_is_terminating(self, member, other):
        leaving = terminating(pod("other", node="node-0", **other))
        decision = plan(nodes(1), leaving, gang("job", 1, **member))
        assert (used(decision), victims(decision)) == (["node-0"], [])

    def test_is_not_waited_for_if_another_node_is_ready(self, member, other):
        leaving = terminating(pod("other", node="node-0", **other))
        assert used(plan(nodes(2), leaving, gang("job", 1, **member))) == ["node-1"]

    def test_is_outwaited_only_on_the_planned_node(self, member, other):
        leaving = [terminating(pod(f"on-{i}", node=f"node-{i}", **other)) for i in range(2)]
        harmless = terminating(pod("harmless", node="node-1"))
        job = gang("job", 1, nodeSelector={HOST: "node-1"}, **member)
        cluster = state(nodes(2), leaving, harmless, job)
        [result] = plan_all(cluster, POLICY)
        assert [each.name for each in in_the_way(cluster, result.decision.assignments)] == ["on-1"]

    def test_counts_while_it_is_held(self, member, other):
        decisions = plans(
            nodes(1), gang("first", 1, priority="high", **other), gang("job", 1, **member)
        )
        assert (used(decisions["first"]), used(decisions["job"])) == (["node-0"], [])

    @pytest.mark.parametrize(("priority", "expected"), [("high", []), ("low", ["node-0"])])
    def test_counts_while_nominated_unless_outranked(self, member, other, priority, expected):
        nominee = nominated(pod("other", priority=priority, **other), "node-0")
        assert used(plan(nodes(1), nominee, gang("job", 1, priority="high", **member))) == expected


@pytest.mark.parametrize("running", [True, False], ids=["running", "a member"])
@pytest.mark.parametrize(
    ("mine", "theirs", "fits"),
    [
        ({}, {}, False),
        ({}, {"protocol": "UDP"}, True),
        ({}, {"hostIP": "10.0.0.1"}, False),
        ({"hostIP": "10.0.0.1"}, {}, False),
        ({"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.1"}, False),
        ({"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.2"}, True),
    ],
)
def test_ports_clash_by_protocol_and_address(mine, theirs, fits, running):
    where = {"node": "node-0"} if running else {"group": "job"}
    decision = plan(
        nodes(1),
        pod_group("job", 1 if running else 2),
        pod("mine", group="job", containers=listening(80, **mine)),
        pod("theirs", containers=listening(80, **theirs), **where),
    )
    assert bool(decision.assignments) == fits


def test_a_range_of_ports_is_one_resource():
    ports = [container(ports=[{"hostPort": 8000 + i} for i in range(50)])]
    names = [r.name for r in problem(nodes(2), gang("job", 2, containers=ports)).resources]
    assert [name for name in names if "port" in name] == ["host port 8000/TCP"]


def test_members_that_repel_each_other_take_a_rack_each():
    options = {"labels": JOB, "affinity": apart(term("job", RACK))}
    decision = plan(nodes(6, per_rack=2), gang("job", 3, **options))
    assert sorted(int(name[-1]) // 2 for name in used(decision)) == [0, 1, 2]
    assert plan(nodes(6, per_rack=2), gang("job", 4, **options)).outcome is Outcome.UNSCHEDULABLE


def test_one_members_term_repels_a_sibling_without_one():
    members = [pod("a", group="job", affinity=apart(term("b"))), app("b", "b", group="job")]
    assert used(plan(nodes(2), pod_group("job", 2), members)) == ["node-0", "node-1"]


def test_a_victim_can_be_on_another_node_of_the_rack():
    decision = plan(
        node("gpu", rack="r"),
        node("cpu", 0, rack="r"),
        app("db", "db", 0, node="cpu"),
        gang("job", 2, priority="high", affinity=apart(term("db", RACK))),
    )
    assert (used(decision), victims(decision)) == (["gpu", "gpu"], ["db"])


@pytest.mark.parametrize(
    ("scope", "fits"),
    [
        ({}, True),
        ({"namespaces": ["team"]}, False),
        ({"namespaceSelector": {}}, False),
        ({"namespaceSelector": {"matchLabels": {"tier": "gold"}}}, False),
        ({"namespaceSelector": {"matchLabels": {"tier": "tin"}}}, True),
    ],
)
def test_a_term_sees_only_its_namespaces(scope, fits):
    team = namespace("team")
    team["metadata"]["labels"] = {"tier": "gold"}
    db = within("team", app("db", "db", node="node-0"))
    decision = plan(nodes(1), team, db, gang("job", 1, affinity=apart(term("db", **scope))))
    assert bool(decision.assignments) == fits


def spreading(size, key=HOST, name="job", priority="", **more):
    constraints = spread("job", key, **more)
    return gang(name, size, labels=JOB, priority=priority, topologySpreadConstraints=constraints)


def test_spread_evens_out_what_runs_already():
    running = [app(f"old-{i}", "job", node="node-0") for i in range(2)]
    decision = plan(nodes(3), running, spreading(4))
    assert Counter(used(decision)) == {"node-1": 2, "node-2": 2}


def test_spread_evicts_to_fill_the_emptiest_domain():
    decision = plan(nodes(2), pod("full", 8, node="node-1"), spreading(2, priority="high"))
    assert (used(decision), victims(decision)) == (["node-0", "node-1"], ["full"])


@pytest.mark.parametrize(
    ("more", "fits"),
    [
        pytest.param({}, False, id="a tainted node is an empty domain"),
        pytest.param({"nodeTaintsPolicy": "Honor"}, True, id="unless taints are honoured"),
        pytest.param({"nodeTaintsPolicy": "Honor", "minDomains": 2}, False, id="too few domains"),
    ],
)
def test_which_domains_spread_counts(more, fits):
    tainted = node("tainted", taints=[{"key": "x", "effect": "NoSchedule"}])
    assert bool(plan(nodes(1), tainted, spreading(2, **more)).assignments) == fits


def test_spread_counts_neither_terminating_pods_nor_other_namespaces():
    running = [
        terminating(app("old", "job", node="node-0")),
        within("team", app("foreign", "job", node="node-0")),
    ]
    assert used(plan(nodes(1), node("empty", 0), running, spreading(1))) == ["node-0"]


def test_spread_names_a_label_that_no_node_has():
    assert f"no matching node has {RACK}" in plan(nodes(2), spreading(2, RACK)).message


def test_spread_counts_a_held_pod():
    decisions = plans(nodes(2), spreading(1, name="first", priority="high"), spreading(1))
    assert sorted(used(decisions["first"]) + used(decisions["job"])) == ["node-0", "node-1"]


def test_spread_does_not_rely_on_a_nominated_pod():
    nominee = nominated(app("maybe", "job", 8), "node-1")
    assert plan(nodes(2), nominee, spreading(2)).outcome is Outcome.UNSCHEDULABLE


def with_claims(*claims, **options):
    pods = [pod(f"job-{c}", group="job", volumes=mounting(c), **options) for c in claims]
    return [pod_group("job", len(pods)), pods]


def test_each_member_goes_to_its_own_volume():
    disks = [bound_volume("a", among(HOST, "node-2")), bound_volume("b", among(RACK, "rack-1"))]
    decision = plan(nodes(3, per_rack=1), disks, with_claims("a", "b"))
    assert assignments(decision) == {"job-a": "node-2", "job-b": "node-1"}


def test_victims_are_chosen_where_the_volume_is():
    disk, full = bound_volume("a", among(HOST, "node-1")), pod("full", 8, node="node-1")
    decision = plan(nodes(2), disk, full, with_claims("a", priority="high"))
    assert (used(decision), victims(decision), decision.proven) == (["node-1"], ["full"], True)


@pytest.mark.parametrize(
    ("storage", "saying"),
    [
        ([], "PersistentVolumeClaim a does not exist"),
        ([claim("a", "lost")], "PersistentVolume lost of a does not exist"),
        (bound_volume("a", among(HOST, "gone")), "PersistentVolumeClaim a reaches 0 of"),
    ],
)
def test_a_volume_that_cannot_be_had_is_named(storage, saying):
    decision = plan(nodes(1), storage, with_claims("a"))
    assert decision.outcome is Outcome.UNSCHEDULABLE
    assert saying in decision.message


@pytest.mark.parametrize("storage", [claim("a"), bound_volume("a", mode="ReadWriteOncePod")])
def test_a_claim_that_is_not_modelled_is_placed_but_evicts_nobody(storage):
    job = with_claims("a", priority="high")
    assert used(plan(nodes(1), storage, job)) == ["node-0"]
    decision = plan(nodes(1), pod("full", 8, node="node-0"), storage, job)
    assert (victims(decision), decision.proven) == ([], False)
    assert "gangsat does not model" in decision.message


def test_labels_and_claim_names_that_decide_nothing_leave_one_shape():
    rules = {
        "affinity": apart(term("job")) | near(term("job", RACK)),
        "topologySpreadConstraints": spread("job"),
        "containers": listening(80),
    }
    members = [
        pod(f"job-{i}", group="job", labels=JOB | {"i": str(i)}, volumes=mounting(f"v{i}"), **rules)
        for i in range(4)
    ]
    disks = [bound_volume(f"v{i}", among(RACK, "rack-0")) for i in range(4)]
    guard = pod("guard", node="node-0", affinity=apart(term("job")))
    built = problem(nodes(5, per_rack=5), disks, guard, pod_group("job", 4), members)
    assert built.root.pending == ((0, 4),)


def test_other_pods_rules_add_nothing_to_a_tree_that_they_do_not_match():
    guard = pod("guard", node="node-0", affinity=apart(term("db")), containers=listening(80))
    built = problem(nodes(2), guard, gang("job", 2, labels=JOB))
    assert (built.rules, [r.name for r in built.resources]) == ((), ["nvidia.com/gpu", "pods"])
