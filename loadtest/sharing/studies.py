"""The replays, and the ratios between them. `docs/performance.md` gives the assumptions."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

from extender.cluster.intake import cluster_of
from extender.cluster.state import Cluster
from extender.files.histories import read_history
from extender.objects.kind import Json
from extender.objects.policy import Policy, VictimCost
from extender.objects.submission import Submission
from extender.sandbox.builders import team
from extender.simulation.accounts import Totals, by_team, span_of, totals_of
from extender.simulation.hardware import add_nodes, split
from extender.simulation.replay import GPU, Fate, Simulator
from loadtest.sharing.newest import newest_first
from loadtest.sharing.scattering import Scattering
from loadtest.solver.replay import CHECKPOINT, NODE_GPUS, Compared

TEAMS = ("cluster02", "cluster03", "cluster05", "cluster06")
BACKFILLED = "cluster04"
_TEAM_LOAD, _BACKFILL_LOAD, _BACKFILL_JOBS = 0.8, 0.9, 6000
_TYPES, _TYPED_JOBS = {"h100": 3, "a100": 2, "l4": 1}, 3000  # with their shares of the jobs
_TIMED_JOBS = 15_000
_UNRESERVED = Policy(reserve_after=math.inf, victim_cost=VictimCost.WORK)

Show = Callable[[str, dict[str, Totals]], None]


class Ratio(NamedTuple):
    measure: str
    value: float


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
        yield Ratio(f"Mean wait of {name}, shared over alone", ratio)
    ratio = _over(shared["all"].mean_wait_minutes, waited)
    yield Ratio("Mean wait of all jobs, shared over alone", ratio)

    newest = _run(Compared(_shared(nodes), _UNRESERVED, newest_first), everyone)
    show("Shared; reclaim the newest borrowers", newest)
    ratio = _over(shared["all"].lost_gpu_hours, newest["all"].lost_gpu_hours)
    yield Ratio("GPU-hours lost, over reclaiming the newest borrowers", ratio)


def speed(folder: Path, limit: int | None, show: Show) -> Iterator[Ratio]:
    """The first jobs of one trace, and ten times as many, at the same load."""
    seconds, most = [], limit or _TIMED_JOBS
    for jobs in (_trace(folder, BACKFILLED, count) for count in (-(-most // 10), most)):
        nodes, began = _nodes(jobs, _TEAM_LOAD), time.process_time()
        totals = _run(Simulator(_cluster(nodes), Policy()), jobs)
        seconds.append(time.process_time() - began)
        show(f"On {nodes} nodes", {BACKFILLED: totals["all"]})
    yield Ratio("CPU time for ten times the jobs", _over(seconds[1], seconds[0]))


def backfill(folder: Path, limit: int | None, show: Show) -> Iterator[Ratio]:
    jobs, random = _trace(folder, BACKFILLED, limit or _BACKFILL_JOBS), Random(0)
    timed = [replace(job, estimate=max(1, job.duration) * random.uniform(1, 3)) for job in jobs]
    nodes, found = _nodes(jobs, _BACKFILL_LOAD), []
    for label, each in (("Reservations without run times", jobs), ("Backfill", timed)):
        found.append(_run(Simulator(_cluster(nodes), Policy()), each)["all"])
        show(f"{label}, on {nodes} nodes", {BACKFILLED: found[-1]})
    without, lending = found
    ratio = _over(lending.mean_wait_minutes, without.mean_wait_minutes)
    yield Ratio("Mean wait with backfill, over without", ratio)
    ratio = _over(lending.gang_wait_minutes or 0, without.gang_wait_minutes or 0)
    yield Ratio("Mean wait of gangs with backfill, over without", ratio)


def types(folder: Path, limit: int | None, show: Show) -> Iterator[Ratio]:
    """Each job asks for one type, drawn by lot. A team is guaranteed what it has alone of each."""
    random, limit = Random(0), limit or _TYPED_JOBS
    parts: dict[tuple[str, str], list[Submission]] = {}
    for name in TEAMS:
        for job in _trace(folder, name, limit):
            [kind] = random.choices(list(_TYPES), list(_TYPES.values()))
            parts.setdefault((name, kind), []).append(replace(job, node_types=(kind,)))
    nodes = {key: _nodes(jobs, _TEAM_LOAD) for key, jobs in parts.items()}
    terms: dict[str, Json] = {name: {} for name in TEAMS}
    for (name, kind), count in nodes.items():
        terms[name][kind] = {"guaranteed": {GPU: count * NODE_GPUS}}
    cluster = cluster_of(_team(name, nodeTypes=terms[name]) for name in TEAMS)
    for (_, kind), count in nodes.items():
        add_nodes(cluster, count, NODE_GPUS, GPU, kind)
    fates = Simulator(cluster, _UNRESERVED).run([job for each in parts.values() for job in each])
    for (name, kind), jobs in sorted(parts.items()):
        add_nodes(own := Cluster(), nodes[name, kind], NODE_GPUS, GPU, kind)
        alone = _run(Simulator(own, _UNRESERVED), jobs)["all"]
        ours = [f for f in fates if (f.job.namespace, f.job.node_types) == (name, (kind,))]
        shared = _totals(ours, cluster)["all"]
        show(f"{name} on {nodes[name, kind]} nodes of {kind}", {"alone": alone, "shared": shared})
        ratio = _over(shared.mean_wait_minutes, alone.mean_wait_minutes)
        yield Ratio(f"Mean wait of {name} on {kind}, shared over alone", ratio)


def moves(folder: Path, limit: int | None, show: Show) -> Iterator[Ratio]:
    """One-GPU services take a fifth of the GPUs from the start, and outlast every job."""
    jobs = _trace(folder, BACKFILLED, limit or _TYPED_JOBS)
    jobs = [replace(job, namespace="whole" if job.gpus >= NODE_GPUS else "part") for job in jobs]
    nodes, first = math.ceil(_nodes(jobs, _TEAM_LOAD) * 5 / 4), jobs[0].submitted
    end = jobs[-1].submitted + max(job.duration for job in jobs)
    work = sum(job.gpus * job.duration for job in jobs) / 3600
    # A service has no work to lose, so a move costs it only its restart.
    service = Submission(first, end, 1, 1, 0, "services", checkpoint_interval=1, service=True)
    for start, simulator in (("packed", Simulator), ("scattered", Scattering)):
        found = []
        for label, movable in (("fixed", False), ("movable", True)):
            services = [replace(service, movable=movable)] * (nodes * NODE_GPUS // 5)
            found.append(_run(simulator(_cluster(nodes), Policy()), [*services, *jobs]))
            show(f"Services {start} and {label}, on {nodes} nodes", found[-1])
        fixed, moving = (each["whole"].mean_wait_minutes for each in found)
        yield Ratio(f"Mean wait of whole-node jobs with moves, {start}", _over(moving, fixed))
        lost = 100 * found[1]["all"].lost_gpu_hours / work
        yield Ratio(f"GPU-hours lost, in percent of the jobs', {start}", lost)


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
    manifests = (_team(name, guaranteed={GPU: count * NODE_GPUS}) for name, count in nodes.items())
    return _cluster(sum(nodes.values()), cluster_of(manifests))


def _team(name: str, **spec: Json) -> Json:
    made = team(name, **spec)
    made["metadata"]["uid"] = name
    return made


def _run(simulator: Simulator, jobs: Sequence[Submission]) -> dict[str, Totals]:
    return _totals(simulator.run(jobs), simulator.cluster)


def _totals(fates: list[Fate], cluster: Cluster) -> dict[str, Totals]:
    if not all(fate.finished for fate in fates):
        raise RuntimeError("a job never finished, so its wait is not known")
    gpus, groups = len(cluster.nodes.by_name) * NODE_GPUS, by_team(fates, None)
    return {
        k: totals_of(each, gpus, span_of(fates)) for k, each in (groups | {"all": fates}).items()
    }


def _over(ours: float, theirs: float) -> float:
    return ours / theirs if theirs else math.inf if ours else math.nan
