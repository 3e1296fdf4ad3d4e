"""What happens when binds are repeated, lost or refused, and when a plan cannot be completed."""

import pytest

from extender.sandbox.builders import gang, node, nodes, pod
from extender.sandbox.errors import RequestFailed
from tests.e2e.harness.faulty import (  # noqa: F401
    BINDINGS,
    DELETIONS,
    call_bind,
    cluster,
    gather_all_but,
    logged,
    owned,
    proxy,
    wait_gauge,
)
from tests.e2e.harness.releases import needs
from tests.e2e.harness.waiting import eventually

# ruff: noqa: F811

pytestmark = pytest.mark.extender(
    *("--bind-timeout", "5", "--wakes", "20", "--release-after", "3", "--victim-timeout", "0.5")
)

_ADMISSION = "admissionregistration.k8s.io/v1"
_POLICY_KINDS = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")


@pytest.fixture(scope="module")
def admission(control_plane):
    """The API server refuses binds of pods named `refused-*`."""
    needs(control_plane, 30, "ValidatingAdmissionPolicy")
    api = control_plane.api
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"resources": ["pods/binding"]}]},
        "validations": [
            {"expression": "!request.name.startsWith('refused-')", "message": "not today"},
        ],
    }
    binding = {"policyName": "binds", "validationActions": ["Deny"]}
    for kind, spec in zip(_POLICY_KINDS, (policy, binding), strict=True):
        api.create(
            {"apiVersion": _ADMISSION, "kind": kind, "metadata": {"name": "binds"}, "spec": spec}
        )

    def in_force():
        body = {"metadata": {"name": "refused-probe"}, "target": {"name": "any"}}
        with pytest.raises(RequestFailed) as refusal:
            api.request("POST", api.path("Pod", "refused-probe", "binding"), body)
        return "not today" in str(refusal.value)

    eventually(in_force)
    yield
    for kind in _POLICY_KINDS:
        api.delete(f"{_ADMISSION}/{kind}", "binds")


def cancellations(cluster, name):
    lines = logged(cluster.extender, "cancelled", group=f"{cluster.namespace}/{name}")
    return [line["reason"] for line in lines]


def test_members_on_one_node_bind_at_the_same_time(cluster, proxy):
    both = proxy.block(**BINDINGS, times=2)
    cluster.create(node("only", 2), job := gang("job", 2))

    both.wait(2)
    both.clear()

    cluster.wait_bound(job)


def test_a_failed_bind_keeps_its_slot_and_succeeds_when_repeated(cluster, proxy):
    second = proxy.fail(500, **BINDINGS, nth=2)
    cluster.create(node("only", 2), job := gang("job", 2))
    second.wait()

    cluster.create(pod("rival"))

    cluster.wait_bound(job)
    assert cluster.placements("rival") == {}
    assert cancellations(cluster, "job") == []


def test_a_bind_whose_reply_was_lost_succeeds_again_and_is_counted_once(cluster, proxy):
    lost = proxy.lose_reply(**BINDINGS)
    *_, first = cluster.create(node("only", 2), gang("first", 1))
    lost.wait()
    cluster.wait_bound(first)

    assert call_bind(cluster.extender, first, "only")() == ""

    assert len(proxy.requests(**BINDINGS)) == 1
    cluster.wait_bound(cluster.create(gang("second", 1)))
    cluster.create(gang("third", 1))
    cluster.wait_group("third", "Unschedulable")


def test_bind_checks_name_uid_and_planned_node(cluster, proxy):
    cluster.create(node("planned", 2), node("other", 0), pod("bound", 0, node="other"))
    gather_all_but(cluster, proxy, gang("job", 2), "job-1")
    pods = cluster.pods()
    absent, extender = pods["job-1"], cluster.extender
    foreign_uid = pods["bound"]["metadata"]["uid"]

    assert "there is no pod" in call_bind(extender, absent, "planned", PodName="job-0")()
    assert "there is no pod" in call_bind(extender, absent, "planned", PodUID=foreign_uid)()
    assert "is planned for planned, not other" in call_bind(extender, absent, "other")()
    assert "already bound to other" in call_bind(extender, pods["bound"], "planned")()
    assert proxy.requests(**BINDINGS) == []

    twice = [call_bind(extender, absent, "planned") for _ in range(2)]
    assert [error() for error in twice] == ["", ""]
    cluster.wait_bound("job-0", "job-1")
    assert len(proxy.requests(**BINDINGS)) == 2


def test_a_member_deleted_at_the_barrier_sends_the_others_back(cluster, proxy):
    job = gang("job", 3)
    # As a Job's pods have. Were it gone at once, the scheduler would wake the absent member.
    job[1]["metadata"]["finalizers"] = ["example.com/tracking"]
    cluster.create(node("only", 3))
    asleep = gather_all_but(cluster, proxy, job, "job-2")

    cluster.api.delete("Pod", "job-0")

    wait_gauge(cluster.extender, "barrier_pods", 0)
    asleep.clear()
    cluster.wait_reason("job-1", "and 2 exist")
    wait_gauge(cluster.extender, "holds", 0)
    assert cluster.placements() == {}
    cluster.wait_bound(cluster.create(pod("replacement", group="job")), "job-1", "job-2")


def test_a_node_lost_at_the_barrier_moves_the_gang(cluster, proxy):
    cluster.create(node("doomed", 2))
    asleep = gather_all_but(cluster, proxy, job := gang("job", 2), "job-1")

    cluster.api.delete("Node", "doomed")
    wait_gauge(cluster.extender, "barrier_pods", 0)
    asleep.clear()
    cluster.create(node("spare", 2))

    assert set(cluster.wait_bound(job).values()) == {"spare"}


def test_a_barrier_that_times_out_binds_nobody_and_is_tried_again(cluster, proxy):
    cluster.create(node("only", 2))
    asleep = gather_all_but(cluster, proxy, job := gang("job", 2), "job-1")

    event = cluster.wait_event("job", "PlanCancelled")

    assert event["message"] == "1 of 2 pods were not passed by kube-scheduler in time"
    assert cluster.placements() == {}
    asleep.clear()
    cluster.wait_bound(job)


@pytest.mark.usefixtures("admission")
def test_a_group_whose_binds_are_refused_backs_off_and_blocks_nobody(cluster):
    cluster.create(node("only", 1), gang("refused", 1))
    cluster.wait_event("refused", "PlanCancelled")

    cluster.wait_bound(cluster.create(gang("valid", 1)))

    assert "not today" in cluster.wait_reason("refused-0", "not today")
    assert 1 <= len(cancellations(cluster, "refused")) <= 3
    wait_gauge(cluster.extender, "holds", 0)


@pytest.mark.usefixtures("admission")
def test_a_gang_that_cannot_be_completed_is_released_but_for_its_bare_pods(cluster):
    group, recreated, bare = gang("job", 2, minimum=3, disrupt_all=True)
    cluster.create(node("only", 3), group, owned(recreated), bare, pod("refused-0", group="job"))
    cluster.wait_bound(recreated, bare)

    event = cluster.wait_event("job", "Released")

    assert "releasing 1 pod, leaving 1 bare pod" in event["message"]
    assert cluster.wait_victims(1) == ["job-0"]
    assert cluster.placements(bare) == {"job-1": "only"}
    wait_gauge(cluster.extender, "holds", 0)


def test_a_gang_that_ran_before_is_released_too_even_across_a_crash(cluster, proxy):
    """Its root's condition stays true, so only the record can tell that it is half bound."""
    group, *pods = owned(gang("job", 2))
    cluster.create(nodes(2, 1), group, pods)
    cluster.wait_group("job", "Scheduled")
    cluster.delete(pods)
    second = proxy.block(**BINDINGS, nth=2)
    cluster.create(pods)
    second.wait()
    [(bound, where)] = cluster.wait_bound(pods, count=1).items()

    cluster.extender.kill()
    cluster.api.delete("Node", ({"node-0", "node-1"} - {where}).pop())
    cluster.extender.start()

    assert cluster.wait_victims(1) == [bound]


def test_a_victim_that_is_stuck_terminating_does_not_hold_a_plan_for_ever(cluster):
    cluster.kubelet.hold("stuck")
    stuck = pod("stuck", priority="low", node="node-0", terminationGracePeriodSeconds=1)
    cluster.create(nodes(2, 1), stuck, pod("dearer", priority="medium", node="node-1"))

    cluster.create(job := gang("job", 1, priority="high"))

    assert cluster.wait_bound(job) == {"job-0": "node-1"}
    assert cluster.victims() == ["dearer", "stuck"]
    assert "did not exit in time" in cancellations(cluster, "job")[0]


def test_a_unit_with_a_pod_that_cannot_be_deleted_is_left_whole(cluster, proxy):
    proxy.fail(403, method="DELETE", path="/pods/unit-1$", times=None)
    cluster.create(nodes(2, 2), gang("unit", 2, disrupt_all=True, priority="low", node="node-0"))
    cluster.create(pod("dearer", 2, priority="medium", node="node-1"))

    cluster.create(job := gang("job", 1, 2, priority="high"))

    assert cluster.wait_bound(job) == {"job-0": "node-1"}
    assert cluster.victims() == ["dearer"]


def test_a_unit_goes_whole_although_deletions_fail_or_go_unanswered(cluster, proxy):
    proxy.lose_reply(**DELETIONS)
    proxy.fail(500, **DELETIONS)
    proxy.fail(403, **DELETIONS)
    cluster.create(node("only", 4), gang("unit", 4, disrupt_all=True, priority="low", node="only"))

    cluster.wait_bound(cluster.create(gang("job", 1, priority="high")))

    assert cluster.victims() == ["unit-0", "unit-1", "unit-2", "unit-3"]
