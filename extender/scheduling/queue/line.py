"""Trees in queue order, where joining and leaving cost no walk over the others."""

import itertools
from collections.abc import Iterator

from sortedcontainers import SortedList

from extender.cluster.holds import Place
from extender.scheduling.queue.entry import Entry

_arrivals = itertools.count()


class Line:
    """A tree keeps the place that it had when it was last added."""

    def __init__(self) -> None:
        self._sorted: SortedList[tuple[Place, int, Entry]] = SortedList()
        self._items: dict[Entry, tuple[Place, int, Entry]] = {}

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Entry]:
        return (entry for _, _, entry in self._sorted)

    @property
    def first(self) -> Entry:
        return self._sorted[0][2]

    def position(self, entry: Entry) -> int:
        """From 1; 0 if it is not here."""
        return self._sorted.index(self._items[entry]) + 1 if entry in self._items else 0

    def add(self, entry: Entry) -> None:
        if entry not in self._items or self._items[entry][0] != entry.rights.place:
            self.discard(entry)
            self._items[entry] = entry.rights.place, next(_arrivals), entry
            self._sorted.add(self._items[entry])

    def discard(self, entry: Entry) -> None:
        if item := self._items.pop(entry, None):
            self._sorted.remove(item)
