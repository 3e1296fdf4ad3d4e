"""The solver and the plain model prove the same cost on clusters too large for exhaustive search.

At this size the greedy is often wrong and the solver's relaxations come into play.
`GANGSAT_SEEDS=5000` runs a twentieth as many problems.
"""

import os
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from loadtest.solver import plain
from loadtest.solver.cluster import PRIORITIES, Cluster, amounts
from loadtest.solver.measure import refute, run
from solver.problem import Group, Shape, Topology
from solver.search import solve

SEEDS = int(os.environ.get("GANGSAT_SEEDS", "200")) // 20
_FINISHED_REGION = 116  # a better plan turns up after one block is settled, with others to go


def medium_problem(seed):
    """Unequal nodes, full of small jobs, and a tree of one or two shapes."""
    random = Random(seed)
    size = random.randint(12, 36)
    capacity = [
        amounts(random.choice((24, 32)), 64, random.choice((4, 8)), 110) for _ in range(size)
    ]
    cluster, room = Cluster(capacity), np.array(capacity)
    grouped, guarded = random.choice((0.1, 0.4)), random.choice((0, 0.1, 0.5))
    for started in range(12 * size):
        requests = amounts(
            random.randint(1, 7), random.randint(1, 14), random.choice((0, 1, 1, 2, 4))
        )
        pods = []
        for _ in range(random.randint(2, 5) if random.random() < grouped else 1):
            if (room[node := random.randrange(size)] >= requests).all():
                room[node] -= requests
                pods.append((node, requests))
        allowed = random.randint(0, 2) if random.random() < guarded else None
        mode = random.choice(("all", "all", "single"))
        cluster.run(pods, random.choice(PRIORITIES), started, mode, allowed)
    rack, block = (
        Topology(f"by-{width}", np.arange(size) // width, tuple(map(str, range(size))))
        for width in (4, 12)
    )
    worker = amounts(random.randint(3, 12), random.randint(4, 24), random.choice((1, 2, 4)))
    leader = Shape(
        np.array(amounts(random.randint(4, 16), 8, random.randint(0, 1))), np.arange(size) % 7 > 0
    )
    extra = ((1, 1),) * (random.random() < 0.35)

    def gang(name, workers, topology):
        return Group(name, workers + len(extra), pending=((0, workers), *extra), topology=topology)

    outer = random.choice((None, block))
    if random.random() < 0.5:
        root = gang("tree", random.randint(3, 14), outer)
    else:
        workers, uneven = random.randint(2, 4), random.random() < 0.3
        children = tuple(
            gang(f"g{i}", workers + i * uneven, rack) for i in range(random.randint(2, 3))
        )
        root = Group("tree", len(children), children, topology=outer)
    problem = cluster.problem(root, worker)
    return replace(problem, shapes=(*problem.shapes, leader))


@pytest.mark.parametrize("seed", sorted({*range(SEEDS), _FINISHED_REGION}))
def test_two_independent_models_prove_the_same_cost(seed):
    problem = medium_problem(seed)
    ours = run(seed, "gangsat", lambda p: solve(p, 120), problem)
    theirs = run(seed, "plain", lambda p: plain.solve(p, 120), problem)
    refute(seed, {"gangsat": ours, "plain": theirs})
    assert theirs.proven
    assert ours.cost == theirs.cost
    assert ours.proven or ours.cost is None
