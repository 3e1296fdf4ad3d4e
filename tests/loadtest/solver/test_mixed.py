"""The benchmarks of several shapes, racks spanned and lost work, on small instances."""

from dataclasses import replace

import numpy as np
import pytest

from extender.objects.submission import Submission
from loadtest.solver import by_rack
from loadtest.solver.instances import build
from loadtest.solver.measure import Instance, Run, run
from solver.check import check
from solver.plan import Cost, Outcome
from solver.search import solve
from tests.solver.builders import NO_HURRY, evicted
from tests.solver.test_limits import Fuse

pytest.importorskip("matplotlib")
from loadtest.solver import lost_work, replicas, spans


def patiently(problem):
    return solve(problem, NO_HURRY)


@pytest.mark.parametrize("name", ["30-3-a-all-0", "30-2-b-budgets-1", "30-3-d-plain-2"])
def test_racks_agree_with_one_model_and_are_never_above_rack_by_rack(monkeypatch, name):
    problem = build(f"mixed-{name}")
    ours, theirs = (run(name, "", method, problem) for method in (patiently, by_rack.schedule))
    monkeypatch.setattr("solver.racks.region._MOST_PATTERNS", 0)
    whole = patiently(problem)

    assert (ours.proven, whole.proven, ours.cost) == (True, True, whole.cost)
    assert ours.cost <= theirs.cost


def test_racks_prove_a_tree_without_the_model_of_the_whole_cluster(monkeypatch):
    monkeypatch.setattr("solver.optimize.prove.SearchSpace", None)

    assert patiently(build("mixed-200-16-d-budgets-0")).proven


def test_cancelling_the_racks_at_any_moment_gives_a_sound_answer():
    problem, never = build("mixed-60-6-d-all-0"), Fuse(np.inf)
    best, outcomes = solve(problem, NO_HURRY, never), set()
    for moment in np.linspace(0, never.looks, 10, dtype=int):
        plan = solve(problem, NO_HURRY, Fuse(moment))
        outcomes.add((plan.outcome, plan.proven))
        if plan.placements:
            assert check(problem, plan.placements, evicted(plan)) == []
            assert plan.bound <= best.cost <= plan.cost
    assert outcomes - {(Outcome.PREEMPTING, True)} == {
        (Outcome.TIMED_OUT, False),
        (Outcome.PREEMPTING, False),
    }


def test_the_suite_has_sixty_instances_and_counts_each_miss():
    found = Run(5.6, 5.6, False, Cost(0, ((0, 9),)), Cost(), 9, 9)
    runs = {"gangsat": found, replicas.BY_RACK: replace(found, cost=Cost(0, ((0, 8),)))}
    measured = [Instance(f"{k}", "mixed", 2000, 7 * k, runs) for k in (32, 256)]

    assert len(set(replicas.names())) == 60
    results = [each.result for each in replicas.figures(measured, 1025)]
    assert results == ["0 of 1", "0 of 2", "0 of 2", "0 of 1", "1,025 MiB", "12.0%"]
    assert "| 256 | 2,000 | 5.60 / 5.60 | 0 of 1 | 0 of 1 |" in replicas.markdown(measured, 0)


@pytest.mark.parametrize("case", spans.CASES.values(), ids=spans.CASES)
def test_a_gang_larger_than_a_rack_spans_the_fewest(monkeypatch, case):
    monkeypatch.setattr("solver.optimize.polish._SMALL", spans.NODES)
    monkeypatch.setattr(spans, "TIME_LIMIT", NO_HURRY)

    assert spans.ratio(64, 0, *case) == 1


def test_the_fewest_racks_are_counted_within_the_fewest_blocks():
    assert [spans.fewest_racks([5, 0, 0, 5, 1, 0, 4, 3, 3], 10, n) for n in (9, 3)] == [2, 3]


def test_each_way_of_choosing_victims_is_charged_the_work_since_the_last_checkpoint():
    """At 100 min one job is 40 min past its checkpoint, and a younger one 50 min."""
    jobs = [
        Submission(60 * minute, 10**5, 1, 8, priority, checkpoint_interval=3600)
        for minute, priority in ((0, 0), (50, 0), (100, 1))
    ]

    losses = {method: lost_work.measure(jobs, 2, method) for method in lost_work.METHODS}

    assert losses == {
        lost_work.THEIRS: pytest.approx((8 * 50 / 60, 1, 1, 0)),
        lost_work.PODS: pytest.approx((8 * 50 / 60, 1, 1, 1)),
        lost_work.UNDECLARED: pytest.approx((8 * 50 / 60, 1, 1, 1)),
        lost_work.DECLARED: pytest.approx((8 * 40 / 60, 1, 1, 1)),
    }
