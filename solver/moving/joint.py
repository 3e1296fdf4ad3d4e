"""One model of the placement and of every moved pod's destination, for a tree without rules."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from solver.exact.engine import run_sat
from solver.exact.program import LinearBuilder, Terms, total
from solver.plan import Cost, Placement
from solver.prepare.arrays import sum_by
from solver.prepare.clock import Clock
from solver.problem import Group, Ints, Mask, Moves, Problem


class Moved(NamedTuple):
    placements: tuple[Placement, ...]
    units: tuple[int, ...]
    destinations: tuple[tuple[int, int], ...]


def solve_jointly(
    problem: Problem, moves: Moves, bound: Cost, known: Moved | None, clock: Clock
) -> tuple[Moved | None, bool]:
    """A plan that is better than the `known` one, and whether the search has finished."""
    model, pods = _Model(problem, moves), problem.candidates
    prices = sum_by(
        pods.unit, np.ones_like(pods.unit) if pods.work is None else pods.work, len(model.goes)
    )
    price = dict(zip(model.goes.tolist(), prices.tolist(), strict=True))
    model.program.at_least(price, sum(amount for _, amount in (*bound.victims, *bound.work)))
    if known:
        model.program.at_most(price, int(prices[list(known.units)].sum()) - 1)
    objective = np.zeros(len(model.program.upper), dtype=np.int64)
    objective[model.goes] = prices
    answer = run_sat(model.program.linear(), objective, clock)
    return None if answer.values is None else model.read(answer.values), answer.finished


class _Model:
    def __init__(self, problem: Problem, moves: Moves) -> None:
        self.program, self._problem, pods = LinearBuilder(), problem, problem.candidates
        may_go = sum_by(pods.unit, (pods.priority < problem.priority) * 1, int(pods.unit.max()) + 1)
        self.goes = self.program.variables(np.minimum(may_go, 1))
        self._most = problem.free.copy()
        np.add.at(self._most, pods.node, pods.requests)
        self._comes: dict[int, dict[int, Ints]] = defaultdict(dict)  # by node and variable
        self._placed: dict[int, tuple[str, int, int]] = {}
        self._kinds: list[tuple[list[int], dict[int, int]]] = []  # rows, and variables by node
        self._hurried: dict[int, dict[int, Ints]] = defaultdict(dict)  # those that come at once
        satisfied, beneath = self._add_group(problem.root)
        self.program.at_least({satisfied: 1}, 1)
        self.program.at_least(total(beneath), 1)
        self._add_destinations(moves)
        self._add_room()
        self._add_limits()

    def read(self, values: Ints) -> Moved:
        pods, units = self._problem.candidates, np.flatnonzero(values[self.goes]).tolist()
        placements = (
            Placement(*key, int(values[v])) for v, key in self._placed.items() if values[v]
        )
        destinations: list[tuple[int, int]] = []
        for rows, by_node in self._kinds:
            going = (row for row in rows if values[self.goes[pods.unit[row]]])
            places = (node for node, variable in by_node.items() for _ in range(values[variable]))
            destinations += zip(going, places, strict=True)
        return Moved(tuple(placements), tuple(units), tuple(destinations))

    def _counts(self, requests: Ints, eligible: Mask, pods: int) -> dict[int, int]:
        """By node, a variable for the pods of one kind that go there."""
        asks = np.broadcast_to(requests, self._most.shape)
        fit = np.where(asks > 0, self._most // np.maximum(asks, 1), pods).min(axis=1, initial=pods)
        nodes = np.flatnonzero(eligible & (fit > 0))
        counts = dict(zip(nodes.tolist(), self.program.variables(fit[nodes]).tolist(), strict=True))
        for node, variable in counts.items():
            self._comes[node][variable] = asks[node]
        return counts

    def _add_group(self, group: Group) -> tuple[int, list[int]]:
        """Whether it is satisfied, and the variables of the pods beneath it."""
        program, satisfied, beneath = self.program, self.program.variable(), list[int]()
        for index, pods in group.pending:
            shape = self._problem.shapes[index]
            counts = self._counts(shape.requests, shape.eligible, pods)
            self._placed |= {
                variable: (group.name, index, node) for node, variable in counts.items()
            }
            program.at_most(total(counts.values()), pods)
            beneath += counts.values()
        has, needs = total(beneath), group.minimum - group.running
        for child in group.children:
            flag, more = self._add_group(child)
            has[flag] = 1
            beneath += more
        program.at_least(has | {satisfied: -max(0, needs)}, 0)
        program.at_most(total(beneath), 0, [~satisfied])
        if (topology := group.topology) is not None:
            pinned = {int(topology.domain[n]) for each in group.walk() for n in each.running_on}
            by_domain: dict[int, list[int]] = defaultdict(list)
            for variable in beneath:
                by_domain[int(topology.domain[self._placed[variable][2]])].append(variable)
            used = {domain: program.any_of(variables) for domain, variables in by_domain.items()}
            program.at_most(total(used.values()), 1)
            program.at_most(total(f for d, f in used.items() if d < 0 or pinned - {d}), 0)
        return satisfied, beneath

    def _add_destinations(self, moves: Moves) -> None:
        pods, kinds = self._problem.candidates, defaultdict(list)
        table = np.column_stack((moves.where, moves.at_once, pods.requests))
        for row, kind in enumerate(map(tuple, table.tolist())):
            kinds[kind].append(row)
        for (where, at_once, *_), rows in kinds.items():
            counts = self._counts(pods.requests[rows[0]], moves.eligible[where], len(rows))
            going: Terms = defaultdict(int)
            for variable in self.goes[pods.unit[rows]].tolist():
                going[variable] -= 1
            self.program.equal(total(counts.values()) | going, 0)
            self._kinds.append((rows, counts))
            for node, variable in counts.items() if at_once else ():
                self._hurried[node][variable] = pods.requests[rows[0]]

    def _add_room(self) -> None:
        problem, program, pods = self._problem, self.program, self._problem.candidates
        leaves: dict[int, dict[int, Ints]] = defaultdict(dict)
        for node, variable, frees in zip(
            pods.node.tolist(), self.goes[pods.unit].tolist(), pods.requests, strict=True
        ):
            leaves[node][variable] = leaves[node].get(variable, 0) - frees
        for node, comes in self._comes.items():
            for index, free in enumerate(problem.free[node].tolist()):
                asked = _column(comes, index)
                if asked and program.most(asked) > free:
                    when = [program.any_of(list(asked))] if free < 0 else []
                    program.at_most(asked | _column(leaves[node], index), free, when)
                    if hurried := list(_column(self._hurried[node], index)):
                        program.at_most(asked, free, [program.any_of(hurried)])

    def _add_limits(self) -> None:
        problem, program = self._problem, self.program
        for ceiling in problem.ceilings:
            asks = {v: int(ceiling.asks[key[1]]) for v, key in self._placed.items()}
            program.at_most({v: ask for v, ask in asks.items() if ask}, max(0, ceiling.headroom))
        if problem.max_victims is not None:
            sizes = np.bincount(problem.candidates.unit).tolist()
            program.at_most(dict(zip(self.goes.tolist(), sizes, strict=True)), problem.max_victims)


def _column(amounts: dict[int, Ints], index: int) -> Terms:
    return {variable: int(each[index]) for variable, each in amounts.items() if each[index]}
