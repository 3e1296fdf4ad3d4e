"""`python -m loadtest.chaos`: exits with 1 unless every run was complete and clean."""

import traceback
from collections import Counter
from dataclasses import replace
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
    faults: Annotated[
        int | None, typer.Option(min=0, help="Default: one of each kind.")
    ] = _USUAL.faults,
    nodes: Annotated[int, typer.Option(min=8, help="Of 8 GPUs each.")] = _USUAL.nodes,
    seed: Annotated[int, typer.Option(help="Fixes the trees, not the timing.")] = _USUAL.seed,
    runs: Annotated[int, typer.Option(min=1, help="So many seeds in a row, from --seed.")] = 1,
    limit: Annotated[
        float, typer.Option(min=1, help="Give a run up after these seconds.")
    ] = _USUAL.limit,
    stock: Annotated[bool, typer.Option("--stock", help="No gangsat and no faults.")] = False,
    jobs: Annotated[bool, typer.Option(help="Add Jobs, and their faults.")] = _USUAL.jobs,
    teams: Annotated[bool, typer.Option(help="Share the nodes among teams.")] = _USUAL.teams,
    logs: Annotated[
        Path | None,
        typer.Option(help="Keep every run's logs in this new folder, not only a failed one's."),
    ] = None,
) -> None:
    """Run random trees through random faults on a real control plane."""
    settings = Settings(trees, 0 if stock else faults, nodes, seed, limit, stock, jobs, teams)
    try:
        if logs:
            logs.mkdir(parents=True)
        binaries = find_binaries()
        passed = sum(
            _run_once(
                ControlPlane(binaries, logs and logs / f"seed-{each}"), replace(settings, seed=each)
            )
            for each in range(seed, seed + runs)
        )
    except (SandboxError, FileExistsError) as error:
        typer.echo(f"chaos: {error}", err=True)
        raise typer.Exit(2) from None
    typer.echo(f"{passed} of {runs} runs passed")
    raise typer.Exit(passed < runs)


def _run_once(plane: ControlPlane, settings: Settings) -> bool:
    with plane:
        try:
            result = run(plane, plane.api, settings)
            text, passed = report(result), result.passed(settings)
        except Exception:  # a run that breaks down has failed, and the next is still worth making
            text, passed = traceback.format_exc(), False
        (plane.folder / "report.txt").write_text(f"{text}\n")
        plane.keep_logs |= not passed
    outcome = "passed" if passed else f"FAILED; the logs are in {plane.folder}"
    typer.echo(f"{text}\nseed {settings.seed} {outcome}\n")
    return passed


def report(result: Result) -> str:
    verdict = result.verdict
    lines = [
        f"{result.trees} trees in {result.seconds:.0f} s, started {verdict.starts} times",
        f"{len(result.unfinished)} unfinished {' '.join(result.unfinished[:10])}".rstrip(),
        f"{result.jobs.total()} Jobs: " + ", ".join(f"{n} {k}" for k, n in result.jobs.items()),
        *_tally("faults", result.faults),
        *_tally("faults that found nothing to strike", Counter(result.missed)),
        f"{verdict.evicted} pods evicted, {verdict.evicted_of_jobs} of them of Jobs and "
        f"{verdict.reclaimed} only by a guarantee; {verdict.requeued} released or requeued",
        f"Jobs were suspended {verdict.suspensions} times",
        f"{verdict.excused} jobs evicted again for a preemptor that had lost its room",
        *_tally("wasted evictions", verdict.wasted),
        f"longest that a new gang was bound in part: {verdict.longest_partial:.1f} s",
        f"longest that a job waited where it fitted: {verdict.longest_overlooked:.1f} s",
        f"{result.billed:.0f} GPU-seconds billed, and {result.counted:.0f} counted from the pods",
        "logged by the replicas: " + ", ".join(f"{result.log[e]} {e}" for e in _LOGGED),
    ]
    for offence, cases in verdict.offences.items():
        lines += [f"{len(cases)} {offence}", *(f"    {case}" for case in sorted(cases)[:10])]
    return "\n".join(lines)


def _tally(title: str, counts: Counter[str]) -> list[str]:
    return [f"{counts.total()} {title}", *(f"{n:6} {name}" for name, n in counts.most_common())]


if __name__ == "__main__":
    typer.run(main)
