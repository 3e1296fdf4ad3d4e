"""A gang that runs below its minimum gets its replacements first. If that fails, it starts over."""

import math

from extender.objects.group import OnDisruption
from extender.objects.pod import Pod
from extender.planning.health import is_degraded, job_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.entry import Entry, TreeState
from extender.scheduling.execution.evictions import Evictor
from extender.scheduling.execution.plans import Plans
from extender.scheduling.execution.suspensions import Suspender
from extender.scheduling.history import Notice
from extender.scheduling.queue import Queue
from extender.scheduling.reasons import Code

_PER_PERIOD = 30  # at most so many gangs are requeued in one `--recover-after`


class Recovery(Component):
    """Time counts only while this leader is in touch, so no outage or restart makes gangs due."""

    def __init__(
        self,
        env: Environment,
        queue: Queue,
        suspender: Suspender,
        evictor: Evictor,
        plans: Plans,
    ) -> None:
        super().__init__(env)
        self._queue, self._suspender = queue, suspender
        self._evictor, self._plans = evictor, plans
        self._next_at = 0.0  # no gang is requeued sooner

    def examined(self, entry: Entry) -> None:
        tree, health = entry.examined.tree, entry.health
        running = list(tree.running())
        ours = any(self.policy.serves(pod.scheduler) for pod in running)
        if ours and not entry.start.stranded and is_degraded(self.cluster, tree):
            health.degraded_since = min(health.degraded_since, self.clock())
        else:
            health.degraded_since = math.inf

    def restart_clocks(self) -> None:
        for entry in self._queue.entries.values():
            if entry.health.degraded:
                entry.health.degraded_since = self.clock()
                self._queue.touched.add(entry)

    def advance(self, entry: Entry) -> float:
        """Do what can be done now, and say when to be called again."""
        undecided = entry.turn.state in (TreeState.DUE, TreeState.SOLVING) or self._plans.of(entry)
        if not self._suspender.in_touch or entry.turn.changed or undecided:
            return math.inf
        return self._requeue(entry) if entry.health.degraded else math.inf

    def _requeue(self, entry: Entry) -> float:
        now, tree, limit = self.clock(), entry.examined.tree, self.policy.recover_after
        due = max(entry.health.degraded_since + limit, self._next_at, self._evictor.credit_at())
        if now < due:
            return due
        running, root = list(tree.running()), tree.groups[tree.root]
        job = job_of(self.cluster, tree)
        asked = OnDisruption.REQUEUE in (root.on_disruption, job and job.on_disruption)
        whole = {pod.uid for _, pods in self._suspender.whole_jobs(running) for pod in pods}
        pods = [
            p for p in running if p.uid in whole or (asked and p.controller not in ("", "Node"))
        ]
        if tree.losing or not pods or any(map(self._protected, running)):
            return math.inf
        why = str(Code.NOT_RECOVERED(limit=limit))
        self._evictor.evict(pods, f"{entry.root} is {why}", None, Notice("Requeued", why, pods))
        self.journal("requeued", group=str(entry.root), pods=len(pods), message=why)
        self._next_at = now + limit / _PER_PERIOD
        self._queue.changed(entry.root)
        return math.inf

    def _protected(self, pod: Pod) -> bool:
        kueue = pod.kueue and not self.policy.evict_kueue
        return kueue or pod.namespace in self.policy.protected_namespaces
