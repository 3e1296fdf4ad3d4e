"""Small containers that keep per-node and per-pod figures in numpy arrays."""

from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

import numpy as np

from extender.objects.needs import Amounts
from solver.problem import Ints

T = TypeVar("T", bound=Hashable)


def grown(array: Ints, size: int) -> Ints:
    """`array` if it has `size` rows, else a copy with room to spare."""
    if len(array) >= size:
        return array
    larger = np.zeros((max(size, 2 * len(array)), *array.shape[1:]), dtype=np.int64)
    larger[: len(array)] = array
    return larger


class Tally:
    """An amount of each resource on each node. A resource that nobody counts takes no memory."""

    def __init__(self) -> None:
        self._columns: dict[str, Ints] = {}
        self._entries: dict[str, int] = {}

    def __bool__(self) -> bool:
        return bool(self._columns)

    def add(self, node: int, amounts: Amounts, sign: int = 1) -> None:
        """With sign -1, take back exactly what was added before."""
        for name, amount in amounts:
            column = self._columns.get(name)
            if column is None:
                column = self._columns[name] = np.zeros(node + 64, dtype=np.int64)
                self._entries[name] = 0
            elif node >= len(column):
                column = self._columns[name] = grown(column, node + 1)
            column[node] += sign * amount
            self._entries[name] += sign
            if not self._entries[name]:
                del self._columns[name], self._entries[name]

    def names(self) -> list[str]:
        return list(self._columns)

    def at(self, node: int, name: str) -> int:
        column = self._columns.get(name)
        return column.item(node) if column is not None and node < len(column) else 0

    def matrix(self, nodes: int, names: Sequence[str]) -> Ints:
        """A new (nodes, names) array."""
        result = np.zeros((nodes, len(names)), dtype=np.int64)
        for index, name in enumerate(names):
            if (column := self._columns.get(name)) is not None:
                result[: len(column), index] = column[:nodes]
        return result


class Numbering(Generic[T]):
    """Gives each value a small number for as long as it is in use. Numbers are reused."""

    def __init__(self) -> None:
        self.numbers: dict[T, int] = {}
        self.values: list[T] = []
        self._uses: list[int] = []
        self._spare: list[int] = []

    def take(self, value: T) -> int:
        number = self.numbers.get(value)
        if number is None:
            if self._spare:
                number = self._spare.pop()
                self.values[number] = value
            else:
                number = len(self.values)
                self.values.append(value)
                self._uses.append(0)
            self.numbers[value] = number
        self._uses[number] += 1
        return number

    def give_back(self, number: int) -> None:
        self._uses[number] -= 1
        if not self._uses[number]:
            del self.numbers[self.values[number]]
            self._spare.append(number)
