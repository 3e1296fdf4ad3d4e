"""Finds a first plan, or proves that there is none. The greedy goes first, CP-SAT after it.

None is that proof. Running out of time raises `OutOfTimeError` instead.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from solver.bounding.capacity import most_pods
from solver.bounding.covers import list_covers
from solver.exact.engine import run_sat
from solver.exact.model import Model
from solver.heuristic.greedy import preempt, reprieve
from solver.heuristic.packing import pack
from solver.optimize.prove import Proof
from solver.prepare.clock import Clock, OutOfTimeError
from solver.prepare.room import Solution
from solver.prepare.task import Scope, Task
from solver.problem import Candidates, Ints
from solver.racks.search import RackSearch

_FEW_REPLICAS = 16


def with_victims(task: Task, clock: Clock) -> Solution | None:
    """The better of the greedy's two ways of pricing units that span nodes."""
    units = task.units
    if not units.evictable.any():
        return None
    # Some time is kept back, for a cruder plan if this fails and for the proof if it does not.
    found = [preempt(task, clock.within(0.8 * clock.left()), shared=False)]
    if task.useful.total() > 1 and (units.spread[units.evictable] > 1).any():
        found.append(preempt(task, clock.within(0.3 * clock.left()), shared=True))
    return min(filter(None, found), key=lambda s: units.levels(s.units), default=None)


def first_plan(
    task: Task, clock: Clock, cheap: bool = True, racks: RackSearch | None = None
) -> Solution | None:
    """Keeps to all but `max_victims`. Unless it is to be `cheap`, any plan will do."""
    if solution := pack(task, clock):
        return solution
    if not most_pods(task, task.emptied):
        return None
    if racks is not None:
        if racks.replicas.count.sum() <= _FEW_REPLICAS:  # then the greedy has a plan much sooner
            racks.offer(preempt(task, clock.within(clock.left() / 2), shared=False))
        if solution := racks.start(clock):
            return solution
    if cheap and (solution := with_victims(task, clock)):
        return solution
    clock.insist()
    gone = harmless(task)
    if not (solution := pack(task, clock, gone) if len(gone) else None):
        model = model_after(task, gone, clock, extras=False)
        answer = run_sat(model.program.linear(), model.expression({}), clock)
        if not answer.finished and answer.values is None:
            raise OutOfTimeError
        if answer.values is None:
            return None
        found = model.solution(answer.values)
        solution = Solution(found.placements, np.union1d(found.units, gone))
    return reprieve(task, solution) if cheap else solution


def harmless(task: Task) -> Ints:
    """The units whose eviction can only help a tree to fit, as no rule matches them."""
    return np.flatnonzero(task.units.evictable & ~task.ruled)


def model_after(task: Task, gone: Ints, clock: Clock, extras: bool) -> Model:
    """The model once the harmless units are gone, which leaves only the others to decide."""
    scope = Scope.of(task, task.units.evictable & task.ruled, extras, task.room_after(gone))
    return Model(task, scope, list_covers(task, scope, clock), clock)


def fewest_victims(task: Task, known: Solution, clock: Clock, enough: int) -> tuple[Solution, int]:
    """Looks for the fewest victim pods, whatever their priority, until it has `enough` or fewer.

    Returns the best plan, and a number of victims below which there is none.
    """
    problem, pods = task.problem, task.problem.candidates
    priority = problem.priority - task.units.evictable[pods.unit]
    level = Candidates(pods.node, pods.requests, pods.unit, priority.astype(np.int64))
    flat = Task(replace(problem, candidates=level))
    proof = Proof(flat, known, clock)
    racks = RackSearch.of(flat)
    proof.offer(with_victims(flat, clock) if racks is None else racks.start(clock))
    if sum(proof.cost) > enough:
        proof.run(racks=racks)
    return proof.best, sum(proof.floor)


def within_cap(task: Task, known: Solution, clock: Clock) -> Solution | None:
    """A plan that keeps to `max_victims`, given one that may not."""
    if task.cap is None or task.keeps_cap(known):
        return known
    solution, floor = fewest_victims(task, known, clock, task.cap)
    if floor <= task.cap and not task.keeps_cap(solution):
        raise OutOfTimeError
    return solution if floor <= task.cap else None


def fits(task: Task, clock: Clock) -> bool:
    """Whether any plan at all is found in time."""
    with suppress(OutOfTimeError):
        solution = first_plan(task, clock, cheap=task.cap is not None)
        return bool(solution and within_cap(task, solution, clock))
    return False
