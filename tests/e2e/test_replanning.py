"""Plans that the scheduler refuses, or that the cluster changes under."""

import pytest

from extender.sandbox.builders import gang, node, pod
from tests.e2e.harness.releases import needs
from tests.e2e.harness.waiting import eventually

# A profile's `addedAffinity` is in no object, so gangsat learns of it only by being refused.
ALLOWED = {"allowed": "yes"}
_TERM = {"matchExpressions": [{"key": "allowed", "operator": "Exists"}]}
_AFFINITY = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [_TERM]}}
_PLUGIN = {"name": "NodeAffinity", "args": {"addedAffinity": _AFFINITY}}
only_allowed_nodes = pytest.mark.scheduler(
    settings={"profiles": [{"schedulerName": "gangsat", "pluginConfig": [_PLUGIN]}]}
)


@only_allowed_nodes
def test_no_member_binds_while_the_scheduler_refuses_a_siblings_node(cluster):
    cluster.create(node("good", 1, labels=ALLOWED), node("refused-a", 1), job := gang("job", 2))
    cluster.wait_group("job", "Unschedulable")
    cluster.assert_pending(job)

    cluster.create(node("added", 1, labels=ALLOWED))

    assert set(cluster.wait_bound(job).values()) == {"good", "added"}


@only_allowed_nodes
def test_a_refused_extra_is_dropped_and_the_minimum_binds(cluster):
    cluster.create(node("good", 2, labels=ALLOWED), node("refused-b", 1))
    group, *pods = gang("job", 3, minimum=2)
    cluster.create(pods)
    cluster.assert_pending(pods)
    cluster.create(group)

    assert list(cluster.wait_bound(pods, count=2).values()) == ["good", "good"]


@pytest.fixture
def job(cluster):
    """A gang that is planned onto `free` and `taken`, and waits for a slow victim on `taken`."""
    cluster.kubelet.hold("slow")
    cluster.create(node("free", 1), node("taken", 1), pod("slow", priority="low", node="taken"))
    cluster.create(job := gang("job", 2, priority="high"))
    cluster.wait_victims(1)
    return job


@pytest.mark.parametrize(
    "spoil",
    [
        lambda api: api.delete("Node", "free"),
        lambda api: api.patch("Node", "free", {"spec": {"unschedulable": True}}),
        lambda api: api.create(pod("squatter", priority="urgent", node="free")),
    ],
    ids=["deleted", "cordoned", "filled by another scheduler"],
)
def test_a_gang_moves_when_a_planned_node_is_lost(cluster, job, spoil):
    spoil(cluster.api)
    cluster.create(node("spare", 1))
    cluster.kubelet.release("slow")

    assert set(cluster.wait_bound(job).values()) == {"taken", "spare"}
    assert cluster.victims() == ["slow"]


def test_held_room_goes_to_a_waiting_pod_when_a_member_is_deleted(cluster, job):
    needs(cluster.plane, 30, "a wake for pods that a nomination had kept out")
    cluster.create(pod("patient", priority="low"))
    cluster.assert_pending("patient")

    cluster.delete("job-1")

    assert cluster.wait_bound("patient") == {"patient": "free"}
    assert eventually(lambda: cluster.planned() == set(), "the plan's record to be cleared")


def test_a_higher_priority_takes_held_room_away(cluster, job):
    cluster.create(urgent := gang("urgent", 2, priority="urgent"))
    cluster.wait_planned(urgent)

    cluster.kubelet.release("slow")

    cluster.wait_bound(urgent)
    cluster.assert_pending(job)
    assert cluster.victims() == ["slow"]
