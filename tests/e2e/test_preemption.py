"""Who is evicted, and who gets the room."""

import pytest

from extender.sandbox.builders import budget, composite, gang, members, node, nodes, pod, pod_group


def test_a_one_pod_gang_takes_one_pod_of_a_single_mode_group(cluster):
    low = gang("low", 11, 0, minimum=1, cpu=1, priority="low", node="only")
    cluster.create(node("only", 0, cpu=11), low, high := gang("high", 1, 0, cpu=1, priority="high"))

    cluster.wait_bound(high)

    assert len(cluster.victims()) == 1


def test_an_ungrouped_pod_takes_one_pod_of_a_single_mode_group(cluster):
    low = gang("low", 11, 0, minimum=1, cpu=1, priority="low", node="only")
    cluster.create(node("only", 0, cpu=11), low, pod("high", 0, cpu=1, priority="high"))

    cluster.wait_bound("high")

    assert len(cluster.victims()) == 1


def test_an_ungrouped_pod_takes_a_whole_unit_across_nodes(cluster):
    cluster.create(nodes(3, gpus=1), pod_group("low", 3, disrupt_all=True))
    cluster.create(pod(f"low-{i}", group="low", priority="low", node=f"node-{i}") for i in range(3))
    cluster.create(pod("high", priority="high"))

    cluster.wait_bound("high")

    assert cluster.wait_victims(3) == ["low-0", "low-1", "low-2"]


def test_an_ungrouped_pod_prefers_one_lone_victim_to_a_unit(cluster):
    cluster.create(nodes(3, gpus=1), pod_group("unit", 2, disrupt_all=True))
    cluster.create(pod("lone", priority="low", node="node-2"))
    cluster.create(pod(f"u-{i}", group="unit", priority="low", node=f"node-{i}") for i in range(2))
    cluster.create(pod("high", priority="high"))

    assert cluster.wait_bound("high") == {"high": "node-2"}
    assert cluster.victims() == ["lone"]


def test_nothing_is_evicted_for_a_gang_that_still_could_not_start(cluster):
    cluster.create(
        nodes(2, gpus=1),
        pod("low", priority="low", node="node-0"),
        pod("urgent", priority="urgent", node="node-1"),
        job := gang("job", 2, priority="high"),
    )
    cluster.wait_group("job", "Unschedulable")
    cluster.assert_pending(job)
    assert cluster.victims() == []


@pytest.mark.parametrize(("disrupt_all", "count"), [(True, 3), (False, 1)], ids=["all", "single"])
def test_the_disruption_mode_decides_how_much_of_a_gang_goes(cluster, disrupt_all, count):
    low = gang("low", 3, disrupt_all=disrupt_all, priority="low", node="only")
    cluster.create(node("only", gpus=5), low, high := gang("high", 3, priority="high"))

    cluster.wait_bound(high)

    assert len(cluster.victims()) == count


def test_a_root_in_mode_all_takes_its_children_with_it(cluster):
    cluster.create(nodes(2, gpus=1), composite("root", 2, disrupt_all=True))
    cluster.create(gang("a", 1, parent="root", priority="low", node="node-0"))
    cluster.create(gang("b", 1, parent="root", priority="low", node="node-1"))
    cluster.create(high := gang("high", 1, priority="high"))

    cluster.wait_bound(high)

    assert cluster.victims() == ["a-0", "b-0"]


def test_victims_stay_within_a_disruption_budget(cluster):
    web = {"app": "web"}
    cluster.create(budget("web", web, allowed=1), nodes(4, gpus=1))
    for i, name in enumerate(["x", "y", "w1", "w2"]):
        labels = web if name.startswith("w") else {}
        cluster.create(pod(name, priority="low", node=f"node-{i}", labels=labels))
    cluster.create(job := gang("job", 3, priority="high"))

    cluster.wait_bound(job)

    assert cluster.victims() in (["w1", "x", "y"], ["w2", "x", "y"])


def test_two_low_victims_are_preferred_to_one_of_medium_priority(cluster):
    cluster.create(nodes(2, gpus=2), pod("medium", 2, priority="medium", node="node-0"))
    cluster.create(pod(f"low-{i}", priority="low", node="node-1") for i in range(2))
    cluster.create(job := gang("job", 2, priority="high"))

    cluster.wait_bound(job)

    assert cluster.victims() == ["low-0", "low-1"]


def test_recreated_victims_do_not_get_the_freed_room_back(cluster):
    cluster.kubelet.hold("low-0", "low-1")
    cluster.create(nodes(2, gpus=5))
    cluster.create(pod(f"low-{i}", 3, priority="low", node=f"node-{i}") for i in range(2))
    cluster.create(job := gang("job", 2, gpus=3, priority="high"))
    cluster.wait_victims(2)

    cluster.kubelet.release("low-0")
    cluster.create(pod("again-0", 3, priority="low"))
    cluster.assert_pending("again-0", job)

    cluster.kubelet.release("low-1")
    cluster.create(pod("again-1", 3, priority="low"))
    cluster.wait_bound(job)

    cluster.assert_pending("again-0", "again-1")
    assert cluster.victims() == ["low-0", "low-1"]


def test_a_terminating_pod_is_waited_for_and_nobody_is_evicted(cluster):
    cluster.kubelet.hold("leaving")
    cluster.create(nodes(2, gpus=1), pod("leaving", priority="medium", node="node-0"))
    cluster.create(pod("low", priority="low", node="node-1"))
    cluster.api.delete("Pod", "leaving", grace=None)
    cluster.create(job := gang("job", 1, priority="high"))
    cluster.wait_planned(job)

    cluster.kubelet.release("leaving")

    assert cluster.wait_bound(job) == {"job-0": "node-0"}
    assert cluster.victims() == []


def test_groups_of_equal_priority_never_evict_each_other(cluster):
    groups = [gang(name, 1, priority="low") for name in "abcd"]
    cluster.create(node("only", gpus=2), groups)
    running = cluster.wait_bound(groups, count=2)
    waiting = set(cluster.pods()) - set(running)

    for round_ in range(100):  # each change of the node makes both programs look again
        cluster.api.patch("Node", "only", {"metadata": {"labels": {"round": str(round_)}}})

    for name in waiting:
        cluster.wait_group(name[0], "Unschedulable")
    cluster.assert_pending(waiting)
    assert cluster.placements() == running
    assert cluster.victims() == []


@pytest.mark.parametrize(
    ("group", "priority"),
    [(pod_group("job", 2, preemptionPolicy="Never"), "high"), (pod_group("job", 2), "high-polite")],
    ids=["on the group", "from the members' class"],
)
def test_a_gang_that_may_not_preempt_waits_for_room(cluster, group, priority):
    cluster.create(node("only", gpus=2), pod("low", priority="low", node="only"))
    cluster.create(group, pods := members("job", 2, priority=priority))
    cluster.wait_group("job", "Unschedulable")
    cluster.assert_pending(pods)
    assert cluster.victims() == []

    cluster.finish("low")

    cluster.wait_bound(pods)
