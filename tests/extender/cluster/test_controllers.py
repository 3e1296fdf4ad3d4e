"""Which pending pods have lost an owner."""

import pytest

from extender.cluster.intake import cluster_of, take_in
from extender.sandbox.builders import pod
from extender.translate.kinds import MAKERS, api_versions, kind_of


def owned(item, owner):
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
    item["metadata"] |= {"ownerReferences": [reference | owner["metadata"]]}
    item["metadata"].setdefault("uid", item["metadata"]["name"])
    return item


def thing(version, kind, name):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "uid": name}}


@pytest.mark.parametrize("kind", sorted(MAKERS, key=str), ids=lambda kind: kind.name)
def test_a_pod_is_not_pending_once_its_job_is_gone(kind):
    job = thing(api_versions(kind)[0], kind.name, "job")
    cluster = cluster_of([owned(pod("member"), job)])
    take_in(cluster, kind, job)
    assert list(cluster.pending) == ["member"]

    cluster.put(kind, ("default", "job"), None)

    assert not cluster.pending


def test_the_workers_of_a_deleted_leader_worker_set_are_cancelled_through_their_leader():
    top = thing("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "top")
    leaders = thing("apps/v1", "StatefulSet", "leaders")
    workers = thing("apps/v1", "StatefulSet", "workers")
    leader = pod("leader", node="a")
    objects = [owned(pod("worker"), dict(workers)), owned(leader, dict(leaders)), top]
    objects += [owned(workers, thing("v1", "Pod", "leader")), owned(leaders, top)]
    cluster = cluster_of(objects)
    assert list(cluster.pending) == ["worker"]

    cluster.put(kind_of(top), ("default", "top"), None)

    assert not cluster.pending
