"""The state that the parts of the life cycle share."""

import heapq
import itertools
import math
import secrets
from collections.abc import Callable
from typing import Protocol

from extender.cluster.holds import Hold, Rank
from extender.cluster.state import Cluster
from extender.lifecycle.entries import Answer, Entry, Eviction, Lane, Slot
from extender.lifecycle.writes import Annotate, Result, Write
from extender.objects.group import GroupKey, Ref
from extender.objects.names import WAKE_ANNOTATION
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.planning.tree import lone_key


class Journal(Protocol):
    """Takes one line for each decision; logs and metrics are made from these."""

    def __call__(self, event: str, /, **fields: object) -> None: ...


class Context:
    def __init__(
        self, cluster: Cluster, policy: Policy, clock: Callable[[], float], journal: Journal
    ) -> None:
        self.cluster = cluster
        self.policy = policy
        self.clock = clock
        self.journal = journal
        self.entries: dict[GroupKey, Entry] = {}
        self.slots: dict[str, Slot] = {}  # by UID
        self.binding: dict[str, list[Answer]] = {}  # binds on their way, by UID
        self.evictions: set[Eviction] = set()
        self.victims: dict[str, Entry] = {}  # by UID: the tree that waits for each to go
        self.spared: dict[str, float] = {}  # pods that could not be evicted, and until when
        self.freed: set[str] = set()  # nodes with new room since the last step
        self.settled: set[str] = set()  # nodes where a pod has been bound since then
        self.passed_over: dict[str, Pod] = {}  # lone pods that the scheduler could not place
        self.eviction_credit = float(policy.evictions_per_minute)
        self.credited = clock()
        self.filtered = -math.inf  # when the scheduler last asked about any pod
        self.yielding = dict.fromkeys(Lane, 0.0)  # until then, trees that had a turn stand back
        self.draining = False
        self.outbox: list[tuple[Write, Callable[[Result], None] | None]] = []
        self.touched: set[Entry] = set()
        self.timers: list[tuple[float, int, GroupKey]] = []
        self._counter = itertools.count(1)
        self._run = secrets.token_hex(4)

    def unique(self) -> str:
        """A text that no other call, in this process or another, returns."""
        return f"{self._run}-{next(self._counter)}"

    def write(self, write: Write, done: Callable[[Result], None] | None = None) -> None:
        if not self.policy.dry_run:
            self.outbox.append((write, done))

    def root_of(self, pod: Pod) -> GroupKey:
        group = self.cluster.forest.group_of(pod)
        return lone_key(pod) if group is None else self.cluster.forest.root_of(group)

    def entry(self, root: GroupKey) -> Entry:
        """The tree's entry, made if need be, and due for a look at the next step."""
        entry = self.entries.get(root)
        if entry is None:
            now = self.clock()
            entry = self.entries[root] = Entry(root, Rank(0, True, now, next(self._counter)), now)
        self.touched.add(entry)
        return entry

    def tree_changed(self, root: GroupKey) -> Entry:
        entry = self.entry(root)
        entry.changed, entry.changed_at = True, self.clock()
        return entry

    def set_timer(self, entry: Entry, at: float) -> None:
        if at < entry.timer:
            entry.timer = at
            heapq.heappush(self.timers, (at, next(self._counter), entry.root))

    def close_hold(self, hold: Hold) -> None:
        """End a hold, and wake every pod that it turned away."""
        self.freed.update(hold.amounts)
        self.cluster.holds.close(hold)
        self.wake_turned_away(hold)

    def turn_away(self, hold: Hold, pod: Pod) -> None:
        pending = self.cluster.pending
        if len(hold.turned_away) > 2 * len(pending) + 64:  # a reservation can last for days
            hold.turned_away = {ref for ref in hold.turned_away if ref.uid in pending}
        hold.turned_away.add(pod.ref)

    def wake_turned_away(self, hold: Hold) -> None:
        for ref in sorted(hold.turned_away):
            self.wake(ref)
        hold.turned_away.clear()

    def wake(self, ref: Ref) -> None:
        pod = self.cluster.pods.get(ref.uid)
        if pod is None or not pod.node:
            self.write(Annotate(ref, {WAKE_ANNOTATION: self.unique()}))
