"""kube-scheduler's part for the lone pods of a replay: its queue, and its calls to the verbs.

Pods that are alike fail alike, so only the first of each kind is tried.
"""

import heapq
import math
from bisect import bisect_left, insort
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from extender.cluster.state import Cluster
from extender.objects.names import WAKE_ANNOTATION
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.scheduling.scheduler import Scheduler
from extender.scheduling.writes import Annotate
from solver.problem import Mask


class _Queued(NamedTuple):
    """kube-scheduler takes the highest priority first, and then the oldest."""

    demotion: int
    created: float
    number: int
    pod: Pod


@dataclass(eq=False)
class _SamePods:
    key: Hashable
    pods: list[_Queued] = field(default_factory=list)


class StockScheduler:
    def __init__(self, cluster: Cluster, scheduler: Scheduler, policy: Policy) -> None:
        self._cluster, self._scheduler, self._pool = cluster, scheduler, policy.pool
        self._kinds: dict[Hashable, _SamePods] = {}
        self._queued: dict[str, tuple[_Queued, _SamePods]] = {}  # by UID
        self._active: list[tuple[_Queued, int, _SamePods]] = []  # a heap, with outdated entries
        self._awake: dict[_SamePods, _Queued] = {}  # its entry there that counts
        self._nominated: dict[str, str] = {}  # nodes by UID
        self._untried: list[str] = []
        self._full: set[Hashable] = set()  # what has found no room since a pod last went
        self._room_freed = False
        self._numbers = count()

    def add(self, pod: Pod, user: str) -> None:
        key = pod.needs, pod.priority, pod.namespace, user
        alike = self._kinds.setdefault(key, _SamePods(key))
        insort(alike.pods, queued := _Queued(-pod.priority, pod.created, next(self._numbers), pod))
        self._queued[pod.uid] = queued, alike
        self._untried.append(pod.uid)
        self._wake(alike)

    def remove(self, uid: str) -> None:
        """It has been bound, or deleted."""
        if uid in self._queued:
            queued, alike = self._queued.pop(uid)
            self._nominated.pop(uid, None)
            del alike.pods[bisect_left(alike.pods, queued)]
            self._wake(alike)

    def room_freed(self) -> None:
        self._room_freed = True

    def patched(self, write: Annotate) -> None:
        if (uid := write.pod.uid) not in self._queued:
            return
        if write.nominate:
            self._nominated[uid] = write.nominate
        elif write.nominate is not None:
            self._nominated.pop(uid, None)
        if WAKE_ANNOTATION in write.annotations:
            self._wake(self._queued[uid][1])

    def schedule_one(self, may_wait: bool) -> bool:
        """False if it has nothing to do or, with `may_wait`, waits for a gang's solve."""
        verbs, pods = self._scheduler.verbs, self._cluster.pods
        if self._room_freed:
            self._room_freed, self._full = False, set()
            self._awake = {alike: alike.pods[0] for alike in self._kinds.values()}
            self._active = sorted((first, -1, alike) for alike, first in self._awake.items())
        for uid, node in self._nominated.items():
            if verbs.may_pass(pods[uid]) and self._bind(pods[uid], [node]):
                return True
        while self._active:
            first, _, alike = self._active[0]
            if self._awake.get(alike) is not first:
                heapq.heappop(self._active)
                continue
            pod = pods[first.pod.uid]
            nodes = [] if _asks(pod) in self._full else self._with_room(pod)
            if nodes and may_wait and verbs.behind_undecided(pod):
                return False
            del self._awake[alike]
            if self._bind_any(alike, nodes) if nodes else self._preempt(pod):
                return True
        return self._pass_over()

    def _wake(self, alike: _SamePods) -> None:
        if not alike.pods:
            self._awake.pop(alike, None)
            del self._kinds[alike.key]
        elif self._awake.get(alike) is not alike.pods[0]:
            self._awake[alike] = alike.pods[0]
            heapq.heappush(self._active, (alike.pods[0], next(self._numbers), alike))

    def _bind_any(self, alike: _SamePods, nodes: list[str]) -> bool:
        """The first pod, or one behind it that would be gone before reserved room is needed."""
        cluster, longest = self._cluster, math.inf
        lent = any(hold.starts_at for hold in cluster.holds.soft)
        for number, queued in enumerate(alike.pods if lent else alike.pods[:1]):
            if not number or queued.pod.max_runtime < longest:
                if self._bind(cluster.pods[queued.pod.uid], nodes):
                    return True
                longest = queued.pod.max_runtime
        return False

    def _bind(self, pod: Pod, nodes: list[str]) -> bool:
        verbs = self._scheduler.verbs
        refused = verbs.filter(pod, nodes)
        if not (nodes := [node for node in nodes if node not in refused]):
            return False
        scores = verbs.prioritize(pod, nodes) if len(nodes) > 1 else [0]
        verbs.bind(pod, nodes[scores.index(max(scores))], lambda why: None)
        if bound := pod.uid not in self._cluster.pending:
            self.remove(pod.uid)
        return bound

    def _preempt(self, pod: Pod) -> bool:
        """True if it has asked. It does not wait for the answer, so gangsat evicts."""
        if _asks(pod) in self._full or pod.uid in self._nominated:
            return False
        self._full.add(_asks(pod))
        if min(self._cluster.running.staying, default=pod.priority) >= pod.priority:
            return False
        if not (nodes := self._with_room(pod, evicting=True)):
            return False

        def choose(victims: dict[str, list[str]]) -> None:
            pass

        self._scheduler.verbs.preempt(pod, dict.fromkeys(nodes, ()), choose)
        self._scheduler.verbs.cancel_preempt(choose)
        return True

    def _pass_over(self) -> bool:
        """Marks the new pods that are left as unschedulable. True if there were any."""
        untried, self._untried = self._untried, []
        left = [self._cluster.pods[uid] for uid in untried if uid in self._queued]
        for pod in left:
            changes = self._cluster.put_pod(
                (pod.namespace, pod.name), replace(pod, unschedulable=True)
            )
            self._scheduler.observe(changes)
        return bool(left)

    def _with_room(self, pod: Pod, *, evicting: bool = False) -> list[str]:
        nodes, running, rules = self._cluster.nodes, self._cluster.running, pod.needs.nodes
        [(resource, amount)] = pod.needs.requests
        kept = [running.used]
        if evicting:
            kept = [each for level, each in running.staying.items() if level >= pod.priority]
        free = nodes.allocatable.matrix(len(nodes), [resource])
        for each in kept:
            free -= each.matrix(len(nodes), [resource])

        def eligible() -> Mask:
            return nodes.usable(self._pool) & nodes.selected(rules) & nodes.tolerated(rules)

        fitting = nodes.cached(("replayed", pod.needs), eligible) & (free[:, 0] >= amount)
        names = nodes.names()
        return [names[number] for number in np.flatnonzero(fitting).tolist()]


def _asks(pod: Pod) -> Hashable:
    """The namespace counts, as its team decides what the pod may evict."""
    return pod.needs, pod.priority, pod.namespace
