"""The command that measures how many racks a gang spans: `python -m loadtest.solver.spans`.

A gang of whole or half nodes prefers racks, then blocks, on a cluster that is partly taken. The
fewest racks possible come from a dynamic program here, which shares no code with the solver.
"""

from itertools import accumulate, product
from random import Random
from statistics import mean

from loadtest.solver.cluster import Cluster, amounts
from loadtest.solver.generated import NODE, topology
from loadtest.solver.measure import TIME_LIMIT
from loadtest.solver.report import table
from solver.problem import Group, Problem
from solver.search import solve

NODES, RACK_NODES, BLOCK_NODES = 1000, 10, 100
SIZES, SEEDS = (4, 16, 32, 64, 128), 10
# Whether the gang prefers blocks too, and whether it must evict.
CASES = {
    "Racks, in free room": (False, False),
    "Racks and blocks, in free room": (True, False),
    "Racks, with victims": (False, True),
    "Racks and blocks, with victims": (True, True),
}


def generate(pods: int, seed: int, blocks: bool, evicting: bool) -> tuple[Problem, list[int]]:
    """Also the pods that each rack takes at the least cost.

    With victims, a node that is not taken for good runs one cheap pod for each that would fit.
    """
    random, cluster = Random(f"spans-{pods}-{seed}"), Cluster([NODE] * NODES)
    gpus, room = random.choice((4, 8)), [0] * (NODES // RACK_NODES)
    taken = [random.uniform(0.2, 1) for _ in room]
    for node, _ in product(range(NODES), range(8 // gpus)):
        stays = random.random() < taken[node // RACK_NODES]
        room[node // RACK_NODES] += not stays
        if stays or evicting:
            cluster.run([(node, amounts(8, 64, gpus))], 500 if stays else 0, started=0)
    levels = topology("rack", NODES, RACK_NODES), topology("block", NODES, BLOCK_NODES)
    root = Group("tree", pods, pending=((0, pods),), preferred=levels[: 1 + blocks])
    return cluster.problem(root, amounts(8, 64, gpus)), room


def fewest_racks(room: list[int], pods: int, per_block: int) -> int:
    """Among the plans in the fewest blocks."""
    most = {(0, 0): 0}  # by blocks and racks
    for first in range(0, len(room), per_block):
        sums = list(accumulate(sorted(room[first : first + per_block], reverse=True)))
        for ((blocks, racks), held), (more, added) in product(list(most.items()), enumerate(sums)):
            key = blocks + 1, racks + more + 1
            most[key] = max(most.get(key, 0), held + added)
    return min(key for key, held in most.items() if held >= pods)[1]


def ratio(pods: int, seed: int, blocks: bool, evicting: bool) -> float:
    problem, room = generate(pods, seed, blocks, evicting)
    plan = solve(problem, TIME_LIMIT)
    racks = {placement.node // RACK_NODES for placement in plan.placements}
    assert sum(placement.count for placement in plan.placements) == pods
    assert plan.cost.victims == (((0, pods),) if evicting else ())
    return len(racks) / fewest_racks(room, pods, BLOCK_NODES // RACK_NODES if blocks else len(room))


def main() -> None:
    rows = []
    for label, case in CASES.items():
        ratios = [ratio(pods, seed, *case) for pods, seed in product(SIZES, range(SEEDS))]
        fewest = f"{ratios.count(1)} of {len(ratios)}"
        rows.append((label, f"{mean(ratios):.3f}x", f"{max(ratios):.2f}x", fewest))
    print(table(("The gang prefers", "Racks over the fewest, mean", "Most", "The fewest"), rows))


if __name__ == "__main__":
    main()
