"""How the core's costs grow with the queue, and with PodDisruptionBudgets."""

import gc
import statistics
import time
from collections.abc import Callable, Iterable
from functools import partial

import psutil

from extender.cluster.intake import cluster_of, take_in
from extender.objects.kind import Json
from extender.objects.names import NODE_TYPE_LABEL
from extender.objects.policy import Policy
from extender.sandbox import builders
from extender.simulation.driver import Driver
from extender.translate.kinds import kind_of
from loadtest import objects
from loadtest.service.rows import Row, WrongResult
from loadtest.service.usage import MIB

_SAMPLES = 50
_FILLING = 0.02  # seconds between two gangs, until the queue is deep enough to be measured


class DeepQueue(Driver):
    """Every node has a pod that never ends, and every gang needs empty nodes. No two are alike.

    With teams, each has its part of the nodes' pods and of the gangs. Some borrow, some could
    reclaim, and some are at their limit; exits move them from one of these to another.
    """

    def __init__(self, nodes: int, teams: int, types: int) -> None:
        self._teams, share = teams, 8 * nodes // max(1, teams)
        terms = [(share - 4, None), (share + 12, None), (share, share + 12), (2 * share + 16, None)]
        shares = [builders.team(f"team-{i}", *terms[i % 4], weight=1 + i % 3) for i in range(teams)]
        machines = [objects.node(i) for i in range(nodes)]
        for i, machine in enumerate(machines if types else ()):
            machine["metadata"]["labels"][NODE_TYPE_LABEL] = f"type-{i % types}"
        for i, each in enumerate(shares if types else ()):
            # Its pods run on the first. With less there, a reclaim could empty a node.
            on_type = {"guaranteed": {builders.GPU: terms[i % 4][0]}}
            each["spec"]["nodeTypes"] = {f"type-{(i + n) % types}": on_type for n in range(2)}
        running = (
            self._within(
                i, objects.admitted(builders.pod(f"on-{i}-{j}", node=objects.node_name(i)))
            )
            for i in range(nodes)
            for j in range(8)
        )
        super().__init__(cluster_of([*machines, *shares, *running]), Policy(), 2e9)
        self.gangs = 0
        self._brief = [(self._namespace(i), f"on-{i}-{j}") for i in range(nodes) for j in range(7)]

    def _namespace(self, number: int) -> str:
        return f"team-{number % self._teams}" if self._teams else "default"

    def _within(self, number: int, item: Json) -> Json:
        return item | {"metadata": item["metadata"] | {"namespace": self._namespace(number)}}

    def arrive(self, seconds: float = 1.0) -> None:
        self.gangs += 1
        group, *pods = builders.gang(f"job-{self.gangs}", 2, 8, cpu=f"{500 + self.gangs}m")
        group["metadata"]["uid"] = group["metadata"]["name"]
        for item in (group, *map(objects.admitted, pods)):
            kind = kind_of(item)
            assert kind is not None
            self.scheduler.observe(take_in(self.cluster, kind, self._within(self.gangs, item)))
        self._pass(seconds)

    def fill(self, gangs: int) -> None:
        """All have waited past `--reserve-after` at the end."""
        while self.gangs < gangs:
            self.arrive(_FILLING)
        self._pass(self.policy.reserve_after)

    def exit(self) -> None:
        self.scheduler.observe(self.cluster.put_pod(self._brief.pop(), None))
        self._pass(1.0)

    def _pass(self, seconds: float) -> None:
        end = self.now + seconds
        while self.now < end:
            while turn := self.next_solve():
                while self.answer(turn):
                    pass
            self._skip_to(min(end, self.next_at))

    def _skip_to(self, then: float) -> None:
        self.now = then


class _TimedQueue(DeepQueue):
    """Its work takes time, so that the sweep keeps to its share of a core."""

    _since = 0.0

    def clock(self) -> float:
        return self.now + time.process_time() - self._since

    def _skip_to(self, then: float) -> None:
        self.now, self._since = max(self.clock(), then), time.process_time()


def queue(nodes: int, depth: int, teams: int = 0, types: int = 0) -> list[Row]:
    """One gang comes, or one pod exits, each second. Solves and the sweep are included."""
    driver, figures = _TimedQueue(nodes, teams, types), []
    driver.arrive()  # loads the solver
    before, samples = _resident(), min(_SAMPLES, nodes)
    for count in (max(1, depth // 10), depth):
        driver.fill(count)
        memory = _resident() - before
        costs = [
            statistics.mean(_timed(act) for _ in range(samples))
            for act in (driver.arrive, driver.exit)
        ]
        figures.append((memory, *costs))
    if len(driver.scheduler.view().queue) != driver.gangs or driver.gangs * 2 != len(
        driver.cluster.pending
    ):
        raise WrongResult("some gangs have left the queue")
    titles = (
        ("Memory of", "MiB"),
        ("CPU for an arrival behind", "ms"),
        ("CPU for an exit with", "ms"),
    )
    gangs = f"{depth:,} waiting gangs" + (f" of {teams} teams" if teams else "")
    gangs += f" on {types} node types" if types else ""
    return [
        Row(f"{title} {gangs}", f"{depth // 10:,}", unit, deep, shallow)
        for (title, unit), shallow, deep in zip(titles, *figures, strict=True)
    ]


def budgets(nodes: int, count: int) -> list[Row]:
    """Budgets may be read before their pods or after them, so half come first."""
    pods = [
        objects.admitted(
            builders.pod(
                f"pod-{i}", 0, node=objects.node_name(i % nodes), labels={"app": f"app-{i % count}"}
            )
        )
        for i in range(20 * nodes)
    ]
    listed = [builders.budget(f"app-{i}", {"app": f"app-{i}"}, 1) for i in range(count)]
    sides: list[Iterable[Json]] = [[*listed[::2], *pods, *listed[1::2]], pods]
    turns = [[_timed(partial(cluster_of, side)) for side in sides] for _ in range(3)]
    ours, bare = (min(times) / 1000 for times in zip(*turns, strict=True))
    return [
        Row(
            f"CPU to read {len(pods):,} pods and {count} budgets",
            "no budgets",
            "s",
            ours,
            bare,
        )
    ]


def _timed(act: Callable[[], object]) -> float:
    began = time.process_time()
    act()
    return 1000 * (time.process_time() - began)


def _resident() -> float:
    gc.collect()
    return float(psutil.Process().memory_info().rss / MIB)
