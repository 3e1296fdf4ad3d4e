"""Which parked trees get another solve: for room, or for a reservation.

A tree that is short of something by a plain count sleeps until that count suffices. Any other is
requeued for all room that a member could use; see `changes`.
"""

import math
from collections.abc import Collection

from extender.cluster.holds import Hold, HoldKind
from extender.planning.room.review import may_improve
from extender.planning.room.shortage import Demand, Headroom, Threshold
from extender.planning.room.soonest import WINDING_UP
from extender.scheduling.component import Component, Environment
from extender.scheduling.holds.kept import RESERVATION_AGE, KeptHolds
from extender.scheduling.queue.entry import Effort, Entry, Requeue, TreeState
from extender.scheduling.queue.states import Queue
from extender.scheduling.queue.watchlist import Watchlist

_FOR_ROOM = (Requeue.ROOM_ENOUGH, Requeue.ROOM_FREED, Requeue.EQUAL_LEFT)


class Parked(Component):
    _queue: Queue
    _kept: KeptHolds

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._demands: dict[Entry, Demand] = {}
        self._reserve_at: dict[Entry, float] = {}  # of those that may reserve, and have not
        self._for_room = Watchlist(lambda entry: _is_parked(entry) and self._queue.is_first(entry))
        self._for_reservation = Watchlist(_is_parked)
        # Of trees that have reserved or may: the nodes where pods came or went since their solve.
        self._moved: dict[Entry, set[str]] = {}
        self._resting: set[Entry] = set()  # their next review waits for that

    def headroom(self, freed: Collection[str] = ()) -> Headroom:
        return Headroom(
            self.cluster, self.cluster.nodes.usable(self.policy.pool), freed, self.clock()
        )

    # What a solve has found.

    def forget(self, entry: Entry) -> None:
        """Its verdict no longer stands."""
        self._moved.pop(entry, None)
        self._resting.discard(entry)
        if self._demands.pop(entry, None):
            self._reserve_at.pop(entry, None)
            self._for_room.put(entry, None)
            self._for_reservation.put(entry, None)
            self._queue.set_short(entry, False)

    def does_not_fit(self, entry: Entry, demand: Demand) -> bool:
        """True if counting shows as much."""
        self._demands[entry] = demand
        return self._watch(entry)

    def may_reserve(self, entry: Entry, at: float) -> bool:
        """Whether to look for a reservation now. If not, the tree is requeued when it is time."""
        if entry not in self._demands:  # it has changed, and is solved again
            return False
        if self.clock() < at or entry.share.at_limit:
            self._reserve_at[entry] = at
            return False
        if threshold := self.headroom().shortage(
            self._demands[entry].to_reserve(), entry.rights.place
        ):
            self._for_reservation.put(entry, threshold)
            self._kept.drop(entry)
        return threshold is None

    def reserving(self, entry: Entry) -> None:
        """The search for its reservation begins."""
        self._moved[entry] = set()

    def reserved_nothing(self, entry: Entry) -> None:
        """Counting did not foresee that. It tries again when a reservation ahead of it ends."""
        self._moved.pop(entry, None)
        if demand := self._demands.get(entry):
            vacancies = self.headroom().count(demand.vacancy(), entry.rights.place)
            self._for_reservation.put(entry, Threshold(demand.vacancy(), vacancies + 1))

    def moved(self, entry: Entry) -> None:
        """Its place, or what its team allows it, has changed."""
        self._for_reservation.moved(entry)
        self._for_room.moved(entry)

    def count_again(self, entry: Entry) -> None:
        """Its team allows it less than it did, so it needs no solve."""
        if entry in self._demands and _is_parked(entry) and not entry.in_queue.requeued:
            self._watch(entry)

    # What freed room means.

    def may_use(self, entry: Entry, headroom: Headroom) -> bool:
        return entry not in self._demands or headroom.may_help(self._demand(entry))

    def note_moves(self, nodes: Collection[str]) -> None:
        """Pods have come or gone there, so a reservation may have a better place."""
        for moved in self._moved.values():
            moved.update(nodes)
        while self._resting:
            entry = self._resting.pop()
            self._reserve_at[entry] = max(self.clock(), self._kept.review_at(entry))
            self._queue.touched.add(entry)

    def note_freed(self, headroom: Headroom) -> None:
        self._for_room.note_freed(headroom)
        self._for_reservation.note_freed(headroom)

    def wake(self) -> None:
        """Requeue the next tree that is no longer short of what it waited for."""
        if self._for_room.due and (entry := self._for_room.take(self.headroom())):
            self._queue.set_short(entry, False)
            self._queue.requeue(entry, Requeue.ROOM_ENOUGH)
        if self._for_reservation.due and (entry := self._for_reservation.take(self.headroom())):
            self._queue.touched.add(entry)
            if self.may_reserve(entry, 0.0):
                self._queue.requeue(entry, Requeue.TO_RESERVE)

    def advance(self, entry: Entry) -> float:
        """Take back a requeue that counting shows to be in vain. Says when to be called again."""
        in_queue = entry.in_queue
        if not entry.plannable:
            self.forget(entry)
        waits = in_queue.state in (TreeState.DUE, TreeState.BACKING_OFF)
        if (
            waits
            and in_queue.requeued in _FOR_ROOM
            and entry in self._demands
            and self._watch(entry)
        ):
            self._queue.park(entry)
            self._for_reservation.look_again(entry)
        if in_queue.effort is Effort.FULL or in_queue.state not in (
            TreeState.DUE,
            TreeState.SOLVING,
        ):
            self._for_room.had_its_turn(entry)
            self._for_reservation.had_its_turn(entry)
        if entry.share.at_limit:  # it keeps no room that it could not use
            if self._for_reservation.has(entry) or self._kept.of_kind(entry, HoldKind.RESERVATION):
                self._for_reservation.put(entry, None)
                self._kept.drop(entry)
                if entry in self._demands:
                    self._reserve_at[entry] = 0.0
            return math.inf
        if self._reserve_at.get(entry, math.inf) <= self.clock():
            del self._reserve_at[entry]
            if hold := self._kept.of_kind(entry, HoldKind.RESERVATION):
                self._review(entry, hold)
            else:
                self._for_reservation.put(entry, Threshold(self._demands[entry].vacancy(), 1))
                self._for_reservation.look_again(entry)
        return self._reserve_at.get(entry, math.inf)

    def _review(self, entry: Entry, hold: Hold) -> None:
        """Look for a better reservation, unless there clearly is none."""
        now, overdue = self.clock(), hold.starts_at + WINDING_UP if hold.starts_at else math.inf
        moved, demand = self._moved.get(entry), self._demands[entry]
        if moved is None or now >= overdue or (moved and self._may_improve(entry, hold, demand)):
            self._queue.requeue(entry, Requeue.TO_RESERVE)
            return
        self._kept.confirm(entry)
        if not moved:  # this look cost nothing, so the next need not wait
            self._kept.review_now(entry)
        moved.clear()
        self._reserve_at[entry] = min(hold.expires - RESERVATION_AGE, overdue)
        self._resting.add(entry)

    def _may_improve(self, entry: Entry, hold: Hold, demand: Demand) -> bool:
        seen = entry.examined
        groups = seen.tree.groups.values()
        if seen.relational or len(demand.shapes) > 1 or any(group.topology for group in groups):
            return True
        moved, limit = self._moved[entry], demand.evicts_below
        return may_improve(self.cluster, hold, moved, limit, self.clock())

    def _watch(self, entry: Entry) -> bool:
        """A tree at its team's limit waits for that alone, and `sharing` requeues it."""
        at_limit, thresholds = entry.share.at_limit, self._demand(entry).thresholds
        threshold = None if at_limit else self.headroom().shortage(thresholds, entry.rights.place)
        self._for_room.put(entry, threshold)
        self._queue.set_short(entry, at_limit or threshold is not None)
        return entry.in_queue.short

    def _demand(self, entry: Entry) -> Demand:
        demand = self._demands[entry]
        return demand.reclaiming() if entry.share.reclaims else demand


def _is_parked(entry: Entry) -> bool:
    return entry.in_queue.state is TreeState.PARKED
