"""Members that kube-scheduler rejected because of a pod that has since gone, and does not retry.

It misses the exit of a pod whose anti-affinity repelled them, and of the last match of an affinity
term that they match too. No change to such a member wakes it, so its silence is no refusal.
"""

from collections import deque

from extender.objects.pod import Pod
from extender.planning.rules.census import matches
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution.active import ActivePlan, Member
from extender.scheduling.jobs.suspensions import Suspender

_RETRIED_WITHIN = 360.0  # by then kube-scheduler has tried every pod again, with its defaults


class Sleepers(Component):
    _suspender: Suspender

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._exits: deque[tuple[float, Pod]] = deque(maxlen=1024)

    def saw_exit(self, pod: Pod) -> None:
        """Also of a pod that was never bound, as kube-scheduler may have assumed it on a node."""
        if pod.needs.affinity or pod.needs.anti_affinity:
            self._exits.append((self.clock(), pod))

    def any_among(self, absent: list[Member]) -> bool:
        pods = (self.cluster.pending.get(m.pod.uid) for m in absent if not m.looked_at)
        alike = {(id(p.needs), id(p.labels)): p for p in pods if p and p.unschedulable}
        return any(map(self._sleeps, list(alike.values())[:16]))

    def wake(self, plan: ActivePlan) -> None:
        """A job that has not begun gets new pods, for free. Any other waits for the retry."""
        job = self._suspender.top_of(next(iter(plan.members.values())).pod)
        if job and not plan.evicted:
            pods = self.cluster.controllers.pods_of(job.ref.uid)
            if not any(uid in self.cluster.running.rows for uid in pods):
                self._suspender.renew(job)

    def _sleeps(self, pod: Pod) -> bool:
        since = max(pod.created, self.clock() - _RETRIED_WITHIN)
        return any(
            any(matches(self.cluster, (term,), pod) for term in gone.needs.anti_affinity)
            or (bool(pod.needs.affinity) and matches(self.cluster, pod.needs.affinity, gone))
            for at, gone in self._exits
            if at >= since
        )
