"""What a replay comes to: waits, use and losses, in all and over time."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from extender.cluster.state import Cluster
from extender.objects.kind import Json
from extender.objects.names import OWN_API
from extender.objects.submission import Submission
from extender.simulation.replay import Fate
from extender.teams.accounts import accounts_of

_HOUR = 3600


@dataclass(frozen=True, slots=True)
class Waits:
    jobs: int
    mean_wait_minutes: float
    median_wait_minutes: float
    p99_wait_minutes: float
    gang_wait_minutes: float | None  # the mean of jobs with several pods, if there are any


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
    moves: int  # of the evictions


def span_of(fates: Sequence[Fate]) -> tuple[float, float]:
    """While jobs arrive, as the cluster only drains after that.

    If most of the work is left by then, as when all come at once, it goes on to the end.
    """
    first, last, end = fates[0].job.submitted, fates[-1].job.submitted, end_of(fates)
    return first, last if 2 * _gpu_seconds(fates, last) > _gpu_seconds(fates, end) else end


def end_of(fates: Sequence[Fate]) -> float:
    ends = (each.ended for fate in fates for each in fate.stretches)
    return max(fates[0].job.submitted + 1, fates[-1].job.submitted, *ends)


def teams_of(cluster: Cluster, namespaces: Iterable[str]) -> dict[str, str] | None:
    """The team of each namespace. None with no Team."""
    if (accounts := accounts_of(cluster)) is None:
        return None
    return {name: accounts.teams.of(name).name or "(none)" for name in namespaces}


def by_team(fates: Sequence[Fate], teams: Mapping[str, str] | None) -> dict[str, list[Fate]]:
    """With no teams, each namespace stands for one."""
    found: dict[str, list[Fate]] = {}
    for fate in fates:
        namespace = fate.job.namespace
        found.setdefault(teams[namespace] if teams else namespace, []).append(fate)
    return dict(sorted(found.items()))


def real_waits(fates: Sequence[Fate]) -> Waits | None:
    """Those that the history records, if it does."""
    known = [(fate.job, fate.job.waited) for fate in fates if fate.job.waited is not None]
    return _waits(known) if known else None


def peak_gpus(jobs: Sequence[Submission]) -> int:
    """The most that were in use at once; where no start is known, if no job had waited."""
    starts = [(job.submitted + (job.waited or 0), job) for job in jobs]
    steps = [(at, job.gpus) for at, job in starts]
    steps += [(at + job.duration, -job.gpus) for at, job in starts]
    return max(accumulate(change for _, change in sorted(steps)))


def proposed_teams(jobs: Sequence[Submission], gpus: int, resource: str) -> list[Json]:
    """A Team for each namespace. Together they are guaranteed `gpus`, each by its use."""
    used: dict[str, float] = defaultdict(float)
    for job in jobs:
        used[job.namespace] += job.gpus * max(1, job.duration)
    total = sum(used.values())
    exact = {name: gpus * use / total for name, use in sorted(used.items())}
    shares = {name: int(share) for name, share in exact.items()}
    for name in sorted(exact, key=lambda name: -(exact[name] % 1))[: gpus - sum(shares.values())]:
        shares[name] += 1
    return [
        {
            "apiVersion": f"{OWN_API}/v1alpha1",
            "kind": "Team",
            "metadata": {"name": name},
            "spec": {"namespaces": [name], "guaranteed": {resource: share}},
        }
        for name, share in shares.items()
    ]


def totals_of(fates: Sequence[Fate], gpus: int, span: tuple[float, float]) -> Totals:
    waits = _waits([(fate.job, fate.waited) for fate in fates if fate.finished])
    runs = [(fate.job, each) for fate in fates for each in fate.stretches]
    losses = [(job, each.lost) for job, each in runs if each.lost is not None]
    first, last = span
    return Totals(
        len(fates),
        len(fates) - waits.jobs,
        waits.mean_wait_minutes,
        waits.median_wait_minutes,
        waits.p99_wait_minutes,
        waits.gang_wait_minutes,
        _gpu_seconds(fates, math.inf) / _HOUR,
        _gpu_seconds(fates, last) / gpus / (last - first),
        len(losses),
        sum(job.pods for job, _ in losses),
        sum(job.gpus * lost for job, lost in losses) / _HOUR,
        sum(fate.moves for fate in fates),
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


def _waits(waited: Sequence[tuple[Submission, float]]) -> Waits:
    minutes = [seconds / 60 for _, seconds in waited] or [0.0]
    gangs = [seconds / 60 for job, seconds in waited if job.pods > 1]
    return Waits(
        len(waited),
        float(np.mean(minutes)),
        float(np.median(minutes)),
        float(np.percentile(minutes, 99)),
        float(np.mean(gangs)) if gangs else None,
    )


def _gpu_seconds(fates: Sequence[Fate], until: float) -> float:
    return sum(
        fate.job.gpus * (min(each.ended, until) - min(each.started, until))
        for fate in fates
        for each in fate.stretches
    )
