"""The checker's part for moves. Like the rest of it, it shares nothing with the search."""

from collections.abc import Iterator, Sequence

import numpy as np

from solver.plan import Placement
from solver.problem import Problem


def move_faults(
    problem: Problem,
    placements: Sequence[Placement],
    units: Sequence[int],
    destinations: Sequence[tuple[int, int]],
) -> Iterator[str]:
    """Of a plan that `check` has passed."""
    pods, moves = problem.candidates, problem.moves
    going = np.flatnonzero(np.isin(pods.unit, units)).tolist()
    if moves is None or sorted(row for row, _ in destinations) != going:
        yield "not every pod that moves has one destination"
        return
    comes, leaves = np.zeros_like(problem.free), np.zeros_like(problem.free)
    for each in placements:
        requests = problem.shapes[each.shape].requests
        comes[each.node] += each.count * (requests if requests.ndim == 1 else requests[each.node])
    for row, node in destinations:
        comes[node] += pods.requests[row]
        leaves[pods.node[row]] += pods.requests[row]
    for row, node in destinations:
        room = problem.free[node] + (0 if moves.at_once[row] else leaves[node])
        if not moves.eligible[moves.where[row]][node]:
            yield f"a pod may not move to {problem.nodes[node]}"
        elif ((comes[node] > room) & (pods.requests[row] > 0)).any():
            yield f"{problem.nodes[node]} has no room for the pods that move there"
