"""The bill: what the leader counts and stores, and what `gangsat usage` makes of that."""

import csv
import io
import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from extender.cli import app
from extender.cluster.runs import note_runs
from extender.objects.names import NODE_TYPE_LABEL, USAGE_OPEN_LABEL
from extender.objects.usage import DAY, Spender, Spent, UsageRecord
from extender.objects.wishes import Wishes
from extender.scheduling.teams import bills
from extender.scheduling.writes import Apply, Fetch, Purge, Result
from extender.translate.kinds import NODE, POD
from extender.translate.usage import usage_json
from tests.extender.histories.jobs_world import JobsWorld


class BilledWorld(JobsWorld):
    def __init__(self, *sizes):
        self.records = {}
        super().__init__(*sizes, keeps_usage=True)

    def _apply(self, write):
        if isinstance(write, Fetch):
            stored = self.records.values()
            return Result(items=[r for r in stored if USAGE_OPEN_LABEL in r["metadata"]["labels"]])
        if isinstance(write, Apply):
            self.records[write.manifest["metadata"]["name"]] = write.manifest
        return super()._apply(write)

    def store(self, kind, name, value):
        if getattr(value, "node", "") and not value.started:
            value = replace(value, started=self.now)
        super().store(kind, name, value)

    def bill(self, by, *more):
        self.run(20)
        rows = json.loads(usage(self.records.values(), "--by", by, "-o", "json", *more))["rows"]
        return {row[by.replace("-t", "T")]: row for row in rows}


def usage(records, *flags, exits=0):
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(records)})
    days = ["--from", "1970-01-01", "--to", "1970-02-01"]
    result = CliRunner().invoke(app, ["usage", "-f", "-", *days, *flags], input=text)
    assert result.exit_code == exits, result.output
    return result.output


def hours(expected):
    return pytest.approx(expected, abs=0.01)


def test_use_borrowing_losses_and_waits_are_counted_by_team_user_and_type():
    world = BilledWorld(8)
    world.change(NODE, "n0", labels={NODE_TYPE_LABEL: "h100"})
    world.add_team("a", 8)
    world.add_team("b", 2)
    world.add_job("b-job", 2, 4, user="bob")
    world.run(3600)
    world.add_job("a-job", 1, 8, user="ann")
    world.run(1800)
    world.delete_job("a-job")
    world.delete_job("b-job")

    a, b = (world.bill("team")[name] for name in "ab")

    assert (a["gpuHours"], a["borrowedGpuHours"]) == (hours(4), 0)
    assert (b["gpuHours"], b["borrowedGpuHours"]) == (hours(8), pytest.approx(6, abs=0.05))
    assert (b["lostGpuHours"], b["waitedHours"]) == (hours(8 * 3720 / 3600), hours(0.5))
    assert world.bill("user")["ann"]["gpuHours"] == hours(4)
    assert world.bill("node-type")["h100"]["gpuHours"] == hours(12)


def test_a_new_leader_counts_the_time_without_one_and_no_time_twice():
    world = BilledWorld(8)
    world.fill("a", 2, 2)
    for _ in range(3):
        world.run(600)
        world.now += 600
        world.restart()
    world.remove("a0")
    world.remove("a1")

    assert world.bill("namespace")["a"]["gpuHours"] == hours(4)


def test_a_follower_knows_when_a_pod_ended_while_there_was_no_leader():
    world = BilledWorld(8)
    world.fill("a", 1, 8)
    world.run(900)
    world.now += 900
    note_runs(world.cluster, world.cluster.put_pod(("a", "a0"), None), world.clock)
    del world.pods["a0"]
    world.now += 7200
    world.take_over(world.cluster)
    world.run(5)

    assert world.bill("namespace")["a"]["gpuHours"] == hours(4)


def test_a_follower_knows_the_time_of_a_bind_better_than_the_pod_says_it():
    world = BilledWorld(8000)
    world.fill("b", 1, 1)
    world.run(20)
    world.add_pod("a0", 3600)
    cluster, world.now = world.listed(), 1000 + world.now // 1 + 0.9
    world.change(POD, "a0", node="n0", started=world.now // 1)
    note_runs(cluster, cluster.put_pod(("a", "a0"), world.pods["a0"]), world.clock)
    world.now += 2
    world.take_over(cluster)
    world.remove("a0")

    assert world.bill("namespace")["a"]["gpuHours"] == hours(2)


def test_an_exit_that_a_follower_saw_late_is_not_billed_again():
    world = BilledWorld(8)
    world.fill("a", 1, 8)
    world.run(1800)
    pod = world.pods["a0"]
    world.remove("a0")
    world.run(20)
    world.now += 1800
    cluster = world.listed()
    cluster.exits.append((world.now - 900, pod))
    world.take_over(cluster)

    assert world.bill("namespace")["a"]["gpuHours"] == hours(4)


def test_a_pod_that_starts_just_after_the_last_write_is_not_taken_for_one_that_it_counted():
    world = BilledWorld(16)
    world.fill("a", 1, 8)
    world.run(900)
    world.add_pod("a1", 8, node="n0", started=world.scheduler._bills._summed - 0.5)
    cluster = world.listed()
    del world.pods["a0"]
    world.now += 900
    note_runs(cluster, cluster.put_pod(("a", "a0"), None), world.clock)
    world.now += 900
    world.take_over(cluster)
    world.remove("a1")

    assert world.bill("namespace")["a"]["gpuHours"] == pytest.approx(8, abs=0.05)


def test_an_unseen_exit_is_put_in_the_middle_of_the_time_that_no_replica_watched():
    world = BilledWorld(8)
    world.fill("a", 1, 8)
    world.run(900)
    del world.pods["a0"]
    cluster = world.listed()
    cluster.exits_since = world.now + 1800
    world.now += 7200
    world.take_over(cluster)
    world.run(5)

    assert world.bill("namespace")["a"]["gpuHours"] == pytest.approx(4, abs=0.05)


def test_a_bind_that_has_not_landed_is_not_billed():
    world = BilledWorld(8)
    world.fill("a", 1, 4)
    world.add_pod("b0", 4, scheduler="other")
    world.awake.discard("b0")
    world.run()
    world.cluster.assume(world.pods["b0"].uid, "n0")
    world.run(3600)
    world.remove("b0")

    assert list(world.bill("namespace")) == ["a"]


def test_a_follower_knows_when_the_node_of_a_deleted_pod_died():
    world = BilledWorld(8, 8)
    world.add_pod("a0", 8, node="n0")
    world.restart()
    world.change(POD, "a0", deadline=world.now + 10**6)
    world.run(900, exits=False)
    cluster = world.listed()
    cluster.exits_since = 0
    world.now += 900
    world.kill("n0")
    note_runs(cluster, cluster.put(NODE, ("", "n0"), (world.nodes["n0"],)), world.clock)
    world.now += 900
    world.take_over(cluster)

    assert world.bill("namespace")["a"]["gpuHours"] == hours(4)


def test_a_deleted_pod_is_not_billed_while_it_waits_for_a_dead_node():
    world = BilledWorld(8, 8)
    world.policy = replace(world.policy, node_timeout=10**6)
    world.add_pod("a0", 8, node="n0")
    world.restart()
    world.run(1800)
    world.change(POD, "a0", deadline=world.now + 10**6)
    world.run(1800, exits=False)
    world.kill("n0")
    world.run(3600, exits=False)

    assert world.bill("namespace")["a"]["gpuHours"] == hours(8)


def test_a_day_ends_at_midnight_and_old_months_are_deleted():
    world = BilledWorld(8)
    world.now = DAY - 1800
    world.fill("a", 1, 8)
    world.run(2700)
    world.remove("a0")

    assert world.bill("namespace", "--to", "1970-01-01")["a"]["gpuHours"] == hours(4)
    assert world.bill("namespace", "--from", "1970-01-02")["a"]["gpuHours"] == hours(2)
    assert USAGE_OPEN_LABEL not in world.records["1970-01-01"]["metadata"]["labels"]
    purge = next(each.selector for each in world.written if isinstance(each, Purge))
    assert ("1968-12" in purge, "1968-11" in purge) == (True, False)


def test_rows_and_writes_are_bounded_and_an_idle_cluster_costs_none(monkeypatch):
    monkeypatch.setattr(bills, "MOST_ROWS", 5)
    world = BilledWorld(100)
    for index in range(100):
        world.add_pod(f"a{index}", wishes=Wishes(f"user-{index}"))
        world.run(0.1)
    assert sum(isinstance(each, Apply) for each in world.written) <= 11
    for name in list(world.pods):
        world.remove(name)
    assert len(world.bill("user")) == 6

    world.written.clear()
    world.run(600)
    assert world.written == []


def test_names_stay_text_in_a_spreadsheet():
    users = ["=cmd()", "+1", "@x", "007", "ann, jr"]
    rows = {Spender("", "ns", user, ""): Spent(used=3600) for user in users}
    record = usage_json(UsageRecord("1970-01-02", 1, DAY, rows), "")

    found = list(csv.reader(io.StringIO(usage([record], "--by", "user", "-o", "csv"))))

    assert {row[0] for row in found[1:]} == {"'=cmd()", "'+1", "'@x", "'007", "ann, jr"}
    assert "5.00" in usage([record]).splitlines()[-1]


@pytest.mark.parametrize(
    ("flags", "said"),
    [(["--by", "gpu"], "--by: 'gpu' is not one of"), (["--from", "1971-01-01"], "--from: 1971")],
)
def test_a_bad_question_is_named(flags, said):
    assert said in usage([], *flags, exits=2).replace('"', "'")
