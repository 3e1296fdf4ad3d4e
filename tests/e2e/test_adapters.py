"""Other projects' jobs behind the real scheduler.

Their CRDs are minimal stand-ins, and the tests create the pods that their controllers would. Only
the Job controller is the real one.
"""

import pytest

from extender.sandbox.builders import PRIORITIES, node, nodes, pod
from extender.sandbox.components import ControllerManager
from tests.e2e.harness.stack import WIPED
from tests.e2e.harness.waiting import eventually
from tests.extender.jobs.builders import (
    COSCHEDULING,
    GANG,
    JOB,
    JOBSET,
    LWS,
    VOLCANO,
    jobset_pod,
    lws_pod,
    owned,
    thing,
    workload,
)
from tests.extender.views.helpers import as_json

VOLCANO_JOB = "batch.volcano.sh/v1alpha1/Job"
WORKLOAD = "kueue.x-k8s.io/v1beta2/Workload"


def stand_in(kind):
    group, version, name = kind.split("/")
    plural = f"{name.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": name, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module", autouse=True)
def _foreign_apis(control_plane, stack):
    kinds = [COSCHEDULING, VOLCANO, JOBSET, LWS, VOLCANO_JOB, WORKLOAD]
    control_plane.install_crds(map(stand_in, kinds))
    WIPED[:0] = [kind for kind in kinds if kind not in WIPED]
    if stack.extender:
        stack.extender.kill()  # the next one finds the new APIs at once


def template():
    return {"spec": pod("", restartPolicy="Never")["spec"]}


def coscheduling_pods(count, **options):
    labels = {"scheduling.x-k8s.io/pod-group": "job"}
    return [pod(f"job-{i}", labels=labels, **options) for i in range(count)]


def volcano_pod(name, task, **options):
    annotations = {"scheduling.k8s.io/group-name": "job", "volcano.sh/task-spec": task}
    return pod(name, annotations=annotations, **options)


def jobset(**workers):
    roles = [
        {"name": "lead", "template": {"spec": {"template": template()}}},
        {"name": "work", "template": {"spec": {"parallelism": 2, "template": template()}}}
        | workers,
    ]
    return thing(JOBSET, GANG, replicatedJobs=roles)


def lws(**spec):
    return thing(LWS, GANG, leaderWorkerTemplate={"size": 3, "workerTemplate": template()}, **spec)


def lws_pods():
    pods = [lws_pod(index, 3) for index in range(3)]
    return [p | {"metadata": p["metadata"] | {"name": f"job-{i}"}} for i, p in enumerate(pods)]


NAMES = ("job-0", "job-1", "job-2")
ROLES = ("lead", "work", "work")
GANGS = {
    "coscheduling": [thing(COSCHEDULING, minMember=3), *coscheduling_pods(3)],
    "volcano": [
        thing(VOLCANO, minMember=3, minTaskMember={"lead": 1, "work": 2}),
        *map(volcano_pod, NAMES, ROLES),
    ],
    "jobset": [jobset(), *map(jobset_pod, NAMES, ROLES)],
    "leaderworkerset": [lws(), *lws_pods()],
}
LEADER_FIRST = {
    "spark": [
        thing(VOLCANO, minMember=1, minResources={"nvidia.com/gpu": "3"}),
        *map(volcano_pod, NAMES, ROLES),
    ],
    "jobset": [jobset(dependsOn=[{"name": "lead", "status": "Ready"}]), *GANGS["jobset"][1:]],
    "leaderworkerset": [lws(startupPolicy="LeaderReady"), *lws_pods()],
}


@pytest.mark.parametrize("name", GANGS)
def test_a_gang_binds_whole_or_not_at_all(cluster, name):
    cluster.create(node("small", gpus=2), GANGS[name])
    cluster.wait_reason("job-0", "there is room for 2")
    cluster.assert_pending(NAMES)

    cluster.create(node("extra", gpus=1))

    assert sorted(cluster.wait_bound(NAMES).values()) == ["extra", "small", "small"]


@pytest.mark.parametrize("name", LEADER_FIRST)
def test_a_leader_binds_first_and_its_workers_room_is_held(cluster, name):
    owner, leader, *workers = LEADER_FIRST[name]
    cluster.create(node("small", gpus=2), owner, leader)
    cluster.wait_reason("job-0", "room for 2")
    cluster.assert_pending(leader)

    cluster.create(node("extra", gpus=1))
    cluster.wait_bound(leader)
    cluster.create(pod("latecomer"))
    cluster.assert_pending("latecomer")

    cluster.create(workers)
    cluster.wait_bound(workers)
    assert set(cluster.placements()) == set(NAMES)


@pytest.mark.parametrize(("minimum", "victims"), [(3, 3), (2, 1)])
def test_only_a_gang_at_its_minimum_is_evicted_whole(cluster, minimum, victims):
    cluster.create(node("only", gpus=3), thing(COSCHEDULING, minMember=minimum))
    cluster.wait_bound(cluster.create(coscheduling_pods(3, priority="low")))

    cluster.create(pod("urgent", priority="high"))

    cluster.wait_bound("urgent")
    assert len(cluster.wait_victims(victims)) == victims


def test_a_field_that_is_not_honoured_gets_an_event(cluster):
    cluster.create(
        nodes(1), thing(VOLCANO, minMember=1, queue="research"), volcano_pod("job-0", "")
    )
    cluster.wait_bound("job-0")
    eventually(lambda: any("spec.queue" in event["message"] for event in cluster.events("job")))


def test_a_job_binds_whole_behind_the_real_job_controller(cluster):
    ControllerManager(cluster.plane, ["job"]).start()
    cluster.create(node("small", gpus=2), thing(JOB, GANG, parallelism=3, template=template()))
    names = eventually(lambda: len(pods := list(cluster.pods())) == 3 and pods)
    cluster.wait_reason(names[0], "there is room for 2")
    cluster.assert_pending(names)

    cluster.create(node("extra", gpus=1))

    assert len(cluster.wait_bound(names)) == 3


def test_kueue_ungates_one_pod_at_a_time_and_pins_them(cluster):
    gates = [{"name": "kueue.x-k8s.io/topology"}]
    cluster.create(nodes(3), thing(COSCHEDULING, minMember=2))
    cluster.create(coscheduling_pods(2, schedulingGates=gates))

    def ungate(name, host):
        spec = {"schedulingGates": None, "nodeSelector": {"kubernetes.io/hostname": host}}
        cluster.api.patch("Pod", name, {"spec": spec})

    ungate("job-0", "node-2")
    cluster.wait_reason("job-0", "gates")
    cluster.assert_pending("job-0")
    ungate("job-1", "node-1")

    assert cluster.wait_bound("job-0", "job-1") == {"job-0": "node-2", "job-1": "node-1"}


def test_what_kueue_admitted_is_not_evicted_until_its_workload_goes(cluster):
    marks = {"annotations": {"kueue.x-k8s.io/workload": "w"}}
    cluster.create(nodes(2, gpus=1), pod("forged", priority="medium", node="node-0", **marks))
    [admitted] = cluster.create(pod("admitted", priority="low", node="node-1", **marks))
    cluster.api.request("POST", cluster.api.path(WORKLOAD), workload(admitted["metadata"]["uid"]))
    cluster.create(thing(COSCHEDULING, minMember=1), coscheduling_pods(2, priority="high"))

    assert list(cluster.wait_bound("job-0", "job-1", count=1).values()) == ["node-0"]
    assert cluster.victims() == ["forged"]

    cluster.api.delete(WORKLOAD, "w")

    cluster.wait_bound("job-0", "job-1")


def test_suspension_drops_a_hold(cluster):
    owner, leader, *_ = LEADER_FIRST["jobset"]
    cluster.create(node("only", gpus=3), owner, leader)
    cluster.wait_bound(leader)
    cluster.create(pod("latecomer"))
    cluster.assert_pending("latecomer")

    cluster.api.patch(JOBSET, "job", {"spec": {"suspend": True}})

    cluster.wait_bound("latecomer")


@pytest.mark.extender("--expect-timeout", "1")
def test_workers_that_come_after_the_timeout_still_bind_whole(cluster):
    owner, leader, *workers = LEADER_FIRST["leaderworkerset"]
    cluster.create(node("only", gpus=3), owner, leader)
    cluster.wait_bound(leader)
    cluster.wait_bound(cluster.create(pod("latecomer")))

    cluster.create(workers)
    cluster.wait_reason("job-1", "there is room for 1")
    cluster.assert_pending(workers)

    cluster.delete("latecomer")
    cluster.wait_bound(workers)


def test_a_volcano_job_s_group_is_enqueued_if_its_pods_are_for_gangsat(cluster):
    tasks = [{"name": "w", "replicas": 1, "template": {"spec": {"containers": [{"name": "c"}]}}}]
    for name, scheduler in (("theirs", "volcano"), ("ours", "gangsat")):
        job = cluster.api.create(
            thing(VOLCANO_JOB, name=name, schedulerName=scheduler, tasks=tasks)
        )
        group = thing(VOLCANO, name=f"{name}-{job['metadata']['uid']}", minMember=1)
        cluster.create(owned(group, VOLCANO_JOB, name))

    def phases():
        return [each.get("status", {}).get("phase") for each in cluster.api.items(VOLCANO)]

    eventually(lambda: any(phases()))
    assert phases() == ["Inqueue", None]


def test_a_job_in_kueue_s_queue_is_reported_as_that(cluster):
    pods = {"spec": template()["spec"] | {"priorityClassName": "high"}}
    meta = {"labels": {"kueue.x-k8s.io/queue-name": "research"}}
    cluster.create(thing(JOB, GANG, meta=meta, suspend=True, template=pods))

    found = as_json("status", "-n", cluster.api.namespace, kubeconfig=cluster.plane.kubeconfig)

    [queued] = found["queue"]
    assert (queued["priority"], queued["message"]) == (
        PRIORITIES["high"],
        "It waits in Kueue's queue research.",
    )
