"""Small problems written as keywords. Amounts are GPUs, or (GPUs, CPUs)."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from solver.amounts import Resource
from solver.problem import Candidates, Group, Matches, Problem, Shape, Topology
from solver.search import solve

RESOURCES = (Resource("nvidia.com/gpu", accelerator=True), Resource("cpu", "milli"))
LOW, MIDDLE, HIGH = 0, 50, 100
NO_HURRY = 120.0


def ints(values):
    return np.array(list(values), dtype=np.int64)


def amounts(size):
    gpus, cpus = size if isinstance(size, tuple) else (size, 0)
    return [gpus, cpus * 1000]


@dataclass
class Running:
    """A running pod. Pods with the same `unit` go together."""

    node: int
    size: object = 1
    priority: int = LOW
    unit: object = None
    budget: int | None = None
    gang: int = -1
    started: int = 0


def gang(pods, *, name="workers", minimum=None, shape=0, **fields):
    return Group(name, minimum or pods, pending=((shape, pods),), **fields)


def parent(*children, minimum=None, name="train", **fields):
    return Group(name, minimum or len(children), children, **fields)


def topology(key, domains):
    names = tuple(f"{key.rpartition('/')[2][0]}{index}" for index in range(max(domains) + 1))
    return Topology(key, ints(domains), names)


def hosts(nodes):
    return topology("kubernetes.io/hostname", range(nodes))


def matches(nodes, *shapes, running=(), fixed=()):
    return Matches(shapes, ints(running), np.bincount(ints(fixed), minlength=nodes))


def shape(size, nodes, *, only=None, preference=None):
    eligible = np.isin(np.arange(nodes), range(nodes) if only is None else only)
    return Shape(ints(amounts(size)), eligible, None if preference is None else ints(preference))


def problem(nodes, root, *, shapes=(1,), running=(), budgets=(), surplus=(), **fields):
    """The tree's priority is `HIGH`. Row i of the candidates is `running[i]`."""
    capacity = ints(map(amounts, nodes)).reshape(-1, 2)
    node = ints(pod.node for pod in running)
    requests = ints(amounts(pod.size) for pod in running).reshape(-1, 2)
    free = capacity.copy()
    np.subtract.at(free, node, requests)
    numbers = {}
    keys = [row if pod.unit is None else pod.unit for row, pod in enumerate(running)]
    covered = [row for row, pod in enumerate(running) if pod.budget is not None]
    return Problem(
        nodes=tuple(f"n{index}" for index in range(len(nodes))),
        resources=RESOURCES,
        capacity=capacity,
        free=free,
        shapes=tuple(s if isinstance(s, Shape) else shape(s, len(nodes)) for s in shapes),
        root=root,
        priority=HIGH,
        candidates=Candidates(
            node=node,
            requests=requests,
            unit=ints(numbers.setdefault(key, len(numbers)) for key in keys),
            priority=ints(pod.priority for pod in running),
            budget_pod=ints(covered),
            budget=ints(running[row].budget for row in covered),
            allowed=ints(budgets),
            started=ints(pod.started for pod in running),
            gang=ints(pod.gang for pod in running),
            surplus=ints(surplus),
        ),
        **fields,
    )


def plan_for(*arguments, **keywords):
    return solve(problem(*arguments, **keywords), NO_HURRY)


def evicted(plan):
    return sorted(victim.unit for victim in plan.victims)


def nodes_of(plan, group=None):
    """One entry for each placed pod."""
    chosen = [p for p in plan.placements if group in (None, p.group)]
    return sorted(p.node for p in chosen for _ in range(p.count))


def pods_by_group(plan):
    return Counter(p.group for p in plan.placements for _ in range(p.count))
