"""An upper bound on what fits, by counting pods. It settles most trees that cannot start."""

import numpy as np

from solver.prepare.arrays import sum_by
from solver.prepare.task import Task
from solver.prepare.tree import Subtree
from solver.problem import Ints


def most_pods(task: Task, room: Ints) -> int:
    """No plan places more pods in this room. 0 proves that there is no plan."""
    everywhere = np.zeros(task.size, dtype=np.int64)
    return int(most_in(task, task.root, room, task.headroom(room), everywhere, 1)[1][0])


def most_in(
    task: Task, part: Subtree, room: Ints, headroom: dict[int, Ints], outer: Ints, outer_size: int
) -> tuple[Ints, Ints]:
    """For each outer region: how many groups like `part` start, and the most pods of one."""
    region = part.divide(outer)
    size = int(region.max(initial=-1)) + 1 if part.topology else outer_size
    demand = part.demand()
    fit = {shape: sum_by(region + 1, headroom[shape], size + 1)[1:] for shape in demand}
    none = np.zeros(size, dtype=np.int64)
    pods = sum((np.minimum(fit[shape], count) for shape, count in demand.items()), none)
    # Counts stop at the tree's demand on each node, which is as many as can matter.
    copies = sum(fit.values(), none) // max(1, part.fewest)
    required = part.required()
    for shape, count in required.items():
        copies = np.minimum(copies, fit[shape] // count)
    if len(required) > 1 and task.size:
        usable = np.any([headroom[shape] > 0 for shape in required], axis=0)
        least = [np.atleast_2d(task.problem.shapes[s].requests).min(axis=0) for s in required]
        wanted = np.array(list(required.values()), dtype=np.float64) @ least
        for column in np.flatnonzero(wanted):  # the shapes share the region's room
            there = np.bincount(region + 1, np.maximum(room[:, column], 0) * usable, size + 1)
            copies = copies * (there[1:] >= wanted[column] * (1 - 1e-9))  # sums of floats round
    if part.kinds:
        started, below = none, none
        for kind in part.kinds:
            kind_copies, kind_pods = most_in(task, kind[0], room, headroom, region, size)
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
