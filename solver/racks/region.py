"""The racks of one region, with the covers of their nodes.

A *pattern* is a number of replicas of each kind. A *fill* is a pattern in one rack, with a cover
for each of its nodes. A *share* is the part of a shared unit that runs in one rack.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from solver.bounding.covers import list_covers
from solver.plan import Placement
from solver.prepare.arrays import NONE, padded, ranges, row_ranks, starts
from solver.prepare.clock import Clock, TooLargeError
from solver.prepare.room import Solution
from solver.prepare.task import Scope, Task
from solver.problem import Ints, Mask
from solver.racks.replicas import Replicas

_MOST_PATTERNS, _MOST_COVERS = 400, 1_500_000
_LOADS_AT_ONCE = 30_000


@dataclass(frozen=True, eq=False)
class Fills:
    rack: Ints
    pattern: Ints
    covers: Ints  # (fills, nodes of a rack)

    def only(self, rows: Mask | Ints) -> "Fills":
        return Fills(self.rack[rows], self.pattern[rows], self.covers[rows])

    def joined(self, *others: "Fills") -> "Fills":
        """All of them, each once."""
        table = np.vstack([np.column_stack((f.rack, f.pattern, f.covers)) for f in (self, *others)])
        table = table[np.unique(row_ranks(table), return_index=True)[1]]
        return Fills(table[:, 0], table[:, 1], table[:, 2:])


class Racks:
    """`grid` has a row of nodes for each rack, padded with N. Cover 0 is the empty one."""

    def __init__(self, task: Task, replicas: Replicas, scope: Scope, clock: Clock) -> None:
        self.task, self.replicas, units = task, replicas, task.units
        nodes = np.flatnonzero(scope.nodes)
        # Nodes with shared units come first, so that a poor fill shows early.
        shared = np.bincount(units.node, (scope.units & (units.spread > 1))[units.unit], task.size)
        nodes = nodes[np.lexsort((-shared[nodes], replicas.rack[nodes]))]
        _, first, size = np.unique(replicas.rack[nodes], return_index=True, return_counts=True)
        self.grid = padded(first, size, nodes, task.size)
        limits = np.pad(np.stack(list(scope.limits.values()), axis=1), ((0, 1), (0, 0)))
        self.weight = _weights(task)
        self._choose_patterns(limits[self.grid].sum(axis=1), replicas.allowed[nodes[first]], scope)
        most = (self.patterns @ replicas.pods).max(axis=0, initial=0).tolist()
        pairs = zip(scope.limits.items(), most, strict=True)
        self._list(replace(scope, limits={s: np.minimum(pods, n) for (s, pods), n in pairs}), clock)
        self.none = Fills(NONE, NONE, np.zeros((0, self.grid.shape[1]), dtype=np.int64))

    def _choose_patterns(self, room: Ints, allowed: Mask, scope: Scope) -> None:
        """`alive[rack, pattern]` is false where no better plan can use the pair."""
        replicas, task = self.replicas, self.task
        free = np.maximum(scope.free + task.units.freed(scope.units), 0).astype(np.float64)
        free = np.pad(free, ((0, 1), (0, 0)))[self.grid].sum(axis=1) * (1 + 1e-9)
        asks = np.array(
            [np.atleast_2d(task.problem.shapes[s].requests).min(0) for s in scope.limits]
        )
        patterns = np.zeros((1, len(replicas.kinds)), dtype=np.int64)
        for kind, count in enumerate(replicas.count.tolist()):
            patterns = np.repeat(patterns, count + 1, axis=0)
            patterns[:, kind] = np.arange(len(patterns)) % (count + 1)
            pods = patterns @ replicas.pods
            wanted = pods @ asks.astype(np.float64)
            near = (pods <= room.max(axis=0)).all(axis=1) & (wanted <= free.max(axis=0)).all(axis=1)
            if near.sum() > _MOST_PATTERNS:
                raise TooLargeError
            patterns, pods, wanted = patterns[near], pods[near], wanted[near]
        fits = (pods <= room[:, None]).all(axis=2) & (wanted <= free[:, None]).all(axis=2)
        fits &= ((patterns == 0) | allowed[:, None]).all(axis=2) & patterns.any(axis=1)
        self.patterns, self.alive = patterns[fits.any(axis=0)], fits[:, fits.any(axis=0)]

    def _list(self, scope: Scope, clock: Clock) -> None:
        """Lists the covers, some nodes at a time. `exact` is false if a node has too many."""
        task, units = self.task, self.task.units
        load = np.zeros((1, len(scope.limits)), dtype=np.int64)
        parts = [(np.array([-1]), load, np.zeros((1, units.depth), dtype=np.int64))]
        victims, shared, count, self.exact = [(NONE, NONE)], [(NONE, NONE)], 1, True
        loads = np.prod([pods + 1.0 for pods in scope.limits.values()], axis=0) * scope.nodes
        batch = np.cumsum(np.minimum(loads, _LOADS_AT_ONCE)) // _LOADS_AT_ONCE
        for number in np.unique(batch[scope.nodes]):
            covers = list_covers(task, scope, clock, batch == number)
            clock.insist()
            self.exact &= not covers.unlisted.any()
            parts.append((covers.node, covers.load, covers.cost))
            for found, (cover, unit) in (
                (victims, covers.all_victims()),
                (shared, covers.shared_victims()),
            ):
                found.append((cover + count, unit))
            if (count := count + len(covers.node)) > _MOST_COVERS:
                raise TooLargeError
        self.node, load, self.cost = map(np.concatenate, zip(*parts, strict=True))
        _, sample, self.load = np.unique(row_ranks(load), return_index=True, return_inverse=True)
        self.loads = load[sample]
        self.first = 1 + starts(self.node[1:], task.size + 1)
        self._victims = tuple(map(np.concatenate, zip(*victims, strict=True)))
        self.sharer, unit = map(np.concatenate, zip(*shared, strict=True))
        self._first_pair = starts(self.sharer, count)
        # Cover `sharer[i]` evicts `piece[i]`, which is the part of a share on one node.
        row, place = np.zeros((2, task.size + 1), dtype=np.int64)
        row[self.grid], place[self.grid] = np.indices(self.grid.shape)
        node, width = self.node[self.sharer], self.grid.shape[1]
        keys = (row[node] * units.count + unit) * width + place[node]
        keys, self.piece = np.unique(keys, return_inverse=True)
        self.piece_place: Ints = keys % width
        keys, self.piece_share = np.unique(keys // width, return_inverse=True)
        self.share_rack, self.share_unit = np.divmod(keys, max(1, units.count))
        self.banned = np.zeros(count, dtype=np.bool_)

    def keep_to(self, units: Mask) -> None:
        """Bans the covers that evict any other unit."""
        cover, unit = self._victims
        self.banned[cover[~units[unit]]] = True

    def shares(self, fills: Fills) -> tuple[Ints, Ints]:
        """Pairs of a fill and a share that it evicts, each once."""
        covers, first, size = fills.covers.ravel(), self._first_pair, len(self.share_unit) + 1
        owner, rows = ranges(first[covers], first[covers + 1] - first[covers])
        pairs = owner // fills.covers.shape[1] * size + self.piece_share[self.piece[rows]]
        return np.divmod(np.unique(pairs), size)

    def solution(self, fills: Fills) -> Solution:
        """Deals the replicas to fills that together have room for all."""
        shapes, placed = sorted(self.task.demand), Counter[tuple[str, int, int]]()
        waiting = [list(reversed(kind)) for kind in self.replicas.kinds]
        for pattern, covers in zip(fills.pattern, fills.covers, strict=True):
            loads = zip(shapes, self.loads[self.load[covers]].T, strict=True)
            room = {shape: np.repeat(self.node[covers], pods).tolist() for shape, pods in loads}
            for kind, count in zip(waiting, self.patterns[pattern].tolist(), strict=True):
                for _ in range(min(count, len(kind))):
                    placed.update((leaf, shape, room[shape].pop()) for leaf, shape in kind.pop())
        cover, unit = self._victims
        victims = np.unique(unit[np.isin(cover, fills.covers)])
        return Solution(tuple(Placement(*key, pods) for key, pods in placed.items()), victims)


def _weights(task: Task) -> Ints:
    """Each shape's size in the resource that the tree needs most of, in sixteenths of a node."""
    problem, shapes = task.problem, sorted(task.demand)
    asks = np.array([np.atleast_2d(problem.shapes[s].requests).min(axis=0) for s in shapes])
    shares = np.minimum(asks / np.maximum(problem.capacity.max(axis=0), 1), 1)
    scarcest = (np.array([task.demand[s] for s in shapes]) @ shares).argmax()
    weights = np.ceil(16 * shares[:, scarcest]).astype(np.int64)
    reduced: Ints = weights // max(1, np.gcd.reduce(weights))
    return reduced
