"""The command that measures trees of several shapes: `python -m loadtest.solver.replicas`."""

import resource
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import cycle, product
from statistics import median
from typing import Annotated

import typer

from loadtest.solver import by_rack, instances, mixed
from loadtest.solver.figures import Headline, worse
from loadtest.solver.measure import GANGSAT, TIME_LIMIT, Instance, refute, run
from loadtest.solver.report import table
from solver.plan import Cost
from solver.search import solve

BY_RACK, PATIENT = "rack by rack", "patient"
PATIENCE = 60.0
_FEW = ((200, 4), (200, 16), (200, 32), (1000, 16), (1000, 32), (2000, 32))
_MANY = ((1000, 64), (2000, 128), (2000, 256))
_PODS = 7  # of one replica

app = typer.Typer(add_completion=False)


def names() -> list[str]:
    """Every size with every set of shapes, twice for up to 32 replicas. The variants take turns."""
    found = []
    for ((nodes, replicas), shapes), variant in zip(
        product(_FEW * 2 + _MANY, mixed.SHAPES), cycle(mixed.VARIANTS)
    ):
        # Kept apart, a replica with whole-node pods takes six nodes, so a rack holds only one.
        crowded = shapes in "bd" and replicas * mixed.RACK_NODES > nodes
        instead = {"apart": "plain", "all": "block"} if crowded else {}
        found.append(f"mixed-{nodes}-{replicas}-{shapes}-{instead.get(variant, variant)}-0")
    return found


def measure(name: str) -> tuple[Instance, float]:
    """Also the process's peak memory so far, in MiB. A plan without a proof gets a longer try."""
    problem = instances.build(name)
    runs = {GANGSAT: run(name, GANGSAT, partial(solve, time_limit=TIME_LIMIT), problem)}
    if not runs[GANGSAT].proven:
        runs[PATIENT] = run(name, PATIENT, partial(solve, time_limit=PATIENCE), problem)
    runs[BY_RACK] = run(name, BY_RACK, by_rack.schedule, problem)
    refute(name, runs)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    pods = len(problem.root.children) * _PODS
    instance = Instance(name, "mixed", len(problem.nodes), pods, runs)
    return instance, peak / 2 ** (20 if sys.platform == "darwin" else 10)


def figures(measured: list[Instance], peak: float) -> Iterator[Headline]:
    def share(measure: str, results: list[bool]) -> Iterator[Headline]:
        if results:
            result = f"{sum(results)} of {len(results)}"
            yield Headline(measure, result)

    ours = {instance.name: instance.runs[GANGSAT] for instance in measured}
    proven = [ours[i.name].proven for i in measured if i.pods <= 32 * _PODS]
    yield from share(f"Proven within {TIME_LIMIT:g} s, up to 32 replicas", proven)
    best = [not any(worse(ours[i.name], other) for other in i.runs.values()) for i in measured]
    yield from share(f"As cheap as the best that any method finds in {PATIENCE:g} s", best)
    level = [not worse(ours[i.name], i.runs[BY_RACK]) for i in measured]
    yield from share("As cheap as rack by rack", level)
    bounded = [ours[i.name].bound > Cost() for i in measured if i.pods == 256 * _PODS]
    yield from share("A plan and a bound that is not empty, 256 replicas", bounded)
    yield Headline("Peak memory of the whole run", f"{peak:,.0f} MiB")
    limits = (GANGSAT, TIME_LIMIT), (PATIENT, PATIENCE)
    over = max(i.runs[m].seconds / s - 1 for i in measured for m, s in limits if m in i.runs)
    yield Headline("Longest overrun of the limit", f"{max(over, 0):.1%}")


def markdown(measured: list[Instance], peak: float) -> str:
    sizes = defaultdict(list)
    for instance in measured:
        sizes[instance.pods // _PODS, instance.nodes].append(instance.runs)
    rows = []
    for (replicas, nodes), cell in sorted(sizes.items()):
        times = [runs[GANGSAT].seconds for runs in cell]
        proven = sum(runs[GANGSAT].proven for runs in cell)
        cheaper = sum(worse(runs[BY_RACK], runs[GANGSAT]) for runs in cell)
        counts = (f"{count} of {len(cell)}" for count in (proven, cheaper))
        rows.append(
            (f"{replicas}", f"{nodes:,}", f"{median(times):.2f} / {max(times):.2f}", *counts)
        )
    headline = ((t.measure, t.result) for t in figures(measured, peak))
    header = "Replicas", "Nodes", "Seconds, median / most", "Proven", "Cheaper than rack by rack"
    return f"{table(('Measure', 'Result'), headline)}\n\n{table(header, rows)}"


@app.command()
def main(
    chosen: Annotated[
        list[str] | None, typer.Argument(help="Only these, such as mixed-1000-16-a-block-0.")
    ] = None,
) -> None:
    """Compare gangsat's solver with rack by rack, on replicas of three shapes."""
    if unknown := [name for name in chosen or () if not instances.MIXED.fullmatch(name)]:
        raise typer.BadParameter(f"{unknown[0]!r} is not a name like mixed-1000-16-a-block-0")
    results = []
    for name in chosen or names():
        results.append(measure(name))
        runs = results[-1][0].runs.items()
        said = (f"{m} {r.victim_pods}{' proven' * r.proven} {r.seconds:.2f} s" for m, r in runs)
        typer.echo(f"{name}: {', '.join(said)}", err=True)
    typer.echo(markdown([instance for instance, _ in results], results[-1][1]))


if __name__ == "__main__":
    app()
