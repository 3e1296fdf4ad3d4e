"""`gangsat simulate`, on lists of jobs that can be worked out by hand."""

import json
import re
import runpy
from pathlib import Path

import pytest
from typer.testing import CliRunner

from extender.cli import app
from extender.sandbox.builders import node, pod, team

EXAMPLES = Path(__file__).parents[3] / "examples"
HEADER = "submitted,duration,pods,gpus,namespace,priority,estimate,checkpoint_interval"


def simulate(rows, *flags, exits=0):
    text = "\n".join([HEADER, *rows])
    result = CliRunner().invoke(app, ["simulate", "-", *map(str, flags)], input=text)
    assert result.exit_code == exits, result.output
    return result


def totals(rows, *flags, exits=0):
    return json.loads(simulate(rows, *flags, "-o", "json", exits=exits).stdout)


def waits(rows, *flags):
    return {k: v["meanWaitMinutes"] for k, v in totals(rows, *flags)["teams"].items()}


def manifest(path, *objects):
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return path


def test_the_flags_of_serve_decide_whether_a_gang_is_passed():
    rows = ["0,1h,1,8,first", "1m,1h,2,8,gang", "10m,2h,1,8,small"]

    assert waits(rows, "--nodes", 2) == {"first": 0, "gang": 59, "small": 110}
    assert waits(rows, "--nodes", 2, "--reserve-after", 3600) == {
        "first": 0,
        "gang": 129,
        "small": 0,
    }


def test_an_estimate_lets_a_short_job_use_reserved_room():
    rows = ["0,1h,1,8,first,0,1h", "1m,1h,2,8,gang", "10m,20m,1,8,short,0,30m"]

    assert waits(rows, "--nodes", 2) == {"first": 0, "gang": 59, "short": 0}


def test_a_job_that_overruns_on_lent_room_is_evicted():
    rows = ["0,1h,1,8,first,0,1h", "1m,1h,2,8,gang", "10m,5h,1,8,liar,0,30m"]

    found = totals(rows, "--nodes", 2)["teams"]

    assert (found["gang"]["meanWaitMinutes"], found["liar"]["evictions"]) == (59, 1)


@pytest.mark.parametrize(
    ("cost", "victim", "lost"), [("pods", "young", 3.2), ("work", "saves", 0.8)]
)
def test_a_victim_loses_its_unsaved_work_and_a_restart(cost, victim, lost):
    rows = ["0,9h,1,8,saves,0,,1h", "42m,9h,1,8,young", "64m,1h,1,8,urgent,9"]

    found = totals(rows, "--nodes", 2, "--victim-cost", cost)["teams"][victim]

    assert (found["lostGpuHours"], found["meanWaitMinutes"]) == (lost, 60)
    assert found["gpuHours"] == pytest.approx(8 * 9 + lost)


def test_teams_from_a_file_reclaim_their_room_and_are_summed_up():
    rows = ["0,9h,16,8,guest", "1h,1h,1,8,speech", "1h,1h,1,8,vision"]

    found = totals(rows, "--nodes", 16, "-f", EXAMPLES / "simulate/teams.yaml")["teams"]

    facts = {k: (v["jobs"], v["meanWaitMinutes"], v["evictions"]) for k, v in found.items()}
    assert facts == {"(none)": (1, 60, 1), "products": (2, 0, 0)}


def test_a_snapshot_gives_the_nodes_that_can_be_used_and_no_pods(tmp_path):
    tainted, cordoned = node("tainted", 4), node("cordoned", 4)
    tainted["spec"] = {"taints": [{"key": "pool", "effect": "NoSchedule"}]}
    cordoned["spec"] = {"unschedulable": True}
    file = manifest(tmp_path / "cluster.json", tainted, cordoned, pod("old", 4, node="tainted"))

    result = simulate(["0,1h,1,4", "0,1h,1,4"], "-f", file)

    assert "without the files' 1 pod" in result.stderr
    assert result.stdout.splitlines()[0] == "2 jobs over 2h, on 1 node with 4 GPUs"
    assert result.stdout.splitlines()[-1].split()[:3] == ["(all)", "2", "30m"]


def test_a_job_that_can_never_run_is_named_and_holds_up_no_other():
    rows = ["0,1h,3,8,huge", "1h,1h,1,8,small"]

    assert (
        "that of line 2: 3 pods of 8 GPUs in huge" in simulate(rows, "--nodes", 2, exits=1).stderr
    )
    found = totals(rows, "--nodes", 2, exits=1)["teams"]
    assert (found["huge"]["unfinished"], found["small"]["meanWaitMinutes"]) == (1, 0)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "give --nodes N or -f SNAPSHOT"),
        (["--nodes", 1, "--node-selector", "a=b"], "see --resource and --node-selector"),
        (["--nodes", 1, "--html", "absent/page.html"], "--html absent/page.html: No such file"),
    ],
)
def test_bad_input_is_refused_before_any_work(flags, message):
    result = simulate(["0,1h,1,1"], *flags, exits=2)

    assert (message in result.stderr, result.stdout) == (True, "")


def test_the_page_plots_what_ran_and_needs_nothing_else(tmp_path):
    simulate(["0,1h,1,4,a", "0,2h,1,4,b"], "--nodes", 1, "--html", page := tmp_path / "page.html")

    text = page.read_text()
    both, first, *_ = re.findall(r'<polygon [^>]*points="([^"]*)"', text)
    heights = [{point.split(",")[1] for point in each.split()[1:-1]} for each in (both, first)]
    assert heights == [{"0.0", "100.0"}, {"100.0", "200.0"}]
    assert not re.search(r"<script|https?:|src=", text)


def test_the_example_is_what_its_generator_prints(capsys):
    runpy.run_path(str(EXAMPLES / "simulate/generate.py"))

    assert capsys.readouterr().out == (EXAMPLES / "simulate/jobs.csv").read_text()


def test_two_teams_that_each_have_an_important_job_do_not_evict_each_other_for_ever(tmp_path):
    teams = manifest(tmp_path / "teams.json", team("a", 12), team("b", 12))
    rows = ["0,1h,2,6,a,100", "0,9h,1,4,a,1", "0,9h,1,4,b,1", "1m,1h,2,6,b,100"]

    found = totals(rows, "--nodes", 3, "-f", teams)["teams"]
    assert [(each["unfinished"], each["evictions"]) for each in found.values()] == [(0, 0)] * 2
