"""The count model: an integer for each shape and node, and a boolean for each unit."""

from collections import defaultdict

import numpy as np

from solver.layout import Counts, Layout
from solver.problem import Ints, Mask, Problem, Repulsion, Spread, Affinity
from solver.program import Program, Terms, total
from solver.room import Solution, fitting, requests_on
from solver.rules import Rules, labelled
from solver.tree import Part
from solver.units import Units


class Model:
    def __init__(self, problem: Problem, root: Part, units: Units, allowed: Mask) -> None:
        self.problem, self.units = problem, units
        program = self.program = Program()
        room = problem.free + units.freed(allowed)
        self.counts: Counts = {}
        self.evict: dict[int, int] = {}
        on_node: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for shape, pods in root.demand().items():
            most = fitting(problem.shapes[shape].requests, room, pods) * labelled(problem, shape)
            self.counts[shape] = {}
            for node in np.flatnonzero(most).tolist():
                variable = self.counts[shape][node] = program.variable(int(most[node]))
                on_node[node].append((shape, variable))
        for node, placed in on_node.items():
            self._fit(node, placed, allowed)
        for rule in problem.rules:
            if isinstance(rule, Repulsion | Spread | Affinity):
                for unit in problem.candidates.unit[rule.others.candidates].tolist():
                    if allowed[unit]:
                        self._evicted(unit)
        self.layout = Layout(program, root, self.counts, len(problem.nodes))
        Rules(program, problem, self.counts, self.evict)
        self.placed = total(v for nodes in self.counts.values() for v in nodes.values())
        program.at_least(self.placed, 1)
        self.levels: list[Terms] = [{} for _ in range(units.depth)]
        for unit, variable in self.evict.items():
            self.levels[units.level[unit]][variable] = int(units.size[unit])
        if problem.max_victims is not None:
            pods = {v: int(units.size[u]) for u, v in self.evict.items()}
            program.at_most(pods, problem.max_victims)
        budgets: dict[int, Terms] = defaultdict(dict)
        for u, b, hits in zip(
            units.hit_unit.tolist(), units.hit_budget.tolist(), units.hits.tolist()
        ):
            if u in self.evict:
                budgets[b][self.evict[u]] = hits
        for b, terms in budgets.items():
            excess = program.most(terms) - int(units.allowed[b])
            if excess > 0:
                slack = program.variable(excess)
                program.at_most(terms | {slack: -1}, int(units.allowed[b]))
                self.levels[0][slack] = 1

    def _evicted(self, unit: int) -> int:
        if unit not in self.evict:
            self.evict[unit] = self.program.variable()
        return self.evict[unit]

    def _fit(self, node: int, placed: list[tuple[int, int]], allowed: Mask) -> None:
        program, units = self.program, self.units
        pieces = [
            p for p in range(units.first[node], units.first[node + 1]) if allowed[units.unit[p]]
        ]
        for r, free in enumerate(self.problem.free[node].tolist()):
            terms = {v: int(requests_on(self.problem.shapes[s], node)[r]) for s, v in placed}
            terms = {v: amount for v, amount in terms.items() if amount > 0}
            if not terms or program.most(terms) <= free:
                continue
            if free < 0:
                used = program.any_of(list(terms))
                terms[used] = terms.get(used, 0) - free
            for p in pieces:
                if units.frees[p, r]:
                    terms[self._evicted(int(units.unit[p]))] = -int(units.frees[p, r])
            program.at_most(terms, max(free, 0))

    def solution(self, values: Ints) -> Solution:
        units = [unit for unit, variable in self.evict.items() if values[variable]]
        return Solution(self.layout.placements(values), np.array(sorted(units), dtype=np.int64))
