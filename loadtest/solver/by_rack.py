"""Rack by rack: CP-SAT on each rack alone, and a dynamic program that combines the racks.

It shares no code with the solver. A unit that spans racks is paid for in each, and each rack may
spend all of a budget, so the plan is valid but proves nothing. It reads the trees of `mixed.py`.
"""

import math
from collections import Counter, defaultdict
from itertools import product
from typing import NamedTuple

import numpy as np
from ortools.sat.python import cp_model

from loadtest.solver.cluster import PRIORITIES
from solver.causes import Found
from solver.check import cost
from solver.plan import Outcome, Placement, Plan, Victim
from solver.problem import Problem

_BASE = 4096  # one victim outweighs this many at the next priority down


class _Choice(NamedTuple):
    price: int
    replicas: list[list[int]]  # the node of each pod, shape by shape
    units: set[int]


def schedule(problem: Problem) -> Plan:
    """The plan of the cheapest block, if the tree keeps to one."""
    root, size = problem.root, len(problem.nodes)
    roles = [pods for role in root.children[0].children for _, pods in role.pending]
    rack = root.children[0].topology.domain
    block = np.zeros(size) if root.topology is None else root.topology.domain
    found = []
    for number in np.unique(block):
        racks, best = np.unique(rack[block == number]), {0: _Choice(0, [], set())}
        counts = range(1, min(root.minimum, math.ceil(root.minimum / len(racks)) + 1) + 1)
        for each in racks:
            nodes = np.flatnonzero(rack == each).tolist()
            options = [_alone(problem, nodes, roles, count) for count in counts]
            for before, more in product(list(best.values()), filter(None, options)):
                count, price = len(before.replicas) + len(more.replicas), before.price + more.price
                if count <= root.minimum and (count not in best or price < best[count].price):
                    replicas = before.replicas + more.replicas
                    best[count] = _Choice(price, replicas, before.units | more.units)
        found += [best[root.minimum]] if root.minimum in best else []
    if not found:
        return Plan(Outcome.TIMED_OUT, (Found.GAVE_UP(),))
    _, replicas, units = min(found, key=lambda choice: cost(problem, list(choice.units)))
    placed = Counter()
    for replica, nodes in zip(root.children, replicas, strict=True):
        pods = [
            (r.name, shape) for r in replica.children for shape, n in r.pending for _ in range(n)
        ]
        placed.update((*pod, node) for pod, node in zip(pods, nodes, strict=True))
    return Plan(
        Outcome.PREEMPTING if units else Outcome.PLACED,
        (),
        tuple(Placement(*key, count) for key, count in placed.items()),
        tuple(Victim(unit, ()) for unit in units),
        cost=cost(problem, list(units)),
    )


def _alone(problem: Problem, nodes: list[int], roles: list[int], count: int) -> _Choice | None:
    model, pods = cp_model.CpModel(), problem.candidates
    apart = {rule.shape for rule in problem.rules}
    on = [
        {node: model.new_int_var(0, 1 if shape in apart else count * n, "") for node in nodes}
        for shape, n in enumerate(roles)
    ]
    for variables, n in zip(on, roles, strict=True):
        model.add(sum(variables.values()) == count * n)
    units = np.unique(pods.unit[np.isin(pods.node, nodes)]).tolist()
    evicted = {unit: model.new_bool_var("") for unit in units}
    for node in nodes:
        rows = np.flatnonzero(pods.node == node)
        variables = [each[node] for each in on] + [evicted[u] for u in pods.unit[rows].tolist()]
        amounts = np.vstack([shape.requests for shape in problem.shapes] + [-pods.requests[rows]])
        for column, free in zip(amounts.T.tolist(), problem.free[node].tolist(), strict=True):
            model.add(cp_model.LinearExpr.weighted_sum(variables, column) <= free)
    price = sum(
        _BASE ** PRIORITIES.index(pods.priority[row]) * evicted[pods.unit[row]]
        for row in np.flatnonzero(np.isin(pods.unit, units))
    )
    covered = defaultdict(list)
    for link in np.flatnonzero(np.isin(pods.unit[pods.budget_pod], units)):
        covered[pods.budget[link]].append(evicted[pods.unit[pods.budget_pod[link]]])
    for budget, members in covered.items():
        excess = model.new_int_var(0, len(members), "")
        model.add(sum(members) - excess <= int(pods.allowed[budget]))
        price += _BASE ** len(PRIORITIES) * excess
    model.minimize(price)
    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.linearization_level = 1, 2
    solver.parameters.max_deterministic_time = 0.1
    if solver.solve(model) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return None
    spots = [[n for n, v in each.items() for _ in range(solver.value(v))] for each in on]
    replicas = [
        [each.pop() for each, n in zip(spots, roles, strict=True) for _ in range(n)]
        for _ in range(count)
    ]
    victims = {unit for unit, variable in evicted.items() if solver.value(variable)}
    return _Choice(round(solver.objective_value), replicas, victims)
