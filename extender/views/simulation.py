"""`gangsat simulate`: what it understood, and its replays side by side, as JSON and as a table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from extender.files.histories import JobHistory, causes
from extender.files.histories.reader import Skip
from extender.objects.kind import Json
from extender.objects.submission import Submission
from extender.simulation.accounts import Totals, Waits, peak_gpus, real_waits, span_of, totals_of
from extender.simulation.replay import Fate
from extender.views.text import duration, table
from solver.amounts import counted

REAL = "(history)"  # in the place of a policy's name
_ALL = "(all)"
_HEADER = (
    "Jobs", "Mean wait", "Median", "P99", "Gang wait", "Use", "GPU-hours",
    "Evictions", "Lost GPU-hours",
)  # fmt: skip
_NAMED = 5


@dataclass(frozen=True)
class Simulated:
    """The replay under one policy."""

    name: str
    flags: list[str]  # those that differ from the defaults
    team_count: int
    fates: list[Fate]  # in order of submission
    gpus_by_node: list[int]
    teams: dict[str, list[Fate]]  # with no Team, each namespace stands for one

    def by_type(self) -> dict[tuple[str, str], list[Fate]]:
        """By the node type on which they last ran, and by team. Nothing if there is one type."""
        found: dict[tuple[str, str], list[Fate]] = {}
        for team, fates in self.teams.items():
            for fate in filter(lambda fate: fate.node_type, fates):
                found.setdefault((fate.node_type, team), []).append(fate)
        return dict(sorted(found.items())) if len({kind for kind, _ in found}) > 1 else {}

    def hardware(self) -> str:
        nodes, gpus = len(self.gpus_by_node), sum(self.gpus_by_node)
        return f"{counted(nodes, 'node')} with {counted(gpus, 'GPU')}"

    def policy(self) -> str:
        teams = counted(self.team_count, "Team") if self.team_count else "no Teams"
        return f"{' '.join(self.flags) or 'the default flags'}, with {teams}"


@dataclass(frozen=True)
class Comparison:
    history: JobHistory
    runs: list[Simulated]  # all have the same jobs in each team
    by: str  # "team" or "namespace"
    remarks: list[str]

    @cached_property
    def span(self) -> tuple[float, float]:
        return max(span_of(run.fates) for run in self.runs)

    def totals(self, run: Simulated, fates: list[Fate]) -> Totals:
        return totals_of(fates, sum(run.gpus_by_node), self.span)

    def heading(self) -> str:
        first, last = self.span
        jobs = f"{counted(len(self.history.jobs), 'job')} over {duration(last - first)}"
        hardware = {run.hardware() for run in self.runs}
        return f"{jobs}, on {hardware.pop()}" if len(hardware) == 1 else jobs

    def policies(self) -> list[tuple[str, str]]:
        alike = len({run.hardware() for run in self.runs}) == 1
        return [
            (run.name, run.policy() + ("" if alike else f", on {run.hardware()}"))
            for run in self.runs
        ]

    def header(self) -> tuple[str, ...]:
        return self.by.capitalize(), *(["Policy"] if self._compares else []), *_HEADER

    def rows(self) -> list[list[tuple[str, ...]]]:
        """For each team: its real waits if they are known, and a row for each policy."""
        teams = self.runs[0].teams
        names = teams if len(teams) > 1 or self.by == "team" else ()
        return [self._rows(name) for name in (*names, _ALL)]

    def type_header(self) -> tuple[str, ...]:
        policy = ["Policy"] if len(self.runs) > 1 else []
        return "Node type", self.by.capitalize(), *policy, *_HEADER

    def type_rows(self) -> list[tuple[str, ...]]:
        rows = (
            (*key, *([run.name] if len(self.runs) > 1 else []), *_cells(self.totals(run, fates)))
            for run in self.runs
            for key, fates in run.by_type().items()
        )
        return sorted(rows, key=lambda row: row[:2])

    @cached_property
    def _compares(self) -> bool:
        return len(self.runs) > 1 or any(job.waited is not None for job in self.history.jobs)

    def _rows(self, team: str) -> list[tuple[str, ...]]:
        jobs = [run.teams.get(team, run.fates) for run in self.runs]
        rows = [
            (team, *([run.name] if self._compares else []), *_cells(self.totals(run, fates)))
            for run, fates in zip(self.runs, jobs, strict=True)
        ]
        if real := real_waits(jobs[0]):
            rows.insert(0, (team, REAL, str(real.jobs), *_wait_cells(real), *"----"))
        return rows


def understood(history: JobHistory) -> Iterator[str]:
    jobs = history.jobs
    hours = sum(job.gpus * job.duration for job in jobs) / 3600
    yield (
        f"read {history.title}: {counted(len(jobs), 'job')}, {hours:,.0f} GPU-hours, "
        f"at most {counted(peak_gpus(jobs), 'GPU')} at once"
    )
    if history.skipped:
        yield f"skipped {counted(history.skipped.total(), 'row')}: {causes(history.skipped)}"
    named = {
        "namespace": Counter(job.namespace for job in jobs),
        "user": Counter(job.user for job in jobs if job.user),
        "node type": Counter(name for job in jobs for name in _asked_types(job)),
    }
    yield "; ".join(f"{counted(len(n), what)}: {_some(n)}" for what, n in named.items() if n)
    yield from history.remarks


def as_replayed(
    jobs: Sequence[Submission], replayed: Sequence[Submission], types: Sequence[str]
) -> Iterator[str]:
    """What a policy and its cluster, whose nodes have these types, make of the history's jobs."""
    if len({job.priority for job in replayed}) > 1:
        effect = "only order the queue" if replayed[0].only_orders else "may preempt"
        yield f"priorities {effect}; see --priorities"
    pairs = zip(jobs, replayed, strict=True)
    matches = {(_asked_types(job), new.node_types) for job, new in pairs if _asked_types(job)}
    if matches and not any(types):
        yield "the nodes have no types, so any job runs on any node; see --nodes TYPE=N"
    elif matches:
        said = sorted(f"{'|'.join(a)} on {'|'.join(b) or 'any node'}" for a, b in matches)
        yield f"jobs that ask for a type run: {', '.join(said[:20])}" + ", ..." * (len(said) > 20)


def simulation_document(result: Comparison) -> Json:
    """The first policy's figures are at the top too."""
    policies = [
        {"name": run.name, "flags": run.flags, **_figures(result, run)} for run in result.runs
    ]
    history, first = result.history, result.runs[0]
    real = {name: waits for name, fates in first.teams.items() if (waits := real_waits(fates))}
    overall = real_waits(first.fates)
    return {
        "version": 1,
        **_figures(result, first),
        "policies": policies,
        "history": {
            "format": history.format.value,
            "jobs": len(history.jobs),
            "skipped": {skip.value: history.skipped[skip] for skip in Skip},
            "overall": overall and _waits(overall),
            "teams": {name: _waits(waits) for name, waits in real.items()},
        },
    }


def simulation_lines(result: Comparison) -> Iterator[str]:
    yield result.heading()
    if len(result.runs) > 1:
        yield from (f"{name}: {policy}" for name, policy in result.policies())
    yield ""
    rows = (row for team in result.rows() for row in team)
    yield from table([title.upper() for title in result.header()], rows)
    if by_type := result.type_rows():
        yield ""
        yield from table([title.upper() for title in result.type_header()], by_type)


def _asked_types(job: Submission) -> tuple[str, ...]:
    return job.node_types or ((job.partition,) if job.partition else ())


def _some(names: Counter[str]) -> str:
    """Those with the most jobs."""
    first = sorted(names, key=lambda name: (-names[name], name))[:_NAMED]
    return ", ".join(name[:63] for name in first) + ", ..." * (len(names) > _NAMED)


def _figures(result: Comparison, run: Simulated) -> Json:
    types: dict[str, Json] = {}
    for (node_type, team), fates in run.by_type().items():
        types.setdefault(node_type, {})[team] = _document(result.totals(run, fates))
    return {
        "nodeTypes": types,
        "nodes": len(run.gpus_by_node),
        "gpus": sum(run.gpus_by_node),
        "overall": _document(result.totals(run, run.fates)),
        "teams": {name: _document(result.totals(run, fates)) for name, fates in run.teams.items()},
    }


def _waits(waits: Waits | Totals) -> Json:
    facts = {
        "jobs": waits.jobs,
        "meanWaitMinutes": waits.mean_wait_minutes,
        "medianWaitMinutes": waits.median_wait_minutes,
        "p99WaitMinutes": waits.p99_wait_minutes,
        "gangWaitMinutes": waits.gang_wait_minutes,
    }
    return {key: value and round(value, 4) for key, value in facts.items()}


def _document(totals: Totals) -> Json:
    facts = {
        "unfinished": totals.unfinished,
        "utilisation": totals.utilisation,
        "gpuHours": totals.gpu_hours,
        "evictions": totals.evictions,
        "evictedPods": totals.evicted_pods,
        "lostGpuHours": totals.lost_gpu_hours,
        "moves": totals.moves,
    }
    return _waits(totals) | {key: round(value, 4) for key, value in facts.items()}


def _wait_cells(waits: Waits | Totals) -> list[str]:
    figures = waits.mean_wait_minutes, waits.median_wait_minutes, waits.p99_wait_minutes
    return [
        "-" if minutes is None else duration(round(60 * minutes))
        for minutes in (*figures, waits.gang_wait_minutes)
    ]


def _cells(totals: Totals) -> tuple[str, ...]:
    return (
        f"{totals.jobs}" + (f" ({totals.unfinished} unfinished)" if totals.unfinished else ""),
        *("----" if totals.unfinished == totals.jobs else _wait_cells(totals)),
        "<0.1%"
        if totals.gpu_hours and totals.utilisation < 0.0005
        else f"{totals.utilisation:.1%}",
        f"{totals.gpu_hours:.0f}",
        f"{totals.evictions}" + (f" ({totals.moves} moved)" if totals.moves else ""),
        f"{totals.lost_gpu_hours:.1f}",
    )
