"""The candidates regrouped by unit and by node, and the cost of evicting some of them.

A cost is a tuple with one number for each level of the objective: budget violations, then victim
pods at each priority from the highest down.
"""

from functools import cached_property
from typing import TypeAlias

import numpy as np

from solver.arrays import NONE, starts, sum_by
from solver.plan import Cost
from solver.problem import Ints, Mask, Problem

Levels: TypeAlias = tuple[int, ...]


class Units:
    """A *piece* is the part of a unit that runs on one node. Pieces are sorted by node."""

    def __init__(self, problem: Problem) -> None:
        pods = self.pods = problem.candidates
        self.size: Ints = np.bincount(pods.unit)
        self.count = len(self.size)
        priority = np.zeros(self.count, dtype=np.int64)
        priority[pods.unit] = pods.priority
        self.priorities: Ints = np.unique(priority)[::-1]
        self.level: Ints = 1 + np.searchsorted(-self.priorities, -priority)
        self.depth = 1 + len(self.priorities)
        self.evictable: Mask = priority < problem.priority
        if problem.max_victims is not None:
            self.evictable &= self.size <= problem.max_victims

        keys, piece = np.unique(pods.node * self.count + pods.unit, return_inverse=True)
        self.node: Ints = keys // max(1, self.count)
        self.unit: Ints = keys % max(1, self.count)
        requests = pods.requests.reshape(len(pods), len(problem.resources))
        self.frees: Ints = sum_by(piece, requests, len(keys))
        self.first: Ints = starts(self.node, len(problem.nodes))

        # A budget that allows all of its pods to go can be forgotten.
        self.allowed: Ints = np.maximum(pods.allowed, 0)
        binding = np.bincount(pods.budget, minlength=len(self.allowed)) > self.allowed
        kept = binding[pods.budget]
        width = max(1, len(self.allowed))
        pairs, hits = np.unique(
            pods.unit[pods.budget_pod[kept]] * width + pods.budget[kept], return_counts=True
        )
        # Evicting `hit_unit[i]` takes `hits[i]` pods from `hit_budget[i]`. Sorted by unit.
        self.hit_unit: Ints = pairs // width
        self.hit_budget: Ints = pairs % width
        self.hits: Ints = hits

    def mask(self, units: Ints = NONE) -> Mask:
        chosen = np.zeros(self.count, dtype=np.bool_)
        chosen[units] = True
        return chosen

    def freed(self, chosen: Mask) -> Ints:
        """(N, R): the room that evicting the chosen units gives back."""
        pieces = np.flatnonzero(chosen[self.unit])
        return sum_by(self.node[pieces], self.frees[pieces], len(self.first) - 1)

    def spent(self, chosen: Mask) -> Ints:
        """How many pods of each budget the chosen units hold."""
        rows = chosen[self.hit_unit]
        return sum_by(self.hit_budget[rows], self.hits[rows], len(self.allowed))

    def levels(self, units: Ints) -> Levels:
        levels = sum_by(self.level[units], self.size[units], self.depth)
        levels[0] = np.maximum(self.spent(self.mask(units)) - self.allowed, 0).sum()
        return tuple(levels.tolist())

    def cost(self, levels: Levels) -> Cost:
        pairs = zip(self.priorities.tolist(), levels[1:], strict=True)
        return Cost(levels[0], tuple((priority, pods) for priority, pods in pairs if pods))

    @cached_property
    def violations(self) -> Ints:
        """The violations that each unit causes when it goes alone."""
        excess = np.maximum(self.hits - self.allowed[self.hit_budget], 0)
        return sum_by(self.hit_unit, excess, self.count)
