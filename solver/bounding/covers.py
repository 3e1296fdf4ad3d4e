"""Every sensible way to make room on each node, listed for all nodes at once.

A *load* is a number of pods of each shape. A *cover* is a load with victims that make room for it.
A unit is *private* when nothing beyond one node depends on it, and *shared* when it also runs on
another node, counts against a budget, or matches a rule. For each load and each set of shared
victims only the cheapest private victims matter, so the list loses no cheapest plan.

A node with too many covers is marked `unlisted`, never cut short.

Example. A full node runs `a` and `b`, with 1 GPU each, and `c`, with 2. `c` also runs on another
node, so it is shared. Pending pods take 2 GPUs each. The covers, as load and victims:

    1 pod: a, b      1 pod: c      2 pods: a, b, c

`c` costs no less than `a` and `b`, but it stays listed, as it may be evicted for its other node
anyway. "1 pod: a, c" is not listed: it has the same load and shared victims as "1 pod: c".
"""

from dataclasses import dataclass, replace

import numpy as np

from solver.prepare.arrays import NONE, ranges, row_ranks, starts, sum_by
from solver.prepare.clock import Clock
from solver.prepare.room import requests_on
from solver.prepare.task import Scope, Task, on_one_node
from solver.problem import Ints, Mask

# Limits for one node. The first two are widths of bit sets.
_MOST_SHARED, _MOST_PIECES = 30, 62
_MOST_LOADS, _MOST_STATES, _MOST_COVERS = 128, 4096, 160
_MOST_AT_ONCE = 1_000_000  # loads or states on all nodes together
_BATCH_SCALE = 32
_NOTHING = -(2**61)


@dataclass(frozen=True, eq=False)
class Covers:
    """One row for each cover, sorted by node."""

    shapes: tuple[int, ...]
    node: Ints
    load: Ints  # (covers, shapes)
    cost: Ints  # (covers, levels), of the private victims
    victims: Ints  # a bit for each of the node's units in `unit`, the shared ones first
    unit: Ints
    first: Ints  # (N + 1,), where each node begins in `unit`
    shared: Ints  # (N,), how many shared units
    unlisted: Mask  # (N,)

    def only(self, rows: Mask | Ints) -> "Covers":
        fields = {name: getattr(self, name)[rows] for name in ("node", "load", "cost", "victims")}
        return replace(self, **fields)

    def shared_bits(self) -> Ints:
        return self.victims & ((1 << self.shared[self.node]) - 1)

    def shared_victims(self) -> tuple[Ints, Ints]:
        """Pairs of a cover and a shared unit that it evicts."""
        return self._decode(self.shared_bits())

    def all_victims(self) -> tuple[Ints, Ints]:
        return self._decode(self.victims)

    def _decode(self, bits: Ints) -> tuple[Ints, Ints]:
        rows = np.flatnonzero(bits)
        width = int(bits.max(initial=0)).bit_length()
        octets = bits[rows, None].astype("<i8").view(np.uint8)
        row, bit = np.nonzero(np.unpackbits(octets, axis=1, count=width, bitorder="little"))
        return rows[row], self.unit[self.first[self.node[rows[row]]] + bit]


def list_covers(task: Task, scope: Scope, clock: Clock, batch: Mask | None = None) -> Covers:
    """Given a `batch` of nodes, lists only those, and allows each many more covers."""
    return _Lister(task, scope, clock, batch).covers()


@dataclass(frozen=True)
class _States:
    """Partial covers. Each can still be completed by the pieces not yet decided."""

    origin: Ints  # the load, or the set of shared victims, that it grew from
    node: Ints
    lack: Ints  # (resources, states)
    victims: Ints

    def only(self, rows: Mask | Ints) -> "_States":
        return _States(self.origin[rows], self.node[rows], self.lack[:, rows], self.victims[rows])


def _join(parts: list[_States]) -> _States:
    columns = zip(*((p.origin, p.node, p.lack, p.victims) for p in parts), strict=True)
    return _States(*(np.concatenate(column, axis=-1) for column in columns))


class _Lister:
    def __init__(self, task: Task, scope: Scope, clock: Clock, batch: Mask | None) -> None:
        self._task, self._scope, self._clock, self._batch = task, scope, clock, batch
        self._scale = 1 if batch is None else _BATCH_SCALE
        self._shapes = tuple(scope.limits)
        self._unlisted = np.zeros(task.size, dtype=np.bool_)

    def covers(self) -> Covers:
        loads = self._list_loads()
        self._sort_pieces(loads)
        loads = loads.only(~self._unlisted[loads.node])
        states = self._choose_shared(loads)
        load = states.origin
        states = replace(states, origin=np.arange(len(load)))
        for level in self._levels:
            states = self._choose_private(states, level)
        states = states.only(np.unique(states.origin, return_index=True)[1])
        states = replace(states, origin=load[states.origin]).only(~self._unlisted[states.node])
        shared_bits = states.victims & ((1 << self._shared[states.node]) - 1)
        key = states.origin << _MOST_SHARED | shared_bits
        order = np.argsort(key)
        states, key = states.only(order), key[order]
        covers = Covers(
            self._shapes,
            states.node,
            self._load[states.origin],
            np.zeros((len(key), 0), dtype=np.int64),
            states.victims,
            self._unit,
            self._first,
            self._shared,
            self._unlisted,
        )
        cover, unit = covers.all_victims()
        cost = self._costs(cover, unit, self._is_private, len(key))
        certain = self._costs(cover, unit, self._is_local, len(key))
        covers = replace(covers, cost=cost).only(~self._dominated(key, row_ranks(certain)))
        self._unlisted |= (
            np.bincount(covers.node, minlength=self._task.size) > _MOST_COVERS * self._scale
        )
        return covers.only(~self._unlisted[covers.node])

    def _costs(self, cover: Ints, unit: Ints, counted: Mask, size: int) -> Ints:
        units, cover, unit = self._task.units, cover[counted[unit]], unit[counted[unit]]
        cells = cover * units.depth + units.level[unit]
        return sum_by(cells, units.amount[unit], size * units.depth).reshape(size, units.depth)

    def _list_loads(self) -> _States:
        """The loads that fit each node once it is emptied, numbered in mixed radix."""
        task, scope = self._task, self._scope
        radix = np.stack([scope.limits[shape] + 1 for shape in self._shapes], axis=1)
        if self._batch is not None:
            radix[~self._batch] = 1
        number = radix.prod(axis=1, dtype=np.float64)
        self._unlisted |= number > _MOST_LOADS * self._scale
        if number[~self._unlisted].sum() > _MOST_AT_ONCE:
            self._unlisted |= number > _MOST_AT_ONCE / task.size
        radix[self._unlisted] = 1
        stride = np.cumprod(radix, axis=1) // radix
        node, code = ranges(np.ones(task.size, dtype=np.int64), radix.prod(axis=1) - 1)
        self._stride, self._radix = stride[node], radix[node]
        self._load = code[:, None] // self._stride % self._radix
        used = np.zeros((len(node), scope.free.shape[1]), dtype=np.int64)
        for index, shape in enumerate(self._shapes):
            used += self._load[:, index, None] * requests_on(task.problem.shapes[shape], node)
        lack = np.where(used > 0, used - scope.free[node], _NOTHING).T
        fits = (lack <= task.units.freed(scope.units)[node].T).all(axis=0)
        for rule in filter(on_one_node, task.rules):
            rivals = np.isin(self._shapes, list(set(rule.others.shapes) - {rule.shape}))
            meet = self._load[:, np.equal(self._shapes, rule.shape)].any(axis=1)
            fits &= ~(meet & self._load[:, rivals].any(axis=1) & (rule.topology.domain[node] >= 0))
        self._columns = np.flatnonzero(((lack > 0) & fits).any(axis=1))
        loads = _States(np.arange(len(node)), node, lack[self._columns], np.zeros_like(node))
        return loads.only(np.flatnonzero(fits))

    def _sort_pieces(self, loads: _States) -> None:
        """Orders each node's useful pieces: shared, then private by level and the largest first."""
        units, size = self._task.units, self._task.size
        most = np.zeros((len(self._columns), size), dtype=np.int64)
        for row, lack in zip(most, loads.lack, strict=True):
            np.maximum.at(row, loads.node, lack)
        present = self._scope.pieces(units)
        alone = np.bincount(units.unit[present], minlength=units.count) <= 1
        self._is_local = (alone | (self._scope.most.total() <= 1)) & ~self._task.ruled
        possible = units.mask(units.unit[present]) | (self._scope.units & self._task.ruled)
        self._is_private = self._is_local & ~units.contested(possible)
        # Room beyond what any load lacks makes no difference, and hides which pieces are alike.
        frees = np.minimum(units.frees[present][:, self._columns].T, most[:, units.node[present]])
        present, frees = present[frees.any(axis=0)], frees[:, frees.any(axis=0)]
        node, unit = units.node[present], units.unit[present]
        level = np.where(self._is_private[unit], units.level[unit], 0)
        worth = (frees / np.maximum(most[:, node], 1)).sum(axis=0) / units.amount[unit]
        order = np.lexsort((1e-6 * units.reluctance[unit] - worth, node * units.depth + level))
        node, level = node[order], level[order]
        self._unit, self._frees, self._first = unit[order], frees[:, order], starts(node, size)
        self._run = node * units.depth + level
        self._levels: list[int] = np.unique(level[level > 0]).tolist()
        self._shared = np.bincount(node[level == 0], minlength=size)
        self._unlisted |= (self._shared > _MOST_SHARED) | (np.diff(self._first) > _MOST_PIECES)
        # Differences of these sums are exact even if the sums wrap around.
        self._before = np.pad(np.cumsum(self._frees, axis=1), ((0, 0), (1, 0)))
        # To pass over a private piece is to pass over the next ones that it is as good as.
        self._pods = units.amount[self._unit]
        lesser = (self._frees[:, 1:] <= self._frees[:, :-1]).all(axis=0) & (level[1:] > 0)
        lesser &= (self._run[1:] == self._run[:-1]) & (self._pods[1:] >= self._pods[:-1])
        stops = np.append(np.flatnonzero(~lesser) + 1, len(node))
        self._next = stops[np.searchsorted(stops, np.arange(len(node)), side="right")]

    def _rest(self, at: Ints, node: Ints) -> Ints:
        """What a node's pieces free, from the one at `at` on."""
        before: Ints = self._before
        return before.take(self._first[node + 1], axis=1) - before.take(at, axis=1)

    def _branch(self, states: _States, at: Ints, lacking: Mask) -> tuple[_States, Ints, Ints, Mask]:
        """Decides one piece of each state: evicted if that helps, spared if the rest suffice.

        Returns the new states, their next pieces, their parents, and which of them evicted.
        """
        frees, after = self._frees.take(at, axis=1), self._next[at]
        evicts = np.flatnonzero((lacking & (frees > 0)).any(axis=0))
        spares = np.flatnonzero((states.lack <= self._rest(after, states.node)).all(axis=0))
        parents = np.concatenate((evicts, spares))
        states = states.only(parents)
        states.lack[:, : len(evicts)] -= frees[:, evicts]
        states.victims[: len(evicts)] |= 1 << (at[evicts] - self._first[states.node[: len(evicts)]])
        at = np.concatenate((at[evicts] + 1, after[spares]))
        return states, at, parents, np.arange(len(parents)) < len(evicts)

    def _tame(self, nodes: Ints, counted: Ints | int = 0) -> Mask:
        """Gives up on the nodes with too many states, and says which states remain."""
        counts = np.bincount(nodes, minlength=self._task.size) + counted
        self._unlisted |= counts > (0 if self._clock.expired() else _MOST_STATES * self._scale)
        if counts[~self._unlisted].sum() > _MOST_AT_ONCE:
            self._unlisted |= counts > _MOST_AT_ONCE / np.count_nonzero(counts)
        return ~self._unlisted[nodes]

    def _choose_shared(self, states: _States) -> _States:
        """Every set of shared victims that helps a load and lets the private ones finish it."""
        at, done = self._first[states.node], [states.only(NONE)]
        counted = np.zeros(self._task.size, dtype=np.int64)
        while len(at):
            live = self._tame(states.node, counted)
            over = at == (self._first[:-1] + self._shared)[states.node]
            over |= (states.lack <= 0).all(axis=0)
            done.append(states.only(np.flatnonzero(live & over)))
            counted += np.bincount(done[-1].node, minlength=self._task.size)
            going = np.flatnonzero(live & ~over)
            states = states.only(going)
            states, at, _, _ = self._branch(states, at[going], states.lack > 0)
        states = _join(done)
        return states.only(~self._unlisted[states.node])

    def _choose_private(self, states: _States, level: int) -> _States:
        """All ways to evict the fewest pods of a level, given that every lower one may go."""
        runs = np.arange(self._task.size) * self._task.units.depth + level
        begin, end = np.searchsorted(self._run, runs), np.searchsorted(self._run, runs + 1)
        lower = self._rest(end, np.arange(self._task.size))
        fewest = np.full(int(states.origin.max(initial=0)) + 1, 2**62)
        at, pods = begin[states.node], np.zeros(len(states.node), dtype=np.int64)
        ties = level != self._levels[-1]  # the next level decides between them
        done, costs = [states.only(NONE)], [pods[:0]]
        while len(at):
            lacking = states.lack > lower.take(states.node, axis=1)
            over = ~lacking.any(axis=0)
            ended = np.flatnonzero(over)
            done.append(states.only(ended))
            costs.append(pods[ended])
            np.minimum.at(fewest, done[-1].origin, costs[-1])
            may_fit = pods + 1 < fewest[states.origin] + ties
            going = np.flatnonzero(~over & may_fit & self._tame(states.node))
            at, pods = at[going], pods[going]
            more = self._pods[at]
            states, at, parents, evicted = self._branch(states.only(going), at, lacking[:, going])
            pods = pods[parents] + more[parents] * evicted
        states = _join(done)
        return states.only(np.flatnonzero(np.concatenate(costs) == fewest[states.origin]))

    def _dominated(self, key: Ints, rank: Ints) -> Mask:
        """Covers that cost no less than one with fewer shared victims, or with a larger load.

        `key` holds the load and the shared victims, and is sorted. `rank` orders the costs.
        """
        load, bits = key >> _MOST_SHARED, key & ((1 << _MOST_SHARED) - 1)
        rival = np.full(len(key), 2**62)
        for bit in range(int(bits.max(initial=0)).bit_length()):
            rows = np.flatnonzero(bits >> bit & 1)
            rows, others = _find(key, rows, key[rows] ^ (1 << bit))
            rival[rows] = np.minimum(rival[rows], np.minimum(rival[others], rank[others]))
        best = np.minimum(rival, rank)
        for index, shape in enumerate(self._shapes):
            pods = self._load[load, index]
            # The model needs to know whether a node takes any pod of a confined shape.
            unchanged = (pods > 0) | (shape not in self._task.confined)
            rows = np.flatnonzero((pods + 1 < self._radix[load, index]) & unchanged)
            larger = key[rows] + (self._stride[load[rows], index] << _MOST_SHARED)
            rows, others = _find(key, rows, larger)
            rival[rows] = np.minimum(rival[rows], best[others])
        return rival <= rank


def _find(keys: Ints, rows: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """The rows whose wanted key is among the sorted `keys`, and where."""
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    found = keys[places] == wanted
    return rows[found], places[found]
