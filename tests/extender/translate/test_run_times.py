"""Where a run time is read from, and the record of a loan."""

import math

import pytest

from extender.cluster.intake import cluster_of
from extender.objects.loan import Loan
from extender.sandbox.builders import gang, pod
from extender.translate.pod import read_pod

KEY = "gangsat.io/max-runtime"
STARTED = {"phase": "Running", "startTime": "1970-01-01T00:20:00Z"}


def end_of(*objects):
    cluster = cluster_of(objects)
    [running] = cluster.pods.values()
    return cluster.run_times.end_of(running, 5000)


def started(raw, **metadata):
    return raw | {"status": STARTED, "metadata": raw["metadata"] | {"uid": "p"} | metadata}


def job(kind, uid, annotations, owner=None, **spec):
    metadata = {"name": uid, "uid": uid, "annotations": annotations}
    metadata["ownerReferences"] = [owned_by(owner)] if owner else []
    api = "batch/v1" if kind == "Job" else "jobset.x-k8s.io/v1alpha2"
    status = {"startTime": "1970-01-01T00:10:00Z"}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec, "status": status}


def owned_by(raw):
    identity = {key: raw["metadata"][key] for key in ("name", "uid")}
    return {"apiVersion": raw["apiVersion"], "kind": raw["kind"], "controller": True, **identity}


@pytest.mark.parametrize(
    ("fields", "end"),
    [
        ({}, math.inf),
        ({"annotations": {KEY: "1H 30m"}}, 1200 + 5400),
        ({"activeDeadlineSeconds": 60}, 1260),
        ({"annotations": {KEY: "30s"}, "activeDeadlineSeconds": 60}, 1230),
    ],
)
def test_a_pod_states_its_own(fields, end):
    assert end_of(started(pod("p", node="a", **fields))) == end


@pytest.mark.parametrize("order", [1, -1], ids=["the group is seen first", "the pod is"])
def test_a_group_states_its_members(order):
    group, member = gang("g", 1, node="a")
    group["metadata"]["annotations"] = {KEY: "10m"}

    assert end_of(*[group, started(member)][::order]) == 1800


@pytest.mark.parametrize(
    ("above", "own", "spec", "end"),
    [
        ({KEY: "10m"}, {}, {}, 1800),
        ({}, {KEY: "5m"}, {}, 1500),
        ({}, {}, {"activeDeadlineSeconds": 900}, 1500),
    ],
    ids=["a JobSet", "a Job", "a deadline counts from the Job's start"],
)
def test_a_job_states_its_pods(above, own, spec, end):
    outer = job("JobSet", "outer", above)
    inner = job("Job", "inner", own, outer, **spec)

    made = started(pod("p", node="a"), ownerReferences=[owned_by(inner)])

    assert end_of(made, inner, outer) == end


@pytest.mark.parametrize("order", [1, -1], ids=["the job is seen first", "the pod is"])
def test_an_operators_job_states_its_pods(order):
    maker = job("PyTorchJob", "train", {KEY: "10m"}) | {"apiVersion": "kubeflow.org/v1"}
    group, member = gang("g", 1, node="a")

    made = started(member, ownerReferences=[owned_by(maker)])

    assert end_of(*[maker, group, made][::order]) == 1800


@pytest.mark.parametrize("value", ["soon", "90", "-1h", "0s", ""])
def test_a_run_time_that_cannot_be_read_is_named_and_ignored(value):
    read = read_pod(pod("p", annotations={KEY: value}))

    assert (read.max_runtime, read.error) == (math.inf, "")
    assert read.notes == (f"{KEY} is ignored: {value!r} is not a duration such as 90s or 1h30m",)


@pytest.mark.parametrize(
    ("message", "loan"),
    [
        ('{"version":1,"node":"a","seconds":60.0,"lenders":["x/y"]}', Loan("a", 60, ("x/y",))),
        ('{"version":2,"node":"a","seconds":60.0,"lenders":["x/y"]}', None),
        ("[]", None),
        (None, None),
    ],
)
def test_a_loan_is_read_from_the_pods_condition(message, loan):
    condition = {"type": "gangsat.io/LentRoom", "status": "True", "message": message}

    assert read_pod(pod("p") | {"status": {"conditions": [condition]}}).loan == loan
