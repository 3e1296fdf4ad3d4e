"""Trees bind whole or not at all, behind the real scheduler."""

from collections import Counter

import pytest

from extender.objects.names import KEEP_NODE
from extender.sandbox.builders import RACK, composite, gang, members, node, nodes, pod, pod_group
from tests.e2e.harness.waiting import eventually


def test_a_gang_that_does_not_fit_holds_nothing_and_binds_when_a_node_is_added(cluster):
    cluster.create(nodes(2, gpus=2), job := gang("job", 5))
    cluster.wait_group("job", "Unschedulable")
    cluster.assert_pending(job)
    assert cluster.planned() == set()

    cluster.create(node("added", gpus=1))

    assert Counter(cluster.wait_bound(job).values()) == {"node-0": 2, "node-1": 2, "added": 1}


def test_one_childs_extras_never_take_the_room_of_anothers_minimum(cluster):
    a = gang("a", 6, minimum=2, parent="root")
    b = gang("b", 2, parent="root")
    cluster.create(node("only", gpus=5), composite("root", 2), a, b)

    cluster.wait_bound(b)
    cluster.wait_bound(a, count=3)

    assert Counter(name[0] for name in cluster.placements()) == {"a": 3, "b": 2}


def test_interleaved_gangs_run_one_after_the_other(cluster):
    a, b = members("a", 3), members("b", 3)
    cluster.create(node("only", gpus=4), pod_group("a", 3), pod_group("b", 3))
    cluster.create(zip(a, b, strict=True))

    first = {name[0] for name in cluster.wait_bound(a, b, count=3)}
    assert len(first) == 1
    running, waiting, name = (a, b, "b") if first == {"a"} else (b, a, "a")
    cluster.wait_group(name, "Unschedulable")
    cluster.assert_pending(waiting)
    assert cluster.planned() == set()

    cluster.finish(running)
    cluster.wait_bound(waiting)


@pytest.mark.parametrize("order", [1, -1], ids=["leader first", "leader last"])
def test_a_leader_goes_where_it_leaves_room_for_its_workers(cluster, order):
    pods = [pod("leader", 0, cpu=1, group="job"), *members("job", 3, 0, cpu=2)]
    machines = [node("large", 0, cpu=4), node("small", 0, cpu=3)]
    cluster.create(machines[::order], pod_group("job", 4), pods[::order])

    placed = cluster.wait_bound(pods)

    assert placed["leader"] == "small"
    assert Counter(placed.values()) == {"large": 2, "small": 2}


@pytest.mark.parametrize("position", [0, 1, 2], ids=["before", "between", "after"])
def test_a_gang_and_a_lone_pod_are_never_given_the_same_node(cluster, position):
    pods = members("job", 2, gpus=8)
    cluster.create(nodes(2), pod_group("job", 2), pods[:position], pod("lone", 8), pods[position:])

    def winners():
        bound = set(cluster.placements())
        return bound if "lone" in bound or len(bound) == 2 else None

    if "lone" in eventually(winners):
        cluster.wait_group("job", "Unschedulable")
        cluster.assert_pending(pods)
        assert cluster.planned() == set()
    else:
        cluster.assert_pending("lone")


def test_a_gang_too_large_for_the_cluster_does_not_delay_a_single_pod(cluster):
    cluster.create(nodes(3, gpus=3), job := gang("job", 10, priority="high"))
    cluster.wait_group("job", "Unschedulable")

    cluster.create(pod("single"))

    cluster.wait_bound("single")
    cluster.assert_pending(job)


def test_members_that_were_turned_away_are_woken_when_their_plan_is_ready(cluster):
    """The scheduler does not watch groups. Left alone, it would retry after five minutes."""
    cluster.create(node("only", gpus=2), pods := members("job", 2))
    cluster.assert_pending(pods)

    cluster.create(pod_group("job", 2))

    cluster.wait_bound(pods)


def test_a_replacement_binds_alone_and_finished_pods_take_no_room(cluster):
    cluster.create(node("only", gpus=3), job := gang("job", 3))
    cluster.wait_bound(job)
    cluster.finish("job-0")
    cluster.finish("job-1", phase="Failed")

    cluster.create(pod("replacement", group="job"))
    cluster.wait_bound("replacement")

    cluster.create(pod("other"))
    cluster.wait_bound("other")


def test_a_root_binds_only_as_many_whole_children_as_fit(cluster):
    children = [gang(name, 2, parent="root") for name in "abc"]
    cluster.create(node("only", gpus=5), composite("root", 2), children)

    placed = cluster.wait_bound(children, count=4)

    assert sorted(Counter(name[0] for name in placed).values()) == [2, 2]
    cluster.assert_pending(set(cluster.pods()) - set(placed))


def test_a_tree_four_deep_waits_for_its_deepest_member(cluster):
    spine = [composite("one", 2), composite("two", 1, parent="one")]
    spine.append(composite("three", 1, parent="two"))
    near, deep = gang("near", 1, parent="one"), gang("deep", 2, parent="three")
    cluster.create(node("only"), spine, near, deep[:-1])
    cluster.wait_group("one", "Waiting", kind="CompositePodGroup")
    cluster.assert_pending(near, deep[:-1])

    cluster.create(deep[-1])

    cluster.wait_bound(near, deep)


def test_a_basic_group_binds_whatever_fits(cluster):
    cluster.create(node("only", gpus=2), pod_group("loose", None), pods := members("loose", 3))
    assert len(cluster.wait_bound(pods, count=2)) == 2


def test_members_obey_selectors_taints_and_cordons(cluster):
    fast = {"speed": "fast"}
    taint = {"key": "reserved", "effect": "NoSchedule"}
    cluster.create(
        node("slow"),
        node("cordoned", labels=fast, unschedulable=True),
        node("tainted", labels=fast, taints=[taint]),
        node("open", gpus=1, labels=fast),
        pod_group("job", 2),
        pod("tolerant", group="job", nodeSelector=fast, tolerations=[taint]),
        pod("plain", group="job", nodeSelector=fast),
    )
    assert cluster.wait_bound("tolerant", "plain") == {"tolerant": "tainted", "plain": "open"}


def test_a_gang_with_a_required_topology_waits_for_one_rack_to_have_room(cluster):
    cluster.create(nodes(4, gpus=1, per_rack=2), node("unlabelled"))
    cluster.create(job := gang("job", 3, topology=RACK))
    cluster.wait_group("job", "Unschedulable")
    cluster.assert_pending(job)

    cluster.create(node("added", gpus=1, rack="rack-1"))

    assert set(cluster.wait_bound(job).values()) == {"node-2", "node-3", "added"}


def test_children_take_a_rack_each_within_their_roots_zone(cluster):
    racks = {"a": "east", "b": "west", "c": "west"}
    for rack, zone in racks.items():
        cluster.create(node(f"{rack}{i}", 1, rack=rack, labels={"zone": zone}) for i in range(2))
    x, y = (gang(name, 2, parent="root", topology=RACK) for name in "xy")
    cluster.create(composite("root", 2, topology="zone"), x, y)

    used = [{name[0] for name in cluster.wait_bound(child).values()} for child in (x, y)]

    assert used in ([{"b"}, {"c"}], [{"c"}, {"b"}])


def test_a_gang_of_64_binds_whole_on_500_nodes_with_default_sampling(cluster):
    """The scheduler offers under half of the nodes to each pod, and the gang needs one rack."""
    assert "percentageOfNodesToScore" not in cluster.scheduler.config.read_text()
    cluster.api.create_all(nodes(500, per_rack=64))
    cluster.create(job := gang("job", 64, gpus=8, topology=RACK))

    placed = cluster.wait_bound(job, timeout=90)

    numbers = {int(name.removeprefix("node-")) for name in placed.values()}
    assert len(numbers) == 64
    assert len({number // 64 for number in numbers}) == 1


def test_autoscalers_are_told_to_leave_a_gangs_nodes(cluster):
    evictable, undisturbed = KEEP_NODE
    group, *members = gang("job", 3)
    members[1]["metadata"]["annotations"] = {evictable: "true"}
    members[2]["metadata"]["annotations"] = {undisturbed: "true"}
    others = pod_group("basic", None), pod("loose", group="basic"), pod("lone")
    cluster.wait_bound(cluster.create(node("a"), group, members, others))
    notes = {name: each["metadata"].get("annotations", {}) for name, each in cluster.pods().items()}
    marks = {name: {k: v for k, v in own.items() if k in KEEP_NODE} for name, own in notes.items()}
    assert marks == {
        "job-0": KEEP_NODE,
        "job-1": {evictable: "true"},
        "job-2": KEEP_NODE,
        "loose": {},
        "lone": {},
    }
