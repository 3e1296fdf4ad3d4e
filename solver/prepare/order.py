"""A problem in the order of its ranks, so that no tie depends on how its caller numbers things.

A long-running caller numbers nodes and pods as they come and go, and a what-if as it lists them.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from solver.plan import Plan
from solver.prepare.arrays import NONE
from solver.problem import (
    Affinity,
    Balance,
    Candidates,
    Ceiling,
    Group,
    Ints,
    Matches,
    Moves,
    Problem,
    Rule,
    Shape,
    Spread,
    Together,
    Topology,
)


class Ordered:
    """`problem` has nodes by rank, and candidates by their node and then by their own rank."""

    def __init__(self, given: Problem, node_rank: Ints) -> None:
        pods = given.candidates
        self._given_names, self._node_rank = given.nodes, node_rank
        self._nodes = _inverse(node_rank)  # each one's number in `given`, as are `_units`
        self._topology = cache(self._reordered)
        self._names = tuple(map(given.nodes.__getitem__, self._nodes.tolist()))
        self._units = self._row_rank = self._rows = NONE
        if len(pods):
            own = 0 if pods.rank is None else pods.rank
            rows = np.argsort(node_rank[pods.node] << 32 | own, kind="stable")
            self._rows, self._row_rank = rows, _inverse(rows)
            pods = self._candidates(pods, rows)
        self.problem = replace(
            given,
            nodes=self._names,
            node_rank=None,
            capacity=given.capacity[self._nodes],
            free=given.free[self._nodes],
            shapes=tuple(map(self._shape, given.shapes)),
            root=self._group(given.root),
            candidates=pods,
            rules=tuple(map(self._rule, sorted(given.rules, key=_label))),
            balances=tuple(map(self._balance, sorted(given.balances, key=_label))),
            ceilings=tuple(map(self._ceiling, sorted(given.ceilings, key=_label))),
            moves=given.moves and self._moves(given.moves),
        )

    def restored(self, plan: Plan) -> Plan:
        """A plan for `problem`, in the caller's numbers."""
        node, shortfall = self._nodes.item, plan.shortfall
        return replace(
            plan,
            placements=tuple(replace(p, node=self._nodes.item(p.node)) for p in plan.placements),
            victims=tuple(replace(v, unit=self._units.item(v.unit)) for v in plan.victims),
            shortfall=shortfall and replace(shortfall, nodes=tuple(map(node, shortfall.nodes))),
            destinations=tuple((self._rows.item(row), node(to)) for row, to in plan.destinations),
        )

    def _moves(self, moves: Moves) -> Moves:
        eligible = tuple(each[self._nodes] for each in moves.eligible)
        return Moves(eligible, moves.where[self._rows], moves.at_once[self._rows])

    def _candidates(self, pods: Candidates, rows: Ints) -> Candidates:
        self._units = _by_first(pods.unit, self._row_rank, int(pods.unit.max()) + 1)
        budget_pod = self._row_rank[pods.budget_pod]
        budgets = _by_first(pods.budget, budget_pod, len(pods.allowed))
        budget = _inverse(budgets)[pods.budget]
        pairs = np.lexsort((budget_pod, budget))
        return Candidates(
            node=self._node_rank[pods.node[rows]],
            requests=pods.requests[rows],
            unit=_inverse(self._units)[pods.unit[rows]],
            priority=pods.priority[rows],
            budget_pod=budget_pod[pairs],
            budget=budget[pairs],
            allowed=pods.allowed[budgets],
            started=None if pods.started is None else pods.started[rows],
            gang=None if pods.gang is None else pods.gang[rows],
            surplus=pods.surplus,
            work=None if pods.work is None else pods.work[rows],
            borrowed=None if pods.borrowed is None else pods.borrowed[rows],
        )

    def _shape(self, shape: Shape) -> Shape:
        nodes, requests, preference = self._nodes, shape.requests, shape.preference
        return Shape(
            requests[nodes] if requests.ndim > 1 else requests,
            shape.eligible[nodes],
            None if preference is None else preference[nodes],
        )

    def _reordered(self, topology: Topology) -> Topology:
        if topology.names is self._given_names:  # each node is a domain, under its own number
            domain = np.append(self._node_rank, -1)[topology.domain[self._nodes]]
            return Topology(topology.key, domain, self._names)
        return replace(topology, domain=topology.domain[self._nodes])

    def _group(self, group: Group) -> Group:
        return replace(
            group,
            children=tuple(map(self._group, group.children)),
            running_on=tuple(sorted(map(self._node_rank.item, group.running_on))),
            topology=group.topology and self._topology(group.topology),
            preferred=tuple(map(self._topology, group.preferred)),
        )

    def _rule(self, rule: Rule) -> Rule:
        if not isinstance(rule, Together):
            others = rule.others
            rows = np.sort(self._row_rank[others.candidates])
            rule = replace(rule, others=Matches(others.shapes, rows, others.fixed[self._nodes]))
        if isinstance(rule, Affinity):
            return replace(rule, topologies=tuple(map(self._topology, rule.topologies)))
        if isinstance(rule, Spread):
            rule = replace(rule, counted=rule.counted[self._nodes])
        return replace(rule, topology=self._topology(rule.topology))

    def _balance(self, balance: Balance) -> Balance:
        return replace(balance, candidates=self._row_rank[balance.candidates])

    def _ceiling(self, ceiling: Ceiling) -> Ceiling:
        return replace(ceiling, candidates=self._row_rank[ceiling.candidates])


def _label(each: Rule | Balance | Ceiling) -> str:
    return each.label


def _inverse(order: Ints) -> Ints:
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


def _by_first(owner: Ints, rows: Ints, size: int) -> Ints:
    """The owners, in the order of the first row that each has."""
    first = np.full(size, np.iinfo(np.int64).max)
    np.minimum.at(first, owner, rows)
    return np.argsort(first, kind="stable")
