"""Everything that waits is looked at again in turn, so that a missed event only costs a delay.

A round takes `--sweep-interval`, or longer where it would take more than its share of the time.
"""

from collections import deque

from extender.objects.group import GroupKey
from extender.planning.room.ledger import fits_on
from extender.planning.trees.tree import root_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.queue.entry import Entry, Requeue, TreeState
from extender.scheduling.queue.reading import TreeReader
from extender.scheduling.queue.states import Queue
from extender.scheduling.teams.limits import Limits
from extender.scheduling.verbs.lone import LonePods
from extender.scheduling.verbs.rejected import Rejected

SHARE = 0.05  # of one core
_ONE_LOOK = 0.001  # is taken to cost so long, beside its solve


class Sweep(Component):
    _queue: Queue
    _reader: TreeReader
    _lone: LonePods
    _limits: Limits
    _rejected: Rejected

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._left: deque[GroupKey] = deque()  # of this round
        self._round_at = self._next_at = self.clock() + self.policy.sweep_interval

    def spent(self, seconds: float) -> None:
        self._next_at = max(self._next_at, self.clock()) + seconds / SHARE

    def advance(self) -> float:
        """Look at one tree or pod, if nothing else waits for the solver. Says when to go on."""
        now = self.clock()
        if now < (at := self._next_at if self._left else max(self._next_at, self._round_at)):
            return at
        if self._queue.touched or self.cluster.freed or not self._queue.idle:
            return now + 1
        if not self._left:
            self._left.extend(self._waiting())
            self._round_at = now + self.policy.sweep_interval
        if self._left:
            self._look_at(self._left.popleft())
        self.spent(_ONE_LOOK)
        return self._next_at if self._left else max(self._next_at, self._round_at)

    def _waiting(self) -> list[GroupKey]:
        """By the cluster's state as well as by the queue, which may never have heard of some."""
        cluster, entries = self.cluster, self._queue.entries
        ours = (pod for pod in cluster.pending.values() if self.policy.serves(pod.scheduler))
        roots = dict.fromkeys(sorted(entries, key=lambda root: entries[root].rights.place))
        return list(roots | dict.fromkeys(root_of(cluster, pod) for pod in ours))

    def _look_at(self, root: GroupKey) -> None:
        pod = None if root.api else self.cluster.pod_named(root.namespace, root.name)
        if pod and (rejection := self._rejected.lone.get(pod.uid)):
            lifted = self._limits.open_type(pod) is not None
            if lifted:
                self._rejected.wake(pod)
            nodes = rejection.nodes & self.cluster.nodes.by_name.keys()
            has_room = any(fits_on(self.cluster, node, pod.needs.requests) for node in nodes)
            if lifted or (self._lone.wake_if_passing(pod, nodes) and has_room):
                self.journal("swept", group=str(root))
        if root.api or root in self._queue.entries:
            self._examine(self._queue.entries.get(root) or self._queue.changed(root))

    def _examine(self, entry: Entry) -> None:
        in_queue = entry.in_queue
        at_rest = (
            in_queue.state in (TreeState.PARKED, TreeState.INCOMPLETE) and not in_queue.requeued
        )
        if not at_rest:
            return
        self._reader.examine(entry)
        self._queue.touched.add(entry)
        if entry.plannable:
            self._queue.park(entry)  # whatever the examination found, it is the sweep's doing
            self._queue.requeue(entry, Requeue.SWEEP)
