"""The integer program for a scope: pods counted by shape and zone, and a boolean for each unit.

A *zone* is a set of nodes that neither the tree nor any rule tells apart. Its room comes from its
nodes in one of two ways. A listed node chooses one of its covers, which leaves private victims out
of the program and makes the relaxation tight; nodes with the same covers share their variables.
Any other node counts its pods and has a row for each resource.
"""

from collections import Counter, defaultdict

import numpy as np

from solver.bounding.covers import Covers
from solver.exact.balances import add_balance, add_ceiling
from solver.exact.groups import Counts, GroupRows
from solver.exact.program import LinearBuilder, Terms, total
from solver.exact.rules import Rules
from solver.plan import Placement
from solver.prepare.arrays import NONE, first_alike, ranges, row_ranks, split_by, starts, sum_by
from solver.prepare.clock import Clock, TooLargeError
from solver.prepare.room import Solution, requests_on
from solver.prepare.task import Scope, Task, topologies_of
from solver.problem import Ints, Spread, Topology

_MOST_COVERS = 200_000


class Model:
    """Without `covers` every node has rows, which also lets the model keep to `max_victims`.

    No zone spans two domains of `levels`. Raises `OutOfTimeError` if the model cannot be built in
    time, or would be too large.
    """

    def __init__(
        self,
        task: Task,
        scope: Scope,
        covers: Covers | None,
        clock: Clock,
        levels: tuple[Topology, ...] = (),
    ) -> None:
        clock.insist()
        if covers is not None and len(covers.node) > _MOST_COVERS:
            raise TooLargeError
        self._task, self._scope, self.program = task, scope, LinearBuilder()
        self._zone = _zones(task, levels)
        self.evict: dict[int, int] = {}  # unit -> variable
        self.on_node: Counts = {shape: {} for shape in scope.limits}
        plain = scope.nodes if covers is None else scope.nodes & covers.unlisted
        for node in np.flatnonzero(plain).tolist():
            clock.insist()
            self._fit(node)
        self._covers: Covers | None = None
        self.gates = NONE  # booleans that decide how many groups a domain takes
        self._chosen = NONE  # for each cover, how many nodes choose it
        if covers is not None:
            self._merge(covers.only(scope.nodes[covers.node]))
        self.counts: Counts = {shape: self._count(shape) for shape in scope.limits}
        self._groups = GroupRows(self.program, task.root, self.counts, task.size, clock)
        if self._covers is not None:
            self._choose(self._covers)
        for shape in scope.limits:
            self._supply(shape)
        for rule in task.rules:
            matched = task.matched(rule)
            self._evicted(matched[scope.units[matched]])
        Rules(self.program, task, self.counts, self.evict)
        for ceiling in task.ceilings:
            self._evicted(ceiling.units[scope.units[ceiling.units]])
            add_ceiling(self.program, ceiling, self.counts, self.evict)
        for balance in task.balances:
            add_balance(self.program, balance, self.evict)
        self.placed = total(v for zones in self.counts.values() for v in zones.values())
        self.program.at_least(self.placed, 1)
        self._excess = self._budgets()
        if covers is None and task.cap is not None:
            pods = {variable: int(task.units.size[u]) for u, variable in self.evict.items()}
            self.program.at_most(pods, task.cap)

    def _evicted(self, units: Ints) -> Ints:
        for unit in units.tolist():
            if unit not in self.evict:
                self.evict[unit] = self.program.variable()
        return np.array([self.evict[unit] for unit in units.tolist()], dtype=np.int64)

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
            evicted = self._evicted(units.unit[helpful])
            terms.update(zip(evicted.tolist(), (-frees).tolist(), strict=True))
            program.at_most(terms, max(free, 0))

    def _merge(self, covers: Covers) -> None:
        """Keeps the covers of one node from each class of nodes that have the same."""
        self._all_covers, self._first = covers, starts(covers.node, self._task.size)
        cover, unit = covers.shared_victims()
        # Two nodes agree on their shared victims if they agree on the bits and on what they mean.
        rows = np.stack(
            (row_ranks(np.hstack((covers.load, covers.cost))), covers.shared_bits()), axis=1
        )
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
        kept = np.flatnonzero(self._size[covers.node])
        self._offset = kept - self._first[covers.node[kept]]  # among the covers of its node

    def _count(self, shape: int) -> dict[int, int]:
        size, nodes = self._task.size, np.array(list(self.on_node[shape]), dtype=np.int64)
        most = sum_by(self._zone[nodes], self._scope.limits[shape][nodes], size)
        if (covers := self._covers) is not None:
            largest = np.zeros(size, dtype=np.int64)
            np.maximum.at(largest, covers.node, covers.load[:, covers.shapes.index(shape)])
            most += sum_by(self._zone, largest * self._size, size)
        zones = np.flatnonzero(most)
        counts = self.program.variables(np.minimum(most[zones], self._task.demand[shape]))
        return dict(zip(zones.tolist(), counts.tolist(), strict=True))

    def _supply(self, shape: int) -> None:
        """A zone takes no more pods than its nodes make room for."""
        zones, counts = _columns(self.counts[shape])
        nodes, variables = _columns(self.on_node[shape])
        terms = [(np.searchsorted(zones, self._zone[nodes]), variables, -np.ones_like(nodes))]
        if (covers := self._covers) is not None:
            load = covers.load[:, covers.shapes.index(shape)]
            rows = np.searchsorted(zones, self._zone[covers.node[load > 0]])
            terms.append((rows, self._chosen[load > 0], -load[load > 0]))
        self.program.all_at_most(np.zeros_like(zones), (np.arange(len(zones)), counts, 1), *terms)

    def _choose(self, covers: Covers) -> None:
        """A node chooses one cover at most, and its shared victims are then evicted."""
        program, size, task = self.program, self._size, self._task
        confined = [shape for shape in covers.shapes if shape in task.confined]
        confined.sort(key=lambda shape: -task.bulk[shape] * task.demand[shape])
        for shape in confined:
            takes = covers.load[:, covers.shapes.index(shape)] > 0
            wanted = ~takes | self._groups.wants(shape)[covers.node]
            covers, self._offset = covers.only(wanted), self._offset[wanted]
        if confined:
            covers = self._gate(covers, confined[0], split=True)
        else:
            self._chosen = program.variables(size[covers.node])
        for shape in confined[1:]:
            self._gate(covers, shape, split=False)
        if len(covers.shapes) > 1 or not confined:
            nodes, row = np.unique(covers.node, return_inverse=True)
            program.all_at_most(size[nodes], (row, self._chosen, 1))
        cover, unit = covers.shared_victims()
        self._imply(covers.node[cover], self._chosen[cover], self._evicted(unit))
        self._covers = covers

    def _imply(self, nodes: Ints, chosen: Ints, flags: Ints) -> None:
        """A chosen cover sets its flag. One row serves all covers with the same node and flag."""
        size = self._size
        pairs, row = np.unique(flags * len(size) + nodes, return_inverse=True)
        flagged = np.arange(len(pairs)), pairs // len(size), -size[pairs % len(size)]
        self.program.all_at_most(np.zeros_like(pairs), (row, chosen, 1), flagged)

    def _gate(self, covers: Covers, shape: int, split: bool) -> Covers:
        """Lets a node take a confined shape only where a group with that shape starts.

        Otherwise the relaxation takes the cheapest room of many domains, for a fraction of a group
        in each. With `split`, creates the covers' variables, a set for each gate of their node.
        """
        load = covers.load[:, covers.shapes.index(shape)]
        plain, counts = _columns(self.on_node[shape])
        nodes = np.union1d(covers.node[load > 0], plain)
        gates = self._groups.gates(shape, nodes, split)
        first, number = np.zeros((2, self._task.size), dtype=np.int64)
        number[nodes] = [len(own) for own in gates]
        first[nodes] = np.cumsum(number[nodes]) - number[nodes]
        rows, place = ranges(first[covers.node], np.where(load > 0, number[covers.node], 1))
        if split:
            covers, self._offset = covers.only(rows), self._offset[rows]
            self._chosen = self.program.variables(self._size[covers.node])
        takes = load[rows] > 0
        flags = np.array([gate.open for own in gates for gate in own], dtype=np.int64)[place[takes]]
        self._imply(covers.node[takes], self._chosen[takes], flags)
        supply: dict[int, Terms] = defaultdict(dict)
        for flag, index in split_by(flags, np.flatnonzero(takes)).items():
            pods = (-load[rows[index]]).tolist()
            supply[flag] = dict(zip(self._chosen[index].tolist(), pods, strict=True))
        for row, count in zip(np.searchsorted(nodes, plain).tolist(), counts.tolist(), strict=True):
            for gate in gates[row]:
                supply[gate.open][count] = -1
        for gate in {gate.open: gate for own in gates for gate in own}.values():
            self.program.at_most(gate.pods | supply[gate.open], 0)
            if gate.pods:
                self.gates = np.append(self.gates, gate.open)
        return covers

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

    def level(self, level: int) -> Ints:
        """The coefficients of one level of the objective."""
        if level == 0:
            return self.expression(total(self._excess))
        units = self._task.units
        evictable = np.array(list(self.evict), dtype=np.int64)
        coefficients = self.expression({})
        pods = units.amount[evictable] * (units.level[evictable] == level)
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
            for group, shape, zone in self._groups.pods(values)
        )
        placements = tuple(Placement(*key, count) for key, count in placed.items())
        return Solution(placements, np.unique(np.array(victims, dtype=np.int64)))

    def _taken(self, covers: Covers, times: Ints) -> Ints:
        """Hands the covers that each class chose to its nodes."""
        rows, served = [], Counter[int]()
        for cover in ranges(np.zeros_like(times), times)[0].tolist():
            leader = int(covers.node[cover])
            rows.append(self._first[self._members[leader][served[leader]]] + self._offset[cover])
            served[leader] += 1
        return np.array(rows, dtype=np.int64)


def _columns(variables: dict[int, int]) -> tuple[Ints, Ints]:
    keys, values = np.array(list(variables.items()), dtype=np.int64).reshape(-1, 2).T
    return keys, values


def _zones(task: Task, levels: tuple[Topology, ...]) -> Ints:
    """(N,): a zone goes by the number of its first node."""
    topologies = [part.topology for part in task.root.walk() if part.topology is not None]
    topologies += [topology for rule in task.rules for topology in topologies_of(rule)]
    counted = [rule.counted for rule in task.rules if isinstance(rule, Spread)]
    return first_alike(
        [topology.domain for topology in (*topologies, *levels)] + counted, task.size
    )
