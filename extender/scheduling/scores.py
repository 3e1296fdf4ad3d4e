"""Scores for a lone pod's nodes, which keep whole nodes and racks free for gangs."""

from collections.abc import Sequence

import numpy as np

from extender.cluster.state import Cluster
from extender.objects.pod import Pod
from extender.planning.rules import swap

MAX_SCORE = 10


def packing(cluster: Cluster, pod: Pod, names: Sequence[str]) -> list[int]:
    """A node in use beats an empty one, a fuller one a less full one, and a rack in use a free one.

    Use is measured by the accelerator that the pod asks for, else by CPU. A pod without one is
    kept off nodes whose accelerators are all free.
    """
    nodes, size = cluster.nodes, len(cluster.nodes)
    asked = [name for name, _ in pod.needs.requests if "/" in name]
    columns = [*asked[:1], "cpu"][:1] + [n for n in nodes.allocatable.names() if n.endswith("/gpu")]
    # One more row than there are nodes, for the -1 of a node that the watch has yet to show.
    capacity = nodes.allocatable.matrix(size + 1, columns)
    used = cluster.running.used.matrix(size + 1, columns)
    share = np.minimum(used[:, 0] / np.maximum(capacity[:, 0], 1), 1)
    score = np.where(share > 0, 3 + 4 * share, 1)
    score[(capacity[:, 1:].sum(axis=1) > 0) & (used[:, 1:].sum(axis=1) == 0) & (not asked)] = 0
    if keys := cluster.forest.topology_keys:
        domain = nodes.topology(keys.most_common(1)[0][0]).domain + 1
        in_use = np.bincount(domain, weights=share[:size]) > 0
        score[:size] += 3 * (in_use[domain] | (domain == 0))
    number = nodes.numbers.get
    chosen = score[[number(name, -1) for name in names]]
    if pod.needs.swap:
        chosen = (chosen + MAX_SCORE * (1 + np.array(swap.liking(cluster, pod, names)))) / 3
    scores: list[int] = np.rint(chosen).astype(np.int64).tolist()
    return scores
