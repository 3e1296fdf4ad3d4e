"""No eviction counts as a failure, whatever the kind of Job and however slow its controller."""

# ruff: noqa: F811

import pytest

from extender.sandbox.builders import gang, node, nodes, pod
from extender.sandbox.history import condition
from tests.e2e.harness.jobs import (
    assert_unharmed,
    job,
    job_controller,  # noqa: F401
    pods_of,
    wait_pending,
    wait_running,
)
from tests.e2e.harness.waiting import eventually

pytestmark = pytest.mark.usefixtures("job_controller")

STRICT = {"backoffLimit": 0}
PER_INDEX = {"completionMode": "Indexed", "backoffLimitPerIndex": 0}
KINDS = {
    "elastic": {"spec": STRICT, "min_count": "1"},
    "no-gang": {"spec": STRICT, "gang": None},
    "per-index": {"spec": PER_INDEX, "gang": None},
    "per-index-gang": {"spec": PER_INDEX},
    "of-kueue": {"spec": STRICT, "labels": {"kueue.x-k8s.io/queue-name": "a"}},
    "opts-out": {"spec": STRICT, "on_disruption": "delete"},
    "single": {"spec": STRICT, "disruption_mode": "single"},
}


def requeues(cluster, name):
    return cluster.api.get("Job", name)["metadata"]["annotations"].get("gangsat.io/requeues")


def test_every_kind_of_job_comes_back_with_no_failure(cluster):
    size = 2 * len(KINDS)
    cluster.create(nodes(size), [job(name, 2, **options) for name, options in KINDS.items()])
    before = {name: wait_running(cluster, name, 2) for name in KINDS}
    urgent = cluster.create(gang("urgent", size, 8, priority="high"))
    cluster.wait_bound(urgent)
    for name in KINDS:
        wait_pending(cluster, name, 2)
    cluster.delete(urgent)
    for name in KINDS:
        wait_running(cluster, name, 2, other_than=before[name])
        assert_unharmed(cluster, name)
    for name in ("of-kueue", "opts-out", "single"):
        assert not condition(cluster.api.get("Job", name), "Suspended")


def test_a_pod_without_a_group_preempts_as_harmlessly(cluster):
    cluster.create(node("only"), job("plain", 1, spec=STRICT, gang=None))
    before = wait_running(cluster, "plain", 1)
    cluster.wait_bound(cluster.create(pod("urgent", 8, priority="high")))
    cluster.delete("urgent")
    wait_running(cluster, "plain", 1, other_than=before)
    assert_unharmed(cluster, "plain")


def test_an_elastic_job_shrinks_to_its_minimum_and_below_that_goes_whole(cluster):
    cluster.create(nodes(3), job("train", 3, spec=STRICT, min_count="2"))
    before = wait_running(cluster, "train", 3)
    first = cluster.create(gang("first", 1, 8, priority="high"))
    cluster.wait_bound(first)
    assert len(cluster.victims()) == 1
    cluster.delete(first)
    grown = wait_running(cluster, "train", 3)
    assert len(grown.keys() & before.keys()) == 2
    assert requeues(cluster, "train") is None

    second = cluster.create(gang("second", 2, 8, priority="high"))
    cluster.wait_bound(second)
    wait_pending(cluster, "train", 3)
    assert requeues(cluster, "train") == "1"
    cluster.delete(second)
    wait_running(cluster, "train", 3, other_than=grown)
    assert_unharmed(cluster, "train")


@pytest.mark.parametrize("choice", [{"disruption_mode": "single"}, {"on_disruption": "delete"}])
def test_its_owner_may_choose_to_keep_the_rest(cluster, choice):
    cluster.create(nodes(3), job("train", 3, spec=STRICT, min_count="2", **choice))
    before = wait_running(cluster, "train", 3)
    cluster.wait_bound(cluster.create(gang("urgent", 2, 8, priority="high")))
    assert len(pods_of(cluster, "train").keys() & before.keys()) == 1


@pytest.mark.extender("--suspend-timeout", "2")
@pytest.mark.controllers(qps=5)
def test_a_controller_that_cannot_keep_up_fails_no_job(cluster):
    names = [f"job-{number}" for number in range(8)]
    cluster.create(nodes(2), [job(name, 2, gpus=1, spec=STRICT) for name in names])
    before = {name: wait_running(cluster, name, 2) for name in names}
    urgent = cluster.create(gang("urgent", 2, 8, priority="high"))
    cluster.wait_bound(urgent)
    cluster.delete(urgent)
    for name in names:
        wait_running(cluster, name, 2, other_than=before[name])
        assert_unharmed(cluster, name)


def test_a_pod_that_succeeds_as_it_is_evicted_still_counts(cluster, job_controller):
    cluster.create(node("only"), job("plain", 1, spec=STRICT, gang=None))
    [name] = wait_running(cluster, "plain", 1)
    job_controller.pause()
    cluster.extender.pause()
    cluster.create(gang("urgent", 1, 8, priority="high"))
    cluster.finish(name)
    cluster.extender.resume()
    cluster.wait_bound("urgent-0")
    job_controller.resume()
    eventually(lambda: condition(cluster.api.get("Job", "plain"), "Complete"))
