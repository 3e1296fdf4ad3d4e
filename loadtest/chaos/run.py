"""One run: two replicas behind a Service, the stock scheduler, a stream of trees and of faults."""

import contextlib
import heapq
import json
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from extender.sandbox.client import ALL_NAMESPACES, SyncClient
from extender.sandbox.components import ControllerManager, Extender, KubeScheduler
from extender.sandbox.plane import ControlPlane
from loadtest.chaos.faults import LEASE, Faults
from loadtest.chaos.judge import Verdict, judge
from loadtest.chaos.service import Service
from loadtest.chaos.watcher import Watcher
from loadtest.chaos.workload import Workload, lone_pod, random_job, random_tree
from tests.e2e.proxies.faults import FaultProxy

PATIENCE = 30.0
_FLAGS = {
    "--lease-duration": LEASE,
    "--wake-interval": 1,
    "--bind-timeout": 15,
    "--release-after": 5,
    "--recover-after": 5,
    "--reserve-after": 15,
    "--time-limit": 1,
}
_TREES_PER_NODE = 1.75  # at once: more than fit, so there is always a queue
_FAULTS_END = 0.85  # the share of the trees by which the last fault is due
_JOBS_PER_TREE = 0.2
_TICK = 0.1


@dataclass(frozen=True)
class Settings:
    trees: int = 500
    faults: int = 100
    nodes: int = 16
    seed: int = 1
    limit: float = 600.0  # seconds
    stock: bool = False  # without gangsat, to see the judge fail
    jobs: bool = True  # gang Jobs as well, with faults of their own
    teams: bool = True  # three trees in four belong to a team with a guarantee


@dataclass
class Result:
    verdict: Verdict = field(default_factory=Verdict)
    trees: int = 0
    unfinished: list[str] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)
    log: Counter[str] = field(default_factory=Counter)  # the replicas' lines, by event
    seconds: float = 0.0

    def passed(self, settings: Settings) -> bool:
        complete = self.trees >= settings.trees and self.faults.total() >= settings.faults
        return complete and self.verdict.clean and not self.unfinished and not self.log["error"]


def run(plane: ControlPlane, api: SyncClient, settings: Settings) -> Result:
    """The cluster must have no nodes, pods or Teams."""
    result, began = Result(), time.monotonic()
    flags = [str(part) for flag in _FLAGS.items() for part in flag]
    flags += ["--lease-namespace", api.namespace]
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        proxy = enter(FaultProxy(plane))
        count = 0 if settings.stock else 2
        replicas = [Extender(plane, flags, kubeconfig=proxy.kubeconfig()) for _ in range(count)]
        service = enter(Service([replica.port for replica in replicas]))
        scheduler = KubeScheduler(plane, service.url if replicas else None)
        processes = *replicas, scheduler, ControllerManager(plane, ["job"])
        for process in processes:
            enter(process.start(wait=False))
        for process in processes:
            process.wait_ready()
        watcher = enter(Watcher(api.within(ALL_NAMESPACES)))
        exits = random.Random(f"exits {settings.seed}")
        workload = enter(Workload(api, settings.nodes, exits, settings.teams))
        dice = random.Random(f"faults {settings.seed}")
        faults = Faults(proxy, replicas, scheduler, workload, dice)

        _load(workload, faults, settings, result, began + settings.limit)
        workload.hurry()
        _until(workload, lambda: not workload.trees, began + settings.limit)
        result.unfinished = sorted(workload.trees)
        if not result.unfinished:
            probes = workload.add_probes()
            bound = lambda name: name in workload.pods and "nodeName" in workload.pods[name]["spec"]  # noqa: E731
            _until(workload, lambda: all(map(bound, probes)), time.monotonic() + PATIENCE)
        history = watcher.history()
        result.verdict = judge(history, PATIENCE, time.monotonic())
    (plane.folder / "history.jsonl").write_text("".join(f"{json.dumps(c)}\n" for c in history))
    lines = (line for replica in replicas for line in replica.log.read_text().splitlines())
    result.log.update(filter(None, map(_event, lines)))
    result.seconds = time.monotonic() - began
    return result


def _load(
    workload: Workload, faults: Faults, settings: Settings, result: Result, deadline: float
) -> None:
    """Trees and faults keep pace with each other, and trees keep coming until the last fault."""
    dice, over = random.Random(f"trees {settings.seed}"), threading.Event()
    job_dice = random.Random(f"jobs {settings.seed}")
    arrivals: list[float] = []

    def inject() -> None:
        deck = faults.deck(jobs=settings.jobs)
        while result.faults.total() < settings.faults and not over.wait(_TICK):
            ended = result.trees - settings.nodes * _TREES_PER_NODE
            if ended * settings.faults > result.faults.total() * settings.trees * _FAULTS_END:
                name, strike = next(deck)
                result.faults.update([name] if strike() else [])

    def feed() -> bool:
        while not faults.chores.empty():
            faults.chores.get()()
        done = injecting.done() and result.trees >= settings.trees
        # A tree comes a while after one has ended, so that it finds the room taken again.
        while len(workload.trees) + len(arrivals) < settings.nodes * _TREES_PER_NODE:
            heapq.heappush(arrivals, time.monotonic() + random.uniform(0.5, 3))
        while not done and arrivals and arrivals[0] <= time.monotonic():
            heapq.heappop(arrivals)
            result.trees += 1
            workload.add(random_tree(f"tree-{result.trees}", dice))
            if dice.random() < 0.2:
                workload.add(lone_pod(f"lone-{result.trees}", dice))
            if settings.jobs and job_dice.random() < _JOBS_PER_TREE:
                workload.add(random_job(f"job-{result.trees}", job_dice))
        return done

    workload.add_misfits()
    with ThreadPoolExecutor(1) as pool:
        injecting = pool.submit(inject)
        try:
            _until(workload, feed, deadline)
        finally:
            over.set()
        injecting.result()


def _until(workload: Workload, done: Callable[[], bool], deadline: float) -> None:
    while not done() and time.monotonic() < deadline:
        workload.tick()
        time.sleep(_TICK)


def _event(line: str) -> str:
    try:
        return str(json.loads(line)["event"])
    except ValueError:
        return "error" if line.startswith("Traceback") else ""
