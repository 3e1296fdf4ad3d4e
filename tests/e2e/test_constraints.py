"""Gangs with pod rules bind behind the real scheduler, which applies those rules itself."""

from collections import Counter

import pytest

from extender.sandbox.builders import RACK, gang, node, nodes, pod, pod_group
from tests.e2e.harness.waiting import eventually
from tests.extender.planning.rules.builders import (
    HOST,
    among,
    apart,
    app,
    bound_volume,
    listening,
    mounting,
    near,
    spread,
    term,
)

JOB = {"app": "job"}


def bind_order(cluster):
    bound = (p for _, p in list(cluster.history.changes) if p["spec"].get("nodeName"))
    return list(dict.fromkeys(p["metadata"]["name"] for p in bound))


def test_a_chain_of_affinities_binds_from_its_leader(cluster):
    workers = [pod(f"w{i}", 8, group="job", affinity=near(term("head", RACK))) for i in range(2)]
    head = app("head", "head", 0, group="job", affinity=near(term("store")))
    job = [pod_group("job", 4), workers, head, app("store", "store", 0, group="job")]
    cluster.create(nodes(3, per_rack=2), job)

    placed = cluster.wait_bound(job)

    assert set(placed.values()) == {"node-0", "node-1"}
    assert placed["head"] == placed["store"]
    eventually(lambda: len(bind_order(cluster)) == 4)
    assert bind_order(cluster)[:2] == ["store", "head"]


def test_a_leader_stays_pending_while_its_workers_do_not_fit(cluster):
    workers = [pod(f"w{i}", 8, group="job", affinity=near(term("head"))) for i in range(2)]
    job = [pod_group("job", 3), app("head", "head", 0, group="job"), workers]
    cluster.create(nodes(2), job)

    cluster.wait_group("job", "Unschedulable", "pod affinity")
    cluster.assert_pending(job)


def test_pods_that_match_their_own_term_bind_without_a_leader(cluster):
    job = gang("job", 4, 4, labels=JOB, affinity=near(term("job", RACK)))
    cluster.create(nodes(3, per_rack=2), job)

    assert Counter(cluster.wait_bound(job).values()) == {"node-0": 2, "node-1": 2}


@pytest.mark.parametrize(
    ("member", "other"),
    [
        pytest.param({"affinity": apart(term("db", RACK))}, {"labels": {"app": "db"}}, id="own"),
        pytest.param({"labels": JOB}, {"affinity": apart(term("job", RACK))}, id="the other's"),
    ],
)
def test_anti_affinity_is_cured_by_an_eviction_elsewhere_in_the_rack(cluster, member, other):
    # That "cpu" lacks room matters: kube-scheduler 1.34 then retries after any pod's deletion.
    running = [pod("db", 0, node="cpu", **other), pod("bystander", 0, node="cpu")]
    job = gang("job", 2, 4, priority="high", **member)
    cluster.create(node("gpu", rack="r"), node("cpu", 0, rack="r"), running, job)

    assert set(cluster.wait_bound(job).values()) == {"gpu"}
    assert cluster.victims() == ["db"]


def test_members_with_a_host_port_take_a_node_each(cluster):
    running = [
        pod("web", node="node-0", priority="low", containers=listening(80)),
        pod("ingress", node="node-1", priority="urgent", containers=listening(80)),
    ]
    job = gang("job", 2, priority="high", containers=listening(80))
    cluster.create(nodes(3), running, job)

    assert sorted(cluster.wait_bound(job).values()) == ["node-0", "node-2"]
    assert cluster.victims() == ["web"]


def test_a_gang_spreads_with_a_skew_of_one(cluster):
    job = gang("job", 18, labels=JOB, topologySpreadConstraints=spread("job"))
    cluster.create(nodes(3), job)

    assert list(Counter(cluster.wait_bound(job).values()).values()) == [6, 6, 6]
    assert cluster.events("job", "PlanCancelled") == []


def test_members_wait_for_their_claims_and_go_to_their_volumes(cluster):
    first, second = (f"{cluster.namespace}-{name}" for name in "ab")
    job = [
        pod_group("job", 2),
        pod("a", group="job", priority="high", volumes=mounting(first)),
        pod("b", group="job", priority="high", volumes=mounting(second)),
    ]
    cluster.create(nodes(3), pod("full", 8, node="node-2"))
    cluster.create(bound_volume(first, among(HOST, "node-2")), job)
    cluster.wait_group("job", "Unschedulable", f"{second} does not exist")
    assert cluster.victims() == []

    cluster.create(bound_volume(second, among(HOST, "node-1")))

    assert cluster.wait_bound(job) == {"a": "node-2", "b": "node-1"}
    assert cluster.victims() == ["full"]


def test_a_terminating_pods_port_is_waited_for(cluster):
    cluster.kubelet.hold("old")
    cluster.create(nodes(1), pod("old", node="node-0", containers=listening(80)))
    cluster.api.delete("Pod", "old", grace=600)
    cluster.create(job := gang("job", 1, containers=listening(80)))
    cluster.wait_planned(job)

    cluster.kubelet.release("old")

    assert cluster.wait_bound(job) == {"job-0": "node-0"}
    assert cluster.events("job", "PlanCancelled") == []
