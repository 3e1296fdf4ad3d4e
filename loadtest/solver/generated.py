"""Seeded clusters of 8-GPU nodes in racks and blocks, and the trees to place on them.

A node runs about 20 pods: two daemons, pods of GPU jobs, and replicas of CPU-only services.
"""

from random import Random

import numpy as np

from loadtest.solver.cluster import CPU, MEMORY, PRIORITIES, TREE_PRIORITY, Cluster, amounts
from solver.problem import Group, Problem, Topology

RACK_NODES, BLOCK_NODES = 20, 200
NODE = amounts(96, 768, 8, pods=110)
KINDS = ("flat", "block", "replicas")
# Pods in the tree: GPUs a pod, and the number of replicas in a `replicas` tree.
TREES = {8: (8, 2), 128: (4, 8), 1024: (1, 16)}
WEEK = 7 * 86400


def generate(nodes: int, pods: int, kind: str, seed: int, *, idle: float = 0.0) -> Problem:
    """A tree on a cluster whose GPUs are 98% taken, except on an `idle` share of the nodes.

    `flat` is one gang, anywhere. `block` is one gang within a block. `replicas` is a composite
    within a block, of equal gangs that each stay within a rack.
    """
    random = Random(f"{nodes}-{pods}-{kind}-{seed}")
    cluster = Cluster([NODE] * nodes)
    room = [list(NODE) for _ in range(nodes)]
    daemon = amounts(0.5, 1, 0)
    daemons = [(node, daemon) for node in range(nodes)] * 2
    _run(cluster, room, daemons, 2 * TREE_PRIORITY, 0)
    _run_gpu_jobs(cluster, room, random, idle)
    _run_services(cluster, room, random)
    gpus, replicas = TREES[pods]
    return cluster.problem(_tree(nodes, pods, kind, replicas), amounts(8 * gpus, 64 * gpus, gpus))


def _tree(nodes: int, pods: int, kind: str, replicas: int) -> Group:
    rack, block = topology("rack", nodes, RACK_NODES), topology("block", nodes, BLOCK_NODES)
    if kind == "replicas":
        size = pods // replicas
        children = tuple(
            Group(f"replica-{index}", size, pending=((0, size),), topology=rack)
            for index in range(replicas)
        )
        return Group("tree", replicas, children=children, topology=block)
    return Group("tree", pods, pending=((0, pods),), topology={"flat": None, "block": block}[kind])


def topology(key: str, nodes: int, size: int) -> Topology:
    domain = np.arange(nodes, dtype=np.int64) // size
    return Topology(key, domain, tuple(f"{key}-{index}" for index in range(domain[-1] + 1)))


def _run(
    cluster: Cluster,
    room: list[list[int]],
    pods: list[tuple[int, tuple[int, ...]]],
    priority: int,
    started: int,
    mode: str | None = None,
    allowed: int | None = None,
) -> None:
    """Runs those of the pods that fit."""
    fitting = []
    for node, requests in pods:
        if requests[CPU] <= room[node][CPU] and requests[MEMORY] <= room[node][MEMORY]:
            room[node][CPU] -= requests[CPU]
            room[node][MEMORY] -= requests[MEMORY]
            fitting.append((node, requests))
    cluster.run(fitting, priority, started, mode, allowed)


def _priority(random: Random) -> int:
    return random.choices(PRIORITIES, (5, 3, 2))[0]


def _run_gpu_jobs(cluster: Cluster, room: list[list[int]], random: Random, idle: float) -> None:
    """Lone pods, and groups of up to 16 on nearby nodes. 3% of the jobs outrank the tree."""
    vacant = [
        0 if random.random() < idle else random.choices((8, 7, 6), (88, 10, 2))[0] for _ in room
    ]
    for first in random.sample(range(len(room)), len(room)):
        while vacant[first]:
            gpus = random.choice([size for size in (1, 1, 1, 2, 2, 4, 8) if size <= vacant[first]])
            mode = random.choices((None, "all", "single"), (70, 20, 10))[0]
            nodes = [first]
            if mode is not None:
                reach = range(max(first - RACK_NODES, 0), min(first + RACK_NODES, len(room)))
                nearby = [node for node in reach if node != first and vacant[node] >= gpus]
                nodes += random.sample(nearby, min(random.choice((1, 1, 3, 3, 7, 15)), len(nearby)))
            for node in nodes:
                vacant[node] -= gpus
            requests = amounts(
                gpus * random.choice((4, 6, 8)), gpus * random.choice((32, 48, 64)), gpus
            )
            priority = 2 * TREE_PRIORITY if random.random() < 0.03 else _priority(random)
            allowed = random.choice((0, 1)) if mode == "single" and random.random() < 0.5 else None
            pods = [(node, requests) for node in nodes]
            _run(cluster, room, pods, priority, random.randrange(WEEK), mode, allowed)


def _run_services(cluster: Cluster, room: list[list[int]], random: Random) -> None:
    """About 14 replicas a node, anywhere in the cluster. A fifth of the services have a budget."""
    places = [node for node in range(len(room)) for _ in range(random.randint(11, 17))]
    random.shuffle(places)
    while places:
        cpus = random.choice((0.25, 0.5, 1, 2, 4, 6))
        requests = amounts(cpus, cpus * random.choice((2, 4, 8)), 0)
        pods = [(places.pop(), requests) for _ in range(min(random.randint(2, 30), len(places)))]
        allowed = random.choice((0, 1, 1, 2, 3)) if random.random() < 0.2 else None
        _run(cluster, room, pods, _priority(random), random.randrange(WEEK), None, allowed)
