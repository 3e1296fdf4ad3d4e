"""Gangs that a ResourceQuota has admitted in part, so that each waits for what the others hold.

The first in the queue is let through: the others are suspended until all its pods exist.
"""

import math
from functools import partial

from extender.cluster import running as rows
from extender.objects.group import GroupKey
from extender.planning.trees.health import job_of
from extender.planning.trees.quotas import (
    Charges,
    allowed,
    charges,
    exceeded,
    missing_pods,
    priority_of,
    quota_in_the_way,
)
from extender.planning.trees.tree import Tree, tree_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.jobs.suspensions import Suspender
from extender.scheduling.queue.entry import Entry, TreeState
from extender.scheduling.queue.states import Queue
from extender.scheduling.reasons import Code
from extender.scheduling.writes import Event
from solver.causes import Cause

_SETTLE = 2.0  # for the pods that are being created, and for the quota's count of them


class Quotas(Component):
    _queue: Queue
    _suspender: Suspender

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._due: dict[str, float] = {}  # by namespace
        self._said: dict[str, dict[GroupKey, Cause]] = {}  # by namespace: what is in each one's way
        for namespace in self.cluster.quotas:
            self.look_soon(namespace)

    def look_soon(self, namespace: str) -> None:
        if namespace in self.cluster.quotas or namespace in self._said:
            self._due.setdefault(namespace, self.clock() + _SETTLE)

    def examined(self, entry: Entry) -> None:
        if entry.in_queue.state is TreeState.INCOMPLETE or not entry.examined.size:
            self.look_soon(entry.root.namespace)

    def advance(self) -> float:
        """Do what can be done now, and say when to be called again."""
        if not self._suspender.in_touch:
            return math.inf
        for namespace in [name for name, at in self._due.items() if at <= self.clock()]:
            del self._due[namespace]
            gangs = self._incomplete(namespace)
            self._name_quotas(namespace, gangs)
            if self.policy.tends_jobs and namespace in self._said:
                self._let_one_through(namespace, gangs)
        return min(self._due.values(), default=math.inf)

    def _incomplete(self, namespace: str) -> list[Tree]:
        """In queue order."""
        cluster, groups = self.cluster, self.cluster.forest.groups
        roots = [k for k, g in groups.items() if k.namespace == namespace and g.parent is None]
        trees = [tree for root in roots if self._lacks_pods(tree := tree_of(cluster, root))]
        return sorted(
            trees, key=lambda t: (-priority_of(cluster, t), groups[t.root].created, t.root)
        )

    def _lacks_pods(self, tree: Tree) -> bool:
        job = job_of(self.cluster, tree)
        if job is None or job.suspended or job.ended or job.going:
            return False
        scheduler = next((pod.scheduler for pod in tree.unbound()), job.scheduler)
        existing = tree.satisfied(tree.root, lambda x: x.counted + len(x.pending) + len(x.gated))
        return self.policy.serves(scheduler) and not existing and tree.root in tree.groups

    def _name_quotas(self, namespace: str, gangs: list[Tree]) -> None:
        before = self._said.pop(namespace, {})
        said = {tree.root: why for tree in gangs if (why := quota_in_the_way(self.cluster, tree))}
        if said:
            self._said[namespace] = said
        for root in {root for root, _ in before.items() ^ said.items()}:
            if root in self._queue.entries:
                self._queue.changed(root)
            if root in said:
                about = self.cluster.forest.groups[root].ref
                self.outbox.send(
                    Event(about, "OverQuota", str(said[root]), warning=True, once=True)
                )

    def _let_one_through(self, namespace: str, gangs: list[Tree]) -> None:
        cluster = self.cluster
        ever = allowed(cluster, namespace, unused=False)
        ever.subtract(self._taken_for_good(namespace))
        needs = {t.root: charges(cluster, missing_pods(cluster, t)) for t in gangs}
        has = {t.root: charges(cluster, ((pod, 1) for pod in t.unbound())) for t in gangs}
        first = next((t for t in gangs if not exceeded(needs[t.root] + has[t.root], ever)), None)
        room = allowed(cluster, namespace, unused=True)
        if first is None or not exceeded(needs[first.root], room):
            return
        yielding = []
        for tree in gangs:
            idle = tree is not first and has[tree.root] and not any(tree.running())
            if idle and (job := self._suspender.top_of(tree.unbound()[0])):
                yielding.append(job)
                room.update(has[tree.root])
        if exceeded(needs[first.root], room):  # it waits for running pods too
            return
        for job in yielding:
            why = Code.YIELDED(root=first.root, quota=self._said[namespace].get(first.root, ""))
            self.outbox.send(Event(job.ref, "Yielded", str(why)))
            self._suspender.renew(job, partial(self._still_lacks_pods, first.root))

    def _still_lacks_pods(self, root: GroupKey) -> bool:
        return self._lacks_pods(tree_of(self.cluster, root))

    def _taken_for_good(self, namespace: str) -> Charges:
        running = self.cluster.running
        found = running.rows_where(rows.NAMESPACE, running.namespaces.numbers.get(namespace))
        endless = (pod for pod in map(running.pod, found) if not pod.ends)
        return charges(self.cluster, ((pod, 1) for pod in endless))
