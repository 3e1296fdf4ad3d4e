"""Who uses the accelerators, from a cluster and its View: for `gangsat top` and the gauges."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from extender.cluster.state import Cluster
from extender.objects.pod import Pod
from extender.objects.resources import gpus_in, is_gpu
from extender.objects.selectors import Selector
from extender.planning.causes.diagnosis import why_down
from extender.planning.room import ledger
from extender.scheduling.view import View


@dataclass(frozen=True, slots=True)
class GpuTotals:
    """In GPUs of every make. `held` is part of `waiting`, or is for pods that do not exist yet."""

    capacity: int = 0
    running: int = 0
    waiting: int = 0
    held: int = 0
    free: int = 0  # on a node that takes pods, and neither used nor held
    free_nodes: int = 0  # whose GPUs are all free
    largest_gang: int = 0  # the GPUs of those nodes
    largest_in_rack: int = 0


@dataclass(slots=True)
class GpuUse:
    running: int = 0
    waiting: int = 0
    held: int = 0


def gpus_of(pod: Pod) -> int:
    return gpus_in(pod.needs.requests)


def node_gpus(cluster: Cluster, view: View, pool: Selector) -> dict[str, tuple[int, int, int]]:
    """For each node of the pool that has GPUs: how many, how many are used, and how many free."""
    nodes = cluster.nodes
    names = list(filter(is_gpu, nodes.allocatable.names()))
    capacity = ledger.capacity(cluster, names).sum(axis=1)
    used = ledger.used(cluster, names).sum(axis=1)
    held = [placement for each in view.holds for placement in each.placements]
    available = nodes.usable(pool) & ~nodes.where("down", lambda node: bool(why_down(node)))
    free = ledger.idle(cluster, held, names).sum(axis=1) * available
    ours = nodes.where(("pool", pool), lambda node: pool.matches(node.labels)) & (capacity > 0)
    rows = zip(nodes.names(), capacity.tolist(), used.tolist(), free.tolist(), strict=True)
    return {name: (n, u, f) for (name, n, u, f), keep in zip(rows, ours, strict=True) if keep}


def totals(cluster: Cluster, view: View, pool: Selector, rack_key: str = "") -> GpuTotals:
    gpus = node_gpus(cluster, view, pool)
    whole = {name: free for name, (capacity, _, free) in gpus.items() if free == capacity}
    racks: Counter[str | None] = Counter()
    for name, free in whole.items():
        racks[cluster.nodes.by_name[name].labels.get(rack_key)] += free
    return GpuTotals(
        capacity=sum(capacity for capacity, _, _ in gpus.values()),
        running=sum(used for _, used, _ in gpus.values()),
        waiting=sum(map(gpus_of, cluster.pending.values())),
        held=sum(gpus_of(pod) for held in view.holds for pod, _ in held.placements),
        free=sum(free for _, _, free in gpus.values()),
        free_nodes=len(whole),
        largest_gang=sum(whole.values()),
        largest_in_rack=max((free for rack, free in racks.items() if rack is not None), default=0),
    )


def use_by(cluster: Cluster, view: View, key: Callable[[Pod, str], str]) -> dict[str, GpuUse]:
    """`key` is given a pod and its node, which is empty for one that waits."""
    uses: dict[str, GpuUse] = {}
    running = ((pod, pod.node) for pod in cluster.running.pods if pod)
    waiting = ((pod, "") for pod in cluster.pending.values())
    held = (placement for each in view.holds for placement in each.placements)
    for state, placements in (("running", running), ("waiting", waiting), ("held", held)):
        for pod, node in placements:
            if gpus := gpus_of(pod):
                use = uses.setdefault(key(pod, node), GpuUse())
                setattr(use, state, getattr(use, state) + gpus)
    return uses
