"""Sharing nodes with a scheduler that knows nothing of holds, and with a cluster autoscaler."""

import time

import pytest

from extender.sandbox.builders import gang, node, nodes, pod
from extender.sandbox.components import KubeScheduler
from tests.e2e.harness.faulty import BINDINGS, MARKS, cluster, proxy  # noqa: F401

# ruff: noqa: F811

POOL = {"pool": "gangs"}
pytestmark = pytest.mark.extender("--node-selector", "pool=gangs")
scale_up_first = pytest.mark.extender("--preempt-after", "3")


@pytest.fixture
def stock(cluster):
    """Makes pods for a second, stock kube-scheduler."""
    KubeScheduler(cluster.plane, None, scheduler_name="stock").start()
    return lambda name, where, **options: pod(
        name, scheduler="stock", nodeSelector={"kubernetes.io/hostname": where}, **options
    )


def test_a_gang_backs_off_and_binds_nobody_when_its_held_room_is_stolen(cluster, stock):
    cluster.kubelet.hold("slow")
    cluster.create(nodes(2, 1, labels=POOL), pod("slow", priority="low", node="node-0"))
    cluster.create(job := gang("job", 2, priority="high"))
    cluster.wait_victims(1)

    cluster.wait_bound(cluster.create(stock("thief", "node-1", priority="high")))
    cluster.kubelet.release("slow")

    cluster.wait_reason("job-0", "plan 1 failed, backing off")
    cluster.wait_group("job", "Unschedulable")
    cluster.assert_pending(job)
    cluster.finish("thief")
    cluster.wait_bound(job)
    assert cluster.victims() == ["slow"]


def test_a_member_that_the_kubelet_rejects_after_a_lost_race_is_replaced(cluster, proxy, stock):
    on_their_way = proxy.block(**BINDINGS, times=2)
    cluster.create(nodes(2, 1, labels=POOL), job := gang("job", 2))
    on_their_way.wait(2)
    cluster.wait_bound(cluster.create(stock("winner", "node-1")))
    on_their_way.clear()

    # The API server accepts both binds. The kubelet fails the later pod, and its Job makes another.
    [loser] = [name for name, where in cluster.wait_bound(job).items() if where == "node-1"]
    rejected = {"phase": "Failed", "reason": "OutOfnvidia.com/gpu"}
    cluster.api.patch("Pod", loser, {"status": rejected}, "status")
    cluster.create(pod("replacement", group="job"))
    cluster.wait_reason("replacement", "Room is kept for it")
    cluster.create(node("spare", 1, labels=POOL))

    assert cluster.wait_bound("replacement") == {"replacement": "spare"}
    assert cluster.victims() == []


def test_nothing_is_placed_or_evicted_outside_the_pool(cluster):
    cluster.create(node("inside", 1, labels=POOL), node("empty", 2), node("busy", 2))
    cluster.create(pod("outsider", 2, priority="low", node="busy"))
    cluster.create(job := gang("job", 2, priority="high"))
    cluster.wait_group("job", "Unschedulable")
    cluster.assert_pending(job)

    cluster.api.patch("Node", "empty", {"metadata": {"labels": POOL}})

    assert set(cluster.wait_bound(job).values()) <= {"inside", "empty"}
    assert cluster.victims() == []


@pytest.mark.parametrize("mark", ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"])
def test_a_node_marked_for_removal_is_not_used_and_a_new_one_is_at_once(cluster, mark):
    cluster.create(node("leaving", 2, labels=POOL, taints=[{"key": mark, "effect": "NoSchedule"}]))
    cluster.create(job := gang("job", 2, tolerations=[{"operator": "Exists"}]))
    cluster.wait_group("job", "Unschedulable")
    cluster.assert_pending(job)

    cluster.create(node("new", 2, labels=POOL))

    assert set(cluster.wait_bound(job).values()) == {"new"}


@scale_up_first
def test_preemption_waits_so_that_a_new_node_can_come_first(cluster, proxy):
    cluster.create(node("full", 1, labels=POOL), pod("victim", priority="low", node="full"))
    cluster.create(lucky := gang("lucky", 1, priority="high"))
    cluster.assert_pending(lucky)
    cluster.create(node("new", 1, labels=POOL))
    assert cluster.wait_bound(lucky) == {"lucky-0": "new"}

    began = time.monotonic()
    cluster.wait_bound(cluster.create(gang("unlucky", 1, priority="high")))

    assert cluster.victims() == ["victim"]
    assert proxy.requests(**MARKS)[0].time - began >= 3
