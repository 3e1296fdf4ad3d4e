"""`plan` makes the pods that an operator would, and names what it does not read."""

import json

import pytest

from extender.sandbox.builders import GPU, RACK, node, nodes, pod
from tests.extender.jobs.builders import (
    COSCHEDULING,
    EXCLUSIVE,
    GANG,
    IN_COSCHEDULING,
    IN_VOLCANO,
    JOB,
    JOBSET,
    SPARK,
    VOLCANO,
    lws,
    lws_pod,
    owned,
    planned,
    role,
    said,
    template,
    thing,
)
from tests.extender.views.helpers import manifest, plans


def workloads(count):
    """Each kind, with `count` pods of one GPU."""
    linked = template(1, IN_COSCHEDULING)
    group = thing(COSCHEDULING, minMember=min(count, 100))
    workers = [{"groupName": "w", "replicas": count, "template": template()}]
    ray = {"headGroupSpec": {"template": template(0)}, "workerGroupSpecs": workers}
    roles = {"Worker": {"replicas": count, "template": template()}}
    executor = {"instances": count, "gpu": {"name": GPU, "quantity": 1}}
    tasks = [{"name": "w", "replicas": count, "template": template()}]
    apps = {"replicas": count, "template": linked}
    return {
        "Job": [thing(JOB, GANG, parallelism=count, template=template())],
        "JobSet": [thing(JOBSET, GANG, replicatedJobs=[role("w", 1, count)])],
        "LeaderWorkerSet": [lws(count)],
        "RayCluster": [thing("ray.io/v1/RayCluster", **ray)],
        "RayJob": [thing("ray.io/v1/RayJob", rayClusterSpec=ray)],
        "PyTorchJob": [thing("kubeflow.org/v1/PyTorchJob", pytorchReplicaSpecs=roles)],
        "MPIJob": [thing("kubeflow.org/v2beta1/MPIJob", mpiReplicaSpecs=roles)],
        "Volcano Job": [thing("batch.volcano.sh/v1alpha1/Job", tasks=tasks)],
        "SparkApplication": [thing(SPARK, driver={}, executor=executor)],
        "ReplicaSet": [group, thing("apps/v1/ReplicaSet", **apps)],
        "Deployment": [group, thing("apps/v1/Deployment", **apps)],
        "StatefulSet": [
            group,
            thing("apps/v1/StatefulSet", podManagementPolicy="Parallel", **apps),
        ],
    }


every_kind = pytest.mark.parametrize("kind", workloads(1))


@every_kind
def test_a_workload_starts_whole_or_not_at_all(kind):
    assert planned(nodes(1, 3), workloads(3)[kind])["outcome"] == "Placed"
    assert planned(nodes(1, 2), workloads(3)[kind], exits=1)["outcome"] == "Unschedulable"


@every_kind
def test_pods_are_counted_before_any_is_made(kind, monkeypatch):
    monkeypatch.setattr("extender.files.controllers.created", pytest.fail)
    assert "more than 50000 pods" in said(workloads(2**31 - 1)[kind], exits=2)


def test_a_bad_template_of_an_operator_s_job_is_named():
    [job] = workloads(1)["PyTorchJob"]
    job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"] = template(cpu="two")
    assert "PyTorchJob default/job: spec.pytorchReplicaSpecs.Worker.template.spec" in said(
        job, exits=2
    )


def test_an_autoscaled_ray_cluster_needs_the_least_of_each_group_and_its_autoscaler():
    groups = [
        {"groupName": "cpu", "minReplicas": 0, "replicas": 3, "template": template(0)},
        {
            "groupName": "gpu",
            "minReplicas": 1,
            "replicas": 3,
            "numOfHosts": 2,
            "template": template(),
        },
    ]
    head = {"template": template(0, cpu=1)}
    ray = thing(
        "ray.io/v1/RayCluster",
        enableInTreeAutoscaling=True,
        headGroupSpec=head,
        workerGroupSpecs=groups,
    )
    assert len(planned(nodes(1, 2, cpu="1500m"), ray)["placements"]) == 6
    assert not planned(nodes(1, 1), ray, exits=1)["placements"]
    assert not planned(nodes(1, 2, cpu=1), ray, exits=1)["placements"]


def test_a_stateful_set_that_starts_in_order_is_told_why_it_waits():
    group, ordered = workloads(3)["StatefulSet"]
    del ordered["spec"]["podManagementPolicy"]
    assert "podManagementPolicy: Parallel" in said(nodes(1), group, ordered, exits=1)


@pytest.mark.parametrize(("jobs", "exits"), [(2, 0), (3, 1)])
def test_each_exclusive_job_has_a_domain_to_itself(jobs, exits):
    jobset = thing(JOBSET, GANG | {EXCLUSIVE: RACK}, replicatedJobs=[role("w", 2, jobs)])
    found = planned(nodes(2, per_rack=1), jobset, exits=exits)
    assert sorted(found["placements"].values()) == (
        [] if exits else ["node-0"] * 2 + ["node-1"] * 2
    )


@pytest.mark.parametrize(("priority", "exits"), [("100", 1), ("5", 0)])
def test_an_exclusive_job_avoids_only_jobs_of_its_own_priority(priority, exits):
    labels = {"jobset.sigs.k8s.io/job-key": "other", "jobset.sigs.k8s.io/priority": priority}
    other = pod("other", node="node-0", labels=labels, priority="high")
    other["spec"] |= {"priorityClassName": None, "priority": int(priority)}
    roles = [role("w", 2, pods=template(priority="low"))]
    jobset = thing(JOBSET, GANG | {EXCLUSIVE: RACK}, replicatedJobs=roles)
    assert bool(planned(nodes(1, per_rack=1), other, jobset, exits=exits)["placements"]) != exits


def test_exclusive_replicas_do_not_share_a_domain():
    exclusive = lws(2, GANG | {"leaderworkerset.sigs.k8s.io/exclusive-topology": RACK}, replicas=2)
    found = plans("-f", "-", stdin=manifest(nodes(1, per_rack=1), exclusive), exits=1)
    assert [each["outcome"] for each in found.values()] == ["Placed", "Unschedulable"]


@pytest.mark.parametrize(
    ("size", "policy", "together"),
    [
        (4, "LeaderWorker", [["0", "0-1"], ["0-2", "0-3"]]),
        (5, "LeaderWorker", [["0", "0-1", "0-2"], ["0-3", "0-4"]]),
        (5, "LeaderExcluded", [["0-1", "0-2"], ["0-3", "0-4"]]),
    ],
)
def test_each_subgroup_has_a_domain_to_itself(size, policy, together):
    annotations = GANG | {"leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology": RACK}
    job = lws(size, annotations, subgroups={"subGroupSize": 2, "subGroupPolicyType": policy})
    placed = planned(nodes(2, per_rack=1), job)["placements"]
    domains = [{placed[f"default/job-{name}"] for name in names} for names in together]
    assert sorted(map(sorted, domains)) == [["node-0"], ["node-1"]]
    assert not planned(nodes(5, 1, per_rack=1), job, exits=1)["placements"]


@pytest.mark.parametrize(("gpus", "second"), [(4, "Placed"), (3, "Unschedulable")])
def test_each_stage_of_a_jobset_has_the_room_of_the_one_before(gpus, second):
    jobset = thing(
        JOBSET, GANG, replicatedJobs=[role("fetch", 3), role("fit", 4, fetch="Complete")]
    )
    found = plans("-f", "-", stdin=manifest(nodes(1, gpus), jobset), exits=second != "Placed")
    assert [each["outcome"] for each in found.values()] == ["Placed", second]


@pytest.mark.parametrize("leader", [[], [lws_pod(0, 2, cpu=1)]], ids=["pods", "stand-ins"])
def test_a_runtime_class_adds_its_overhead_and_selector(leader):
    runtime = thing("node.k8s.io/v1/RuntimeClass", name="vm")
    runtime |= {"overhead": {"podFixed": {"cpu": "2"}}, "scheduling": {"nodeSelector": {"vm": "y"}}}
    job = lws(2, pods=template(cpu=1, runtimeClassName="vm"), startupPolicy="LeaderReady")
    assert not planned(
        node("a"), node("b", cpu=2, labels={"vm": "y"}), runtime, job, leader, exits=1
    )["placements"]
    assert planned(node("b", cpu=6, labels={"vm": "y"}), runtime, job, leader)["placements"]


@pytest.mark.parametrize(
    ("change", "placed", "victims"),
    [
        pytest.param({"parallelism": 1}, 1, [], id="fewer pods"),
        pytest.param({"template": template(priority="high")}, 2, ["default/old"], id="priority"),
    ],
)
def test_a_file_that_changes_a_waiting_job_replaces_its_pods(tmp_path, change, placed, victims):
    job = thing(JOB, GANG, parallelism=2, template=template(priority="low"))
    waiting = [owned(pod(f"job-{name}", priority="low"), JOB) for name in ("0", "abcde")]
    old = pod("old", node="node-0", priority="medium")
    (saved := tmp_path / "saved.json").write_text(manifest(nodes(1, 2), old, job, waiting))
    edited = json.dumps(job | {"spec": job["spec"] | change})
    found = plans("-f", saved, "-f", "-", stdin=edited)["default/job"]
    assert (found["victims"], len(found["placements"])) == (victims, placed)
    assert found["message"].startswith(f"{placed} of {placed} pod")


@pytest.mark.parametrize(
    ("raw", "note"),
    [
        (thing("trainer.kubeflow.org/v1alpha1/TrainJob"), "not read: TrainJob 'job'"),
        (thing("apps/v1/Deployment", template=template()), "its pods name no group"),
        (thing(JOBSET, replicatedJobs=[role("w")], scheduling={}), "spec.scheduling is not read"),
        (thing("ray.io/v1/RayJob", clusterSelector={"a": "b"}), "an existing RayCluster"),
        (pod("p", runtimeClassName="vm"), "there is no RuntimeClass 'vm'"),
        (
            pod("p", annotations={"yunikorn.apache.org/task-group-name": "w"}),
            "yunikorn.apache.org/task-group-name is not read",
        ),
    ],
)
def test_what_is_not_read_is_named(raw, note):
    assert note in said(nodes(1), raw)


def test_what_an_operator_always_writes_gets_no_note():
    elastic = thing(
        VOLCANO, minMember=1, minTaskMember={"w": 2}, priorityClassName="c", queue="default"
    )
    objects = [owned(elastic, "batch.volcano.sh/v1alpha1/Job"), pod("a", annotations=IN_VOLCANO)]
    objects += [
        thing(COSCHEDULING, minMember=1, scheduleTimeoutSeconds=60),
        pod("b", labels=IN_COSCHEDULING),
    ]
    assert said(nodes(1), objects) == ""
