"""The ways in which one site's devices can serve a pod. A set of devices is the bits of an int."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

_MOST_ROWS = 32


class Need(NamedTuple):
    """`number` of `devices`."""

    devices: int
    number: int
    label: str = ""


# One choice of alternatives and of attribute values. No device serves two of its needs.
Way: TypeAlias = tuple[Need, ...]
Ways: TypeAlias = tuple[Way, ...]  # in the order in which the scheduler tries them


class TooTangled(Exception):
    """There are too many combinations to list."""


def union(needs: Iterable[Need]) -> int:
    devices = 0
    for need in needs:
        devices |= need.devices
    return devices


def span(ways: Ways) -> int:
    return union(need for way in ways for need in way)


def bottlenecks(needs: Iterable[Need]) -> list[int]:
    """The sets that decide whether needs can be met together (Hall's theorem).

    They can if each of these sets has enough for the needs that lie inside it.
    """
    sets = list(dict.fromkeys(need.devices for need in needs))
    found = list(sets)
    for devices in found:
        for other in sets:
            if devices & other and devices | other not in found:
                found.append(devices | other)
        if len(found) > len(sets) + _MOST_ROWS:
            raise TooTangled
    return found


def inside(way: Way, devices: int) -> int:
    """How many of `devices` the way is bound to take."""
    return sum(need.number for need in way if not need.devices & ~devices)


@lru_cache(maxsize=4096)
def rows(way: Way) -> tuple[Need, ...]:
    return tuple(Need(devices, inside(way, devices)) for devices in bottlenecks(way))


def pods_served(way: Way, free: int) -> int:
    """How many pods the free devices serve in this way."""
    return min((free & row.devices).bit_count() // row.number for row in rows(way))


def pick(ways: Ways, free: int, spare: int = 0) -> int | None:
    """The first devices that serve one pod, or None. Those in `spare` are taken last."""
    way = next((way for way in ways if pods_served(way, free)), None)
    if way is None:
        return None

    def best_first(devices: int) -> Iterator[int]:
        return chain(_bits(devices & ~spare), _bits(devices & spare))

    total, kept = sum(need.number for need in way), 0
    for need in way:
        kept |= sum(islice(best_first(need.devices & free), total))
    for device in reversed(list(best_first(kept))):
        if pods_served(way, kept ^ device):
            kept ^= device
    return kept


def _bits(devices: int) -> Iterator[int]:
    while devices:
        yield (lowest := devices & -devices)
        devices ^= lowest


def simplest(ways: Sequence[Way]) -> Ways:
    """Without each way that is a special case of another: its pods count the same."""
    distinct = list(dict.fromkeys(ways))
    kept: list[Way] = []
    for index, way in enumerate(distinct):
        if not any(_narrows(way, other) for other in (*kept, *distinct[index + 1 :])):
            kept.append(way)
    return tuple(kept)


def _narrows(way: Way, other: Way) -> bool:
    return len(way) == len(other) and all(
        a.number == b.number and not a.devices & ~b.devices for a, b in zip(way, other, strict=True)
    )


def order_matters(first: Ways, second: Ways) -> bool:
    """Whether one pod may be given devices that the other needed, although both could be served.

    The scheduler gives each pod the first devices that suit it, with no thought for the next pod.
    """
    if not span(first) & span(second):
        return False
    if (len(first) > 1 or len(second) > 1) and _plain(first) != _plain(second):
        return True
    return any(
        a.devices & b.devices and a.devices != b.devices
        for way, other in zip(first, second, strict=True)
        for a in way
        for b in other
    )


def _plain(ways: Ways) -> list[list[tuple[int, int]]]:
    return [[need[:2] for need in way] for way in ways]
