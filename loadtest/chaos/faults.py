"""The faults. Each is aimed at work under way, and counts only if it took effect."""

import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from queue import SimpleQueue

from extender.objects.kind import Json
from extender.objects.names import PLAN_ANNOTATION
from extender.sandbox.components import Extender, KubeScheduler
from loadtest.chaos.workload import Workload
from tests.e2e.harness.faulty import BINDINGS, DELETIONS, MARKS, RECORDS
from tests.e2e.harness.jobs import RESUMPTIONS, SUSPENSIONS
from tests.e2e.proxies.faults import Fault, FaultProxy

LEASE = 4.0
_LEADS = "\ngangsat_leader 1"
_AIM = 2.0  # how long a fault waits for something to strike


class Faults:
    """Runs on a thread of its own, and leaves changes to the workload in `chores`."""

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

    def deck(self, *, jobs: bool) -> Iterator[tuple[str, Callable[[], bool]]]:
        """Shuffled rounds, so that even a short run meets many kinds."""
        cards = [
            ("leader killed while recording", partial(self._at, RECORDS, self._kill)),
            ("leader killed while marking", partial(self._at, MARKS, self._kill)),
            ("leader killed while deleting", partial(self._at, DELETIONS, self._kill)),
            ("leader killed while binding", partial(self._at, BINDINGS, self._kill)),
            ("leader paused past its lease", self._pause),
            ("leader stopped by SIGTERM", self._terminate),
            ("scheduler killed", self._kill_scheduler),
            *[("reply lost", partial(self._spoil, self._proxy.lose_reply))] * 4,
            *[("request lost", partial(self._spoil, self._proxy.lose_request))] * 2,
            *[("write answered with 500", partial(self._spoil, partial(self._proxy.fail, 500)))]
            * 2,
            ("watches cut", self._cut),
            ("watches expired", self._expire),
            *[("planned node lost", self._lose_node)] * 3,
            *[("planned member deleted", self._lose_member)] * 2,
        ]
        if jobs:
            cards += [
                ("leader killed while suspending", partial(self._kill_at_job, SUSPENSIONS)),
                *[("leader killed before resuming", partial(self._kill_at_job, RESUMPTIONS))] * 2,
                ("reply to a Job's patch lost", self._lose_job_reply),
                *[("node lost under a running Job", self._lose_node_under_job)] * 2,
            ]
        while True:
            self._proxy.calls.clear()
            yield from self._dice.sample(cards, len(cards))

    def _leader(self) -> Extender | None:
        leaders = (each for each in self._replicas if _LEADS in each.get("/metrics")[1])
        return next(leaders, None)

    def _at(self, step: Json, strike: Callable[[Extender, Fault], None]) -> bool:
        """Lets one write of that step through, and strikes while the next is on its way."""
        with self._proxy.block(**step, nth=2, times=None) as fault:
            self._provoke(step)
            if not (_soon(lambda: fault.struck, 2 * _AIM) and (leader := self._leader())):
                return False
            strike(leader, fault)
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

    def _lose_node_under_job(self) -> bool:
        if nodes := _soon(lambda: self.chores.empty() and self._workload.nodes_under_jobs(), _AIM):
            self.chores.put(partial(self._workload.replace_node, self._dice.choice(nodes)))
        return bool(nodes)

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
        pod = self._planned()
        if lost := pod and pod["status"]["nominatedNodeName"]:
            self.chores.put(partial(self._workload.replace_node, lost))
        return bool(lost)

    def _lose_member(self) -> bool:
        if pod := self._planned():
            api = self._workload.api.within(pod["metadata"]["namespace"])
            api.delete("Pod", pod["metadata"]["name"])
        return bool(pod)

    def _planned(self) -> Json | None:
        """A pending member of a plan, on a node that still exists."""

        def candidates() -> list[Json]:
            return [
                pod
                for pod in list(self._workload.pods.values())
                if not pod["spec"].get("nodeName")
                and PLAN_ANNOTATION in pod["metadata"].get("annotations", {})
                and pod["status"].get("nominatedNodeName") in self._workload.nodes
            ]

        found = _soon(lambda: self.chores.empty() and candidates(), _AIM)
        return self._dice.choice(found) if found else None


def _soon(look: Callable[[], list | bool], timeout: float) -> list:
    deadline = time.monotonic() + timeout
    while not (found := look()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return found or []
