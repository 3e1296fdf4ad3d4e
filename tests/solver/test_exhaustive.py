"""The search and the checker agree with exhaustive search on seeded small problems.

`GANGSAT_SEEDS=5000` runs that many problems of each family.
"""

import os
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from random import Random
from unittest.mock import patch

import numpy as np
import pytest

from solver.check import check, cost
from solver.exact.engine import Answer
from solver.optimize.prove import Proof, quick_floor
from solver.optimize.relaxed import out_of_reach, too_few_may_go
from solver.plan import Cost, Outcome
from solver.prepare.clock import Clock
from solver.prepare.room import Solution
from solver.prepare.task import Task
from solver.problem import Affinity, Repulsion, Spread, Together, Topology
from solver.racks.search import RackSearch
from solver.search import solve, solve_greedy
from tests.solver.exhaustive import Exhaustive, Pod, as_placements
from tests.solver.random_problems import FAMILIES, many_priorities, random_problem, reordered

SEEDS = int(os.environ.get("GANGSAT_SEEDS", "100"))
BATCH = 50
NO_HURRY = 120.0
batches = pytest.mark.parametrize("first", range(0, SEEDS, BATCH))
families = pytest.mark.parametrize("family", FAMILIES)


@lru_cache(maxsize=1000)
def judged(family, seed):
    judge = Exhaustive(random_problem(family, seed))
    return judge.problem, judge, judge.best_cost()


def units_of(plan):
    return [victim.unit for victim in plan.victims]


def assert_sound(problem, plan, best):
    """What holds for any answer, however little time it had."""
    if plan.outcome in (Outcome.UNSCHEDULABLE, Outcome.TIMED_OUT):
        assert (plan.placements, plan.victims) == ((), ())
        assert plan.outcome is Outcome.TIMED_OUT or best is None
        return
    assert check(problem, plan.placements, units_of(plan)) == []
    assert plan.outcome is (Outcome.PREEMPTING if plan.victims else Outcome.PLACED)
    assert plan.cost == cost(problem, units_of(plan))
    assert plan.bound <= best <= plan.cost
    assert not plan.proven or plan.bound == plan.cost


def assert_optimal(family, seed):
    problem, judge, best = judged(family, seed)
    for version, old_unit in ((problem, range(len(problem.candidates))), reordered(problem, seed)):
        plan = solve(version, NO_HURRY, explain=version is problem)
        assert_sound(version, plan, best)
        assert plan.outcome is not Outcome.TIMED_OUT
        if best is not None:
            assert (plan.proven, plan.cost) == (True, best)
            most = judge.most_pods([old_unit[unit] for unit in units_of(plan)])
            assert sum(placement.count for placement in plan.placements) == most


def assert_sound_when_hurried(family, seed):
    problem, _, best = judged(family, seed)
    assert_sound(problem, solve_greedy(problem), best)
    answers = iter([False] * (seed % 12))
    assert_sound(problem, solve(problem, NO_HURRY, lambda: next(answers, True)), best)


def assert_proof_beats_a_worse_plan(family, seed):
    """The greedy is nearly always right on small problems, which would hide a wrong bound.

    So the proof starts from the runner-up, and from a costly plan. The relaxation, which is meant
    for large models, is forced on.
    """
    problem, judge, best = judged(family, seed)
    if best is None or best == Cost():
        return
    worse = [units for price, units in judge.by_cost() if price > best]
    for order in (worse, worse[::-1]):
        plans = ((pods, units) for units in order for pods in judge.valid_layouts(units))
        for pods, units in islice(plans, 1):
            first = Solution(tuple(as_placements(pods)), np.array(units, dtype=np.int64))
            task, listed = Task(problem), problem.max_victims is None
            proof = Proof(task, first, Clock.start(NO_HURRY))
            with patch("solver.exact.narrow._SMALL", 0):
                proof.run(listed)
            victims = proof.best.units.tolist()
            assert check(problem, proof.best.placements, victims) == []
            assert (judge.cost(victims), proof.floor) == (best, proof.cost)


def assert_the_quick_floor_is_a_bound(family, seed):
    problem, _, best = judged(family, seed)
    if best is not None and best != Cost():
        task = Task(problem)
        assert task.units.cost(quick_floor(task)) <= best


def assert_racks_alone_are_exact(family, seed):
    """With no first plan to lean on, from the runner-up, and with hardly any fills kept."""
    problem, judge, best = judged(family, seed)
    if best is None or problem.max_victims is not None or not RackSearch.of(task := Task(problem)):
        return
    worse = (units for price, units in judge.by_cost() if price > best)
    plans = ((pods, units) for units in worse for pods in judge.valid_layouts(units))
    for pods, units in islice(plans, 1):
        for kept in (10_000, 1):
            racks = RackSearch.of(task)
            racks.offer(Solution(tuple(as_placements(pods)), np.array(units, dtype=np.int64)))
            limits = {"_FEW_PARTIAL": kept, "_MANY_PARTIAL": kept}
            with (
                patch.multiple("solver.racks.fills", **limits),
                patch("solver.racks.search.run_sat", return_value=Answer(None, False)),
            ):
                racks.prove(Clock.start(NO_HURRY))
            assert check(problem, racks.best.placements, racks.best.units.tolist()) == []
            assert task.units.cost(racks.floor) <= best
            assert kept == 1 or racks.floor == racks.cost


def assert_spans_the_fewest_domains(family, seed):
    problem, judge, best = judged(family, seed)
    size = len(problem.nodes)
    levels = tuple(Topology("", np.arange(size) // n, ("",) * size) for n in (2, 4))
    running = [node for group in problem.root.walk() for node in group.running_on]

    def score(nodes):
        return -len(nodes), *(len(set(level.domain[nodes + running])) for level in levels[::-1])

    if best is not None:
        plan = solve(replace(problem, root=replace(problem.root, preferred=levels)), NO_HURRY)
        cheapest = [units for price, units in judge.by_cost() if price == best]
        layouts = (pods for units in cheapest for pods in judge.valid_layouts(units))
        placed = [p.node for p in plan.placements for _ in range(p.count)]
        assert plan.cost == best
        assert score(placed) == min(score([pod.node for pod in pods]) for pods in layouts)


def assert_counting_refuses_no_plan(family, seed):
    problem, _, best = judged(family, seed)
    if best is not None and (task := Task(problem)).balanced:
        assert not out_of_reach(task)
        assert not too_few_may_go(task)


def assert_checker_agrees(family, seed):
    problem, judge, _ = judged(family, seed)
    random = Random(seed)
    pending = [(g.name, s) for g in problem.root.walk() for s, n in g.pending for _ in range(n)]
    every_unit = sorted(set(problem.candidates.unit.tolist()))
    for share in (0.3, 0.6, 0.9):
        units = [unit for unit in every_unit if random.random() < share]
        assert cost(problem, units) == judge.cost(units)
        valid = {tuple(sorted(pods)) for pods in judge.valid_layouts(units)}
        anywhere = [Pod(*pod, random.randrange(len(problem.nodes))) for pod in pending]
        plausible = random.sample(judge.layouts, min(len(judge.layouts), 4))
        for pods in (anywhere, anywhere[1:], *plausible):
            faults = check(problem, as_placements(pods), units)
            assert (not faults) == (tuple(sorted(pods)) in valid), (pods, units, faults)


@families
@batches
@pytest.mark.parametrize(
    "claim",
    [
        assert_optimal,
        assert_sound_when_hurried,
        assert_proof_beats_a_worse_plan,
        assert_the_quick_floor_is_a_bound,
        assert_racks_alone_are_exact,
        assert_spans_the_fewest_domains,
        assert_counting_refuses_no_plan,
        assert_checker_agrees,
    ],
)
def test_against_exhaustive_search(claim, family, first):
    for seed in range(first, min(first + BATCH, SEEDS)):
        try:
            claim(family, seed)
        except Exception as error:
            error.add_note(f"on random_problem({family!r}, {seed})")
            raise


@pytest.mark.parametrize("seed", range(SEEDS // 25))
def test_ninety_priorities_are_minimised_in_order(seed):
    """With a priority each, the best plan spares every pod that it can, the highest first."""
    problem = many_priorities(seed)
    judge, priority = Exhaustive(problem), problem.candidates.priority
    victims = set(judge.units)
    for unit in np.argsort(-priority).tolist():
        if judge.most_pods(victims - {unit}):
            victims.remove(unit)
    best = judge.cost(victims) if judge.most_pods(victims) else None
    plan = solve(problem, NO_HURRY)
    assert_sound(problem, plan, best)
    assert plan.outcome is not Outcome.TIMED_OUT
    assert best is None or (plan.proven, set(units_of(plan))) == (True, victims)


def in_groups(**changes):
    def changed(group):
        return replace(group, children=tuple(map(changed, group.children)), **changes)

    return lambda problem: replace(problem, root=changed(problem.root))


def in_shapes(change):
    return lambda p: replace(p, shapes=tuple(replace(s, **change(p, s)) for s in p.shapes))


def in_candidates(change):
    return lambda p: replace(p, candidates=replace(p.candidates, **change(p.candidates)))


def in_balances(**changes):
    return lambda p: replace(p, balances=tuple(replace(b, **changes) for b in p.balances))


def without_rules(kind):
    return lambda p: replace(p, rules=tuple(r for r in p.rules if not isinstance(r, kind)))


def all_children(problem):
    root = problem.root
    return replace(problem, root=replace(root, minimum=len(root.children) or root.minimum))


def only_outer_topology(problem):
    inner = in_groups(topology=None)(problem).root
    topology = problem.root.topology
    return replace(problem, root=replace(inner, topology=topology)) if topology else problem


def rounded(problem):
    if problem.capacity.max() < 2**40:
        return problem
    free = problem.free.copy()
    free[:, -1] += 100
    return replace(problem, free=free)


def each_unit_on_one_node(problem):
    firsts = np.unique(problem.candidates.unit, return_index=True)[1]
    together = in_candidates(lambda c: {"node": c.node[firsts][c.unit]})
    return together(problem)


REMOVALS = {
    "mixed shapes": ("mixed", in_shapes(lambda p, _: {"requests": p.shapes[0].requests})),
    "requests by node": (
        "one-shape",
        in_shapes(lambda _, s: {"requests": np.atleast_2d(s.requests)[0]}),
    ),
    "eligibility": ("mixed", in_shapes(lambda _, s: {"eligible": s.eligible | True})),
    "topology": ("one-shape", in_groups(topology=None)),
    "nested topology": ("replicas", only_outer_topology),
    "optional children": ("mixed", all_children),
    "running members": ("mixed", in_groups(running=0)),
    "pinned domains": ("replicas", in_groups(running_on=())),
    "units across nodes": ("one-shape", each_unit_on_one_node),
    "budgets": ("one-shape", in_candidates(lambda c: {"allowed": c.allowed + 99})),
    "equal priority": ("one-shape", lambda p: replace(p, priority=p.priority + 1)),
    "a limit on victims": ("one-shape", lambda p: replace(p, max_victims=None)),
    "lost work": ("work", in_candidates(lambda c: {"work": np.ones_like(c.work)})),
    "anti-affinity of replicas": ("racks", without_rules(Repulsion)),
    "balances": ("teams", lambda p: replace(p, balances=())),
    "a last victim": ("teams", in_balances(last_may_cross=False)),
    "no last victim": ("teams", in_balances(last_may_cross=True)),
    "ceilings": ("teams", lambda p: replace(p, ceilings=())),
    "victims under a ceiling": (
        "teams",
        lambda p: replace(p, ceilings=tuple(replace(c, frees=c.frees * 0) for c in p.ceilings)),
    ),
    "borrowed room": ("teams", in_candidates(lambda c: {"borrowed": None})),
    "negative room": ("one-shape", lambda p: replace(p, free=np.maximum(p.free, 0))),
    "the last byte of huge amounts": ("one-shape", rounded),
    **{k.__name__: ("rules", without_rules(k)) for k in (Repulsion, Affinity, Spread, Together)},
}


@pytest.mark.parametrize("feature", REMOVALS)
def test_each_feature_decides_some_answer(feature):
    """A search that ignored the feature would fail above."""
    family, remove = REMOVALS[feature]
    cases = (judged(family, seed) for seed in range(200))
    assert any(Exhaustive(remove(problem)).best_cost() != best for problem, _, best in cases)


@families
def test_each_family_has_every_outcome(family):
    costs = [judged(family, seed)[2] for seed in range(200)]
    outcomes = Counter("none" if best is None else best == Cost() for best in costs)
    assert min(outcomes["none"], outcomes[True], outcomes[False]) >= 15, outcomes
    levels = [best.victims or best.work for best in costs if best]
    assert any(len(lost) > 1 and lost[-1][0] < 0 for lost in levels)


def test_most_problems_of_the_racks_family_are_solved_rack_by_rack():
    assert sum(bool(RackSearch.of(Task(judged("racks", s)[0]))) for s in range(100)) >= 50
