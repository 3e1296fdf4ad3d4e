"""The trees that wait, each in one named state. `requeue` is the one way back to the solver."""

import heapq
import itertools
import math
from bisect import insort
from collections.abc import Container, Hashable, Iterator

from extender.cluster.holds import Place
from extender.objects.group import GroupKey
from extender.objects.pod import Pod
from extender.planning.rights import Rights, rights_at
from extender.planning.tree import Tree, root_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.entry import Effort, Entry, Examined, Requeue, TreeState, Turn

_PATIENCE = 2.0  # of a tree that is due, while those ahead of it are solved again and again


def place_of(entry: Entry) -> Place:
    return entry.rights.place


class Queue(Component):
    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self.entries: dict[GroupKey, Entry] = {}
        self.touched: set[Entry] = set()  # to be advanced at the next step
        self.freed: set[str] = set()  # nodes with new room since the last step
        self.settled: set[str] = set()  # nodes where a pod has been bound since then
        self._due: set[Entry] = set()
        self._equals: dict[Hashable, list[Entry]] = {}  # every plannable tree, in queue order
        self._yielding = dict.fromkeys(Effort, 0.0)  # until then, trees that had a turn stand back
        self._timers: list[tuple[float, int, GroupKey]] = []
        self._counter = itertools.count(1)

    # Entries, and when each is looked at.

    def changed(self, root: GroupKey, rights: Rights | None = None) -> Entry:
        """Have a tree examined. A new entry has `rights` until then, or none."""
        entry, now = self.entries.get(root), self.clock()
        if entry is None:
            rights = rights or rights_at(0, now, next(self._counter))
            entry = Entry(root, Turn(now), Examined(Tree(root, {}, {}, {}), rights))
            self.entries[root] = entry
        entry.turn.changed, entry.turn.changed_at = True, now
        self.touched.add(entry)
        return entry

    def member_changed(self, pod: Pod) -> None:
        if (root := root_of(self.cluster, pod)) in self.entries:
            self.changed(root)

    def take_touched(self) -> list[Entry]:
        """In queue order."""
        touched, self.touched = self.touched, set()
        return sorted(touched, key=place_of)

    def take_freed(self) -> tuple[set[str], set[str]]:
        taken, self.freed, self.settled = (self.freed, self.settled), set(), set()
        return taken

    def examined(self, entry: Entry) -> None:
        entry.turn.changed = False

    def waits_since(self, entry: Entry, since: float) -> None:
        entry.turn.since = since

    def remove(self, entry: Entry) -> None:
        self.set_aside(entry, TreeState.PLANNED)
        del self.entries[entry.root]

    def set_timer(self, entry: Entry, at: float) -> None:
        if at < entry.turn.timer:
            entry.turn.timer = at
            heapq.heappush(self._timers, (at, next(self._counter), entry.root))

    def ring_timers(self) -> None:
        now = self.clock()
        while self._timers and self._timers[0][0] <= now:
            at, _, root = heapq.heappop(self._timers)
            if (entry := self.entries.get(root)) is not None and entry.turn.timer == at:
                entry.turn.timer = math.inf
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
        turn = entry.turn
        turn.requeued, turn.effort = why, effort or turn.effort
        turn.not_before = max(turn.not_before, after)
        self.touched.add(entry)
        if entry.plannable and turn.state is not TreeState.SOLVING:
            early = self.clock() < turn.not_before
            self._enter(entry, TreeState.BACKING_OFF if early else TreeState.DUE)

    def set_aside(self, entry: Entry, state: TreeState) -> None:
        """As Incomplete or Planned, until an examination admits it again."""
        self._enter(entry, state)
        self._share(entry, None)
        entry.turn.due_since = math.inf

    def pop(self, effort: Effort, planned: Container[Entry]) -> tuple[Entry, bool] | None:
        """The next tree to solve, and whether it goes again before one that has lost patience.

        On a busy cluster, trees that do not fit are due all the time. They get half of the solver.
        """
        now = self.clock()
        due = [entry for entry in self._due if entry.turn.effort is effort]
        for entry in due:
            entry.turn.due_since = min(entry.turn.due_since, now)
        oldest = min((entry.turn.due_since for entry in due), default=now)
        overdue = oldest if oldest + _PATIENCE < now else math.inf
        yielding = now < self._yielding[effort]
        due.sort(key=lambda entry: (yielding and entry.turn.solved_at > overdue, place_of(entry)))
        for entry in due:
            turn, again = entry.turn, entry.turn.solved_at > overdue
            if turn.changed and (again or entry in planned):
                continue
            if turn.changed:  # it is examined within moments, and keeps its place meanwhile
                return None
            turn.requeued, turn.due_since, turn.solved_at = None, math.inf, now
            turn.solves += 1
            if self._equals[turn.equals][0] is not entry:  # it must hear of room freed meanwhile
                self.set_apart(entry)
            self._enter(entry, TreeState.SOLVING)
            return entry, again
        return None

    def stand_back(self, effort: Effort, seconds: float) -> None:
        self._yielding[effort] = self.clock() + seconds

    def solve_ended(self, entry: Entry) -> None:
        """It is parked, unless something has requeued it meanwhile."""
        self.touched.add(entry)
        if entry.turn.state is TreeState.SOLVING:
            entry.turn.effort = Effort.QUICK
            self._enter(entry, TreeState.PARKED)
            if entry.turn.requeued:
                self.requeue(entry, entry.turn.requeued)

    def rest(self, entry: Entry, at_least: float, at_most: float, equals: Hashable) -> None:
        """Bound the stay of a tree that does not fit. Those with equal `equals` fit alike."""
        entry.turn.not_before, entry.turn.retry_at = at_least, at_most
        self._share(entry, equals or entry)

    def set_apart(self, entry: Entry) -> None:
        """It no longer waits on an equal tree, nor any on it, until its next verdict."""
        if entry.plannable:
            self._share(entry, entry)

    def retry_by(self, entry: Entry, at: float) -> None:
        entry.turn.retry_at = min(entry.turn.retry_at, at)

    def advance(self, entry: Entry) -> float:
        """Make the transitions that only time causes, and say when the next is."""
        turn, now = entry.turn, self.clock()
        if turn.retry_at <= now:
            turn.retry_at = math.inf
            self.requeue(entry, Requeue.TIMER)
        if turn.state is TreeState.BACKING_OFF:
            if now < turn.not_before:
                return min(turn.not_before, turn.retry_at)
            self._enter(entry, TreeState.DUE)
        return turn.retry_at

    def firsts(self) -> Iterator[Entry]:
        """The first of each set of equal trees. While it does not fit, none behind it does."""
        return (equal[0] for equal in self._equals.values())

    def _enter(self, entry: Entry, state: TreeState) -> None:
        entry.turn.state = state
        (self._due.add if state is TreeState.DUE else self._due.discard)(entry)

    def _share(self, entry: Entry, equals: Hashable) -> None:
        old, entry.turn.equals = entry.turn.equals, equals
        if old == equals:
            return
        if old is not None:
            others = self._equals[old]
            was_first = others[0] is entry
            others.remove(entry)
            if not others:
                del self._equals[old]
            elif was_first:
                self.requeue(others[0], Requeue.EQUAL_LEFT)
        if equals is not None:
            insort(self._equals.setdefault(equals, []), entry, key=place_of)
