"""gangsat is killed at each step of a plan, and the next process has only the API to go by."""

import os
import signal

import orjson
import pytest

from extender.objects.names import PLAN_ANNOTATION
from extender.sandbox.builders import gang, node, nodes, pod
from extender.sandbox.history import condition
from extender.scheduling.execution.record import digest
from tests.e2e.harness.faulty import (  # noqa: F401
    BINDINGS,
    DELETIONS,
    MARKS,
    RECORDS,
    cluster,
    gather_all_but,
    logged,
    proxy,
    record_of,
    wait_gauge,
)
from tests.e2e.harness.waiting import eventually

# ruff: noqa: F811

pytestmark = pytest.mark.extender("--max-victims", "4")

UNIT = ["unit-0", "unit-1", "unit-2", "unit-3"]


def fill(cluster):
    """Four GPUs that only the eviction of a whole unit can free. Half of it would be enough."""
    cluster.create(nodes(2, 4))
    cluster.create(pod(f"fixed-{i}", 2, priority="urgent", node=f"node-{i}") for i in range(2))
    group, *pods = gang("unit", 4, disrupt_all=True, priority="low")
    for number, each in enumerate(pods):
        each["spec"]["nodeName"] = f"node-{number % 2}"
    cluster.create(group, pods)


def create_unseen(cluster, job):
    """All members exist before the scheduler asks about one, so none is turned away."""
    cluster.scheduler.pause()
    try:
        cluster.create(job)
    finally:
        cluster.scheduler.resume()


def marked(cluster):
    return sorted(n for n, p in cluster.pods().items() if condition(p, "DisruptionTarget"))


def recorded_plan(cluster):
    """The id of the one plan that is recorded, and the node of each of its members."""
    pods = cluster.pods()
    [whole] = [record for record in map(record_of, pods.values()) if "plan" in record]
    names = {digest(each["metadata"]["uid"]): name for name, each in pods.items()}
    assignments = whole["plan"]["members"].items()
    return whole["id"], {names[short]: where for where, shorts in assignments for short in shorts}


@pytest.mark.parametrize(
    ("step", "done"),
    [
        pytest.param(RECORDS, lambda c: c.planned(), id="half recorded"),
        pytest.param(MARKS, marked, id="half marked"),
        pytest.param(DELETIONS, lambda c: c.victims(), id="half evicted"),
        pytest.param(
            BINDINGS, lambda c: c.placements(f"job-{i}" for i in range(4)), id="half bound"
        ),
    ],
)
def test_the_next_process_finishes_the_same_plan(cluster, proxy, step, done):
    fill(cluster)
    third = proxy.block(**step, nth=3, times=None)
    cluster.create(job := gang("job", 4, priority="high"))
    third.wait(2)
    eventually(lambda: len(done(cluster)) == 2, "half of the step to be done")
    plan, assignments = recorded_plan(cluster)

    cluster.extender.kill()
    # A fresh plan would take the new node and evict nobody. The intruder wants the held room.
    cluster.create(node("roomy", 4, labels={"roomy": "yes"}))
    elsewhere = {"matchExpressions": [{"key": "roomy", "operator": "DoesNotExist"}]}
    required = {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [elsewhere]}
    }
    cluster.create(pod("intruder", priority="low", affinity={"nodeAffinity": required}))
    third.clear()
    cluster.extender.start()

    assert cluster.wait_bound(job) == assignments
    assert {record_of(cluster.pods()[name])["id"] for name in assignments} == {plan}
    assert cluster.victims() == UNIT
    assert cluster.placements("intruder") == {}
    wait_gauge(cluster.extender, "holds", 0)


@pytest.mark.parametrize("size", [4, 6], ids=["side by side", "the whole plan first"])
def test_a_gang_that_was_never_patched_is_finished_from_its_bindings(cluster, proxy, size):
    cluster.create(nodes(2, size // 2))
    third = proxy.block(**BINDINGS, nth=3, times=None)
    create_unseen(cluster, job := gang("job", size))
    third.wait(size - 2)
    bound = cluster.wait_bound(job, count=2)
    records = [record_of(cluster.pods()[name]) for name in bound]
    whole = next(record for record in records if "plan" in record)
    assert whole["plan"]["atBind"]

    cluster.extender.kill()
    # A fresh plan would put the rest on the new node. The intruder wants their room.
    cluster.create(node("roomy", size - 2))
    cluster.create(pod("intruder", nodeSelector={"kubernetes.io/hostname": "node-1"}))
    third.clear()
    cluster.extender.start()

    placed, pods = cluster.wait_bound(job), cluster.pods()
    recorded = {short: at for at, shorts in whole["plan"]["members"].items() for short in shorts}
    assert {digest(pods[name]["metadata"]["uid"]): at for name, at in placed.items()} == recorded
    assert {record_of(pods[name])["id"] for name in placed} == {whole["id"]}
    assert cluster.placements("intruder") == {}
    wait_gauge(cluster.extender, "holds", 0)


def test_a_crash_at_the_barrier_binds_nobody_and_the_plan_goes_on(cluster, proxy):
    cluster.create(nodes(2, 2))
    asleep = gather_all_but(cluster, proxy, job := gang("job", 4), "job-3")
    plan, assignments = recorded_plan(cluster)

    cluster.extender.kill()
    assert cluster.placements() == {}
    asleep.clear()
    cluster.extender.start()

    assert cluster.wait_bound(job) == assignments
    assert {record_of(each)["id"] for each in cluster.pods().values()} == {plan}
    wait_gauge(cluster.extender, "holds", 0)


@pytest.mark.parametrize(
    ("step", "done", "victims"),
    [
        pytest.param(MARKS, marked, [], id="a half-marked unit is spared"),
        pytest.param(DELETIONS, lambda c: c.victims(), UNIT, id="a half-evicted unit goes"),
    ],
)
def test_a_unit_stays_whole_when_its_preemptor_vanishes(cluster, proxy, step, done, victims):
    fill(cluster)
    third = proxy.block(**step, nth=3, times=None)
    cluster.create(job := gang("job", 2, priority="high"))
    third.wait(2)
    eventually(lambda: len(done(cluster)) == 2, "half of the step to be done")

    cluster.extender.kill()
    cluster.delete(job)
    third.clear()
    cluster.extender.start()

    eventually(lambda: marked(cluster) == [], "no marked pod to be left")
    assert cluster.victims() == victims
    wait_gauge(cluster.extender, "holds", 0)


def test_nothing_is_decided_before_the_caches_are_synced(cluster, proxy):
    cluster.extender.kill()
    cluster.create(node("only", 2), pod("running", 2, node="only"), job := gang("job", 2))
    cluster.create(fitting := gang("fitting", 1, 0))
    unlisted = proxy.block(method="GET", path="/api/v1/pods$", times=None)
    cluster.extender.start(wait=False)
    unlisted.wait()
    eventually(lambda: cluster.extender.get("/healthz")[0] == 200, "the process to listen")

    cluster.wait_scheduler_message("fitting-0", "no replica is ready")
    assert cluster.extender.get("/readyz")[0] == 503
    assert [call for call in proxy.requests(path=cluster.namespace) if call.method != "GET"] == []
    unlisted.clear()
    cluster.wait_bound(fitting)
    cluster.wait_group("job", "Unschedulable")
    assert cluster.placements(job) == {}


def forge(cluster, member, where, victims, **changes):
    """Writes a well-formed record, as the pod's owner can."""
    plan = {
        "at": 1,
        "members": {where: [digest(member["metadata"]["uid"])]},
        "victims": {where: [digest(each["metadata"]["uid"]) for each in victims]},
    }
    record = {"version": 1, "id": "forged", "node": where, "first": True, "plan": plan} | changes
    annotate(cluster, member, orjson.dumps(record).decode())


def annotate(cluster, member, text):
    patch = {"metadata": {"annotations": {PLAN_ANNOTATION: text}}}
    cluster.api.patch("Pod", member["metadata"]["name"], patch)


def test_a_forged_record_evicts_and_holds_nothing_that_a_plan_could_not(cluster):
    cluster.extender.kill()
    system = cluster.api.within("kube-system")

    def claimant(name, gpus, priority="high", **options):
        """A one-pod gang, with a node of its own name that is the only one it may use."""
        cluster.create(node(name, gpus))
        only = {"kubernetes.io/hostname": name}
        return cluster.create(gang(name, 1, gpus, priority=priority, nodeSelector=only, **options))[
            1
        ]

    def occupants(name, count, priority="low", api=cluster.api):
        return [
            api.create(pod(f"on-{name}-{i}", priority=priority, node=name)) for i in range(count)
        ]

    forge(cluster, claimant("higher", 1), "higher", occupants("higher", 1, "urgent"))
    forge(cluster, claimant("equal", 1), "equal", occupants("equal", 1, "high"))
    forge(cluster, claimant("polite", 1, "high-polite"), "polite", occupants("polite", 1))
    forge(cluster, claimant("capped", 5), "capped", occupants("capped", 5))
    forge(cluster, claimant("system", 1), "system", occupants("system", 1, api=system))
    forge(cluster, claimant("full", 1), "full", occupants("full", 1, "urgent")[:0])
    forge(cluster, claimant("nowhere", 1), "no-such-node", occupants("nowhere", 1, "urgent")[:0])

    half = claimant("half", 1)
    cluster.create(node("other", 1))
    group, here, there = gang("unit", 2, disrupt_all=True, priority="low")
    here["spec"] |= {"nodeName": "half"}
    there["spec"] |= {"nodeName": "other", "priorityClassName": "urgent"}
    forge(cluster, half, "half", cluster.create(group, here, there)[1:2])

    cluster.create(node("empty", 2))
    _, incomplete, _ = cluster.create(gang("incomplete", 2, 2, priority="urgent"))
    cluster.delete("incomplete-1")
    forge(cluster, incomplete, "empty", [])

    needless = claimant("needless", 1)
    cluster.create(node("aside", 1))
    forge(cluster, needless, "needless", [])
    record = record_of(cluster.pods()["needless-0"])
    record["plan"]["victims"] = {"aside": [digest(occupants("aside", 1)[0]["metadata"]["uid"])]}
    annotate(cluster, needless, orjson.dumps(record).decode())

    malformed = [claimant(f"malformed-{i}", 1) for i in range(4)]
    annotate(cluster, malformed[0], '{"plan": [')
    forge(cluster, malformed[1], "malformed-1", [], version=2)
    forge(cluster, malformed[2], "malformed-2", [], plan={"at": "x", "members": 1, "victims": 2})
    annotate(cluster, malformed[3], '{"version": 1, "id": "x", "node": "x", "packed": "AAAA"}')

    cluster.extender.start()

    cluster.wait_bound(needless, malformed)
    for name in ("higher", "equal", "polite", "capped", "system", "full", "nowhere", "half"):
        cluster.wait_group(name, "Unschedulable")
    eventually(lambda: cluster.planned() == set(), "the forged records to be removed")
    assert len(logged(cluster.extender, "record rejected", plan="forged")) == 9
    assert cluster.victims() == []
    assert "deletionTimestamp" not in system.get("Pod", "on-system-0")["metadata"]
    wait_gauge(cluster.extender, "holds", 0)


def test_sigterm_finishes_the_deletions_and_binds_that_have_begun(cluster, proxy):
    fill(cluster)
    cluster.create(node("small", 0, labels={"small": "yes"}))
    deletions = proxy.block(**DELETIONS, nth=3, times=None)
    bindings = proxy.block(**BINDINGS, nth=2, times=None)
    cluster.create(job := gang("job", 4, priority="high"))
    cluster.create(small := gang("small", 2, 0, nodeSelector={"small": "yes"}))
    deletions.wait(2)
    bindings.wait()

    os.kill(cluster.extender.pid, signal.SIGTERM)
    eventually(lambda: cluster.extender.get("/readyz")[0] == 503, "the drain to begin")
    proxy.clear()

    assert cluster.extender.stop() == 0
    assert cluster.victims() == UNIT
    assert len(cluster.placements(small)) == 2
    assert cluster.placements(job) == {}
    cluster.extender.start()
    cluster.wait_bound(job)
    assert cluster.victims() == UNIT
