"""The longest that the event loop answers nothing while one large tree is planned and bound."""

import asyncio
import gc
import time
from collections.abc import Callable

from extender.cluster.intake import cluster_of, take_in
from extender.objects.kind import Json
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.sandbox import builders
from extender.service.saved import SavedReplica
from extender.translate.kinds import kind_of
from loadtest import objects
from loadtest.service.rows import Row, WrongResult
from solver.causes import Cause

LIMIT = 120.0  # milliseconds
_DRIVER = "gpu.example.com"
_HOSTNAME = "kubernetes.io/hostname"
_PATIENCE = 120.0


def measure(nodes: int, pods: int) -> list[Row]:
    cases: dict[str, Callable[[int, int], tuple[list[Json], list[Json]]]] = {
        f"a tree of {pods:,} pods that preempts on {nodes:,} nodes": _preempting,
        f"a tree of {pods:,} pods, in gangs of 8 that each keep apart": _apart,
        f"a gang that claims some of {8 * nodes:,} devices": _claiming,
    }
    rows = []
    for title, case in cases.items():
        pauses = sorted(asyncio.run(_pauses(*case(nodes, pods))), reverse=True)
        work, details = f"Longest pause of the event loop: {title}", {"longest": pauses[:8]}
        rows.append(Row(work, "the limit", "ms", pauses[0], LIMIT, details))
    return rows


async def _pauses(present: list[Json], tree: list[Json]) -> list[float]:
    """In milliseconds of the loop's own CPU time, which other load does not change."""
    policy = Policy(time_limit=_PATIENCE / 2, evictions_per_minute=10**6)  # for a busy machine
    replica = _Watching(cluster_of(map(_stored, present)), policy)
    present.clear()
    gc.collect()
    gc.freeze()  # as `serve` does once it is in sync
    pauses: list[float] = []

    async def tick() -> None:
        while True:
            began = time.thread_time()
            await asyncio.sleep(0)
            pauses.append(round(1000 * (time.thread_time() - began), 1))
            if pauses[-1] < 1:
                pauses.pop()
                time.sleep(0.001)  # it leaves the core to the solver

    tasks = [asyncio.create_task(replica.run()), asyncio.create_task(tick())]
    try:
        await replica.until(lambda: replica.leader, _PATIENCE)
        await asyncio.sleep(0.1)
        pauses[:] = [0.0]
        for item in map(_stored, tree):
            replica.show(item)
            await asyncio.sleep(0)
        await replica.bind_all()
        await asyncio.sleep(0.5)
    finally:
        for task in tasks:
            task.cancel()
        await replica.close()
        gc.unfreeze()
    return pauses


class _Watching(SavedReplica):
    """Plays the watch, and a kube-scheduler that accepts every planned node."""

    def show(self, item: Json) -> None:
        kind = kind_of(item)
        assert kind is not None
        self._observe(take_in(self.cluster, kind, item))

    async def bind_all(self) -> None:
        assert self.leader is not None
        answers: list[Cause | None] = []
        deadline, count = time.monotonic() + _PATIENCE, len(self.cluster.pending)
        asked: set[str] = set()
        while len(answers) < count:
            if time.monotonic() > deadline:
                raise WrongResult(
                    f"the tree was not bound: {self.leader.scheduler.view().queue[0].report}"
                )
            await asyncio.sleep(0.05)
            for pod, node in self._ready():
                if pod.uid not in asked:
                    asked.add(pod.uid)
                    self.leader.scheduler.verbs.bind(pod, node, answers.append)
                    self.leader.poke()
                    await asyncio.sleep(0)
        if rejection := next(filter(None, answers), None):
            raise WrongResult(f"a member was not bound: {rejection}")

    def _ready(self) -> list[tuple[Pod, str]]:
        return [each for hold in self.cluster.holds if hold.ready for each in hold.pods.values()]


def _stored(item: Json) -> Json:
    if item["kind"] == "Pod":
        return objects.admitted(item)
    item["metadata"]["uid"] = item["metadata"]["name"]
    return item


def _busy(nodes: int, each: int) -> list[Json]:
    running = (
        builders.pod(
            f"low-{i}-{j}", node=objects.node_name(i), priority="low", labels={"job": f"low-{i}"}
        )
        for i in range(nodes)
        for j in range(each)
    )
    return [*map(objects.node, range(nodes)), *running]


def _tree(pods: int, options: Callable[[str], Json]) -> list[Json]:
    names = [f"part-{index}" for index in range(max(1, pods // 8))]
    parts = (
        builders.gang(name, 8, parent="tree", priority="high", **options(name)) for name in names
    )
    return [*(item for part in parts for item in part), builders.composite("tree", len(names))]


def _preempting(nodes: int, pods: int) -> tuple[list[Json], list[Json]]:
    return _busy(nodes, 8), _tree(pods, lambda name: {})


def _apart(nodes: int, pods: int) -> tuple[list[Json], list[Json]]:
    def options(name: str) -> Json:
        term = {"topologyKey": _HOSTNAME, "labelSelector": {"matchLabels": {"job": name}}}
        apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        return {"labels": {"job": name}, "affinity": apart}

    return _busy(nodes, 4), _tree(pods, options)


def _claiming(nodes: int, pods: int) -> tuple[list[Json], list[Json]]:
    def of_devices(kind: str, name: str, spec: Json) -> Json:
        metadata = {"name": name}
        return {
            "apiVersion": "resource.k8s.io/v1",
            "kind": kind,
            "metadata": metadata,
            "spec": spec,
        }

    def selected(expression: str) -> Json:
        return {"selectors": [{"cel": {"expression": expression}}]}

    def slice_of(node: str) -> Json:
        devices = [
            {
                "name": f"gpu-{i}",
                "attributes": {"model": {"string": "big"}, "uuid": {"string": f"{node}-{i}"}},
            }
            for i in range(8)
        ]
        pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": _DRIVER, "nodeName": node, "pool": pool, "devices": devices}
        return of_devices("ResourceSlice", node, spec)

    ask = {"deviceClassName": _DRIVER, "count": 2}
    ask |= selected(f'device.attributes["{_DRIVER}"].model == "big"')
    claim = {"devices": {"requests": [{"name": "gpus", "exactly": ask}]}}
    present = [
        *_busy(nodes, 0),
        *(slice_of(objects.node_name(index)) for index in range(nodes)),
        of_devices("DeviceClass", _DRIVER, selected(f'device.driver == "{_DRIVER}"')),
        of_devices("ResourceClaimTemplate", "gpus", {"spec": claim}),
    ]
    tree = builders.gang(
        "job",
        max(2, pods // 28),
        0,
        resourceClaims=[{"name": "gpus", "resourceClaimTemplateName": "gpus"}],
    )
    for pod in tree[1:]:
        name = pod["metadata"]["name"]
        pod["status"] = {"resourceClaimStatuses": [{"name": "gpus", "resourceClaimName": name}]}
        present.append(of_devices("ResourceClaim", name, claim))
    return present, tree
