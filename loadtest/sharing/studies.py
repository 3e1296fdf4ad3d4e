"""The replays, and the ratios that have a target. `docs/simulate.md` gives the assumptions."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

from extender.cluster.intake import cluster_of
from extender.cluster.state import Cluster
from extender.files.histories import read_history
from extender.objects.policy import Policy, VictimCost
from extender.objects.submission import Submission
from extender.simulation.accounts import Totals, by_team, span_of, totals_of
from extender.simulation.hardware import add_nodes, split
from extender.simulation.replay import GPU, Simulator
from loadtest.sharing.newest import newest_first
from loadtest.solver.replay import CHECKPOINT, NODE_GPUS, Compared

TEAMS = ("cluster02", "cluster03", "cluster05", "cluster06")
BACKFILLED = "cluster04"
_TEAM_LOAD, _BACKFILL_LOAD, _BACKFILL_JOBS = 0.8, 0.9, 6000
_UNRESERVED = Policy(reserve_after=math.inf, victim_cost=VictimCost.WORK)

Show = Callable[[str, dict[str, Totals]], None]


class Ratio(NamedTuple):
    measure: str
    value: float
    at_most: float


def teams(folder: Path, limit: int | None, show: Show) -> Iterator[Ratio]:
    traces = {name: _trace(folder, name, limit) for name in TEAMS}
    nodes = {name: _nodes(jobs, _TEAM_LOAD) for name, jobs in traces.items()}
    everyone = [job for jobs in traces.values() for job in jobs]
    alone = {}
    for name, jobs in traces.items():
        alone[name] = _run(Simulator(_cluster(nodes[name]), _UNRESERVED), jobs)["all"]
        show(f"Alone on {nodes[name]} nodes", {name: alone[name]})
    waited = sum(each.jobs * each.mean_wait_minutes for each in alone.values()) / len(everyone)

    shared = _run(Simulator(_shared(nodes), _UNRESERVED), everyone)
    show("Shared; reclaim the least lost work", shared)
    for name in TEAMS:
        ratio = _over(shared[name].mean_wait_minutes, alone[name].mean_wait_minutes)
        yield Ratio(f"Mean wait of {name}, shared over alone", ratio, 1)
    ratio = _over(shared["all"].mean_wait_minutes, waited)
    yield Ratio("Mean wait of all jobs, shared over alone", ratio, 0.25)

    newest = _run(Compared(_shared(nodes), _UNRESERVED, newest_first), everyone)
    show("Shared; reclaim the newest borrowers", newest)
    ratio = _over(shared["all"].lost_gpu_hours, newest["all"].lost_gpu_hours)
    yield Ratio("GPU-hours lost, over reclaiming the newest borrowers", ratio, 0.45)


def backfill(folder: Path, limit: int | None, show: Show) -> Iterator[Ratio]:
    jobs, random = _trace(folder, BACKFILLED, limit or _BACKFILL_JOBS), Random(0)
    timed = [replace(job, estimate=max(1, job.duration) * random.uniform(1, 3)) for job in jobs]
    nodes, found = _nodes(jobs, _BACKFILL_LOAD), []
    for label, each in (("Reservations without run times", jobs), ("Backfill", timed)):
        found.append(_run(Simulator(_cluster(nodes), Policy()), each)["all"])
        show(f"{label}, on {nodes} nodes", {BACKFILLED: found[-1]})
    without, lending = found
    ratio = _over(lending.mean_wait_minutes, without.mean_wait_minutes)
    yield Ratio("Mean wait with backfill, over without", ratio, 0.75)
    ratio = _over(lending.gang_wait_minutes or 0, without.gang_wait_minutes or 0)
    yield Ratio("Mean wait of gangs with backfill, over without", ratio, 1)


def _trace(folder: Path, name: str, limit: int | None) -> list[Submission]:
    """On the traces' common clock."""
    jobs = [split(job, NODE_GPUS) for job in read_history(str(folder / f"{name}.csv")).jobs]
    jobs.sort(key=lambda job: job.submitted)
    return [replace(job, namespace=name, checkpoint_interval=CHECKPOINT) for job in jobs[:limit]]


def _nodes(jobs: Sequence[Submission], load: float) -> int:
    """The fewest on which all the work is this share of the GPU time until the last arrival."""
    work = sum(job.gpus * job.duration for job in jobs)
    nodes = math.ceil(work / max(1, jobs[-1].submitted) / load / NODE_GPUS)
    return max(nodes, *(job.pods for job in jobs))


def _cluster(nodes: int, cluster: Cluster | None = None) -> Cluster:
    add_nodes(cluster := cluster or Cluster(), nodes, NODE_GPUS, GPU)
    return cluster


def _shared(nodes: dict[str, int]) -> Cluster:
    """Each team is guaranteed the nodes that it had alone."""
    manifests = (
        {
            "apiVersion": "scheduling.gangsat.io/v1alpha1",
            "kind": "Team",
            "metadata": {"name": name, "uid": name},
            "spec": {"namespaces": [name], "guaranteed": {GPU: count * NODE_GPUS}},
        }
        for name, count in nodes.items()
    )
    return _cluster(sum(nodes.values()), cluster_of(manifests))


def _run(simulator: Simulator, jobs: Sequence[Submission]) -> dict[str, Totals]:
    fates, cluster = simulator.run(jobs), simulator.cluster
    if not all(fate.finished for fate in fates):
        raise RuntimeError("a job never finished, so its wait is not known")
    gpus, groups = len(cluster.nodes.by_name) * NODE_GPUS, by_team(fates, None)
    return {
        k: totals_of(each, gpus, span_of(fates)) for k, each in (groups | {"all": fates}).items()
    }


def _over(ours: float, theirs: float) -> float:
    return ours / theirs if theirs else math.inf if ours else math.nan
