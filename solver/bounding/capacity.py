"""An upper bound on what fits, by counting pods. It settles most trees that cannot start."""

import numpy as np

from solver.prepare.arrays import sum_by
from solver.prepare.task import Task
from solver.prepare.tree import Subtree
from solver.problem import Ints


def most_pods(task: Task, room: Ints) -> int:
    """No plan places more pods in this room. 0 proves that there is no plan."""
    everywhere = np.zeros(task.size, dtype=np.int64)
    return int(most_in(task, task.root, room, task.headroom(room), everywhere, 1)[0])


def most_in(
    task: Task, part: Subtree, room: Ints, headroom: dict[int, Ints], region: Ints, size: int
) -> Ints:
    """The same bound for one group, in each of `size` numbered sets of nodes."""
    return _Count(task, room, headroom).bound(part, region, size)[1]


def _total(region: Ints, amounts: Ints, size: int) -> Ints:
    return sum_by(region + 1, amounts, size + 1)[1:]


class _Count:
    def __init__(self, task: Task, room: Ints, headroom: dict[int, Ints]) -> None:
        self._task, self._room, self._headroom = task, room, headroom

    def bound(self, part: Subtree, outer: Ints, outer_size: int) -> tuple[Ints, Ints]:
        """For each outer region: how many groups like `part` start, and the most pods of one."""
        region = part.divide(outer)
        size = int(region.max(initial=-1)) + 1 if part.topology else outer_size
        demand = part.demand()
        headroom = {shape: _total(region, self._headroom[shape], size) for shape in demand}
        none = np.zeros(size, dtype=np.int64)
        pods = sum((np.minimum(headroom[shape], count) for shape, count in demand.items()), none)
        # Counts stop at the tree's demand on each node, which is as many as can matter.
        copies = sum(headroom.values(), none) // max(1, part.fewest)
        required = part.required()
        for shape, count in required.items():
            copies = np.minimum(copies, headroom[shape] // count)
        if len(required) > 1:
            copies = copies * self._shares_room(required, region, size)
        if part.kinds:
            started, below = none, none
            for kind in part.kinds:
                kind_copies, kind_pods = self.bound(kind[0], region, size)
                kind_copies = np.minimum(kind_copies, len(kind))
                started = started + kind_copies * (kind[0].need > 0)
                below = below + kind_copies * kind_pods
            pods = np.minimum(pods, below) * (started >= part.need)
        pods = pods * ((copies > 0) & (pods >= part.fewest))
        copies = copies * (pods > 0)
        if part.topology is None:
            return copies, pods
        parent, most = np.zeros(size, dtype=np.int64), np.zeros(outer_size, dtype=np.int64)
        parent[region[region >= 0]] = outer[region >= 0]
        np.maximum.at(most, parent, pods)
        return sum_by(parent, copies, outer_size), most

    def _shares_room(self, required: dict[int, int], region: Ints, size: int) -> Ints:
        """1 for the regions whose room, added up, holds all these shapes at once."""
        wanted = np.zeros(self._room.shape[1])
        usable = np.zeros(len(region), dtype=np.bool_)
        for shape, count in required.items():
            requests = self._task.problem.shapes[shape].requests
            wanted += float(count) * (requests if requests.ndim == 1 else requests.min(axis=0))
            usable |= self._headroom[shape] > 0
        holds = np.ones(size, dtype=np.int64)
        for column in np.flatnonzero(wanted):
            room = np.bincount(region + 1, np.maximum(self._room[:, column], 0) * usable, size + 1)
            holds &= room[1:] >= wanted[column] * (1 - 1e-9)  # sums of floats are rounded
        return holds
