"""Time limits and cancellation, and the short cuts that only larger problems take."""

import threading
from random import Random

import numpy as np
import pytest

from solver.check import check
from solver.exact.engine import Answer, run_sat
from solver.exact.program import LinearBuilder
from solver.optimize.prove import Proof
from solver.optimize.start import first_plan
from solver.plan import Cost, Outcome
from solver.prepare.clock import Clock
from solver.prepare.task import Task
from solver.search import solve, solve_greedy
from tests.solver.builders import (
    LOW,
    MIDDLE,
    NO_HURRY,
    Running,
    evicted,
    gang,
    parent,
    problem,
    topology,
)


def busy(seed):
    """Five rack-bound replicas on 16 full nodes, with units across nodes and two budgets."""
    random = Random(seed)
    running = []
    for node in range(16):
        for gpus in random.choice(([4], [2, 2], [2, 1, 1], [1] * 4)):
            size, unit = (gpus, random.randint(1, 3) * gpus), random.randrange(24)
            pod = Running(
                node, size, (LOW, LOW, MIDDLE)[unit % 3], f"g{unit}" if unit < 6 else None
            )
            pod.budget = random.choice((None, None, None, 0, 1))
            running.append(pod)
    racks = topology("rack", [node // 4 for node in range(16)])
    tree = parent(*[gang(5, name=f"replica-{index}", topology=racks) for index in range(5)])
    return problem([(4, 12)] * 16, tree, shapes=[(1, 2)], running=running, budgets=[1, 2])


class Fuse:
    """Cancels after so many looks. Those of other threads depend on timing, and do not count."""

    def __init__(self, length):
        self.length, self.looks, self.owner = length, 0, threading.current_thread()

    def __call__(self):
        self.looks += threading.current_thread() is self.owner
        return self.looks > self.length


def test_no_time_is_never_reported_as_no_room():
    plan = solve(busy(0), 0)
    assert (plan.outcome, plan.proven, plan.placements) == (Outcome.TIMED_OUT, False, ())
    assert plan.message == "No plan was found in 0 s, but one may exist."


def test_cancelling_at_any_moment_gives_a_sound_answer():
    hard, never = busy(1), Fuse(np.inf)
    best = solve(hard, NO_HURRY, never)
    assert best.cost < solve_greedy(hard).cost
    seen = set()
    for moment in np.linspace(0, never.looks, 12, dtype=int):
        plan = solve(hard, NO_HURRY, Fuse(moment))
        seen.add((plan.outcome, plan.proven))
        if plan.outcome is Outcome.PREEMPTING:
            assert check(hard, plan.placements, evicted(plan)) == []
            assert plan.bound <= best.cost <= plan.cost
            assert ("not ruled out" in plan.message) != plan.proven
    assert {(Outcome.TIMED_OUT, False), (Outcome.PREEMPTING, False)} <= seen
    assert Outcome.UNSCHEDULABLE not in {outcome for outcome, _ in seen}


def test_a_search_that_stops_before_the_deadline_proves_nothing(monkeypatch):
    best = solve(busy(1), NO_HURRY)
    monkeypatch.setattr("solver.exact.narrow.run_sat", lambda *_: Answer(None, finished=False))
    plan = solve(busy(1), NO_HURRY)
    assert not plan.proven
    assert plan.bound <= best.cost < plan.cost


def test_a_program_that_is_too_large_is_left_alone_and_the_plan_keeps_a_bound(monkeypatch):
    best = solve(busy(1), NO_HURRY)
    monkeypatch.setattr("solver.exact.engine._MOST_SAT_TERMS", 0)
    monkeypatch.setattr("solver.exact.engine._MOST_SIMPLEX_TERMS", 0)
    plan = solve(busy(1), NO_HURRY)
    assert Cost() < plan.bound <= best.cost < plan.cost


def test_cancelling_stops_cp_sat_in_the_middle_of_a_search():
    """A market split problem, which would run for hours. The watcher's first look cancels it."""
    random, program = Random(0), LinearBuilder()
    variables = [program.variable() for _ in range(70)]
    for _ in range(8):
        terms = {variable: random.randrange(1, 100) for variable in variables}
        program.equal(terms, sum(terms.values()) // 2)
    caller = threading.current_thread()
    clock = Clock.start(3600, lambda: threading.current_thread() is not caller)
    answer = run_sat(program.linear(), np.zeros(70, dtype=np.int64), clock)
    assert (answer.values, answer.finished) == (None, False)


@pytest.mark.parametrize(
    "limits",
    [
        pytest.param(
            {"exact.narrow._SMALL": 0, "exact.narrow._LARGE": 0}, id="branching on the relaxation"
        ),
        pytest.param(
            {"exact.narrow._LARGE": 0, "exact.groups._MOST_GATES": 1}, id="more groups than gates"
        ),
        pytest.param({"bounding.covers._MOST_COVERS": 4}, id="nodes with too many covers"),
        pytest.param({"bounding.covers._MOST_STATES": 6}, id="nodes with too many partial covers"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_short_cuts_agree_with_a_row_for_each_node_and_resource(monkeypatch, limits, seed):
    hard, clock = busy(seed), Clock.start(NO_HURRY)
    task = Task(hard)
    plain = Proof(task, first_plan(task, clock), clock)
    plain.run(listed=False)
    for name, value in limits.items():
        monkeypatch.setattr(f"solver.{name}", value)
    plan = solve(hard, NO_HURRY)
    assert (plan.proven, plan.cost) == (True, task.units.cost(plain.floor))
