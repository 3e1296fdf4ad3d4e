"""An operator's job is suspended where that is safe. The operators are stand-ins."""

import contextlib
from functools import reduce

import pytest

from extender.objects.suspendable import SUSPENDABLE
from extender.sandbox.builders import gang, nodes
from extender.sandbox.errors import RequestFailed
from extender.sandbox.watch import Watch
from tests.e2e.harness.stack import WIPED
from tests.e2e.harness.waiting import eventually
from tests.e2e.test_adapters import stand_in
from tests.extender.jobs.builders import thing

KINDS = [f"{version}/{kind}" for version, kind in SUSPENDABLE if kind not in ("Job", "JobSet")]
RAY_JOB = "ray.io/v1/RayJob"


@pytest.fixture(scope="module", autouse=True)
def _operators_apis(control_plane, stack):
    control_plane.install_crds(map(stand_in, KINDS))
    WIPED[:0] = [kind for kind in KINDS if kind not in WIPED]
    if stack.extender:
        stack.extender.kill()  # the next one finds the new APIs at once


def is_suspended(item):
    under = SUSPENDABLE[item["apiVersion"], item["kind"]].under
    return reduce(lambda part, key: part.get(key, {}), under, item["spec"]).get("suspend", False)


def preempted(cluster, kind, **spec):
    """Preempts a job of two pods. Returns each value that its `suspend` has had."""
    owner = cluster.api.create(thing(kind, **spec))
    version, _, name = kind.rpartition("/")
    reference = {"apiVersion": version, "kind": name, "name": "job", "controller": True}
    group, *pods = gang("job", 2, 8, priority="low", disrupt_all=True)
    for each in pods:
        each["metadata"]["ownerReferences"] = [reference | {"uid": owner["metadata"]["uid"]}]
    seen = []

    def reconcile(_, item):
        suspended = is_suspended(item)
        if seen[-1:] != [suspended]:
            seen.append(suspended)
            if suspended:
                cluster.delete(pods)
            status = {"conditions": [{"type": "Suspended", "status": str(suspended)}]}
            with contextlib.suppress(RequestFailed):
                cluster.api.patch(kind, "job", {"status": status})

    with Watch(cluster.api, kind, reconcile):
        cluster.wait_bound(cluster.create(nodes(2), group, pods))
        cluster.wait_bound(cluster.create(gang("urgent", 1, 8, priority="high")))
        eventually(lambda: not is_suspended(cluster.api.get(kind, "job")))
        eventually(lambda: seen[-1] is False)
    return seen


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_suspended_and_resumed(cluster, kind):
    spec = {"shutdownAfterJobFinishes": True} if kind == RAY_JOB else {}
    assert preempted(cluster, kind, **spec) == [False, True, False]
    assert cluster.api.get(kind, "job")["metadata"]["annotations"]["gangsat.io/requeues"] == "1"


@pytest.mark.parametrize(
    "spec", [{}, {"shutdownAfterJobFinishes": True, "clusterSelector": {"ray.io/cluster": "a"}}]
)
def test_a_ray_job_that_kuberay_would_fail_for_it_is_not(cluster, spec):
    assert preempted(cluster, RAY_JOB, **spec) == [False]
