"""`python -m loadtest.chaos`: exits with 1 unless the run was complete and the verdict clean."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from extender.sandbox.binaries import find_binaries
from extender.sandbox.errors import SandboxError
from extender.sandbox.plane import ControlPlane
from loadtest.chaos.run import Result, Settings, run

_USUAL = Settings()
_LOGGED = ("leading", "resumed", "record rejected", "cancelled", "error")


def main(
    trees: Annotated[int, typer.Option(min=1, help="At least this many.")] = _USUAL.trees,
    faults: Annotated[int, typer.Option(min=0)] = _USUAL.faults,
    nodes: Annotated[int, typer.Option(min=4, help="Of 8 GPUs each.")] = _USUAL.nodes,
    seed: Annotated[int, typer.Option(help="Fixes the trees, not the timing.")] = _USUAL.seed,
    limit: Annotated[
        float, typer.Option(min=1, help="Give up after these seconds.")
    ] = _USUAL.limit,
    stock: Annotated[bool, typer.Option("--stock", help="No gangsat and no faults.")] = False,
    jobs: Annotated[bool, typer.Option(help="Add gang Jobs, and their faults.")] = _USUAL.jobs,
    teams: Annotated[bool, typer.Option(help="Share the nodes among teams.")] = _USUAL.teams,
    logs: Annotated[
        Path | None, typer.Option(help="Keep the logs and the API's history in this new folder.")
    ] = None,
) -> None:
    """Run random trees through random faults on a real control plane."""
    settings = Settings(trees, 0 if stock else faults, nodes, seed, limit, stock, jobs, teams)
    try:
        if logs:
            logs.mkdir(parents=True)
        with ControlPlane(find_binaries(), logs) as plane:
            result = run(plane, plane.api, settings)
            plane.keep_logs |= not result.passed(settings)
    except (SandboxError, FileExistsError) as error:
        typer.echo(f"chaos: {error}", err=True)
        raise typer.Exit(2) from None
    typer.echo(report(result))
    typer.echo("passed" if result.passed(settings) else f"FAILED; the logs are in {plane.folder}")
    raise typer.Exit(not result.passed(settings))


def report(result: Result) -> str:
    verdict = result.verdict
    lines = [
        f"{result.trees} trees in {result.seconds:.0f} s, started {verdict.starts} times",
        f"{len(result.unfinished)} unfinished {' '.join(result.unfinished[:10])}".rstrip(),
        *_tally("faults", result.faults),
        f"{verdict.evicted} pods evicted, {verdict.reclaimed} of them only by a guarantee, "
        f"{verdict.released} released, "
        f"{verdict.recovered} requeued to recover",
        f"{verdict.jobs} Jobs, suspended {verdict.suspensions} times; "
        f"{verdict.evicted_of_jobs} of their pods evicted, {verdict.wasted_of_jobs} in vain",
        *_tally("wasted evictions", verdict.wasted),
        f"longest that a new gang was bound in part: {verdict.longest_partial:.1f} s",
        "logged by the replicas: " + ", ".join(f"{result.log[e]} {e}" for e in _LOGGED),
    ]
    for offence, cases in verdict.offences.items():
        lines += [f"{len(cases)} {offence}", *(f"    {case}" for case in sorted(cases)[:10])]
    return "\n".join(lines)


def _tally(title: str, counts: Counter[str]) -> list[str]:
    return [f"{counts.total()} {title}", *(f"{n:6} {name}" for name, n in counts.most_common())]


if __name__ == "__main__":
    typer.run(main)
