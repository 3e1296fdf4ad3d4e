"""The integer program for a scope: pods counted by shape and zone, and a boolean for each unit.

A *zone* is a set of nodes that neither the tree nor any rule tells apart. Its room comes from its
nodes in one of two ways. A listed node chooses one of its covers, which leaves private victims out
of the program and makes the relaxation tight; nodes with the same covers share their variables.
Any other node counts its pods and has a row for each resource.
"""

from collections import Counter, defaultdict

import numpy as np

from solver.arrays import NONE, ranges, row_ranks, starts, sum_by
from solver.clock import Clock
from solver.covers import Covers, list_covers
from solver.layout import Counts, Layout, cells_of
from solver.plan import Placement
from solver.problem import Ints, Mask, Spread, Together
from solver.program import Program, Terms, total
from solver.room import Solution, requests_on
from solver.rules import Rules
from solver.scope import Scope
from solver.task import Task, topologies_of


def build_model(task: Task, scope: Scope, clock: Clock) -> "Model":
    return Model(task, scope, list_covers(task, scope, clock))


class Model:
    """Without `covers` every node has rows, which also lets the model keep to `max_victims`."""

    def __init__(self, task: Task, scope: Scope, covers: Covers | None) -> None:
        self._task, self._scope, self.program = task, scope, Program()
        self._zone = _zones(task)
        self.evict: dict[int, int] = {}  # unit -> variable
        self.on_node: Counts = {shape: {} for shape in scope.limits}
        plain = scope.nodes if covers is None else scope.nodes & covers.unlisted
        for node in np.flatnonzero(plain).tolist():
            self._fit(node)
        self._covers, self._chosen = None, NONE
        if covers is not None:
            self._merge(covers.only(scope.nodes[covers.node]))
        self.counts: Counts = {shape: self._count(shape) for shape in scope.limits}
        self._layout = Layout(self.program, task.root, self.counts, task.size)
        self._choose_covers()
        for rule in task.rules:
            if not isinstance(rule, Together):
                matched = task.problem.candidates.unit[rule.others.candidates]
                self._evicted(matched[scope.units[matched]])
        Rules(self.program, task, self.counts, self.evict)
        self.placed = total(v for zones in self.counts.values() for v in zones.values())
        self.program.at_least(self.placed, 1)
        self._excess = self._budgets()
        if covers is None and task.cap is not None:
            pods = {variable: int(task.units.size[u]) for u, variable in self.evict.items()}
            self.program.at_most(pods, task.cap)

    def _evicted(self, units: Ints) -> list[int]:
        for unit in units.tolist():
            if unit not in self.evict:
                self.evict[unit] = self.program.variable()
        return [self.evict[unit] for unit in units.tolist()]

    def _fit(self, node: int) -> None:
        """A node's pods take no more of a resource than is free or freed."""
        program, units, scope = self.program, self._task.units, self._scope
        requests = {}
        for shape, limit in scope.limits.items():
            if limit[node]:
                variable = self.on_node[shape][node] = program.variable(int(limit[node]))
                requests[variable] = requests_on(self._task.problem.shapes[shape], node).tolist()
        pieces = np.arange(units.first[node], units.first[node + 1])
        pieces = pieces[scope.units[units.unit[pieces]]]
        for column, free in enumerate(scope.free[node].tolist()):
            terms = {v: amounts[column] for v, amounts in requests.items() if amounts[column]}
            lack = program.most(terms) - free
            if not terms or lack <= 0:
                continue
            if free < 0:  # the debt is due only if a pod asks for this resource
                used = program.any_of(list(terms))
                terms[used] = terms.get(used, 0) - free
            helpful = pieces[units.frees[pieces, column] > 0]
            frees = np.minimum(units.frees[helpful, column], lack)
            terms.update(zip(self._evicted(units.unit[helpful]), (-frees).tolist(), strict=True))
            program.at_most(terms, max(free, 0))

    def _merge(self, covers: Covers) -> None:
        """Keeps the covers of one node from each class of nodes that have the same."""
        self._all_covers, self._first = covers, starts(covers.node, self._task.size)
        cover, unit = covers.shared_victims()
        # Two nodes agree on their shared victims if they agree on the bits and on what they mean.
        bits = covers.victims & ((1 << covers.shared[covers.node]) - 1)
        rows = np.stack((row_ranks(np.hstack((covers.load, covers.cost))), bits), axis=1)
        text, first = rows.tobytes(), (self._first * rows.strides[0]).tolist()
        victims, begin = unit.tobytes(), (starts(covers.node[cover], self._task.size) * 8).tolist()
        classes: dict[tuple[int, bytes, bytes], list[int]] = defaultdict(list)
        nodes = np.flatnonzero(np.diff(self._first))
        for n, zone in zip(nodes.tolist(), self._zone[nodes].tolist(), strict=True):
            classes[zone, text[first[n] : first[n + 1]], victims[begin[n] : begin[n + 1]]].append(n)
        self._members = {members[0]: members for members in classes.values()}
        self._size = np.zeros(self._task.size, dtype=np.int64)
        self._size[list(self._members)] = [len(members) for members in self._members.values()]
        self._covers = covers.only(self._size[covers.node] > 0)
        self._chosen = self.program.variables(self._size[self._covers.node])

    def _count(self, shape: int) -> dict[int, int]:
        """A zone takes no more pods than its nodes make room for."""
        program, size, plain = self.program, self._task.size, self.on_node[shape]
        nodes = np.array(list(plain), dtype=np.int64)
        most = sum_by(self._zone[nodes], self._scope.limits[shape][nodes], size)
        terms = [(nodes, np.array(list(plain.values()), dtype=np.int64), np.ones_like(nodes))]
        if (covers := self._covers) is not None:
            load = covers.load[:, covers.shapes.index(shape)]
            largest = np.zeros(size, dtype=np.int64)
            np.maximum.at(largest, covers.node, load)
            most += sum_by(self._zone, largest * self._size, size)
            terms.append((covers.node[load > 0], self._chosen[load > 0], load[load > 0]))
        zones, row = np.flatnonzero(most), np.cumsum(most > 0) - 1
        counts = program.variables(np.minimum(most[zones], self._task.demand[shape]))
        program.all_at_most(
            np.zeros_like(zones),
            (np.arange(len(zones)), counts, 1),
            *((row[self._zone[n]], variables, -pods) for n, variables, pods in terms),
        )
        return dict(zip(zones.tolist(), counts.tolist(), strict=True))

    def _choose_covers(self) -> None:
        """A node chooses one cover at most, and its shared victims are then evicted."""
        if (covers := self._covers) is None:
            return
        program, size, chosen = self.program, self._size, self._chosen
        confined = [i for i, shape in enumerate(covers.shapes) if shape in self._task.confined]
        if len(confined) < len(covers.shapes) or len(confined) > 1:
            nodes, row = np.unique(covers.node, return_inverse=True)
            program.all_at_most(size[nodes], (row, chosen, 1))
        # Without these rows, the relaxation takes the cheapest slots of many domains at once.
        for index in confined:
            takes = covers.load[:, index] > 0
            nodes, row = np.unique(covers.node[takes], return_inverse=True)
            opened = np.array(self._layout.opened(covers.shapes[index], nodes), dtype=np.int64)
            opening = np.arange(len(nodes)), opened, -size[nodes]
            program.all_at_most(np.zeros_like(nodes), (row, chosen[takes], 1), opening)
        cover, unit = covers.shared_victims()
        pairs, row = np.unique(unit * len(size) + covers.node[cover], return_inverse=True)
        evicted = np.array(self._evicted(pairs // len(size)), dtype=np.int64)
        evicting = np.arange(len(pairs)), evicted, -size[pairs % len(size)]
        program.all_at_most(np.zeros_like(pairs), (row, chosen[cover], 1), evicting)

    def _budgets(self) -> list[int]:
        """For each budget that may be overspent, a variable for the violations."""
        units, program = self._task.units, self.program
        rows = np.flatnonzero(
            units.mask(np.array(list(self.evict), dtype=np.int64))[units.hit_unit]
        )
        budgets: dict[int, Terms] = defaultdict(dict)
        columns = units.hit_unit[rows], units.hit_budget[rows], units.hits[rows]
        for unit, budget, hits in np.stack(columns, axis=1).tolist():
            budgets[budget][self.evict[unit]] = hits
        excess = []
        for budget, terms in budgets.items():
            allowed = int(units.allowed[budget])
            if program.most(terms) > allowed:
                excess.append(program.variable(program.most(terms) - allowed))
                program.at_most(terms | {excess[-1]: -1}, allowed)
        return excess

    def expression(self, terms: Terms) -> Ints:
        coefficients = np.zeros(len(self.program.upper), dtype=np.int64)
        coefficients[list(terms)] = list(terms.values())
        return coefficients

    def levels(self) -> list[Ints]:
        return [self.level(level) for level in range(self._task.units.depth)]

    def level(self, level: int) -> Ints:
        """The coefficients of one level of the objective."""
        if level == 0:
            return self.expression(total(self._excess))
        units = self._task.units
        evictable = np.array(list(self.evict), dtype=np.int64)
        coefficients = self.expression({})
        pods = units.size[evictable] * (units.level[evictable] == level)
        coefficients[list(self.evict.values())] = pods
        if self._covers is not None:
            coefficients[self._chosen] = self._covers.cost[:, level]
        return coefficients

    def solution(self, values: Ints) -> Solution:
        victims = [unit for unit, variable in self.evict.items() if values[variable]]
        spots: dict[tuple[int, int], list[int]] = defaultdict(list)  # shape, zone -> nodes
        for shape, variables in self.on_node.items():
            for node, variable in variables.items():
                spots[shape, int(self._zone[node])] += [node] * int(values[variable])
        if self._covers is not None:
            taken = self._all_covers.only(self._taken(self._covers, values[self._chosen]))
            victims += taken.all_victims()[1].tolist()
            for node, load in zip(taken.node.tolist(), taken.load.tolist(), strict=True):
                for shape, pods in zip(taken.shapes, load, strict=True):
                    spots[shape, int(self._zone[node])] += [node] * pods
        placed = Counter(
            (group, shape, spots[shape, zone].pop())
            for group, shape, zone in self._layout.pods(values)
        )
        placements = tuple(Placement(*key, count) for key, count in placed.items())
        return Solution(placements, np.unique(np.array(victims, dtype=np.int64)))

    def _taken(self, covers: Covers, times: Ints) -> Ints:
        """Hands the covers that each class chose to its nodes."""
        offset = np.arange(len(times)) - starts(covers.node, self._task.size)[covers.node]
        rows, served = [], Counter[int]()
        for cover in ranges(np.zeros_like(times), times)[0].tolist():
            leader = int(covers.node[cover])
            rows.append(self._first[self._members[leader][served[leader]]] + offset[cover])
            served[leader] += 1
        return np.array(rows, dtype=np.int64)


def _zones(task: Task) -> Ints:
    """(N,): a zone goes by the number of its first node."""
    topologies = [part.topology for part in task.root.walk() if part.topology is not None]
    zone = cells_of(topologies + [t for r in task.rules for t in topologies_of(r)], task.size)
    counted: list[Mask] = [rule.counted for rule in task.rules if isinstance(rule, Spread)]
    ranks = row_ranks(np.stack([zone, *counted], axis=1))
    _, first, zone = np.unique(ranks, return_index=True, return_inverse=True)
    return first[zone]
