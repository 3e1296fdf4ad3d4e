"""The same pods through the stock scheduler alone and through the scheduler with gangsat."""

import re
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from urllib3.exceptions import ReadTimeoutError

from extender.objects.kind import Json
from extender.objects.names import GROUP_LABEL
from extender.sandbox.builders import namespace, pod_group
from extender.sandbox.client import SyncClient, kind_of
from extender.sandbox.components import KubeScheduler
from extender.sandbox.plane import ControlPlane
from extender.sandbox.process import Process
from loadtest import objects
from loadtest.service import usage
from loadtest.service.rows import Row, WrongResult
from loadtest.service.servers import Echo, Gangsat, Mock
from loadtest.service.store import Store

# gangsat has no rate limit of its own, and does the binding. Any limit that the scheduler reached
# would therefore slow the stock run alone.
UNTHROTTLED: Json = {"clientConnection": {"qps": 10_000, "burst": 10_000}}
_CREATORS = 8
_ATTEMPTS = "scheduler_schedule_attempts_total"
_SILENCE = 120.0  # without a bind, before a run counts as stuck
_GPUS = 8
# In an ObjectMeta: field 5, the UID; then the tag and length of field 6, the resource version.
_VERSION = re.compile(rb"\x2a\x24[0-9a-f-]{36}\x32(.)", re.DOTALL)


@dataclass(frozen=True)
class Workload:
    title: str
    pods: int
    gang: int  # pods in each; 0 for ungrouped pods
    controls: tuple[str, ...] = ()  # "echo", "mock", or "unsampled": gangsat, offered every node
    full: int = 0  # nodes whose GPUs are all taken beforehand

    def objects(self, grouped: bool, prefix: str = "job") -> tuple[list[Json], list[Json]]:
        """Groups and pods. The stock scheduler gets the same pods, labels too, and no groups."""
        names = [f"{prefix}-{i // self.gang}" if self.gang else "" for i in range(self.pods)]
        pods = [objects.pod(f"{prefix}-pod-{i}", group=name) for i, name in enumerate(names)]
        groups = [pod_group(name, self.gang) for name in dict.fromkeys(names) if name and grouped]
        return groups, pods


def compare(plane: ControlPlane, work: Workload, repeats: int) -> list[Row]:
    """The medians of runs that take turns. The nodes exist already."""
    sides = ("stock", "gangsat", *work.controls)
    runs: dict[str, list[Json]] = {side: [] for side in sides}
    others = plane.api.within(plane.unique("others"))
    # Spread over the cluster, so that every sample of the nodes meets them alike.
    numbers = (i + i // 4 for i in range(work.full))
    taken = [objects.pod(f"on-{i}", _GPUS, node=objects.node_name(i)) for i in numbers]
    others.create(namespace(others.namespace))
    others.create_all(taken)
    for _ in range(repeats):
        for side in sides:
            runs[side].append(_run(plane, work, side))
    clear(plane, others, [], taken)
    base, against = ("stock", "the stock scheduler") if work.gang else ("echo", "an echo extender")
    cpu = {side: statistics.median(sum(r["cpu"].values()) for r in runs[side]) for side in sides}
    seconds = {side: statistics.median(run["seconds"] for run in runs[side]) for side in sides}
    rows = [
        Row(f"{work.title}, CPU", against, "s", cpu["gangsat"], cpu[base], runs),
        Row("The same, wall time", against, "s", seconds["gangsat"], seconds[base]),
    ]
    if "echo" in sides:
        title = "Control: the echo extender, CPU"
        rows.append(Row(title, "the stock scheduler", "s", cpu["echo"], cpu["stock"]))
    if "unsampled" in sides:
        title = "The same with `percentageOfNodesToScore: 100`, CPU"
        rows.append(Row(title, against, "s", cpu["unsampled"], cpu["stock"]))
    if "mock" in sides:
        rows.append(Row("Control: the bare mock, CPU", against, "s", cpu["mock"], cpu["stock"]))
        own = (
            statistics.median(r["cpu"][side] for r in runs[side]) for side in ("gangsat", "mock")
        )
        rows.append(Row("gangsat's own CPU", "the bare mock's", "s", *own))
    return rows


def _run(plane: ControlPlane, work: Workload, side: str) -> Json:
    api = plane.api.within(plane.unique("run"))
    api.create(namespace(api.namespace))
    groups, pods = work.objects(side not in ("stock", "echo"))
    processes: dict[str, Process] = {"etcd": plane.etcd, "kube-apiserver": plane.server}
    with ExitStack() as stack:
        url, verbs = None, {"bindVerb": ""} if side == "echo" else {}
        if side != "stock":
            others = {"echo": partial(Echo, plane.folder), "mock": partial(Mock, plane, work.gang)}
            extender = others.get(side, partial(Gangsat, plane))()
            processes[side], url = stack.enter_context(extender), extender.url
        every_node = {"percentageOfNodesToScore": 100} if side in ("unsampled", "mock") else {}
        settings = UNTHROTTLED | every_node
        scheduler = KubeScheduler(plane, url, settings=settings, extender_settings=verbs)
        stack.enter_context(scheduler)
        processes["kube-scheduler"] = scheduler
        usage.settle(processes.values())
        meter = usage.Meter(processes)
        seconds = place(api, groups, pods)
        cpu = meter.read()
        samples = scheduler.get("/metrics")[1].splitlines()
        attempts = sum(float(each.split()[-1]) for each in samples if each.startswith(_ATTEMPTS))
    packing = _check(api, len(pods))
    clear(plane, api, groups, pods)
    return {"seconds": round(seconds, 3), "cpu": cpu, "attempts": attempts} | packing


def place(api: SyncClient, groups: list[Json], pods: list[Json]) -> float:
    """Create the groups and then the pods, in order. Seconds from the first to the last bind."""
    version = api.request("GET", api.path("Pod", limit="1"))["metadata"]["resourceVersion"]
    with ThreadPoolExecutor(_CREATORS + 1) as pool:
        began = time.perf_counter()
        bound = pool.submit(_wait_bound, api, version, len(pods))
        list(pool.map(partial(_create, api), [*groups, *pods]))
        try:
            bound.result()
        except ReadTimeoutError:
            raise WrongResult(f"no more pods were bound for {_SILENCE:g} s") from None
        return time.perf_counter() - began


def clear(plane: ControlPlane, api: SyncClient, groups: list[Json], pods: list[Json]) -> None:
    folder = f"/registry/pods/{api.namespace}"
    Store(plane).delete(f"{folder}/{pod['metadata']['name']}" for pod in pods)
    if groups:
        api.delete("PodGroup")


def _create(api: SyncClient, item: Json) -> None:
    api.request("POST", api.path(kind_of(item)), item)


def _wait_bound(api: SyncClient, version: str, count: int) -> None:
    """Until `count` pods have got a node since that resource version.

    The watch is in protobuf, like the scheduler's. In JSON it would share the cost of encoding
    with gangsat's watch, and so add to the stock run alone.
    """
    headers = {"Accept": "application/vnd.kubernetes.protobuf"}
    while count:  # a busy server hangs up on a watch that lags
        query = {"watch": "true", "fieldSelector": "spec.nodeName!=", "resourceVersion": version}
        path = api.path("Pod", **query)
        with api.open("GET", path, headers, preload_content=False, timeout=_SILENCE) as stream:
            while count and (length := int.from_bytes(stream.read(4))):
                event = stream.read(length)
                if not (found := _VERSION.search(event)):
                    raise WrongResult(f"the watch failed: {event[:300]!r}")
                version = event[found.end() :][: ord(found[1])].decode()
                count -= event.startswith(b"\n\x05ADDED")


def _check(api: SyncClient, count: int) -> Json:
    """Returns how many nodes are in use, and how many a gang is on."""
    pods = api.items("Pod")
    found = [(p["metadata"]["labels"].get(GROUP_LABEL), p["spec"].get("nodeName")) for p in pods]
    nodes = Counter(node for _, node in found)
    if nodes.total() != count or None in nodes or max(nodes.values()) > _GPUS:
        raise WrongResult(f"pods are missing, unbound or on a full node: {nodes.most_common(3)}")
    return {"nodes": len(nodes), "nodes a gang": len(set(found)) / len(dict(found))}
