"""Stopping a job by suspending it, which counts as no failure, and resuming it.

It is resumed as soon as its pods have gone, and its new pods queue with its old age. The label that
goes with the suspension is all that resuming needs, so any leader finishes what another began.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from extender.objects.job_state import JobState
from extender.objects.pod import Pod
from extender.planning.decision import stamp
from extender.planning.trees.health import top_of
from extender.scheduling.component import Component, Environment
from extender.scheduling.queue.states import Queue
from extender.scheduling.reasons import Code
from extender.scheduling.writes import Event, Result, Suspend, Unlabel
from solver.causes import Cause

_SLACK = 5.0  # a pod that outlasts its grace period by this is on a node that does not answer
_LONGEST_YIELD = 120.0  # twice the longest that the Job controller waits to create a pod again


@dataclass(eq=False, slots=True)
class Suspension:
    """`awaited` are the pods that its controller has yet to delete."""

    since: float  # its last progress
    awaited: dict[str, Pod] = field(default_factory=dict)
    delete: Callable[[list[Pod]], object] | None = None  # if the controller does not
    wanted: bool = False  # the job is still to be suspended
    kept_for: Callable[[], bool] | None = None  # it stays suspended while this is true
    counted: bool = False  # as a requeue
    yields: bool = False  # it is past its team's time limit
    writing: bool = False
    written: str = ""  # the version that was last patched, which the watch has yet to replace
    retry_at: float = 0.0
    retries: int = 0


class Suspender(Component):
    _queue: Queue

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self.in_touch = True
        self._active: dict[str, Suspension] = {}  # by the job's UID

    def top_of(self, pod: Pod) -> JobState | None:
        return top_of(self.cluster, self.policy, pod)

    def whole_jobs(self, pods: list[Pod]) -> Iterator[tuple[JobState, list[Pod]]]:
        """The jobs to suspend for these victims: those of which no other pod runs."""
        by_job: dict[str, list[Pod]] = {}
        for pod in pods:
            if job := self.top_of(pod):
                by_job.setdefault(job.ref.uid, []).append(pod)
        for uid, own in by_job.items():
            running = {pod.uid for pod in self._bound(uid) if not pod.terminating}
            if running <= {pod.uid for pod in own}:
                yield self.cluster.controllers.jobs[uid], own

    def latecomers(self, pods: list[Pod]) -> list[Pod]:
        """Pods that have joined these victims' unit, and keep their job from going whole."""
        known, highest = {pod.uid for pod in pods}, max(pod.priority for pod in pods)
        rows = self.cluster.running.rows
        jobs = {job.ref.uid: p for p in pods if p.uid in rows and (job := self.top_of(p))}
        unit = {other.uid: other for pod in jobs.values() for other in self.cluster.unit(pod)}
        late = (unit[uid] for uid in unit.keys() - known if self._is_live(uid))
        return [pod for pod in late if pod.priority <= highest and self.top_of(pod)]

    def has_suspended(self, pod: Pod) -> bool:
        return any(job.suspended_by_us for job in self.cluster.controllers.above(pod))

    def requeue(
        self, job: JobState, pods: list[Pod], delete: Callable[[list[Pod]], object]
    ) -> None:
        """For an eviction. `delete` gets the pods that its controller does not delete."""
        suspension = self._want(job)
        suspension.counted, suspension.delete = True, delete
        suspension.awaited |= {pod.uid: pod for pod in pods}
        suspension.yields = any(self.cluster.running.limit_at(p.uid) <= self.clock() for p in pods)

    def renew(self, job: JobState, kept_for: Callable[[], bool] | None = None) -> None:
        """Give a job that does not run new pods and a new deadline. That is no requeue."""
        if job.ref.uid not in self._active:
            self._want(job).kept_for = kept_for
            self._tell_queue(job.ref.uid)

    def observe(self, job: JobState) -> None:
        if job.label_outdated:  # as when a GitOps tool has reverted the suspension
            self.outbox.send(Unlabel(job.ref, job.version))
        if job.suspended_by_us and job.ref.uid not in self._active and not self.policy.dry_run:
            self._begin(job.ref.uid).since = min(self.clock(), job.suspended_at or math.inf)

    @property
    def busy(self) -> bool:
        """Then any change of a pod or a job may be the one that it waits for."""
        return bool(self._active)

    def set_in_touch(self, in_touch: bool) -> None:
        """Time in which nothing could be seen is no sign that a controller does not act."""
        self.in_touch = in_touch
        for suspension in self._active.values():
            suspension.since = self.clock()

    def advance(self) -> float:
        """Do what can be done now, and say when to be called again."""
        if not self.in_touch:
            return math.inf
        times = [self._advance(*item) for item in list(self._active.items())]
        return min(times, default=math.inf)

    def _want(self, job: JobState) -> Suspension:
        suspension = self._active.get(job.ref.uid) or self._begin(job.ref.uid)
        suspension.since, suspension.wanted, suspension.retry_at = self.clock(), True, 0.0
        return suspension

    def _begin(self, uid: str) -> Suspension:
        self._active[uid] = Suspension(self.clock())
        self.cluster.controllers.requeueing.add(uid)
        return self._active[uid]

    def _end(self, uid: str) -> float:
        del self._active[uid]
        self.cluster.controllers.requeueing.discard(uid)
        self._tell_queue(uid)
        return math.inf

    def _tell_queue(self, uid: str) -> None:
        for each in self.cluster.controllers.pods_of(uid):
            self._queue.member_changed(self.cluster.pods[each])

    def _advance(self, uid: str, suspension: Suspension) -> float:
        now, job = self.clock(), self.cluster.controllers.jobs.get(uid)
        if suspension.writing:
            return math.inf
        live = {u: pod for u, pod in suspension.awaited.items() if self._is_live(u)}
        if len(live) < len(suspension.awaited):
            suspension.awaited, suspension.since = live, now
        patience = suspension.since + self.policy.suspend_timeout
        suspension.wanted &= job is not None and not (job.suspended or job.ended)
        if job is None or (live and now >= patience):
            self._fall_back(
                job, suspension, Code.SUSPENSION_IGNORED(limit=self.policy.suspend_timeout)
            )
        if job is None:
            return self._end(uid)
        if suspension.wanted and now < patience:
            return min(patience, self._write(job, suspension, suspend=True))
        if suspension.awaited:
            return patience
        if not job.suspended_by_us:  # if the watch shows that later, `observe` brings it back
            unseen = suspension.written == job.version and now < patience
            return patience if unseen else self._end(uid)
        bound = self._bound(uid)
        exits = max((pod.deadline + _SLACK for pod in bound), default=0.0)
        states = self.cluster.controllers.jobs_of(job)
        stopped = all(each.stopped or each.ended for each in states)
        if not (stopped and all(pod.terminating for pod in bound)):
            exits = max(exits, patience)
        if now < exits:
            return exits
        if (
            suspension.kept_for
            and now < suspension.since + _LONGEST_YIELD
            and suspension.kept_for()
        ):
            return suspension.since + _LONGEST_YIELD
        return self._write(job, suspension, suspend=False)

    def _bound(self, uid: str) -> list[Pod]:
        rows = self.cluster.running.rows
        uids = (u for u in self.cluster.controllers.pods_of(uid) if u in rows)
        return [self.cluster.pods[u] for u in uids if u not in self.cluster.written_off]

    def _is_live(self, uid: str) -> bool:
        return uid in self.cluster.running.rows and uid not in self.cluster.terminating

    def _write(self, job: JobState, suspension: Suspension, *, suspend: bool) -> float:
        if suspension.written == job.version:
            return math.inf
        if self.clock() < suspension.retry_at:
            return suspension.retry_at
        suspension.writing = True
        requeues = job.requeues + (suspend and suspension.counted)
        yielded_at = stamp(self.clock()) if suspend and suspension.yields else ""
        write = Suspend(job.ref, job.version, suspend, requeues, yielded_at)
        self.outbox.send(write, partial(self._written, job, suspension, write))
        return math.inf

    def _written(
        self, job: JobState, suspension: Suspension, write: Suspend, result: Result
    ) -> None:
        suspension.writing, name = False, f"{job.ref.namespace}/{job.ref.name}"
        if result.ok or result.gone or result.status == 409:  # the watch will show what is so
            suspension.written = write.version
        if result.ok:
            suspension.wanted, suspension.retries = False, 0
            if write.suspend:  # its controller's time begins now
                suspension.since = self.clock()
            else:  # that took two writes, and the watch may show the job between them
                suspension.retry_at = self.clock() + _SLACK
            event = "job suspended" if write.suspend else "job resumed"
            self.journal(event, job=name, kind=job.ref.kind)
        elif result.refused and write.suspend:
            self._fall_back(job, suspension, Code.SUSPENSION_REFUSED(answer=result.message))
        elif result.status != 409:
            suspension.retry_at = self.clock() + min(30.0, 0.25 * 2.0 ** min(suspension.retries, 8))
            suspension.retries += 1
            if result.refused and suspension.retries == 1:
                self.outbox.send(Event(job.ref, "ResumeRefused", result.message, warning=True))

    def _fall_back(self, job: JobState | None, suspension: Suspension, why: Cause) -> None:
        pods, suspension.awaited, suspension.wanted = list(suspension.awaited.values()), {}, False
        if pods and suspension.delete:
            suspension.delete(pods)
            if job is not None:
                self.outbox.send(Event(job.ref, "NotSuspended", str(why), warning=True))
                self.journal("suspension failed", job=job.ref.name, reason=str(why))
