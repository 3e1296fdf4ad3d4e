"""`serve` learns of objects as they come, and a what-if lists them. Both must choose alike."""

import random

import pytest

from extender.cluster.intake import cluster_of, take_in
from extender.files import load_documents
from extender.files.documents import documents_in
from extender.objects.policy import Policy
from extender.sandbox.builders import RACK, budget, gang, nodes, pod, team
from extender.simulation.planner import plan_all
from extender.translate.kinds import NODE, POD, kind_of
from tests.extender.views.helpers import manifest, within


def full_of_equals(rng):
    """Whichever pods the new gang evicts, others would do as well."""
    count, size = rng.choice([3, 6, 12, 70]), rng.choice([2, 4, 8])
    objects = [nodes(count, per_rack=3)]
    for index in range(count):
        space, names = rng.choice("ab"), [f"p{index}-{each}" for each in range(8 // size)]
        options = {"node": f"node-{index}", "priority": "low", "labels": {"app": str(index % 3)}}
        if rng.random() < 0.3:
            whole = rng.random() < 0.5
            pods = gang(f"g{index}", len(names), size, disrupt_all=whole, **options)
        else:
            pods = [pod(name, size, **options) for name in names]
        objects.append(within(space, pods))
    if rng.random() < 0.3:
        objects += [within("a", budget(f"b{app}", {"app": app}, 1)) for app in "012"]
    if rng.random() < 0.3:
        objects += [team("a", 0), team("b", 4), team("default", 24)]
    shape = rng.randint(1, 3), rng.choice([2, 4, 8])
    objects.append(gang("new", *shape, priority="high", topology=rng.choice(["", RACK])))
    return load_documents(documents_in(manifest(objects).encode(), "test"))


def chosen(cluster):
    [planned] = plan_all(cluster, Policy(schedulers=None, time_limit=60))
    decision = planned.decision
    assert decision.victims
    places = {pod.name: node for pod, _, node in decision.assignments}
    return places, sorted(pod.key for pod in decision.victim_pods)


@pytest.mark.parametrize("seed", range(25))
def test_the_order_in_which_objects_arrived_changes_no_plan(seed):
    rng = random.Random(seed)
    objects = full_of_equals(rng)
    shuffled = rng.sample(objects, len(objects))

    assert chosen(cluster_of(shuffled)) == chosen(cluster_of(objects))


def test_nor_do_the_nodes_and_pods_that_have_come_and_gone():
    objects = full_of_equals(random.Random(1))
    others = [raw for raw in objects if kind_of(raw) in (NODE, POD)][::2]
    worn = cluster_of(objects)
    for raw in others:
        worn.put(
            kind_of(raw), (raw["metadata"].get("namespace", ""), raw["metadata"]["name"]), None
        )
    for raw in others:
        take_in(worn, kind_of(raw), raw)

    assert chosen(worn) == chosen(cluster_of(objects))
