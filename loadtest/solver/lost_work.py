"""Replays a trace for the work that is lost: `python -m loadtest.solver.lost_work FILE`.

It makes the assumptions of `replay.py`, but asks the solver directly, at the Scheduler's prices.
That is several times quicker, which twenty replays need. A test holds the two to the same result.
"""

import heapq
import math
from bisect import insort
from collections import defaultdict
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer

from extender.objects.policy import Policy
from extender.objects.submission import Submission
from extender.planning.work import price
from loadtest.solver import baseline
from loadtest.solver.measure import TIME_LIMIT, WrongPlanError
from loadtest.solver.replay import CHECKPOINT, GPU, NODE_GPUS, load, nodes_for
from loadtest.solver.report import table
from loadtest.solver.traces import TraceError
from solver.plan import Plan
from solver.problem import Candidates, Group, Problem, Resource, Shape
from solver.search import solve

LOAD = 0.8
THEIRS, PODS = "1.37 re-implementation", "`pods`"
UNDECLARED, DECLARED = "`work`, nothing declared", "`work`, hourly checkpoints declared"
METHODS = THEIRS, PODS, UNDECLARED, DECLARED

app = typer.Typer(add_completion=False)


class Losses(NamedTuple):
    hours: float = 0
    pods: int = 0
    plans: int = 0  # with victims
    proven: int = 0


class _Run(NamedTuple):
    started: float
    ends: float
    nodes: list[int]


def measure(jobs: list[Submission], nodes: int, method: str) -> Losses:
    return _Replay(jobs, nodes, method).run()


class _Replay:
    def __init__(self, jobs: list[Submission], nodes: int, method: str) -> None:
        self._jobs, self._method, self._now, self._losses = jobs, method, 0.0, Losses()
        self._names = tuple(f"node-{index}" for index in range(nodes))
        self._free = np.full(nodes, NODE_GPUS)
        self._reach = {job.priority: self._free.copy() for job in jobs}  # free, or held below
        # Jobs of one priority and size fit alike, so only the oldest of each is tried.
        self._queues: dict[tuple[int, int, int], list[int]] = defaultdict(list)
        self._running: dict[int, _Run] = {}
        self._endings: list[tuple[float, int]] = []
        self._left = [job.duration for job in jobs]

    def run(self) -> Losses:
        for index, job in enumerate(self._jobs):
            self._advance(job.submitted)
            self._now = job.submitted
            self._enqueue(index)
            self._start_what_fits()
        self._advance(math.inf)
        return self._losses

    def _advance(self, until: float) -> None:
        while self._endings and self._endings[0][0] <= until:
            ends, index = heapq.heappop(self._endings)
            if index in self._running and self._running[index].ends == ends:
                self._now = ends
                self._give_back(index, self._running.pop(index).nodes, 1)
                self._start_what_fits()

    def _enqueue(self, index: int) -> None:
        job = self._jobs[index]
        insort(self._queues[job.priority, job.pods, job.pod_gpus], index)

    def _give_back(self, index: int, nodes: list[int], sign: int) -> None:
        job = self._jobs[index]
        for room in (self._free, *(r for p, r in self._reach.items() if p <= job.priority)):
            np.add.at(room, nodes, sign * job.pod_gpus)

    def _start_what_fits(self) -> None:
        while heads := [
            (-priority, queue[0], queue)
            for (priority, pods, gpus), queue in self._queues.items()
            if queue and (self._reach[priority] // gpus).sum() >= pods
        ]:
            self._start(min(heads)[2].pop(0))

    def _start(self, index: int) -> None:
        job = self._jobs[index]
        fits = (self._free // job.pod_gpus).sum() >= job.pods
        lower = [] if fits else [i for i in self._running if self._jobs[i].priority < job.priority]
        if not (plan := self._plan(job, lower)).placements:
            raise WrongPlanError(f"job {index} fits, but its plan is {plan.outcome}")
        hours, pods, plans, proven = self._losses
        for victim in (lower[each.unit] for each in plan.victims):
            run = self._running.pop(victim)
            saved, lost = divmod(self._now - run.started, CHECKPOINT)
            self._give_back(victim, run.nodes, 1)
            self._left[victim] -= saved * CHECKPOINT
            self._enqueue(victim)
            hours, pods = hours + self._jobs[victim].gpus * lost / 3600, pods + len(run.nodes)
        self._losses = Losses(hours, pods, plans + (not fits), proven + (plan.proven and not fits))
        nodes = [each.node for each in plan.placements for _ in range(each.count)]
        self._running[index] = _Run(self._now, self._now + self._left[index], nodes)
        self._give_back(index, nodes, -1)
        heapq.heappush(self._endings, (self._running[index].ends, index))

    def _plan(self, job: Submission, lower: list[int]) -> Plan:
        rows = [
            (node, unit, self._jobs[i].priority, self._running[i].started, self._jobs[i].pod_gpus)
            for unit, i in enumerate(lower)
            for node in self._running[i].nodes
        ]
        node, unit, priority, started, gpus = np.array(rows, np.int64).reshape(-1, 5).T.copy()
        declared, work = (CHECKPOINT * (self._method == DECLARED), 0), None
        if self._method in (UNDECLARED, DECLARED):
            work = price(Policy(), self._now, gpus, started, declared, (0, 0))
        size = len(self._names)
        problem = Problem(
            nodes=self._names,
            resources=(Resource(GPU, accelerator=True),),
            capacity=np.full((size, 1), NODE_GPUS),
            free=self._free[:, None].copy(),
            shapes=(Shape(np.array([job.pod_gpus]), np.ones(size, dtype=np.bool_)),),
            root=Group("job", job.pods, pending=((0, job.pods),)),
            priority=job.priority,
            candidates=Candidates(node, gpus[:, None], unit, priority, started=started, work=work),
        )
        if self._method == THEIRS:  # of its two scorings, this one loses less
            return baseline.schedule(problem, "most-allocated", lone=job.pods == 1)
        return solve(problem, TIME_LIMIT)


def markdown(runs: dict[str, list[Losses]]) -> str:
    """Sums over the seeds."""
    rows, theirs = [], sum(each.hours for each in runs[THEIRS])
    for method, seeds in runs.items():
        hours, pods, plans, proven = map(sum, zip(*seeds, strict=True))
        ratio = f"{theirs / hours:.2f}x" if hours else "-"
        rows.append((method, f"{hours:,.0f}", ratio, f"{pods:,}", f"{proven:,} of {plans:,}"))
    return table(("Victims by", "GPU-hours lost", "1.37 over it", "Evicted pods", "Proven"), rows)


@app.command()
def main(
    trace: Annotated[Path, typer.Argument(help="A cluster's CSV file of the ElasticFlow traces.")],
    seeds: Annotated[int, typer.Option(min=1, help="Each draws other priorities.")] = 5,
) -> None:
    """Compare the GPU-hours that each way of choosing victims loses."""
    runs = defaultdict(list)
    for seed in range(seeds):
        try:
            jobs = load(trace, seed)
        except TraceError as error:
            raise typer.BadParameter(str(error)) from None
        for method in METHODS:
            runs[method].append(measure(jobs, nodes_for(jobs, LOAD), method))
            typer.echo(f"seed {seed}, {method}: {runs[method][-1].hours:,.0f}", err=True)
    typer.echo(markdown(runs))


if __name__ == "__main__":
    app()
