"""Jobs for the real Job controller, and what becomes of them."""

import pytest

from extender.sandbox.builders import pod
from extender.sandbox.history import condition
from tests.e2e.harness.waiting import eventually

SUSPENSIONS = {
    "method": "PATCH",
    "path": "/jobs/[^/]+$",
    "when": lambda c: c.json()["spec"]["suspend"],
}
RESUMPTIONS = SUSPENSIONS | {"when": lambda c: not c.json()["spec"]["suspend"]}


@pytest.fixture
def job_controller(request, cluster):
    """All the sandbox's controllers. `@pytest.mark.controllers(qps=5, node_grace=3)` tunes them."""
    mark = request.node.get_closest_marker("controllers")
    with cluster.start_controllers(**(mark.kwargs if mark else {})) as controller:
        yield controller


def job(name, pods, gpus=8, priority="low", labels=None, spec=None, **annotations):
    """A gang, unless `gang=None`. Keywords become `gangsat.io/` annotations."""
    notes = {"gang": "true"} | annotations
    notes = {f"gangsat.io/{key.replace('_', '-')}": text for key, text in notes.items() if text}
    template = {"spec": pod(name, gpus, priority=priority, restartPolicy="Never")["spec"]}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "annotations": notes, "labels": labels or {}},
        "spec": {"parallelism": pods, "completions": pods, "template": template} | (spec or {}),
    }


def pods_of(cluster, name):
    """Those that are not on their way out, by name."""
    return {
        key: each
        for key, each in cluster.pods().items()
        if each["metadata"].get("labels", {}).get("job-name") == name
        and "deletionTimestamp" not in each["metadata"]
    }


def wait_running(cluster, name, count, other_than=()):
    """The nodes of the Job's pods, once just so many run and none is among `other_than`."""

    def running():
        pods = pods_of(cluster, name)
        nodes = {key: each["spec"].get("nodeName") for key, each in pods.items()}
        assert [each["status"]["phase"] for each in pods.values()] == ["Running"] * count, nodes
        assert nodes.keys().isdisjoint(other_than)
        return nodes

    return eventually(running, f"{count} pods of {name} to run")


def wait_pending(cluster, name, count):
    def pending():
        pods = pods_of(cluster, name).values()
        return [each["spec"].get("nodeName") for each in pods] == [None] * count

    eventually(pending, f"{count} pods of {name} to be pending")


def assert_unharmed(cluster, name):
    stored = cluster.api.get("Job", name)
    assert not stored["status"].get("failed")
    assert not condition(stored, "Failed")
    assert not stored["spec"]["suspend"]
    assert "gangsat.io/suspended" not in stored["metadata"].get("labels", {})
