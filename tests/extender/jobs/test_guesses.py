"""What is known of the members to come, and what is only guessed."""

import pytest

from extender.sandbox.builders import GPU, RACK, node, nodes, pod
from tests.extender.jobs.builders import (
    EXCLUSIVE,
    GANG,
    IN_VOLCANO,
    JOBSET,
    SPARK,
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

SMALL = {"pool": "small"}
DRIVER = pod(
    "driver", 0, cpu=1, memory="1Gi", annotations=IN_VOLCANO, priority="high", nodeSelector=SMALL
)


def total(minimum=1, **resources):
    return thing(VOLCANO, minMember=minimum, minResources=resources)


def low(name, on, cpu):
    return pod(name, 0, cpu=cpu, node=on, priority="low")


def test_the_rest_of_a_total_is_held_wherever_there_is_room():
    cluster = [node("small", cpu=4, labels=SMALL), low("web", "small", 3), node("big", cpu=8)]
    found = planned(cluster, total(cpu=9, memory="9Gi"), DRIVER)
    assert (found["victims"], set(found["expected"].values())) == ([], {"big"})
    assert not found["proven"]


def test_nothing_is_evicted_for_the_rest_of_a_total():
    cluster = [node("small", cpu=1, labels=SMALL), node("big", cpu=8), low("web", "big", 8)]
    found = planned(cluster, total(cpu=9), DRIVER)
    assert (found["outcome"], found["expected"], found["proven"]) == ("Placed", {}, False)


def test_the_shape_of_the_shares_refuses_nothing():
    cpus, memory = node("cpus", cpu=9, memory="1Gi", labels=SMALL), node("memory", cpu="1m")
    assert planned(cpus, memory, total(cpu=9, memory="64Gi"), DRIVER)["outcome"] == "Placed"


def test_a_total_that_the_whole_cluster_cannot_give_is_refused():
    found = planned(node("small", cpu=8, labels=SMALL), total(cpu=9), DRIVER, exits=1)
    assert "Needs 9 CPUs with the pods to come" in found["message"]


def test_a_total_says_what_it_leaves_out():
    leader = pod("driver", 1, cpu=1, annotations=IN_VOLCANO)
    found = planned(nodes(1), total(cpu=3), leader)
    assert f"minResources leaves out memory and {GPU}" in found["message"]


@pytest.mark.parametrize(("priority", "victims"), [("low", ["default/other"]), ("high", None)])
def test_a_total_holds_for_the_members_that_are_placed(priority, victims):
    cheap = [pod(f"cpu-{i}", 0, cpu=1, annotations=IN_VOLCANO, priority="high") for i in range(3)]
    dear = pod("gpu", 8, annotations=IN_VOLCANO, priority="high")
    other = pod("other", 8, node="node-0", priority=priority)
    found = planned(nodes(1), other, total(2, **{GPU: 8}), cheap, dear, exits=not victims)
    assert found["victims"] == (victims or [])
    assert ("default/gpu" in found["placements"]) == bool(victims)


def spark(**executor):
    driver = {"cores": 1, "memory": "512m", "nodeSelector": SMALL}
    executor = {"instances": 2, "cores": 4, "memory": "10g"} | executor
    return thing(SPARK, type="Scala", mode="cluster", driver=driver, executor=executor)


def started_spark(**executor):
    labels = {"sparkoperator.k8s.io/app-name": "job", "spark-role": "driver"}
    driver = DRIVER | {"metadata": DRIVER["metadata"] | {"labels": labels}}
    return [spark(**executor), owned(total(cpu=9), SPARK), driver]


@pytest.mark.parametrize(("memory", "exits"), [("22Gi", 0), ("21Gi", 1)])
def test_executors_are_sized_from_the_spark_application(memory, exits):
    cluster = [node("small", cpu=1, labels=SMALL), node("big", memory=memory)]
    found = planned(cluster, started_spark(), exits=exits)
    assert len(found["expected"]) == (0 if exits else 2)


def test_evictions_are_made_where_the_executors_will_run():
    cluster = [node("small", cpu=16, labels=SMALL), node("spot", cpu=8, labels={"pool": "spot"})]
    found = planned(cluster, low("web", "spot", 8), started_spark(nodeSelector={"pool": "spot"}))
    assert (found["victims"], found["proven"]) == (["default/web"], True)


def test_a_ray_job_s_submitter_is_expected_with_its_own_size():
    kind = "ray.io/v1/RayJob"
    job = thing(kind, rayClusterSpec={"headGroupSpec": {"template": template(0, cpu=4)}})
    labels = {"ray.io/group": "headgroup"}
    head = pod("head", 0, cpu=4, labels=labels, annotations=IN_VOLCANO, nodeSelector=SMALL)
    objects = [job, owned(total(cpu="4500m"), kind), owned(head, "ray.io/v1/RayCluster", "job-x1")]
    found = planned(node("small", cpu=4, labels=SMALL), node("tiny", cpu="500m"), objects)
    assert (list(found["expected"].values()), found["proven"]) == (["tiny"], True)


TAINTED = node("gpus", 2, taints=[{"key": GPU, "effect": "NoSchedule"}])
ADMITTED = [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}]


def test_stand_ins_get_the_toleration_that_admission_gave_their_leader():
    leader = lws_pod(0, 2, tolerations=ADMITTED)
    found = planned(TAINTED, lws(2, startupPolicy="LeaderReady"), leader)
    assert (list(found["expected"].values()), found["proven"]) == (["gpus"], True)


@pytest.mark.parametrize("taken", [False, True])
def test_a_toleration_that_no_member_shows_is_a_guess(taken):
    other = [pod("other", 2, node="gpus", priority="low")] if taken else []
    leader = lws_pod(0, 2, gpus=0, priority="high")
    found = planned(TAINTED, node("cpus", 0), other, lws(2, startupPolicy="LeaderReady"), leader)
    assert (found["victims"], len(found["expected"]), found["proven"]) == ([], not taken, False)


def test_stand_ins_are_as_large_as_admission_made_their_sibling():
    jobset = thing(JOBSET, GANG | {EXCLUSIVE: RACK}, replicatedJobs=[role("work", 2)])
    with_sidecar = jobset_pod("first", "work", cpu=3)
    assert "CPU" in planned(nodes(1, cpu=4, per_rack=1), jobset, with_sidecar, exits=1)["message"]
