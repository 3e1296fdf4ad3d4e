"""The fewest domains that hold so many pods, given how many each node has `room` for."""

from collections.abc import Sequence

import numpy as np

from solver.prepare.arrays import sum_by
from solver.problem import Ints, Mask, Topology

_THRESHOLDS = 9  # sizes of inner domain by which the outer ones are compared


def needed(outer: Ints, inner: Ints, room: Ints, pods: int, size: int) -> Ints:
    """For each outer domain, how many of its inner ones the pods need. Both are numbered from 0."""
    width = int(inner.max(initial=0)) + 1
    keys, cell = np.unique(outer * width + inner, return_inverse=True)
    sizes = sum_by(cell, room, len(keys))
    order = np.lexsort((-sizes, keys // width))
    owner, before = keys[order] // width, np.cumsum(sizes[order]) - sizes[order]
    return np.bincount(owner[before - before[np.searchsorted(owner, owner)] < pods], minlength=size)


def fewest(levels: Sequence[Topology], room: Ints, pods: int, running: list[int]) -> Mask:
    """The nodes of the fewest domains of the widest level, and within those of the next, and so on.

    `levels` are tightest first. The domains of the `running` nodes are in use already.
    """
    nodes = np.ones(len(room), dtype=np.bool_)
    for level in reversed(range(len(levels))):
        domain, size = levels[level].domain + 1, len(levels[level].names) + 1
        sizes = sum_by(domain, room * nodes, size)
        sizes[0] = 0  # the nodes without the label
        if sizes.sum() < pods:
            continue
        used = np.isin(np.arange(size), domain[running])
        order = np.lexsort((-sizes, ~used))
        count = max(used.sum(), np.searchsorted(np.cumsum(sizes[order]), pods) + 1)
        options = [order[:count]]
        if level:
            # Domains with less room in all may have it in fewer inner ones.
            inner = levels[level - 1].domain + 1
            cells, cell = np.unique(inner * size + domain, return_inverse=True)
            parts = sum_by(cell, room * nodes * (domain > 0), len(cells))
            for least in np.unique(np.linspace(0, parts.max(), _THRESHOLDS).astype(np.int64)):
                above = sum_by(cells % size, np.maximum(parts - least, 0), size)
                options.append(np.lexsort((-sizes, -above, ~used))[:count])
            options = [option for option in options if sizes[option].sum() >= pods]
            rooms = (room * nodes * np.isin(domain, option) for option in options)
            spans = [needed(0 * inner, inner, each, pods, 1)[0] for each in rooms]
            options = [options[np.argmin(spans)]]
        elif count > used.sum():  # the last domain is the smallest that holds the rest
            rest = order[count - 1 :]
            options[0][-1] = rest[sizes[rest] >= pods - sizes[order[: count - 1]].sum()][-1]
        nodes &= np.isin(domain, options[0])
    return nodes
