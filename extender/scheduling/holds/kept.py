"""Room that is kept for a tree without a plan."""

import math
from collections.abc import Sequence

from extender.cluster.holds import Hold, HoldKind, Precedence
from extender.objects.pod import Pod
from extender.planning.decision import Assignment
from extender.planning.room.shortage import MAX_RESERVATIONS
from extender.scheduling.component import Component, Environment
from extender.scheduling.queue.entry import Entry
from extender.scheduling.queue.states import Queue

RETRY_FOR = 60.0  # beyond a back-off and a solve
RESERVATION_AGE = 30.0  # before a better one is looked for
RESERVATION_LIFE = 600.0  # unless it is confirmed by then


class KeptHolds(Component):
    """A tree has one such hold at most. Its next plan may use that room, and then replaces it."""

    _queue: Queue

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self.by_entry: dict[Entry, Hold] = {}
        self._review_at: dict[Entry, float] = {}

    def of_kind(self, entry: Entry, kind: HoldKind) -> Hold | None:
        hold = self.by_entry.get(entry)
        return hold if hold and hold.kind is kind else None

    def awaits_pods(self, entry: Entry) -> bool:
        """Whether its room is kept for pods that do not exist yet."""
        hold = self.by_entry.get(entry)
        return hold is not None and hold.kind in (HoldKind.FITTED, HoldKind.RETURN)

    def keep(
        self,
        entry: Entry,
        kind: HoldKind,
        assignments: Sequence[Assignment],
        expires: float,
        *,
        firm: bool = False,
        precedence: Precedence | None = None,
    ) -> None:
        self.drop(entry)
        precedence = precedence or entry.rights.precedence
        hold = self.cluster.holds.open(entry.root, kind, precedence, expires, firm=firm)
        for pod, _, node in assignments:
            self.cluster.holds.add(hold, pod, node)
        self.by_entry[entry] = hold

    def reserve(self, entry: Entry, assignments: Sequence[Assignment], starts_at: float) -> bool:
        """Keep this room as running pods end; with none, keep nothing. True if it is other room."""
        now, kept = self.clock(), self.of_kind(entry, HoldKind.RESERVATION)
        nodes = {uid: node for uid, (_, node) in kept.pods.items()} if kept else {}
        other = nodes != {pod.uid: node for pod, _, node in assignments}
        other |= kept is not None and kept.precedence != entry.rights.precedence
        if not assignments:
            self.drop(entry)
            return False
        if other:
            self.keep(entry, HoldKind.RESERVATION, assignments, now)
        hold = self.by_entry[entry]
        hold.takes_back = entry.examined.tree.may_preempt
        self.cluster.holds.amend(hold, hold.precedence, starts_at)
        self.confirm(entry)
        return other

    def confirm(self, entry: Entry) -> None:
        """Its reservation stands."""
        # Many separate sets of nodes have many reservations, which share one rate of reviews.
        slower = max(1.0, len(self.cluster.holds.soft) / MAX_RESERVATIONS)
        self.by_entry[entry].expires = self.clock() + RESERVATION_LIFE * slower
        self._review_at[entry] = self.clock() + RESERVATION_AGE * slower

    def is_being_borrowed(self, entry: Entry) -> bool:
        """Whether a plan that is not bound yet holds some of its reserved room."""
        hold, on_node = self.of_kind(entry, HoldKind.RESERVATION), self.cluster.holds.on_node
        others = (other for node in (hold.amounts if hold else ()) for other in on_node[node])
        return any(str(entry.root) in other.lenders for other in others)

    def lenders_to(self, pod: Pod) -> list[Entry]:
        lenders = pod.loan.lenders if pod.loan else ()
        return [entry for entry in self.by_entry if str(entry.root) in lenders]

    def moved(self, entry: Entry) -> None:
        """Its place in the queue has changed, and with it whom its reservation keeps out."""
        if hold := self.of_kind(entry, HoldKind.RESERVATION):
            self.cluster.holds.amend(hold, entry.rights.precedence, hold.starts_at)

    def review_at(self, entry: Entry) -> float:
        """When a better reservation is to be looked for."""
        return self._review_at.get(entry, 0.0)

    def review_now(self, entry: Entry) -> None:
        self._review_at.pop(entry, None)

    def retry_until(self, entry: Entry) -> float:
        return max(self.clock(), entry.in_queue.not_before) + 2 * self.policy.time_limit + RETRY_FOR

    def keep_for_retry(self, entry: Entry, hold: Hold) -> None:
        """A cancelled plan's room, which kube-scheduler would hand to anyone."""
        self.drop(entry)
        hold.kind, hold.expires, hold.ready = HoldKind.RETRY, self.retry_until(entry), False
        hold.freeing.clear()
        self.by_entry[entry] = hold

    def hand_over(self, entry: Entry, to: Hold) -> None:
        """Its next plan takes the place of what it has kept."""
        if kept := self.by_entry.get(entry):
            to.has_victims |= kept.has_victims and not kept.amounts.keys().isdisjoint(to.amounts)
        self.drop(entry)

    def drop(self, entry: Entry) -> None:
        if (hold := self.by_entry.pop(entry, None)) is not None:
            self.review_now(entry)
            self.cluster.holds.close(hold)

    def expires(self, entry: Entry) -> float:
        return self.by_entry[entry].expires if entry in self.by_entry else math.inf

    def expire(self, entry: Entry) -> HoldKind | None:
        """End its hold if that is overdue, and say which kind it was."""
        if self.clock() < self.expires(entry):
            return None
        kind = self.by_entry[entry].kind
        self.drop(entry)
        self._queue.changed(entry.root)
        return kind
