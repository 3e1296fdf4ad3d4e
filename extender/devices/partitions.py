"""Devices that are partitions of a larger one, as with dynamic MIG.

Each consumes counters that it shares with its siblings, so one that nobody has may still be in
the way of another, or need several others to be given up.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from extender.objects.devices import Counters, Device
from solver.problem import Ints, Mask

_Amounts: TypeAlias = Counter[tuple[str, str]]  # by counter set and counter


@dataclass(eq=False)
class Whole:
    """Counter sets that some device links, with the partitions that consume them."""

    capacity: _Amounts = field(default_factory=Counter)
    parts: dict[int, _Amounts] = field(default_factory=dict)  # by device number

    def left(self, taken: Iterable[int]) -> _Amounts:
        left = self.capacity.copy()
        for number in taken:
            left.subtract(self.parts[number])
        return left

    def fitting(self, taken: Sequence[int]) -> list[int]:
        """The other partitions, of which any one fits beside those that are taken."""
        left = self.left(taken)
        return [
            number
            for number, asks in self.parts.items()
            if number not in taken and all(amount <= left[name] for name, amount in asks.items())
        ]

    def in_the_way(self, wanted: Sequence[int], taken: Sequence[int]) -> Iterator[set[int]]:
        """For each of `wanted` in turn, those of `taken` that it needs given up.

        No amount is counted twice, so any of the wanted ones can be had together. The taken ones
        are drawn on in their order.
        """
        spare = {-1: self.left(taken), **{number: self.parts[number].copy() for number in taken}}
        for number in wanted:
            asks, given_up = self.parts[number], set[int]()
            # A counter with few holders decides whom it takes; a pooled one then follows.
            for name in sorted(asks, key=lambda name: sum(name in each for each in spare.values())):
                lacking = asks[name] - min(0, spare[-1][name])
                spare[-1][name] = max(0, spare[-1][name])
                for holder in sorted(spare, key=lambda each: each not in given_up):
                    if (drawn := min(lacking, spare[holder][name])) > 0:
                        spare[holder][name] -= drawn
                        lacking -= drawn
                        given_up |= {holder} - {-1}
            yield given_up


class Partitions:
    def __init__(self) -> None:
        self.whole_of: dict[int, Whole] = {}  # by device number

    def add_pool(self, counters: Counters, devices: Sequence[Device], first: int) -> None:
        """`first` is the number of the first device."""
        wholes: dict[str, Whole] = {}
        for number, device in enumerate(devices, first):
            names = {name for name, _, _ in device.consumes}
            if not names:
                continue
            whole, *others = dict.fromkeys(wholes.setdefault(name, Whole()) for name in names)
            for other in others:
                whole.parts |= other.parts
            if others:
                wholes = {name: whole if each in others else each for name, each in wholes.items()}
            whole.parts[number] = _amounts(device.consumes)
        for counter in counters:
            if counter[0] in wholes:
                wholes[counter[0]].capacity.update(_amounts([counter]))
        self.whole_of |= {number: whole for whole in wholes.values() for number in whole.parts}

    def wholes(self, devices: Iterable[int]) -> list[Whole]:
        """Those of which any of these devices is a partition."""
        numbers = devices if self.whole_of else ()
        return list(dict.fromkeys(self.whole_of[n] for n in numbers if n in self.whole_of))

    def siblings(self, devices: Ints) -> Ints:
        """These devices, and all that share counters with them."""
        more = [number for whole in self.wholes(devices.tolist()) for number in whole.parts]
        return np.union1d(devices, more).astype(np.int64) if more else devices

    def fit_together(self, devices: Mask) -> bool:
        """Whether all of these can be had at once, so that it matters not which a pod is given."""
        return all(
            min(whole.left(number for number in whole.parts if devices[number]).values()) >= 0
            for whole in self.wholes(np.flatnonzero(devices).tolist())
        )


def _amounts(counters: Iterable[tuple[str, str, Fraction]]) -> _Amounts:
    """In thousandths."""
    return Counter({(within, name): int(amount * 1000) for within, name, amount in counters})
