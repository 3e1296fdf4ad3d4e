"""Other projects' marks, Kubernetes' defaults, and advice in the user's own words."""

import pytest

from extender.sandbox.builders import RACK, gang, node, nodes, pod
from tests.extender.jobs.builders import (
    COSCHEDULING,
    GANG,
    IN_COSCHEDULING,
    JOB,
    JOBSET,
    NATIVE,
    lws,
    owned,
    planned,
    role,
    template,
    thing,
    workload,
)

APART = [node("a", 1, rack="a"), node("b", 1, rack="b")]
KUEUE = "kueue.x-k8s.io/"
KAI = "scheduling.run.ai/v2alpha2/PodGroup"


@pytest.mark.parametrize("kind", ["required", "preferred"])
def test_kueue_s_topology_annotations_are_honoured(kind):
    pods = template(annotations={f"{KUEUE}podset-{kind}-topology": RACK})
    job = thing(JOB, GANG, parallelism=2, template=pods)
    whole = [node("c", 1, rack="c"), node("d", 1, rack="c")]
    assert sorted(planned(APART, whole, job)["placements"].values()) == ["c", "d"]
    assert len(planned(APART, job, exits=kind == "required")["placements"]) == 2 * (
        kind != "required"
    )


@pytest.mark.parametrize(
    ("count", "gpus", "outcome"), [(2, 2, "Placed"), (2, 1, "Unschedulable"), (1, 2, "Waiting")]
)
def test_kueue_s_plain_pods_are_a_gang(count, gpus, outcome):
    marks = {
        "labels": {f"{KUEUE}pod-group-name": "job"},
        "annotations": {f"{KUEUE}pod-group-total-count": "2"},
    }
    pods = [pod(f"p{i}", **marks) for i in range(count)]
    assert planned(nodes(1, gpus), pods, exits=outcome != "Placed")["outcome"] == outcome


def test_a_kai_group_with_subgroups():
    subgroups = [
        {"name": "side", "topologyConstraint": {"requiredTopologyLevel": RACK}},
        {"name": "lead", "parent": "side", "minMember": 1},
        {"name": "work", "parent": "side", "minMember": 1},
    ]
    pods = [
        pod(
            name,
            labels={"kai.scheduler/subgroup-name": name},
            annotations={"pod-group-name": "job"},
        )
        for name in ("lead", "work")
    ]
    group = thing(KAI, subGroups=subgroups)
    assert len(planned(nodes(2, 1, per_rack=2), group, pods)["placements"]) == 2
    assert planned(APART, group, pods, exits=1)["outcome"] == "Unschedulable"
    assert planned(APART, thing(KAI, minMember=3), pods, exits=1)["outcome"] == "Waiting"


def test_a_job_s_annotations_hold_in_the_native_group_that_is_made_for_it():
    job = thing(JOB, GANG | {"gangsat.io/topology": RACK}, parallelism=2, template=template())
    pods = [owned(pod(name, schedulingGroup={"podGroupName": "made"}), JOB) for name in "pq"]
    group = thing(NATIVE, name="made", schedulingPolicy={"basic": {}})
    assert "there is room for 1" in planned(APART, job, group, pods, exits=1)["message"]


PYTORCH = "kubeflow.org/v1/PyTorchJob"


def pytorch(annotations, **options):
    job = thing(
        PYTORCH,
        annotations,
        pytorchReplicaSpecs={"Worker": {"replicas": 2, "template": template()}},
    )
    pods = [owned(pod(name, labels=IN_COSCHEDULING, **options), PYTORCH) for name in "pq"]
    return [job, thing(COSCHEDULING, minMember=2), *pods]


def test_a_job_s_topology_reaches_its_bare_group():
    assert planned(APART, pytorch({}))["outcome"] == "Placed"
    assert (
        planned(APART, pytorch({"gangsat.io/topology": RACK}), exits=1)["outcome"]
        == "Unschedulable"
    )


@pytest.mark.parametrize(
    ("annotations", "victims"), [({}, 2), ({"gangsat.io/disruption-mode": "single"}, 1)]
)
def test_a_job_s_disruption_mode_reaches_its_bare_group(annotations, victims):
    running = pytorch(annotations, node="node-0")
    assert len(planned(nodes(1, 2), running, gang("g", 1, priority="high"))["victims"]) == victims


def spared(way):
    raw = pod("spared", node="node-0") | {"status": {"startTime": "2026-02-01T00:00:00Z"}}
    if way == "DaemonSet":
        return owned(raw, "apps/v1/DaemonSet")
    if way == "host name":
        raw["spec"]["nodeSelector"] = {"kubernetes.io/hostname": "node-0"}
    if way == "not preemptable":
        raw["metadata"]["annotations"] = {"volcano.sh/preemptable": "false"}
    return raw


@pytest.mark.parametrize("way", ["DaemonSet", "host name", "not preemptable", ""])
def test_who_is_spared_at_equal_cost(way):
    older = pod("older", node="node-0") | {"status": {"startTime": "2026-01-01T00:00:00Z"}}
    found = planned(nodes(1, 2), older, spared(way), gang("g", 1, priority="high"))
    assert found["victims"] == ["default/older" if way else "default/spared"]


def test_a_victim_that_is_not_preemptable_is_told_why():
    found = planned(nodes(1, 1), spared("not preemptable"), gang("g", 1, priority="high"))
    assert "volcano.sh/preemptable" in found["victimReasons"]["default/spared"]


@pytest.mark.parametrize(
    ("declared", "placed"),
    [([], "a"), (["UserNamespacesHostNetworkSupport"], "b"), (["Other"], None)],
)
def test_a_pod_needs_the_features_that_nodes_declare(declared, placed):
    newer = node("b", 8 if declared else 0)
    newer["status"]["declaredFeatures"] = declared
    found = planned(
        node("a", 1), newer, gang("g", 1, hostNetwork=True, hostUsers=False), exits=not placed
    )
    assert found["placements"].get("default/g-0") == placed


@pytest.mark.parametrize("level", [{}, {"resources": {"requests": {"cpu": "3"}}}])
def test_the_overhead_in_a_pod_s_status_counts_once(level):
    status = {"allocatedResources": {"cpu": "5"}, "resources": {"requests": {"cpu": "5"}}}
    vm = pod("vm", cpu=3, node="node-0", overhead={"cpu": "2"}, **level) | {"status": status}
    assert planned(nodes(1, cpu=6), vm, gang("g", 1, cpu=1))["outcome"] == "Placed"
    assert planned(nodes(1, cpu=6), vm, gang("g", 1, cpu=2), exits=1)["outcome"] == "Unschedulable"


@pytest.mark.parametrize(
    ("stated", "outcome"),
    [
        ({"priority": 0}, "Placed"),
        ({"priorityClassName": "usual"}, "Placed"),
        ({"priorityClassName": "low"}, "Invalid"),
    ],
)
def test_the_priority_that_admission_gives_a_group_binds_nobody(stated, outcome):
    usual = thing("scheduling.k8s.io/v1/PriorityClass", name="usual") | {
        "value": 7,
        "globalDefault": True,
    }
    del usual["spec"]
    group = thing(NATIVE, schedulingPolicy={"gang": {"minCount": 1}}, **stated)
    member = pod("p", priority="high", schedulingGroup={"podGroupName": "job"})
    assert planned(nodes(1), usual, group, member, exits=outcome != "Placed")["outcome"] == outcome


@pytest.mark.parametrize(
    ("objects", "lowered"),
    [
        (gang("job", 2), ["minCount of job"]),
        ([thing(JOB, GANG, parallelism=2, template=template())], ["gangsat.io/min-count of job"]),
        ([thing(JOBSET, GANG, replicatedJobs=[role("w", 2)])], ["parallelism of job/w"]),
        ([thing(JOBSET, GANG, replicatedJobs=[role("v"), role("w")])], []),
        ([lws(2)], ["size of job-0"]),
        (pytorch({}), ["minMember of job"]),
    ],
)
def test_a_remedy_names_the_field_that_the_user_wrote(objects, lowered):
    remedies = planned(nodes(1, 1), objects, exits=1)["remedies"]
    assert [each for each in remedies if "lower" in each] == [
        f"lower {x} from 2 to 1" for x in lowered
    ]


@pytest.mark.parametrize(("gpus", "told"), [(2, True), (3, False)])
def test_a_gang_that_waits_only_for_kueue_s_pods_is_told(gpus, told):
    admitted = pod("admitted", 2, node="node-0", annotations={f"{KUEUE}workload": "w"})
    found = planned(nodes(1, 2), admitted, workload(), gang("g", 1, gpus, priority="high"), exits=1)
    assert ("1 pod that Kueue admitted" in found["message"]) == told
    assert ("set --evict-kueue" in found["remedies"]) == told
