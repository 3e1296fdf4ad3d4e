"""A gang is as large as what its controller will really create."""

import pytest

from extender.sandbox.builders import GPU, RACK, composite, gang, node, nodes, pod
from tests.extender.jobs.builders import (
    COSCHEDULING,
    EXCLUSIVE,
    GANG,
    IN_COSCHEDULING,
    IN_VOLCANO,
    JOB,
    JOBSET,
    VOLCANO,
    jobset_pod,
    lws,
    lws_pod,
    owned,
    planned,
    role,
    template,
    thing,
)


@pytest.mark.parametrize(
    ("spec", "status", "outcome"),
    [
        pytest.param({"completions": 3}, {}, "Waiting", id="two are still to come"),
        pytest.param({"completions": 3}, {"succeeded": 2}, "Placed", id="two have succeeded"),
        pytest.param({"completions": 3}, {"succeeded": 1}, "Waiting", id="one has succeeded"),
        pytest.param({"completions": 3}, {"failedIndexes": "0-1"}, "Placed", id="two gave up"),
        pytest.param({}, {"succeeded": 1}, "Placed", id="a work queue has run dry"),
    ],
)
@pytest.mark.parametrize("linked", [False, True], ids=["by annotation", "in a PodGroup"])
def test_a_job_s_status_counts_pods_that_are_gone(spec, status, outcome, linked):
    labels = IN_COSCHEDULING if linked else {}
    job = thing(
        JOB,
        {} if linked else GANG,
        status=status,
        parallelism=3,
        template=template(1, labels),
        **spec,
    )
    group = [thing(COSCHEDULING, minMember=3)] if linked else []
    last = owned(pod("last", labels=labels), JOB)
    assert planned(nodes(1), job, group, last, exits=outcome != "Placed")["outcome"] == outcome


@pytest.mark.parametrize(
    ("requeues", "succeeded", "pending", "placed"),
    [
        pytest.param("1", 4, 3, 0, id="it comes back whole or not at all"),
        pytest.param("1", 7, 2, 2, id="only two completions are left"),
        pytest.param("0", 4, 3, 2, id="later pods of one that was never stopped start alone"),
    ],
)
@pytest.mark.parametrize("linked", [False, True], ids=["by annotation", "in a PodGroup"])
def test_successes_that_were_replaced_do_not_count_after_a_requeue(
    requeues, succeeded, pending, placed, linked
):
    labels = IN_COSCHEDULING if linked else {}
    notes = {"gangsat.io/requeues": requeues} | ({} if linked else GANG)
    spec = {"parallelism": 3, "completions": 9, "template": template(8, labels)}
    job = thing(JOB, notes, "job", {"succeeded": succeeded}, {"uid": "job"}, **spec)
    group = [thing(COSCHEDULING, minMember=3)] if linked else []
    pods = [owned(pod(f"new-{index}", 8, labels=labels), JOB) for index in range(pending)]
    assert len(planned(nodes(2), job, group, pods, exits=not placed)["placements"]) == placed


def test_a_success_that_is_both_listed_and_in_the_status_counts_once():
    job = thing(
        JOB, GANG, status={"succeeded": 1}, parallelism=3, completions=3, template=template()
    )
    ended = owned(pod("ended", node="node-0"), JOB) | {"status": {"phase": "Succeeded"}}
    found = planned(nodes(1), job, ended, owned(pod("new"), JOB), exits=1)
    assert "3 pods in job, and 2 exist" in found["message"]


@pytest.mark.parametrize("annotations", [{}, {"gangsat.io/topology": RACK}])
def test_a_jobset_s_finished_job_is_not_waited_for(annotations):
    status = {"replicatedJobsStatus": [{"name": "work", "succeeded": 1}]}
    jobset = thing(
        JOBSET, GANG, status=status, replicatedJobs=[role("work", 1, 2, None, annotations)]
    )
    over = {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}
    first = thing(JOB, None, "job-work-0", over, {"resourceVersion": "1"}, completions=1)
    found = planned(nodes(1, per_rack=1), jobset, first, jobset_pod("again", "work", 1))
    assert list(found["placements"]) == ["default/again"]


@pytest.mark.parametrize(("started", "exits"), [("01:00", 1), ("03:00", 0)])
def test_another_job_s_success_counts_only_if_it_ran_beside_this_one(started, exits):
    def member(name, job, **options):
        raw = owned(pod(name, labels=IN_COSCHEDULING, **options), JOB, job)
        raw["metadata"]["creationTimestamp"] = "2026-03-01T02:00:00Z"
        return raw

    status = {"phase": "Succeeded", "startTime": f"2026-03-01T{started}:00Z"}
    ended = member("ended", "monday", node="node-0") | {"status": status}
    group = thing(COSCHEDULING, minMember=2)
    found = planned(nodes(1), group, ended, member("new", "tuesday"), exits=exits)
    assert found["outcome"] == ("Waiting" if exits else "Placed")


@pytest.mark.parametrize(("stated", "exits"), [(2, 0), (3, 1)])
def test_a_replica_has_the_size_of_its_own_revision(stated, exits):
    found = planned(nodes(1), lws(3), lws_pod(0, stated), lws_pod(1, stated), exits=exits)
    assert len(found["placements"]) == (0 if exits else 2)


@pytest.mark.parametrize(("gpus", "placed"), [(2, 0), (3, 2)])
@pytest.mark.parametrize("size", [3, 7], ids=["current revision", "earlier revision"])
def test_workers_that_follow_a_running_leader_start_together(size, gpus, placed):
    pods = [lws_pod(0, 3, node="node-0"), lws_pod(1, 3), lws_pod(2, 3)]
    found = planned(nodes(1, gpus), lws(size, startupPolicy="LeaderReady"), pods, exits=not placed)
    assert len(found["placements"]) == placed


def test_a_replica_that_an_update_has_not_reached_gets_no_stand_ins_of_the_new_template():
    status = {"updatedReplicas": 0, "conditions": [{"type": "UpdateInProgress", "status": "True"}]}
    updated = lws(2, pods=template(8), status=status, replicas=2, startupPolicy="LeaderReady")
    found = planned(nodes(1, 2), updated, lws_pod(0, 2))
    assert (list(found["placements"]), found["expected"]) == (["default/job-0"], {})


def test_a_leader_ready_replica_in_a_volcano_group_needs_room_for_its_workers():
    objects = [lws(3, {}, startupPolicy="LeaderReady"), thing(VOLCANO, minMember=1)]
    leader = lws_pod(0, 3, IN_VOLCANO)
    assert len(planned(nodes(1, 3), objects, leader)["expected"]) == 2
    assert planned(nodes(1, 2), objects, leader, exits=1)["outcome"] == "Unschedulable"


@pytest.mark.parametrize(("after", "gpus", "expected"), [("Ready", 3, 2), ("Complete", 1, 0)])
def test_a_min_member_that_counts_later_roles_does_not_deadlock(after, gpus, expected):
    pods = template(1, IN_COSCHEDULING)
    roles = [role("first", pods=pods), role("second", 2, pods=pods, first=after)]
    group = thing(COSCHEDULING, minMember=3, minResources={GPU: 3})
    objects = [
        thing(JOBSET, replicatedJobs=roles),
        group,
        jobset_pod("a", "first", 0, IN_COSCHEDULING),
    ]
    assert len(planned(nodes(1, gpus), objects)["expected"]) == expected
    assert not planned(nodes(1, gpus - 1), objects, exits=1)["placements"]


def test_an_mpi_launcher_that_waits_for_its_workers_is_expected():
    roles = {
        "Launcher": {"template": template()},
        "Worker": {"replicas": 2, "template": template()},
    }
    kind = "kubeflow.org/v2beta1/MPIJob"
    job = thing(kind, mpiReplicaSpecs=roles, launcherCreationPolicy="WaitForWorkersReady")
    labels = {"training.kubeflow.org/job-name": "job", "training.kubeflow.org/job-role": "worker"}
    workers = [pod(name, labels=labels | IN_COSCHEDULING) for name in "ab"]
    found = planned(nodes(1), job, owned(thing(COSCHEDULING, minMember=3), kind), workers)
    assert (len(found["placements"]), len(found["expected"])) == (2, 1)


def test_a_gang_job_of_an_exclusive_jobset_starts_with_its_first_pod():
    pods = template(1, {"jobset.sigs.k8s.io/job-key": "k"}, {EXCLUSIVE: RACK})
    job = thing(JOB, GANG | {EXCLUSIVE: RACK}, parallelism=2, template=pods)
    first = owned(pod("first", labels=pods["metadata"]["labels"]), JOB)
    found = planned(node("a", 1, rack="a"), node("b", 2, rack="b"), job, first)
    assert [*found["placements"].values(), *found["expected"].values()] == ["b", "b"]


@pytest.mark.parametrize("closed", [False, True], ids=["a chain", "a cycle"])
def test_thousands_of_nested_groups_are_one_error(closed):
    top = composite("c0", 1, parent="c2999" if closed else "")
    chain = [composite(f"c{i}", 1, parent=f"c{i - 1}") for i in range(1, 3000)]
    found = planned(nodes(1), top, chain, gang("leaf", 1, parent="c2999"), exits=1)
    assert (found["group"], found["outcome"]) == ("default/c0", "Invalid")
    assert ("a cycle" if closed else "3001 levels of groups") in found["message"]
