"""Only Kueue's own Workload protects a pod."""

import itertools
import json

import pytest

from extender.cluster.intake import cluster_of
from extender.objects.names import KUEUE_API
from extender.objects.policy import Policy
from extender.sandbox.builders import gang, node, pod
from extender.simulation.planner import plan_all
from extender.translate.kinds import KUEUE_WORKLOAD
from extender.views.snapshot import snapshot_of
from tests.extender.jobs.builders import workload
from tests.extender.views.helpers import manifest, plans, stored, within

MARKS = {"labels": {f"{KUEUE_API}/managed": "true"}, "annotations": {f"{KUEUE_API}/workload": "w"}}
URGENT = gang("urgent", 1, 8, priority="high")


def beneath(kind, owner, item):
    reference = {"apiVersion": "v1", "kind": kind, "name": owner, "uid": owner, "controller": True}
    return item | {"metadata": item["metadata"] | {"ownerReferences": [reference]}}


def job(name):
    spec = {"template": {"spec": pod(name, 8)["spec"]}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


SQUATTER = pod("p", 8, node="a", **MARKS)
OF_JOB = beneath("Job", "j", SQUATTER)
NESTED = [beneath("JobSet", "set", job("j")), OF_JOB]
CASES = {
    "marks alone": ([SQUATTER], False),
    "its own Workload": ([SQUATTER, workload("p")], True),
    "its Job's": ([OF_JOB, workload("j")], True),
    "that of its Job's owner": ([*NESTED, workload("set")], True),
    "one without marks": ([pod("p", 8, node="a"), workload("p")], True),
    "one that has no owner": ([SQUATTER, workload()], True),
    "another job's": ([OF_JOB, workload("other")], False),
    "one in another namespace": ([OF_JOB, within("x", workload("j"))], False),
    "one that waits": ([OF_JOB, workload("j", conditions=["QuotaReserved"])], False),
    "one that has finished": ([OF_JOB, workload("j", conditions=["Admitted", "Finished"])], False),
    "one for fewer GPUs": ([OF_JOB, workload("j", gpus=1)], False),
    "a Node as its owner": ([beneath("Node", "a", pod("p", 8, node="a"))], False),
}


@pytest.mark.parametrize("case", CASES)
def test_what_protects_a_pod_in_a_cluster_and_in_its_snapshot(case):
    given, protected = CASES[case]
    objects = stored(node("a"), given, URGENT)
    saved = snapshot_of(objects, 1.9e9, pytest.fail)

    for text in (manifest(objects), json.dumps(saved)):
        found = plans("-f", "-", stdin=text, exits=int(protected))["default/urgent"]
        assert found["victims"] == ([] if protected else ["default/p"])


def test_the_order_in_which_the_watches_show_them_does_not_matter():
    for objects in itertools.permutations(stored(NESTED, workload("set"))):
        cluster = cluster_of(objects)
        assert cluster.pods["p"].kueue

        cluster.put(KUEUE_WORKLOAD, ("default", "w"), None)

        assert not cluster.pods["p"].kueue
        assert not cluster.admitted


def test_a_workload_covers_as_many_pods_as_it_was_admitted_with():
    pods = [beneath("Job", "j", pod(name, 0, node="a")) for name in "pqr"]
    cluster = cluster_of(stored(workload("j", count=2), pods))
    assert [each.name for each in cluster.pods.values() if each.kueue] == ["p", "q"]

    cluster.put_pod(("default", "p"), None)

    assert [each.name for each in cluster.pods.values() if each.kueue] == ["q", "r"]


def test_while_workloads_cannot_be_read_a_marked_pod_is_not_evicted():
    cluster = cluster_of(stored(node("a"), SQUATTER, URGENT))
    cluster.unreadable = frozenset({KUEUE_API})

    [result] = plan_all(cluster, Policy(schedulers=None))

    assert not result.decision.victims
