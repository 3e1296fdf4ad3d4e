"""Replays jobs on the real Scheduler, in virtual time.

Planning, binding and evicting take no time. An evicted job loses its work since its last
checkpoint, and queues again in its old place.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.objects.checkpoints import Checkpoints
from extender.objects.group import GroupKey, PodGroup, Ref
from extender.objects.names import OWN_API
from extender.objects.needs import Needs
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.objects.submission import Submission
from extender.scheduling.scheduler import Solve
from extender.scheduling.writes import Bind, Delete, Outgoing
from extender.simulation.driver import Driver, unhurried
from extender.translate.kinds import OWN_GROUP
from solver.plan import Plan
from solver.search import solve

GPU = "nvidia.com/gpu"
_EPOCH = 2.0**30  # what the clock reads at time 0, as a pod that started at 0 has not started
_LAST_CHANCE = 3600.0  # for what still waits on an empty cluster, after the policy's own delays


class Stretch(NamedTuple):
    """One wait of a job, and the run that followed it."""

    queued: float
    started: float
    ended: float
    lost: float | None  # seconds of work, with the restart; None unless it was evicted


@dataclass(slots=True)
class Fate:
    """What became of one job."""

    job: Submission
    stretches: list[Stretch] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        return bool(self.stretches) and self.stretches[-1].lost is None

    @property
    def waited(self) -> float:
        return sum(each.started - each.queued for each in self.stretches)


@dataclass(slots=True)
class _Active:
    """A job from its submission to its end."""

    fate: Fate
    key: GroupKey
    left: float  # of its work, from its last checkpoint
    restart: float = 0.0  # that its next run spends before it gets back to work
    queued: float = 0.0
    started: float | None = None


class Simulator(Driver):
    """Stands in for kube-scheduler and for the jobs' controller. `cluster` has no pods."""

    def __init__(self, cluster: Cluster, policy: Policy, resource: str = GPU) -> None:
        super().__init__(cluster, unhurried(policy), _EPOCH)
        self.restart_seconds = policy.restart_cost  # that a restart really takes
        self.declares_checkpoints = True  # else jobs save their work without saying so
        self._resource = resource
        self._active: dict[str, _Active] = {}  # by the name of its group
        self._endings: list[tuple[float, int, str]] = []  # with the number of runs before this one
        self._planned: dict[str, None] = {}
        self._evicted: list[_Active] = []

    def run(
        self, jobs: Sequence[Submission], progress: Callable[[int, int], None] | None = None
    ) -> list[Fate]:
        """Until nothing more can start. `progress` hears how many have come, and have ended."""
        fates = [Fate(job) for job in sorted(jobs, key=lambda job: job.submitted)]
        for number, fate in enumerate(fates):
            while self._advance(_EPOCH + fate.job.submitted):
                pass
            self._submit(number, fate)
            if progress:
                progress(number + 1, number + 1 - len(self._active))
        policy = self.policy
        patience = _LAST_CHANCE + policy.preempt_after
        while self._active:
            until = self._endings[0][0] if self._endings else self.now + patience
            if not self._advance(until) and not self._endings:
                break
            if progress:
                progress(len(fates), len(fates) - len(self._active))
        return fates

    def solve(self, solving: Solve) -> Plan:
        return solve(solving.question.problem, solving.limit, explain=False)

    def journal(self, event: str, /, **fields: object) -> None:
        super().journal(event, **fields)
        if event == "decision" and fields["placed"]:
            self._planned[str(fields["group"]).partition("/")[2]] = None

    def land(self, outgoing: Outgoing) -> None:
        super().land(outgoing)
        if isinstance(write := outgoing.write, Bind | Delete):
            active = self._active[write.pod.name.partition("-")[0]]
            if isinstance(write, Bind) and active.started is None:
                active.started = self.now
                ends = self.now + active.restart + active.left
                heapq.heappush(self._endings, (ends, len(active.fate.stretches), active.key.name))
            elif isinstance(write, Delete) and active.started is not None:
                self._evict(active, self.now - active.started)

    def _advance(self, until: float) -> bool:
        """Let time pass. True if it has stopped early, because a job has ended."""
        while True:
            ends = self._endings[0][0] if self._endings else math.inf
            if self.next_at < min(ends, until):
                self.now = self.next_at
                self._start_what_fits()
            elif ends <= until:
                self.now = ends
                self._end_what_is_due()
                return True
            else:
                self.now = until
                return False

    def _end_what_is_due(self) -> None:
        while self._endings and self._endings[0][0] <= self.now:
            _, runs, name = heapq.heappop(self._endings)
            if (active := self._active.get(name)) and runs == len(active.fate.stretches):
                self._stop(active, None)
                del self._active[name]
                namespace, observe = active.key.namespace, self.scheduler.observe
                for number in range(active.fate.job.pods):
                    observe(self.cluster.put_pod((namespace, f"{name}-{number}"), None))
                observe(self.cluster.put(OWN_GROUP, (namespace, name), None))
        self._start_what_fits()

    def _start_what_fits(self) -> None:
        while True:
            self.settle()
            if self._evicted:
                self._make_pods(self._evicted.pop())
            elif self._bind_planned():
                continue
            elif solving := self.next_solve():
                while self.answer(solving):
                    pass
            else:
                return

    def _bind_planned(self) -> bool:
        """True if any pod was ready for that."""
        verbs, bound = self.scheduler.verbs, False
        for name in list(self._planned):
            pods = self.cluster.members(self._active[name].key)
            if all(map(verbs.may_pass, pods)):
                del self._planned[name]
                nodes, bound = list(self.cluster.nodes.by_name), True
                for pod in sorted(pods, key=lambda pod: pod.name):
                    refused = verbs.filter(pod, nodes)
                    verbs.bind(pod, next(n for n in nodes if n not in refused), lambda why: None)
        return bound

    def _submit(self, number: int, fate: Fate) -> None:
        job, name = fate.job, str(number)
        key = GroupKey(OWN_API, job.namespace, name)
        self._active[name] = active = _Active(fate, key, job.duration)
        ref = Ref(OWN_API, "PodGroup", job.namespace, name, name)
        declared = self.declares_checkpoints and job.checkpoint_interval < math.inf
        checkpoints = Checkpoints(math.ceil(job.checkpoint_interval) if declared else 0)
        group = PodGroup(
            key,
            ref,
            self.now,
            minimum=job.pods,
            disrupt_all=True,
            max_runtime=job.estimate,
            checkpoints=checkpoints,
        )
        self.scheduler.observe(self.cluster.put(OWN_GROUP, (job.namespace, name), (group,)))
        self._make_pods(active)
        self._start_what_fits()

    def _make_pods(self, active: _Active) -> None:
        job, key, active.queued = active.fate.job, active.key, self.now
        needs = Needs(((self._resource, job.pod_gpus),))
        for name in (f"{key.name}-{number}" for number in range(job.pods)):
            pod = Pod(
                job.namespace,
                name,
                f"{name}/{len(active.fate.stretches)}",
                needs,
                created=self.now,
                scheduler="gangsat",
                priority=job.priority,
                group=key,
                ends=True,
            )
            self.scheduler.observe(self.cluster.put_pod((job.namespace, name), pod))

    def _evict(self, active: _Active, ran: float) -> None:
        worked = max(0.0, ran - active.restart)
        unsaved = worked % active.fate.job.checkpoint_interval
        # Of an earlier restart, the part that it did not get to has been counted as lost already.
        self._stop(active, unsaved + self.restart_seconds - max(0.0, active.restart - ran))
        active.left, active.restart = active.left - (worked - unsaved), self.restart_seconds
        self._evicted.append(active)

    def _stop(self, active: _Active, lost: float | None) -> None:
        assert active.started is not None
        times = active.queued - _EPOCH, active.started - _EPOCH, self.now - _EPOCH
        active.fate.stretches.append(Stretch(*times, lost))
        active.started = None
