"""The faults. Each is aimed at work under way, and counts only if it took effect."""

import itertools
import random
import time
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import NamedTuple

from extender.objects.kind import Json
from extender.objects.names import PLAN_ANNOTATION
from extender.sandbox.components import Extender, KubeScheduler
from loadtest.chaos.machines import NODE_GRACE, TOLERATION, strike
from loadtest.chaos.objects import JOB_LABEL, labels_of, node_of
from loadtest.chaos.workload import Workload
from tests.e2e.harness.faulty import BINDINGS, DELETIONS, MARKS, RECORDS
from tests.e2e.harness.jobs import RESUMPTIONS, SUSPENSIONS
from tests.e2e.proxies.faults import Fault, FaultProxy

LEASE = 10.0  # long enough that a leader which is only starved of CPU keeps it
_LEADS = "\ngangsat_leader 1"
_AIM = 2.0  # how long a fault waits for something to strike
_MOST_DEAD = 2  # with more, Kubernetes and gangsat would suspect the network, and do nothing


class Card(NamedTuple):
    name: str
    strike: Callable[[], bool]


class Faults:
    """Runs on threads of its own, and leaves changes to nodes and the workload in `chores`."""

    def __init__(
        self,
        proxy: FaultProxy,
        replicas: list[Extender],
        scheduler: KubeScheduler,
        workload: Workload,
        dice: random.Random,
    ) -> None:
        self.chores: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._proxy = proxy
        self._replicas = replicas
        self._scheduler = scheduler
        self._workload = workload
        self._dice = dice

    def deal(self, count: int | None, *, jobs: bool) -> list[list[Card]]:
        """Shuffled rounds of one fault of each kind; by default, one round.

        They come as two hands, to be played side by side: against gangsat, and against the cluster.
        """
        own = {
            "leader killed while recording": partial(self._at, RECORDS, self._kill),
            "leader killed while marking": partial(self._at, MARKS, self._kill),
            "leader killed while deleting": partial(self._at, DELETIONS, self._kill),
            "leader killed while binding": partial(self._at, BINDINGS, self._kill),
            "leader paused past its lease": self._pause,
            "leader stopped by SIGTERM": self._terminate,
            "reply lost": partial(self._spoil, self._proxy.lose_reply),
            "request lost": partial(self._spoil, self._proxy.lose_request),
            "write answered with 500": partial(self._spoil, partial(self._proxy.fail, 500)),
        }
        machines = self._workload.machines
        others = {
            "scheduler killed": self._kill_scheduler,
            "watches cut": self._cut,
            "watches expired": self._expire,
            "planned node lost": self._lose_node,
            "planned member deleted": self._lose_member,
        }
        if jobs:
            own |= {
                "leader killed while suspending": partial(self._kill_at_job, SUSPENSIONS),
                "leader killed before resuming": partial(self._kill_at_job, RESUMPTIONS),
                "reply to a Job's patch lost": self._lose_job_reply,
            }
            others |= {
                "node lost under a running Job": partial(self._under_job, machines.replace),
                "node dead for a moment": partial(self._kill_node, NODE_GRACE + 2, NODE_GRACE + 12),
                "node dead for long": partial(self._kill_node, 3 * TOLERATION, 4 * TOLERATION),
                "node given notice by its cloud": partial(self._under_job, machines.give_notice),
                "node drained": partial(self._under_job, machines.drain),
                "member failed": self._fail_member,
            }
        cards = [Card(*each) for each in (own | others).items()]
        rounds = (self._dice.sample(cards, len(cards)) for _ in itertools.count())
        dealt = list(
            itertools.islice(
                itertools.chain.from_iterable(rounds), len(cards) if count is None else count
            )
        )
        return [[card for card in dealt if card.name in hand] for hand in (own, others)]

    def _leader(self) -> Extender | None:
        leaders = (each for each in self._replicas if _LEADS in each.get("/metrics")[1])
        return next(leaders, None)

    def _at(self, step: Json, hit: Callable[[Extender, Fault], None]) -> bool:
        """Lets one write of that step through, and strikes while the next is on its way."""
        self._proxy.calls.clear()  # else they pile up
        with self._proxy.block(**step, nth=2, times=None) as fault:
            self._provoke(step)
            if not (_soon(lambda: fault.struck, 2 * _AIM) and (leader := self._leader())):
                return False
            hit(leader, fault)
        _soon(self._leader, 10 * LEASE)
        return True

    def _provoke(self, step: Json) -> None:
        if step in (MARKS, DELETIONS):
            self.chores.put(self._workload.add_preemptor)

    def _kill(self, leader: Extender, fault: Fault) -> None:
        leader.kill()
        fault.clear()
        leader.start()

    def _kill_at_job(self, step: Json) -> bool:
        """A suspension lands unanswered, so its Job is suspended too when the leader dies."""
        hinder = self._proxy.lose_reply if step is SUSPENSIONS else self._proxy.lose_request
        with hinder(**step, times=None) as fault:
            self.chores.put(self._workload.add_preemptor)
            if not (_soon(lambda: fault.struck, 2 * _AIM) and (leader := self._leader())):
                return False
            self._kill(leader, fault)
        _soon(self._leader, 10 * LEASE)
        return True

    def _lose_job_reply(self) -> bool:
        with self._proxy.lose_reply(**self._dice.choice([SUSPENSIONS, RESUMPTIONS])) as fault:
            self.chores.put(self._workload.add_preemptor)
            return bool(_soon(lambda: fault.struck, 2 * _AIM))

    def _do(self, chore: Callable[[], object]) -> bool:
        """Has the workload's thread do it, and says whether it took effect."""
        outcome: list[object] = []
        self.chores.put(lambda: outcome.append(chore()))
        return any(_soon(lambda: outcome, 60))

    def _under_job(self, befall: Callable[[str], None]) -> bool:
        def chore() -> bool:
            nodes = sorted({node_of(each) for each in self._workload.running_of_jobs()})
            if nodes:
                befall(self._dice.choice(nodes))
            return bool(nodes)

        return self._do(chore)

    def _kill_node(self, least: float, most: float) -> bool:
        machines = self._workload.machines
        kill = partial(machines.kill, seconds=self._dice.uniform(least, most))
        return len(machines.dead) < _MOST_DEAD and self._under_job(kill)

    def _fail_member(self) -> bool:
        """Of a Job that may try again."""
        jobs = self._workload.jobs.copy()
        pods = [
            pod
            for pod in self._workload.running_of_jobs()
            if (job := jobs.get(labels_of(pod)[JOB_LABEL]))
            and job["spec"]["backoffLimit"]
            and "backoffLimitPerIndex" not in job["spec"]
        ]
        return bool(pods) and strike(self._workload.api, self._dice.choice(pods), phase="Failed")

    def _pause(self) -> bool:
        def pause(leader: Extender, fault: Fault) -> None:
            leader.pause()
            fault.clear()
            time.sleep(LEASE + self._dice.uniform(0.5, 2))
            leader.resume()

        return self._at(self._dice.choice([RECORDS, MARKS, BINDINGS]), pause)

    def _terminate(self) -> bool:
        def terminate(leader: Extender, fault: Fault) -> None:
            fault.clear()
            leader.stop()
            leader.start()

        return self._at(RECORDS, terminate)

    def _kill_scheduler(self) -> bool:
        if found := self._planned():
            self._scheduler.restart()
        return bool(found)

    def _spoil(self, add: Callable[..., Fault]) -> bool:
        step = self._dice.choice([RECORDS, MARKS, DELETIONS, BINDINGS, BINDINGS])
        with add(**step, times=self._dice.randint(1, 4)) as fault:
            self._provoke(step)
            _soon(lambda: fault.struck, _AIM)
            time.sleep(0.2)
        return bool(fault.struck)

    def _cut(self) -> bool:
        self._proxy.cut()
        return True

    def _expire(self) -> bool:
        self._proxy.expire(path="/pods$")
        return True

    def _lose_node(self) -> bool:
        machines, pod = self._workload.machines, self._planned()

        def chore() -> bool:
            lost = pod and pod["status"]["nominatedNodeName"]
            if sound := lost in machines.racks.keys() - machines.troubled:
                machines.replace(lost)
            return sound

        return self._do(chore)

    def _lose_member(self) -> bool:
        if pod := self._planned():
            self._workload.lose(pod)
        return bool(pod)

    def _planned(self) -> Json | None:
        """A pending member of a plan, on a node that still exists."""

        def candidates() -> list[Json]:
            return [
                pod
                for pod in list(self._workload.pods.values())
                if not pod["spec"].get("nodeName")
                and PLAN_ANNOTATION in pod["metadata"].get("annotations", {})
                and pod["status"].get("nominatedNodeName") in self._workload.machines.racks
            ]

        found = _soon(lambda: self.chores.empty() and candidates(), _AIM)
        return self._dice.choice(found) if found else None


def _soon(look: Callable[[], list | bool], timeout: float) -> list:
    deadline = time.monotonic() + timeout
    while not (found := look()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return found or []
