"""The cheapest fills at given prices, for all racks at once.

Partial fills grow node by node. Their *state* is the pods of each shape that are still to be
placed. A dynamic program says what the rest costs at least, by charging a share only for the nodes
that use it. A partial fill that cannot end within its limit is dropped.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from solver.prepare.arrays import Floats, float_sums, ranges, row_ranks, starts, sum_by
from solver.prepare.clock import Clock
from solver.problem import Ints, Mask
from solver.racks.region import Fills, Racks

_MOST_STATES, _MOST_CELLS = 30_000, 4_000_000  # of one rack's dynamic program, and of a batch
_MOST_CHOICES = 2_000_000  # partial fills times covers, at one node
_FEW_PARTIAL, _MANY_PARTIAL = 10_000, 60_000  # at one node, for the cheapest fills and for all
_RIVALS = 6  # each partial fill is compared with so many of the cheapest
_WORD = 30  # bits


@dataclass(frozen=True, eq=False)
class _Rest:
    """The dynamic program for some racks. The last state has all pods still to place."""

    racks: Ints
    moves: Ints  # (loads, states): the state after a node takes the load
    cost: Floats  # (nodes + 1, states, racks): the least for the nodes from each one on


class Filler:
    """A fill's price is its private victims by `weights`, plus each of its `shares` once.

    A unit that is not `tracked` is taken as private, at its part of the share.
    """

    def __init__(self, racks: Racks, weights: Floats, shares: Floats, tracked: Mask) -> None:
        self._racks, self._tracked = racks, tracked[racks.share_unit]
        covers, share, pieces = len(racks.cost), racks.piece_share, np.bincount(racks.piece_share)
        spread, piece = self._tracked & (pieces > 1), (shares / pieces)[share]
        own = np.where(racks.banned, np.inf, racks.cost @ weights)
        self._own = own + float_sums(racks.sharer, (piece * ~spread[share])[racks.piece], covers)
        self._prices = own + float_sums(racks.sharer, piece[racks.piece], covers)
        self._shares = shares * spread
        self._table = np.full((racks.task.size + 1, len(racks.loads)), np.inf)
        cells = racks.node[1:] * len(racks.loads) + racks.load[1:]
        np.minimum.at(self._table.reshape(-1), cells, self._prices[1:])
        self._table[:, 0] = 0
        # (nodes, racks, bits): for a share on several nodes, the price of its pieces up to each.
        bit, self._bits = self._numbered(spread)
        due, kept = np.zeros((*racks.grid.T.shape, bit.max(initial=0) + 1)), spread[share]
        due[racks.piece_place[kept], racks.share_rack[share[kept]], bit[share[kept]]] = piece[kept]
        self._due: Floats = np.cumsum(due, axis=0)

    def _numbered(self, shares: Mask) -> tuple[Ints, Ints]:
        """A bit for each of these shares within its rack, and the words of bits for each cover."""
        racks, ones = self._racks, shares.astype(np.int64)
        before: Ints = np.cumsum(ones) - ones
        bit: Ints = (before - before[np.searchsorted(racks.share_rack, racks.share_rack)]) * ones
        words, share = int(bit.max(initial=0)) // _WORD + 1, racks.piece_share[racks.piece]
        word, shift = np.divmod(bit[share], _WORD)
        bits = sum_by(racks.sharer * words + word, ones[share] << shift, len(racks.cost) * words)
        return bit, bits.reshape(-1, words)

    def any_fills(self, clock: Clock) -> Fills:
        """A cheap fill for each rack and pattern that has any."""
        found = [
            self._grow(pattern, rest, np.full(len(rest.racks), 1e300), 0, None, clock)[0]
            for pattern, racks in enumerate(self._racks.alive.T)
            for rest in self._rests(pattern, racks, clock)
        ]
        return self._racks.none.joined(*found)

    def bargains(self, worth: Floats, known: Fills, clock: Clock) -> tuple[Floats, Fills]:
        """A bound on each pattern's price in each rack, and the fills that beat the `known` ones.

        A fill gains what its pattern is `worth`, less its price. The bound is exact for the fill
        that gains most in its rack. The first one counts all shapes as one, by weight.
        """
        racks, found = self._racks, []
        sizes = racks.patterns @ racks.replicas.pods @ racks.weight
        least = np.full(racks.alive.shape, np.inf)
        loads, largest = (racks.loads @ racks.weight)[:, None], sizes.max(initial=0, keepdims=True)
        for rest in self._solve(loads, largest, racks.alive.any(axis=1), clock):
            least[rest.racks] = rest.cost[0][sizes].T
        least[~racks.alive] = np.inf
        gain = np.zeros(len(least))
        np.maximum.at(gain, known.rack, worth[known.pattern] - self._price(known))
        for pattern in np.argsort(sizes, kind="stable").tolist():
            limit = (worth[pattern] - gain) * (1 - 1e-12) - 1e-9
            for rest in self._rests(pattern, least[:, pattern] < limit, clock):
                own = limit[rest.racks]
                fills, reached = self._grow(pattern, rest, own, _FEW_PARTIAL, None, clock)
                least[rest.racks, pattern] = np.maximum(rest.cost[0][-1], reached)
                prices = self._price(fills)
                np.minimum.at(least[:, pattern], fills.rack, prices)
                np.maximum.at(gain, fills.rack, worth[pattern] - prices)
                found.append(fills)
        return least, racks.none.joined(*found)

    def within(self, least: Floats, limit: Floats, clock: Clock) -> tuple[Fills, float]:
        """The fills whose price is within `limit[rack, pattern]`, less those that another beats.

        Where there are too many, the limit is cut. The second result says by how much at most.
        """
        found, wanted = [], self._racks.alive & (least <= limit)
        every = self._numbered(self._tracked)[1]
        reached = np.where(wanted, least - 1e-6, limit)
        for pattern, racks in enumerate(wanted.T):
            for rest in self._rests(pattern, racks, clock):
                own = limit[rest.racks, pattern]
                fills, ends = self._grow(pattern, rest, own, _MANY_PARTIAL, every, clock)
                reached[rest.racks, pattern] = ends
                found.append(fills)
        return self._racks.none.joined(*found), float((limit - reached).max(initial=0))

    def _price(self, fills: Fills) -> Floats:
        fill, share = self._racks.shares(fills)
        own: Floats = self._own[fills.covers].sum(axis=1)
        return own + float_sums(fill, self._shares[share], len(own))

    def _rests(self, pattern: int, racks: Mask, clock: Clock) -> Iterator[_Rest]:
        pods = self._racks.patterns[pattern] @ self._racks.replicas.pods
        if racks.any() and np.prod(pods + 1.0) <= _MOST_STATES:
            yield from self._solve(self._racks.loads, pods, racks, clock)

    def _solve(self, loads: Ints, pods: Ints, wanted: Mask, clock: Clock) -> Iterator[_Rest]:
        grid, loads = self._racks.grid, np.minimum(loads, pods)
        _, sample, alike = np.unique(row_ranks(loads), return_index=True, return_inverse=True)
        left = (
            np.indices((pods + 1).tolist()).reshape(len(pods), 1, -1) - loads[sample].T[..., None]
        )
        moves = np.ravel_multi_index(tuple(np.maximum(left, 0)), pods + 1)
        width, states, every = grid.shape[1], moves.shape[1], np.flatnonzero(wanted)
        batch = max(1, _MOST_CELLS // (width * states))
        for racks in np.split(every, range(batch, len(every), batch)):
            prices = self._table[grid[racks]].T[np.argsort(alike)]
            prices = np.minimum.reduceat(prices, starts(alike, len(sample))[:-1])
            cost = np.full((width + 1, states, len(racks)), np.inf)
            cost[width, 0] = 0
            for node in reversed(range(width)):
                clock.insist()
                for load in np.flatnonzero(np.isfinite(prices[:, node]).any(axis=1)).tolist():
                    taken = cost[node + 1].take(moves[load], axis=0)
                    taken += prices[load, node]
                    np.minimum(cost[node], taken, out=cost[node])
            yield _Rest(racks, moves[alike], cost)

    def _grow(
        self, pattern: int, rest: _Rest, limit: Floats, most: int, every: Ints | None, clock: Clock
    ) -> tuple[Fills, Floats]:
        """The cheapest fill within each rack's limit, or every one that no other beats.

        For the latter, `every` has each cover's bits for all tracked shares. Only the `most`
        promising partial fills are kept, so this also says up to which price none was lost.
        """
        racks, states = self._racks, rest.moves.shape[1]
        row, reached = np.flatnonzero(rest.cost[0][-1] <= limit), limit.copy()
        state, own, due = np.full(len(row), states - 1), np.zeros(len(row)), np.zeros(len(row))
        covers = np.zeros((len(row), 0), dtype=np.int64)
        bits = np.zeros((len(row), self._bits.shape[1]), dtype=np.int64)
        word, shift = np.divmod(np.arange(self._due.shape[2]), _WORD)
        options = np.diff(racks.first) + 1
        for place, nodes in enumerate(racks.grid[rest.racks].T):
            clock.insist()
            first = racks.first[nodes[row]]
            choices = (racks.first[nodes[row] + 1] - first) * (state > 0) + 1
            parent, cover = ranges(first - 1, choices)
            cover[np.cumsum(choices) - choices] = 0
            row, after = row[parent], rest.moves[racks.load[cover], state[parent]]
            ahead = rest.cost[place + 1][after, row]
            keep = (own + due)[parent] + self._prices[cover] + ahead <= limit[row]
            keep = np.flatnonzero(keep & ((after != state[parent]) | (cover == 0)))
            parent, cover, row, state = parent[keep], cover[keep], row[keep], after[keep]
            own, bits = own[parent] + self._own[cover], bits[parent] | self._bits[cover]
            evicts, owed = bits[:, word] >> shift & 1, self._due[:, rest.racks]
            due = np.einsum("ij,ij->i", evicts, owed[place][row])
            covers, total = np.column_stack((covers[parent], cover)), own + due + ahead[keep]
            keep = np.flatnonzero(total <= limit[row])
            group = row[keep] * states + state[keep]
            if every is not None:
                shares = np.bitwise_or.reduce(every[covers[keep].T])
                keep = keep[_unbeaten(group, racks.cost[covers[keep].T].sum(axis=0), shares)]
            else:  # only the shares with more to pay for tell partial fills apart
                open_ = (owed[-1] > owed[place]) << shift
                open_ = np.add.reduceat(open_, np.flatnonzero(shift == 0), axis=1)
                same = row_ranks(np.column_stack((group, bits[keep] & open_[row[keep]])))
                order = np.argsort(total[keep], kind="stable")
                keep = keep[order[np.unique(same[order], return_index=True)[1]]]
            coming = options[racks.grid[rest.racks[row[keep]], min(place + 1, len(owed) - 1)]]
            if len(keep) > (room := min(most, _MOST_CHOICES * len(keep) // max(1, coming.sum()))):
                keep = keep[np.lexsort((total[keep], row[keep]))]
                rank = np.arange(len(keep)) - np.searchsorted(row[keep], row[keep])
                fits = rank < max(1, int(np.partition(rank, room)[room]))
                np.minimum.at(reached, row[keep[~fits]], total[keep[~fits]] - 1e-6)
                keep = keep[fits]
            row, state, own, due = row[keep], state[keep], own[keep], due[keep]
            covers, bits = covers[keep], bits[keep]
        return Fills(rest.racks[row], np.full(len(row), pattern), covers), reached


def _unbeaten(group: Ints, cost: Ints, bits: Ints) -> Ints:
    """A partial fill is beaten by one of its group that costs no more and evicts no other share."""
    order = np.lexsort((np.bitwise_count(bits).sum(axis=1), row_ranks(cost), group))
    same = row_ranks(np.column_stack((group, bits)))[order]
    order = order[np.sort(np.unique(same, return_index=True)[1])]
    for rival in range(_RIVALS):
        place = np.arange(len(order))
        other = np.minimum(np.searchsorted(group[order], group[order]) + rival, place)
        order = order[(other == place) | (bits[order[other]] & ~bits[order]).any(axis=1)]
    return order
