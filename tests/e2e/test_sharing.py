"""Node types, users, the queue's commands, time limits, notice and the bill, on real binaries."""

import json

from extender.objects.names import EVICT_AT_ANNOTATION, NODE_TYPE_LABEL
from extender.sandbox.builders import GPU, gang, node, nodes, pod, team
from tests.e2e.harness.cluster import annotation
from tests.e2e.harness.commands import gangsat, kubectl
from tests.e2e.harness.jobs import job, job_controller, wait_pending, wait_running  # noqa: F401
from tests.e2e.harness.waiting import eventually
from tests.e2e.test_teams import borrowers, own_team


def test_a_guarantee_on_one_type_is_reclaimed_there_and_shown(cluster):
    cluster.create(node(name, 2, labels={NODE_TYPE_LABEL: name[0]}) for name in ("h0", "h1", "l0"))
    other = borrowers(cluster, 0, (pod(f"b-{name}", 2, node=name) for name in ("h0", "h1", "l0")))
    own_team(cluster, nodeTypes={"h": {"guaranteed": {GPU: 4}}})

    cluster.create(first := gang("first", 2, 2))

    assert sorted(cluster.wait_bound(first).values()) == ["h0", "h1"]
    assert [each["metadata"]["name"] for each in other.items("Pod")] == ["b-l0"]
    eventually(lambda: f"4 {GPU}, 4 {GPU} on h " in kubectl(cluster.plane, "get", "teams"), "types")
    assert ["own", "h", "4", "4"] in map(str.split, gangsat(cluster, "top").splitlines())
    gauge = f'gangsat_team_node_type_used{{node_type="h",resource="{GPU}",team="own"}} 4.0'
    assert gauge in cluster.extender.get("/metrics")[1]


def test_users_take_turns_and_a_job_is_held_released_and_bumped(cluster, job_controller):  # noqa: F811
    cluster.create(nodes(1))
    own_team(cluster, 8)
    cluster.create(job("ann-0", 1, user="ann"))
    wait_running(cluster, "ann-0", 1)
    for name in "ann-1", "ann-2", "bob":
        cluster.create(job(name, 1, user=name[:3]))
        cluster.wait_event(name, "Unschedulable")
    assert "is not waiting" in gangsat(cluster, "hold", "ann-0", exits=2)

    def then_runs(ended, name):
        kubectl(cluster.plane, "delete", "job", ended, "-n", cluster.namespace, "--wait=false")
        wait_running(cluster, name, 1)

    then_runs("ann-0", "bob")
    gangsat(cluster, "hold", "ann-1")
    cluster.wait_event("ann-1", "Held")
    assert "Held" in gangsat(cluster, "status")
    then_runs("bob", "ann-2")
    gangsat(cluster, "release", "ann-1")
    cluster.create(job("last", 1, user="ann"))
    wait_pending(cluster, "last", 1)
    gangsat(cluster, "bump", "job/last")
    then_runs("ann-2", "last")

    def billed():
        rows = json.loads(gangsat(cluster, "usage", "--by", "namespace,user", "-o", "json"))["rows"]
        own = [row for row in rows if row["namespace"] == cluster.namespace]
        return {row["user"] for row in own if row["gpuHours"] and row["waitedHours"]} == {
            "ann",
            "bob",
        }

    eventually(billed, "the bill")


def test_past_its_time_limit_a_job_yields_and_then_is_stopped(cluster, job_controller):  # noqa: F811
    cluster.create(nodes(1))
    own_team(cluster, 8, maxRuntime="3s")
    cluster.create(job("long", 1, priority="high"))
    wait_running(cluster, "long", 1)
    cluster.create(job("next", 1))

    wait_running(cluster, "next", 1)
    assert cluster.events("long", "TimeLimitNear")
    kubectl(cluster.plane, "delete", "job", "long", "-n", cluster.namespace, "--wait=false")
    cluster.api.patch("Team", "own", {"spec": {"onOverrun": "Stop"}})

    cluster.wait_event("next", "TimeLimit")
    stored = cluster.api.get("Job", "next")
    assert (stored["spec"]["suspend"], stored["status"].get("failed")) == (True, None)
    assert "Suspended" in gangsat(cluster, "status")


def test_a_borrower_has_its_notice_and_what_is_not_evictable_never_borrows(cluster):
    cluster.create(nodes(2))
    other = borrowers(cluster, 0, [pod("lent", 8, node="node-0")])
    cluster.api.patch("Team", "other", {"spec": {"reclaimAfter": "3s"}})
    own_team(cluster, 16)
    pinned = {"annotations": {"gangsat.io/evictable": "false"}}
    cluster.create(first := gang("first", 2, 8, **pinned))

    eventually(lambda: annotation(other.get("Pod", "lent"), EVICT_AT_ANNOTATION), "the notice")
    cluster.wait_bound(first)
    cluster.create(node("more"), second := gang("second", 1, 8, **pinned))
    cluster.create(urgent := gang("urgent", 3, 8, priority="urgent"))

    cluster.wait_group("second", "Unschedulable", "runs only within")
    cluster.wait_group("urgent", "Unschedulable")
    cluster.assert_pending(second, urgent)


def test_a_reclaim_takes_two_small_pods_rather_than_leave_gpus_idle(cluster):
    cluster.create(nodes(2))
    small = [pod(f"small-{index}", 1, node="node-1") for index in range(8)]
    other = borrowers(cluster, 0, [pod("big", 8, node="node-0"), *small])
    own_team(cluster, 8)

    cluster.create(first := gang("first", 1, 2))

    assert list(cluster.wait_bound(first).values()) == ["node-1"]
    assert len(other.items("Pod")) == 7


def test_a_parents_limit_on_one_type_holds_for_its_child(cluster):
    cluster.create(node(name, labels={NODE_TYPE_LABEL: "h"}) for name in ("h0", "h1"))
    cluster.create(team("parent", nodeTypes={"h": {"limit": {GPU: 8}}}))
    own_team(cluster, parent="parent")
    cluster.create(first := gang("first", 1, 8))
    cluster.wait_bound(first)

    cluster.create(second := gang("second", 1, 8))

    cluster.wait_group("second", "Unschedulable", "limit of 8 GPUs of type h")
    cluster.assert_pending(second)
