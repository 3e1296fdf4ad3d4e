"""Clusters with the node and pod shapes of Alibaba's 2023 GPU trace.

The trace has no groups, racks or priorities, and is never full. So pods are drawn from it until
97% of the GPUs are taken, `qos` stands in for priority, and some pods are joined into `all` groups.
A share of a GPU counts as a whole one, as it does for the stock device plugin.
"""

from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np

from loadtest.solver.cluster import CPU, GPU, PRIORITIES, Cluster, amounts
from loadtest.solver.traces import amount, read
from solver.problem import Group, Problem

GANGS = ((8, 8), (32, 4), (128, 2), (64, 8))  # pods, GPUs a pod
_LOW, _MIDDLE, _HIGH = PRIORITIES
_PRIORITY = {"BE": _LOW, "Burstable": _MIDDLE, "LS": _HIGH, "Guaranteed": _HIGH}
_FULL = 0.97


@dataclass(frozen=True)
class Trace:
    """The capacity of each GPU node, and the requests and priority of each pod."""

    nodes: list[tuple[int, ...]]
    pods: list[tuple[tuple[int, ...], int]]


def load(folder: Path) -> Trace:
    """Reads the `csv` folder of cluster-trace-gpu-v2023."""
    sizes = {"cpu_milli": amount, "memory_mib": amount}
    nodes = read(folder / "openb_node_list_all_node.csv", {**sizes, "gpu": int})
    pods = read(
        folder / "openb_pod_list_default.csv",
        {**sizes, "num_gpu": int, "qos": _PRIORITY.__getitem__},
    )
    return Trace(
        [amounts(cpu / 1000, memory / 1024, gpus, 110) for cpu, memory, gpus in nodes if gpus],
        [(amounts(cpu / 1000, memory / 1024, gpus), rank) for cpu, memory, gpus, rank in pods],
    )


def generate(trace: Trace, pods: int, gpus: int, seed: int) -> Problem:
    """One gang, of a priority above all others, on the full cluster."""
    random = Random(f"alibaba-{pods}-{gpus}-{seed}")
    cluster = Cluster(trace.nodes)
    room = cluster.capacity.T.copy()
    spare = (1 - _FULL) * room[GPU].sum()
    for started in range(40 * len(trace.nodes)):
        if room[GPU].sum() <= spare:
            break
        requests, priority = random.choice(trace.pods)
        column = np.array(requests)[:, None]
        size = random.choice((2, 4, 8)) if random.random() < 0.1 else 1
        members = []
        for _ in range(size):
            fitting = np.flatnonzero((room >= column).all(axis=0))
            if len(fitting):
                # A node is drawn in proportion to its free GPUs, or CPUs for a pod without one.
                weights = room[GPU if requests[GPU] else CPU, fitting] + 1e-9
                node = int(random.choices(fitting, cum_weights=weights.cumsum())[0])
                room[:, node] -= requests
                members.append((node, requests))
        cluster.run(members, priority, started, "all" if size > 1 else None)
    root = Group("tree", pods, pending=((0, pods),))
    return cluster.problem(root, amounts(8 * gpus, 32 * gpus, gpus))
