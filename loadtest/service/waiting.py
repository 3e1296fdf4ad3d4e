"""What pod exits cost, and how soon a small gang starts, while many gangs wait that do not fit."""

import math
import statistics
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from extender.objects.kind import Json
from extender.sandbox.builders import node, pod_group
from extender.sandbox.components import KubeScheduler
from extender.sandbox.plane import ControlPlane
from extender.sandbox.process import Process
from loadtest import objects
from loadtest.service import usage
from loadtest.service.placing import UNTHROTTLED, place
from loadtest.service.rows import Row, WrongResult
from loadtest.service.servers import Gangsat

_PAUSE = 0.37  # between small gangs, so as not to fall into step with the exits
_WRITTEN = ('resource="pods"', 'resource="podgroups"', 'resource="events"')
_WRITING = ('verb="POST"', 'verb="PATCH"', 'verb="PUT"', 'verb="APPLY"')


def measure(plane: ControlPlane, nodes: int, depth: int, seconds: int) -> list[Row]:
    """With no queue, a tenth of `depth`, and all of it. No two waiting gangs are alike."""
    api = plane.api
    # Each node keeps one pod that never ends, so no exit makes room for a pod of 8 GPUs.
    api.create_all(objects.pod(f"lasting-{i}", node=objects.node_name(i)) for i in range(nodes))
    api.create_all(
        objects.pod(f"brief-{i}", node=objects.node_name(i % nodes)) for i in range(6 * seconds + 1)
    )
    # The small gangs stay, since to delete one would be another exit.
    slots = 2 * 3 * (math.ceil(seconds / _PAUSE) + 10)
    api.create(node("spare", 0, labels={objects.POOL: "spare"}, resources={"pods": str(slots)}))
    with Gangsat(plane) as extender, KubeScheduler(plane, extender.url, settings=UNTHROTTLED) as ks:
        processes: dict[str, Process] = {"etcd": plane.etcd, "kube-apiserver": plane.server}
        run = _Run(plane, extender, processes | {"gangsat": extender, "kube-scheduler": ks})
        cpu, starts = {}, {}
        for count in (0, max(1, depth // 10), depth):
            run.fill(count)
            cpu[count], starts[count] = run.cost_of_exits(seconds), run.small_gangs(seconds)
        solves, writes = run.one_exit(2 * seconds)
    none, tenth, _ = cpu
    behind, with_tenth = f"{depth:,} gangs waiting", f"with {tenth:,} waiting"
    exits = f"{seconds} exits that help nobody, {behind}"
    ours, total = ({n: f(c) for n, c in cpu.items()} for f in (_own, _total))
    took = {count: statistics.mean(times) for count, times in starts.items()}
    one = f"One exit that helps nobody, {behind}"
    small = f"A gang of 2 that fits, {behind}, an exit a second, mean"
    return [
        Row(f"{one}: solves", "the limit", "", solves, 10),
        Row(f"{one}: API writes", "the limit", "", writes, 20),
        Row(f"{exits}, CPU", with_tenth, "s", total[depth], total[tenth], _keyed(cpu)),
        Row("The same, gangsat's CPU alone", with_tenth, "s", ours[depth], ours[tenth]),
        Row(small, "with no queue", "s", took[depth], took[none], _keyed(starts)),
    ]


class _Run:
    def __init__(
        self, plane: ControlPlane, extender: Gangsat, processes: dict[str, Process]
    ) -> None:
        self._plane, self._api, self._extender = plane, plane.api, extender
        self._processes = processes
        self._waiting = self._exits = 0

    def fill(self, count: int) -> None:
        """Until so many gangs wait, and each has been told why."""
        items: list[Json] = []
        for index in range(self._waiting, count):
            name, cpu = f"waiting-{index}", f"{500 + index}m"
            members = (objects.pod(f"{name}-{i}", 8, group=name, cpu=cpu) for i in range(2))
            items += [pod_group(name, 2), *members]
        self._api.create_all(items)
        self._waiting, deadline = count, time.monotonic() + 60 + count
        while self._decisions() < count:
            if time.monotonic() > deadline:
                raise WrongResult("the waiting gangs were not all decided")
            time.sleep(0.5)
        usage.settle(self._processes.values(), limit=10 + count / 50)

    def cost_of_exits(self, seconds: int) -> dict[str, float]:
        meter = usage.Meter(self._processes)
        self._exit_each_second(seconds)
        return meter.read()

    def small_gangs(self, seconds: int) -> list[float]:
        times: list[float] = []
        with ThreadPoolExecutor(1) as pool:
            exits = pool.submit(self._exit_each_second, seconds)
            while not (times and exits.done()):
                time.sleep(_PAUSE)
                name = self._plane.unique("small")
                options = {"group": name, "cpu": "1m", "nodeSelector": {objects.POOL: "spare"}}
                pods = [objects.pod(f"{name}-{i}", 0, **options) for i in range(2)]
                times.append(round(place(self._api, [pod_group(name, 2)], pods), 3))
            exits.result()
        return times

    def one_exit(self, seconds: int) -> tuple[float, float]:
        """The trees decided and the writes of all components, in the seconds that follow."""
        usage.settle(self._processes.values(), limit=seconds)
        decisions, writes = self._decisions(), self._writes()
        if writes < 3 * self._waiting:
            raise WrongResult("the API server's metrics do not show its writes")
        self._exit_each_second(1)
        time.sleep(seconds)
        return self._decisions() - decisions, self._writes() - writes

    def _exit_each_second(self, seconds: int) -> None:
        began = time.monotonic()
        for second in range(seconds):
            self._api.delete("Pod", f"brief-{self._exits}")
            self._exits += 1
            time.sleep(max(0.0, began + second + 1 - time.monotonic()))

    def _decisions(self) -> float:
        lines = self._extender.get("/metrics")[1].splitlines()
        decided = (line for line in lines if line.startswith("gangsat_decisions_total"))
        return sum(float(line.split()[-1]) for line in decided if "Placed" not in line)

    def _writes(self) -> float:
        lines = self._api.open("GET", "/metrics", {"Accept": "text/plain"}).data.decode()
        return sum(
            float(line.split()[-1])
            for line in lines.splitlines()
            if line.startswith("apiserver_request_total")
            and any(each in line for each in _WRITTEN)
            and any(each in line for each in _WRITING)
        )


def _own(cpu: dict[str, float]) -> float:
    return cpu["gangsat"]


def _total(cpu: dict[str, float]) -> float:
    return sum(cpu.values())


def _keyed(by_depth: Mapping[int, object]) -> Json:
    return {str(depth): value for depth, value in by_depth.items()}
