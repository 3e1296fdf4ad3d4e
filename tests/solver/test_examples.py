"""The worked examples at the top of `covers.py` and `greedy.py`."""

import numpy as np

from solver.bounding.covers import list_covers
from solver.heuristic.greedy import preempt
from solver.prepare.clock import Clock
from solver.prepare.task import Scope, Task
from tests.solver.builders import NO_HURRY, Running, gang, problem


def test_the_covers_of_a_node_with_a_shared_unit():
    running = [Running(0, 1), Running(0, 1), Running(0, 2, unit="c"), Running(1, 2, unit="c")]
    task = Task(problem([4, 2], gang(2), shapes=[2], running=running))

    covers = list_covers(task, Scope.of(task, task.units.evictable), Clock.start(NO_HURRY))

    cover, unit = covers.all_victims()
    listed = [
        (covers.load[row, 0], "".join("abc"[u] for u in sorted(unit[cover == row])))
        for row in np.flatnonzero(covers.node == 0)
    ]
    assert listed == [(1, "ab"), (1, "c"), (2, "abc")]


def test_the_greedy_prices_a_unit_on_two_nodes_whole_and_shared():
    running = [Running(0, 2), *[Running(node, 2, unit="b", started=60) for node in (1, 2)]]
    task = Task(problem([2, 2, 2], gang(2), shapes=[2], running=running))

    whole, shared = (preempt(task, Clock.start(NO_HURRY), shared) for shared in (False, True))

    assert (whole.units.tolist(), {p.node for p in whole.placements}) == ([0, 1], {0, 1})
    assert (shared.units.tolist(), {p.node for p in shared.placements}) == ([1], {1, 2})
