"""What users are told, in conditions, events and messages."""

import re

import pytest

from extender.objects.names import WAITING_ANNOTATION
from extender.sandbox.builders import composite, gang, members, node, pod, pod_group, team
from extender.sandbox.client import ALL_NAMESPACES
from extender.sandbox.history import condition
from tests.e2e.harness.cluster import annotation
from tests.e2e.harness.jobs import job
from tests.e2e.harness.waiting import eventually


def test_every_member_is_told_how_many_fit_and_what_is_short(cluster):
    cluster.create(node("only", 0, cpu=1), gang("trainer", 2, 0, cpu=1))

    for name in ("trainer-0", "trainer-1"):
        message = cluster.wait_scheduler_message(name, "there is room for 1")
        assert f"{cluster.namespace}/trainer" in message
        assert re.search(r"\b1 cpu|cpu\W+1\b", message, re.IGNORECASE)
        cluster.wait_reason(name, "there is room for 1")
    cluster.wait_group("trainer", "Unschedulable", "there is room for 1")
    assert cluster.wait_event("trainer", "Unschedulable")["type"] == "Warning"


def test_a_missing_member_is_named_as_the_reason_until_the_gang_binds(cluster):
    *present, last = job = gang("job", 3)
    cluster.create(node("only"), present)

    cluster.wait_group("job", "Waiting", "and 2 exist")
    message = cluster.wait_reason("job-0", "and 2 exist")
    assert not re.search("gpu|cpu|memory|fit", message, re.IGNORECASE)
    cluster.wait_scheduler_message("job-0", "and 2 exist")

    cluster.create(last)
    cluster.wait_bound(job)
    cluster.wait_group("job", "Scheduled")
    assert cluster.group_condition("job")["status"] == "True"
    eventually(
        lambda: not any(annotation(each, WAITING_ANNOTATION) for each in cluster.pods().values()),
        "the reasons to be cleared",
    )


def test_a_victim_is_marked_then_deleted_gracefully_and_told_why(cluster):
    cluster.kubelet.hold("low")
    cluster.create(node("only", 1), pod("low", priority="low", node="only"))
    cluster.create(job := gang("job", 1, priority="high"))

    cluster.wait_victims(1)
    states = [each for _, each in cluster.history.changes if each["metadata"]["name"] == "low"]
    deleted = next(each for each in states if "deletionTimestamp" in each["metadata"])
    assert condition(deleted, "DisruptionTarget")["reason"] == "PreemptionByScheduler"
    assert deleted["metadata"]["deletionGracePeriodSeconds"] == 30
    assert f"{cluster.namespace}/job" in cluster.wait_event("low", "Preempted")["message"]
    cluster.wait_group("job", "Preempting")

    cluster.kubelet.release("low")
    cluster.wait_bound(job)
    cluster.wait_group("job", "Scheduled")
    cluster.wait_event("job", "Scheduled")


def test_a_member_that_waits_for_victims_says_so_until_it_binds(cluster):
    """No node passes the scheduler's own filters, so only the annotation can say it."""
    cluster.kubelet.hold("low")
    cluster.create(node("only", 1), pod("low", priority="low", node="only"))
    cluster.create(job := gang("job", 1, priority="high"))

    cluster.wait_reason("job-0", "1 eviction")

    cluster.kubelet.release("low")
    cluster.wait_bound(job)
    eventually(
        lambda: not annotation(cluster.api.get("Pod", "job-0"), WAITING_ANNOTATION),
        "the reason to be cleared",
    )


def chain(*names):
    """Composites, each the parent of the next."""
    return [composite(name, 1, parent=up) for up, name in zip(("", *names), names, strict=False)]


@pytest.mark.parametrize(
    ("groups", "pods", "said"),
    [
        pytest.param(
            [composite("x", 1, parent="y"), composite("y", 1, parent="x")],
            gang("bad", 2, parent="x"),
            "cycle",
            id="a cycle",
        ),
        pytest.param(
            chain("one", "two", "three", "four"),
            gang("bad", 2, parent="four"),
            "5 levels of groups",
            id="depth 5",
        ),
        pytest.param([], gang("bad", 2, parent="absent"), "absent", id="a missing parent"),
        pytest.param(
            [pod_group("bad", 2)],
            [pod("bad-0", group="bad", priority="low"), pod("bad-1", group="bad", priority="high")],
            "priorit",
            id="mixed priorities",
        ),
        pytest.param(
            [pod_group("bad", 2, priority=10000)],
            members("bad", 2, priority="low"),
            "priorit",
            id="a root that claims a higher priority",
        ),
    ],
)
def test_a_broken_tree_says_what_is_wrong_and_stops_no_other(cluster, groups, pods, said):
    cluster.create(node("only"), groups, pods, good := gang("good", 2))

    cluster.wait_bound(good)
    cluster.wait_reason("bad-0", said)
    cluster.assert_pending(pods)
    cluster.wait_group("good", "Scheduled")


def test_an_invalid_tree_starts_once_it_is_mended(cluster):
    cluster.create(node("only"), pod_group("job", 2), pod("odd", group="job", priority="high"))
    cluster.create(pods := members("job", 2, priority="low"))
    cluster.wait_group("job", "Invalid")

    cluster.delete("odd")

    cluster.wait_bound(pods)


def test_an_unknown_key_is_named_wherever_it_stands(cluster):
    unknown = {"gangsat.io/priority": "high"}
    items = [node("a"), team("a-team"), job("batch", 1), pod("bare"), pod_group("group", 1)]
    for each in items:
        each["metadata"]["annotations"] = unknown
    cluster.create(items)

    def named():
        events = cluster.api.within(ALL_NAMESPACES).items("Event")
        told = (e for e in events if "gangsat.io/priority: unknown name" in e.get("message", ""))
        return sorted(each["involvedObject"]["kind"] for each in told)

    eventually(lambda: named() == ["Job", "Node", "Pod", "PodGroup", "Team"])
