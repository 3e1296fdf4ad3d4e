"""Among equally cheap plans, one that spans the fewest domains of the preferred topologies."""

from collections import defaultdict

import numpy as np

from solver.exact.model import Model
from solver.exact.program import Terms
from solver.heuristic.compact import needed
from solver.prepare.room import Solution
from solver.prepare.task import Task
from solver.problem import Group, Ints, Topology


def nodes_of(group: Group, solution: Solution) -> list[int]:
    """Where the group's placed pods are."""
    names = {below.name for below in group.walk()}
    return [placement.node for placement in solution.placements if placement.group in names]


def running_on(group: Group) -> list[int]:
    return [node for below in group.walk() for node in below.running_on]


def spans(group: Group, solution: Solution) -> list[int]:
    """How many domains the group spans at each preferred level, the widest first."""
    nodes = nodes_of(group, solution) + running_on(group)
    return [len(set(level.domain[nodes].tolist())) for level in reversed(group.preferred)]


def footprint(group: Group, solution: Solution) -> Topology:
    """A topology with one domain: the nodes that the group can use without spanning more."""
    nodes = nodes_of(group, solution) + running_on(group)
    inside = np.all([np.isin(t.domain, t.domain[nodes]) for t in group.preferred], axis=0)
    return Topology("", inside.astype(np.int64) - 1, ("",))


def least_spans(task: Task, group: Group, solution: Solution, room: Ints) -> list[int]:
    """No plan in this room that places the same pods spans fewer."""
    pods: dict[int, int] = defaultdict(int)
    for placement in solution.placements:
        pods[placement.shape] += placement.count
    headroom = task.headroom(room)
    counts = [(headroom[shape], count) for shape, count in pods.items()]
    if len(pods) > 1:  # they share the room. Thousandths of a node keep the sums small.
        step = task.problem.capacity.max(axis=0) // 1000 + 1
        asks = [np.atleast_2d(task.problem.shapes[s].requests).min(axis=0) // step for s in pods]
        usable = (
            np.maximum(-(-room // step), 0) * np.any([n > 0 for n, _ in counts], axis=0)[:, None]
        )
        counts += zip(usable.T, (np.array(list(pods.values())) @ asks).tolist(), strict=True)
    anywhere = np.zeros(task.size, dtype=np.int64)
    return [
        max(int(needed(anywhere, level.domain + 1, each, count, 1)[0]) for each, count in counts)
        for level in reversed(group.preferred)
    ]


def span_terms(model: Model, group: Group) -> Terms:
    """The domains in use, for a group with every pod beneath it. A wider one outweighs the rest."""
    terms: Terms = defaultdict(int)
    weight = 1
    for level in group.preferred:
        counts, used = defaultdict(list), set(level.domain[running_on(group)].tolist())
        for zones in model.counts.values():
            for zone, variable in zones.items():
                counts[int(level.domain[zone])].append(variable)
        for domain in counts.keys() - used:
            terms[model.program.any_of(counts[domain])] += weight
        weight = min(2**40, weight * (len(counts) + 1))
    return terms
