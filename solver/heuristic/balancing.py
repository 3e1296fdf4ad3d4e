"""What the greedy does about balances and ceilings. Its prices know nothing of them."""

import numpy as np

from solver.prepare.room import Solution
from solver.prepare.task import Task
from solver.problem import Mask


def under_ceilings(task: Task, solution: Solution, allowed: Mask) -> Solution:
    """Adds the cheapest victims that bring the plan under each ceiling, if there are enough."""
    evicted, pods = task.units.mask(solution.units), solution.by_shape()
    for each in task.ceilings:
        if excess := each.excess(pods, evicted):
            left = np.flatnonzero((allowed & ~evicted)[each.units])
            frees = np.minimum(each.frees[left], excess)
            order = np.argsort(task.units.price[each.units[left]] / frees, kind="stable")
            enough = np.searchsorted(np.cumsum(frees[order], dtype=np.float64), excess) + 1
            evicted[each.units[left[order[:enough]]]] = True
    return Solution(solution.placements, np.flatnonzero(evicted))


def beyond_balances(task: Task, solution: Solution) -> Mask:
    """The units to do without: of a team that loses too much, those that its best victims bar."""
    evicted, barred = task.units.mask(solution.units), task.units.mask()
    for each in task.balances:
        chosen = np.flatnonzero(evicted[each.units])
        if each.kept(each.amounts[chosen]):
            continue
        worth = (each.amounts[chosen] / np.maximum(each.balance.surplus, 1)).sum(axis=1)
        rate = task.units.price[each.units[chosen]] / np.maximum(worth, 1e-30)
        kept: list[int] = []
        for index in chosen[np.argsort(rate, kind="stable")].tolist():
            if each.kept(each.amounts[[*kept, index]]):
                kept.append(index)
        sizes, size = np.unique(each.amounts, axis=0, return_inverse=True)
        fits = np.array([each.kept(np.vstack((each.amounts[kept], more))) for more in sizes])
        too_much = ~fits[size.ravel()]
        too_much[kept] = False
        barred[each.units[too_much]] = True
    return barred
