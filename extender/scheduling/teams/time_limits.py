"""A job that nears its team's `maxRuntime` is warned. Past it, it yields or is stopped."""

import heapq
import math
from collections.abc import Iterable
from functools import partial

from extender.cluster.running import NEVER, State
from extender.objects.job_state import JobState
from extender.objects.pod import Pod
from extender.planning.decision import stamp
from extender.scheduling.component import Component, Environment
from extender.scheduling.jobs.recovery import Recovery
from extender.scheduling.queue.entry import Requeue
from extender.scheduling.queue.parked import Parked
from extender.scheduling.queue.states import Queue
from extender.scheduling.reasons import Code
from extender.scheduling.reporting.victims import subject_of
from extender.scheduling.teams.sharing import Sharing
from extender.scheduling.writes import Event, Result, Suspend

_LONGEST_WARNING = 3600.0  # and else a tenth of the limit
_AGAIN = 5.0  # for a job that still runs after it was told to stop


class TimeLimits(Component):
    _queue: Queue
    _parked: Parked
    _sharing: Sharing
    _recovery: Recovery

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._looks: list[tuple[float, str, int]] = []  # when, at which UID, for which limit
        self._known: dict[str, int] = {}
        self._done: dict[tuple[str, bool], float] = {}  # by the job's UID: warned, or stopped
        self.update(self.cluster.running.rows)

    def update(self, uids: Iterable[str]) -> None:
        """These pods may have started, or been given another limit."""
        for uid in uids if self._known or self.cluster.run_times.terms else ():
            if (limit_at := self.cluster.running.limit_at(uid)) == NEVER:
                self._known.pop(uid, None)
            elif self._known.get(uid) != limit_at:
                self._known[uid] = limit_at
                limit = self.cluster.run_times.terms[self.cluster.pods[uid].namespace].max_runtime
                warn_at = limit_at - min(_LONGEST_WARNING, max(1.0, limit / 10))
                heapq.heappush(self._looks, (min(warn_at, limit_at - 1), uid, limit_at))
        if len(self._looks) > 2 * len(self._known) + 1024:
            self._looks = sorted(each for each in self._looks if each[1] in self._known)

    def advance(self) -> float:
        """Do what is due, and say when to be called again."""
        now, yields = self.clock(), False
        while self._looks and self._looks[0][0] <= now:
            at, uid, limit_at = heapq.heappop(self._looks)
            if self._known.get(uid) != limit_at:
                continue
            if at < limit_at:
                self._warn(self.cluster.pods[uid], limit_at)
                heapq.heappush(self._looks, (limit_at, uid, limit_at))
                continue
            yields |= at == limit_at
            if self._stop(self.cluster.pods[uid]):
                heapq.heappush(self._looks, (now + _AGAIN, uid, limit_at))
        if yields:
            self._offer_room()
            return now
        return self._looks[0][0] if self._looks else math.inf

    def _warn(self, pod: Pod, limit_at: int) -> None:
        about = subject_of(self.cluster, pod) or pod.ref
        if self._is_first(about.uid, stopping=False):
            fate = "be suspended" if self._to_stop(pod) else "be evicted for any job that waits"
            text = str(Code.NEAR_TIME_LIMIT(time=stamp(limit_at), fate=fate))
            self.outbox.send(Event(about, "TimeLimitNear", text, warning=True, history=True))

    def _stop(self, pod: Pod) -> bool:
        """True if it is to be stopped, and has not been yet."""
        job = self._to_stop(pod)
        if job is None or job.suspended or self.cluster.running.state(pod.uid) is State.LEAVING:
            return False
        if self._is_first(job.ref.uid, stopping=True):
            write = Suspend(job.ref, job.version, True, job.requeues, for_good=True)
            self.outbox.send(write, partial(self._stopped, job))
        return True

    def _stopped(self, job: JobState, result: Result) -> None:
        if result.ok:
            text = str(Code.PAST_TIME_LIMIT())
            self.outbox.send(Event(job.ref, "TimeLimit", text, warning=True, history=True))
            self.journal("job stopped", job=f"{job.ref.namespace}/{job.ref.name}")

    def _to_stop(self, pod: Pod) -> JobState | None:
        """What cannot be suspended would be lost for good, so it only yields."""
        chain = self.cluster.controllers.above(pod)
        stops = self.cluster.run_times.terms[pod.namespace].stops and self.policy.tends_jobs
        ours = self.policy.serves(pod.scheduler) and not self._recovery.is_protected(pod)
        return chain[-1] if stops and ours and chain and not chain[-1].steered else None

    def _is_first(self, uid: str, *, stopping: bool) -> bool:
        """Of a job's pods, which all come due within moments."""
        now = self.clock()
        if now < self._done.get((uid, stopping), 0.0):
            return False
        self._done = {key: until for key, until in self._done.items() if until > now}
        self._done[uid, stopping] = now + (_AGAIN - 1 if stopping else 60)
        return True

    def _offer_room(self) -> None:
        """There are new victims for every job that waits, so no count that it failed stands."""
        for entry in list(self._queue.waiting):
            self._parked.forget(entry)
            if self._queue.is_first(entry):
                self._queue.requeue(entry, Requeue.TIMER)
        self._sharing.try_lone_pods_again()
