"""The solver's headline figures, each computed from one run's measurements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from loadtest.solver.baseline import SCORINGS
from loadtest.solver.measure import GANGSAT, LARGE, PLAIN, SMALL, TIME_LIMIT, Instance, Run

SUITES = {"generated": "generated", "alibaba": "Alibaba shapes"}
_TREE_SIZES = (8, 128, 1024)


@dataclass(frozen=True)
class Headline:
    """A row of the table."""

    measure: str
    result: str


def worse(ours: Run, theirs: Run) -> bool:
    """Having no plan is worse than any plan."""
    return theirs.cost is not None and (ours.cost is None or theirs.cost < ours.cost)


def baseline_run(instance: Instance) -> Run | None:
    """Whichever scoring evicted fewer pods on this instance."""
    runs = [instance.runs[scoring] for scoring in SCORINGS]
    planned = [run for run in runs if run.cost is not None]
    return min(planned, key=lambda run: run.victim_pods, default=None)


def victim_ratio(instances: Sequence[Instance]) -> float:
    """The median of the baseline's victim pods over ours. Where we have no plan, it is 0."""
    ratios = []
    for instance in instances:
        ours, theirs = instance.runs[GANGSAT], baseline_run(instance)
        if ours.cost is None:
            ratios.append(0.0)
        elif theirs is not None:
            ratios.append(max(theirs.victim_pods, 1) / max(ours.victim_pods, 1))
    return median(ratios) if ratios else 0.0


def speedup(instances: Sequence[Instance]) -> float:
    """The median of the plain model's time to proof over ours, never overstated.

    Where the plain model proves nothing, it counts as done at the limit. Where we do not, it is 0.
    """
    ratios = []
    for instance in instances:
        ours, theirs = instance.runs[GANGSAT], instance.runs[PLAIN]
        ratios.append(min(theirs.seconds, TIME_LIMIT) / ours.seconds if ours.proven else 0.0)
    return median(ratios)


def figures(instances: Sequence[Instance]) -> list[Headline]:
    """Every figure for which the run has instances."""
    idle = [instance for instance in instances if instance.suite == "idle"]
    full = [instance for instance in instances if instance.suite != "idle"]
    return [*_quality(full), *_speed(full), *_without_preemption(idle)]


def _quality(instances: list[Instance]) -> Iterator[Headline]:
    if instances:
        lost = sum(any(worse(i.runs[GANGSAT], i.runs[s]) for s in SCORINGS) for i in instances)
        result = f"worse on {lost} of {len(instances)}"
        yield Headline("Cost against the 1.37 algorithm", result)
    for suite, label in SUITES.items():
        if not (group := [instance for instance in instances if instance.suite == suite]):
            continue
        ratio = victim_ratio(group)
        measure = f"Its victim pods over ours, median, {label}"
        yield Headline(measure, f"{ratio:.2f}x")
        proven = sum(i.runs[GANGSAT].proven for i in group)
        result = f"{proven} of {len(group)} ({proven / len(group):.0%})"
        measure = f"Proven within {TIME_LIMIT:g} s, {label}"
        yield Headline(measure, result)


def _speed(instances: list[Instance]) -> Iterator[Headline]:
    if compared := [instance for instance in instances if PLAIN in instance.runs]:
        ratio = speedup(compared)
        measure = "Time to proof against the plain model, median"
        yield Headline(measure, f"{ratio:.1f}x")
    for pods in _TREE_SIZES:
        if times := [
            i.runs[GANGSAT].seconds for i in instances if (i.nodes, i.pods) == (LARGE, pods)
        ]:
            measure = f"Preempting for {pods:,} pods on {LARGE:,} nodes, median"
            yield Headline(measure, f"{median(times):.2f} s")


def _without_preemption(instances: list[Instance]) -> Iterator[Headline]:
    seconds = {instance.name: instance.runs[GANGSAT].seconds for instance in instances}
    pairs = ((name, name.replace(f"idle-{LARGE}-", f"idle-{SMALL}-")) for name in seconds)
    ratios = [
        seconds[big] / seconds[small] for big, small in pairs if big != small and small in seconds
    ]
    if ratios:
        measure = f"Placing without preemption, {LARGE:,} nodes against {SMALL}, worst tree"
        yield Headline(measure, f"{max(ratios):.1f}x")
    if times := [seconds[i.name] for i in instances if (i.nodes, i.pods) == (LARGE, 1024)]:
        measure = f"Placing 1,024 pods on {LARGE:,} nodes without preemption, worst tree"
        yield Headline(measure, f"{max(times):.3f} s")
