"""`--victim-cost work` and the limits, as `gangsat plan` shows them on a snapshot."""

from datetime import UTC, datetime, timedelta

import pytest

from extender.objects.names import CHECKPOINT_INTERVAL as EVERY
from extender.objects.names import CHECKPOINTED_AT as AT
from extender.sandbox.builders import composite, gang, node, pod, pod_group
from solver.plan import Outcome, Plan
from solver.prepare.clock import OutOfTimeError
from tests.extender.views.helpers import gangsat, manifest, plans, stored

NOW = datetime(2031, 1, 1, tzinfo=UTC)
HOUR, DAY = 3600, 86400
WORK = ("--victim-cost", "work")


def ago(seconds):
    return (NOW - timedelta(seconds=seconds)).isoformat()


def running(name, gpus, where, age, **options):
    built = pod(name, gpus, node=where, priority="low", **options)
    return built | {"status": {"phase": "Running", "startTime": ago(age)}}


def annotated(raw, annotations):
    return raw | {"metadata": raw["metadata"] | {"annotations": annotations}}


def snapshot(*objects):
    head = {"apiVersion": "gangsat.io/v1", "kind": "Snapshot"}
    head["metadata"] = {"creationTimestamp": ago(0)}
    return manifest(head, stored(*objects, gang("job", 1, 8, priority="high", cpu=1)))


def plan(*objects, flags=WORK, exits=0):
    return plans("-f", "-", *flags, stdin=snapshot(*objects), exits=exits)["default/job"]


def lost(*objects, flags=()):
    [level] = plan(node("a"), *objects, flags=(*WORK, *flags))["cost"]["lostWork"]
    return level["acceleratorSeconds"]


OLD_AND_YOUNG = [node("a"), node("b"), running("old", 8, "a", 3 * DAY)]
OLD_AND_YOUNG += [running(f"young-{index}", 4, "b", 60) for index in range(2)]


def test_work_spares_the_old_job_that_counting_pods_evicts():
    by_pods, by_work = plan(*OLD_AND_YOUNG, flags=()), plan(*OLD_AND_YOUNG)

    assert (by_pods["victims"], "lostWork" in by_pods["cost"]) == (["default/old"], False)
    assert (by_work["victims"], by_work["proven"]) == (["default/young-0", "default/young-1"], True)
    assert by_work["lowerBound"] == by_work["cost"]
    assert by_work["cost"] == {
        "budgetViolations": 0,
        "victims": [{"priority": 100, "pods": 2}],
        "lostWork": [{"priority": 100, "acceleratorSeconds": 8 * (60 + 120)}],
    }
    assert by_work["victimReasons"]["default/young-0"].endswith("loses 720 accelerator-seconds")
    text = gangsat("plan", "-f", "-", *WORK, stdin=snapshot(*OLD_AND_YOUNG)).stdout
    assert "Proven: no plan costs less than 1440 accelerator-seconds at priority 100." in text


@pytest.mark.parametrize(
    ("annotations", "flags", "seconds"),
    [
        pytest.param({}, (), DAY + 600, id="since it started"),
        pytest.param({EVERY: "1h"}, (), 600, id="since it was last due to save"),
        pytest.param({AT: ago(90)}, (), 90, id="since it saved"),
        pytest.param({AT: f" {ago(90)[:-6].lower()}z "}, (), 90, id="a time in lower case"),
        pytest.param({AT: ago(HOUR + 5), EVERY: "1h"}, (), HOUR, id="a save is overdue"),
        pytest.param({AT: ago(9 * DAY)}, (), DAY + 600, id="an earlier run saved"),
        pytest.param({AT: ago(-3)}, (), 0, id="its node's clock is a little ahead"),
        pytest.param({}, ("--assume-checkpoint-interval", 900), 900, id="silence is capped"),
        pytest.param({EVERY: "99h"}, ("--assume-checkpoint-interval", 900), 900, id="so is a lie"),
        pytest.param({EVERY: "1h"}, ("--restart-cost", 130), 610, id="a dearer restart"),
    ],
)
def test_a_pod_loses_its_accelerators_times_its_unsaved_seconds(annotations, flags, seconds):
    victim = running("victim", 2, "a", DAY + 600, annotations=annotations)

    assert lost(victim, flags=flags) == 2 * (seconds + 120)


def test_a_pod_without_an_accelerator_weighs_a_hundredth_for_each_core():
    assert lost(running("victim", 0, "a", 880, cpu=64)) == 640


def test_a_network_device_is_no_accelerator():
    victim = running("victim", 2, "a", 880)
    victim["spec"]["containers"][0]["resources"]["requests"]["vpc.amazonaws.com/efa"] = "32"

    assert lost(victim) == 2000


def test_the_devices_of_a_claim_are_accelerators():
    results = [{"request": "r", "driver": "d.io", "pool": "a", "device": n} for n in "xyz"]
    claim = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": {"name": "c"}}
    claim |= {"spec": {}, "status": {"allocation": {"devices": {"results": results}}}}
    uses = [{"name": "gpus", "resourceClaimName": "c"}]

    assert lost(claim, running("victim", 0, "a", 880, cpu=64, resourceClaims=uses)) == 3000


def test_groups_and_jobs_declare_for_their_pods():
    saved = {AT: ago(80)}
    tree = [annotated(composite("top", 1), saved), pod_group("leaf", 1, parent="top")]
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "plain"}}
    job["spec"] = {"template": {"spec": pod("")["spec"]}}
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "plain", "uid": "plain"}
    made = running("made", 2, "a", DAY)
    made["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    pods = [running("member", 1, "a", DAY, group="leaf"), made, running("silent", 4, "a", 880)]

    assert lost(tree, annotated(job, saved), pods) == 200 + 2 * 200 + 4 * 1000


@pytest.mark.parametrize(
    ("annotations", "why"),
    [
        ({AT: ago(-HOUR)}, "it is in the future"),
        ({AT: "yesterday"}, "'yesterday' is not a time"),
        ({EVERY: "3600"}, "'3600' is not a duration"),
        ({EVERY: "-1h"}, "'-1h' is not a duration"),
    ],
)
def test_a_bad_annotation_is_ignored_and_named(annotations, why):
    victim = running("victim", 1, "a", 9880, annotations=annotations)

    said = gangsat("plan", "-f", "-", *WORK, stdin=snapshot(node("a"), victim)).stderr

    assert lost(victim) == 10_000
    assert f"Pod default/victim: {next(iter(annotations))} is ignored: {why}" in said


def test_the_limit_on_victims_is_named_whenever_it_decides(monkeypatch):
    capped = plan(*OLD_AND_YOUNG, flags=(*WORK, "--max-victims", 1))
    refused = plan(*OLD_AND_YOUNG, flags=("--max-victims", 0), exits=1)

    def too_slow(task, known, clock):
        raise OutOfTimeError

    monkeypatch.setattr("solver.search.within_cap", too_slow)
    undecided = plan(*OLD_AND_YOUNG[:1], OLD_AND_YOUNG[2], flags=("--max-victims", 0), exits=1)

    assert capped["message"].endswith("--max-victims rules out a cheaper plan with 2 victims.")
    assert refused["remedies"] == ["raise --max-victims from 0 to 1"]
    assert undecided["message"] == (
        "It fits with 1 victim, but --max-victims is 0, and no plan within that was found in 5 s."
    )


def test_a_time_out_quotes_the_whole_limit(monkeypatch):
    out_of_time = Plan(Outcome.TIMED_OUT, "no plan was found in 2.80435 s")
    monkeypatch.setattr("extender.simulation.driver.solve", lambda *_, **__: out_of_time)

    found = plan(*OLD_AND_YOUNG, flags=("--time-limit", 7), exits=1)

    assert found["message"] == "No plan was found in 7 s, but one may exist."
