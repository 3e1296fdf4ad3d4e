"""The stock kube-scheduler's own preemption beside gangsat's, on the same cluster and pods.

Low-priority jobs of 1 to 16 pods fill every GPU. Gangs of high priority then ask for a quarter of
the cluster, and a last one for more than is left. No job works unless all its pods run.
"""

import random
import time
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from extender.objects.kind import Json
from extender.objects.names import GROUP_LABEL
from extender.sandbox.builders import gang, namespace
from extender.sandbox.client import SyncClient
from extender.sandbox.components import KubeScheduler
from extender.sandbox.plane import ControlPlane
from loadtest import objects
from loadtest.service import placing
from loadtest.service.rows import Row, WrongResult
from loadtest.service.servers import Gangsat

_GPUS = 8
_QUIET, _LONGEST = 5.0, 120.0  # seconds without a change that end a run; its limit
_SIDES = {"stock": None, "pods": [], "work": ["--victim-cost", "work"]}


class Job(NamedTuple):
    name: str
    size: int
    gpus: int  # of each pod
    nodes: tuple[int, ...] = ()  # where its pods run, if they do
    hours: float = 0.0  # since it started


def compare(plane: ControlPlane, nodes: int, seeds: int) -> list[Row]:
    """Sums over so many seeds."""
    sums = {side: Counter[str]() for side in _SIDES}
    for seed in range(seeds):
        for side, flags in _SIDES.items():
            sums[side].update(_run(plane, nodes, seed, flags))
    ours, stock, against = sums["pods"], sums["stock"], "the stock scheduler"
    rows = [Row(name, against, "", ours[name], stock[name]) for name in stock]
    lost = "GPU-hours lost for gangs that fit"
    return [*rows, Row(f"{lost}, by work", against, "", sums["work"][lost], stock[lost])]


def _running(nodes: int, seed: int) -> list[Job]:
    """Each pod takes the first node with room, in an order that a long churn would leave."""
    dice, free, jobs = random.Random(seed), [_GPUS] * nodes, list[Job]()
    while any(free):
        size, gpus = dice.choice([(1, 1), (1, 1), (1, 2), (1, 4), (2, 8), (4, 2), (4, 8), (16, 1)])
        left, places = free.copy(), []
        for _ in range(size):
            if fitting := [node for node, room in enumerate(left) if room >= gpus]:
                places.append(dice.choice(fitting[:3]))
                left[places[-1]] -= gpus
        if len(places) == size:
            free = left
            jobs.append(Job(f"low-{len(jobs)}", size, gpus, tuple(places), dice.uniform(0.1, 24)))
    return jobs


def _run(plane: ControlPlane, nodes: int, seed: int, flags: list[str] | None) -> dict[str, float]:
    api, running = plane.api.within(plane.unique("run")), _running(nodes, seed)
    api.create(namespace(api.namespace))
    fitting = [Job(f"high-{n}", 2, _GPUS) for n in range(nodes // 8)]
    large = Job("large", nodes, _GPUS)
    for job in running:
        _submit(api, job, "low")
    with ExitStack() as stack:
        url = None if flags is None else stack.enter_context(Gangsat(plane, flags)).url
        stack.enter_context(KubeScheduler(plane, url, settings=placing.UNTHROTTLED))
        for job in fitting:
            _submit(api, job, "high")
        first = _at_rest(api, fitting)
        _submit(api, large, "high")
        second = _at_rest(api, fitting)
    placing.clear(plane, api, [], api.items("Pod"))
    api.delete("PodGroup")

    def evicted(bound: Counter[str]) -> int:
        return sum(job.size - bound[job.name] for job in running)

    hit = [job for job in running if first[job.name] < job.size]
    return {
        "Pods evicted for gangs that fit": evicted(first),
        "Pods of the jobs that this stops": sum(job.size for job in hit),
        "GPU-hours lost for gangs that fit": sum(job.size * job.gpus * job.hours for job in hit),
        "GPUs kept by what is left of those jobs": sum(first[job.name] * job.gpus for job in hit),
        "Pods evicted for a gang that cannot fit": evicted(second) - evicted(first),
        "GPUs idle under a part of that gang": second[large.name] * large.gpus,
    }


def _submit(api: SyncClient, job: Job, priority: str) -> None:
    """The stock scheduler does not read the group. With no grace period, no kubelet is needed."""
    options: Json = {"priority": priority, "terminationGracePeriodSeconds": 0}
    group, *pods = gang(job.name, job.size, job.gpus, disrupt_all=True, **options)
    api.create(group)
    for pod, node in zip(pods, job.nodes, strict=False):
        pod["spec"]["nodeName"] = objects.node_name(node)
        since = datetime.now(UTC) - timedelta(hours=job.hours)
        pod["status"] = {"phase": "Running", "startTime": f"{since:%Y-%m-%dT%H:%M:%SZ}"}
    api.create_all(pods)


def _at_rest(api: SyncClient, wanted: list[Job]) -> Counter[str]:
    """The bound pods of each job, once the wanted ones run and nothing has changed for a while."""
    began = changed = time.monotonic()
    last = Counter[str]()
    while time.monotonic() < began + _LONGEST:
        pods = (pod for pod in api.items("Pod") if pod["spec"].get("nodeName"))
        if (bound := Counter(pod["metadata"]["labels"][GROUP_LABEL] for pod in pods)) != last:
            last, changed = bound, time.monotonic()
        if time.monotonic() > changed + _QUIET and all(bound[j.name] == j.size for j in wanted):
            return bound
        time.sleep(0.5)
    raise WrongResult("gangs that fit have not started")
