"""Teams for any seeded problem: balances for other teams' pods, and ceilings for its own."""

from dataclasses import replace
from random import Random

import numpy as np

from solver.problem import Balance, Ceiling


def with_teams(problem, seed):
    random, pods = Random(f"teams-{seed}"), problem.candidates

    def amounts(*shape, among=(0, 1, 1, 2, 3)):
        values = random.choices(among, k=int(np.prod(shape)))
        return np.array(values, dtype=np.int64).reshape(shape) * scale

    def by_unit(values):
        return np.array(random.choices(values, k=len(pods) + 1), dtype=np.int64)[pods.unit]

    scale = random.choice((1, 1, 1, 2**40 + 1))
    team = by_unit((0, 1, 1, 2, 2, 3))  # 0 is its own, and the last is a parent of two others
    balances = []
    for members in random.sample(([1], [2], [3], [1, 2]), random.randint(0, 3)):
        rows, width = np.flatnonzero(np.isin(team, members)), random.choice((1, 1, 2, 3))
        surplus = amounts(width, among=(-1, 0, 1, 1, 2, 2, 3, 5))
        balances.append(Balance(rows, amounts(len(rows), width), surplus, seed % 3 > 0, "balance"))
    ceilings = []
    for members in random.sample(([0], [0], [0, 1]), random.choice((0, 1, 1, 2))):
        rows = np.flatnonzero(np.isin(team, members))
        asks, headroom = amounts(len(problem.shapes)), random.randint(-2, 8) * scale
        ceilings.append(Ceiling(asks, rows, amounts(len(rows)), headroom, "ceiling"))
    borrowed = (by_unit((0, 1)) > 0) & (team > 0)
    priority = np.where(borrowed, pods.priority + 1000 * by_unit((0, 0, 1)), pods.priority)
    candidates = replace(pods, priority=priority, borrowed=borrowed)
    return replace(
        problem, candidates=candidates, balances=tuple(balances), ceilings=tuple(ceilings)
    )


def reordered_teams(problem, new_row, shapes):
    return replace(
        problem,
        balances=tuple(replace(b, candidates=new_row[b.candidates]) for b in problem.balances),
        ceilings=tuple(
            replace(c, asks=c.asks[shapes], candidates=new_row[c.candidates])
            for c in problem.ceilings
        ),
    )
