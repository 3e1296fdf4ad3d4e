"""Plans with moves on fragmented nodes, against emptying the least-used nodes first."""

import random
import time
from itertools import product
from statistics import median
from typing import Annotated, NamedTuple

import numpy as np
import typer

from loadtest.solver.measure import TIME_LIMIT
from loadtest.solver.report import table
from solver.amounts import Resource
from solver.problem import Candidates, Group, Moves, Problem, Shape
from solver.search import solve

_GPUS = 8
_RESOURCES = Resource("nvidia.com/gpu", accelerator=True), Resource("cpu", "milli")
_CAPACITY = np.array([_GPUS, 96_000])
# By name: the sizes of the running pods, in GPUs, and the fewest GPUs in use on a node.
MIXES = {
    "mostly one GPU": ((1, 1, 1, 2, 4), 1),
    "mixed sizes": ((1, 2, 4), 2),
    "nearly full": ((1, 1, 2, 4), 4),
}
SIZES = (4, 16, 64)


class Result(NamedTuple):
    seconds: float
    proven: bool
    ours: int  # pods moved
    theirs: int


def generate(nodes: int, mix: str, pods: int, seed: int) -> Problem:
    """No node is empty, every running pod is movable, and the gang needs whole nodes."""
    dice, (sizes, least) = random.Random(f"{mix} {pods} {seed}"), MIXES[mix]
    rows = []
    for node in range(nodes):
        left = dice.randint(least, _GPUS)
        while left:
            left -= (gpus := min(left, dice.choice(sizes)))
            rows.append((node, gpus, gpus * dice.choice((4000, 8000, 12_000))))
    node_of, requests = np.array(rows)[:, 0], np.array(rows)[:, 1:]
    free = (capacity := np.tile(_CAPACITY, (nodes, 1))).copy()
    np.subtract.at(free, node_of, requests)
    anywhere, zeros = np.ones(nodes, dtype=np.bool_), np.zeros(len(rows), dtype=np.int64)
    return Problem(
        tuple(f"node-{number}" for number in range(nodes)),
        _RESOURCES,
        capacity,
        free,
        (Shape(np.array([_GPUS, 64_000]), anywhere),),
        Group("gang", pods, pending=((0, pods),)),
        priority=1,
        candidates=Candidates(node_of, requests, np.arange(len(rows)), zeros),
        moves=Moves((anywhere,), zeros, zeros.astype(np.bool_)),
    )


def least_used_first(problem: Problem) -> int:
    """The pods on the nodes with the fewest GPUs in use. They are taken to find a place."""
    emptied = np.argsort(-problem.free[:, 0], kind="stable")[: problem.root.minimum]
    return int(np.isin(problem.candidates.node, emptied).sum())


def measure(problem: Problem) -> Result:
    began = time.perf_counter()
    plan = solve(problem, TIME_LIMIT)
    seconds = time.perf_counter() - began
    if not plan.destinations:
        raise RuntimeError(f"no plan with moves was found: {plan.outcome}")
    return Result(seconds, plan.proven, len(plan.destinations), least_used_first(problem))


def main(
    nodes: Annotated[int, typer.Option(min=200)] = 1000,
    seeds: Annotated[int, typer.Option(min=1)] = 10,
) -> None:
    """Gangs of 4 to 64 whole nodes, each on so many seeded clusters of each kind."""
    found = {
        mix: [measure(generate(nodes, mix, *case)) for case in product(SIZES, range(seeds))]
        for mix in MIXES
    }
    rows = []
    for name, results in (found | {"all": [r for each in found.values() for r in each]}).items():
        seconds, proven, ours, theirs = zip(*results, strict=True)
        times = f"{median(seconds):.2f} / {max(seconds):.2f}"
        moved = f"{sum(ours):,}", f"{sum(theirs):,}", f"{sum(ours) / sum(theirs):.2f}x"
        rows.append((name, f"{sum(proven)} of {len(proven)}", times, *moved))
    header = "Nodes", "Proven", "Seconds, median / most", "Pods moved", "Least-used first", "Ratio"
    typer.echo(table(header, rows))


if __name__ == "__main__":
    typer.run(main)
