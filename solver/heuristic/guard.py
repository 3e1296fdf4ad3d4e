"""The rules between pods, as the greedy sees them: how many more pods each node may take now.

This only steers. A greedy plan that breaks a rule all the same is caught by the checker.
"""

import numpy as np

from solver.prepare.task import Task, shapes_of
from solver.problem import Affinity, Ints, Mask, Matches, Repulsion, Spread, Together, Topology

_ANY = 2**40


def _per_domain(topology: Topology, pods: Ints) -> Ints:
    """Sums by domain. The last entry, which -1 indexes, is for the nodes without the label."""
    sums = np.bincount(topology.domain + 1, pods, len(topology.names) + 1)
    return np.roll(sums, -1).astype(np.int64)


class Guard:
    """Reads `placed` (pods on each node, by shape) and `evicted` (units), which its owner keeps."""

    def __init__(self, task: Task, placed: dict[int, Ints], evicted: Mask | None) -> None:
        self._task, self._placed, self._evicted = task, placed, evicted
        self.rules = {s: [r for r in task.rules if s in shapes_of(r)] for s in task.demand}

    def _matching(self, others: Matches) -> Ints:
        pods, rows = self._task.problem.candidates, others.candidates
        if self._evicted is not None:
            rows = rows[~self._evicted[pods.unit[rows]]]
        running = others.fixed + np.bincount(pods.node[rows], minlength=self._task.size)
        return sum((self._placed[s] for s in set(others.shapes) if s in self._placed), running)

    def follows(self, shape: int) -> bool:
        """Whether the shape looks for pods of another, and so should be placed after them."""
        return any(
            isinstance(rule, Affinity) and set(rule.others.shapes) - {shape}
            for rule in self.rules[shape]
        )

    def gathers(self, shape: int) -> Topology | None:
        """A topology in which the shape's first pod chooses the domain for all the others."""
        for rule in self.rules[shape]:
            if isinstance(rule, Together):
                return rule.topology
            if isinstance(rule, Affinity) and not self._matching(rule.others).any():
                return next(iter(rule.topologies), None)
        return None

    def quotas(self, shape: int) -> list[tuple[Topology, Ints]]:
        """How many more pods of the shape each domain may take at once."""
        quotas = []
        for rule in self._task.rules:
            if isinstance(rule, Repulsion):
                if quota := self._repelled(shape, rule):
                    quotas.append(quota)
            elif shape not in shapes_of(rule):
                continue
            elif isinstance(rule, Spread):
                quotas.append((rule.topology, self._spread(rule)))
            elif isinstance(rule, Together):
                pods = sum((self._placed[s] for s in rule.shapes if s in self._placed), 0)
                if isinstance(pods, np.ndarray) and pods.any():
                    quotas.append((rule.topology, _ANY * (_per_domain(rule.topology, pods) > 0)))
            else:
                pods = self._matching(rule.others)
                company = [(t, _per_domain(t, pods)) for t in rule.topologies]
                if shape not in rule.others.shapes or any(c[:-1].any() for _, c in company):
                    quotas += [(topology, _ANY * (held > 0)) for topology, held in company]
        return quotas

    def _repelled(self, shape: int, rule: Repulsion) -> tuple[Topology, Ints] | None:
        if shape == rule.shape:
            rivals, most = self._matching(rule.others), 1 if shape in rule.others.shapes else _ANY
        elif shape in rule.others.shapes:
            rivals, most = self._placed[rule.shape], _ANY
        else:
            return None
        quota = most * (_per_domain(rule.topology, rivals) == 0)
        quota[-1] = _ANY
        return rule.topology, quota

    def _spread(self, rule: Spread) -> Ints:
        pods = _per_domain(rule.topology, self._matching(rule.others) * rule.counted)
        counted = pods[:-1][_per_domain(rule.topology, rule.counted.astype(np.int64))[:-1] > 0]
        emptiest = int(counted.min()) if len(counted) >= max(1, rule.min_domains) else 0
        spare = emptiest + rule.max_skew - pods
        return np.maximum(spare, 0) if rule.shape in rule.others.shapes else _ANY * (spare >= 0)
