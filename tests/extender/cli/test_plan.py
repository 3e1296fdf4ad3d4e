"""`gangsat plan` on files: its JSON, its table, its flags and its exit status."""

import json
import subprocess
import sys
from importlib.metadata import version

import pytest
import yaml

from extender.sandbox.builders import RACK, budget, gang, members, node, nodes, pod, pod_group
from tests.extender.jobs.builders import workload
from tests.extender.views.helpers import EXAMPLES, gangsat, manifest, plans, rows, stored, within

FULL = [node("a", 2), pod("batch", 2, node="a", priority="low")]
JOB = gang("job", 2, priority="high")


def plan(*objects, flags=(), exits=0):
    return plans("-f", "-", *flags, stdin=manifest(*objects), exits=exits)


def test_the_json_has_the_promised_keys():
    result = gangsat("plan", "-f", "-", "-o", "json", stdin=manifest(FULL, JOB))

    [found] = json.loads(result.stdout)["plans"]
    cost = {"budgetViolations": 0, "victims": [{"priority": 100, "pods": 1}]}
    assert found.pop("seconds") >= 0
    assert "2 GPUs on a" in found.pop("victimReasons")["default/batch"]
    assert [each["job"] for each in found.pop("victimJobs")] == ["default/batch"]
    assert found.pop("causes") == [{"code": "FitsAfter", "placed": 2, "pending": 2, "evictions": 1}]
    assert found == {
        "changes": [],
        "moves": {},
        "group": "default/job",
        "outcome": "Preempting",
        "proven": True,
        "placements": {"default/job-0": "a", "default/job-1": "a"},
        "victims": ["default/batch"],
        "message": "2 of 2 pods fit after 1 eviction",
        "expected": {},
        "remedies": [],
        "cost": cost,
        "lowerBound": cost,
    }
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("objects", "outcome"),
    [
        pytest.param([pod_group("job", 3), members("job", 2)], "Waiting", id="a member is missing"),
        pytest.param(gang("job", 9), "Unschedulable", id="it is too large"),
        pytest.param(
            [gang("job", 1), pod("odd", group="job", priority="high")],
            "Invalid",
            id="priorities differ",
        ),
    ],
)
def test_one_tree_without_a_placement_exits_1_and_stops_no_other(objects, outcome):
    found = plan(node("a"), objects, gang("other", 1), exits=1)

    job = found["default/job"]
    assert (job["outcome"], job["placements"], job["victims"]) == (outcome, {}, [])
    assert found["default/other"]["placements"] == {"default/other-0": "a"}


def test_trees_go_in_queue_order_whatever_their_scheduler():
    late = gang("late", 2, priority="high", scheduler="default-scheduler")

    found = plan(node("a", 4), gang("old", 2), gang("young", 2), late, exits=1)

    assert [(group, each["outcome"]) for group, each in found.items()] == [
        ("default/late", "Placed"),
        ("default/old", "Placed"),
        ("default/young", "Unschedulable"),
    ]


def test_members_that_do_not_exist_yet_are_not_placements():
    found = plans("-f", EXAMPLES / "cluster.yaml", "-f", EXAMPLES / "jobs/spark.yaml")

    assert list(found["default/etl"]["placements"]) == ["default/etl-driver"]
    assert (
        len(found["default/etl"]["expected"]) == 16
    )  # a share for each CPU that the driver leaves


def test_the_table_gives_places_victims_reasons_and_cost():
    guarded = pod("batch", 2, node="a", priority="low", labels={"app": "x"})
    objects = manifest(node("a", 2), guarded, budget("pdb", {"app": "x"}, 0), JOB)

    text = gangsat("plan", "-f", "-", stdin=objects).stdout

    assert text.startswith("default/job: Preempting\n")
    assert ["job-1", "job", "a"] in rows(text)
    assert ["default/batch", "a", "100", "frees"] in [row[:4] for row in rows(text)]
    assert "1 PodDisruptionBudget violation and 1 victim at priority 100" in text


def test_a_tree_that_does_not_fit_gets_its_remedies():
    objects = nodes(2, gpus=2), gang("job", 5)

    text = gangsat("plan", "-f", "-", stdin=manifest(objects), exits=1).stdout

    remedies = plan(objects, exits=1)["default/job"]["remedies"]
    assert any("minCount" in remedy for remedy in remedies)
    assert all(f"  - {remedy}\n" in text for remedy in remedies)


def test_yaml_says_what_json_says():
    text = gangsat("plan", "-f", "-", "-o", "yaml", stdin=manifest(FULL, JOB)).stdout

    [found] = yaml.safe_load(text)["plans"]
    del found["seconds"]
    assert found == plan(FULL, JOB)["default/job"]


KUEUE = [pod("batch", 2, node="a", annotations={"kueue.x-k8s.io/workload": "w"}), workload()]
SYSTEM = within("kube-system", pod("batch", 2, node="a"))


@pytest.mark.parametrize(
    ("running", "flags", "evicts"),
    [
        (FULL[1], ["--max-victims", "0"], False),
        (FULL[1], ["--max-victims", "1"], True),
        (FULL[1], ["--protected-namespace", "x", "--protected-namespace", "default"], False),
        (SYSTEM, [], False),
        (SYSTEM, ["--protected-namespace", "x"], False),
        (KUEUE, [], False),
        (KUEUE, ["--evict-kueue"], True),
        (FULL[1], ["--node-selector", "pool=gpu"], False),
        (FULL[1], ["--node-selector", "kubernetes.io/hostname in (a,b)"], True),
    ],
)
def test_the_policy_flags_decide_what_may_be_evicted(running, flags, evicts):
    found = plan(FULL[0], running, JOB, flags=flags, exits=0 if evicts else 1)

    assert len(found["default/job"]["victims"]) == evicts


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ([], "give -f FILE"),
        (["-f", "/nonexistent/job.yaml"], "/nonexistent/job.yaml: No such file"),
        (["-f", "-", "--node-selector", "a b"], "--node-selector"),
        (["-f", "-", "--time-limit", "0"], "--time-limit"),
        (["-f", "-", "--time-limit", "nan"], "--time-limit"),
        (["-f", "-", "-n", "../x"], "not the name of a namespace"),
        (["-f", "-", "--live"], "pass --kubeconfig"),
        (["-f", "-", "--kubeconfig", "/nonexistent/config"], "cannot read /nonexistent/config"),
    ],
)
def test_bad_input_exits_2_and_prints_no_plan(arguments, says):
    result = gangsat("plan", *arguments, stdin=manifest(FULL, JOB), exits=2)

    assert says in result.stderr
    assert result.stdout == ""


def test_a_page_that_cannot_be_written_does_not_lose_the_plan():
    html = ["--html", "/nonexistent/plan.html"]

    result = gangsat("plan", "-f", "-", *html, stdin=manifest(FULL, JOB), exits=2)

    assert "--html /nonexistent/plan.html: No such file" in result.stderr
    assert "default/job: Preempting" in result.stdout


def test_notes_go_to_standard_error_once_for_all_replicas():
    job = gang("job", 3, annotations={"gangsat.io/swap": "perhaps"})
    job[0]["metadata"]["annotations"] = {"gangsat.io/preferred-topology": "no key"}

    result = gangsat("plan", "-f", "-", "-o", "json", stdin=manifest(node("a"), job))

    group_note, pod_note = result.stderr.splitlines()
    assert group_note.startswith("note: PodGroup default/job: gangsat.io/preferred-topology")
    assert pod_note.startswith("note: Pod default/job-0 and 2 more: gangsat.io/swap")
    assert json.loads(result.stdout)["plans"][0]["outcome"] == "Placed"


def test_nothing_to_plan_is_no_failure():
    result = gangsat("plan", "-f", "-", stdin=manifest(node("a"), pod("alone")))

    assert result.stdout == "No job is pending.\n"
    assert "1 pending pod without a group" in result.stderr


def test_without_nodes_or_a_kubeconfig_it_says_what_is_missing():
    result = gangsat("plan", "-f", "-", stdin=manifest(JOB), exits=1)

    assert "the files hold no Node" in result.stderr


def test_the_namespace_flag_fills_in_only_what_names_none():
    found = plan(node("a"), gang("mine", 1), within("b", gang("theirs", 1)), flags=["-n", "team"])

    assert list(found) == ["team/mine", "b/theirs"]


def test_a_label_reaches_the_terminal_as_text():
    objects = manifest(stored(node("a", 1, rack="[red]\x1b[2J\nb")), gang("job", 2, topology=RACK))

    text = gangsat("plan", "-f", "-", stdin=objects, exits=1).stdout

    assert r"The best rack, [red]\x1b[2J\nb, is short" in text


def test_the_module_prints_its_version_without_loading_the_solver():
    command = [sys.executable, "-X", "importtime", "-m", "extender", "--version"]

    done = subprocess.run(command, capture_output=True, text=True, check=True)

    assert done.stdout == f"gangsat {version('gangsat')}\n"
    assert not {"ortools", "aiohttp", "fastapi"} & {row[-1] for row in rows(done.stderr)}


@pytest.mark.parametrize(("flags", "warned"), [([], True), (["--scheduler-name", "other"], False)])
def test_a_gang_of_a_scheduler_that_may_not_call_gangsat_is_warned_of(flags, warned):
    objects = manifest(node("a"), gang("job", 2, scheduler="other"))

    result = gangsat("plan", "-f", "-", *flags, stdin=objects)

    assert ("default/job name the scheduler other" in result.stderr) == warned
