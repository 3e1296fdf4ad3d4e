"""Which size a suspended Job gets, and when it is left alone."""

import pytest

from extender.cluster.intake import cluster_of
from extender.files import load
from extender.objects.policy import Policy
from extender.sandbox.builders import GPU, nodes, pod
from extender.sandbox.shipped import shipped
from extender.simulation.planner import plan_all
from extender.translate.needs import REQUIRED
from tests.e2e.test_sizes import job
from tests.extender.translate.builders import groups_of


def fitted(*objects):
    for item in objects:
        item["metadata"]["uid"] = item["metadata"]["name"]
    decisions = [result.decision for result in plan_all(cluster_of(objects), Policy())]
    sizes = [(each.proposal.size, len(each.assignments)) for each in decisions]
    return [size and (pods, dict(size.resources)[GPU]) for size, pods in sizes]


def test_size_comes_before_parallelism():
    assert fitted(*nodes(3, gpus=4), job("a", 8, 4, 1, parallelism="2-6")) == [(3, "4")]


def test_the_example_gets_the_size_that_its_comment_gives():
    files = [str(shipped("examples") / name) for name in ("cluster.yaml", "jobs/sizes.yaml")]
    assert fitted(*load(files)) == [(8, "4")]


def test_two_jobs_never_get_the_same_room():
    jobs = [job(name, 4, 2) for name in "abc"]
    assert fitted(*nodes(3, gpus=4), *jobs) == [(2, "4"), (2, "2"), None]


@pytest.mark.parametrize(
    ("status", "touched"),
    [
        ({}, True),
        ({"active": 1}, False),
        ({"terminating": 1}, False),
        ({"startTime": "2026-01-01T00:00:00Z"}, False),
        (
            {
                "startTime": "2026-01-01T00:00:00Z",
                "conditions": [{"type": "Suspended", "status": "True"}],
            },
            True,
        ),
    ],
)
def test_only_a_job_at_rest_is_fitted(status, touched):
    assert fitted(*nodes(1), job("a", 1) | {"status": status}) == ([(2, "1")] if touched else [])


def test_a_job_that_is_being_requeued_is_not_fitted():
    requeued = job("a", 1)
    requeued["metadata"]["labels"] = {"gangsat.io/suspended": "a"}

    assert fitted(*nodes(1), requeued) == []


@pytest.mark.parametrize(
    ("annotation", "value", "named"),
    [
        ("sizes", "4, 2, 1", "'4, 2, 1'"),
        ("sizes", '[{"gpu": 4}]', "'gpu'"),
        ("sizes", '[{"nvidia.com/gpu": 0.5}]', "0.5"),
        ("sizes", '[{"memory": "1e30"}]', "1e30"),
        ("parallelism", "8-2", "'8-2'"),
        ("preempt", "maybe", "'maybe'"),
        ("sized-container", "nope", "'nope'"),
    ],
)
def test_a_malformed_annotation_is_named_and_nothing_is_fitted(annotation, value, named):
    [group] = groups_of(job("a", 1, **{annotation: value}))
    assert group.sizing is None
    assert named in group.notes[0]


def test_the_replacement_policy_is_advised():
    raw = job("a", 1)
    del raw["spec"]["podReplacementPolicy"]
    [group] = groups_of(raw)
    assert group.sizing
    assert "podReplacementPolicy: Failed" in group.notes[0]


@pytest.mark.parametrize(
    "term",
    [
        {"labelSelector": {"matchLabels": {"batch.kubernetes.io/job-name": "a"}}},
        {"labelSelector": {}, "matchLabelKeys": ["job-name"]},
    ],
)
def test_the_size_respects_anti_affinity_on_the_job_name(term):
    raw = job("a", 1, parallelism="1-6")
    terms = [term | {"topologyKey": "kubernetes.io/hostname"}]
    raw["spec"]["template"]["spec"]["affinity"] = {"podAntiAffinity": {REQUIRED: terms}}
    assert fitted(*nodes(2), pod("other", node="node-0"), raw) == [(2, "1")]


def test_the_size_respects_pod_level_limits():
    raw, host = job("a", 1, parallelism="1-6"), nodes(1)[0]
    host["status"]["allocatable"]["hugepages-2Mi"] = "2Gi"
    raw["spec"]["template"]["spec"]["resources"] = {"limits": {"hugepages-2Mi": "1Gi"}}
    assert fitted(host, raw) == [(2, "1")]
