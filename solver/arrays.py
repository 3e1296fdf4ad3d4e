"""Small numpy idioms that several modules share."""

import numpy as np

from solver.problem import Ints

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


def fill(room: Ints, amount: int) -> Ints:
    """How much each place takes when `amount` is poured into them in order."""
    return np.clip(amount - (np.cumsum(room) - room), 0, room)
