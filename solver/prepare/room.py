"""How many pods fit where, and the solutions that the search passes around."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from solver.plan import Placement
from solver.problem import Ints, Problem, Shape


@dataclass(frozen=True, eq=False)
class Solution:
    placements: tuple[Placement, ...]
    units: Ints

    def by_shape(self) -> Counter[int]:
        pods: Counter[int] = Counter()
        for placement in self.placements:
            pods[placement.shape] += placement.count
        return pods

    @property
    def pods(self) -> int:
        return sum(placement.count for placement in self.placements)


def requests_on(shape: Shape, nodes: Ints | int) -> Ints:
    """What a pod takes on these nodes, in a form that broadcasts against their room."""
    return shape.requests if shape.requests.ndim == 1 else shape.requests[nodes]


def fitting(requests: Ints, room: Ints, limit: int) -> Ints:
    """How many pods, up to `limit`, fit in each row of `room`."""
    pods = np.full(len(room), limit, dtype=np.int64)
    if requests.ndim == 1:
        for column, amount in enumerate(requests.tolist()):
            if amount > 0:
                np.minimum(pods, room[:, column] // amount, out=pods)
    elif requests.size:
        each = np.where(requests > 0, room // np.maximum(requests, 1), limit)
        np.minimum(pods, each.min(axis=1), out=pods)
    return np.maximum(pods, 0, out=pods)


def usage(problem: Problem, placements: Iterable[Placement]) -> Ints:
    """(N, R): what the placed pods take."""
    used = np.zeros_like(problem.free)
    by_shape: dict[int, list[tuple[int, int]]] = {}
    for placement in placements:
        by_shape.setdefault(placement.shape, []).append((placement.node, placement.count))
    for shape, pairs in by_shape.items():
        nodes, counts = np.array(pairs).T
        np.add.at(used, nodes, counts[:, None] * requests_on(problem.shapes[shape], nodes))
    return used
