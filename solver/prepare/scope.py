"""The part of the cluster that a search still has to consider."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from solver.prepare.task import Task
from solver.prepare.units import Units
from solver.problem import Ints, Mask


@dataclass(frozen=True, eq=False)
class Scope:
    free: Ints  # (N, R), before any of `units` is evicted
    units: Mask  # those that may be
    limits: dict[int, Ints]  # (N,) for each shape: the most pods that a node may take
    most: Counter[int]  # the most pods of each shape that are placed

    @classmethod
    def of(cls, task: Task, units: Mask, extras: bool = False, free: Ints | None = None) -> "Scope":
        """Without `extras`, the scope may leave out pods beyond the minimum."""
        free = task.problem.free if free is None else free
        most = task.demand if extras else task.useful
        headroom = task.headroom(free + task.units.freed(units))
        usable = task.region >= 0
        limits = {
            shape: np.minimum(headroom[shape], most[shape]) * usable for shape in sorted(headroom)
        }
        return cls(free, units, limits, most)

    @property
    def nodes(self) -> Mask:
        return sum(self.limits.values(), np.zeros(len(self.free), dtype=np.int64)) > 0

    def on(self, nodes: Mask) -> "Scope":
        return replace(self, limits={shape: pods * nodes for shape, pods in self.limits.items()})

    def pieces(self, units: Units) -> Ints:
        """The pieces that may be evicted from nodes that may take a pod."""
        return np.flatnonzero(self.units[units.unit] & self.nodes[units.node])

    def reach(self, units: Units, pieces: Ints) -> Ints:
        """On how many nodes each unit can make room for one plan."""
        return np.minimum(np.bincount(units.unit[pieces], minlength=units.count), self.most.total())
