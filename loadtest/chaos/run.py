"""One run: two replicas behind a Service, the stock scheduler, a stream of trees and of faults."""

import contextlib
import heapq
import itertools
import json
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from extender.sandbox.assembly import AS_INSTALLED
from extender.sandbox.client import ALL_NAMESPACES, SyncClient
from extender.sandbox.components import ControllerManager, Extender, KubeScheduler
from extender.sandbox.plane import ControlPlane
from loadtest.chaos.bill import billed, counted
from loadtest.chaos.faults import LEASE, Card, Faults
from loadtest.chaos.judge import Verdict, judge
from loadtest.chaos.kinds import JOB_KINDS, lone_pod, random_job, random_tree
from loadtest.chaos.machines import NODE_GRACE, Machines, SlowKubelet
from loadtest.chaos.objects import node_of
from loadtest.chaos.service import Service
from loadtest.chaos.watcher import Watcher
from loadtest.chaos.workload import Workload
from tests.e2e.proxies.faults import FaultProxy

PATIENCE = 60.0
_FLAGS = {
    "--lease-duration": LEASE,
    "--bind-timeout": 30,
    "--release-after": 10,
    "--recover-after": 1.5 * PATIENCE,  # so that a gang which sits it out beside free room is seen
    "--reserve-after": 15,
    "--node-timeout": 5,
}
_TREES_PER_NODE = 1.75  # at once: more than fit, so there is always a queue
_FAULTS_END = 0.85  # the share of the trees by which the last fault is due
_TICK = 0.1
_LAST_WRITE = 3.0  # of the bill, which follows a change within a second or two


@dataclass(frozen=True)
class Settings:
    trees: int = 40  # Jobs among them
    faults: int | None = None  # by default, one of each kind
    nodes: int = 8
    seed: int = 1
    limit: float = 900.0  # seconds
    stock: bool = False  # without gangsat, to see the judge fail
    jobs: bool = True  # every other tree is a Job, and Jobs have faults of their own
    teams: bool = True  # three trees in four belong to a team with a guarantee
    tolerance: float = 0.01  # between the bill and the judge's count


@dataclass
class Result:
    verdict: Verdict = field(default_factory=Verdict)
    trees: int = 0
    jobs: Counter[str] = field(default_factory=Counter)  # by kind
    unfinished: list[str] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)
    missed: list[str] = field(default_factory=list)  # faults that found nothing to strike in time
    log: Counter[str] = field(default_factory=Counter)  # the replicas' lines, by event
    seconds: float = 0.0
    billed: float = 0.0  # GPU-seconds, by gangsat
    counted: float = 0.0  # and by the judge

    def passed(self, settings: Settings) -> bool:
        complete = self.trees >= settings.trees and not self.missed
        complete &= (
            settings.stock or abs(self.billed - self.counted) <= settings.tolerance * self.counted
        )
        return complete and self.verdict.clean and not self.unfinished and not self.log["error"]


def run(plane: ControlPlane, api: SyncClient, settings: Settings) -> Result:
    """The cluster must have no nodes, pods or Teams."""
    result, began = Result(), time.monotonic()
    deadline = began + settings.limit
    flags = [str(part) for flag in _FLAGS.items() for part in flag]
    flags += ["--lease-namespace", api.namespace]
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        proxy = enter(FaultProxy(plane))
        count = 0 if settings.stock else 2
        replicas = [Extender(plane, flags, kubeconfig=proxy.kubeconfig()) for _ in range(count)]
        service = enter(Service([replica.port for replica in replicas]))
        scheduler = KubeScheduler(plane, service.url if replicas else None, flags=[AS_INSTALLED])
        processes = *replicas, scheduler, ControllerManager(plane, node_grace=NODE_GRACE)
        for process in processes:
            enter(process.start(wait=False))
        for process in processes:
            process.wait_ready()
        watcher = enter(Watcher(api.within(ALL_NAMESPACES)))
        enter(SlowKubelet(api, random.Random(f"exits {settings.seed}")))
        workload = enter(Workload(api, Machines(api, settings.nodes), settings.teams))
        dice = random.Random(f"faults {settings.seed}")
        faults = Faults(proxy, replicas, scheduler, workload, dice)

        _load(workload, faults, settings, result, deadline)
        _wind_down(workload, result, deadline)
        history = watcher.history()
        result.verdict = judge(history, PATIENCE, time.monotonic())
        if not settings.stock:
            _compare_bill(api, watcher, result)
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
    kinds = itertools.cycle(JOB_KINDS)
    arrivals: list[float] = []
    at_once = settings.nodes * _TREES_PER_NODE

    def play(hand: list[Card]) -> None:
        dealt = len(hand)
        while hand and not over.wait(_TICK):
            due = (dealt - len(hand)) / dealt * (settings.trees - at_once) * _FAULTS_END
            if result.trees - at_once >= due:
                card = hand.pop(0)
                if card.strike():
                    result.faults.update([card.name])
                else:
                    hand.append(card)

    def submit() -> None:
        result.trees += 1
        if not settings.jobs or result.trees % 2 == 0:
            workload.add(random_tree(f"tree-{result.trees}", dice))
            if dice.random() < 0.2:
                workload.add(lone_pod(f"lone-{result.trees}", dice))
            return
        kind = next(kinds)
        if kind != "quota":
            workload.add(random_job(f"{kind}-{result.trees}", kind, dice))
            result.jobs[kind] += 1
        elif all(tree.namespace != workload.under_quota for tree in workload.trees.values()):
            for twin in "ab":  # together, so that the quota admits a part of each
                workload.add(
                    random_job(f"{kind}-{result.trees}{twin}", kind, dice), workload.under_quota
                )
                result.jobs[kind] += 1

    def feed() -> bool:
        while not faults.chores.empty():
            faults.chores.get()()
        done = all(each.done() for each in playing) and result.trees >= settings.trees
        # A tree comes a while after one has ended, so that it finds the room taken again.
        while len(workload.trees) + len(arrivals) < at_once:
            heapq.heappush(arrivals, time.monotonic() + random.uniform(0.5, 3))
        while not done and arrivals and arrivals[0] <= time.monotonic():
            heapq.heappop(arrivals)
            submit()
        return done or _is_stuck(workload)

    workload.add_misfits(jobs=settings.jobs)
    hands = faults.deal(settings.faults, jobs=settings.jobs)
    with ThreadPoolExecutor(len(hands)) as pool:
        playing = [pool.submit(play, hand) for hand in hands]
        try:
            _until(workload, feed, deadline)
        finally:
            over.set()
        for each in playing:
            each.result()
    result.missed = [card.name for hand in hands for card in hand]


def _wind_down(workload: Workload, result: Result, deadline: float) -> None:
    """Every tree must get to run, with dead nodes still dead. Then all room must be free."""
    workload.hurry()
    _until(workload, lambda: not workload.trees or _is_stuck(workload), deadline)
    result.unfinished = sorted(workload.trees)
    if not result.unfinished:
        workload.machines.tick(everything=True)
        probes = workload.add_probes()
        _until(
            workload,
            lambda: all(node_of(workload.pods.get(name)) for name in probes),
            time.monotonic() + PATIENCE,
        )


def _compare_bill(api: SyncClient, watcher: Watcher, result: Result) -> None:
    """With every pod gone, so that neither count goes on."""
    for pod in api.within(ALL_NAMESPACES).items("Pod"):
        api.within(pod["metadata"]["namespace"]).delete("Pod", pod["metadata"]["name"])
    time.sleep(_LAST_WRITE)
    seconds = counted(watcher.history(), time.monotonic())
    result.counted, result.billed = sum(seconds.values()), billed(api, set(seconds))


def _is_stuck(workload: Workload) -> bool:
    return time.monotonic() > workload.last_end + 2 * PATIENCE


def _until(workload: Workload, done: Callable[[], bool], deadline: float) -> None:
    while not done() and time.monotonic() < deadline:
        workload.tick()
        time.sleep(_TICK)


def _event(line: str) -> str:
    try:
        return str(json.loads(line)["event"])
    except ValueError:
        return "error" if line.startswith("Traceback") else ""
