"""Deleting a job harms nobody. No garbage collector runs here, so it is as slow as can be."""

import pytest

from extender.sandbox.builders import gang, node, pod
from tests.e2e.harness.jobs import job, job_controller, pods_of, wait_pending, wait_running  # noqa: F401

HOST = "kubernetes.io/hostname"

pytestmark = pytest.mark.controllers(controllers=["job"])


def owned_by(owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    return [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]


def delete(cluster, kind, name, policy="Background"):
    path = cluster.api.path(kind, name)
    cluster.api.request("DELETE", path, {"propagationPolicy": policy})


def waiting_job(cluster):
    """A gang of two that could each evict the one running pod, but do not fit together."""
    cluster.create(node("a"), pod("busy", 8, node="a", priority="low"))
    cluster.create(job("train", 2, priority="high"))
    wait_pending(cluster, "train", 2)
    names = list(pods_of(cluster, "train"))
    cluster.wait_reason(names[0], "there is room for 1")
    return names


@pytest.mark.usefixtures("job_controller")
@pytest.mark.parametrize("policy", ["Background", "Foreground"])
@pytest.mark.parametrize("restart", [False, True])
def test_the_pods_of_a_deleted_job_neither_start_nor_evict(cluster, policy, restart):
    names = waiting_job(cluster)
    if restart:
        cluster.extender.kill()
    delete(cluster, "Job", "train", policy)
    if restart:
        cluster.extender.start()

    cluster.create(node("b"))

    for name in names:
        cluster.wait_scheduler_message(name, "or an owner of it is")
    cluster.wait_bound(cluster.create(gang("next", 1, 8)))
    cluster.assert_pending(names)
    assert cluster.victims() == []


@pytest.mark.usefixtures("job_controller")
def test_orphaned_pods_are_ordinary_pods(cluster):
    names = waiting_job(cluster)

    delete(cluster, "Job", "train", "Orphan")
    for name in names:  # as the garbage collector would
        cluster.api.patch("Pod", name, {"metadata": {"ownerReferences": None}})
    cluster.api.patch("Job", "train", {"metadata": {"finalizers": None}})
    cluster.create(node("b"))

    cluster.wait_bound(names)
    assert cluster.victims() == ["busy"]


def test_an_owner_counts_at_any_level(cluster):
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": pod("x", labels={"a": "b"})}
    del spec["template"]["kind"], spec["template"]["apiVersion"]
    apps = {"apiVersion": "apps/v1", "spec": spec}
    [top] = cluster.create(apps | {"kind": "Deployment", "metadata": {"name": "top"}})
    middle = {"name": "middle", "ownerReferences": owned_by(top)}
    [middle] = cluster.create(apps | {"kind": "ReplicaSet", "metadata": middle})
    doomed = pod("doomed")
    doomed["metadata"]["ownerReferences"] = owned_by(middle)
    cluster.create(doomed)
    delete(cluster, "apps/v1/Deployment", "top")
    cluster.create(node("a", 0), pod("marker", 0))
    cluster.wait_bound("marker")

    cluster.create(node("b"))

    cluster.wait_scheduler_message("doomed", "or an owner of it is")
    cluster.api.delete("apps/v1/ReplicaSet", "middle")


@pytest.mark.usefixtures("job_controller")
def test_a_job_that_a_departed_pod_had_repelled_starts_without_a_refusal(cluster):
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"job-name": "train"}}}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    cluster.create(node("a"), pod("hermit", 0, node="a", priority="urgent", affinity=apart))
    cluster.create(job("train", 2, gpus=1))
    wait_pending(cluster, "train", 2)
    cluster.assert_pending(list(pods_of(cluster, "train")))

    cluster.delete("hermit")

    wait_running(cluster, "train", 2)
    assert not [each for each in cluster.events("train") if "refused" in each["message"]]
    assert not cluster.api.get("Job", "train")["status"].get("failed")
