"""Lower bounds on the cost, and with them the nodes that no better plan can use.

The bound keeps only the pods of one shape that every plan must place. It prices each number of
them on each node, spreading a unit's cost over its nodes, and buys the cheapest along each node's
convex hull.

Levels are bounded one at a time. A better plan equals the incumbent down to some level and is at
least one lower there. So it is at least one lower in any weighted sum that ends at that level with
a weight of one, whatever the weights above. No weight has to outweigh all that is below it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from solver.bounding.covers import Covers
from solver.prepare.arrays import Floats, cheapest, padded, ranked, slopes, starts
from solver.prepare.room import requests_on
from solver.prepare.task import Scope, Task
from solver.prepare.units import Levels
from solver.problem import Ints, Mask

_STEEPNESS = (4.0, 32.0)  # how much more each level weighs than the next; both are tried
_HEAVIEST = 2.0**24  # keeps rounding errors far below one
_ERROR = 1e-9  # relative


@dataclass(frozen=True)
class Sifted:
    """What is left for a plan that beats the incumbent."""

    floors: dict[int, Levels]  # a lower bound for each region that may hold one
    limit: Ints  # (N,), the most pods of the main shape
    covers: Mask  # which of those given
    promise: Floats  # for each region, a guess at its cost as one number


def main_shape(task: Task) -> int | None:
    """The shape of which the tree needs the most room."""
    required = task.root.required()
    return max(required, key=lambda s: (task.bulk[s] * required[s], -s), default=None)


def _weights(best: Levels, level: int) -> Iterator[Floats]:
    for steepness in _STEEPNESS if any(best[:level]) else _STEEPNESS[-1:]:
        weights = np.zeros(len(best))
        weights[level] = weight = 1.0
        for above in reversed(range(level)):
            # Where the incumbent has nothing, a heavy weight loses nothing.
            weight = min(_HEAVIEST, weight * steepness) if best[above] else weight
            weights[above] = weight if best[above] else _HEAVIEST
        yield weights


class Sieve:
    """`covers`, if there are any, are of `shape` alone."""

    def __init__(self, task: Task, scope: Scope, shape: int, covers: Covers | None) -> None:
        self._task, self._scope, self._shape, self._covers = task, scope, shape, covers
        self._nodes = np.flatnonzero(scope.limits[shape])
        self._limit = scope.limits[shape][self._nodes]
        self._pods = np.arange(1, self._limit.max(initial=1) + 1)
        self._region = task.region[self._nodes]
        self._regions = int(task.region.max(initial=0)) + 1
        self._row = np.cumsum(scope.limits[shape] > 0) - 1
        self._wanted = task.root.required()[shape]
        self._batches = task.root.batches(shape)
        pieces = scope.pieces(task.units)
        self._pieces = pieces[scope.limits[shape][task.units.node[pieces]] > 0]
        self._shares = self._share()
        if covers is not None:
            self._shared = covers.shared_victims()

    def _share(self) -> Floats:
        """The part of its cost that a unit charges on each node: in any one plan, 1 at most."""
        units, pieces = self._task.units, self._pieces
        keys = units.unit[pieces] * self._regions + self._task.region[units.node[pieces]]
        reach = np.bincount(units.unit[pieces], minlength=units.count)
        if self._regions > 1:
            keys, counts = np.unique(keys[reach[units.unit[pieces]] > 1], return_counts=True)
            reach[:] = 1
            np.maximum.at(reach, keys // self._regions, counts)
        return 1 / np.clip(reach, 1, self._scope.most[self._shape])

    def sift(self, best: Levels, equal: bool) -> Sifted:
        """With `equal`, keeps what may cost the same as `best`."""
        floors: dict[int, Levels] = {}
        bound = np.zeros(self._regions)
        covers = 0 if self._covers is None else len(self._covers.node)
        loads = np.full((len(self._nodes), len(self._pods)), equal)
        kept, may_fit = np.full(covers, equal), np.full(self._regions, equal)
        for level in [level for level, pods in enumerate(best) if pods]:
            lowest = np.zeros(self._regions)
            level_loads, level_kept = np.ones_like(loads), np.ones_like(kept)
            for weights in _weights(best, level):
                above = float(weights[:level] @ best[:level])
                target = above + best[level] - (not equal)
                error = _ERROR * (target + 1)
                bound, some_loads, some_kept = self._bound(weights, target + error)
                lowest = np.maximum(lowest, np.ceil(bound - above - error))
                level_loads &= some_loads
                level_kept &= some_kept
            if equal:
                loads, kept = loads & level_loads, kept & level_kept
                may_fit &= lowest <= best[level]
                continue
            loads, kept = loads | level_loads, kept | level_kept
            for region in np.flatnonzero(lowest < best[level]).tolist():
                floor = (*best[:level], int(lowest[region]), *[0] * (len(best) - level - 1))
                floors.setdefault(region, floor)
        if equal:
            floors = dict.fromkeys(np.flatnonzero(may_fit).tolist(), best)
        limit = np.zeros(self._task.size, dtype=np.int64)
        loads &= self._pods <= self._limit[:, None]
        limit[self._nodes] = (loads * self._pods).max(axis=1) * np.isin(self._region, list(floors))
        return Sifted(floors, limit, kept, bound)

    def _bound(self, weights: Floats, target: float) -> tuple[Floats, Mask, Mask]:
        """The bound for each region, and the loads and covers that can stay within `target`."""
        table, prices = self._prices(weights)
        steps = slopes(table)
        index = np.repeat(self._region, len(self._pods))
        bound, marginal = cheapest(index, steps.ravel(), self._wanted, self._regions)
        # Taking a load instead of the node's best, at the marginal price, raises the bound.
        worth = marginal[self._region, None] * self._pods
        slack = target - bound[self._region] + np.minimum((table - worth).min(axis=1), 0)
        allowance = worth + slack[:, None]
        if self._batches is not None:
            batched, usable = self._batched(steps, target)
            bound = np.maximum(bound, batched)
            allowance[~usable] = -1
        allowance[bound[self._region] > target] = -1
        if self._covers is None:
            return bound, table <= allowance, np.zeros(0, dtype=np.bool_)
        cells = self._row[self._covers.node], self._covers.load[:, 0] - 1
        return bound, table <= allowance, prices <= allowance[cells]

    def _batched(self, steps: Floats, target: float) -> tuple[Floats, Mask]:
        """The bound when pods come in batches that each keep to a domain, and the usable nodes."""
        assert self._batches is not None
        topology, size, count = self._batches
        keys = self._region * (len(topology.names) + 1) + topology.domain[self._nodes] + 1
        keys, domain = np.unique(keys, return_inverse=True)
        region = keys // (len(topology.names) + 1)
        index, amounts, place = ranked(np.repeat(domain, len(self._pods)), steps.ravel())
        cells = (index * count + place // size)[place < size * count]
        sums = np.bincount(cells, amounts[place < size * count], len(keys) * count)
        whole = np.bincount(cells, minlength=len(keys) * count) == size
        batches = np.where(whole, sums, np.inf)
        bound, last = cheapest(np.repeat(region, count), batches, count, self._regions)
        if size * count < self._scope.most[self._shape]:  # other pods may use any domain
            return bound, np.ones(len(domain), dtype=np.bool_)
        return bound, (bound[region] + np.maximum(batches[::count] - last[region], 0) <= target)[
            domain
        ]

    def _prices(self, weights: Floats) -> tuple[Floats, Floats]:
        """The least that each number of pods costs on each node, and the price of each cover."""
        units, covers = self._task.units, self._covers
        price = (units.amount * weights[units.level] + units.violations * weights[0]) * self._shares
        if covers is None:
            return self._fractional(price, np.ones(len(self._nodes), dtype=np.bool_)), np.zeros(0)
        cover, unit = self._shared
        prices = (covers.cost * weights).sum(axis=1) + np.bincount(
            cover, price[unit], len(covers.node)
        )
        table = self._fractional(price, covers.unlisted[self._nodes])
        cells = self._row[covers.node] * table.shape[1] + covers.load[:, 0] - 1
        np.minimum.at(table.reshape(-1), cells, prices)
        return table, prices

    def _fractional(self, price: Floats, rows: Mask) -> Floats:
        """Prices the chosen rows by their dearest resource, as if victims could be cut up."""
        table = np.full((len(self._nodes), len(self._pods)), np.inf)
        if not rows.any():
            return table
        units, nodes = self._task.units, self._nodes[rows]
        pieces = self._pieces[rows[self._row[units.node[self._pieces]]]]
        owner = (np.cumsum(rows) - 1)[self._row[units.node[pieces]]]
        price = price[units.unit[pieces]]
        free = self._scope.free[nodes]
        requests = np.broadcast_to(
            requests_on(self._task.problem.shapes[self._shape], nodes), free.shape
        )
        fits = self._pods <= self._limit[rows, None]
        costs = np.zeros(fits.shape)
        for column in np.flatnonzero(requests.any(axis=0)):
            each = requests[:, column, None]
            lack = np.maximum(self._pods * fits * each - free[:, column, None], 0) * (each > 0)
            amounts = np.minimum(units.frees[pieces, column], lack.max(axis=1)[owner])
            helps = np.flatnonzero(amounts)
            first = starts(owner[helps], len(nodes))
            grid = padded(first[:-1], np.diff(first), helps, len(pieces))
            rates = np.append(price / np.maximum(amounts, 1), 0)[grid]
            order = np.argsort(rates, axis=1)
            sizes = np.take_along_axis(np.append(amounts, 0)[grid], order, axis=1)
            cost = np.zeros(fits.shape)
            for rate, size in zip(np.take_along_axis(rates, order, axis=1).T, sizes.T, strict=True):
                taken = np.minimum(lack, size[:, None])
                cost += taken * rate[:, None]
                lack -= taken
            np.maximum(costs, np.where(lack > 0, np.inf, cost), out=costs)
        whole = np.bincount(owner, price % 1, len(nodes)) == 0
        costs[whole] = np.ceil(costs[whole] * (1 - _ERROR))
        table[rows] = np.where(fits, costs, np.inf)
        return table
