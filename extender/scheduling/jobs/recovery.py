"""A gang that runs below its minimum gets its replacements first. If that fails, it starts over."""

import math
from collections.abc import Sequence

from extender.objects.group import OnDisruption
from extender.objects.pod import Pod
from extender.planning.decision import Assignment
from extender.planning.trees.health import is_degraded, job_of
from extender.planning.trees.tree import Tree
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution.evictions import Evictor
from extender.scheduling.execution.plans import Plans
from extender.scheduling.jobs.returns import Returns
from extender.scheduling.jobs.suspensions import Suspender
from extender.scheduling.queue.entry import Entry, TreeState
from extender.scheduling.queue.states import Queue
from extender.scheduling.reasons import Code
from extender.scheduling.reporting.victims import Notice
from solver.causes import Cause

_PER_PERIOD = 30  # at most so many gangs are requeued for their time in one `--recover-after`


class Recovery(Component):
    _queue: Queue
    _suspender: Suspender
    _evictor: Evictor
    _plans: Plans
    _returns: Returns

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._next_at = 0.0  # no gang is requeued for its time sooner

    def examined(self, entry: Entry) -> None:
        tree, health = entry.examined.tree, entry.health
        ours = any(self.policy.serves(pod.scheduler) for pod in tree.running())
        if ours and not entry.start.stranded and is_degraded(self.cluster, tree):
            health.degraded_since = min(health.degraded_since, self.clock())
        else:
            health.degraded_since = math.inf

    def found_no_room(self, entry: Entry) -> None:
        """Its next start is another, before which its deadline may be renewed again."""
        entry.health.renewed = False

    def discount(self, seconds: float) -> None:
        """No gang could recover while the watches were out of touch."""
        for entry in self._queue.entries.values():
            if entry.health.degraded:
                since = entry.health.degraded_since + seconds
                entry.health.degraded_since = min(self.clock(), since)
                self._queue.touched.add(entry)

    def advance(self, entry: Entry) -> float:
        """Do what can be done now, and say when to be called again."""
        undecided = entry.in_queue.state in (TreeState.DUE, TreeState.SOLVING) or self._plans.of(
            entry
        )
        if not self._suspender.in_touch or entry.in_queue.changed or undecided:
            return math.inf
        if not entry.health.degraded or self._returns.covers(entry):
            return math.inf
        now, limit = self.clock(), self.policy.recover_after
        due = max(entry.health.degraded_since + limit, self._next_at, self._evictor.credit_at())
        if now < due:
            return due
        if self.requeue(entry.examined.tree, Code.NOT_RECOVERED(limit=limit)):
            self._next_at = now + limit / _PER_PERIOD
        return math.inf

    def may_restart(self, entry: Entry) -> bool:
        """Whether all of a degraded gang would come back, were it requeued."""
        tree = entry.examined.tree
        wanted = entry.health.degraded and self.policy.tends_jobs
        return wanted and len(self.requeueable(tree)) == sum(1 for _ in tree.running()) > 0

    def restart(self, entry: Entry, elsewhere: Sequence[Assignment]) -> None:
        """Requeue it, and keep that room for it."""
        tree = entry.examined.tree
        if self.requeue(tree, Code.FITS_ELSEWHERE()):
            self._returns.keep(entry, job_of(self.cluster, tree), elsewhere)

    def evacuate(self, tree: Tree, why: Cause) -> bool:
        """Requeue a gang that has to leave a node. False if it may not be stopped."""
        if pods := self.requeue(tree, Code.REQUEUED_FROM(cause=why)):
            self._returns.keep_in_place(tree, pods)
        return bool(pods)

    def requeue(self, tree: Tree, why: Cause) -> list[Pod]:
        """Stop the gang so that it starts again whole. Returns its pods, if it may be stopped."""
        if pods := self.requeueable(tree):
            notice = Notice("Requeued", str(why), pods)
            self._evictor.evict(pods, f"{tree.root} is {why}", None, notice)
            self.journal("requeued", group=str(tree.root), pods=len(pods), message=str(why))
            self._queue.changed(tree.root)
        return pods

    def requeueable(self, tree: Tree) -> list[Pod]:
        """The running pods that a requeue would stop."""
        running, root = list(tree.running()), tree.groups.get(tree.root)
        if root is None or tree.losing or any(map(self.is_protected, running)):
            return []
        job = job_of(self.cluster, tree)
        asked = OnDisruption.REQUEUE in (root.on_disruption, job and job.on_disruption)
        whole = {pod.uid for _, pods in self._suspender.whole_jobs(running) for pod in pods}
        return [
            p for p in running if p.uid in whole or (asked and p.controller not in ("", "Node"))
        ]

    def is_protected(self, pod: Pod) -> bool:
        kueue = pod.kueue and not self.policy.evict_kueue
        return kueue or pod.namespace in self.policy.protected_namespaces
