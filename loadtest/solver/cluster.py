"""A cluster that generators fill pod by pod, and then turn into a problem."""

from collections.abc import Sequence

import numpy as np

from solver.amounts import Resource
from solver.problem import Candidates, Group, Ints, Problem, Shape

RESOURCES = (
    Resource("cpu", "milli"),
    Resource("memory", "bytes"),
    Resource("nvidia.com/gpu", accelerator=True),
    Resource("pods"),
)
CPU, MEMORY, GPU = 0, 1, 2
PRIORITIES = (0, 100, 500)
TREE_PRIORITY = 1000


def amounts(cpus: float, gibibytes: float, gpus: int, pods: int = 1) -> tuple[int, ...]:
    """A row of `RESOURCES`."""
    return round(cpus * 1000), round(gibibytes * 2**30), gpus, pods


class Cluster:
    """Nodes and the jobs that run on them."""

    def __init__(self, capacity: Sequence[Sequence[int]]) -> None:
        self.capacity: Ints = np.array(capacity, dtype=np.int64)
        self._pods: list[tuple[int, ...]] = []
        self._units = 0
        self._allowed: list[int] = []
        self._surplus: list[int] = []

    def run(
        self,
        pods: Sequence[tuple[int, Sequence[int]]],
        priority: int,
        started: int,
        mode: str | None = None,
        allowed: int | None = None,
    ) -> None:
        """Adds a job's pods, each a node and its requests.

        `mode` is its group's disruption mode, if it has a group. `allowed` gives it a budget.
        """
        budget = gang = -1
        if allowed is not None:
            budget = len(self._allowed)
            self._allowed.append(allowed)
        if mode == "single":
            gang = len(self._surplus)
            self._surplus.append(0)
        for index, (node, requests) in enumerate(pods):
            self._units += index == 0 or mode != "all"
            self._pods.append((node, self._units, priority, started, gang, budget, *requests))

    def problem(self, root: Group, *shapes: Sequence[int]) -> Problem:
        """The problem of placing a tree, given what each shape of its pods asks for."""
        pods = np.array(self._pods, dtype=np.int64).reshape(-1, 6 + len(RESOURCES))
        free = self.capacity.copy()
        np.subtract.at(free, pods[:, 0], pods[:, 6:])
        pods = pods[pods[:, 2] < TREE_PRIORITY]
        node, unit, priority, started, gang, budget = pods[:, :6].T.copy()
        budget_pod = np.flatnonzero(budget >= 0)
        return Problem(
            nodes=tuple(f"node-{index}" for index in range(len(free))),
            resources=RESOURCES,
            capacity=self.capacity,
            free=free,
            shapes=tuple(
                Shape(np.array(s, np.int64), np.ones(len(free), np.bool_)) for s in shapes
            ),
            root=root,
            priority=TREE_PRIORITY,
            candidates=Candidates(
                node=node,
                requests=pods[:, 6:].copy(),
                unit=np.unique(unit, return_inverse=True)[1],
                priority=priority,
                budget_pod=budget_pod,
                budget=budget[budget_pod],
                allowed=np.array(self._allowed, dtype=np.int64),
                started=started,
                gang=gang,
                surplus=np.array(self._surplus, dtype=np.int64),
            ),
        )
