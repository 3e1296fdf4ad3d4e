"""A JobSet comes back. Its Jobs have the real Job controller, and it has a stand-in."""

# ruff: noqa: F811

import contextlib

import pytest

from extender.sandbox.builders import RACK, gang, node, nodes
from extender.sandbox.errors import RequestFailed
from extender.sandbox.history import condition
from extender.sandbox.watch import Watch
from tests.e2e.harness.jobs import assert_unharmed, job, job_controller, wait_running  # noqa: F401
from tests.e2e.harness.waiting import eventually
from tests.e2e.test_adapters import JOBSET, _foreign_apis  # noqa: F401

pytestmark = pytest.mark.extender("--recover-after", "3")

JOBS = ["train-workers-0", "train-workers-1"]


@pytest.fixture(autouse=True)
def _jobset_controller(cluster, job_controller):
    """As v0.12.0 does with `maxRestarts: 0`: the Jobs are kept, and follow the JobSet's `suspend`,
    even if they are changed by hand. One that fails ends the JobSet."""

    def reconcile(change, item):
        with contextlib.suppress(RequestFailed):  # it has gone, or another event follows
            owner = cluster.api.get(JOBSET, "train")
            suspend = owner["spec"].get("suspend", False)
            children = {each["metadata"]["name"]: each for each in cluster.api.items("Job")}
            for index, name in enumerate(JOBS):
                if name not in children:
                    cluster.api.create(child(owner, index))
                elif children[name]["spec"]["suspend"] != suspend:
                    cluster.api.patch("Job", name, {"spec": {"suspend": suspend}})
            failed = any(condition(each, "Failed") for each in children.values())
            states = {"Suspended": suspend, "Failed": failed}
            status = {"conditions": [{"type": k, "status": str(v)} for k, v in states.items()]}
            if owner.get("status") != status:
                cluster.api.patch(JOBSET, "train", {"status": status})

    with Watch(cluster.api, JOBSET, reconcile), Watch(cluster.api, "Job", reconcile):
        yield


def jobset(backoff_limit, **annotations):
    spec = job("train", 2, spec={"backoffLimit": backoff_limit})["spec"]
    template = {"metadata": {"annotations": annotations}, "spec": spec}
    return {
        "apiVersion": "jobset.x-k8s.io/v1alpha2",
        "kind": "JobSet",
        "metadata": {"name": "train", "annotations": {"gangsat.io/gang": "true"}},
        "spec": {"replicatedJobs": [{"name": "workers", "replicas": 2, "template": template}]},
    }


def child(owner, index):
    spec = owner["spec"]["replicatedJobs"][0]["template"]["spec"]
    own = {"jobset-name": "train", "replicatedjob-name": "workers", "job-index": str(index)}
    labels = {f"jobset.sigs.k8s.io/{key}": text for key, text in own.items()}
    reference = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "name": "train"}
    reference |= {"uid": owner["metadata"]["uid"], "controller": True}
    template = spec["template"] | {"metadata": {"labels": labels}}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": JOBS[index], "labels": labels, "ownerReferences": [reference]},
        "spec": spec | {"completionMode": "Indexed", "template": template},
    }


def running(cluster, other_than=()):
    return {k: v for name in JOBS for k, v in wait_running(cluster, name, 2, other_than).items()}


def test_a_preempted_jobset_is_suspended_as_a_whole_and_comes_back(cluster):
    cluster.create(nodes(4), jobset(backoff_limit=0))
    pods = running(cluster)

    for number in range(2):
        urgent = cluster.create(gang(f"urgent-{number}", 1, 8, priority="high"))
        cluster.wait_bound(urgent)
        cluster.delete(urgent)
        pods = running(cluster, other_than=pods)

    stored = cluster.api.get(JOBSET, "train")
    assert stored["metadata"]["annotations"]["gangsat.io/requeues"] == "2"
    assert condition(stored, "Failed")["status"] == "False"
    for name in JOBS:
        assert_unharmed(cluster, name)
        assert "annotations" not in cluster.api.get("Job", name)["metadata"]


def test_a_jobset_that_loses_a_node_moves_whole(cluster):
    racks = [node(f"{rack}{number}", rack=rack) for rack in "ab" for number in (1, 2)]
    cluster.create(racks, jobset(backoff_limit=1, **{"gangsat.io/topology": RACK}))
    pods = running(cluster)
    cluster.create(node("c1", rack="c"), node("c2", rack="c"))

    cluster.api.delete("Node", "a2")
    cluster.delete(name for name, where in pods.items() if where == "a2")

    eventually(lambda: cluster.events("train", "Requeued"))
    assert sorted(running(cluster, other_than=pods).values()) == ["b1", "b2", "c1", "c2"]
    assert sum(cluster.api.get("Job", name)["status"].get("failed", 0) for name in JOBS) == 1
