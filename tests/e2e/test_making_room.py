"""Moves, drains and ProvisioningRequests on real binaries. The test plays the autoscaler."""

import os
from pathlib import Path

import pytest
import yaml

from extender.objects import names
from extender.sandbox.builders import GPU, RACK, budget, gang, node, nodes, pod
from tests.e2e.harness.cluster import annotation
from tests.e2e.harness.commands import gangsat
from tests.e2e.harness.jobs import assert_unharmed, job, job_controller, wait_running  # noqa: F401
from tests.e2e.harness.waiting import eventually

REQUEST = f"{names.AUTOSCALING_API}/v1/ProvisioningRequest"


def deployment(name, replicas, gpus, **annotations):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod(name, gpus)["spec"]}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {
            "name": name,
            "annotations": {f"gangsat.io/{k}": v for k, v in annotations.items()},
        },
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }


def nodes_of(cluster, app, count):
    def bound():
        pods = [
            each
            for name, each in cluster.pods().items()
            if name.startswith(app) and "deletionTimestamp" not in each["metadata"]
        ]
        found = sorted(filter(None, (each["spec"].get("nodeName") for each in pods)))
        return len(found) == len(pods) == count and found

    return eventually(bound, f"{count} pods of {app} to be bound")


def test_a_deployments_pod_moves_for_a_gang_once_it_is_movable(cluster, job_controller):  # noqa: F811
    cluster.create(node("a"), deployment("notebook", 1, 1))
    nodes_of(cluster, "notebook", 1)
    cluster.create(node("b"), pod("fixed", 7, node="b"), job("train", 1, priority=""))
    told = cluster.wait_event("train", "Unschedulable")
    assert f"To start it, move {cluster.namespace}/notebook-" in told["message"]

    movable = {"metadata": {"annotations": {names.MOVABLE_ANNOTATION: "true"}}}
    cluster.api.patch("apps/v1/Deployment", "notebook", movable)

    assert list(wait_running(cluster, "train", 1).values()) == ["a"]
    assert nodes_of(cluster, "notebook", 1) == ["b"]
    [moved] = (each for name, each in cluster.pods().items() if name.startswith("notebook"))
    assert annotation(moved, names.MOVED_ANNOTATION)


def test_a_drain_requeues_gangs_keeps_to_budgets_and_is_undone(cluster, job_controller):  # noqa: F811
    cluster.create(nodes(2, per_rack=2), deployment("web", 1, 0), job("train", 2))
    before = wait_running(cluster, "train", 2)
    nodes_of(cluster, "web", 1)
    cluster.create(node("spare-0"), node("spare-1"), budget("web", {"app": "web"}, 0))
    rack = "-l", f"{RACK}=rack-0"
    cluster.create(gang("too-large", 9, 8))
    rehearsed = gangsat(cluster, "drain", *rack, "--dry-run")
    assert rehearsed.count("spare-") >= 3
    assert "too-large" not in rehearsed
    gangsat(cluster, "drain", *rack, "--at", "4h")
    assert "on 2 nodes with 16 GPUs: node-0 and node-1" in gangsat(cluster, "top")

    gangsat(cluster, "drain", *rack, "--no-wait")
    after = wait_running(cluster, "train", 2, other_than=before)
    stuck = gangsat(cluster, "drain", *rack, "--timeout", "0", exits=1)
    assert f"PodDisruptionBudget {cluster.namespace}/web allows no eviction" in stuck
    cluster.api.delete("PodDisruptionBudget")

    assert "Drained and cordoned" in gangsat(cluster, "drain", *rack)
    assert sorted(after.values()) == ["spare-0", "spare-1"]
    assert nodes_of(cluster, "web", 1)[0].startswith("spare")
    assert_unharmed(cluster, "train")
    gangsat(cluster, "drain", *rack, "--undo")
    assert not [each for each in cluster.api.items("Node") if each["spec"].get("unschedulable")]


@pytest.fixture(scope="module")
def requests_api(stack):
    """GANGSAT_PROVISIONING_CRD names the autoscaler's own CRD. This stand-in checks no field."""
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"provisioningrequests.{names.AUTOSCALING_API}"},
        "spec": {
            "group": names.AUTOSCALING_API,
            "scope": "Namespaced",
            "names": {"kind": "ProvisioningRequest", "plural": "provisioningrequests"},
            "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
        },
    }
    path = os.environ.get("GANGSAT_PROVISIONING_CRD")
    stack.plane.install_crds([yaml.safe_load(Path(path).read_text()) if path else crd])


@pytest.mark.extender("--provisioning-class", "best-effort-atomic-scale-up.autoscaling.x-k8s.io")
def test_a_gang_asks_for_its_nodes_and_preempts_only_when_that_fails(requests_api, cluster):
    def the_request():
        return eventually(lambda: cluster.api.items(REQUEST), "a request")[0]

    def cleaned_up():
        left = lambda: cluster.api.items(REQUEST) + cluster.api.items("v1/PodTemplate")  # noqa: E731
        eventually(lambda: not left(), "the request to be deleted")

    cluster.create(nodes(2, per_rack=1), first := gang("first", 3, 8, topology=RACK))
    request = the_request()
    [pods] = request["spec"]["podSets"]
    spec = cluster.api.get("v1/PodTemplate", pods["podTemplateRef"]["name"])["template"]["spec"]
    assert (pods["count"], spec["containers"][0]["resources"]["limits"][GPU]) == (3, "8")
    name = request["metadata"]["name"]
    eventually(lambda: annotation(cluster.pods()["first-0"], names.CONSUMES_REQUEST) == name, name)
    cluster.create(node(f"new-{index}", rack=spec["nodeSelector"][RACK]) for index in range(2))
    cluster.wait_bound(first)
    cleaned_up()

    cluster.create(urgent := gang("urgent", 2, 8, priority="high"))
    name = the_request()["metadata"]["name"]
    cluster.wait_group("urgent", "Unschedulable", "asks the autoscaler")
    assert not cluster.victims()
    failed = {"type": "Failed", "status": "True", "reason": "Quota", "message": "no quota"}
    status = {"conditions": [failed | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}
    cluster.api.patch(REQUEST, name, {"status": status}, subresource="status")
    cluster.wait_bound(urgent)
    cleaned_up()
