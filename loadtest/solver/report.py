"""A run's results as Markdown and as a plot."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure

from extender.simulation.accounts import Totals
from loadtest.solver.baseline import SCORINGS
from loadtest.solver.cluster import PRIORITIES
from loadtest.solver.figures import SUITES, Headline, baseline_run, victim_ratio, worse
from loadtest.solver.measure import GANGSAT, GREEDY, PLAIN, TIME_LIMIT, Instance

BEGIN, END = "<!-- solver results: begin -->", "<!-- solver results: end -->"
PLOT = "img/solver.png"
_LABELS: dict[str, str] = {
    GANGSAT: "gangsat",
    GREEDY: "gangsat's greedy alone",
    PLAIN: "Plain count model",
    **{str(scoring): f"1.37 re-implementation, {scoring}" for scoring in SCORINGS},
}
# A field of `Totals`: its heading, its format, and whether less is better.
_REPLAY_COLUMNS = {
    "evicted_pods": ("Evicted pods", ",", True),
    "lost_gpu_hours": ("GPU-hours lost", ",.0f", True),
    "mean_wait_minutes": ("Mean wait (min)", ",.1f", True),
    "p99_wait_minutes": ("99th percentile wait (min)", ",.0f", True),
    "gang_wait_minutes": ("Mean wait of gangs (min)", ",.0f", True),
    "utilisation": ("GPUs in use", ".1%", False),
}


@dataclass(frozen=True)
class Replay:
    """One trace under each scheduler."""

    trace: str
    jobs: int
    nodes: int
    totals: dict[str, Totals]


@dataclass(frozen=True)
class Results:
    """All that a run measured; `results.json` has the same fields."""

    machine: str
    instances: list[Instance]
    figures: list[Headline]
    replay: Replay | None
    version: int = 1


def markdown(results: Results, *, brief: bool = False) -> str:
    """The tables, the plot's link, and the list of losses. `brief` keeps one table."""
    runs = [run for instance in results.instances for run in instance.runs.values()]
    busy = sum(run.cpu_seconds for run in runs) / sum(run.seconds for run in runs)
    full = [instance for instance in results.instances if instance.suite != "idle"]
    rows = ((t.measure, t.result) for t in results.figures)
    parts = [
        f"{results.machine}. Times are wall times; the process had the CPU for {busy:.0%} of them.",
        table(("Measure", "Result"), rows),
    ]
    if full:
        parts += [f"![Victim pods and time to proof, by instance]({PLOT})"]
    if full and not brief:
        parts += _detail(full)
    if results.replay is not None and not brief:
        parts.append(_replay(results.replay))
    losses = [*_losses(full), *_replay_losses(results.replay)]
    parts += ["Where gangsat loses:", "\n".join(f"- {loss}" for loss in losses or ["Nowhere."])]
    return "\n\n".join(parts) + "\n"


def splice(page: str, text: str) -> str:
    """The page with `text` between its two markers."""
    before, begin, rest = page.partition(BEGIN)
    _, end, after = rest.partition(END)
    if not (begin and end):
        raise ValueError(f"lacks the lines {BEGIN} and {END}")
    return f"{before}{BEGIN}\n\n{text}\n{END}{after}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _detail(instances: list[Instance]) -> Iterator[str]:
    cells = defaultdict(list)
    for instance in instances:
        note = " (Alibaba)" if instance.suite == "alibaba" else ""
        cells[f"{instance.nodes:,}{note}", f"{instance.pods:,}"].append(instance)
    rows = []
    for key, cell in cells.items():
        ours = [instance.runs[GANGSAT] for instance in cell]
        times = [run.seconds for run in ours]
        pods = [median(i.runs[m].victim_pods for i in cell) for m in (GANGSAT, *SCORINGS)]
        rows.append(
            (
                *key,
                f"{median(times):.2f} / {max(times):.2f}",
                f"{sum(run.proven for run in ours)} of {len(ours)}",
                *(f"{count:,.0f}" for count in pods),
                f"{victim_ratio(cell):.1f}x",
            )
        )
    yield "By size. Victim pods and their ratio are medians."
    header = "Nodes", "Pods", "Seconds, median / most", "Proven", "Our victims"
    yield table((*header, *(f"1.37, {scoring}" for scoring in SCORINGS), "Ratio"), rows)
    yield "By method, over the instances that it ran. Ratios are medians; the last two are totals."
    header = "Method", "Found a plan", "Proved it", "Cost as low as ours", "Victim pods over ours"
    yield table(
        (
            *header,
            "Victim GPUs over ours",
            "Budget violations",
            "Victims above the lowest priority",
        ),
        (row for method in _LABELS for row in _method_row(instances, method)),
    )


def _method_row(instances: list[Instance], method: str) -> Iterator[tuple[str, ...]]:
    pairs = [(i.runs[method], i.runs[GANGSAT]) for i in instances if method in i.runs]
    both = [(run, ours) for run, ours in pairs if run.cost is not None and ours.cost is not None]
    pods = [max(run.victim_pods, 1) / max(ours.victim_pods, 1) for run, ours in both]
    gpus = [max(run.victim_gpus, 1) / max(ours.victim_gpus, 1) for run, ours in both]
    costs = [run.cost for run, _ in pairs if run.cost is not None]
    if pairs:
        yield (
            _LABELS[method],
            f"{len(costs)} of {len(pairs)}",
            str(sum(run.proven for run, _ in pairs)),
            str(sum(run.cost is not None and not worse(run, ours) for run, ours in pairs)),
            *(f"{median(ratios):.2f}x" if ratios else "-" for ratios in (pods, gpus)),
            f"{sum(cost.violations for cost in costs):,}",
            f"{sum(n for cost in costs for level, n in cost.victims if level > PRIORITIES[0]):,}",
        )


def _replay(replay: Replay) -> str:
    columns = _REPLAY_COLUMNS.items()
    rows = (
        (
            _LABELS[method],
            *(format(getattr(totals, name) or 0, spec) for name, (_, spec, _) in columns),
        )
        for method, totals in replay.totals.items()
    )
    text = table(("Scheduler", *(heading for _, (heading, _, _) in columns)), rows)
    return f"Replay of `{replay.trace}`: {replay.jobs:,} jobs on {replay.nodes} nodes.\n\n{text}"


def _losses(instances: list[Instance]) -> Iterator[str]:
    found: dict[str, list[str]] = defaultdict(list)
    for instance in instances:
        ours, theirs = instance.runs[GANGSAT], baseline_run(instance)
        fastest = min(instance.runs[scoring].seconds for scoring in SCORINGS)
        plain = instance.runs.get(PLAIN)
        for loss, happened in {
            "It has no proof at the time limit": not ours.proven,
            "Another method's plan costs less": any(worse(ours, r) for r in instance.runs.values()),
            "It evicts more pods than the 1.37 algorithm": theirs
            and ours.victim_pods > theirs.victim_pods,
            "It evicts more GPUs than the 1.37 algorithm": theirs
            and ours.victim_gpus > theirs.victim_gpus,
            "The plain model has its proof sooner": plain
            and plain.proven
            and plain.seconds < ours.seconds,
            "It takes longer than the 1.37 re-implementation": ours.seconds > fastest,
        }.items():
            found[loss] += [f"`{instance.name}`"] * bool(happened)
    for loss, names in found.items():
        if names:
            which = f": {', '.join(names)}" if len(names) <= 8 else ""
            yield f"{loss} on {len(names)} of {len(instances)} instances{which}."


def _replay_losses(replay: Replay | None) -> Iterator[str]:
    if replay is None:
        return
    for scoring in SCORINGS:
        ours, theirs = replay.totals[GANGSAT], replay.totals[scoring]
        lost = [
            heading.removesuffix(" (min)")
            for name, (heading, _, less_is_better) in _REPLAY_COLUMNS.items()
            if ((getattr(ours, name) or 0) - (getattr(theirs, name) or 0))
            * (1 if less_is_better else -1)
            > 0
        ]
        if lost:
            yield f"In the replay, {scoring} scoring does better in: {'; '.join(lost)}."


def plot(results: Results, path: Path) -> None:
    """Left: victims against the baseline's. Right: the share of instances proven, over time."""
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    victims, proofs = figure.subplots(1, 2)
    full = [instance for instance in results.instances if instance.suite != "idle"]
    for (suite, label), marker in zip(SUITES.items(), "o^", strict=True):
        points = [
            (instance.runs[GANGSAT].victim_pods, theirs.victim_pods)
            for instance in full
            if instance.suite == suite and (theirs := baseline_run(instance))
        ]
        if points:
            victims.scatter(*zip(*points, strict=True), marker=marker, alpha=0.7, label=label)
    victims.axline((10, 10), (100, 100), color="grey", linewidth=1, label="equal")
    victims.set(xscale="log", yscale="log", title="Pods evicted for the same tree")
    victims.set(xlabel="gangsat", ylabel="1.37 re-implementation, better scoring")
    compared = [instance for instance in full if PLAIN in instance.runs]
    for method in (GANGSAT, PLAIN) if compared else ():
        times = sorted(i.runs[method].seconds for i in compared if i.runs[method].proven)
        shares = [100 * count / len(compared) for count in (*range(len(times) + 1), len(times))]
        steps = [0.001, *times, max([TIME_LIMIT, *times])]
        proofs.step(steps, shares, where="post", label=_LABELS[method])
    proofs.set(xscale="log", xlim=(0.005, TIME_LIMIT), ylim=(0, 102))
    proofs.set(
        xlabel="seconds", ylabel="% proven", title=f"Time to proof, {len(compared)} instances"
    )
    for axes in (victims, proofs):
        axes.grid(alpha=0.3)
        if axes.get_legend_handles_labels()[0]:
            axes.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
