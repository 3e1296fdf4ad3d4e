"""Waiting does not use up a job's `activeDeadlineSeconds`, which runs while its pods are pending.

Suspending and resuming a job starts its deadline anew. That is done whenever a wait has used half
of what was left, and once more when the job's room is ready.
"""

import heapq
import math

from extender.objects.job_state import JobState
from extender.planning.trees.health import job_of, may_suspend
from extender.planning.trees.tree import root_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution.active import ActivePlan
from extender.scheduling.execution.plans import Plans
from extender.scheduling.jobs.returns import Returns
from extender.scheduling.jobs.suspensions import Suspender
from extender.scheduling.queue.states import Queue
from extender.scheduling.reasons import Code

# A wait is not worth new pods unless it is longer than both.
_SHORT_WAIT, _SMALL_SHARE = 3.0, 0.01
_LONE_SHARE = (
    0.1  # kube-scheduler binds a pod without a group unannounced, so this is what it loses
)


class Deadlines(Component):
    _queue: Queue
    _suspender: Suspender
    _plans: Plans
    _returns: Returns

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._looks: list[tuple[float, str, float]] = []  # when, at which UID, for which deadline
        for job in self.cluster.controllers.jobs.values():
            self.observe(None, job)

    def observe(self, old: JobState | None, job: JobState) -> None:
        changed = old is None or (_end_of(old), old.suspended) != (_end_of(job), job.suspended)
        if changed and _end_of(job) < math.inf and self.policy.tends_jobs:
            heapq.heappush(self._looks, (self.clock(), job.ref.uid, _end_of(job)))

    def advance(self) -> float:
        """Do what can be done now, and say when to be called again."""
        if not self._suspender.in_touch:
            return math.inf
        while self._looks and self._looks[0][0] <= self.clock():
            _, uid, end = heapq.heappop(self._looks)
            job = self.cluster.controllers.jobs.get(uid)
            if job and _end_of(job) == end and (at := self._look(job)) < end:
                heapq.heappush(self._looks, (at, uid, end))
        return self._looks[0][0] if self._looks else math.inf

    def renew_before(self, plan: ActivePlan) -> bool:
        """True if the plan has been given up, for new pods that will take its room."""
        entry, now = plan.entry, self.clock()
        top = job_of(self.cluster, entry.examined.tree) if self._looks and entry.root.api else None
        if top is None or entry.health.renewed:
            return False
        for job in self.cluster.controllers.jobs_of(top):
            since = self._waiting_since(job) if _end_of(job) < math.inf else math.inf
            if now - since > max(_SHORT_WAIT, job.deadline * _SMALL_SHARE):
                self._renew(top)
                entry.health.renewed = True
                return True
        return False

    def _look(self, job: JobState) -> float:
        """Renews it if that is due. Says when to look again."""
        now, end, since = self.clock(), _end_of(job), self._waiting_since(job)
        again = now + max(0.5, (end - now) / 4)
        if since == math.inf:
            return again
        top, left = self.cluster.controllers.top_above(job), end - since
        pods = (self.cluster.pods[uid] for uid in self.cluster.controllers.pods_of(top.ref.uid))
        lone = any(self.cluster.forest.group_of(pod) is None for pod in pods)
        due = since + (max(left * _LONE_SHARE, min(left / 2, 10)) if lone else left / 2)
        if now < due:
            return min(due, again)
        self._renew(top)
        return math.inf  # a deadline that has been renewed is a new one

    def _renew(self, top: JobState) -> None:
        pods = [self.cluster.pods[uid] for uid in self.cluster.controllers.pods_of(top.ref.uid)]
        for root in {root_of(self.cluster, pod) for pod in pods}:
            if entry := self._queue.entries.get(root):
                entry.health.renewed = False
                for plan in self._plans.of(entry) if root.api else ():
                    assignments = plan.assignments()
                    self._plans.abandon(plan, Code.DEADLINE_RENEWED(), failure=False)
                    self._returns.keep(entry, top, assignments)
        self._suspender.renew(top)

    def _waiting_since(self, job: JobState) -> float:
        """Infinity unless it waits for gangsat with no pod running, and may be suspended."""
        cluster, top = self.cluster, self.cluster.controllers.top_above(job)
        uids = cluster.controllers.pods_of(top.ref.uid)
        if top.suspended or top.going or any(map(self._runs, uids)):
            return math.inf
        if pending := [cluster.pending[uid] for uid in uids if uid in cluster.pending]:
            root = cluster.forest.groups.get(root_of(cluster, pending[0]))
            scheduler, since = pending[0].scheduler, min(pod.created for pod in pending)
        else:  # admission refuses its pods, unless its controller is backing off after a failure
            root, scheduler, since = None, job.scheduler, job.active_since
            if any(cluster.pods[uid].created >= since for uid in uids):
                return math.inf
        ours = self.policy.serves(scheduler) and may_suspend(self.policy, top, root)
        return max(since, job.active_since) if ours else math.inf

    def _runs(self, uid: str) -> bool:
        return uid in self.cluster.running.rows and uid not in self.cluster.terminating


def _end_of(job: JobState) -> float:
    running = job.deadline and job.active_since and not (job.ended or job.suspended or job.stopped)
    return job.active_since + job.deadline if running else math.inf
