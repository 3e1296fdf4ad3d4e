"""Each load command runs to its end at a tiny size. Nothing here judges speed."""

import csv
import json

import pytest

from loadtest.core.__main__ import main as core
from loadtest.service.__main__ import main as service
from loadtest.webhooks.__main__ import main as webhooks
from tests.extender.views.helpers import ROOT


@pytest.mark.parametrize("nodes", ["20", "500"])
def test_locust_calls_every_verb_and_finds_no_wrong_reply(tmp_path, nodes):
    assert webhooks(["--nodes", nodes, "--seconds", "2", "--out", str(tmp_path)]) == 0

    with (tmp_path / "locust_stats.csv").open() as stats:
        verbs = {row["Name"].partition(":")[0] for row in csv.DictReader(stats)}
    assert verbs >= {"filter", "prioritize", "preempt", "bind"}
    assert "<html" in (tmp_path / "report.html").read_text()


@pytest.mark.usefixtures("binaries")
def test_gangs_are_placed_with_and_without_gangsat(tmp_path):
    assert service(["gangs", "--size", "0.02", "--repeats", "1", "--out", str(tmp_path)]) == 0

    cpu, wall, *_, own = json.loads((tmp_path / "gangs.json").read_text())["rows"]
    [stock], [ours] = cpu["details"]["stock"], cpu["details"]["gangsat"]
    assert ours["cpu"].keys() - stock["cpu"].keys() == {"gangsat"}
    assert cpu["ratio"] == sum(ours["cpu"].values()) / sum(stock["cpu"].values())
    assert wall["ratio"] == ours["seconds"] / stock["seconds"]
    assert own["theirs"] == cpu["details"]["mock"][0]["cpu"]["mock"]
    assert "2 gangs of 8 on 20 nodes" in (tmp_path / "results.md").read_text()


@pytest.mark.usefixtures("binaries")
def test_the_controls_are_measured_beside_gangsat(tmp_path):
    arguments = ["ungrouped", "filter", "--size", "0.01", "--repeats", "1", "--out", str(tmp_path)]
    assert service(arguments) == 0

    assert (tmp_path / "results.md").read_text().count("| Control: ") == 2


@pytest.mark.usefixtures("binaries")
def test_pods_copied_into_etcd_reach_gangsat(tmp_path):
    arguments = ["scale", "churn", "--size", "0.001", "--rounds", "2", "--out", str(tmp_path)]
    assert service([*arguments, "--earlier", str(ROOT)]) == 0

    results = (tmp_path / "results.md").read_text()
    assert "8 nodes and 150 pods" in results
    assert results.count("the earlier release") == 4
    assert "after 16 pods came and went" in results


@pytest.mark.usefixtures("binaries")
def test_exits_are_measured_behind_a_queue(tmp_path):
    assert service(["queue", "--size", "0.01", "--out", str(tmp_path)]) == 0

    solves, *_, small = json.loads((tmp_path / "queue.json").read_text())["rows"]
    assert solves["ours"] <= 10
    assert list(small["details"]) == ["0", "1", "10"]


def test_the_core_is_measured_without_a_cluster(capsys):
    assert core(["--size", "0.005"]) == 0

    results = capsys.readouterr().out
    assert results.count("Longest pause") == 3
    assert "an arrival behind 50 waiting gangs" in results


@pytest.mark.usefixtures("binaries")
def test_the_stock_schedulers_preemption_is_compared(tmp_path):
    assert service(["preemption", "--size", "0.1", "--repeats", "1", "--out", str(tmp_path)]) == 0

    rows = json.loads((tmp_path / "preemption.json").read_text())["rows"]
    [idle] = (row for row in rows if row["work"].startswith("GPUs idle"))
    assert idle["ours"] == 0 < idle["theirs"]
