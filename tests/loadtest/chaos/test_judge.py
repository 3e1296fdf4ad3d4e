"""Each offence is staged on the real API server, by hand, and the judge must see just that one."""

import json
import time

import pytest

from extender.objects.names import PLAN_ANNOTATION
from extender.sandbox.builders import composite, gang, namespace, node, pod, team
from extender.sandbox.client import ALL_NAMESPACES
from extender.scheduling.execution.record import digest
from loadtest.chaos.evictions import CANCELLED, MOVED, OVERTAKEN, UNEXPLAINED
from loadtest.chaos.jobs import JobAccount
from loadtest.chaos.judge import (
    FAILED,
    GUARANTEED,
    LEAKED,
    OVERFILLED,
    PARTIAL,
    PAST_LIMIT,
    SPLIT,
    SUSPENDED,
    TWICE,
    UNJUST,
    WAITING,
    judge,
)
from loadtest.chaos.machines import strike
from loadtest.chaos.objects import PROBE_LABEL
from loadtest.chaos.watcher import Watcher
from tests.e2e.harness.jobs import job


class Stage:
    def __init__(self, api, watcher):
        self.api, self.watcher, self.preemptors = api, watcher, api
        self.plans = 0

    def create(self, *items):
        for item in items:
            self.api.create(item)

    def bind(self, *names, where="only"):
        for name in names:
            body = {"metadata": {"name": name}, "target": {"name": where}}
            self.api.request("POST", self.api.path("Pod", name, "binding"), body)

    def record(self, *victims, node="only"):
        """A plan of the gang `job` that names these victims."""
        self.plans += 1
        uids = [self.api.get("Pod", name)["metadata"]["uid"] for name in victims]
        plan = {"members": {node: []}, "victims": {node: list(map(digest, uids))}}
        text = json.dumps({"id": f"plan-{self.plans}", "node": node, "plan": plan})
        self.note(text)

    def note(self, text):
        self.preemptors.patch(
            "Pod", "job-0", {"metadata": {"annotations": {PLAN_ANNOTATION: text}}}
        )

    def mark(self, *names, **options):
        self.record(*names, **options)
        mark = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
        for name in names:
            self.api.patch("Pod", name, {"status": {"conditions": [mark]}}, "status")

    def evict(self, *names, **options):
        self.mark(*names, **options)
        for name in names:
            self.api.delete("Pod", name, grace=None)
            self.api.delete("Pod", name)

    def verdict(self, patience=60):
        if not self.preemptors.get("Pod", "job-0")["spec"].get("nodeName"):
            self.note(None)
        self.create(pod("last", 0))  # so that the watch is known to have shown every deletion
        return judge(self.watcher.history(), patience, time.monotonic())


@pytest.fixture
def stage(api):
    """A unit of two fills one node, and a gang of two waits."""
    with Watcher(api.within(ALL_NAMESPACES)) as watcher:
        stage = Stage(api, watcher)
        stage.create(node("only", 2), node("spare", 2))
        stage.create(*gang("unit", 2, disrupt_all=True, priority="low", node="only"))
        stage.create(*gang("job", 2, priority="high"))
        yield stage


def offences(verdict):
    return {offence for offence, cases in verdict.offences.items() if cases}


def half_a_tree(stage):
    stage.create(composite("tree", 2), *gang("a", 1, parent="tree"), *gang("b", 1, parent="tree"))
    stage.bind("a-0", where="spare")


def member_of_no_group(stage):
    stage.create(pod("early", group="missing", node="spare"))


def unmarked_rest(stage):
    stage.evict("unit-0")
    stage.api.delete("Pod", "unit-1")


def equal_victim(stage):
    stage.create(pod("peer", priority="high", node="spare"))
    stage.evict("peer")


def past_a_limit(stage):
    stage.create(team(stage.api.namespace, limit=3))
    stage.bind("job-0", "job-1", where="spare")


def guaranteed_victim(stage):
    stage.create(team(stage.api.namespace, 2))
    stage.preemptors = stage.api.within(f"{stage.api.namespace}-other")
    stage.create(namespace(stage.preemptors.namespace))
    stage.preemptors.create(pod("job-0", priority="high"))
    stage.evict("unit-0", "unit-1")


def job_loses_its_pod(stage, how):
    """And counts that as a failure, as the Job controller would."""
    member = pod("member", node="spare", labels={"batch.kubernetes.io/job-name": "batch"})
    member["metadata"]["finalizers"] = ["batch.kubernetes.io/job-tracking"]
    stage.create(job("batch", 1), member)
    how("member")
    stage.api.patch("Pod", "member", {"metadata": {"finalizers": None}})
    stage.api.patch("Job", "batch", {"status": {"failed": 1}}, "status")


def evicted_twice(stage):
    stage.evict("unit-0", "unit-1")
    stage.create(*gang("unit", 2, priority="low", node="only")[1:])
    stage.evict("unit-0", "unit-1")


def suspend(stage, *values):
    stage.create(job("batch", 1))
    for value in values:
        stage.api.patch("Job", "batch", {"spec": {"suspend": value}})


@pytest.mark.parametrize(
    ("act", "offence"),
    [
        pytest.param(lambda s: s.bind("job-0", where="spare"), PARTIAL, id="half a gang"),
        pytest.param(half_a_tree, PARTIAL, id="half a tree"),
        pytest.param(member_of_no_group, PARTIAL, id="bound before its group"),
        pytest.param(lambda s: s.bind("job-0", "job-1"), OVERFILLED, id="a bind to a full node"),
        pytest.param(lambda s: s.evict("unit-0"), SPLIT, id="half a unit"),
        pytest.param(unmarked_rest, SPLIT, id="half a unit, whose owner deletes the rest"),
        pytest.param(lambda s: s.mark("unit-0"), LEAKED, id="a mark that stays"),
        pytest.param(
            lambda s: s.create(pod("planned", annotations={PLAN_ANNOTATION: '{"id": "x"}'})),
            LEAKED,
            id="a plan that stays",
        ),
        pytest.param(
            lambda s: s.create(pod("probe", labels={PROBE_LABEL: ""})), LEAKED, id="a probe waits"
        ),
        pytest.param(evicted_twice, TWICE, id="a job is evicted twice for one preemptor"),
        pytest.param(past_a_limit, PAST_LIMIT, id="a gang passes a limit"),
        pytest.param(guaranteed_victim, GUARANTEED, id="a victim within its guarantee"),
        pytest.param(equal_victim, UNJUST, id="a victim of equal priority"),
        pytest.param(lambda s: job_loses_its_pod(s, s.evict), FAILED, id="a Job's pod is deleted"),
        pytest.param(lambda s: suspend(s, True), SUSPENDED, id="a Job stays suspended"),
    ],
)
def test_the_judge_sees(stage, act, offence):
    act(stage)

    assert offences(stage.verdict()) == {offence}


@pytest.mark.parametrize(("where", "wasted"), [("only", 0), ("spare", 2)])
def test_evictions_are_wasted_if_the_preemptor_binds_elsewhere(stage, where, wasted):
    stage.evict("unit-0", "unit-1")
    stage.bind("job-0", "job-1", where=where)

    verdict = stage.verdict()

    assert (offences(verdict), verdict.evicted, verdict.wasted.total()) == (set(), 2, wasted)


def test_a_member_that_leaves_its_recorded_node_explains_the_victims_there(stage):
    stage.evict("unit-0", "unit-1")
    stage.bind("job-0", "job-1", where="spare")

    assert stage.verdict().wasted == {MOVED: 2}


def test_room_under_a_limit_is_of_use_on_any_node(stage):
    stage.evict("unit-0", "unit-1", node="spare")
    stage.bind("job-0", "job-1", where="spare")

    verdict = stage.verdict()

    assert (verdict.evicted, verdict.wasted.total()) == (2, 0)


def test_a_failure_that_a_fault_explains_is_no_offence(stage):
    job_loses_its_pod(
        stage, lambda name: strike(stage.api, stage.api.get("Pod", name), phase="Failed")
    )

    assert not offences(stage.verdict())


@pytest.mark.parametrize(("deleted", "found"), [(False, {SPLIT}), (True, set())])
def test_a_job_is_a_unit_until_it_is_deleted(stage, deleted, found):
    labels = {"batch.kubernetes.io/job-name": "batch"}
    stage.create(job("batch", 2))
    stage.create(*(pod(name, node="spare", labels=labels) for name in ("first", "second")))
    if deleted:
        stage.api.delete("Job", "batch")
    stage.evict("first")
    stage.api.delete("Pod", "second")

    assert offences(stage.verdict()) == found


@pytest.mark.parametrize(("patience", "late"), [(60, False), (0, True)])
def test_a_job_must_be_resumed_in_time(stage, patience, late):
    suspend(stage, True, False)

    verdict = stage.verdict(patience)

    assert (SUSPENDED in offences(verdict), verdict.suspensions) == (late, 1)


def test_a_job_that_fails_with_no_failed_pod_is_harmed_too():
    status = {"conditions": [{"type": "Failed", "status": "True"}]}

    assert JobAccount().harm(job("batch", 1, spec={"backoffLimit": 6}) | {"status": status}, 0)


@pytest.mark.parametrize(("said", "cause"), [(True, CANCELLED), (False, UNEXPLAINED)])
def test_a_cancellation_explains_the_plans_victims(stage, said, cause):
    about = {
        "kind": "PodGroup",
        "name": "job" if said else "other",
        "namespace": stage.api.namespace,
    }
    event = {"reason": "PlanCancelled", "involvedObject": about}
    stage.evict("unit-0", "unit-1")
    stage.create({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "said"}} | event)
    stage.note(None)
    stage.bind("job-0", "job-1", where="spare")
    assert stage.verdict().wasted == {cause: 2}


@pytest.mark.parametrize(("room", "found"), [(True, {WAITING}), (False, set())])
def test_a_job_may_not_wait_where_it_fits(stage, room, found):
    stage.create(pod("filler", 0 if room else 1, node="spare"))
    history = stage.watcher.history()
    later = history[-1]._replace(time=history[-1].time + 2)
    assert offences(judge([*history, later], 60, later.time + 61)) == found


def test_the_judge_says_who_took_the_freed_room(stage):
    stage.evict("unit-0", "unit-1")
    stage.create(pod("urgent", priority="urgent", node="only"))
    stage.bind("job-0", "job-1", where="spare")

    assert stage.verdict().wasted == {OVERTAKEN: 2}


def test_a_state_that_passes_too_late_is_an_offence(stage):
    stage.evict("unit-0", "unit-1")
    stage.bind("job-0", "job-1")

    assert offences(stage.verdict(patience=0)) == {PARTIAL, SPLIT, LEAKED, WAITING}
