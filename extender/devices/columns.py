"""One site's devices as linear resources.

Pods that stay within these resources can all be served. Where the converse may not hold, the
encoding says why in `stricter`.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

from extender.devices.ways import (
    Need,
    Way,
    Ways,
    bottlenecks,
    inside,
    order_matters,
    pods_served,
    rows,
    span,
    union,
)

KEPT_APART = "pods whose device requests overlap in part are kept on different nodes"
ONE_GROUP = "on each node, evictions are combined for only one attribute value or alternative"
WORST_CASE = "overlapping firstAvailable alternatives are counted at their largest"


class Stock(NamedTuple):
    """A site's devices: all, the free ones, and those that each candidate would free."""

    everything: int
    free: int
    victims: tuple[int, ...] = ()


class Column(NamedTuple):
    name: str
    capacity: int
    free: int
    freed: tuple[int, ...]  # by victim
    asks: dict[int, int]  # by demand


@dataclass
class Encoding:
    columns: dict[Hashable, Column] = field(default_factory=dict)  # sites share these keys
    closed: list[int] = field(default_factory=list)  # demands that the site can never serve
    apart: list[tuple[int, int]] = field(default_factory=list)  # demands that must not share it
    stricter: set[str] = field(default_factory=set)


def encode(demands: list[Ways], stock: Stock, *, evicting: bool) -> Encoding:
    """With `evicting`, the pods must be served in whichever order they arrive."""
    encoding = Encoding(closed=[index for index, ways in enumerate(demands) if not ways])
    _add_plain(encoding, {i: ways[0] for i, ways in enumerate(demands) if len(ways) == 1}, stock)
    for index, ways in enumerate(demands):
        if len(ways) > 1:
            disjoint = not any(union(a) & union(b) for a, b in combinations(ways, 2))
            (_add_disjoint if disjoint else _add_overlapping)(encoding, index, ways, stock)
    for a, b in combinations_with_replacement(range(len(demands)), 2):
        first, second = demands[a], demands[b]
        uncounted = a != b and max(len(first), len(second)) > 1 and span(first) & span(second)
        if uncounted or (evicting and order_matters(first, second)):
            encoding.apart.append((a, b))
    return encoding


def _column(name: str, stock: Stock, measure: Callable[[int], int], asks: dict[int, int]) -> Column:
    freed = tuple(map(measure, stock.victims))
    return Column(name, measure(stock.everything), measure(stock.free), freed, asks)


def _counter(row: int) -> Callable[[int], int]:
    return lambda devices: (devices & row).bit_count()


def _name(needs: Way, devices: int) -> str:
    return " or ".join(sorted({need.label for need in needs if not need.devices & ~devices}))


def _add_plain(encoding: Encoding, ways: dict[int, Way], stock: Stock) -> None:
    """Demands with one way each share a column for each bottleneck. This is exact."""
    needs = tuple(need for way in ways.values() for need in way)
    for devices in bottlenecks(needs):
        key = frozenset(
            (index, position)
            for index, way in ways.items()
            for position, need in enumerate(way)
            if not need.devices & ~devices
        )
        asks = {index: inside(way, devices) for index, way in ways.items()}
        encoding.columns[key] = _column(_name(needs, devices), stock, _counter(devices), asks)


def _add_disjoint(encoding: Encoding, index: int, ways: Ways, stock: Stock) -> None:
    """Ways without a common device add up. One is counted in devices, the rest in whole pods."""
    soon = stock.free | sum(stock.victims)

    def lost(way: Way) -> int:
        """The pods that only fit on devices gathered from several holders."""
        return pods_served(way, soon) - sum(
            pods_served(way, part) for part in (stock.free, *stock.victims)
        )

    def promise(way: Way) -> tuple[int, int]:
        lacking = sum(r.number - (stock.free & r.devices).bit_count() % r.number for r in rows(way))
        return lost(way), -lacking

    best = max(ways, key=promise)
    rest = [way for way in ways if way is not best]
    if any(map(lost, rest)):
        encoding.stricter.add(ONE_GROUP)
    for position, row in enumerate(rows(best)):

        def measure(devices: int, row: Need = row) -> int:
            whole = sum(pods_served(way, devices) for way in rest)
            return (devices & row.devices).bit_count() + row.number * whole

        name = _name(best, row.devices)
        encoding.columns[index, position] = _column(name, stock, measure, {index: row.number})


def _add_overlapping(encoding: Encoding, index: int, ways: Ways, stock: Stock) -> None:
    """One way must be left for the last pod, whichever ways the pods before it were given."""
    soon = stock.free | sum(stock.victims)

    def worst(row: Need) -> int:
        return max(sum(n.number for n in way if n.devices & row.devices) for way in ways)

    def pods(way: Way) -> int:
        return min(((soon & r.devices).bit_count() - r.number) // worst(r) + 1 for r in rows(way))

    best = max(ways, key=pods)
    encoding.stricter.add(WORST_CASE)
    for position, row in enumerate(rows(best)):
        column = _column(
            _name(best, row.devices), stock, _counter(row.devices), {index: worst(row)}
        )
        slack = worst(row) - row.number
        encoding.columns[index, position] = column._replace(
            capacity=column.capacity + slack, free=column.free + slack
        )
