"""When the pods that are billed were bound, and when they ended."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from extender.cluster.state import Change, Cluster
from extender.objects.needs import Amounts
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.resources import counts_as_gpu, is_accelerator
from extender.objects.team import DEVICES_SUFFIX


def note_runs(cluster: Cluster, changes: Iterable[Change], clock: Callable[[], float]) -> None:
    """Every replica does this, so that the next leader knows what ran while there was none."""
    for old, new in changes:
        if isinstance(old, Pod) and old.node and not old.finished and requested_gpus(old):
            ended = not isinstance(new, Pod) or new.finished or is_abandoned(cluster, new)
            if ended and not is_abandoned(cluster, old):
                cluster.exits.append((clock(), old))
        elif isinstance(old, Pod) and not old.node and isinstance(new, Pod) and new.node:
            cluster.binds.append((new.uid, clock()))
        elif isinstance(old, Node) and not old.silent_since:
            there = (pod for pod in cluster.terminating.values() if pod.node == old.name)
            cluster.exits.extend((clock(), pod) for pod in there if is_abandoned(cluster, pod))


def is_abandoned(cluster: Cluster, pod: Pod) -> bool:
    """It has been deleted, and only stays because no kubelet is there to end it."""
    node = cluster.nodes.by_name.get(pod.node)
    return pod.terminating and (node is None or bool(node.silent_since))


def requested_gpus(pod: Pod) -> int:
    return _billed(pod.needs.requests)


@lru_cache(4096)
def _billed(requests: Amounts) -> int:
    return sum(amount for name, amount in requests if is_billed(name))


def is_billed(name: str) -> bool:
    """Every accelerator is billed. Of DRA's devices, only a class of GPUs is known to be one."""
    return counts_as_gpu(name) or (is_accelerator(name) and not name.endswith(DEVICES_SUFFIX))
