"""The plain count model: what CP-SAT does with the problem as it stands.

An integer for each leaf, shape and node, a boolean for each unit, a slack for each budget, and one
weighted objective. No reductions, no cuts, no hint. Parameters are the defaults, on one worker.
It models what the benchmark's trees need: resources, topology, and every pod placed.
"""

import time
from collections import defaultdict

import numpy as np
from ortools.sat.python import cp_model

from solver.causes import Found
from solver.check import cost
from solver.plan import Outcome, Placement, Plan, Victim
from solver.problem import Problem

# One victim outweighs this many at the next priority down: more than any benchmark plan evicts.
_BASE = 4096


def solve(problem: Problem, time_limit: float) -> Plan:
    """Building the model counts toward the limit, as it does for gangsat."""
    deadline = time.monotonic() + time_limit
    model = cp_model.CpModel()
    counts = _place_tree(model, problem)
    candidates = problem.candidates
    units = np.unique(candidates.unit[candidates.priority < problem.priority]).tolist()
    evicted = {unit: model.new_bool_var("") for unit in units}
    _respect_room(model, problem, counts, evicted)
    _minimize_cost(model, problem, evicted)
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.max_time_in_seconds = max(deadline - time.monotonic(), 0.001)
    status = solver.solve(model)
    if status == cp_model.INFEASIBLE:
        return Plan(Outcome.UNSCHEDULABLE, (Found.GAVE_UP(),), proven=True)
    if status == cp_model.UNKNOWN:
        return Plan(Outcome.TIMED_OUT, (Found.GAVE_UP(),))
    if status == cp_model.MODEL_INVALID:
        raise ValueError(model.validate())
    victims = [unit for unit, variable in evicted.items() if solver.value(variable)]
    placements = (Placement(*key, solver.value(count)) for key, count in counts.items())
    return Plan(
        Outcome.PREEMPTING if victims else Outcome.PLACED,
        (),
        tuple(placement for placement in placements if placement.count),
        tuple(Victim(unit, ()) for unit in victims),
        proven=status == cp_model.OPTIMAL,
        cost=cost(problem, victims),
    )


def _place_tree(
    model: cp_model.CpModel, problem: Problem
) -> dict[tuple[str, int, int], cp_model.IntVar]:
    """Every pod is placed, and each constrained group picks one domain."""
    counts: dict[tuple[str, int, int], cp_model.IntVar] = {}
    for group in problem.root.walk():
        for shape, pods in group.pending:
            nodes = np.flatnonzero(problem.shapes[shape].eligible).tolist()
            own = {(group.name, shape, node): model.new_int_var(0, pods, "") for node in nodes}
            model.add(cp_model.LinearExpr.sum(list(own.values())) == pods)
            counts |= own
    for group in problem.root.walk():
        if group.topology is None:
            continue
        beneath = {member.name for member in group.walk()}
        pods = sum(count for member in group.walk() for _, count in member.pending)
        domains, in_domain = group.topology.domain.tolist(), defaultdict(list)
        for (name, _, node), count in counts.items():
            if name in beneath:
                in_domain[domains[node]].append(count)
        for domain, members in in_domain.items():
            chosen = model.new_bool_var("") if domain >= 0 else 0
            model.add(cp_model.LinearExpr.sum(members) == pods * chosen)
    return counts


def _respect_room(
    model: cp_model.CpModel,
    problem: Problem,
    counts: dict[tuple[str, int, int], cp_model.IntVar],
    evicted: dict[int, cp_model.IntVar],
) -> None:
    """On each node, the placed pods take no more than what is free or freed."""
    candidates = problem.candidates
    terms: dict[int, list[tuple[cp_model.IntVar, list[int]]]] = defaultdict(list)
    requests = [shape.requests.tolist() for shape in problem.shapes]
    for (_, shape, node), count in counts.items():
        terms[node].append((count, requests[shape]))
    columns = candidates.node.tolist(), candidates.unit.tolist(), (-candidates.requests).tolist()
    for node, unit, freed in zip(*columns, strict=True):
        if unit in evicted:
            terms[node].append((evicted[unit], freed))
    for node, pairs in terms.items():
        variables = [variable for variable, _ in pairs]
        for column, free in enumerate(problem.free[node].tolist()):
            amounts = [row[column] for _, row in pairs]
            model.add(cp_model.LinearExpr.weighted_sum(variables, amounts) <= free)


def _minimize_cost(
    model: cp_model.CpModel, problem: Problem, evicted: dict[int, cp_model.IntVar]
) -> None:
    candidates = problem.candidates
    levels = np.unique(candidates.priority).tolist()
    variables, weights = [], []
    for unit, priority in zip(candidates.unit.tolist(), candidates.priority.tolist(), strict=True):
        if unit in evicted:
            variables.append(evicted[unit])
            weights.append(_BASE ** levels.index(priority))
    covered = defaultdict(list)
    units = candidates.unit[candidates.budget_pod].tolist()
    for unit, budget in zip(units, candidates.budget.tolist(), strict=True):
        if unit in evicted:
            covered[budget].append(evicted[unit])
    for budget, pods in covered.items():
        slack = model.new_int_var(0, len(pods), "")
        model.add(cp_model.LinearExpr.sum(pods) - slack <= int(candidates.allowed[budget]))
        variables.append(slack)
        weights.append(_BASE ** len(levels))
    model.minimize(cp_model.LinearExpr.weighted_sum(variables, weights))
