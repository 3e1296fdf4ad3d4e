"""Balances and ceilings are first left aside, as the best plan without them often keeps them."""

from collections import Counter

import numpy as np

from solver.bounding.capacity import most_pods
from solver.causes import Cause, Found
from solver.check_balances import broken_terms
from solver.plan import Cost, Outcome, Plan
from solver.prepare.arrays import sum_by
from solver.prepare.balances import UnitBalance
from solver.prepare.task import Task
from solver.prepare.units import Levels
from solver.problem import Balance, Ceiling, Problem

_ERROR = 1e-9  # relative


def out_of_reach(task: Task) -> Cause | None:
    """The ceiling that the fewest pods would pass even if all victims went, if there is one."""
    required = task.root.required()
    others = max(0, max(1, task.root.fewest) - required.total())
    for each in task.ceilings:
        least = min(int(each.ceiling.asks[shape]) for shape in task.demand)
        if max(0, each.allowance(task.units.evictable)) < each.asked(required) + others * least:
            return _cause(each.ceiling)
    return None


def _cause(term: Ceiling | Balance) -> Cause:
    return term.cause or Found.BREAKS(term=term.label)


def too_few_may_go(task: Task) -> bool:
    return _short_in_all(task) or _short_by_node(task)


def _short_in_all(task: Task) -> bool:
    """Whether the cluster lacks a resource even if each balance gave its best rate throughout."""
    units, problem, required = task.units, task.problem, task.root.required()
    frees = sum_by(units.unit, units.frees, units.count) * units.evictable[:, None].astype(float)
    room = np.maximum(problem.free, 0).sum(axis=0, dtype=float)
    for each in task.balances:
        own, most = frees[each.units], np.zeros_like(room)
        frees[each.units] = 0  # a unit under two balances counts for the first
        for amounts, surplus in zip(each.amounts.T, each.balance.surplus.tolist(), strict=True):
            if surplus > 0 and amounts.any():
                lost = surplus + (float(amounts.max()) - 1) * each.balance.last_may_cross
                most += lost * (own[amounts > 0] / amounts[amounts > 0, None]).max(axis=0)
        room += np.minimum(most, own.sum(axis=0))
    least = {s: np.atleast_2d(problem.shapes[s].requests).min(axis=0) * 1.0 for s in task.demand}
    needed = max(0, task.root.fewest - required.total()) * np.min(list(least.values()), axis=0)
    needed += sum(least[shape] * pods for shape, pods in required.items())
    return bool((needed > (room + frees.sum(axis=0)) * (1 + _ERROR)).any())


def _short_by_node(task: Task) -> bool:
    """Whether the tree lacks room even if each node got a balance's largest victims to itself."""
    units, room, seen = task.units, task.emptied.copy(), task.units.mask()
    for each in task.balances:
        own = each.units[(units.evictable & ~seen)[each.units]]
        seen[own], pieces, most = True, units.pieces(own), _most_victims(each)
        for column in range(room.shape[1]) if most < len(own) else ():
            order = pieces[np.lexsort((-units.frees[pieces, column], units.node[pieces]))]
            nodes = units.node[order]
            beyond = order[np.arange(len(order)) - np.searchsorted(nodes, nodes) >= most]
            room[:, column] -= sum_by(units.node[beyond], units.frees[beyond, column], task.size)
    return not most_pods(task, room)


def _most_victims(each: UnitBalance) -> int:
    """Each victim counts under some resource, and the smallest are the most."""
    most = 0
    for amounts, surplus in zip(each.amounts.T, each.balance.surplus.tolist(), strict=True):
        sums = np.cumsum(np.sort(amounts[amounts > 0]))
        if each.balance.last_may_cross:
            sums = np.append(1, sums[:-1] + 1)
        most += int(np.searchsorted(sums, surplus, side="right"))
    return most


def objection(problem: Problem, relaxed: Plan) -> Cause | None:
    """Why the answer without balances and ceilings is not the answer with them, if it is not."""
    if relaxed.outcome is Outcome.UNSCHEDULABLE:
        return None
    if relaxed.outcome is Outcome.TIMED_OUT:
        return Found.BREAKS(term="a team's limit or guarantee, if it fits at all")
    placed: Counter[int] = Counter()
    for placement in relaxed.placements:
        placed[placement.shape] += placement.count
    evicted = np.isin(problem.candidates.unit, [victim.unit for victim in relaxed.victims])
    return next(map(_cause, broken_terms(problem, placed, evicted)), None)


def floor_of(task: Task, relaxed: Plan | None) -> Levels:
    """No plan costs less than the bound without balances and ceilings."""
    bound = Cost() if relaxed is None else relaxed.bound
    least = dict(bound.victims or bound.work)
    return (bound.violations, *(least.get(each, 0) for each in task.units.priorities.tolist()))
