"""Finds a first plan, or proves that there is none. The greedy goes first, CP-SAT after it."""

from dataclasses import dataclass, replace

import numpy as np

from solver.bounding.capacity import most_pods
from solver.bounding.covers import list_covers
from solver.exact.engine import run_sat
from solver.exact.model import build_model
from solver.heuristic.greedy import is_valid, preempt, reprieve
from solver.heuristic.packing import pack
from solver.optimize.prove import Proof
from solver.prepare.arrays import NONE
from solver.prepare.clock import Clock
from solver.prepare.room import Solution
from solver.prepare.scope import Scope
from solver.prepare.task import Task


@dataclass(frozen=True)
class Start:
    """With no solution, `impossible` tells a proof from running out of time."""

    solution: Solution | None
    impossible: bool = False


def without_victims(task: Task, clock: Clock) -> Solution | None:
    solution = Solution(pack(task, task.problem.free, clock))
    return solution if solution.placements and is_valid(task, solution) else None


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


def first_plan(task: Task, clock: Clock, cheap: bool = True) -> Start:
    """Keeps to all but `max_victims`. Unless it is to be `cheap`, any plan will do."""
    if solution := without_victims(task, clock):
        return Start(solution)
    if not most_pods(task, task.emptied):
        return Start(None, impossible=True)
    if cheap and (solution := with_victims(task, clock)):
        return Start(solution)
    if clock.expired():
        return Start(None)
    # Evicting a unit that no rule matches can only help, so all of those are taken as gone.
    units = task.units
    gone = units.evictable & ~task.ruled
    room = task.problem.free + units.freed(gone)
    solution = Solution(pack(task, room, clock, gone) if gone.any() else (), np.flatnonzero(gone))
    if not (solution.placements and is_valid(task, solution)):
        scope = Scope.of(task, units.evictable & ~gone, free=room)
        if (model := build_model(task, scope, list_covers(task, scope, clock), clock)) is None:
            return Start(None)
        answer = run_sat(model.program.linear(), model.expression({}), clock)
        if answer.values is None:
            return Start(None, impossible=answer.finished)
        found = model.solution(answer.values)
        solution = Solution(found.placements, np.union1d(found.units, solution.units))
    return Start(reprieve(task, solution) if cheap else solution)


def fewest_victims(task: Task, known: Solution, clock: Clock, enough: int) -> tuple[Solution, int]:
    """Looks for the fewest victim pods, whatever their priority, until it has `enough` or fewer.

    Returns the best plan, and a number of victims below which there is none.
    """
    problem, pods = task.problem, task.problem.candidates
    priority = problem.priority - task.units.evictable[pods.unit]
    level = replace(pods, priority=priority.astype(np.int64), budget_pod=NONE, budget=NONE)
    flat = Task(replace(problem, candidates=level))
    proof = Proof(flat, known, clock)
    proof.offer(with_victims(flat, clock))
    if sum(proof.cost) > enough:
        proof.run()
    return proof.best, sum(proof.floor)


def within_cap(task: Task, known: Solution, clock: Clock) -> Start:
    """A plan that keeps to `max_victims`, given one that may not."""
    if task.cap is None or task.keeps_cap(known):
        return Start(known)
    solution, floor = fewest_victims(task, known, clock, task.cap)
    return Start(solution) if task.keeps_cap(solution) else Start(None, floor > task.cap)


def fits(task: Task, clock: Clock) -> Solution | None:
    """Any plan at all, if one is found in time."""
    solution = first_plan(task, clock, cheap=task.cap is not None).solution
    return solution and within_cap(task, solution, clock).solution
