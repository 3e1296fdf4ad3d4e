"""Small numpy idioms that several modules share."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solver.problem import Ints, Mask

Floats: TypeAlias = NDArray[np.float64]

NONE: Ints = np.zeros(0, dtype=np.int64)


def sum_by(index: Ints, amounts: Ints, size: int) -> Ints:
    """Exact sums of the rows of `amounts` for each index. `bincount` would round above 2^53."""
    if amounts.ndim == 1:
        sums = np.zeros(size, dtype=np.int64)
        np.add.at(sums, index, amounts)
        return sums
    table = np.zeros((size, amounts.shape[1]), dtype=np.int64)
    for column in range(amounts.shape[1]):
        table[:, column] = sum_by(index, amounts[:, column], size)
    return table


def float_sums(index: Ints, amounts: Floats | Ints, size: int) -> Floats:
    return np.bincount(index, amounts, size).astype(np.float64, copy=False)


def starts(index: Ints, size: int) -> Ints:
    """Where each index begins in a sorted array, and where the last ends."""
    return np.concatenate(([0], np.cumsum(np.bincount(index, minlength=size))))


def ranges(first: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """The ranges joined end to end: for each item, the range that it came from and its value."""
    owner = np.repeat(np.arange(len(first)), lengths)
    return owner, np.arange(len(owner)) + (first - np.cumsum(lengths) + lengths)[owner]


def split_by(index: Ints, items: Ints) -> dict[int, Ints]:
    """`items` by their index, in order. Those with a negative index are left out."""
    order = np.argsort(index, kind="stable")
    keys, first = np.unique(index[order], return_index=True)
    ordered, bounds = items[order], [*first.tolist(), len(items)]
    return {k: ordered[bounds[i] : bounds[i + 1]] for i, k in enumerate(keys.tolist()) if k >= 0}


def fill_each(index: Ints, room: Ints, amounts: Ints) -> Ints:
    """How much each place takes when `amounts[index]` is poured into its places in order."""
    order = np.argsort(index, kind="stable")
    index, room = index[order], room[order]
    before = np.cumsum(room) - room
    before -= before[np.searchsorted(index, index)]
    taken = np.empty_like(room)
    taken[order] = np.clip(amounts[index] - before, 0, room)
    return taken


def padded(first: Ints, lengths: Ints, items: Ints, filler: int) -> Ints:
    """Runs of `items` as the rows of a matrix."""
    place = np.arange(lengths.max(initial=0))
    index = np.where(place < lengths[:, None], first[:, None] + place, len(items))
    return np.append(items, filler)[index]


def slopes(costs: Floats) -> Floats:
    """The steps of each row's lower convex hull. Column k is the cost of k + 1, and 0 is free."""
    steps = np.empty_like(costs)
    height = np.zeros(len(costs))
    for k in range(costs.shape[1]):
        rises = costs[:, k:] - height[:, None]
        steps[:, k] = (rises / np.arange(1, rises.shape[1] + 1)).min(axis=1)
        height += np.where(np.isfinite(steps[:, k]), steps[:, k], 0)
    return steps


def ranked(index: Ints, amounts: Floats) -> tuple[Ints, Floats, Ints]:
    """The finite amounts, sorted by index and then by size, with each one's place in its index."""
    finite = np.isfinite(amounts)
    index, amounts = index[finite], amounts[finite]
    order = np.lexsort((amounts, index))
    index = index[order]
    return index, amounts[order], np.arange(len(index)) - np.searchsorted(index, index)


def cheapest(index: Ints, amounts: Floats, count: int, size: int) -> tuple[Floats, Floats]:
    """For each index, the sum of its `count` smallest amounts and the last of them.

    The sum is infinite where there are fewer.
    """
    index, amounts, place = ranked(index, amounts)
    sums = float_sums(index, np.where(place < count, amounts, 0), size)
    last = np.zeros(size)
    last[index[place == count - 1]] = amounts[place == count - 1]
    return np.where(np.bincount(index, minlength=size) >= count, sums, np.inf), last


def row_ranks(table: Ints) -> Ints:
    """Numbers that order and equate the rows of a table of non-negative integers."""
    ranks = np.zeros(len(table), dtype=np.int64)
    for column in table.T:
        if column.max(initial=0) >= 2**31:
            column = np.unique(column, return_inverse=True)[1]
        if ranks.max(initial=0) >= 2**31:
            ranks = np.unique(ranks, return_inverse=True)[1]
        ranks = ranks * (column.max(initial=0) + 1) + column
    return ranks


def first_alike(columns: Iterable[Ints | Mask], size: int) -> Ints:
    """For each place, the first that agrees with it in every column. Values start at -1."""
    distinct = {id(column): column + 1 for column in columns}
    ranks = row_ranks(np.stack([np.zeros(size, dtype=np.int64), *distinct.values()], axis=1))
    _, first, number = np.unique(ranks, return_index=True, return_inverse=True)
    return first[number]
