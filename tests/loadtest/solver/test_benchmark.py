"""The benchmark repeats, counts against us when in doubt, and refuses wrong answers."""

import json
import pickle
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from loadtest.solver.figures import figures
from loadtest.solver.instances import build
from loadtest.solver.measure import Instance, Run, WrongPlanError, refute, run
from solver.plan import Cost
from solver.search import solve_greedy


def evicting(pods, seconds=1.0, proven=False):
    return Run(seconds, seconds, proven, Cost(0, ((0, pods),)), Cost(), pods, pods)


def headline(ours):
    runs = {"least-allocated": evicting(90), "most-allocated": evicting(40)}
    runs |= {"gangsat": ours, "plain": evicting(50, seconds=9.0)}
    return [t.result for t in figures([Instance("x", "generated", 200, 8, runs)])]


def benchmark(*arguments):
    pytest.importorskip("matplotlib")
    from loadtest.solver.__main__ import app

    return CliRunner().invoke(app, list(map(str, arguments)))


def test_a_name_fixes_the_instance():
    first, again, other = (pickle.dumps(build(f"40-8-replicas-{seed}")) for seed in (0, 0, 1))
    assert first == again != other


def test_the_baseline_gets_its_better_scoring_and_the_plain_model_stops_at_the_limit():
    want = ["worse on 0 of 1", "4.00x", "1 of 1 (100%)", "5.0x"]
    assert headline(evicting(10, proven=True)) == want


def test_having_no_plan_counts_against_every_figure():
    want = ["worse on 1 of 1", "0.00x", "0 of 1 (0%)", "0.0x"]
    assert headline(Run(0.1, 0.1, False, None, Cost(), 0, 0)) == want


def test_a_refuted_proof_stops_the_run():
    with pytest.raises(WrongPlanError, match="the plan of b refutes what a proved"):
        refute("x", {"a": evicting(2, proven=True), "b": evicting(1)})


def test_an_invalid_plan_stops_the_run():
    with pytest.raises(WrongPlanError, match="the plan of cheat is invalid: node"):
        run("x", "cheat", lambda p: replace(solve_greedy(p), victims=()), build("20-8-flat-0"))


def test_the_command_writes_results_and_refreshes_a_page(tmp_path):
    (tmp_path / "openb_node_list_all_node.csv").write_text(
        "cpu_milli,memory_mib,gpu\n" + "96000,786432,8\n" * 6
    )
    (tmp_path / "openb_pod_list_default.csv").write_text(
        "cpu_milli,memory_mib,num_gpu,qos\n4000,1024,1,BE\n8000,2048,2,LS\n"
    )
    jobs = tmp_path / "jobs.csv"
    jobs.write_text("submission_time,duration,num_gpu\n0,900,16\n10,50,1\n20,50,8\n")
    page, out = tmp_path / "page.md", tmp_path / "out"
    page.write_text("above\n<!-- solver results: begin -->stale<!-- solver results: end -->\nbelow")
    flags = "--alibaba", tmp_path, "--microsoft", jobs, "--out", out, "--page", page
    result = benchmark("20-8-flat-0", "alibaba-2x4-0", "idle-20-8-flat-0", *flags)
    assert result.exit_code == 0, result.output
    results = json.loads((out / "results.json").read_text())
    assert [i["suite"] for i in results["instances"]] == ["generated", "alibaba", "idle"]
    assert results["replay"]["jobs"] == 3
    text = page.read_text()
    assert "Cost against the 1.37 algorithm" in text
    assert "By size" in (out / "results.md").read_text()
    assert (text[:5], text[-5:], "stale" in text) == ("above", "below", False)
    assert (tmp_path / "img/solver.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["200-7-flat-0"], "is not a name like"),
        (["alibaba-8x8-0"], "needs --alibaba"),
        (["--microsoft", "absent.csv"], "absent.csv: cannot be read"),
        (["--page", "page.md"], "lacks the lines"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "page.md").write_text("no markers")
    result = benchmark(*arguments, "--out", tmp_path)
    assert (result.exit_code, message in result.output) == (2, True), result.output
