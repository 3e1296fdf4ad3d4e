"""The files of examples/ do what their comments say, live and in `gangsat plan`."""

import json

import pytest

from extender.sandbox.shipped import read_manifests, shipped
from tests.e2e.harness.cluster import pod_names
from tests.e2e.harness.commands import GANGSAT, kubectl, run

EXAMPLES = shipped("examples")
RACK_A = {"a1", "a2", "a3", "a4"}
ROOMY = RACK_A | {"b1"}
OUTCOMES = {  # file: the nodes that it may use, and its victims
    "gang.yaml": (ROOMY, []),
    "tree.yaml": (ROOMY | {"b2", "b3", "b4"}, []),
    "constraints.yaml": (RACK_A, []),
    "topology.yaml": (RACK_A, []),
    "preemption.yaml": (RACK_A, ["notebook-0", "notebook-1"]),
}
OWN_NODES = {
    "cluster.yaml",
    "devices.yaml",
    "node-types.yaml",
    "swap.yaml",
    "teams.yaml",
}  # the others have tests of their own
every_example = pytest.mark.parametrize(
    "name", sorted({path.name for path in EXAMPLES.glob("*.yaml")} - OWN_NODES)
)


@every_example
def test_an_example_runs_live(cluster, name):
    allowed, victims = OUTCOMES[name]
    for each in read_manifests(EXAMPLES / "cluster.yaml"):
        cluster.api.apply(each)

    kubectl(cluster.plane, "apply", "-n", cluster.namespace, "-f", EXAMPLES / name)

    assert set(cluster.wait_bound(read_manifests(EXAMPLES / name)).values()) <= allowed
    assert cluster.victims() == victims


@every_example
def test_an_example_is_planned_without_a_cluster(name):
    allowed, victims = OUTCOMES[name]
    files = ["-f", EXAMPLES / "cluster.yaml", "-f", EXAMPLES / name]

    [plan] = json.loads(run([*GANGSAT, "plan", *files, "-o", "json"]))["plans"]

    pods = pod_names(read_manifests(EXAMPLES / name))
    assert set(plan["placements"]) == {f"default/{each}" for each in pods}
    assert set(plan["placements"].values()) <= allowed
    assert sorted(plan["victims"]) == [f"default/{each}" for each in victims]


def test_the_node_types_example_takes_back_only_its_own_type():
    printed = run([*GANGSAT, "plan", "-f", EXAMPLES / "node-types.yaml", "-o", "json"])

    assert [plan["victims"] for plan in json.loads(printed)["plans"]] == [["speech/asr"]]
