"""Replays a trace of training jobs on a cluster that is too small for its peaks.

The trace gives arrival, duration and GPUs. The rest is assumed: nodes of 8 GPUs; a larger job is an
`all` gang of 8-GPU pods; priorities are drawn by seed; a job saves its work every hour, and when
evicted loses the rest and queues again. Planning and eviction take no time. The queue is in order
of priority, then age, and a job that does not fit holds nothing.
"""

import heapq
import math
from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np

from loadtest.solver.cluster import PRIORITIES
from loadtest.solver.measure import WrongPlanError
from loadtest.solver.traces import amount, read
from solver.check import check
from solver.plan import Plan
from solver.problem import Candidates, Group, Problem, Resource, Shape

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


def replay(jobs: Sequence[Job], nodes: int, planner: Callable[[Problem], Plan]) -> Totals:
    """Runs every job to its end. `jobs` are in order of arrival. Every plan is checked."""
    return _Replay(jobs, nodes, planner).run()


@dataclass(frozen=True)
class _Run:
    started: float
    ends: float
    nodes: list[int]


class _Replay:
    def __init__(self, jobs: Sequence[Job], nodes: int, planner: Callable[[Problem], Plan]) -> None:
        self._jobs, self._planner = jobs, planner
        self._names = tuple(f"node-{index}" for index in range(nodes))
        self._now = 0.0
        # The GPUs on each node that are free, or held below a priority.
        self._free = np.full(nodes, NODE_GPUS, dtype=np.int64)
        self._within_reach = {job.priority: self._free.copy() for job in jobs}
        # Jobs of one priority and size fit alike, so only the oldest of each is tried.
        self._queues: dict[tuple[int, int, int], list[int]] = defaultdict(list)
        self._running: dict[int, _Run] = {}
        self._endings: list[tuple[float, int]] = []
        self._left = [job.duration for job in jobs]
        self._waited = [-job.submitted for job in jobs]
        self._evicted, self._lost, self._held = 0, 0.0, 0.0

    def run(self) -> Totals:
        for index, job in enumerate(self._jobs):
            self._advance(job.submitted)
            self._now = job.submitted
            self._enqueue(index)
            self._start_what_fits()
        self._advance(math.inf)
        if any(self._queues.values()):
            raise ValueError("a job is larger than the cluster")
        waits = np.array(self._waited) / 60
        gangs = waits[[job.pods > 1 for job in self._jobs]]
        available = len(self._names) * NODE_GPUS * max(self._jobs[-1].submitted, 1)
        return Totals(
            self._evicted,
            self._lost / _HOUR,
            float(waits.mean()),
            float(np.percentile(waits, 99)),
            float(gangs.mean()) if len(gangs) else 0.0,
            self._held / available,
        )

    def _advance(self, until: float) -> None:
        while self._endings and self._endings[0][0] <= until:
            ends, index = heapq.heappop(self._endings)
            if index in self._running and self._running[index].ends == ends:
                self._now = ends
                self._stop(index)
                self._start_what_fits()

    def _enqueue(self, index: int) -> None:
        job = self._jobs[index]
        insort(self._queues[job.priority, job.pods, job.pod_gpus], index)

    def _start_what_fits(self) -> None:
        while heads := [
            (-priority, queue[0], queue)
            for (priority, pods, gpus), queue in self._queues.items()
            if queue and (self._within_reach[priority] // gpus).sum() >= pods
        ]:
            self._start(min(heads)[2].pop(0))

    def _start(self, index: int) -> None:
        job = self._jobs[index]
        lower = [other for other in self._running if self._jobs[other].priority < job.priority]
        problem = self._problem(job, lower)
        plan = self._planner(problem)
        units = [victim.unit for victim in plan.victims]
        if faults := check(problem, plan.placements, units):
            raise WrongPlanError(f"job {index} fits, but its plan is {plan.outcome}: {faults[0]}")
        for unit in units:
            self._evict(lower[unit])
        nodes = [placement.node for placement in plan.placements for _ in range(placement.count)]
        self._running[index] = run = _Run(self._now, self._now + self._left[index], nodes)
        self._release(job, nodes, -job.pod_gpus)
        self._waited[index] += self._now
        heapq.heappush(self._endings, (run.ends, index))

    def _evict(self, index: int) -> None:
        job, ran = self._jobs[index], self._now - self._running[index].started
        self._stop(index)
        self._left[index] -= ran - ran % CHECKPOINT
        self._lost += job.gpus * (ran % CHECKPOINT)
        self._evicted += job.pods
        self._waited[index] -= self._now
        self._enqueue(index)

    def _stop(self, index: int) -> None:
        job, run, end = self._jobs[index], self._running.pop(index), self._jobs[-1].submitted
        self._held += job.gpus * (min(self._now, end) - min(run.started, end))
        self._release(job, run.nodes, job.pod_gpus)

    def _release(self, job: Job, nodes: list[int], gpus: int) -> None:
        blocked = [room for level, room in self._within_reach.items() if level <= job.priority]
        for room in (self._free, *blocked):
            for node in nodes:
                room[node] += gpus

    def _problem(self, job: Job, lower: list[int]) -> Problem:
        rows = [
            (node, unit, self._jobs[other].priority, run.started, self._jobs[other].pod_gpus)
            for unit, other in enumerate(lower)
            for run in [self._running[other]]
            for node in run.nodes
        ]
        node, unit, priority, started, gpus = np.array(rows, np.int64).reshape(-1, 5).T.copy()
        size = len(self._names)
        return Problem(
            nodes=self._names,
            resources=(Resource("nvidia.com/gpu", accelerator=True),),
            capacity=np.full((size, 1), NODE_GPUS, dtype=np.int64),
            free=self._free[:, None].copy(),
            shapes=(Shape(np.array([job.pod_gpus], np.int64), np.ones(size, dtype=np.bool_)),),
            root=Group("job", job.pods, pending=((0, job.pods),)),
            priority=job.priority,
            candidates=Candidates(node, gpus[:, None], unit, priority, started=started),
        )
