"""The re-implementation of Kubernetes 1.37 follows its steps, and the plain model is exact."""

from dataclasses import replace

import numpy as np
import pytest

from loadtest.solver import baseline, plain
from loadtest.solver.cluster import Cluster, amounts
from loadtest.solver.instances import build
from solver.check import check
from solver.plan import Outcome
from solver.problem import Group, Topology
from solver.search import solve

NODE = amounts(96, 768, 8, 110)


def gpus(count):
    return amounts(count, count, count)


def gang(pods, **changes):
    return Group("g", pods, pending=((0, pods),), **changes)


def nodes_of(plan):
    return sorted(p.node for p in plan.placements for _ in range(p.count))


def units_of(plan):
    return sorted(victim.unit for victim in plan.victims)


@pytest.mark.parametrize(
    ("scoring", "want"), [("least-allocated", [0, 1]), ("most-allocated", [2, 2])]
)
def test_scoring_spreads_or_packs_and_evicts_nothing_if_the_gang_fits(scoring, want):
    cluster = Cluster([NODE] * 3)
    cluster.run([(2, gpus(4))], 0, 0)
    plan = baseline.schedule(cluster.problem(gang(2), gpus(2)), scoring)
    assert (plan.outcome, nodes_of(plan)) == (Outcome.PLACED, want)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        pytest.param({"priority": 0}, {"priority": 1}, id="a higher priority"),
        pytest.param({}, {"mode": "single"}, id="a group's member"),
        pytest.param({"started": 9}, {"started": 1}, id="an older pod"),
        pytest.param({"priority": 9}, {"allowed": 0}, id="a violating pod, whatever its priority"),
    ],
)
def test_the_reprieve_prefers(first, second):
    cluster = Cluster([NODE])
    for job in (first, second):
        cluster.run([(0, gpus(4))], **{"priority": 0, "started": 0, **job})
    assert units_of(baseline.schedule(cluster.problem(gang(1), gpus(4)), "most-allocated")) == [0]


def test_a_group_is_placed_blind_to_victims_but_a_lone_pod_is_not():
    cluster = Cluster([NODE] * 2)
    cluster.run([(0, gpus(1))] * 8, 0, 0)
    cluster.run([(1, gpus(8))], 0, 0)
    cluster.run([(1, amounts(1, 1, 0))], 5000, 0)
    problem = cluster.problem(gang(1), gpus(8))
    assert len(baseline.schedule(problem, "least-allocated").victims) == 8
    assert units_of(baseline.schedule(problem, "least-allocated", lone=True)) == [8]


def test_the_tightest_domain_that_fits_wins():
    cluster = Cluster([NODE] * 3)
    cluster.run([(1, gpus(4)), (2, gpus(6))], 5000, 0)
    rack = Topology("rack", np.arange(3), ("a", "b", "c"))
    problem = cluster.problem(gang(2, topology=rack), gpus(2))
    assert nodes_of(baseline.schedule(problem, "least-allocated")) == [1, 1]


def test_a_gang_that_cannot_fit_evicts_nothing():
    cluster = Cluster([NODE])
    cluster.run([(0, gpus(8))], 0, 0)
    plan = baseline.schedule(cluster.problem(gang(2), gpus(8)), "least-allocated")
    assert (plan.outcome, plan.victims) == (Outcome.UNSCHEDULABLE, ())


def test_what_it_does_not_model_is_refused():
    with pytest.raises(ValueError, match="only resources and topology"):
        baseline.schedule(replace(build("20-8-flat-0"), max_victims=3), "least-allocated")


@pytest.mark.parametrize("name", ["24-8-flat-0", "30-8-block-1", "40-8-replicas-2"])
def test_two_independent_models_prove_one_cost_and_the_baseline_is_no_better(name):
    problem = build(name)
    ours, theirs = solve(problem, 120), plain.solve(problem, 120)
    assert (ours.proven, theirs.proven, ours.cost) == (True, True, theirs.cost)
    for plan in (theirs, *(baseline.schedule(problem, s) for s in baseline.SCORINGS)):
        assert check(problem, plan.placements, units_of(plan)) == []
        assert ours.cost <= plan.cost
