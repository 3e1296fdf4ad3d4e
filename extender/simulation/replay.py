"""Replays jobs on the real Scheduler, in virtual time.

Planning, binding and evicting take no time. An evicted job loses its work since its last
checkpoint. A gang queues again in its old place; a job of one pod comes back as a new pod.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.policy import Policy
from extender.objects.submission import Submission
from extender.scheduling.scheduler import Solve
from extender.scheduling.writes import Annotate, Bind, Delete, Outgoing
from extender.simulation import workload
from extender.simulation.driver import Driver, unhurried
from extender.simulation.kube_scheduler import StockScheduler
from extender.translate.kinds import OWN_GROUP
from solver.plan import Plan
from solver.search import solve

GPU = "nvidia.com/gpu"
_EPOCH = 2.0**30  # what the clock reads at time 0, as a pod that started at 0 has not started
_LAST_CHANCE = 3600.0  # for what still waits on an empty cluster, after the policy's own delays
MOST_IN_VAIN = 100  # evictions of one job, while no job comes, ends or saves any work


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
    node_type: str = ""  # where it last started
    moves: int = 0  # of its evictions
    given_up: bool = False  # it was evicted again and again, and would never have ended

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
    name: str
    left: float  # of its work, from its last checkpoint
    turn: float | None  # its pods' creation time, where its priority only orders the queue
    group: GroupKey | None = None
    restart: float = 0.0  # that its next run spends before it gets back to work
    queued: float = 0.0
    started: float | None = None


class Simulator(Driver):
    """Stands in for kube-scheduler and for the jobs' controller. `cluster` has no pods."""

    def __init__(self, cluster: Cluster, policy: Policy, resource: str = GPU) -> None:
        super().__init__(
            cluster, replace(unhurried(policy), team_status=False, explains=False), _EPOCH
        )
        self.restart_seconds = policy.restart_cost  # that a restart really takes
        self.declares_checkpoints = True  # else jobs save their work without saying so
        self.lone_pods = True  # else a job of one pod is a gang too, and so passes the solver
        self._resource = resource
        self._kube = StockScheduler(cluster, self.scheduler, policy)
        self._active: dict[str, _Active] = {}  # by name
        self._in_vain: Counter[str] = Counter()  # evictions by name, since the last progress
        self._endings: list[tuple[float, int, str]] = []  # with the number of runs before this one
        self._planned: dict[str, None] = {}
        self._evicted: list[_Active] = []

    def run(
        self, jobs: Sequence[Submission], progress: Callable[[int, int], None] | None = None
    ) -> list[Fate]:
        """Until nothing more can start. `progress` hears how many have come, and have ended."""
        fates = [Fate(job) for job in sorted(jobs, key=lambda job: job.submitted)]
        turns = _turns([fate.job for fate in fates])
        for number, fate in enumerate(fates):
            while self._advance(_EPOCH + fate.job.submitted):
                pass
            self._submit(_Active(fate, str(number), fate.job.duration, turns.get(number)))
            if progress:
                progress(number + 1, number + 1 - len(self._active))
        patience = _LAST_CHANCE + self.policy.preempt_after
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
        if event == "moved" and isinstance(pods := fields["pods"], list):
            self._active[pods[0].partition("/")[2].partition("-")[0]].fate.moves += 1
        if event == "decision" and fields["placed"]:
            name = str(fields["group"]).partition("/")[2]
            if name in self._active:  # a gang; a lone pod's name has its number too
                self._planned[name] = None

    def land(self, outgoing: Outgoing) -> None:
        super().land(outgoing)
        if isinstance(write := outgoing.write, Annotate):
            self._kube.patched(write)
        elif isinstance(write, Bind | Delete):
            active = self._active[write.pod.name.partition("-")[0]]
            if isinstance(write, Bind) and active.started is None:
                active.started = self.now
                active.fate.node_type = self.cluster.nodes.type_of(write.node)
                ends = self.now + active.restart + active.left
                heapq.heappush(self._endings, (ends, len(active.fate.stretches), active.name))
            elif isinstance(write, Delete):
                self._kube.room_freed()
                if active.started is not None:
                    self._evict(active, self.now - active.started)

    def settle(self) -> None:
        """Steps only when something calls for one, as `serve` does."""
        for outgoing in self.scheduler.take_writes():
            self.land(outgoing)
        if self.scheduler.needs_step or self.next_at <= self.now:
            super().settle()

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
                self._remove(active)
        self._start_what_fits()

    def _start_what_fits(self) -> None:
        while True:
            self.settle()
            if self._evicted:
                self._requeue(self._evicted.pop())
            elif self._bind_planned() or self._kube.schedule_one(may_wait=True):
                continue
            elif solving := self.next_solve():
                while self.answer(solving):
                    pass
            elif not self._kube.schedule_one(may_wait=False):
                return

    def _bind_planned(self) -> bool:
        """True if any gang was ready for that."""
        verbs, bound = self.scheduler.verbs, False
        for name in list(self._planned):
            group = self._active[name].group
            pods = self.cluster.members(group) if group else []
            if all(map(verbs.may_pass, pods)):
                del self._planned[name]
                nodes, bound = list(self.cluster.nodes.by_name), True
                for pod in sorted(pods, key=lambda pod: pod.name):
                    refused = verbs.filter(pod, nodes)
                    verbs.bind(pod, next(n for n in nodes if n not in refused), lambda why: None)
        return bound

    def _submit(self, active: _Active) -> None:
        job, name = self._as_declared(active), active.name
        self._active[name] = active
        self._in_vain.clear()
        if job.pods > 1 or not self.lone_pods:
            group = workload.group_of(job, name, active.turn or self.now)
            active.group = group.key
            self.scheduler.observe(self.cluster.put(OWN_GROUP, (job.namespace, name), (group,)))
        self._make_pods(active)
        self._start_what_fits()

    def _as_declared(self, active: _Active) -> Submission:
        job = active.fate.job
        return job if self.declares_checkpoints else replace(job, checkpoint_interval=math.inf)

    def _make_pods(self, active: _Active) -> None:
        job, run, active.queued = self._as_declared(active), len(active.fate.stretches), self.now
        created = active.turn or self.now
        label = self.policy.node_type_label
        needs = workload.needs_of(self._resource, job.pod_gpus, label, job.node_types)
        for pod in workload.pods_of(job, active.name, run, created, needs, active.group):
            self.scheduler.observe(self.cluster.put_pod((job.namespace, pod.name), pod))
            if active.group is None:
                self._kube.add(pod, job.user)

    def _requeue(self, active: _Active) -> None:
        if self._in_vain[active.name] < MOST_IN_VAIN:
            self._make_pods(active)
        else:
            active.fate.given_up = True
            self._remove(active)

    def _remove(self, active: _Active) -> None:
        job, name, observe = active.fate.job, active.name, self.scheduler.observe
        del self._active[name]
        self._planned.pop(name, None)
        self._in_vain.clear()
        for number in range(job.pods):
            observe(self.cluster.put_pod((job.namespace, f"{name}-{number}"), None))
        if active.group:
            observe(self.cluster.put(OWN_GROUP, (job.namespace, name), None))
        self._kube.room_freed()

    def _evict(self, active: _Active, ran: float) -> None:
        worked = max(0.0, ran - active.restart)
        unsaved = worked % active.fate.job.checkpoint_interval
        # Of an earlier restart, the part that it did not get to has been counted as lost already.
        self._stop(active, unsaved + self.restart_seconds - max(0.0, active.restart - ran))
        active.left, active.restart = active.left - (worked - unsaved), self.restart_seconds
        self._evicted.append(active)
        self._in_vain[active.name] += 1
        if worked > unsaved:
            self._in_vain.clear()

    def _stop(self, active: _Active, lost: float | None) -> None:
        assert active.started is not None
        times = active.queued - _EPOCH, active.started - _EPOCH, self.now - _EPOCH
        active.fate.stretches.append(Stretch(*times, lost))
        active.started = None


def _turns(jobs: Sequence[Submission]) -> dict[int, float]:
    """Creation times that put jobs in the order of priorities that give no right to evict.

    `preemptionPolicy: Never` would also keep them from taking back their team's guarantee. The
    times are after any replay's end, so that no job seems to have waited for longer than it has.
    """
    if len({job.priority for job in jobs if job.only_orders}) < 2:
        return {}
    order = sorted(range(len(jobs)), key=lambda number: -jobs[number].priority)
    return {number: 4 * _EPOCH + place for place, number in enumerate(order)}
