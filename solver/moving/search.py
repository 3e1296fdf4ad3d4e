"""The fewest moves. Those that would do as plain victims are a lower bound, which is mostly met."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from solver.causes import Found
from solver.check import check, cost
from solver.check_moves import move_faults
from solver.moving.joint import Moved, solve_jointly
from solver.plan import Cost, InvalidPlanError, Outcome, Plan, Victim
from solver.prepare.clock import Clock
from solver.problem import Ints, Mask, Moves, Problem

_Solve = Callable[[Problem, float], Plan]


def solve_moves(problem: Problem, moves: Moves, clock: Clock, solve: _Solve) -> Plan:
    """`solve` takes a problem without moves, and a time limit."""
    plain = replace(problem, moves=None)
    loose = solve(plain, clock.left() / 2)
    if not loose.victims:
        return loose
    best, bound = _with_destinations(problem, moves, loose), loose.bound
    if best is None and (able := _have_a_place(problem, moves)).any():
        # A pod that is not below the tree's priority is no victim.
        levels = np.where(able, problem.candidates.priority, problem.priority)
        fewer = replace(plain, candidates=replace(problem.candidates, priority=levels))
        if (second := solve(fewer, clock.left() / 3)).victims:
            best = _with_destinations(problem, moves, second)
    if not problem.rules and (best is None or cost(problem, best.units) > loose.cost):
        found, finished = solve_jointly(problem, moves, bound, best, clock)
        best = found or best
        if finished and best is None:
            return Plan(Outcome.UNSCHEDULABLE, (Found.NO_ARRANGEMENT(),), proven=True)
        bound = cost(problem, best.units) if finished and best else bound
    if best is None:
        return Plan(Outcome.TIMED_OUT, (Found.GAVE_UP(),))
    return _plan(problem, best, bound)


def _plan(problem: Problem, moved: Moved, bound: Cost) -> Plan:
    placements, units, destinations = moved
    if faults := check(problem, placements, units) or list(move_faults(problem, *moved)):
        raise InvalidPlanError("; ".join(faults[:3]))
    pending = sum(pods for group in problem.root.walk() for _, pods in group.pending)
    placed, price = sum(each.count for each in placements), cost(problem, units)
    said = Found.FITS_AFTER_MOVES(placed=placed, pending=pending, moves=len(destinations))
    victims = tuple(Victim(unit, ()) for unit in units)
    plan = Plan(Outcome.PREEMPTING, (said,), placements, victims, price == bound, price, bound)
    return replace(plan, destinations=destinations)


def _with_destinations(problem: Problem, moves: Moves, plan: Plan) -> Moved | None:
    """The largest pod first, each onto the node that it leaves the least room on."""
    pods, units = problem.candidates, tuple(victim.unit for victim in plan.victims)
    rows = np.flatnonzero(np.isin(pods.unit, units))
    now = problem.free.copy()
    for each in plan.placements:
        requests = problem.shapes[each.shape].requests
        now[each.node] -= each.count * (requests if requests.ndim == 1 else requests[each.node])
    later = np.zeros_like(now)
    np.add.at(later, pods.node[rows], pods.requests[rows])
    weights, destinations = _weights(problem), []
    for row in sorted(
        rows.tolist(), key=lambda r: (not moves.at_once[r], -pods.requests[r] @ weights)
    ):
        asks, eligible = pods.requests[row], moves.eligible[moves.where[row]]
        fitting = eligible & _fits(asks, now)
        if not fitting.any() and not moves.at_once[row]:
            fitting = eligible & _fits(asks, now + later)
        if not fitting.any():
            return None
        node = int(np.argmin(np.where(fitting, (now + later) @ weights, np.inf)))
        now[node] -= asks
        if moves.at_once[row]:
            later[node] = 0
        destinations.append((row, node))
    return Moved(plan.placements, units, tuple(destinations))


def _have_a_place(problem: Problem, moves: Moves) -> Mask:
    """The rows of the units whose every pod fits some node as it is."""
    pods = problem.candidates
    kinds, kind = np.unique(
        np.column_stack((moves.where, pods.requests)), axis=0, return_inverse=True
    )
    places = np.array([(moves.eligible[k[0]] & _fits(k[1:], problem.free)).any() for k in kinds])
    return ~np.isin(pods.unit, pods.unit[~places[kind.ravel()]])


def _fits(asks: Ints, room: Ints) -> Mask:
    fits: Mask = ((asks <= room) | (asks == 0)).all(axis=1)
    return fits


def _weights(problem: Problem) -> np.ndarray:
    """Of each resource in a size. Accelerators decide."""
    accelerator = np.array([each.accelerator for each in problem.resources])
    weights: np.ndarray = np.where(accelerator, 1000, 1) / np.maximum(
        problem.capacity.max(axis=0), 1
    )
    return weights
