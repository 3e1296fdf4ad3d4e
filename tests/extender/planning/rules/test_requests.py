"""What a pod takes, and where it would rather go, from JSON to plan."""

import pytest

from extender.objects.names import PREFERRED_TOPOLOGY
from extender.sandbox.builders import RACK, gang, node, nodes, pod
from tests.extender.planning.rules.builders import HOST, among, container
from tests.extender.planning.rules.planning import nominated, plan, used, victims


def fitting(*others, **spec):
    """How many such pods fit in 24 CPUs."""
    job = gang("job", 30, minimum=1, **{"containers": [container(cpu=1)]} | spec)
    return len(plan(node("n", cpu=24), others, job).assignments)


SIDECAR, INIT = container("side", cpu=2, sidecar=True), container("init", cpu=4)


@pytest.mark.parametrize(
    ("spec", "cpus"),
    [
        pytest.param({"initContainers": [SIDECAR]}, 3, id="a sidecar adds"),
        pytest.param({"initContainers": [INIT, SIDECAR]}, 4, id="an init container is a floor"),
        pytest.param({"initContainers": [SIDECAR, INIT]}, 6, id="with the sidecars before it"),
        pytest.param({"overhead": {"cpu": "1"}}, 2, id="overhead adds"),
        pytest.param({"resources": {"requests": {"cpu": "8"}}}, 8, id="pod-level replaces"),
        pytest.param(
            {"resources": {"requests": {"cpu": "8"}}, "overhead": {"cpu": "4"}},
            12,
            id="overhead adds to pod-level",
        ),
    ],
)
def test_the_effective_request_of_members_and_of_running_pods(spec, cpus):
    assert fitting(**spec) == 24 // cpus
    assert fitting(pod("other", node="n", containers=[container(cpu=1)], **spec)) == 24 - cpus


@pytest.mark.parametrize(
    ("wanted", "conditions", "cpus"),
    [
        pytest.param(2, [], 8, id="shrinking"),
        pytest.param(16, [], 16, id="growing"),
        pytest.param(
            16,
            [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}],
            8,
            id="refused by the kubelet",
        ),
    ],
)
def test_a_pod_in_mid_resize_takes_the_larger_size(wanted, conditions, cpus):
    has = {"cpu": "8"}
    report = {"name": "main", "allocatedResources": has, "resources": {"requests": has}}
    status = {"conditions": conditions, "containerStatuses": [report]}
    assert fitting(pod("other", 0, node="n", cpu=wanted) | {"status": status}) == 24 - cpus


@pytest.mark.parametrize(("priority", "expected"), [("high", 4), ("medium", 4), ("low", 24)])
def test_a_nomination_keeps_room_from_equal_and_lower_priorities(priority, expected):
    nominee = nominated(pod("other", 0, cpu=20, priority=priority), "n")
    assert fitting(nominee, priority="medium") == expected


def preferring(keys, size, gpus, **options):
    group, *members = gang("job", size, gpus, **options)
    group["metadata"]["annotations"] = {PREFERRED_TOPOLOGY: ",".join(keys)}
    return [group, members]


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        pytest.param(2, {"big"}, id="one node"),
        pytest.param(3, {"a", "b", "c"}, id="else one rack"),
        pytest.param(5, {"a", "b", "c", "big"}, id="else anywhere"),
    ],
)
def test_the_tightest_preferred_topology_that_fits(size, expected):
    small = [node(name, 4, rack="one") for name in "abc"]
    decision = plan(small, node("big", rack="two"), preferring([HOST, RACK], size, 4))
    assert set(used(decision)) == expected


def test_a_preferred_topology_is_not_worth_a_victim():
    running = [pod(f"low-{i}", 8, node=f"node-{i}") for i in (0, 2)]
    decision = plan(nodes(4, per_rack=2), running, preferring([RACK], 2, 8, priority="high"))
    assert (used(decision), victims(decision)) == (["node-1", "node-3"], [])


def liking(name):
    terms = [{"weight": 10, "preference": among(HOST, name)}]
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}


@pytest.mark.parametrize("name", ["node-0", "node-1", "node-2"])
def test_preferred_node_affinity_breaks_ties(name):
    assert used(plan(nodes(3), gang("job", 2, affinity=liking(name)))) == [name] * 2


def test_preferred_node_affinity_is_not_worth_a_victim():
    job = gang("job", 1, priority="high", affinity=liking("node-0"))
    decision = plan(nodes(2), pod("low", 8, node="node-0"), job)
    assert (used(decision), victims(decision)) == (["node-1"], [])
