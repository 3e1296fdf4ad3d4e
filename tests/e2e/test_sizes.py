"""Suspended Jobs are fitted behind the real scheduler and the real Job controller."""

import json

import pytest

from extender.sandbox.builders import GPU, nodes, pod
from extender.sandbox.components import ControllerManager
from tests.e2e.harness.waiting import eventually
from tests.e2e.proxies.resizing import ResizingProxy


def job(name, *gpus, pods=2, priority="", labels=None, **annotations):
    template = pod(name, gpus[0], priority=priority, restartPolicy="Never")["spec"]
    annotations = {"sizes": json.dumps([{GPU: each} for each in gpus])} | annotations
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": name,
            "labels": labels or {"team": "a"},
            "annotations": {f"gangsat.io/{key}": value for key, value in annotations.items()},
        },
        "spec": {
            "suspend": True,
            "completionMode": "Indexed",
            "completions": pods,
            "parallelism": pods,
            "podReplacementPolicy": "Failed",
            "template": {"spec": template},
        },
    }


def resumed(api, name):
    def read():
        stored = api.get("Job", name)
        return not stored["spec"]["suspend"] and stored

    return eventually(read, f"Job {name} to be resumed")


def running(cluster, name, count):
    """The GPUs of each of the Job's pods, once that many are bound."""

    def read():
        pods = cluster.api.items("Pod")
        specs = [p["spec"] for p in pods if p["metadata"]["name"].startswith(f"{name}-")]
        sizes = [s["containers"][0]["resources"]["limits"][GPU] for s in specs if "nodeName" in s]
        return len(sizes) == count and sizes

    return eventually(read, f"{count} pods of {name} to be bound")


def test_where_the_server_refuses_a_resize_the_job_stays_whole(cluster):
    cluster.create(nodes(1, gpus=4))
    before = cluster.api.create(job("train", 4, 1, pods=4, parallelism="2-4"))

    cluster.wait_event("train", "ResizeRefused")
    cluster.wait_event("train", "Unschedulable")
    [refusal] = cluster.events("train", "ResizeRefused")
    assert "MutablePodResourcesForSuspendedJobs" in refusal["message"]
    assert cluster.api.get("Job", "train")["spec"] == before["spec"]

    cluster.create(nodes(2, gpus=4)[1])
    after = resumed(cluster.api, "train")
    assert (after["spec"]["parallelism"], after["spec"]["completions"]) == (2, 2)
    assert after["spec"]["template"] == before["spec"]["template"]
    with ControllerManager(cluster.plane, ["job"]):
        assert running(cluster, "train", 2) == ["4", "4"]


def test_jobs_are_resized_into_room_of_their_own_which_survives_a_restart(cluster):
    cluster.create(nodes(3, gpus=4))
    with ResizingProxy(cluster.plane) as proxy:
        cluster.stack.replace_extender(kubeconfig=proxy.kubeconfig())
        before = cluster.api.create(job("first", 8, 4, 2))
        after = resumed(cluster.api, "first")
        cluster.api.create(job("second", 8, 4, 2))
        resumed(cluster.api, "second")
        cluster.extender.kill()
        cluster.extender.start()
        eventually(lambda: cluster.extender.tail(1000).count('"decision"') >= 4, "both to be held")
        cluster.create(pod("intruder"))
        cluster.assert_pending("intruder")

        with ControllerManager(
            cluster.plane, ["job"], [f"--kubeconfig={proxy.kubeconfig('admin')}"]
        ):
            assert running(cluster, "first", 2) == ["4", "4"]
            assert running(cluster, "second", 2) == ["2", "2"]
        updates = [c for c in proxy.calls if c.method == "PATCH" and c.path.endswith("/jobs/first")]
        cluster.stack.replace_extender()

    assert len(updates) == 1
    for key in ("uid", "labels", "creationTimestamp"):
        assert after["metadata"][key] == before["metadata"][key]


def test_a_job_preempts_only_if_it_asks_to(cluster):
    cluster.create(nodes(1, gpus=4), pod("low", 4, node="node-0"))
    cluster.api.create(job("polite", 2, priority="high"))
    cluster.wait_event("polite", "Unschedulable")
    cluster.api.create(job("pushy", 2, priority="high", preempt="true"))
    resumed(cluster.api, "pushy")
    assert cluster.victims() == []

    with ControllerManager(cluster.plane, ["job"]):
        assert running(cluster, "pushy", 2) == ["2", "2"]
    assert cluster.victims() == ["low"]
    assert cluster.api.get("Job", "polite")["spec"]["suspend"]


@pytest.mark.extender("--expect-timeout", "1")
def test_room_is_let_go_and_some_jobs_are_never_touched(cluster):
    cluster.create(nodes(1, gpus=4))
    cluster.api.create(job("paused", 2))
    resumed(cluster.api, "paused")
    cluster.wait_event("paused", "HoldExpired")
    cluster.api.patch("Job", "paused", {"spec": {"suspend": True}})
    cluster.api.create(job("queued", 2, labels={"kueue.x-k8s.io/queue-name": "team"}))
    cluster.api.create(job("typo", 2, sizes='[{"cpu": "lots"}]'))

    cluster.wait_event("typo", "NotHonoured")
    cluster.api.create(job("last", 2))
    resumed(cluster.api, "last")

    assert "'lots'" in cluster.events("typo", "NotHonoured")[0]["message"]
    for name in ("paused", "queued", "typo"):
        assert cluster.api.get("Job", name)["spec"]["suspend"]
