"""Trees in queue order, where joining and leaving cost no walk over the others."""

import itertools
from bisect import bisect_left, insort
from collections.abc import Iterator

from extender.cluster.holds import Place
from extender.scheduling.entry import Entry


class Line:
    """A tree keeps the place that it had when it was last added."""

    def __init__(self) -> None:
        self._sorted: list[tuple[Place, int, Entry]] = []
        self._items: dict[Entry, tuple[Place, int, Entry]] = {}
        self._counter = itertools.count()
        self.changes = 0

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Entry]:
        return (entry for _, _, entry in self._sorted)

    @property
    def first(self) -> Entry:
        return self._sorted[0][2]

    def position(self, entry: Entry) -> int:
        """From 1; 0 if it is not here."""
        return bisect_left(self._sorted, self._items[entry]) + 1 if entry in self._items else 0

    def add(self, entry: Entry) -> None:
        if entry not in self._items or self._items[entry][0] != entry.rights.place:
            self.discard(entry)
            self._items[entry] = item = entry.rights.place, next(self._counter), entry
            insort(self._sorted, item)
            self.changes += 1

    def discard(self, entry: Entry) -> None:
        if item := self._items.pop(entry, None):
            del self._sorted[bisect_left(self._sorted, item)]
            self.changes += 1
