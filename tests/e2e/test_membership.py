"""Which members count, and what happens to those beyond the minimum."""

from extender.sandbox.builders import composite, gang, node, nodes, pod


def set_minimum(cluster, name, minimum):
    policy = {"gang": {"minCount": minimum}}
    cluster.api.patch("PodGroup", name, {"spec": {"schedulingPolicy": policy}})


def test_lowering_the_minimum_lets_a_waiting_gang_start(cluster):
    cluster.create(node("only", gpus=2), job := gang("job", 3))
    cluster.wait_group("job", "Unschedulable")
    cluster.assert_pending(job)

    set_minimum(cluster, "job", 2)

    assert len(cluster.wait_bound(job, count=2)) == 2


def test_raising_the_minimum_moves_no_pod_and_makes_new_members_wait_for_each_other(cluster):
    cluster.create(nodes(4, gpus=1), job := gang("job", 2))
    before = cluster.wait_bound(job)

    set_minimum(cluster, "job", 4)
    cluster.create(pod("third", group="job"))
    cluster.wait_reason("third")
    cluster.assert_pending("third")

    cluster.create(pod("fourth", group="job"))
    cluster.wait_bound("third", "fourth")
    assert cluster.placements(job) == before
    assert cluster.victims() == []


def test_a_gated_member_counts_only_once_its_gate_is_lifted(cluster):
    gated = pod("gated", group="job", schedulingGates=[{"name": "example.com/quota"}])
    cluster.create(node("only"), job := gang("job", 2, minimum=3), gated)
    cluster.wait_group("job", "Waiting")
    cluster.assert_pending(job)

    cluster.api.patch("Pod", "gated", {"spec": {"schedulingGates": None}})

    cluster.wait_bound(job, gated)


def test_leftover_members_bind_as_room_appears(cluster):
    cluster.create(node("first", gpus=3), job := gang("job", 5, minimum=2))
    assert len(cluster.wait_bound(job, count=3)) == 3

    cluster.create(node("second", gpus=1))
    assert len(cluster.wait_bound(job, count=4)) == 4

    cluster.create(node("third", gpus=1))
    cluster.wait_bound(job)


def test_a_leftover_member_may_preempt(cluster):
    cluster.create(nodes(3, gpus=1), pod("low", priority="low", node="node-2"))
    cluster.create(job := gang("job", 3, minimum=2, priority="high"))

    cluster.wait_bound(job)

    assert cluster.victims() == ["low"]


def test_a_leftover_child_group_still_binds_whole(cluster):
    a, b = gang("a", 2, parent="root"), gang("b", 2, parent="root")
    cluster.create(node("first", gpus=3), composite("root", 1), a)
    cluster.wait_bound(a)
    cluster.create(b)
    cluster.wait_reason("b-0")
    cluster.assert_pending(b)

    cluster.create(node("second", gpus=1))

    cluster.wait_bound(b)
