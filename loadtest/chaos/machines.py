"""The nodes of a chaos run, their kubelet, and what can befall them."""

import contextlib
import heapq
import itertools
import random
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

from extender.objects.kind import Json
from extender.sandbox.builders import node
from extender.sandbox.client import ALL_NAMESPACES, SyncClient
from extender.sandbox.errors import RequestFailed
from extender.sandbox.kubelet import Kubelet
from extender.sandbox.nodes import kill_node, revive_node
from loadtest.chaos.objects import STRUCK_LABEL, name_of, stays

GPUS = 8
PER_RACK = 4

# Kubernetes' times are shortened, but leave a starved gangsat time to act after a hand-over.
NODE_GRACE = 10.0  # stock: 50
TOLERATION = 50  # of an unreachable node; stock: 300
NOTICE = 45.0  # from a cloud's taint to the machine's end

_TERMINATION = {"key": "cloud.google.com/impending-node-termination", "effect": "NoSchedule"}
_CORDONED_FOR = 10.0


class SlowKubelet(Kubelet):
    """The sandbox's, with pods that take up to a second to exit."""

    def __init__(self, api: SyncClient, dice: random.Random) -> None:
        super().__init__(api.within(ALL_NAMESPACES), heartbeat=1.0)
        self._dice = dice
        self._exits: dict[str, float] = {}

    def _sync(self, change: str, pod: Json) -> None:
        uid = pod["metadata"]["uid"]
        if change != "DELETED" and "deletionTimestamp" in pod["metadata"]:
            if uid not in self._exits:
                delay = self._dice.uniform(0.1, 1)
                self._exits[uid] = time.monotonic() + delay
                threading.Timer(delay + 0.01, self._exit, [uid]).start()
            if time.monotonic() < self._exits[uid]:
                return
        super()._sync(change, pod)

    def _exit(self, uid: str) -> None:
        if (pod := self._known.get(uid)) and not self._stopping.is_set():
            self._sync("MODIFIED", pod)


class Machines:
    """For one thread. What follows from a fault, such as a node's return, is done by `tick`."""

    def __init__(self, api: SyncClient, count: int) -> None:
        self.api = api.within(ALL_NAMESPACES)
        self.racks: dict[str, str] = {}  # of each node
        self.dead: dict[str, float] = {}  # and since when
        self.troubled: set[str] = set()  # dead, cordoned or given notice
        self._numbers = itertools.count()
        self._later: list[tuple[float, int, Callable[[], None]]] = []
        for number in range(count):
            self._add(f"rack-{number // PER_RACK}")

    def tick(self, *, everything: bool = False) -> None:
        while self._later and (everything or self._later[0][0] <= time.monotonic()):
            heapq.heappop(self._later)[2]()

    def kill(self, name: str, seconds: float) -> None:
        def revive() -> None:
            revive_node(self.api, name)
            del self.dead[name]

        kill_node(self.api, name)
        self.dead[name] = time.monotonic()
        self._trouble(name, seconds, revive)

    def give_notice(self, name: str) -> None:
        """As a cloud does. Its successor comes at once, and whatever stays on it is lost."""
        self.api.patch("Node", name, {"spec": {"taints": [_TERMINATION]}})
        self._add(self.racks[name])
        self._trouble(name, NOTICE, partial(self._remove, name, warned=True))

    def drain(self, name: str) -> None:
        """As kubectl does."""
        self._cordon(name, True)
        for pod in self._pods_on(name):
            if stays(pod) and strike(self.api, pod):
                api = self.api.within(pod["metadata"]["namespace"])
                body = {"apiVersion": "policy/v1", "kind": "Eviction"}
                body["metadata"] = {"name": name_of(pod)}
                with _unless_gone():
                    api.request("POST", api.path("Pod", name_of(pod), "eviction"), body)
        self._trouble(name, _CORDONED_FOR, partial(self._cordon, name, False))

    def replace(self, name: str) -> None:
        """The node and its pods vanish at once."""
        self._add(self.racks[name])
        self._remove(name, warned=False)

    def _remove(self, name: str, *, warned: bool) -> None:
        self.api.delete("Node", name)
        del self.racks[name]
        for pod in self._pods_on(name):
            if warned or strike(self.api, pod):
                self.api.within(pod["metadata"]["namespace"]).delete("Pod", name_of(pod))

    def _trouble(self, name: str, seconds: float, end: Callable[[], None]) -> None:
        def over() -> None:
            end()
            self.troubled.remove(name)

        self.troubled.add(name)
        heapq.heappush(self._later, (time.monotonic() + seconds, next(self._numbers), over))

    def _cordon(self, name: str, closed: bool) -> None:
        self.api.patch("Node", name, {"spec": {"unschedulable": closed}})

    def _pods_on(self, name: str) -> list[Json]:
        return self.api.items("Pod", fieldSelector=f"spec.nodeName={name}")

    def _add(self, rack: str) -> None:
        name = f"node-{next(self._numbers)}"
        self.api.create(node(name, GPUS, rack=rack))
        self.racks[name] = rack


def strike(api: SyncClient, pod: Json, **status: str) -> bool:
    """Tells the judge that the pod's end is a fault's doing. False if it has gone already."""
    patch = {"metadata": {"labels": {STRUCK_LABEL: ""}}, "status": status}
    with _unless_gone():
        api.within(pod["metadata"]["namespace"]).patch("Pod", name_of(pod), patch, "status")
        return True
    return False


@contextlib.contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except RequestFailed as error:
        if error.status != 404:
            raise
