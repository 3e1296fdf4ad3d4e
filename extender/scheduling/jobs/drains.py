"""Emptying the nodes whose time of maintenance has come. All that it needs is on those nodes."""

import math
from functools import partial

from extender.cluster import running as rows
from extender.cluster.running import State
from extender.objects.group import Ref
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.planning.trees.draining import goes_with, is_drained
from extender.planning.trees.tree import root_of, tree_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution.evictions import Evictor
from extender.scheduling.jobs.recovery import Recovery
from extender.scheduling.jobs.suspensions import Suspender
from extender.scheduling.reasons import Code
from extender.scheduling.reporting.victims import Notice
from extender.scheduling.writes import Cordon, Delete, Event, Result

_LOOK_EVERY = 2.0  # while a pod is left, as when its budget allows no eviction
_AT_ONCE = 50


class Drains(Component):
    _evictor: Evictor
    _recovery: Recovery
    _suspender: Suspender

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._look_at = 0.0
        self._writing: set[str] = set()  # the names of nodes, and the UIDs of pods

    def node_changed(self, old: Node | None, node: Node) -> bool:
        """True if there is something to look at."""
        if node.note and not (old and old.note):
            about = Ref("v1", "Node", "", node.name, "")
            self.outbox.send(Event(about, "NotHonoured", node.note, warning=True))
        if node.maintenance:
            self._look_at = 0.0
        return bool(node.maintenance)

    def advance(self) -> float:
        """Do what can be done now, and say when to be called again."""
        now, closing = self.clock(), self.cluster.nodes.closing.values()
        if not (closing and self.policy.tends_jobs and self._suspender.in_touch):
            return math.inf
        if now >= self._look_at:
            ours = [node for node in closing if self.policy.pool.matches(node.labels)]
            busy = [self._drain(node) for node in ours if node.maintenance <= now]
            times = [node.maintenance for node in ours if node.maintenance > now]
            self._look_at = min([*times, now + _LOOK_EVERY if any(busy) else math.inf])
        return self._look_at

    def _drain(self, node: Node) -> bool:
        """True if it is not done with the node."""
        if not node.cordoned:  # if it was before, someone has put the node back into service
            self._send(node.name, Cordon(node.name, over=node.drained))
            return True
        running = self.cluster.running
        there = map(
            running.pod, running.rows_where(rows.NODE, self.cluster.nodes.numbers[node.name])
        )
        pods = [pod for pod in there if is_drained(self.policy, pod)]
        for pod in pods:
            if running.state(pod.uid) is State.LIVE and self._evictor.credit_at() <= self.clock():
                self._evict(pod)
        return bool(pods)

    def _evict(self, pod: Pod) -> None:
        why, pods = Code.NODE_DRAINED(node=pod.node), goes_with(self.cluster, self.policy, pod)
        tree = tree_of(self.cluster, root_of(self.cluster, pod))
        if pods is None:
            self._send(pod.uid, Delete(pod.ref, untrack=pod.tracked, within_budget=True))
        elif tree.lone or not self._recovery.evacuate(tree, why):
            live = [each for each in pods if self.cluster.running.state(each.uid) is State.LIVE]
            text = f"evicted, as {why}"
            self._evictor.evict(live, text, None, Notice("Drained", text, live))

    def _send(self, key: str, write: Cordon | Delete) -> None:
        if key not in self._writing and len(self._writing) < _AT_ONCE:
            self._writing.add(key)
            self.outbox.send(write, partial(self._written, key, write))

    def _written(self, key: str, write: Cordon | Delete, result: Result) -> None:
        self._writing.discard(key)
        if isinstance(write, Delete) and result.ok:
            self.journal("drained", pod=f"{write.pod.namespace}/{write.pod.name}")
        elif isinstance(write, Cordon) and result.refused:
            about = Ref("v1", "Node", "", write.node, write.node)
            self.outbox.send(Event(about, "NotDrained", result.message, warning=True, once=True))
