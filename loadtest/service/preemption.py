"""The preemption of kube-scheduler and of Kueue beside gangsat's, on the same cluster and pods.

Low-priority jobs of 1 to 16 pods fill every GPU. Gangs of high priority then ask for a quarter of
the cluster, and a last one for more than is left. No job works unless all its pods run.
"""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from extender.objects.kind import Json
from extender.objects.names import GROUP_LABEL
from extender.sandbox.builders import gang, namespace
from extender.sandbox.client import SyncClient
from extender.sandbox.components import KubeScheduler
from extender.sandbox.kubelet import Kubelet
from extender.sandbox.plane import ControlPlane
from loadtest import objects
from loadtest.service import kueue, placing
from loadtest.service.kueue import KueueBuild
from loadtest.service.rows import Row, WrongResult
from loadtest.service.servers import Gangsat

_GPUS = 8
_QUIET, _LONGEST = 5.0, 120.0  # seconds without a change that end a run; its limit
_FLAGS = {"pods": [], "work": ["--victim-cost", "work"]}


class Job(NamedTuple):
    name: str
    size: int
    gpus: int  # of each pod
    nodes: tuple[int, ...] = ()  # where its pods run, if they do
    hours: float = 0.0  # since it started

    @property
    def since(self) -> datetime:
        return datetime.now(UTC) - timedelta(hours=self.hours)


def compare(plane: ControlPlane, nodes: int, seeds: int, build: KueueBuild | None) -> list[Row]:
    """Sums over so many seeds."""
    sums = defaultdict[str, Counter[str]](Counter)
    for seed in range(seeds):
        for side, flags in _FLAGS.items():
            sums[side].update(_run(plane, nodes, seed, flags))
        sums["the stock scheduler"].update(_run(plane, nodes, seed, None))
        if build:
            sums["Kueue"].update(_run_with_kueue(plane, nodes, seed, build))
    ours, by_work, lost = sums.pop("pods"), sums.pop("work"), "GPU-hours lost for gangs that fit"
    rows = []
    for peer, theirs in sums.items():
        rows += [Row(name, peer, "", ours[name], theirs[name]) for name in theirs]
        rows.append(Row(f"{lost}, by work", peer, "", by_work[lost], theirs[lost]))
    return rows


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
    """With no flags at all, there is no gangsat."""
    api, running = plane.api.within(plane.unique("run")), _running(nodes, seed)
    api.create(namespace(api.namespace))
    for job in running:
        _submit(api, job, "low")
    with ExitStack() as stack:
        url = None if flags is None else stack.enter_context(Gangsat(plane, flags)).url
        stack.enter_context(KubeScheduler(plane, url, settings=placing.UNTHROTTLED))
        found = _preempt(api, nodes, running, partial(_submit, api))
    placing.clear(plane, api, [], api.items("Pod"))
    api.delete("PodGroup")
    return found


def _run_with_kueue(
    plane: ControlPlane, nodes: int, seed: int, build: KueueBuild
) -> dict[str, float]:
    """On a control plane of its own, as gangsat would take Kueue's objects into account."""
    with ControlPlane(plane.binaries) as own:
        api, running = own.api, _running(nodes, seed)
        api.create_all(map(objects.node, range(nodes)))
        scheduler = KubeScheduler(own, None, settings=placing.UNTHROTTLED)
        with kueue.Kueue(own, build), scheduler, Kubelet(api):
            kueue.add_queue(api, nodes * _GPUS)

            def submit(job: Job, priority: str) -> None:
                pods = _objects(job, priority)[1:]
                api.create_all(kueue.queued(pod, api.namespace, job.size) for pod in pods)

            for job in running:
                submit(job, "low")
            _at_rest(api, running)
            for job in running:
                kueue.backdate(api, job.name, job.since)
            return _preempt(api, nodes, running, submit)


def _preempt(
    api: SyncClient, nodes: int, running: list[Job], submit: Callable[[Job, str], None]
) -> dict[str, float]:
    fitting = [Job(f"high-{n}", 2, _GPUS) for n in range(nodes // 8)]
    for job in fitting:
        submit(job, "high")
    first = _at_rest(api, fitting)
    submit(large := Job("large", nodes, _GPUS), "high")
    second = _at_rest(api, fitting)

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
    """The stock scheduler does not read the group."""
    group, *pods = _objects(job, priority)
    api.create(group)
    api.create_all(pods)


def _objects(job: Job, priority: str) -> list[Json]:
    """Its group and its pods. With no grace period, no kubelet is needed."""
    options: Json = {"priority": priority, "terminationGracePeriodSeconds": 0}
    group, *pods = gang(job.name, job.size, job.gpus, disrupt_all=True, **options)
    for pod, node in zip(pods, job.nodes, strict=False):
        pod["spec"]["nodeName"] = objects.node_name(node)
        pod["status"] = {"phase": "Running", "startTime": f"{job.since:%Y-%m-%dT%H:%M:%SZ}"}
    return [group, *pods]


def _at_rest(api: SyncClient, wanted: list[Job]) -> Counter[str]:
    """The bound pods of each job, once the wanted ones run and nothing has changed for a while."""
    began = changed = time.monotonic()
    last = Counter[str]()
    while time.monotonic() < began + _LONGEST:
        pods = (pod for pod in api.items("Pod") if _runs(pod))
        if (bound := Counter(pod["metadata"]["labels"][GROUP_LABEL] for pod in pods)) != last:
            last, changed = bound, time.monotonic()
        if time.monotonic() > changed + _QUIET and all(bound[j.name] == j.size for j in wanted):
            return bound
        time.sleep(0.5)
    raise WrongResult("gangs that fit have not started")


def _runs(pod: Json) -> bool:
    return "nodeName" in pod["spec"] and "deletionTimestamp" not in pod["metadata"]
