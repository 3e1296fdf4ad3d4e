"""Time in the queue is no run time, and a ResourceQuota leaves no two gangs waiting for ever."""

# ruff: noqa: F811

import time
from datetime import datetime

import pytest

from extender.sandbox.assembly import running_cluster
from extender.sandbox.builders import GPU, gang, nodes, pod
from extender.sandbox.components import ControllerManager
from extender.sandbox.history import condition
from extender.sandbox.nodes import timestamp
from tests.e2e.harness.jobs import (
    assert_unharmed,
    job,
    job_controller,  # noqa: F401
    pods_of,
    wait_running,
)
from tests.e2e.harness.waiting import eventually

DEADLINE = 12
TIMED = {"activeDeadlineSeconds": DEADLINE, "backoffLimit": 0}


def set_quota(cluster, gpus):
    hard = {f"requests.{GPU}": str(gpus)}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "gpus"}}
    cluster.api.apply(quota | {"spec": {"hard": hard}})
    eventually(lambda: cluster.api.get("ResourceQuota", "gpus")["status"].get("hard") == hard)


def start_of(api, name):
    text = api.get("Job", name)["status"].get("startTime")
    return datetime.fromisoformat(text).timestamp() if text else 0


def outlast_the_deadline(api, *names):
    """Until each Job has been given a start that lies past the end of its first deadline."""
    since = time.time()
    for name in names:
        eventually(lambda n=name: start_of(api, n) > since + DEADLINE, f"{name} to be renewed")


@pytest.mark.usefixtures("job_controller")
def test_no_wait_uses_up_a_deadline(cluster):
    cluster.create(nodes(3), job("preempted", 2, spec=TIMED))
    wait_running(cluster, "preempted", 2)
    urgent = cluster.create(gang("urgent", 3, 8, priority="high"))
    cluster.wait_bound(urgent)
    cluster.create(job("new", 1, gpus=4, spec=TIMED), job("plain", 1, 4, spec=TIMED, gang=None))
    outlast_the_deadline(cluster.api, "preempted", "new", "plain")
    cluster.delete(urgent)
    for name, pods in {"preempted": 2, "new": 1, "plain": 1}.items():
        wait_running(cluster, name, pods)
        assert_unharmed(cluster, name)
    notes = cluster.api.get("Job", "preempted")["metadata"]["annotations"]
    assert notes["gangsat.io/requeues"] == "1"


@pytest.mark.usefixtures("job_controller")
def test_nor_does_a_quota_that_refuses_a_requeued_jobs_pods(cluster):
    cluster.create(nodes(2), job("train", 2, spec=TIMED))
    wait_running(cluster, "train", 2)
    urgent = cluster.create(pod("urgent", 8, group="urgent", priority="high"))
    set_quota(cluster, 8)
    cluster.create(gang("urgent", 1)[0])
    cluster.wait_bound(urgent)
    outlast_the_deadline(cluster.api, "train")
    assert not pods_of(cluster, "train")
    cluster.delete(urgent)
    set_quota(cluster, 16)
    wait_running(cluster, "train", 2)
    assert_unharmed(cluster, "train")


def test_a_release_that_keeps_the_start_time_of_a_resumed_job(find_release):
    """1.33.4 is one: kubernetes/kubernetes#134521."""
    with running_cluster(find_release("1.33.4"), nodes(1)) as plane:
        api = plane.api
        api.create(pod("blocker", 8, node="node-0", priority="high"))
        ControllerManager(plane).start()
        timed = job("train", 1, spec=TIMED)
        timed["spec"]["template"]["metadata"] = {
            "annotations": {"gangsat.io/sandbox-runtime": "0s"}
        }
        api.create(timed)
        outlast_the_deadline(api, "train")
        api.delete("Pod", "blocker")
        eventually(lambda: condition(api.get("Job", "train"), "Complete"))
        assert api.get("Job", "train")["metadata"]["generation"] < 16  # two for each renewal


def test_of_two_gangs_that_a_quota_admits_in_part_the_older_starts(cluster, job_controller):
    set_quota(cluster, 40)
    cluster.extender.pause()  # until each has a part of its pods
    cluster.create(job("older", 4, spec={"backoffLimit": 0, "parallelism": 2}))
    eventually(lambda: len(cluster.pods()) == 2)
    since = cluster.api.get("Job", "older")["metadata"]["creationTimestamp"]
    eventually(lambda: timestamp() > since, "the next second")
    cluster.create(job("younger", 4, spec={"backoffLimit": 0}))
    eventually(lambda: len(cluster.pods()) == 5)
    cluster.api.patch("Job", "older", {"spec": {"parallelism": 4}})
    cluster.extender.resume()
    cluster.create(nodes(8))
    wait_running(cluster, "older", 4)
    assert "ResourceQuota gpus" in cluster.wait_event("younger", "OverQuota")["message"]
    cluster.api.delete("Job", "older")
    wait_running(cluster, "younger", 4)
    assert_unharmed(cluster, "younger")
