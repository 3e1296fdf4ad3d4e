"""Getting jobs off nodes that are dead, doomed or being drained, before a failure is counted."""

import math
from collections import Counter

import numpy as np

from extender.cluster import running as rows
from extender.cluster.running import State
from extender.objects.group import GroupKey
from extender.objects.node import SHUTDOWN_TAINTS, Node
from extender.objects.pod import Pod
from extender.planning.trees.tree import root_of, tree_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution.evictions import Evictor
from extender.scheduling.jobs.recovery import Recovery
from extender.scheduling.jobs.suspensions import Suspender
from extender.scheduling.reasons import Code
from extender.scheduling.reporting.victims import Notice
from extender.scheduling.writes import Delete
from solver.causes import Cause

_ZONE = "topology.kubernetes.io/zone"
# As for the node controller: with so many nodes silent, the fault is likelier in the network.
_MANY, _LARGE_SHARE = 3, 0.55
_HEAD_START = 10.0  # before Kubernetes evicts a pod whose toleration is short
_LOOK_EVERY = 5.0  # while a pod that gangsat could not yet stop is on a broken node


class BrokenNodes(Component):
    _suspender: Suspender
    _evictor: Evictor
    _recovery: Recovery

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._look_at = 0.0
        self._since: dict[str, float] = {}  # from when each silent node's time counts
        self._suspected: set[str] = set()  # silent along with many others
        self._untracked: set[str] = set()  # UIDs

    @property
    def due(self) -> bool:
        return self._look_at == 0.0

    def node_changed(self, node: Node) -> None:
        if self.cluster.nodes.broken or node.name in self._since:
            self._look_at = 0.0

    def pod_changed(self, old: Pod | None, pod: Pod) -> None:
        if pod.node in self.cluster.nodes.broken:
            self._look_at = 0.0
        # The Job controller looks at a deleted pod after a second, which leaves time for this.
        if pod.drained and pod.terminating and not (old and old.terminating) and pod.tracked:
            node, group = (
                self.cluster.nodes.by_name.get(pod.node),
                self.cluster.forest.group_of(pod),
            )
            if node and node.cordoned and group and self._is_ours(pod):
                self.outbox.send(Delete(pod.ref, untrack=True))

    def restart_clocks(self) -> None:
        """The nodes may have been cut off from the API server as gangsat was."""
        self._since = dict.fromkeys(self.cluster.nodes.broken, self.clock())
        self._look_at = 0.0

    def advance(self) -> float:
        """Do what can be done now, and say when to be called again."""
        if self.clock() < self._look_at:
            return self._look_at
        self._look_at = math.inf
        if self.policy.tends_jobs and self._suspender.in_touch:
            self._note_silences()
            self._look_at = self._look()
        return self._look_at

    def _note_silences(self) -> None:
        nodes, now = self.cluster.nodes, self.clock()
        silent = {name: node for name, node in nodes.broken.items() if node.silent_since}
        suspected = self._cut_off(silent) if silent else set()
        for name in self._suspected - suspected:  # the rest may be about to come back too
            self._since[name] = now
        if suspected and not self._suspected:
            self.journal("network suspected", nodes=len(suspected))
        self._suspected = suspected
        self._since = {
            name: max(self._since.get(name, 0.0), min(now, node.silent_since))
            if node.silent_since > 1
            else self._since.get(name, now)
            for name, node in silent.items()
        }

    def _cut_off(self, silent: dict[str, Node]) -> set[str]:
        """A whole zone that is silent beside working ones has really failed."""
        nodes = self.cluster.nodes.by_name
        if len(silent) == len(nodes):
            return set(silent)
        sizes = Counter(node.labels.get(_ZONE) for node in nodes.values())
        down = Counter(node.labels.get(_ZONE) for node in silent.values())
        zones = {z for z, n in down.items() if max(_MANY, sizes[z] * _LARGE_SHARE) <= n < sizes[z]}
        return {name for name, node in silent.items() if node.labels.get(_ZONE) in zones}

    def _look(self) -> float:
        cluster, now, again = self.cluster, self.clock(), math.inf
        nodes = {
            name: node
            for name, node in cluster.nodes.broken.items()
            if node.doomed or name not in self._suspected
        }
        table = cluster.running.table[: len(cluster.running.pods)]
        there = np.isin(table[:, rows.NODE], [cluster.nodes.numbers[name] for name in nodes])
        found = np.flatnonzero(there & (table[:, rows.STATE] != State.UNUSED)).tolist()
        pods = [cluster.running.pod(row) for row in found]
        self._untracked.intersection_update(pod.uid for pod in pods)
        lost: dict[GroupKey, list[Pod]] = {}
        for pod in pods:
            node, since = nodes[pod.node], self._since.get(pod.node, math.inf)
            dead_at = 0.0 if node.doomed in SHUTDOWN_TAINTS else since + self.policy.node_timeout
            at = dead_at
            if pod.terminating:
                self._let_go(pod, dead=dead_at <= now)
            elif self._is_ours(pod) and cluster.running.state(pod.uid) is not State.LEAVING:
                at = 0.0 if node.doomed else min(dead_at, since + pod.outlasts - _HEAD_START)
                if at <= now and pod.uid not in self._evictor.spared:
                    lost.setdefault(root_of(cluster, pod), []).append(pod)
            again = min(again, at if at > now else math.inf)
        for root, members in sorted(lost.items()):
            if (at := self._evictor.credit_at()) > now:
                return min(again, at)
            self._stop(root, members, nodes[members[0].node])
        return min(again, now + _LOOK_EVERY) if lost else again

    def _stop(self, root: GroupKey, lost: list[Pod], node: Node) -> None:
        """A gang goes whole. An elastic job that can do without them loses just these pods."""
        why = _why(node)
        tree, top = tree_of(self.cluster, root), self._suspender.top_of(lost[0])
        vital = top and top.vital and any(top.vital.matches(pod.labels) for pod in lost)
        whole = vital or not tree.satisfied_without({pod.uid for pod in lost})
        if root.api and whole and self._recovery.evacuate(tree, why):
            return
        if tree.losing:  # whatever is evicting some of it goes first
            return
        if top and vital and not root.api:
            uids = self.cluster.controllers.pods_of(top.ref.uid)
            pods = [
                self.cluster.pods[u] for u in uids if self.cluster.running.state(u) is State.LIVE
            ]
        else:
            pods = [pod for pod in lost if pod.tracked]
        if pods:
            text = f"deleted, as {why}"
            self._evictor.evict(pods, text, None, Notice("NodeLost", text, pods))

    def _let_go(self, pod: Pod, *, dead: bool) -> None:
        """No kubelet will end it. Only a Job is sure to bear two copies of a pod for a while."""
        if dead and pod.uid in self.cluster.written_off:
            return
        if dead:
            self._evictor.write_off(pod.uid)
        first = pod.tracked and pod.uid not in self._untracked
        if pod.controller == "Job" and self._is_ours(pod) and (dead or first):
            self._untracked.add(pod.uid)
            self.outbox.send(Delete(pod.ref, untrack=pod.tracked, force=dead))

    def _is_ours(self, pod: Pod) -> bool:
        served = self.policy.tends_jobs and self.policy.serves(pod.scheduler)
        return served and not self._recovery.is_protected(pod)


def _why(node: Node) -> Cause:
    if node.doomed:
        return Code.NODE_DOOMED(node=node.name, taint=node.doomed)
    return Code.NODE_SILENT(node=node.name)
