"""What the webhooks are answered from, whether it is a live cluster or a saved one."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable

from extender.cluster.runs import note_runs
from extender.cluster.state import Change, Cluster
from extender.devices.inventory import warm_up
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.scheduling.scheduler import Effort
from extender.service.leader import Leader, clock
from extender.service.sender import Writer
from extender.service.workers import Worker


class Replica(ABC):
    def __init__(self, cluster: Cluster, policy: Policy) -> None:
        self.cluster = cluster
        self.policy = policy
        self.leader: Leader | None = None
        self.stopping = False
        self.leader_moved = asyncio.Event()  # set, and replaced, when `leader_url` changes
        self._workers = {effort: Worker(background=effort is Effort.FULL) for effort in Effort}
        self._watchers: list[asyncio.Future[None]] = []

    @abstractmethod
    async def run(self) -> None:
        """Until cancelled."""

    @abstractmethod
    def unready(self) -> str:
        """Why no webhook can be answered yet; empty if they can."""

    @abstractmethod
    def adopt(self, pod: Pod) -> bool:
        """Hear of a pod that the cluster state lacks. False if it may be a member in disguise."""

    def leader_url(self) -> str:
        """Where to forward a call while another replica leads."""
        return ""

    def knows_owners(self, pod: Pod) -> bool:
        """Whether every object that could make this pod a member has been seen."""
        return True

    async def unallocated_claim(self, pod: Pod) -> str:
        """The name of a claim that kube-scheduler has not allocated for this pod, if any."""
        return ""

    async def hand_over(self) -> None:
        self.stopping = True
        if self.leader is not None:
            await self.leader.drain(timeout=10)
        self._step_down()

    async def close(self) -> None:
        self._step_down()
        for worker in self._workers.values():
            worker.close()

    async def until(self, condition: Callable[[], object], timeout: float) -> bool:
        """Wait for something that a watch event or a change of leader will bring about."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout
        while not condition():
            if loop.time() >= deadline:
                return False
            changed = loop.create_future()
            self._watchers.append(changed)
            await asyncio.wait([changed], timeout=deadline - loop.time())
        return True

    def _lead(self, writer: Writer) -> None:
        self._workers[Effort.QUICK].start()
        warm_up(self.cluster)
        self.leader = Leader(self.cluster, self.policy, writer, self._workers)
        self._notify()

    def _step_down(self) -> None:
        leader, self.leader = self.leader, None
        if leader is not None:
            leader.close()

    def _observe(self, changes: list[Change]) -> None:
        note_runs(self.cluster, changes, clock)
        if self.leader is not None and changes:
            self.leader.scheduler.observe(changes)
            self.leader.poke_if_needed()
        if self._watchers:
            self._notify()

    def _notify(self) -> None:
        watchers, self._watchers = self._watchers, []
        for watcher in watchers:
            watcher.set_result(None)
