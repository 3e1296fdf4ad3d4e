"""Replays a trace for the work that is lost: `python -m loadtest.solver.lost_work FILE`."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from extender.objects.policy import VictimCost
from extender.objects.submission import Submission
from loadtest.solver.measure import TIME_LIMIT
from loadtest.solver.replay import LOAD, kubernetes, load, nodes_for, replay
from loadtest.solver.report import table
from loadtest.solver.traces import TraceError
from solver.plan import Plan
from solver.problem import Problem
from solver.search import solve

THEIRS, PODS = "1.37 re-implementation", "`pods`"
UNDECLARED, DECLARED = "`work`, nothing declared", "`work`, hourly checkpoints declared"
METHODS = THEIRS, PODS, UNDECLARED, DECLARED

app = typer.Typer(add_completion=False)


class Losses(NamedTuple):
    hours: float = 0
    pods: int = 0
    plans: int = 0  # with victims
    proven: int = 0


def measure(jobs: list[Submission], nodes: int, method: str) -> Losses:
    proofs: list[bool] = []

    def planner(problem: Problem) -> Plan:
        if method == THEIRS:  # of its two scorings, this one loses less
            plan = kubernetes("most-allocated", problem)
        else:
            plan = solve(problem, TIME_LIMIT, explain=False)
        if plan.victims:
            proofs.append(plan.proven)
        return plan

    cost = VictimCost.WORK if method in (UNDECLARED, DECLARED) else VictimCost.PODS
    totals = replay(jobs, nodes, planner, cost, declared=method == DECLARED)
    return Losses(totals.lost_gpu_hours, totals.evicted_pods, len(proofs), sum(proofs))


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
