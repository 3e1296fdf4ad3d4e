"""Problem in, Plan out: a first plan, the proof that none is cheaper, and the preferences."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from solver.causes import Found, Remedy
from solver.check import check
from solver.explain import words
from solver.explain.obstacle import diagnose
from solver.explain.remedies import remedies
from solver.heuristic.packing import pack
from solver.moving.search import solve_moves
from solver.optimize.polish import polish
from solver.optimize.prove import Proof, quick_floor
from solver.optimize.relaxed import floor_of, objection, out_of_reach, too_few_may_go
from solver.optimize.start import (
    fewest_victims,
    first_plan,
    with_victims,
    within_cap,
)
from solver.plan import Cost, InvalidPlanError, Outcome, Plan, timed_out
from solver.prepare.clock import Clock, OutOfTimeError
from solver.prepare.order import Ordered
from solver.prepare.room import Solution
from solver.prepare.task import Task
from solver.prepare.units import Levels
from solver.problem import Problem
from solver.racks.search import RackSearch

_EXPLAIN_SECONDS = 1.0
_RELAXED_SHARE = 0.6  # of the time, for the search without balances and ceilings


def solve(
    problem: Problem,
    time_limit: float,
    cancelled: Callable[[], bool] | None = None,
    explain: bool = True,
) -> Plan:
    """The best plan found within `time_limit` seconds, or before `cancelled()` turns true.

    `cancelled` may be called from another thread. Without `explain`, an unschedulable tree gets a
    short message and no remedies.
    """
    if problem.node_rank is not None:
        ordered = Ordered(problem, problem.node_rank)
        return ordered.restored(solve(ordered.problem, time_limit, cancelled, explain))
    clock = Clock.start(time_limit, cancelled)
    if problem.moves is not None:
        plainly = partial(solve, cancelled=cancelled, explain=False)
        return solve_moves(problem, problem.moves, clock, plainly)
    task = Task(problem)
    relaxed, why = None, None
    if task.balanced:
        if why := out_of_reach(task):
            return Plan(Outcome.UNSCHEDULABLE, (why,), proven=True)
        loose = replace(problem, balances=(), ceilings=())
        relaxed = solve(loose, time_limit * _RELAXED_SHARE, cancelled, explain)
        if not (why := objection(problem, relaxed)):
            return relaxed
        if task.balances and too_few_may_go(task):
            return Plan(Outcome.UNSCHEDULABLE, (why,), proven=True)
    racks, first = RackSearch.of(task), None
    try:
        if (first := first_plan(task, clock, racks=racks)) is None:
            if why:
                return Plan(Outcome.UNSCHEDULABLE, (why,), proven=True)
            return _unschedulable(task, clock, explain)
        if (capped := within_cap(task, first, clock)) is None:
            return _over_cap(task, first, clock, explain)
    except OutOfTimeError:
        if cancelled is not None and cancelled():
            return Plan(Outcome.TIMED_OUT, (Found.GAVE_UP(),))
        over_cap = 0 if first is None else task.evictions(first)
        return Plan(
            Outcome.TIMED_OUT, (timed_out(time_limit, task.cap, over_cap),), over_cap=over_cap
        )
    if not len(first.units):
        return _plan(task, polish(task, first, clock, listed=True), None)
    # The cap seldom binds, and the proof is much quicker without it.
    proof = Proof(task, first, clock if capped is first else clock.within(clock.left() / 2))
    proof.offer(capped)
    proof.floor = floor_of(task, relaxed)
    proof.run(racks=racks)
    over_cap = 0
    if not (listed := task.keeps_cap(proof.best)):
        over_cap = task.evictions(proof.best)
        floor, proof = proof.floor, Proof(task, capped, clock)
        proof.floor = floor
        proof.run(listed=False)
    floor = proof.floor
    if not any(floor) and any(proof.cost) and not (cancelled and cancelled()):
        floor = quick_floor(task)
    plan = _plan(task, polish(task, proof.best, clock, listed), floor)
    return replace(plan, over_cap=over_cap)


def solve_greedy(problem: Problem) -> Plan:
    """The greedy alone, for comparison. It proves only that no victims are the fewest."""
    clock, task = Clock(math.inf), Task(problem)
    solution = pack(task, clock) or with_victims(task, clock)
    if solution is None or not task.keeps_cap(solution):
        return Plan(Outcome.TIMED_OUT, (Found.GAVE_UP(),))
    return _plan(task, solution, None)


def _plan(task: Task, solution: Solution, floor: Levels | None) -> Plan:
    problem = replace(task.problem, max_victims=task.cap)
    if faults := check(problem, solution.placements, solution.units.tolist()):
        raise InvalidPlanError("; ".join(faults[:3]))
    cost = bound = Cost()
    if len(solution.units):
        cost = task.units.cost(task.units.levels(solution.units))
        bound = bound if floor is None else task.units.cost(floor)
    return Plan(
        Outcome.PREEMPTING if len(solution.units) else Outcome.PLACED,
        tuple(words.summary(solution.pods, task.root.pods, cost, bound, task.evictions(solution))),
        solution.placements,
        words.victims(task, solution),
        proven=cost == bound,
        cost=cost,
        bound=bound,
    )


def _unschedulable(task: Task, clock: Clock, explain: bool) -> Plan:
    no_place = Found.NO_PLACE(pods=max(1, task.root.fewest))
    plan = Plan(Outcome.UNSCHEDULABLE, (no_place,), proven=True)
    if not explain:
        return plan
    clock = clock.within(_EXPLAIN_SECONDS)
    obstacle = diagnose(task, clock)
    found = remedies(task, obstacle, clock)
    return replace(plan, causes=obstacle.causes, remedies=found, shortfall=obstacle.shortfall)


def _over_cap(task: Task, known: Solution, clock: Clock, explain: bool) -> Plan:
    """The tree would fit, but only with more victims than `max_victims` allows."""
    cause = Found.TOO_MANY_VICTIMS(victims=0, limit=task.cap)
    plan = Plan(Outcome.UNSCHEDULABLE, (cause,), proven=True, over_cap=task.evictions(known))
    if not explain:
        return plan
    best, _ = fewest_victims(task, known, clock.within(_EXPLAIN_SECONDS), 0)
    pods = task.evictions(best)
    cause = Found.TOO_MANY_VICTIMS(victims=pods, limit=task.cap)
    return replace(
        plan, causes=(cause,), remedies=(Remedy.RAISE_MAX_VICTIMS(limit=task.cap, to=pods),)
    )
