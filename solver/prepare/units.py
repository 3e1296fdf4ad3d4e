"""The candidates regrouped by unit and by node, and the cost of evicting some of them.

A cost is a tuple with one number for each level of the objective: budget violations, then victim
pods, or their lost work, at each priority from the highest down.
"""

from functools import cached_property
from typing import TypeAlias

import numpy as np

from solver.plan import Cost
from solver.prepare.arrays import NONE, Floats, float_sums, ranges, starts, sum_by
from solver.problem import Ints, Mask, Problem

Levels: TypeAlias = tuple[int, ...]


class Units:
    """A *piece* is the part of a unit that runs on one node. Pieces are sorted by node."""

    def __init__(self, problem: Problem) -> None:
        pods = self.pods = problem.candidates
        self._resources = problem.resources
        self.size: Ints = np.bincount(pods.unit)
        self.count = len(self.size)
        # What each unit adds to its level of the cost.
        self.amount = self.size if pods.work is None else sum_by(pods.unit, pods.work, self.count)
        priority = np.zeros(self.count, dtype=np.int64)
        priority[pods.unit] = pods.priority
        self.priorities: Ints = np.unique(priority)[::-1]
        self.level: Ints = 1 + np.searchsorted(-self.priorities, -priority)
        self.depth = 1 + len(self.priorities)
        # For the greedy, which weighs the levels instead of ordering them.
        steep = 1000.0 * max(1, int(np.max(1 if pods.work is None else pods.work, initial=1)))
        self.weights = min(steep, 1e30 ** (1 / self.depth)) ** np.arange(self.depth)[::-1]
        self.evictable: Mask = priority < problem.priority
        if pods.borrowed is not None:
            self.evictable[pods.unit[pods.borrowed]] = True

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
        self._first_hit = starts(self.hit_unit, self.count)
        self.budgeted = self.mask(self.hit_unit)

    def mask(self, units: Ints = NONE) -> Mask:
        chosen = np.zeros(self.count, dtype=np.bool_)
        chosen[units] = True
        return chosen

    def freed(self, chosen: Mask) -> Ints:
        """(N, R): the room that evicting the chosen units gives back."""
        pieces = np.flatnonzero(chosen[self.unit])
        return sum_by(self.node[pieces], self.frees[pieces], len(self.first) - 1)

    def spending(self, units: Ints) -> Ints:
        """How many pods of each budget these units hold."""
        first = self._first_hit[units]
        rows = ranges(first, self._first_hit[units + 1] - first)[1]
        return sum_by(self.hit_budget[rows], self.hits[rows], len(self.allowed))

    def pieces(self, units: Ints) -> Ints:
        order, first = self._by_unit
        return order[ranges(first[units], self.spread[units])[1]]

    def levels(self, units: Ints) -> Levels:
        levels = sum_by(self.level[units], self.amount[units], self.depth)
        levels[0] = np.maximum(self.spending(units) - self.allowed, 0).sum()
        return tuple(levels.tolist())

    def cost(self, levels: Levels) -> Cost:
        pairs = zip(self.priorities.tolist(), levels[1:], strict=True)
        found = tuple((priority, amount) for priority, amount in pairs if amount)
        return Cost(levels[0], found) if self.pods.work is None else Cost(levels[0], work=found)

    def violations_after(self, spent: Ints) -> Ints:
        """The further violations that each unit would cause."""
        left = np.maximum(self.allowed - spent, 0)[self.hit_budget]
        return sum_by(self.hit_unit, np.maximum(self.hits - left, 0), self.count)

    def contested(self, chosen: Mask) -> Mask:
        """The units under a budget that the chosen ones together would overspend."""
        overspent = self.spending(np.flatnonzero(chosen)) > self.allowed
        return self.mask(self.hit_unit[overspent[self.hit_budget]])

    def affordable(self, limit: Levels, equal: bool) -> Mask:
        """The evictable units that alone cost less than `limit` or, with `equal`, no more."""
        top = next((level for level in range(1, self.depth) if limit[level]), self.depth)
        room = np.array(limit)[self.level] - (not equal and not any(limit[top + 1 :]))
        within = (self.level > top) | ((self.level == top) & (self.amount <= room))
        violations = self.violations
        cheaper: Mask = (violations < limit[0]) | ((violations == limit[0]) & within)
        return self.evictable & cheaper

    @cached_property
    def violations(self) -> Ints:
        """The violations that each unit causes when it goes alone."""
        return self.violations_after(np.zeros_like(self.allowed))

    @cached_property
    def spread(self) -> Ints:
        """On how many nodes each unit runs."""
        return np.bincount(self.unit, minlength=self.count)

    @cached_property
    def accelerators(self) -> Floats:
        columns = [r for r, resource in enumerate(self._resources) if resource.accelerator]
        amounts = self.frees[:, columns].sum(axis=1, dtype=np.float64)
        return float_sums(self.unit, amounts, self.count)

    @cached_property
    def age(self) -> Floats:
        """From 0 to 1 for each pod, summed over the unit."""
        started = self.pods.started
        if started is None or not len(started):
            return np.zeros(self.count)
        age = (started.max() - started) / max(1, started.max() - started.min())
        return float_sums(self.pods.unit, age, self.count)

    @cached_property
    def reluctance(self) -> Floats:
        """From 0 to 1: the preferences among equal victims, as far as a unit alone decides them."""
        each = self.accelerators / np.maximum(self.size, 1)
        score = each / max(1, each.max(initial=0)) + self.age / np.maximum(self.size, 1) / 64
        gang, surplus = self.pods.gang, self.pods.surplus
        if gang is not None and surplus is not None:
            score += 2 * self.mask(self.pods.unit[np.append(surplus, 1)[gang] <= 0])
        return score / 4

    @cached_property
    def price(self) -> Floats:
        """The cost as one number, near enough for the greedy. Reluctance breaks its ties."""
        return self.amount * self.weights[self.level] * (1 + 1e-9 * self.reluctance)

    @cached_property
    def _by_unit(self) -> tuple[Ints, Ints]:
        return np.argsort(self.unit), starts(self.unit, self.count)
