"""The command that runs the solver's benchmark and the replay, and writes their results."""

import json
import platform
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from extender.objects.submission import Submission
from loadtest.solver import alibaba, baseline, instances, measure, replay, report
from loadtest.solver.figures import figures
from loadtest.solver.traces import TraceError
from solver.plan import Plan
from solver.problem import Problem
from solver.search import solve

_QUICK_JOBS = 1000
_OUT = Path("loadtest/results/solver")

app = typer.Typer(add_completion=False)


@app.command()
def main(
    names: Annotated[
        list[str] | None, typer.Argument(help="Only these instances, such as 1000-128-block-0.")
    ] = None,
    alibaba_folder: Annotated[
        Path | None, typer.Option("--alibaba", help="The CSV folder of cluster-trace-gpu-v2023.")
    ] = None,
    microsoft: Annotated[
        Path | None, typer.Option(help="A cluster's CSV file of the ElasticFlow traces, to replay.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Small instances only.")] = False,
    out: Annotated[Path, typer.Option(help="The folder for results.")] = _OUT,
    page: Annotated[
        Path | None, typer.Option(help="Also put the tables and the plot into this Markdown page.")
    ] = None,
) -> None:
    """Compare gangsat's solver with Kubernetes 1.37's algorithm and with a plain CP-SAT model.

    Exit 0: every plan was valid. 1: one was not. 2: bad input.
    """
    try:
        # Whatever can be refused is refused before minutes of work.
        out.mkdir(parents=True, exist_ok=True)
        if page is not None:
            _spliced(page, "")
        trace = alibaba.load(alibaba_folder) if alibaba_folder else None
        jobs = replay.load(microsoft, seed=0)[: _QUICK_JOBS if quick else None] if microsoft else []
        if trace is None:
            typer.echo("Skipping the Alibaba shapes: no --alibaba folder was given.", err=True)
        if microsoft is None:
            typer.echo("Skipping the replay: no --microsoft file was given.", err=True)
        chosen = names or measure.names(quick=quick, with_alibaba=trace is not None)
        builders = [(name, instances.builder(name, trace)) for name in chosen]
        measured = [_measure(name, build()) for name, build in builders]
        replayed = _replay(microsoft.name, jobs) if microsoft else None
        _write(report.Results(_machine(), measured, figures(measured), replayed), out, page)
    except (TraceError, instances.UnknownInstanceError, OSError) as error:
        _fail(str(error), 2)
    except measure.WrongPlanError as error:
        _fail(str(error), 1)


def _fail(message: str, code: int) -> NoReturn:
    typer.echo(f"error: {message}", err=True)
    raise typer.Exit(code)


def _spliced(page: Path, text: str) -> str:
    try:
        return report.splice(page.read_text(encoding="utf-8"), text)
    except ValueError as error:
        _fail(f"{page}: {error}", 2)


def _measure(name: str, problem: Problem) -> measure.Instance:
    instance = measure.measure(name, problem)
    runs = (
        f"{method} {'no plan' if run.cost is None else run.victim_pods}"
        f"{' proven' * run.proven} {run.seconds:.2f} s"
        for method, run in instance.runs.items()
    )
    typer.echo(f"{name}: {', '.join(runs)}", err=True)
    return instance


def _replay(trace: str, jobs: list[Submission]) -> report.Replay:
    planners: dict[str, Callable[[Problem], Plan]] = {
        measure.GANGSAT: partial(solve, time_limit=measure.TIME_LIMIT),
        **{scoring: partial(replay.kubernetes, scoring) for scoring in baseline.SCORINGS},
    }
    nodes, totals = replay.nodes_for(jobs, replay.LOAD), {}
    for method, planner in planners.items():
        typer.echo(f"Replaying {len(jobs):,} jobs on {nodes} nodes: {method}", err=True)
        totals[method] = replay.replay(jobs, nodes, planner)
    return report.Replay(trace, len(jobs), nodes, totals)


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    software = f"Python {platform.python_version()}, OR-Tools {version('ortools')}"
    return f"One core of {next(models, platform.machine())}, {software}"


def _write(results: report.Results, out: Path, page: Path | None) -> None:
    text = report.markdown(results)
    (out / "results.json").write_text(json.dumps(asdict(results), indent=1) + "\n")
    (out / "results.md").write_text(text, encoding="utf-8")
    if report.PLOT in text:
        for folder in (out, page.parent) if page else (out,):
            report.plot(results, folder / report.PLOT)
    if page is not None:
        page.write_text(_spliced(page, report.markdown(results, brief=True)), encoding="utf-8")
    typer.echo(text)


if __name__ == "__main__":
    app()
