"""Lone pods that would fit if movable pods made way, which kube-scheduler cannot know."""

import math

from extender.objects.resources import is_accelerator
from extender.planning.room import ledger
from extender.planning.trees.tree import lone_key
from extender.scheduling.component import Component, Environment
from extender.scheduling.queue.entry import TreeState
from extender.scheduling.queue.states import Queue
from extender.scheduling.verbs.lone import LonePods
from extender.scheduling.verbs.rejected import Rejected


class Scattered(Component):
    _queue: Queue
    _lone: LonePods
    _rejected: Rejected

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self.due = True  # room has come free, or a pod has been passed over

    def advance(self) -> None:
        """The first of each kind gets a solve, if there are accelerators enough in all."""
        cluster, due, self.due = self.cluster, self.due, False
        seen, free = set[object](), dict[str, int]()
        for pod, _ in self._rejected.pending() if due and cluster.running.movable else ():
            kind = pod.needs, pod.priority, pod.namespace
            if kind in seen or not pod.unschedulable or pod.uid in cluster.holds.of_pod:
                continue
            seen.add(kind)
            asked = [(n, each) for n, each in pod.needs.requests if each > 1 and is_accelerator(n)]
            for name in dict(asked).keys() - free.keys():
                free[name] = int(
                    ledger.free_at_most(cluster, name, -math.inf, -math.inf).clip(0).sum()
                )
            entry = self._queue.entries.get(lone_key(pod))
            idle = entry is None or entry.in_queue.state is TreeState.PARKED
            if asked and idle and pod.may_preempt and all(free[n] >= each for n, each in asked):
                self._lone.adopt(pod, None)
