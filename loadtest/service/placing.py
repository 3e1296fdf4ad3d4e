"""The same pods through the stock scheduler alone and through the scheduler with gangsat."""

import socket
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice

from extender.sandbox.builders import namespace, pod_group
from extender.sandbox.client import Client, kind_of
from extender.sandbox.components import Extender, Scheduler
from extender.sandbox.plane import ControlPlane
from extender.sandbox.process import Process, connect
from extender.sandbox.shipped import Json
from loadtest import objects
from loadtest.service import usage
from loadtest.service.rows import Row, WrongResult
from loadtest.service.store import Store

# gangsat has no rate limit of its own, and does the binding. Any limit that the scheduler reached
# would therefore slow the stock run alone.
UNTHROTTLED = {"clientConnection": {"qps": 10_000, "burst": 10_000}}
_CREATORS = 8
_SILENCE = 120.0  # without a bind, before a run counts as stuck
_GPUS = 8


@dataclass(frozen=True)
class Workload:
    title: str
    pods: int
    gang: int  # pods in each; 0 for ungrouped pods
    target: float | None = 1.5

    def objects(self, grouped: bool, prefix: str = "job") -> tuple[list[Json], list[Json]]:
        """Groups and pods. The stock scheduler gets the same pods, labels too, and no groups."""
        names = [f"{prefix}-{i // self.gang}" if self.gang else "" for i in range(self.pods)]
        pods = [objects.pod(f"{prefix}-pod-{i}", group=name) for i, name in enumerate(names)]
        groups = [pod_group(name, self.gang) for name in dict.fromkeys(names) if name and grouped]
        return groups, pods


def compare(plane: ControlPlane, work: Workload, repeats: int) -> Row:
    """The medians of runs that take turns. The nodes exist already."""
    runs: dict[bool, list[Json]] = {False: [], True: []}
    for _ in range(repeats):
        for extended in runs:
            runs[extended].append(_run(plane, work, extended))
    stock, ours = (statistics.median(run["seconds"] for run in runs[each]) for each in runs)
    details = {"stock": runs[False], "gangsat": runs[True]}
    return Row(work.title, "the stock scheduler", "s", ours, stock, work.target, details)


def _run(plane: ControlPlane, work: Workload, extended: bool) -> Json:
    api = plane.api.within(plane.unique("run"))
    api.create(namespace(api.namespace))
    groups, pods = work.objects(extended)
    processes: dict[str, Process] = {"etcd": plane.etcd, "kube-apiserver": plane.server}
    with ExitStack() as stack:
        url = None
        if extended:
            processes["gangsat"] = extender = stack.enter_context(Extender(plane))
            url = extender.url
        scheduler = stack.enter_context(Scheduler(plane, url, settings=UNTHROTTLED))
        processes["kube-scheduler"] = scheduler
        usage.settle(processes.values())
        meter = usage.Meter(processes)
        seconds = place(api, groups, pods)
        cpu = meter.read()
        attempts = scheduler.metric("scheduler_schedule_attempts_total")
    _check(api, len(pods))
    clear(plane, api, groups, pods)
    return {"seconds": round(seconds, 3), "cpu": cpu, "attempts": attempts}


def place(api: Client, groups: list[Json], pods: list[Json]) -> float:
    """Create the groups and then the pods, in order. Seconds from the first to the last bind."""
    with ThreadPoolExecutor(_CREATORS + 1) as pool, _binds(api) as binds:
        began = time.perf_counter()
        bound = pool.submit(lambda: len(list(islice(binds, len(pods)))))
        list(pool.map(partial(_create, api), [*groups, *pods]))
        if bound.exception() or bound.result() < len(pods):
            raise WrongResult(f"not all of {len(pods)} pods were bound")
        return time.perf_counter() - began


def clear(plane: ControlPlane, api: Client, groups: list[Json], pods: list[Json]) -> None:
    folder = f"/registry/pods/{api.namespace}"
    Store(plane).delete(f"{folder}/{pod['metadata']['name']}" for pod in pods)
    if groups:
        api.delete("PodGroup")


def _create(api: Client, item: Json) -> None:
    api.request("POST", api.path(kind_of(item)), item)


@contextmanager
def _binds(api: Client) -> Iterator[Iterator[None]]:
    """Yields once for each pod that gets a node.

    The watch is in protobuf, like the scheduler's. In JSON it would share the cost of encoding
    with gangsat's watch, and so add to the stock run alone.
    """
    version = api.request("GET", api.path("Pod", limit="1"))["metadata"]["resourceVersion"]
    path = api.path("Pod", watch="true", fieldSelector="spec.nodeName!=", resourceVersion=version)
    with closing(connect(api.url, api.tls, _SILENCE)) as connection:
        accept = {"Accept": "application/vnd.kubernetes.protobuf"}
        connection.request("GET", path, headers=api.headers | accept)
        stream = connection.getresponse()

        def added() -> Iterator[None]:
            while length := int.from_bytes(stream.read(4)):
                if stream.read(length).startswith(b"\n\x05ADDED"):
                    yield

        try:
            yield added()
        finally:
            socket.socket.shutdown(connection.sock, socket.SHUT_RDWR)  # below TLS: ends the read


def _check(api: Client, count: int) -> None:
    nodes = Counter(pod["spec"].get("nodeName") for pod in api.items("Pod"))
    if nodes.total() != count or None in nodes or max(nodes.values()) > _GPUS:
        raise WrongResult(f"pods are missing, unbound or on a full node: {nodes.most_common(3)}")
