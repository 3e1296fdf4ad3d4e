"""Reclaim by a common heuristic: evict the newest borrowers until the gang fits, then put back."""

from dataclasses import replace

import numpy as np

from solver.causes import Found
from solver.check_balances import balance_faults
from solver.plan import Outcome, Plan, Victim
from solver.problem import Candidates, Ints, Mask, Problem
from solver.search import solve

_TIME_LIMIT = 5.0


def newest_first(problem: Problem) -> Plan:
    """For a gang of one shape. It keeps to the same guarantees, and packs as the solver does."""
    pods, [shape], needed = problem.candidates, problem.shapes, problem.root.minimum
    if pods.started is None:
        return solve(problem, _TIME_LIMIT, explain=False)

    def room(evicted: Mask) -> Ints:
        free = problem.free.copy()
        np.add.at(free, pods.node[evicted], pods.requests[evicted])
        return free

    def fits(evicted: Mask) -> bool:
        places = (room(evicted) // shape.requests).min(axis=1).clip(0) * shape.eligible
        return bool(places.sum() >= needed)

    def allowed(evicted: Mask) -> bool:
        return not any(balance_faults(problem, {0: needed}, evicted))

    evicted, victims = np.zeros(len(pods), dtype=np.bool_), []
    for unit in dict.fromkeys(pods.unit[np.argsort(-pods.started, kind="stable")].tolist()):
        if fits(evicted):
            break
        if allowed(more := evicted | (pods.unit == unit)):
            evicted = more
            victims.append(unit)
    if not (fits(evicted) and allowed(evicted)):
        return Plan(Outcome.UNSCHEDULABLE, (Found.GAVE_UP(),))
    for unit in victims[::-1]:
        if fits(fewer := evicted & (pods.unit != unit)):
            evicted = fewer
            victims.remove(unit)
    emptied = replace(
        problem, free=room(evicted), candidates=Candidates(), balances=(), ceilings=()
    )
    plan = solve(emptied, _TIME_LIMIT, explain=False)
    chosen = tuple(Victim(unit, ()) for unit in victims)
    return replace(plan, outcome=Outcome.PREEMPTING, victims=chosen) if victims else plan
