"""A node that dies, is taken back by its cloud or is drained costs a Job minutes, not the Job."""

import pytest

from extender.sandbox.builders import RACK, gang, node, nodes, team
from tests.e2e.harness.commands import kubectl
from tests.e2e.harness.faulty import logged
from tests.e2e.harness.jobs import (
    assert_unharmed,
    job,
    job_controller,  # noqa: F401
    pods_of,
    wait_running,
)
from tests.e2e.harness.waiting import eventually

pytestmark = [
    pytest.mark.extender("--node-timeout", "2"),
    pytest.mark.controllers(node_grace=4),
    pytest.mark.usefixtures("job_controller"),
]

STRICT = {"backoffLimit": 0}
IGNORING = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}


def failures(cluster, name):
    return cluster.api.get("Job", name)["status"].get("failed", 0)


@pytest.mark.parametrize("spec", [STRICT, STRICT | {"podFailurePolicy": IGNORING}])
def test_a_gang_leaves_a_dead_node_whole_though_its_team_is_at_its_limit(cluster, spec):
    cluster.create(team(cluster.namespace, limit=16), nodes(4), job("train", 2, spec=spec))
    before = wait_running(cluster, "train", 2)
    cluster.kill_node(dead := min(before.values()))
    assert dead not in wait_running(cluster, "train", 2, other_than=before).values()
    assert_unharmed(cluster, "train")
    assert f"node {dead} is not Ready" in cluster.wait_event("train", "Requeued")["message"]


def test_other_jobs_lose_only_the_pod_that_was_there(cluster):
    cluster.create(node("a"), node("b", 4), node("c", 4))
    kinds = {"elastic": {"min_count": "1"}, "plain": {"gang": None}}
    before = {}
    for name, options in kinds.items():
        spread = job(name, 2, gpus=4 if name == "elastic" else 3, spec=STRICT, **options)
        cluster.create(spread)
        before |= wait_running(cluster, name, 2)
    cluster.create(node("spare"))
    cluster.kill_node("b")
    lost = [name for name, where in before.items() if where == "b"]
    assert len(lost) == 1
    after = {k: v for name in kinds for k, v in wait_running(cluster, name, 2, lost).items()}
    assert len(after.keys() & before.keys()) == 3
    for name in kinds:
        assert_unharmed(cluster, name)


def test_a_gang_leaves_a_node_that_its_cloud_will_take(cluster):
    cluster.create(nodes(3), job("train", 2, spec=STRICT))
    before = wait_running(cluster, "train", 2)
    taint = {"key": "cloud.google.com/impending-node-termination", "effect": "NoSchedule"}
    cluster.api.patch("Node", doomed := min(before.values()), {"spec": {"taints": [taint]}})
    assert doomed not in wait_running(cluster, "train", 2, other_than=before).values()
    assert_unharmed(cluster, "train")


def test_nothing_is_done_when_most_nodes_fall_silent(cluster):
    cluster.create(nodes(4), job("train", 4, spec=STRICT))
    before = wait_running(cluster, "train", 4)
    said = len(logged(cluster.extender, "network suspected"))
    cluster.kill_node("node-0", "node-1", "node-2")
    eventually(lambda: len(logged(cluster.extender, "network suspected")) > said)
    # A quota is named two seconds after it is seen, which is as long as --node-timeout.
    hard = {"hard": {"pods": "4"}}
    cluster.create(
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": hard}
    )
    eventually(lambda: cluster.api.get("ResourceQuota", "q")["status"])
    for name in ("first", "second"):
        cluster.create(job(name, 1))
        cluster.wait_event(name, "OverQuota")
    cluster.revive_node("node-0", "node-1", "node-2")
    assert wait_running(cluster, "train", 4) == before
    assert not cluster.events("train", "Requeued")


def test_a_drained_member_of_a_rack_bound_job_moves_all_of_it_at_once(cluster):
    rack = job("train", 2, topology=RACK, spec={"backoffLimit": 1})
    cluster.create(node("a1", rack="a"), node("a2", rack="a"), rack)
    before = wait_running(cluster, "train", 2)
    cluster.create(node("b1", rack="b"), node("b2", rack="b"))
    kubectl(cluster.plane, "drain", "a2")
    assert sorted(wait_running(cluster, "train", 2, other_than=before).values()) == ["b1", "b2"]
    assert "fits on other nodes" in cluster.wait_event("train", "Requeued")["message"]
    assert failures(cluster, "train") <= 1


def test_a_drained_member_is_replaced_beside_the_rest(cluster):
    cluster.create(nodes(3), job("train", 2, spec={"backoffLimit": 1}))
    (stays, _), (goes, where) = wait_running(cluster, "train", 2).items()
    kubectl(cluster.plane, "drain", where)
    assert stays in wait_running(cluster, "train", 2, other_than=[goes])
    assert failures(cluster, "train") <= 1


def test_a_failed_members_room_is_kept_through_the_back_off(cluster):
    cluster.create(nodes(2), job("train", 2, spec={"backoffLimit": 1}))
    (stays, _), (fails, _) = wait_running(cluster, "train", 2).items()
    younger = cluster.create(gang("younger", 1, 8, priority="low"))
    cluster.wait_group("younger", "Unschedulable")
    cluster.finish(fails, phase="Failed")

    def whole():
        running = [
            k for k, p in pods_of(cluster, "train").items() if p["status"]["phase"] == "Running"
        ]
        return len(running) == 2 and stays in running and fails not in running

    eventually(whole)
    assert not cluster.placements(younger)
