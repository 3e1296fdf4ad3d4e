"""What a replay comes to: waits, use and losses, in all and over time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from extender.cluster.state import Cluster
from extender.simulation.replay import Fate
from extender.teams.accounts import accounts_of

_HOUR = 3600


@dataclass(frozen=True, slots=True)
class Totals:
    """Waits are of the jobs that finished, and include those after evictions."""

    jobs: int
    unfinished: int
    mean_wait_minutes: float
    median_wait_minutes: float
    p99_wait_minutes: float
    gang_wait_minutes: float | None  # the mean of jobs with several pods, if there are any
    gpu_hours: float  # held, lost ones included
    utilisation: float  # of the whole cluster's GPU time within the span
    evictions: int
    evicted_pods: int
    lost_gpu_hours: float


def span_of(fates: Sequence[Fate]) -> tuple[float, float]:
    """While jobs arrive, as the cluster only drains after that; if all come at once, to the end."""
    first, last = fates[0].job.submitted, fates[-1].job.submitted
    return first, last if last > first else end_of(fates)


def end_of(fates: Sequence[Fate]) -> float:
    ends = (each.ended for fate in fates for each in fate.stretches)
    return max(fates[0].job.submitted + 1, fates[-1].job.submitted, *ends)


def by_team(cluster: Cluster, fates: Sequence[Fate]) -> tuple[dict[str, list[Fate]], str]:
    """The jobs of each team, and the word for one: with no Team, each namespace stands for one."""
    found: dict[str, list[Fate]] = {}
    accounts = accounts_of(cluster)
    for fate in fates:
        name = accounts.teams.of(fate.job.namespace).name if accounts else fate.job.namespace
        found.setdefault(name or "(none)", []).append(fate)
    return dict(sorted(found.items())), "team" if accounts else "namespace"


def totals_of(fates: Sequence[Fate], gpus: int, span: tuple[float, float]) -> Totals:
    finished = [fate for fate in fates if fate.finished]
    waits = [fate.waited / 60 for fate in finished] or [0.0]
    gangs = [fate.waited / 60 for fate in finished if fate.job.pods > 1]
    runs = [(fate.job, each) for fate in fates for each in fate.stretches]
    losses = [(job, each.lost) for job, each in runs if each.lost is not None]
    first, last = span
    within = sum(job.gpus * (min(each.ended, last) - min(each.started, last)) for job, each in runs)
    return Totals(
        len(fates),
        len(fates) - len(finished),
        float(np.mean(waits)),
        float(np.median(waits)),
        float(np.percentile(waits, 99)),
        float(np.mean(gangs)) if gangs else None,
        sum(job.gpus * (each.ended - each.started) for job, each in runs) / _HOUR,
        within / gpus / (last - first),
        len(losses),
        sum(job.pods for job, _ in losses),
        sum(job.gpus * lost for job, lost in losses) / _HOUR,
    )


def mean_gpus(
    fates: Sequence[Fate], edges: NDArray[np.float64], *, waiting: bool
) -> NDArray[np.float64]:
    """The GPUs that run, or that waiting jobs ask for: their mean between each two edges."""
    periods = [
        (fate.job.gpus, *((each.queued, each.started) if waiting else (each.started, each.ended)))
        for fate in fates
        for each in fate.stretches
    ]
    gpus, begins, ends = np.array(periods, dtype=np.float64).reshape(-1, 3).T
    so_far = [gpus @ (np.minimum(ends, edge) - np.minimum(begins, edge)) for edge in edges]
    return np.diff(so_far) / np.diff(edges)
