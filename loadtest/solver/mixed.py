"""Seeded full clusters, and trees of rack-bound replicas that each have three shapes of pod.

A node has 8 GPUs, and runs about three GPU pods and three CPU-only pods.
"""

from dataclasses import replace
from random import Random

import numpy as np

from loadtest.solver.cluster import CPU, PRIORITIES, Cluster, amounts
from loadtest.solver.generated import NODE, WEEK, topology
from solver.problem import Group, Matches, Problem, Repulsion

RACK_NODES = 10
ROLES = ("leader", "prefill", "decode")
# For each role: its pods in one replica, and what each asks for.
SHAPES = {
    "a": ((1, amounts(8, 32, 0)), (2, amounts(32, 256, 4)), (4, amounts(16, 128, 2))),
    "b": ((1, amounts(4, 16, 0)), (2, amounts(64, 512, 8)), (4, amounts(8, 64, 1))),
    "c": ((1, amounts(16, 64, 1)), (3, amounts(24, 256, 4)), (3, amounts(28, 96, 2))),
    "d": ((1, amounts(8, 32, 0)), (2, amounts(64, 512, 8)), (4, amounts(32, 256, 4))),
}
VARIANTS = ("plain", "block", "apart", "budgets", "all")


def generate(nodes: int, replicas: int, shapes: str, variant: str, seed: int) -> Problem:
    """`block` keeps the tree within a block, `apart` allows a node one decode pod, and `budgets`
    gives a third of the services and `single` groups a disruption budget. `all` does all three.
    """
    random = Random(f"mixed-{nodes}-{replicas}-{shapes}-{variant}-{seed}")
    cluster = _full(nodes, random, 1 / 3 if variant in ("budgets", "all") else 0)
    rack = topology("rack", nodes, RACK_NODES)
    children = []
    for index in range(replicas):
        roles = tuple(
            Group(f"{ROLES[shape]}-{index}", pods, pending=((shape, pods),))
            for shape, (pods, _) in enumerate(SHAPES[shapes])
        )
        children.append(Group(f"replica-{index}", len(roles), roles, topology=rack))
    root = Group("tree", replicas, tuple(children))
    if variant in ("block", "all"):
        size = min(nodes, max(10, replicas) * RACK_NODES)
        root = replace(root, topology=topology("block", nodes, size))
    problem = cluster.problem(root, *(requests for _, requests in SHAPES[shapes]))
    if variant in ("apart", "all"):
        decode = Matches((2,), np.zeros(0, np.int64), np.zeros(nodes, np.int64))
        rule = Repulsion(2, topology("hostname", nodes, 1), decode, "anti-affinity")
        problem = replace(problem, rules=(rule,))
    return problem


def _full(nodes: int, random: Random, budgeted: float) -> Cluster:
    """Every GPU is taken. One GPU job in four is a group of 2 to 8 pods on nearby nodes."""
    cluster, vacant, cpus = Cluster([NODE] * nodes), [8] * nodes, [NODE[CPU]] * nodes

    def run(where: list[int], requests: tuple[int, ...], mode: str | None, service: bool) -> None:
        has_budget = (service or mode == "single") and random.random() < budgeted
        allowed = random.choice((0, 1, 1, 2, 3)) if has_budget else None
        pods = []
        for node in where:
            if requests[CPU] <= cpus[node]:
                cpus[node] -= requests[CPU]
                pods.append((node, requests))
        priority = random.choices(PRIORITIES, (5, 3, 2))[0]
        cluster.run(pods, priority, random.randrange(WEEK), mode, allowed)

    for first in random.sample(range(nodes), nodes):
        while vacant[first]:
            gpus = random.choice([n for n in (1, 2, 2, 4, 4, 8) if n <= vacant[first]])
            mode, where = random.choices((None, "all", "single"), (75, 18, 7))[0], [first]
            if mode is not None:
                reach = range(max(first - RACK_NODES, 0), min(first + RACK_NODES, nodes))
                nearby = [node for node in reach if node != first and vacant[node] >= gpus]
                where += random.sample(nearby, min(random.choice((1, 1, 3, 3, 7)), len(nearby)))
            for node in where:
                vacant[node] -= gpus
            run(where, amounts(gpus * random.choice((4, 6, 8)), gpus * 64, gpus), mode, False)
    places = random.sample([*range(nodes)] * 3, 3 * nodes)
    while places:
        where = [places.pop() for _ in range(min(random.randint(2, 30), len(places)))]
        size = random.choice((4, 8, 12, 16))
        run(where, amounts(size, 4 * size, 0), None, True)
    return cluster
