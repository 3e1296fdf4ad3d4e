"""Who has each GPU, from a cluster and its View: for the live page, `top` and the gauges."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from extender.cluster.holds import HoldKind
from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.pod import Pod
from extender.objects.resources import gpus_in
from extender.objects.selectors import Selector
from extender.scheduling.view import View
from extender.scheduling.viewing.measure import RoomMeasure
from extender.scheduling.viewing.node_states import NodeState, node_states
from solver.problem import Ints, Mask

# The figures of `Totals` that `top` and the gauges publish.
STATES = (
    *("capacity", "running", "waiting", "held", "free"),
    *("unavailable", "draining", "promised", "missing"),
)


@dataclass(slots=True)
class RoomUse:
    """Of some pods. `running` and `held` are parts of what nodes offer, and never overlap."""

    running: int = 0  # requested by bound pods
    waiting: int = 0  # requested by pending pods, whether or not room is held for them
    held: int = 0  # idle, and kept for pods that have not started
    draining: int = 0  # the part of `running` that terminating pods and victims have
    promised: int = 0  # the part of `running` that will be held when it comes free
    missing: int = 0  # requested by bound pods, but no longer offered: the node or device is gone


@dataclass(slots=True)
class UseTotals(RoomUse):
    """Of some nodes. `running`, `held`, `free` and `unavailable` add up to `capacity`."""

    capacity: int = 0
    free: int = 0
    unavailable: int = 0  # idle, on a node that is not `Ready`
    free_nodes: int = 0  # with everything free
    on_free_nodes: int = 0  # what those nodes offer
    largest_gang: int = 0  # the most of that on one node type


class Kept(NamedTuple):
    """One pod's part of a hold, without the room that an earlier hold has."""

    root: GroupKey
    pod: Pod
    node: str
    held: int
    promised: int


def gpus_of(pod: Pod) -> int:
    return gpus_in(pod.needs.requests)


class Usage:
    """Each pod and each device is counted once. It holds until the cluster changes.

    The arrays are by the node's number. Nodes outside `pool` are in them, but in no total.
    """

    def __init__(
        self, cluster: Cluster, view: View, pool: Selector, measure: RoomMeasure | None = None
    ) -> None:
        self._cluster, self.measure = cluster, (measure := measure or RoomMeasure(cluster))
        self.capacity, self.states = measure.capacity, node_states(cluster, pool, measure)
        self.ours: Mask = np.array([s is not NodeState.OTHER_POOL for s in self.states], np.bool_)
        self.victims = {victim.pod.uid for held in view.holds for victim in held.victims}
        self._leaving = cluster.running.rows.keys() & {*self.victims, *cluster.terminating}
        self._paid: set[Hashable] = set()
        self._claimants: dict[str, int] = {}  # the sizes of bound pods with claims, by UID
        requested = measure.in_use() + self._claimed()
        self.running: Ints = np.minimum(requested, self.capacity)
        self.missing: Ints = requested - self.running
        leaving = np.zeros_like(requested)
        for pod in map(cluster.pods.__getitem__, self._leaving):
            leaving[cluster.nodes.numbers[pod.node]] += self._size(pod)
        self.draining: Ints = np.maximum(leaving - self.missing, 0)
        self.held: Ints = np.zeros_like(requested)
        self.promised: Ints = np.zeros_like(requested)
        self.kept = list(self._keep(view))
        self.ready: Mask = np.array([s is NodeState.READY for s in self.states], np.bool_)
        self.free: Ints = (self.capacity - self.running - self.held) * self.ready

    def bound(self) -> Iterator[tuple[Pod, int, int]]:
        """Each pod on a node, with its part of `running` and of `missing`."""
        names, pods = self._cluster.nodes.names(), list(filter(None, self._cluster.running.pods))
        short = {names[n]: self.missing.item(n) for n in np.flatnonzero(self.missing).tolist()}
        yield from ((pod, self._size(pod), 0) for pod in pods if pod.node not in short)
        last = [pod for pod in pods if pod.node in short] if short else []
        for pod in sorted(last, key=lambda pod: (pod.uid not in self._leaving, pod.key)):
            missing = min(size := self._size(pod), short[pod.node])
            short[pod.node] -= missing
            yield pod, size - missing, missing

    def waiting(self) -> Iterator[tuple[Pod, int]]:
        """A claim that a bound pod has is not waited for."""
        paid = set(self._paid)
        return ((pod, self.measure.size(pod, paid)) for pod in self._cluster.pending.values())

    def totals(self, among: Mask | None = None) -> UseTotals:
        """Of these nodes, for which no pod waits in particular; else of the whole pool."""
        nodes = self.ours if among is None else self.ours & among
        idle = self.capacity - self.running - self.held
        whole = nodes & (self.free == self.capacity) & (self.capacity > 0)
        types = self._cluster.nodes.types().domain
        parts = ("capacity", "running", "held", "draining", "promised", "missing", "free")
        return UseTotals(
            **{name: int(getattr(self, name)[nodes].sum()) for name in parts},
            waiting=sum(size for _, size in self.waiting()) if among is None else 0,
            unavailable=int(idle[nodes & ~self.ready].sum()),
            free_nodes=int(whole.sum()),
            on_free_nodes=int(self.capacity[whole].sum()),
            largest_gang=int(np.bincount(types[whole] + 1, self.capacity[whole]).max(initial=0)),
        )

    def by(self, key: Callable[[Pod, str], str]) -> dict[str, RoomUse]:
        """`key` is given a pod and its node, which is empty for one that waits."""
        uses: dict[str, RoomUse] = {}
        names = self._cluster.nodes.names()
        others = {names[number] for number in np.flatnonzero(~self.ours).tolist()}

        def use_of(pod: Pod, node: str) -> RoomUse:
            return uses.get(name := key(pod, node)) or uses.setdefault(name, RoomUse())

        for pod, size, missing in self.bound():
            if (size or missing) and pod.node not in others:
                use = use_of(pod, pod.node)
                use.running += size
                use.missing += missing
                use.draining += size if pod.uid in self._leaving else 0
        for _, pod, node, held, promised in self.kept:
            if (held or promised) and node not in others:
                use = use_of(pod, node)
                use.held += held
                use.promised += promised
        for pod, size in self.waiting():
            if size:
                use_of(pod, "").waiting += size
        return uses

    def _size(self, pod: Pod) -> int:
        return self._claimants.get(pod.uid) or self.measure.requested(pod.needs.requests)

    def _claimed(self) -> Ints:
        """Of the pods that share a claim, one that stays has it."""
        cluster, claimed = self._cluster, np.zeros_like(self.capacity)
        rows = cluster.running.special if self.measure.has_devices else ()
        pods = (pod for pod in map(cluster.running.pod, rows) if pod.claims)
        for pod in sorted(pods, key=lambda pod: (pod.uid in self._leaving, pod.name)):
            self._claimants[pod.uid] = size = self.measure.size(pod, self._paid)
            number = cluster.nodes.numbers[pod.node]
            claimed[number] += size - self.measure.requested(pod.needs.requests)
        return claimed

    def _keep(self, view: View) -> Iterator[Kept]:
        """Holds overlap, as where a plan goes ahead of a reservation: the firm one has the room."""
        nodes, paid, seen = self._cluster.nodes, set(self._paid), set(self._cluster.running.rows)
        for hold in sorted(view.holds, key=lambda h: (h.kind is HoldKind.RESERVATION, h.root)):
            freeing: Counter[str] = Counter()
            for pod, _ in hold.victims:
                freeing[pod.node] += self._size(pod)
            for pod, node in sorted(hold.placements, key=lambda each: each[0].name):
                if node in nodes.by_name and (pod.placeholder or pod.uid not in seen):
                    seen.add(pod.uid)
                    size = self.measure.size(pod, paid)
                    freed = min(size, freeing[node])
                    freeing[node] -= freed
                    yield Kept(hold.root, pod, node, *self._take(nodes.numbers[node], size, freed))
        for claim, number, size in self.measure.unpaid(paid):  # allocated, though no pod has it
            root = GroupKey("", claim.namespace, f"resourceclaim/{claim.name}")
            pod = Pod(claim.namespace, claim.name, str(root), placeholder=True)
            yield Kept(root, pod, nodes.names()[number], *self._take(number, size, 0))

    def _take(self, node: int, size: int, freed: int) -> tuple[int, int]:
        """A hold takes what its own victims leave, then idle room, then what others will leave."""
        running = self.running.item(node)
        idle = self.capacity.item(node) - running - self.held.item(node)
        unpromised = running - self.promised.item(node)
        held = min(idle, size - min(freed, unpromised))
        promised = min(unpromised, size - held)
        self.held[node] += held
        self.promised[node] += promised
        return held, promised


class Window(NamedTuple):
    """The nodes whose maintenance begins at one time."""

    at: float
    nodes: list[str]
    capacity: int


def windows_of(cluster: Cluster, measure: RoomMeasure) -> list[Window]:
    nodes, by_time = cluster.nodes, dict[float, list[str]]()
    for name, node in sorted(nodes.closing.items()):
        by_time.setdefault(node.maintenance, []).append(name)
    return [
        Window(at, names, int(measure.capacity[[nodes.numbers[name] for name in names]].sum()))
        for at, names in sorted(by_time.items())
    ]
