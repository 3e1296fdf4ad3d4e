"""Plans with moves, against trying every arrangement."""

import itertools
import random
from dataclasses import replace

import numpy as np
import pytest

from solver.check_moves import move_faults
from solver.plan import Outcome
from solver.problem import Moves
from solver.search import solve
from tests.solver.builders import HIGH, NO_HURRY, Running, gang, problem, topology


def with_moves(sizes, pods, root, size, fixed=(), nowhere=(), at_once=False):
    """`pods` are each a node, a size and a unit. None of them may move to `nowhere`."""
    running = [Running(node, amount, unit=unit) for node, amount, unit in pods]
    running += [Running(node, amount, HIGH) for node, amount in fixed]
    built = problem(sizes, root, shapes=[size], running=running)
    count, eligible = len(built.candidates), ~np.isin(np.arange(len(sizes)), nowhere)
    moves = Moves((eligible,), np.zeros(count, np.int64), np.full(count, at_once))
    return replace(built, moves=moves)


def fewest_moves(built, count, size, domains):
    pods, free, nodes = built.candidates, built.free[:, 0], range(len(built.nodes))
    amounts, eligible = pods.requests[:, 0], np.flatnonzero(built.moves.eligible[0])
    units, best = np.unique(pods.unit[pods.priority < built.priority]).tolist(), None
    for going in (c for n in range(len(units) + 1) for c in itertools.combinations(units, n)):
        rows = np.flatnonzero(np.isin(pods.unit, going))
        if best is not None and len(rows) >= best:
            continue
        left = np.bincount(pods.node[rows], amounts[rows], len(free))
        for places in itertools.product(eligible, repeat=len(rows)):
            comes = np.bincount(np.array(places, np.int64), amounts[rows], len(free))
            room = free + np.where(built.moves.at_once[0] & (comes > 0), 0, left) - comes
            fits = [sum(room[n] // size for n in nodes if domains[n] == d) for d in set(domains)]
            if (room >= 0).all() and max(fits) >= count:
                best = len(rows)
                break
    return best


@pytest.mark.parametrize("first", range(0, 400, 200))
def test_the_fewest_moves_are_found_and_proven(first):
    moved = 0
    for seed in range(first, first + 200):
        rng = random.Random(seed)
        free, pods = [rng.choice([4, 6, 8]) for _ in range(4)], []
        sizes, count, size = list(free), rng.choice([1, 1, 2]), rng.choice([4, 6])
        fixed = [(node, 1) for node in range(4) if rng.random() < 0.2]
        for node, _ in fixed:
            free[node] -= 1
        for index, node in enumerate([0, 1, 2, 3, rng.randrange(4)]):
            if amount := min(free[node], rng.choice([1, 2, 3, 4])):
                free[node] -= amount
                pods.append((node, amount, f"u{rng.choice([index, index, index, 0])}"))
        domains = rng.choice([[0, 0, 0, 0], [0, 0, 1, 1]])
        root = gang(count, topology=topology("rack", domains))
        nowhere = [node for node in range(4) if rng.random() < 0.15]
        built = with_moves(sizes, pods, root, size, fixed, nowhere, rng.random() < 0.3)

        built = replace(built, node_rank=np.array(rng.sample(range(4), 4)))

        plan, best = solve(built, NO_HURRY), fewest_moves(built, count, size, domains)

        assert plan.proven, seed
        assert (len(plan.destinations) if plan.placements else None) == best, seed
        units = [victim.unit for victim in plan.victims]
        assert not list(move_faults(built, plan.placements, units, plan.destinations)), seed
        moved += bool(best)
    assert moved > 30


def test_a_pod_moves_into_the_room_of_another_unless_it_needs_its_place_at_once():
    def plan(at_once):
        pods, fixed = [(0, 4, "large"), (1, 2, "small")], [(1, 3), (2, 6)]
        return solve(with_moves([8, 8, 8], pods, gang(1), 8, fixed, (), at_once), NO_HURRY)

    assert sorted(plan(False).destinations) == [(0, 1), (1, 2)]
    assert plan(True).outcome is Outcome.UNSCHEDULABLE


@pytest.mark.parametrize(
    ("destinations", "said"),
    [([], "one destination"), ([(0, 0)], "n0 has no room"), ([(0, 2)], "may not move to n2")],
)
def test_the_checker_refuses_a_move_without_a_place(destinations, said):
    built = with_moves([8, 8, 8], [(0, 1, "a")], gang(1), 8, [(1, 1), (2, 1)], [2])
    plan = solve(built, NO_HURRY)

    [fault] = move_faults(built, plan.placements, [0], destinations)

    assert said in fault
