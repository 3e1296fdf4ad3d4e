"""Parked trees by the one thing that each is short of, so that freed room concerns few of them."""

import heapq
import itertools
from collections.abc import Callable

from sortedcontainers import SortedList

from extender.cluster.holds import Place
from extender.planning.room.shortage import Headroom, Measure, Threshold
from extender.scheduling.queue.entry import Entry
from extender.scheduling.queue.line import Line


class Watchlist:
    """It hands out one tree at a time, in queue order, as each may take what the next would."""

    def __init__(self, may_wake: Callable[[Entry], bool]) -> None:
        self._may_wake = may_wake
        self._thresholds: dict[Entry, Threshold] = {}
        self._lines: dict[Measure, Line] = {}
        self._places: dict[Measure, SortedList[int]] = {}  # what each in the line needs
        self._runtimes: dict[Measure, SortedList[float]] = {}  # likewise
        self._open: dict[Measure, Place] = {}  # it may be enough for a tree here, or later
        self._heap: list[tuple[Place, int, Measure]] = []  # of those, with outdated ones
        self._counter = itertools.count()
        self._woken: set[Entry] = set()  # until they have had their turn
        self.due = False  # whether `take` may have something

    def put(self, entry: Entry, threshold: Threshold | None) -> None:
        if old := self._thresholds.pop(entry, None):
            self._places[old.measure].remove(old.places)
            self._runtimes[old.measure].remove(old.runtime)
            self._lines[old.measure].discard(entry)
            if not self._lines[old.measure]:
                del self._places[old.measure], self._runtimes[old.measure], self._lines[old.measure]
        if threshold is not None:
            self._thresholds[entry] = threshold
            self._lines.setdefault(threshold.measure, Line()).add(entry)
            self._places.setdefault(threshold.measure, SortedList()).add(threshold.places)
            self._runtimes.setdefault(threshold.measure, SortedList()).add(threshold.runtime)

    def has(self, entry: Entry) -> bool:
        return entry in self._thresholds

    def moved(self, entry: Entry) -> None:
        """Fewer reservations may be ahead of its new place."""
        if threshold := self._thresholds.get(entry):
            self._lines[threshold.measure].add(entry)
            self._reopen(threshold.measure, entry.rights.place)

    def look_again(self, entry: Entry) -> None:
        """Its threshold may be met already."""
        if threshold := self._thresholds.get(entry):
            self._reopen(threshold.measure, entry.rights.place)

    def note_freed(self, headroom: Headroom) -> None:
        for measure, line in self._lines.items():
            if headroom.may_have_grown(measure):
                self._reopen(measure, line.first.rights.place)

    def had_its_turn(self, entry: Entry) -> None:
        if entry in self._woken:
            self._woken.remove(entry)
            self.due = bool(self._heap)

    def take(self, headroom: Headroom) -> Entry | None:
        """The first tree whose threshold is met, unless one taken earlier is ahead of it."""
        limit = min((entry.rights.place for entry in self._woken), default=None)
        while self._heap and (limit is None or self._heap[0][0] < limit):
            place, _, measure = heapq.heappop(self._heap)
            if self._open.get(measure) != place:
                continue
            del self._open[measure]
            if entry := self._first_met(measure, headroom):
                self._reopen(measure, entry.rights.place)
                if entry.rights.place <= place:
                    self.put(entry, None)
                    self._woken.add(entry)
                    self.due = False
                    return entry
        self.due = False
        return None

    def _reopen(self, measure: Measure, place: Place) -> None:
        self.due = True
        if measure not in self._open or place < self._open[measure]:
            self._open[measure] = place
            heapq.heappush(self._heap, (place, next(self._counter), measure))

    def _first_met(self, measure: Measure, headroom: Headroom) -> Entry | None:
        if (line := self._lines.get(measure)) is None:
            return None
        shortest, least = self._runtimes[measure][0], self._places[measure][0]
        count = headroom.count(measure, line.first.rights.place, shortest)
        for entry in line:
            if count < least:
                break
            _, places, runtime = self._thresholds[entry]
            if places <= count and self._may_wake(entry):
                place = entry.rights.place
                count = headroom.count(measure, place, shortest)  # less the reservations ahead
                if places <= headroom.count(measure, place, runtime):
                    return entry
        return None
