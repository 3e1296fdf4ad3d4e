"""Runs each method on each instance, in one process on one core, and checks every plan."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

from loadtest.solver import alibaba, baseline, generated, plain
from loadtest.solver.cluster import GPU
from solver.check import check, cost
from solver.plan import Cost, Plan
from solver.problem import Problem
from solver.search import solve, solve_greedy

TIME_LIMIT = 5.0
GANGSAT, GREEDY, PLAIN = "gangsat", "greedy", "plain"
SMALL, LARGE = 500, 5000  # the cluster sizes compared without preemption


class WrongPlanError(Exception):
    """A method's answer is wrong, so no figure of the run can be trusted."""


@dataclass(frozen=True)
class Run:
    """One method on one instance. Without a plan, `cost` is None."""

    seconds: float
    cpu_seconds: float
    proven: bool
    cost: Cost | None
    bound: Cost
    victim_pods: int
    victim_gpus: int


@dataclass(frozen=True)
class Instance:
    """`suite` is `generated`, `alibaba` or `idle`. `runs` is by method or baseline scoring."""

    name: str
    suite: str
    nodes: int
    pods: int
    runs: dict[str, Run]


def names(*, quick: bool, with_alibaba: bool) -> list[str]:
    """The instances of a run."""
    trees = list(product((8, 128) if quick else generated.TREES, generated.KINDS))
    sizes, seeds = ((200,), range(1)) if quick else ((200, 1000, 5000), range(2))
    found = [f"{n}-{pods}-{kind}-{seed}" for n in sizes for pods, kind in trees for seed in seeds]
    found += [f"idle-{n}-{pods}-{kind}-0" for pods, kind in trees for n in (SMALL, LARGE)]
    if with_alibaba:
        gangs = product(alibaba.GANGS[:1], range(1)) if quick else product(alibaba.GANGS, range(3))
        found += [f"alibaba-{pods}x{gpus}-{seed}" for (pods, gpus), seed in gangs]
    return found


def measure(name: str, problem: Problem) -> Instance:
    """The plain model mostly runs to the limit, so it gets seed 0 only."""
    prefix = name.split("-")[0]
    suite = "generated" if prefix.isdigit() else prefix
    ours = partial(solve, time_limit=TIME_LIMIT)
    if suite == "idle":
        repeats = [run(name, GANGSAT, ours, problem) for _ in range(5)]
        runs = {GANGSAT: sorted(repeats, key=lambda repeat: repeat.seconds)[2]}
    else:
        methods: dict[str, Callable[[Problem], Plan]] = {GANGSAT: ours, GREEDY: solve_greedy}
        for scoring in baseline.SCORINGS:
            methods[scoring] = partial(baseline.schedule, scoring=scoring)
        if name.endswith("-0"):
            methods[PLAIN] = partial(plain.solve, time_limit=TIME_LIMIT)
        runs = {method: run(name, method, planner, problem) for method, planner in methods.items()}
        refute(name, runs)
    return Instance(name, suite, len(problem.nodes), _pending(problem), runs)


def run(name: str, method: str, planner: Callable[[Problem], Plan], problem: Problem) -> Run:
    """Times one answer. A plan must be valid and place every pod, so that victims compare."""
    gc.collect()
    wall, cpu = time.perf_counter(), time.process_time()
    plan = planner(problem)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    if not plan.placements:
        return Run(wall, cpu, plan.proven, None, plan.bound, 0, 0)
    units = [victim.unit for victim in plan.victims]
    faults = check(problem, plan.placements, units)
    if sum(placement.count for placement in plan.placements) != _pending(problem):
        faults.append("some pods are not placed")
    if plan.cost != cost(problem, units):
        faults.append("its cost is misstated")
    if faults:
        raise WrongPlanError(f"{name}: the plan of {method} is invalid: {faults[0]}")
    candidates, evicted = problem.candidates, set(units)
    rows = [row for row, unit in enumerate(candidates.unit.tolist()) if unit in evicted]
    gpus = int(candidates.requests[rows, GPU].sum()) if rows else 0
    return Run(wall, cpu, plan.proven, plan.cost, plan.bound, len(rows), gpus)


def refute(name: str, runs: dict[str, Run]) -> None:
    """No method's plan may beat another's proof or lower bound."""
    for (claimant, claim), (rival, other) in product(runs.items(), repeat=2):
        floor = claim.cost if claim.proven else claim.bound
        if other.cost is not None and (floor is None or other.cost < floor):
            raise WrongPlanError(f"{name}: the plan of {rival} refutes what {claimant} proved")


def _pending(problem: Problem) -> int:
    return sum(pods for group in problem.root.walk() for _, pods in group.pending)
