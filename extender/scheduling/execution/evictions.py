"""Evicting units whole, within the rate limit.

Every pod of a unit is marked before any is deleted. Until the first deletion the eviction can be
withdrawn; after it, it is finished whatever becomes of its plan or of this process. A job that goes
whole is suspended in place of the deletions, if its kind can be.
"""

import math
from dataclasses import replace
from functools import partial

from extender.cluster.running import State
from extender.objects.pod import Pod
from extender.planning.decision import Unit
from extender.planning.problem.work import lost_by
from extender.planning.trees.remnants import goes_whole
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution.active import ActivePlan, Eviction, Phase
from extender.scheduling.execution.record import EvictionMark
from extender.scheduling.jobs.suspensions import Suspender
from extender.scheduling.queue.states import Queue
from extender.scheduling.reasons import Code
from extender.scheduling.reporting.victims import Notice, VictimEvents
from extender.scheduling.teams.bills import Bills
from extender.scheduling.writes import Delete, Event, Mark, Result
from solver.causes import Ground

SPARE_FOR = 300.0
_DELEGATED_FOR = 60.0  # a later deletion is not kube-scheduler's answer to `preempt`


def why_evicted(plan: ActivePlan, unit: Unit) -> str:
    return f"evicted for {plan.entry.root} (priority {plan.entry.rights.priority}): {unit.reason}"


def notice_of(plan: ActivePlan) -> Notice:
    if plan.notice is None:
        victims = plan.decision.victims
        why = f"evicted for {plan.entry.root} (priority {plan.entry.rights.priority})"
        if any(unit.borrowed for unit in victims):
            why += ", which takes back room that was borrowed from its team"
        elif any(Ground.TIME_LIMIT() in unit.grounds for unit in victims):
            why += ", which may take the room of jobs that have run for their team's maxRuntime"
        plan.notice = Notice("Moved" if plan.moves else "Preempted", why, plan.decision.victim_pods)
    return plan.notice


class Evictor(Component):
    _queue: Queue
    _victim_events: VictimEvents
    _suspender: Suspender
    _bills: Bills

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self.evictions: set[Eviction] = set()
        self.spared: dict[str, float] = {}  # pods that could not be evicted, and until when
        self._delegated: dict[str, tuple[float, Eviction]] = {}  # to others, by UID, and until when
        self._credit = float(self.policy.evictions_per_minute)
        self._credited = self.clock()

    def credit_at(self) -> float:
        """When the rate limit lets the next unit go; 0 if at once. A large unit may overdraw."""
        now, limit = self.clock(), self.policy.evictions_per_minute
        earned = max(0.0, now - self._credited) * limit / 60
        self._credit, self._credited = min(limit, self._credit + earned), now
        return 0.0 if self._credit >= 1 else now + (1.001 - self._credit) * 60 / limit

    def evict(
        self, pods: list[Pod], why: str, plan: ActivePlan | None, notice: Notice | None
    ) -> Eviction:
        mark = EvictionMark(why, self.outbox.unique(), len(pods))
        self._credit -= len(pods)
        eviction = Eviction(pods, mark, plan, notice, {pod.uid for pod in pods})
        if plan is not None:
            eviction.may_suspend = goes_whole(self.cluster, self.policy, pods[0])
        return self._begin(eviction)

    def finish(self, pods: list[Pod], mark: EvictionMark) -> None:
        """Delete the marked rest of a unit that an earlier process had begun to delete."""
        self._begin(Eviction(pods, mark, deleting=True))

    def needs_care(self, pod: Pod) -> bool:
        """Whether a plain deletion of this pod could fail its job."""
        return pod.tracked or self._suspender.top_of(pod) is not None

    def delegate(self, plan: ActivePlan) -> None:
        """Leave a plan's victims to kube-scheduler. Each is counted once it is seen to go."""
        plan.delegated, plan.evicted, plan.phase = True, True, Phase.EVICTING
        self._credit -= len(plan.victims)
        until = self.clock() + _DELEGATED_FOR
        for unit in plan.unstarted:
            mark = EvictionMark(why_evicted(plan, unit), plan.id, 1)
            eviction = Eviction(list(unit.pods), mark, notice=notice_of(plan), deleting=True)
            self._delegated |= dict.fromkeys((pod.uid for pod in unit.pods), (until, eviction))

    def saw_deletion(self, pod: Pod) -> None:
        if delegated := self._delegated.pop(pod.uid, None):
            self._evicted(delegated[1], pod)

    def withdraw(self, eviction: Eviction) -> None:
        eviction.plan = None
        if not eviction.deleting:
            eviction.abandoned = True
            self._advance(eviction)

    def spare(self, uid: str) -> None:
        """Plan around a pod that will not go."""
        self.spared[uid] = self.clock() + SPARE_FOR
        self.cluster.treat(uid, State.FIXED)

    def write_off(self, uid: str) -> None:
        """A pod that is terminating on a dead node holds up no plan, and no team pays for it."""
        self.cluster.write_off(uid)
        self.spared[uid] = math.inf
        self.cluster.treat(uid, State.FIXED)

    def spare_stuck(self) -> None:
        """A pod that is long overdue is no room on its way, whoever deleted it."""
        overdue = self.clock() - self.policy.victim_timeout
        for uid, pod in list(self.cluster.terminating.items()):
            if pod.deadline <= overdue and uid not in self.spared:
                self.spare(uid)

    def reprieve(self, uid: str) -> None:
        if uid not in self.spared:
            self.cluster.treat(uid, None)
        if pod := self.cluster.pods.get(uid):
            self._queue.member_changed(pod)

    def retry(self) -> None:
        """Repeat failed writes, and stop sparing pods. One that is stuck terminating stays so."""
        now = self.clock()
        for eviction in [e for e in self.evictions if 0 < e.retry_at <= now]:
            eviction.retry_at = 0.0
            self._advance(eviction)
        self._delegated = {uid: each for uid, each in self._delegated.items() if each[0] > now}
        for uid in [uid for uid, until in self.spared.items() if until <= now]:
            if uid in self.cluster.terminating:
                self.spared[uid] = math.inf
                continue
            del self.spared[uid]
            self.reprieve(uid)

    def next_retry(self) -> float:
        retries = (eviction.retry_at for eviction in self.evictions if eviction.retry_at)
        return min((*retries, *self.spared.values()), default=math.inf)

    def _begin(self, eviction: Eviction) -> Eviction:
        for pod in eviction.pods:
            self.cluster.treat(pod.uid, State.LEAVING)
        self.evictions.add(eviction)
        self._advance(eviction)
        return eviction

    def _advance(self, eviction: Eviction) -> None:
        if eviction.writing or eviction not in self.evictions:
            return
        if eviction.abandoned:
            self.evictions.discard(eviction)
            for pod in eviction.pods:
                self.outbox.send(Mark(pod.ref, None))
                self.reprieve(pod.uid)
        elif not eviction.pods:
            self.evictions.discard(eviction)
        elif eviction.retry_at:
            return
        elif eviction.unmarked:
            eviction.writing = set(eviction.unmarked)
            for pod in eviction.pods:
                if pod.uid in eviction.unmarked:
                    rehearse = len(eviction.pods) > 1 or pod.tracked
                    mark = Mark(pod.ref, eviction.mark.encode(), rehearse)
                    self.outbox.send(mark, partial(self._marked, eviction, pod))
        elif eviction.may_suspend and (late := self._suspender.latecomers(eviction.pods)):
            eviction.pods, eviction.unmarked = [*eviction.pods, *late], {pod.uid for pod in late}
            self._begin(eviction)
        else:
            eviction.deleting = True
            if eviction.plan:
                eviction.plan.evicted = True
            if eviction.may_suspend:
                self._suspend_jobs(eviction)
            eviction.writing = {pod.uid for pod in eviction.pods}
            for pod in eviction.pods:
                write = Delete(pod.ref, untrack=pod.tracked)
                self.outbox.send(write, partial(self._deleted, eviction, pod))
            if not eviction.pods:
                self.evictions.discard(eviction)

    def _suspend_jobs(self, eviction: Eviction) -> None:
        """Leave the pods of whole jobs to their controllers. They come back if that fails."""

        def delete(pods: list[Pod]) -> None:
            for pod in pods:
                self._delegated.pop(pod.uid, None)
            self._begin(replace(eviction, pods=pods, writing=set()))

        eviction.may_suspend = False
        for job, pods in list(self._suspender.whole_jobs(eviction.pods)):
            # Where a node is about to kill a Job's pod, its controller may be too slow.
            broken = self.cluster.nodes.broken
            left = [pod for pod in pods if not (pod.tracked and pod.node in broken)]
            uids = {pod.uid for pod in left}
            eviction.pods = [pod for pod in eviction.pods if pod.uid not in uids]
            live = uids & self.cluster.running.rows.keys() - self.cluster.terminating.keys()
            self._delegated |= dict.fromkeys(live, (math.inf, eviction))
            self._suspender.requeue(job, left, delete)

    def _evicted(self, eviction: Eviction, pod: Pod) -> None:
        message, notice = eviction.mark.encode(), eviction.notice
        self.outbox.send(Event(pod.ref, notice.event if notice else "Preempted", message, True))
        lost = lost_by(self.cluster, self.policy, self.clock(), pod)
        self._bills.lost(pod, lost)
        self.journal("evicted", pod=pod.key, node=pod.node, message=message, lost=lost)
        if notice:
            self._victim_events.tell(notice, pod)

    def _marked(self, eviction: Eviction, pod: Pod, result: Result) -> None:
        eviction.writing.discard(pod.uid)
        if result.ok or result.gone:
            eviction.unmarked.discard(pod.uid)
        elif result.refused:
            self._refused(eviction, pod, result)
        else:
            self._retry_later(eviction)
        self._advance(eviction)

    def _deleted(self, eviction: Eviction, pod: Pod, result: Result) -> None:
        eviction.writing.discard(pod.uid)
        if result.ok or result.gone:
            eviction.pods = [other for other in eviction.pods if other is not pod]
            if result.ok:
                self._evicted(eviction, pod)
        elif result.refused and eviction.mark.pods == 1 and not pod.tracked:
            # A larger unit must be finished, and so must a pod that its Job may no longer count.
            self._refused(eviction, pod, result)
        else:
            self._retry_later(eviction)
        self._advance(eviction)

    def _refused(self, eviction: Eviction, pod: Pod, result: Result) -> None:
        eviction.abandoned = True
        self.spare(pod.uid)
        self.journal("eviction refused", pod=pod.key, message=result.message)
        if eviction.plan:
            eviction.plan.fault = Code.EVICTION_REFUSED(pod=pod.key, answer=result.message)
            self._queue.touched.add(eviction.plan.entry)

    def _retry_later(self, eviction: Eviction) -> None:
        if not eviction.retry_at:
            eviction.retry_at = self.clock() + min(60.0, 0.5 * 2.0 ** min(eviction.retries, 8))
            eviction.retries += 1
