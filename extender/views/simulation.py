"""`gangsat simulate`: a replay's accounts, as JSON and as a table."""

from collections.abc import Iterator
from dataclasses import dataclass

from extender.objects.kind import Json
from extender.simulation.accounts import Totals, span_of, totals_of
from extender.simulation.replay import Fate
from extender.views.text import duration, table
from solver.amounts import counted

HEADER = (
    "Jobs", "Mean wait", "Median", "P99", "Of gangs", "Use", "GPU-hours",
    "Evictions", "Lost GPU-hours",
)  # fmt: skip


@dataclass(frozen=True)
class Simulated:
    fates: list[Fate]  # in order of submission
    gpus_by_node: list[int]
    teams: dict[str, list[Fate]]  # with no Team, each namespace stands for one
    by: str  # "team" or "namespace"

    def totals(self, fates: list[Fate]) -> Totals:
        return totals_of(fates, sum(self.gpus_by_node), span_of(self.fates))

    def heading(self) -> str:
        first, last = span_of(self.fates)
        nodes, gpus = counted(len(self.gpus_by_node), "node"), sum(self.gpus_by_node)
        jobs = counted(len(self.fates), "job")
        return f"{jobs} over {duration(last - first)}, on {nodes} with {counted(gpus, 'GPU')}"

    def rows(self) -> list[tuple[str, ...]]:
        teams = self.teams.items() if len(self.teams) > 1 or self.by == "team" else ()
        return [(name, *_cells(self.totals(f))) for name, f in (*teams, ("(all)", self.fates))]


def simulation_document(result: Simulated) -> Json:
    return {
        "version": 1,
        "nodes": len(result.gpus_by_node),
        "gpus": sum(result.gpus_by_node),
        "overall": _document(result.totals(result.fates)),
        "teams": {name: _document(result.totals(fates)) for name, fates in result.teams.items()},
    }


def simulation_lines(result: Simulated) -> Iterator[str]:
    yield result.heading()
    yield ""
    yield from table([title.upper() for title in (result.by, *HEADER)], result.rows())


def _document(totals: Totals) -> Json:
    facts = {
        "jobs": totals.jobs,
        "unfinished": totals.unfinished,
        "meanWaitMinutes": totals.mean_wait_minutes,
        "medianWaitMinutes": totals.median_wait_minutes,
        "p99WaitMinutes": totals.p99_wait_minutes,
        "gangWaitMinutes": totals.gang_wait_minutes,
        "utilisation": totals.utilisation,
        "gpuHours": totals.gpu_hours,
        "evictions": totals.evictions,
        "evictedPods": totals.evicted_pods,
        "lostGpuHours": totals.lost_gpu_hours,
    }
    return {key: value and round(value, 4) for key, value in facts.items()}


def _cells(totals: Totals) -> tuple[str, ...]:
    waits = (totals.mean_wait_minutes, totals.median_wait_minutes, totals.p99_wait_minutes)
    none = totals.unfinished == totals.jobs
    return (
        f"{totals.jobs}" + (f" ({totals.unfinished} unfinished)" if totals.unfinished else ""),
        *(
            "-" if none or minutes is None else duration(round(60 * minutes))
            for minutes in (*waits, totals.gang_wait_minutes)
        ),
        f"{totals.utilisation:.1%}",
        f"{totals.gpu_hours:.0f}",
        str(totals.evictions),
        f"{totals.lost_gpu_hours:.1f}",
    )
