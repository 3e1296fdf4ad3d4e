"""Room that returns bit by bit goes to the tree that has waited for it."""

import pytest

from extender.sandbox.builders import gang, node, nodes, pod
from tests.e2e.harness.faulty import wait_gauge

reserving = pytest.mark.extender("--reserve-after", "2")

KEPT = "Room is kept for it"


def occupy(cluster, count):
    running = [pod(f"running-{i}", priority="low", node="only") for i in range(count)]
    return cluster.create(node("only", count), running)[1:]


@reserving
def test_a_gang_that_may_not_preempt_starts_when_the_last_running_pod_ends(cluster):
    *early, last = occupy(cluster, 4)
    cluster.create(job := gang("job", 4, priority="high-polite"))
    cluster.wait_group("job", "Unschedulable", KEPT)

    for number, each in enumerate(early):
        cluster.finish(each)
        cluster.assert_pending(cluster.create(pod(f"small-{number}", priority="low")))
    cluster.finish(last)

    cluster.wait_bound(job)
    assert cluster.victims() == []
    wait_gauge(cluster.extender, "holds", 0)


@reserving
def test_a_reservation_outlives_a_crash_yields_to_a_higher_priority_and_ends_with_its_tree(cluster):
    first, _ = occupy(cluster, 2)
    cluster.create(job := gang("job", 2, priority="high-polite"))
    cluster.wait_group("job", "Unschedulable", KEPT)

    cluster.extender.kill()
    cluster.finish(first)
    cluster.create(behind := gang("behind", 1, priority="low"))
    cluster.extender.start()

    cluster.wait_group("behind", "Unschedulable")
    cluster.wait_bound(cluster.create(pod("ahead", priority="urgent")))
    cluster.finish("ahead")
    cluster.assert_pending(behind)
    cluster.delete(job)
    cluster.wait_bound(behind)


@reserving
def test_a_gang_that_could_never_fit_reserves_nothing(cluster):
    occupy(cluster, 2)
    cluster.create(
        gang("huge", 3, priority="high-polite"), later := gang("later", 2, priority="low")
    )
    cluster.wait_group("later", "Unschedulable", KEPT)

    cluster.finish("running-0", "running-1")

    cluster.wait_bound(later)
    assert KEPT not in cluster.wait_group("huge", "Unschedulable")


def test_a_gang_below_its_minimum_gets_returning_room_first_without_the_wait(cluster):
    cluster.create(nodes(2, 2), pod("a", node="node-1"), pod("b", node="node-1"))
    cluster.create(older := gang("older", 1, nodeSelector={"kubernetes.io/hostname": "node-1"}))
    cluster.create(node("doomed", 2), job := gang("job", 2, 2))
    placed = cluster.wait_bound(job)
    cluster.wait_group("job", "Scheduled")
    [lost] = [name for name, where in placed.items() if where == "doomed"]
    cluster.api.delete("Node", "doomed")
    cluster.delete(lost)
    cluster.create(pod("replacement", 2, group="job"))
    cluster.wait_reason("replacement", KEPT)

    cluster.finish("a")
    cluster.assert_pending(older, cluster.create(pod("small")))
    cluster.finish("b")

    assert cluster.wait_bound("replacement") == {"replacement": "node-1"}
    assert cluster.victims() == []


def test_victims_that_exit_cleanly_do_not_count_toward_their_gangs_minimum(cluster):
    cluster.create(node("only", 4), gang("low", 4, minimum=2, priority="low", node="only"))
    cluster.kubelet.hold(*(f"low-{i}" for i in range(4)))
    cluster.create(high := gang("high", 2, priority="high"))
    first = cluster.wait_victims(2)
    cluster.finish(first)
    cluster.wait_bound(high)

    # It has two live members and no surplus, so the one to go is of a gang that has one to spare.
    older = {"startTime": "2020-01-01T00:00:00Z", "phase": "Running"}
    group, *spare = gang("spare", 2, minimum=1, priority="low", node="second")
    cluster.create(node("second", 2), group, [each | {"status": older} for each in spare])
    cluster.wait_bound(cluster.create(gang("next", 1, priority="high")))

    [victim] = set(cluster.victims()) - set(first)
    assert victim.startswith("spare-")

    # With its last members gone, one replacement is not enough to start it again.
    cluster.delete(name for name in (f"low-{i}" for i in range(4)) if name not in first)
    cluster.create(pod("replacement", group="low", priority="low"))
    cluster.wait_reason("replacement", "Needs 2 pods in low, and 1 exists")
