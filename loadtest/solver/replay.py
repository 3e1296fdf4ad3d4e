"""Replays a trace of training jobs on the real Scheduler, in a cluster too small for its peaks.

The trace gives arrival, duration and GPUs. The rest is assumed: nodes of 8 GPUs; a larger job is an
`all` gang of 8-GPU pods; priorities are drawn by seed; a job saves its work every hour, and when
evicted loses the rest and queues again. Planning and eviction take no time. The queue is in order
of priority, then age, and a job that does not fit holds nothing.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import numpy as np

from extender.cluster.state import Cluster
from extender.objects.checkpoints import Checkpoints
from extender.objects.group import GroupKey, PodGroup, Ref
from extender.objects.names import OWN_API
from extender.objects.needs import Needs
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.policy import Policy, VictimCost
from extender.scheduling.scheduler import Solve
from extender.scheduling.writes import Bind, Delete, Outgoing
from extender.simulation.driver import Driver, unhurried
from extender.translate.kinds import NODE, OWN_GROUP
from loadtest.solver.cluster import PRIORITIES
from loadtest.solver.measure import WrongPlanError
from loadtest.solver.traces import amount, read
from solver.plan import Plan
from solver.problem import Problem

GPU = "nvidia.com/gpu"
NODE_GPUS = 8
CHECKPOINT = 3600
_HOUR = 3600


@dataclass(frozen=True)
class Job:
    """Times are in seconds."""

    submitted: float
    duration: float
    pods: int
    pod_gpus: int
    priority: int

    @property
    def gpus(self) -> int:
        return self.pods * self.pod_gpus


@dataclass(frozen=True)
class Totals:
    """What one scheduler made of the trace. A job's wait includes the waits after evictions."""

    evicted_pods: int
    lost_gpu_hours: float
    mean_wait_minutes: float
    p99_wait_minutes: float
    gang_wait_minutes: float
    utilisation: float  # GPU time held over GPU time available, until the last arrival


def load(path: Path, seed: int) -> list[Job]:
    """Reads one cluster's file of the ElasticFlow traces."""
    random, jobs = Random(seed), []
    rows = read(path, {"submission_time": amount, "duration": amount, "num_gpu": _positive})
    for submitted, duration, gpus in sorted(rows):
        priority = random.choices(PRIORITIES, (5, 3, 2))[0]
        pods = math.ceil(gpus / NODE_GPUS)
        jobs.append(Job(submitted, duration, pods, min(gpus, NODE_GPUS), priority))
    return jobs


def _positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def nodes_for(jobs: Sequence[Job], load: float) -> int:
    """The cluster on which the jobs ask for this share of the GPU time, until the last arrival."""
    end = jobs[-1].submitted
    demand = sum(job.gpus * min(job.duration, end - job.submitted) for job in jobs)
    nodes = round(demand / max(end, 1) / load / NODE_GPUS)
    return max(nodes, *(job.pods for job in jobs))


def replay(
    jobs: Sequence[Job],
    nodes: int,
    planner: Callable[[Problem], Plan],
    cost: VictimCost = VictimCost.PODS,
    declared: bool = False,
) -> Totals:
    """Runs every job to its end. `jobs` are in order of arrival. Every plan is checked.

    Jobs save hourly either way. With `declared`, they say so.
    """
    return _Replay(jobs, nodes, planner, cost, Checkpoints(CHECKPOINT * declared)).run()


class _Replay(Driver):
    """Stands in for kube-scheduler, which binds what is planned, and for the jobs' controller."""

    def __init__(
        self,
        jobs: Sequence[Job],
        nodes: int,
        planner: Callable[[Problem], Plan],
        cost: VictimCost,
        checkpoints: Checkpoints,
    ) -> None:
        cluster = Cluster()
        for name in (f"node-{index}" for index in range(nodes)):
            cluster.put(NODE, ("", name), (Node(name, {}, ((GPU, NODE_GPUS),)),))
        policy = Policy(reserve_after=math.inf, evictions_per_minute=10**9, victim_cost=cost)
        super().__init__(cluster, unhurried(policy), 0.0)
        self._jobs, self._planner, self._checkpoints = jobs, planner, checkpoints
        self._planned: list[int] = []
        self._runs = [0] * len(jobs)  # how often each has been submitted
        self._started: dict[int, float] = {}
        self._endings: list[tuple[float, int, int]] = []
        self._evicted_jobs: list[int] = []
        self._left = [job.duration for job in jobs]
        self._waited = [0.0] * len(jobs)
        self._evicted, self._lost, self._held = 0, 0.0, 0.0

    def run(self) -> Totals:
        for index, job in enumerate(self._jobs):
            self._advance(job.submitted)
            self.now = job.submitted
            self._submit(index)
            self._start_what_fits()
        self._advance(math.inf)
        if self.cluster.pending:
            raise ValueError("a job is larger than the cluster")
        waits = np.array(self._waited) / 60
        gangs = waits[[job.pods > 1 for job in self._jobs]]
        available = len(self.cluster.nodes.by_name) * NODE_GPUS * max(self._jobs[-1].submitted, 1)
        return Totals(
            self._evicted,
            self._lost / _HOUR,
            float(waits.mean()),
            float(np.percentile(waits, 99)),
            float(gangs.mean()) if len(gangs) else 0.0,
            self._held / available,
        )

    def solve(self, turn: Solve) -> Plan:
        return self._planner(replace(turn.question.problem, max_victims=None))

    def journal(self, event: str, /, **fields: object) -> None:
        super().journal(event, **fields)
        if event in ("overtaken", "cancelled"):  # nothing changes during a solve here
            raise WrongPlanError(f"the plan of {fields['group']} is wrong: {fields['reason']}")
        if event == "decision" and fields["placed"]:
            self._planned.append(int(str(fields["group"]).removeprefix("ns/")))

    def land(self, outgoing: Outgoing) -> None:
        super().land(outgoing)
        write = outgoing.write
        if isinstance(write, Bind | Delete):
            index = int(write.pod.name.partition("-")[0])
            if isinstance(write, Bind) and index not in self._started:
                self._started[index] = self.now
                self._waited[index] += self.now
                ends = self.now + self._left[index]
                heapq.heappush(self._endings, (ends, index, self._runs[index]))
            elif isinstance(write, Delete) and index in self._started:
                self._evict(index)

    def _advance(self, until: float) -> None:
        while self._endings and self._endings[0][0] <= until:
            ends, index, run = heapq.heappop(self._endings)
            if run == self._runs[index]:
                self.now = ends
                self._stop(index)
                for number in range(self._jobs[index].pods):
                    self.scheduler.observe(self.cluster.put_pod(("ns", f"{index}-{number}"), None))
                self.scheduler.observe(self.cluster.put(OWN_GROUP, ("ns", str(index)), None))
                self._start_what_fits()

    def _start_what_fits(self) -> None:
        while True:
            self.settle()
            verbs, names = self.scheduler.verbs, self.cluster.nodes.names()
            while self._planned:
                for pod in self.cluster.members(GroupKey(OWN_API, "ns", str(self._planned.pop()))):
                    [node] = set(names) - verbs.filter(pod, names).keys()
                    verbs.bind(pod, node, lambda rejection: None)
            while self._evicted_jobs:
                self._submit(self._evicted_jobs.pop())
            if not (turn := self.next_solve()):
                return
            while self.answer(turn):
                pass

    def _submit(self, index: int) -> None:
        job, name = self._jobs[index], str(index)
        self._runs[index] += 1
        self._waited[index] -= self.now
        key, ref = GroupKey(OWN_API, "ns", name), Ref(OWN_API, "PodGroup", "ns", name, name)
        group = PodGroup(
            key,
            ref,
            job.submitted,
            minimum=job.pods,
            disrupt_all=True,
            checkpoints=self._checkpoints,
        )
        self.scheduler.observe(self.cluster.put(OWN_GROUP, ("ns", name), (group,)))
        needs = Needs(((GPU, job.pod_gpus),))
        for pod_name in (f"{index}-{number}" for number in range(job.pods)):
            uid, facts = f"{pod_name}/{self._runs[index]}", {"priority": job.priority, "group": key}
            pod = Pod("ns", pod_name, uid, needs, created=self.now, scheduler="gangsat", **facts)
            self.scheduler.observe(self.cluster.put_pod(("ns", pod_name), pod))

    def _evict(self, index: int) -> None:
        job, ran = self._jobs[index], self.now - self._started[index]
        self._stop(index)
        self._left[index] -= ran - ran % CHECKPOINT
        self._lost += job.gpus * (ran % CHECKPOINT)
        self._evicted += job.pods
        self._evicted_jobs.append(index)

    def _stop(self, index: int) -> None:
        started, end = self._started.pop(index), self._jobs[-1].submitted
        self._held += self._jobs[index].gpus * (min(self.now, end) - min(started, end))
