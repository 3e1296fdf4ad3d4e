"""What a selector says of a device, remembered by the values that it read to say so.

Devices differ in attributes such as their UUID, which few selectors read. So one evaluation
usually answers for every device of a model.
"""

from collections.abc import Hashable
from enum import IntEnum
from typing import TypeAlias

from extender.objects.devices import Device

# ("attributes" or "capacity", a name); with no name, the map's keys; with neither, the rest.
Read: TypeAlias = tuple[str, str]

_MOST_REMEMBERED = 50_000


class Verdict(IntEnum):
    NO = 0
    YES = 1
    FAILS = 2  # it reads an attribute that the device lacks


class Unsupported(Exception):
    """The selector cannot be evaluated here. The text says what stands in the way."""


class Exhausted(Exception):
    """A meter has run out."""


class Meter:
    """The evaluation steps that one tree may still cause."""

    def __init__(self, steps: int = 100_000) -> None:
        self._left = steps

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise Exhausted


class DeviceSelector:
    """Both methods raise `Unsupported` and `Exhausted`."""

    def __init__(self, expression: str, meter: Meter) -> None:
        from extender.devices.cel import CelProgram

        self._program = CelProgram(expression, meter)
        self._known: dict[tuple[Read, ...], dict[Hashable, Verdict]] = {}
        self._size = 0

    def verdict(self, device: Device, meter: Meter) -> Verdict:
        for position, (reads, verdicts) in enumerate(self._known.items()):
            if position >= 8:
                meter.spend(1)
            if (known := verdicts.get(_values(device, reads))) is not None:
                return known
        verdict, read = self._program.run(device, meter)
        self._size += 1
        if self._size > _MOST_REMEMBERED:
            self._known, self._size = {}, 0
        reads = tuple(sorted(read))
        self._known.setdefault(reads, {})[_values(device, reads)] = verdict
        return verdict


def _values(device: Device, reads: tuple[Read, ...]) -> Hashable:
    values: list[Hashable] = []
    for field, name in reads:
        if not field:
            values.append((device.driver, device.shareable))
        else:
            entries = device.attributes if field == "attributes" else device.capacity
            values.append(entries.get(name) if name else tuple(entries))
    return tuple(values)
