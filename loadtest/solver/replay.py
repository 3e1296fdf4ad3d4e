"""Replays a trace of training jobs as `gangsat simulate` does, under any planner.

The trace gives arrival, duration and GPUs. The rest is assumed: nodes of 8 GPUs; priorities are
drawn by seed; a job saves its work every hour; a job that does not fit holds nothing.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from extender.cluster.state import Cluster
from extender.files.histories import read_history
from extender.objects.policy import Policy, VictimCost
from extender.objects.submission import Submission
from extender.scheduling.scheduler import Solve
from extender.simulation.accounts import Totals, span_of, totals_of
from extender.simulation.hardware import add_nodes, split
from extender.simulation.replay import GPU, Simulator
from extender.translate.errors import BadInput
from loadtest.solver import baseline
from loadtest.solver.cluster import PRIORITIES
from loadtest.solver.measure import WrongPlanError
from loadtest.solver.traces import TraceError
from solver.plan import Plan
from solver.problem import Problem

LOAD = 0.8
NODE_GPUS = 8
CHECKPOINT = 3600


def load(path: Path, seed: int) -> list[Submission]:
    """Reads one cluster's file of the ElasticFlow traces."""
    try:
        jobs = [split(job, NODE_GPUS) for job in read_history(str(path)).jobs]
    except BadInput as error:
        raise TraceError(str(error)) from error
    draw = Random(seed).choices
    return [
        replace(job, priority=draw(PRIORITIES, (5, 3, 2))[0], checkpoint_interval=CHECKPOINT)
        for job in sorted(jobs, key=lambda job: (job.submitted, job.duration, job.gpus))
    ]


def nodes_for(jobs: Sequence[Submission], load: float) -> int:
    """The cluster on which the jobs ask for this share of the GPU time, until the last arrival."""
    end = jobs[-1].submitted
    demand = sum(job.gpus * min(job.duration, end - job.submitted) for job in jobs)
    nodes = round(demand / max(end, 1) / load / NODE_GPUS)
    return max(nodes, *(job.pods for job in jobs))


def kubernetes(scoring: baseline.Scoring, problem: Problem) -> Plan:
    """A job of one pod has no group there."""
    return baseline.schedule(problem, scoring, lone=problem.root.minimum == 1)


class Compared(Simulator):
    """With another planner in the solver's place. Every plan is checked."""

    def __init__(
        self, cluster: Cluster, policy: Policy, planner: Callable[[Problem], Plan]
    ) -> None:
        super().__init__(cluster, policy)
        self._planner = planner

    def solve(self, solving: Solve) -> Plan:
        return self._planner(replace(solving.question.problem, max_victims=None))

    def journal(self, event: str, /, **fields: object) -> None:
        super().journal(event, **fields)
        if event in ("overtaken", "cancelled"):  # nothing changes during a solve here
            raise WrongPlanError(f"the plan of {fields['group']} is wrong: {fields['reason']}")


def replay(
    jobs: Sequence[Submission],
    nodes: int,
    planner: Callable[[Problem], Plan],
    cost: VictimCost = VictimCost.PODS,
    declared: bool = False,
) -> Totals:
    """Jobs save hourly either way. With `declared`, they say so. A restart takes no time."""
    cluster = Cluster()
    add_nodes(cluster, nodes, NODE_GPUS, GPU)
    policy = Policy(reserve_after=math.inf, evictions_per_minute=10**9, victim_cost=cost)
    simulator = Compared(cluster, policy, planner)
    simulator.restart_seconds, simulator.declares_checkpoints = 0.0, declared
    simulator.lone_pods = False  # so that the planner places every job
    fates = simulator.run(jobs)
    if not all(fate.finished for fate in fates):
        raise ValueError("a job is larger than the cluster")
    return totals_of(fates, nodes * NODE_GPUS, span_of(fates))
