"""Trees keep to the fewest racks, by their own preference or by `--topology`."""

from collections import Counter

from extender.cluster.intake import cluster_of
from extender.objects.names import PREFERRED_TOPOLOGY
from extender.sandbox.builders import RACK, composite, gang, node, nodes, pod
from extender.scheduling.verbs.scores import packing
from extender.translate.pod import read_pod
from tests.extender.views.helpers import gangsat, manifest, plans, stored

BLOCK = "example.com/block"
LEVELS = ("--topology", f"{RACK}, {BLOCK}")


def busy(*numbers, gpus=1, priority="high"):
    return [pod(f"busy-{n}", gpus, node=f"node-{n}", priority=priority) for n in numbers]


def racks(*objects, flags=(), prefix="default/"):
    """The pods in each rack of four nodes."""
    [plan] = plans("-f", "-", *flags, stdin=manifest(*objects)).values()
    placed = (node for name, node in plan["placements"].items() if name.startswith(prefix))
    return Counter(int(node.removeprefix("node-")) // 4 for node in placed)


def test_a_job_larger_than_a_rack_takes_the_fewest():
    cluster, job = [nodes(16, per_rack=4), busy(0, 1, 8)], gang("job", 8, 8)

    assert len(racks(cluster, job)) == 3
    assert racks(cluster, job, flags=LEVELS) == {1: 4, 3: 4}
    job[0]["metadata"]["annotations"] = {PREFERRED_TOPOLOGY: RACK}
    assert racks(cluster, job) == {1: 4, 3: 4}


def test_equal_victims_are_taken_from_the_fewest_racks():
    cheap = busy(2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, gpus=8, priority="low")
    cluster = [nodes(16, per_rack=4), busy(0, 1, 8), cheap]

    assert racks(cluster, gang("job", 8, 8, priority="high"), flags=LEVELS) == {1: 4, 3: 4}


def test_a_small_job_keeps_out_of_an_empty_rack():
    cluster, job = [nodes(8, per_rack=4), busy(4, 5)], gang("job", 2, 8)

    assert (racks(cluster, job), racks(cluster, job, flags=LEVELS)) == ({0: 2}, {1: 2})


def test_each_group_of_a_tree_is_compact_too():
    tree = [composite("top", 2), *(gang(name, 3, 8, parent="top") for name in "ab")]
    spans = [racks(nodes(12, per_rack=4), tree, flags=LEVELS, prefix=f"default/{n}") for n in "ab"]

    assert [list(each.values()) for each in spans] == [[3], [3]]


def test_a_lone_pod_is_sent_to_a_rack_in_use_and_else_to_such_a_block():
    places = {"a": ("r0", "b0"), "b": ("r1", "b1"), "c": ("r2", "b1"), "taken": ("r2", "b1")}
    made = [node(name, rack=rack, labels={BLOCK: block}) for name, (rack, block) in places.items()]
    cluster, lone = cluster_of(stored(made, pod("busy", 8, node="taken"))), read_pod(pod("lone"))

    def best(names, levels):
        scores = packing(cluster, lone, names, levels)
        return names[scores.index(max(scores))]

    assert [best("abc", ()), best("abc", (RACK, BLOCK)), best("ab", (RACK, BLOCK))] == list("acb")


def test_a_level_must_be_a_label_key():
    result = gangsat("plan", "-f", "-", "--topology", "rack;block", stdin="", exits=2)

    assert "--topology: 'rack;block' is not a label key" in result.stderr
