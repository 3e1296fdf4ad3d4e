"""Guarantees and limits behind the real scheduler."""

import json

from extender.sandbox.builders import GPU, gang, namespace, nodes, pod, team
from extender.sandbox.history import condition
from extender.sandbox.shipped import shipped
from tests.e2e.harness.commands import GANGSAT, kubectl, run
from tests.e2e.harness.waiting import eventually


def own_team(cluster, *amounts, **spec):
    cluster.create(team("own", *amounts, namespaces=[cluster.namespace], **spec))
    eventually(lambda: condition(cluster.api.get("Team", "own"), "Valid"), "the Team's status")


def borrowers(cluster, guaranteed, pods):
    """Another team, with these pods. Returns a client for its namespace."""
    api = cluster.api.within(f"{cluster.namespace}-other")
    cluster.create(namespace(api.namespace), team("other", guaranteed, namespaces=[api.namespace]))
    for each in pods:
        api.create(each | {"spec": each["spec"] | {"terminationGracePeriodSeconds": 0}})
    return api


def test_a_gang_and_a_lone_pod_take_back_borrowed_room_from_a_higher_priority(cluster):
    cluster.create(nodes(4, gpus=2))
    pods = (pod(f"b-{i}", 2, node=f"node-{i}", priority="high") for i in range(4))
    other = borrowers(cluster, 2, pods)
    own_team(cluster, 6)

    cluster.create(job := gang("job", 2, 2))
    cluster.wait_bound(job)
    cluster.create(pod("lone", 2))
    cluster.wait_bound("lone")
    cluster.create(more := gang("more", 1, 2))

    past = "Team own is guaranteed 6 GPUs and uses 6 GPUs"
    cluster.wait_group("more", "Unschedulable", past)
    cluster.assert_pending(more)
    assert len(other.items("Pod")) == 1

    def told():
        return [each["message"] for each in other.items("Event") if each["reason"] == "Preempted"]

    eventually(lambda: len(told()) == 3, "an event for each victim")
    assert all("its room was borrowed, as team other uses" in message for message in told())

    def table():
        rows = [line.split() for line in kubectl(cluster.plane, "get", "teams").splitlines()]
        assert rows[0] == ["NAME", "GUARANTEED", "USED", "BORROWED", "WAITING", "STATUS", "AGE"]
        assert rows[2][:-1] == ["own", "6", GPU, "6", GPU, "0", GPU, "1", "Valid"]
        return True

    eventually(table, "kubectl get teams")
    metrics = cluster.extender.get("/metrics")[1]
    assert f'gangsat_team_used{{resource="{GPU}",team="other"}} 2.0' in metrics


def test_a_limit_holds_for_lone_pods_and_gangs_that_come_at_once(cluster):
    cluster.create(nodes(4, gpus=8))
    own_team(cluster, limit=6)
    lone = [pod(f"lone-{i}") for i in range(20)]
    cluster.create(lone, job := gang("job", 4))

    bound = cluster.wait_bound(lone, job, count=6)
    cluster.assert_pending(each for each in lone if each["metadata"]["name"] not in bound)
    assert len(cluster.placements()) == 6
    cluster.create(late := gang("late", 4))  # `job` is among the six if the scheduler was slow
    cluster.wait_group("late", "Unschedulable", "Needs 4 GPUs, but team own has a limit of 6 GPUs")
    cluster.delete(late)
    waiting = cluster.pods()["lone-19"]
    assert "team own has a limit" in condition(waiting, "PodScheduled")["message"]

    cluster.finish(list(bound)[:2])
    cluster.wait_bound(lone, job, count=8)
    cluster.create(pod("urgent", priority="high"))
    cluster.wait_bound("urgent")
    assert len(cluster.victims()) == 1

    cluster.api.patch("Team", "own", {"spec": {"limit": {GPU: "32"}}})
    cluster.wait_bound(lone, job, count=23)


def test_a_team_that_is_not_valid_says_why_and_its_history_outlives_the_process(cluster):
    cluster.create(nodes(1), pod("running", 4, node="node-0"))
    own_team(cluster, 4)

    def status(reason):
        found = cluster.api.get("Team", "own")
        assert condition(found, "Valid")["reason"] == reason
        assert condition(found, "Valid")["observedGeneration"] == found["metadata"]["generation"]
        return found["status"]

    cluster.finish("running")
    eventually(lambda: status("Valid")["used"] == f"0 {GPU}", "the use to be written")
    before = status("Valid")["recentUse"]["average"][GPU]
    cluster.extender.kill()
    cluster.api.patch("Team", "own", {"spec": {"parent": "own"}})
    cluster.extender.start()

    after = eventually(lambda: status("Cycle"), "the condition")["recentUse"]["average"][GPU]
    assert 0 < before * 0.99 <= after <= before


def test_the_example_is_planned_and_a_bad_team_is_named(tmp_path):
    example = shipped("examples/teams.yaml")
    [plan] = json.loads(run([*GANGSAT, "plan", "-f", example, "-o", "json"]))["plans"]
    assert (plan["victims"], plan["proven"]) == (["speech/asr"], True)

    (bad := tmp_path / "bad.yaml").write_text(
        example.read_text().replace("guaranteed", "guarantee")
    )
    said = run([*GANGSAT, "plan", "-f", bad], exits=2)
    assert "Team vision: spec.guarantee:" in said
    assert "guaranteed" in said
