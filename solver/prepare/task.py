"""A problem with what every step derives from it, and the part of it that is still in question."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeGuard

import numpy as np

from solver.prepare.arrays import NONE
from solver.prepare.balances import unit_balances, unit_ceilings
from solver.prepare.room import Solution, fitting
from solver.prepare.tree import analyse, divide
from solver.prepare.units import Units
from solver.problem import (
    Affinity,
    Group,
    Ints,
    Mask,
    Problem,
    Repulsion,
    Rule,
    Spread,
    Together,
    Topology,
)


def shapes_of(rule: Rule) -> tuple[int, ...]:
    """The shapes that a rule restricts."""
    return rule.shapes if isinstance(rule, Together) else (rule.shape,)


def topologies_of(rule: Rule) -> tuple[Topology, ...]:
    return rule.topologies if isinstance(rule, Affinity) else (rule.topology,)


def on_one_node(rule: Rule) -> TypeGuard[Repulsion]:
    """Whether the rule only keeps some pods off each other's node."""
    if not isinstance(rule, Repulsion):
        return False
    return bool(np.bincount(rule.topology.domain + 1)[1:].max(initial=0) <= 1)


class Task:
    """Whatever concerns victims is computed on first use, as most trees fit without any."""

    def __init__(self, problem: Problem) -> None:
        # Most steps leave the cap on victims aside, and `search` comes back to it.
        self.cap = problem.max_victims
        self.problem = problem if self.cap is None else replace(problem, max_victims=None)
        self.size = len(problem.nodes)
        self.root = analyse(problem.root, {})
        self.demand = self.root.demand()
        self.rules = [r for r in problem.rules if any(s in self.demand for s in shapes_of(r))]
        self.balances = list(unit_balances(problem))
        self.ceilings = list(unit_ceilings(problem, self.demand))
        self.balanced = bool(self.balances or self.ceilings)
        # (N,) for each shape: the most pods that a node may take, whatever its room.
        self.limits = {shape: self._limit(shape, pods) for shape, pods in self.demand.items()}

    def changed(self, root: Group | None = None, rules: tuple[Rule, ...] | None = None) -> "Task":
        """The same cluster for another tree, or under other rules."""
        problem = self.problem
        rules = problem.rules if rules is None else rules
        task = Task(replace(problem, root=root or problem.root, rules=rules, max_victims=self.cap))
        vars(task).update({k: v for k, v in vars(self).items() if k in ("units", "emptied")})
        return task

    def evictions(self, solution: Solution) -> int:
        return int(self.units.size[solution.units].sum()) if len(solution.units) else 0

    def keeps_cap(self, solution: Solution) -> bool:
        return self.cap is None or self.evictions(solution) <= self.cap

    def _limit(self, shape: int, pods: int) -> Ints:
        limit: Ints = self.problem.shapes[shape].eligible * np.int64(pods)
        for rule in self.rules:
            if shape not in shapes_of(rule):
                continue
            if isinstance(rule, Repulsion):
                domain = rule.topology.domain
                if shape in rule.others.shapes:
                    limit[(domain >= 0) & (limit > 1)] = 1
                limit[(domain >= 0) & np.isin(domain, domain[rule.others.fixed > 0])] = 0
            else:
                for topology in topologies_of(rule):
                    limit[topology.domain < 0] = 0
            if isinstance(rule, Spread) and shape in rule.others.shapes:
                limit[rule.counted] = np.minimum(limit[rule.counted], self._fullest(rule))
        return limit

    def _fullest(self, rule: Spread) -> int:
        """The most pods that a domain may end with: the emptiest has no more than the average."""
        domains = np.unique(rule.topology.domain[rule.counted & (rule.topology.domain >= 0)])
        others = rule.others
        pods = sum(self.demand[shape] for shape in set(others.shapes))
        pods += int(others.fixed.sum()) + len(others.candidates)
        return pods // max(1, len(domains)) + rule.max_skew

    def headroom(self, room: Ints) -> dict[int, Ints]:
        """(N,) for each shape: how many of its pods fit on a node, were they alone."""
        shapes = self.problem.shapes
        return {
            shape: np.minimum(fitting(shapes[shape].requests, room, self.demand[shape]), limit)
            for shape, limit in self.limits.items()
        }

    @cached_property
    def units(self) -> Units:
        return Units(self.problem)

    def room_after(self, units: Ints) -> Ints:
        """(N, R): the room once these units are evicted."""
        if not len(units):
            return self.problem.free
        return self.problem.free + self.units.freed(self.units.mask(units))

    @cached_property
    def emptied(self) -> Ints:
        """(N, R): the room left once all that may be evicted is."""
        return self.room_after(np.flatnonzero(self.units.evictable))

    def matched(self, rule: Rule) -> Ints:
        """The units with a pod that the rule matches."""
        rows = NONE if isinstance(rule, Together) else rule.others.candidates
        return self.problem.candidates.unit[rows]

    @cached_property
    def ruled(self) -> Mask:
        """The units that a rule, balance or ceiling names, so they do more than free room."""
        named = [each.units for each in self.balances] + [each.units for each in self.ceilings]
        return self.units.mask(np.concatenate([NONE, *map(self.matched, self.rules), *named]))

    @cached_property
    def useful(self) -> Counter[int]:
        """The most pods of each shape that a cheapest plan needs to place."""
        if any(isinstance(rule, Affinity | Spread) for rule in self.rules):
            return self.demand  # a pod beyond the minimum may be what lets another in
        return self.root.useful()

    @cached_property
    def bulk(self) -> dict[int, float]:
        """Each shape's largest request, as a share of the largest node."""
        largest = np.maximum(self.problem.capacity.max(axis=0, initial=0), 1)
        shapes = self.problem.shapes
        return {s: float((shapes[s].requests / largest).max(initial=0)) for s in self.demand}

    @cached_property
    def confined(self) -> set[int]:
        """The shapes that a topology holds to part of a region."""
        below = [part for child in self.root.trunk().children for part in child.walk()]
        return {shape for part in below if part.topology is not None for shape in part.demand()}

    @cached_property
    def region(self) -> Ints:
        """(N,): every plan keeps to nodes with one number. -1 marks nodes that none can use."""
        region: Ints = np.zeros(self.size, dtype=np.int64)
        part = self.root
        for rule in self.rules:
            for topology in topologies_of(rule) if self._gathers_all(rule) else ():
                region = divide(region, topology)
        while True:
            region = part.divide(region)
            if len(part.children) != 1:
                return region
            part = part.children[0]

    def _gathers_all(self, rule: Rule) -> bool:
        """Whether the rule keeps every placed pod in one domain."""
        if isinstance(rule, Together):
            return self.demand.keys() <= set(rule.shapes)
        if not isinstance(rule, Affinity) or rule.others.fixed.any() or len(rule.others.candidates):
            return False
        company = self.demand.keys() & set(rule.others.shapes)
        if self.demand.keys() != company | {rule.shape}:
            return False
        one_leader = sum(self.demand[shape] for shape in company) == 1
        return company == {rule.shape} or (one_leader and rule.shape in self.root.required())


@dataclass(frozen=True, eq=False)
class Scope:
    """The part of the cluster that a search still has to consider."""

    free: Ints  # (N, R), before any of `units` is evicted
    units: Mask  # those that may be
    limits: dict[int, Ints]  # (N,) for each shape: the most pods that a node may take
    most: Counter[int]  # the most pods of each shape that are placed

    @classmethod
    def of(cls, task: Task, units: Mask, extras: bool = False, free: Ints | None = None) -> "Scope":
        """Without `extras`, the scope may leave out pods beyond the minimum."""
        free = task.problem.free if free is None else free
        most = task.demand if extras else task.useful
        headroom = task.headroom(free + task.units.freed(units))
        usable = task.region >= 0
        limits = {
            shape: np.minimum(headroom[shape], most[shape]) * usable for shape in sorted(headroom)
        }
        return cls(free, units, limits, most)

    @property
    def nodes(self) -> Mask:
        return sum(self.limits.values(), np.zeros(len(self.free), dtype=np.int64)) > 0

    def on(self, nodes: Mask) -> "Scope":
        return replace(self, limits={shape: pods * nodes for shape, pods in self.limits.items()})

    def pieces(self, units: Units) -> Ints:
        """The pieces that may be evicted from nodes that may take a pod."""
        return np.flatnonzero(self.units[units.unit] & self.nodes[units.node])
