"""The trees that wait, each in one named state. `requeue` is the one way back to the solver."""

import heapq
import itertools
import math
from collections import OrderedDict
from collections.abc import Container, Hashable, Iterable
from typing import NamedTuple

from extender.cluster.holds import Place
from extender.objects.group import GroupKey
from extender.objects.pod import Pod
from extender.planning.teams.rights import Rights, rights_at
from extender.planning.trees.tree import Tree, root_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.queue.entry import Effort, Entry, Examined, InQueue, Requeue, TreeState
from extender.scheduling.queue.line import Line

_PATIENCE = 2.0  # of a tree that is due, while those ahead of it are solved again and again
_WEAK = (Requeue.ROOM_FREED, Requeue.EQUAL_LEFT, Requeue.SWEEP)  # they replace no other reason
_ACTIVE = (TreeState.DUE, TreeState.SOLVING, TreeState.BACKING_OFF)


class Popped(NamedTuple):
    entry: Entry
    again: bool = False  # it goes again before a tree that has lost patience
    swept: bool = False  # nothing but the sweep has brought it here


def place_of(entry: Entry) -> Place:
    return entry.rights.place


def _file(among: Line | set[Entry], entry: Entry, belongs: bool) -> None:
    if belongs:
        among.add(entry)
    else:
        among.discard(entry)


class Queue(Component):
    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self.entries: dict[GroupKey, Entry] = {}
        self.touched: set[Entry] = set()  # to be advanced at the next step
        # The first of each set of equal trees, unless it is short of something by a count.
        self.may_fit: set[Entry] = set()
        self.waiting = Line()  # every tree that can be planned, and has no plan
        self._active = Line()
        self._due = {effort: Line() for effort in Effort}
        self._longest_due = {effort: OrderedDict[Entry, None]() for effort in Effort}
        self._equals: dict[Hashable, Line] = {}  # every plannable tree
        self._yielding = dict.fromkeys(Effort, 0.0)  # until then, trees that had a turn stand back
        self._timers: list[tuple[float, int, GroupKey]] = []
        self._counter = itertools.count(1)
        self._arrived = 0  # when the last entry did, in microseconds

    # Entries, and when each is looked at.

    def changed(self, root: GroupKey, rights: Rights | None = None) -> Entry:
        """Have a tree examined. A new entry has `rights` until then, or none."""
        entry, now = self.entries.get(root), self.clock()
        if entry is None:
            self._arrived = max(self._arrived + 1, int(now * 1e6))
            rights = rights or rights_at(0, now, self._arrived)
            entry = Entry(root, InQueue(now), Examined(Tree(root, {}, {}, {}), rights))
            self.entries[root] = entry
        entry.in_queue.changed, entry.in_queue.changed_at = True, now
        self.touched.add(entry)
        return entry

    def member_changed(self, pod: Pod) -> None:
        if (root := root_of(self.cluster, pod)) in self.entries:
            self.changed(root)

    def take_touched(self) -> list[Entry]:
        """In queue order."""
        touched, self.touched = self.touched, set()
        return sorted(touched, key=place_of)

    def examined(self, entry: Entry) -> None:
        entry.in_queue.changed = False

    def waits_since(self, entry: Entry, since: float) -> None:
        entry.in_queue.since = since

    def remove(self, entry: Entry) -> None:
        self.set_aside(entry, TreeState.PLANNED)
        del self.entries[entry.root]

    def set_timer(self, entry: Entry, at: float) -> None:
        if at < entry.in_queue.timer:
            entry.in_queue.timer = at
            heapq.heappush(self._timers, (at, next(self._counter), entry.root))

    def ring_timers(self) -> None:
        now = self.clock()
        while self._timers and self._timers[0][0] <= now:
            at, _, root = heapq.heappop(self._timers)
            if (entry := self.entries.get(root)) is not None and entry.in_queue.timer == at:
                entry.in_queue.timer = math.inf
                self.touched.add(entry)

    def next_timer(self) -> float:
        return self._timers[0][0] if self._timers else math.inf

    # Transitions.

    def admit(self, entry: Entry) -> None:
        """The tree can be planned, and is not the one that was last solved."""
        if not entry.plannable:
            self._enter(entry, TreeState.PARKED)
        self.set_apart(entry)
        self.requeue(entry, Requeue.TREE_CHANGED, effort=Effort.QUICK)

    def requeue(
        self, entry: Entry, why: Requeue, *, after: float = 0.0, effort: Effort | None = None
    ) -> None:
        """A tree that is being solved goes back when that ends, and one set aside when admitted."""
        in_queue = entry.in_queue
        if in_queue.requeued in (None, Requeue.SWEEP) or why not in _WEAK:
            in_queue.requeued = why
        in_queue.effort = effort or in_queue.effort
        in_queue.not_before = max(in_queue.not_before, after)
        self.touched.add(entry)
        if entry.plannable and in_queue.state is not TreeState.SOLVING:
            early = self.clock() < in_queue.not_before
            self._enter(entry, TreeState.BACKING_OFF if early else TreeState.DUE)

    def set_aside(self, entry: Entry, state: TreeState) -> None:
        """As Incomplete or Planned, until an examination admits it again."""
        self._enter(entry, state)
        self._share(entry, None)
        entry.in_queue.due_since = math.inf

    def pop(self, effort: Effort, planned: Container[Entry]) -> Popped | None:
        """The next tree to solve.

        On a busy cluster, trees that may fit are due all the time. They get half of the solver.
        """
        now, due = self.clock(), self._due[effort]
        if not due:
            return None
        oldest = next(iter(self._longest_due[effort])).in_queue.due_since
        overdue = oldest if oldest + _PATIENCE < now else math.inf
        waited = (each for each in due if each.in_queue.solved_at <= overdue)
        for entry in itertools.chain(waited if now < self._yielding[effort] else (), due):
            again = entry.in_queue.solved_at > overdue
            if entry.in_queue.changed and (again or entry in planned):
                continue
            if (
                entry.in_queue.changed
            ):  # it is examined within moments, and keeps its place meanwhile
                return None
            return self._begin(entry, again)
        return None

    def park(self, entry: Entry) -> None:
        """Take a requeue back."""
        entry.in_queue.requeued, entry.in_queue.due_since = None, math.inf
        self._enter(entry, TreeState.PARKED)

    def set_short(self, entry: Entry, short: bool) -> None:
        entry.in_queue.short = short
        self._file_may_fit(entry)

    def stand_back(self, effort: Effort, seconds: float) -> None:
        self._yielding[effort] = self.clock() + seconds

    def solve_ended(self, entry: Entry) -> None:
        """It is parked, unless something has requeued it meanwhile."""
        self.touched.add(entry)
        if entry.in_queue.state is TreeState.SOLVING:
            entry.in_queue.effort = Effort.QUICK
            self._enter(entry, TreeState.PARKED)
            if entry.in_queue.requeued:
                self.requeue(entry, entry.in_queue.requeued)

    def rest(self, entry: Entry, at_least: float, at_most: float, equals: Hashable) -> None:
        """Bound the stay of a tree that does not fit. Those with equal `equals` fit alike."""
        entry.in_queue.not_before, entry.in_queue.retry_at = at_least, at_most
        self._share(entry, equals or entry)

    def set_apart(self, entry: Entry) -> None:
        """It no longer waits on an equal tree, nor any on it, until its next verdict."""
        if entry.plannable:
            self._share(entry, entry)

    def advance(self, entry: Entry) -> float:
        """Make the transitions that only time causes, and say when the next is."""
        in_queue, now = entry.in_queue, self.clock()
        if in_queue.retry_at <= now:
            in_queue.retry_at = math.inf
            self.requeue(entry, Requeue.TIMER)
        if in_queue.state is TreeState.BACKING_OFF:
            if now < in_queue.not_before:
                return min(in_queue.not_before, in_queue.retry_at)
            self._enter(entry, TreeState.DUE)
        self._enter(entry, in_queue.state)  # its place may have changed
        return in_queue.retry_at

    def is_first(self, entry: Entry) -> bool:
        """Of its equals. While the first does not fit, none behind it does."""
        return entry.plannable and self._equals[entry.in_queue.equals].first is entry

    def active_ahead(self, place: Place) -> Iterable[Entry]:
        """The trees before this place that are being solved, or wait to be."""
        return itertools.takewhile(lambda entry: place_of(entry) < place, self._active)

    @property
    def idle(self) -> bool:
        return not self._due[Effort.QUICK]

    def _begin(self, entry: Entry, again: bool) -> Popped:
        in_queue = entry.in_queue
        popped = Popped(entry, again, in_queue.requeued is Requeue.SWEEP)
        in_queue.requeued, in_queue.due_since, in_queue.solved_at = None, math.inf, self.clock()
        in_queue.solves += 1
        if not self.is_first(entry):  # it must hear of room freed meanwhile
            self.set_apart(entry)
        self._enter(entry, TreeState.SOLVING)
        return popped

    def moved(self, entry: Entry) -> None:
        """Its place has changed. If an equal is now the first, that one speaks for it."""
        if equals := self._equals.get(entry.in_queue.equals):
            first = equals.first
            equals.add(entry)
            if equals.first is not first:
                self._file_may_fit(first)
                self.requeue(equals.first, Requeue.EQUAL_LEFT)
        self._enter(entry, entry.in_queue.state)

    def _enter(self, entry: Entry, state: TreeState) -> None:
        in_queue = entry.in_queue
        in_queue.state, due = state, state is TreeState.DUE
        if due or state is TreeState.BACKING_OFF:
            in_queue.due_since = min(in_queue.due_since, self.clock())
        for effort, line in self._due.items():
            if due and effort is in_queue.effort:
                line.add(entry)
                self._longest_due[effort][entry] = None
            else:
                line.discard(entry)
                self._longest_due[effort].pop(entry, None)
        _file(self.waiting, entry, entry.plannable and bool(entry.root.api))
        _file(self._active, entry, state in _ACTIVE)
        self._file_may_fit(entry)

    def _file_may_fit(self, entry: Entry) -> None:
        in_queue = entry.in_queue
        hopes = in_queue.equals is not None and (
            not in_queue.short or in_queue.state is TreeState.SOLVING
        )
        _file(self.may_fit, entry, hopes and self.is_first(entry))

    def _share(self, entry: Entry, equals: Hashable) -> None:
        old, entry.in_queue.equals = entry.in_queue.equals, equals
        if old == equals:
            return
        if old is not None:
            others = self._equals[old]
            was_first = others.first is entry
            others.discard(entry)
            if not others:
                del self._equals[old]
            elif was_first:
                self.requeue(others.first, Requeue.EQUAL_LEFT)
                self._file_may_fit(others.first)
        if equals is not None:
            others = self._equals.setdefault(equals, Line())
            first = others.first if others else entry
            others.add(entry)
            self._file_may_fit(first)
        self._file_may_fit(entry)
