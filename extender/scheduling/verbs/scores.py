"""Scores for a lone pod's nodes, which keep whole nodes and racks free for gangs.

kube-scheduler adds ten times the extender's `weight` for each point, and its own spreading is worth
up to 400. With the shipped weight of 10, a lead of `PACKING_LEAD` points decides, and the three
points that a pod without an accelerator can get only advise.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from extender.cluster.state import Cluster
from extender.objects import matching
from extender.objects.pod import Pod
from extender.objects.policy import PACKING_LEAD
from extender.objects.resources import is_accelerator, is_gpu
from extender.planning.room import ledger
from extender.planning.rules import swap

MAX_SCORE = 10


def packing(cluster: Cluster, pod: Pod, names: Sequence[str], levels: Sequence[str]) -> list[int]:
    """A pod with an accelerator is sent to one node, the fullest of those that it likes best.

    One node leads even among equals. The scheduler is ahead of the watch in a burst, and would
    spread over any that tie; it stops offering that node once it is full.
    """
    needs, number = pod.needs, cluster.nodes.numbers.get
    asked = [name for name, _ in needs.requests if is_accelerator(name)]
    accelerated = bool(asked or pod.claims)
    liking = np.array(swap.liking(cluster, pod, names)) if needs.swap else np.zeros(len(names))
    # -1 for a node that the watch has yet to show.
    numbers = np.array([number(name, -1) for name in names], dtype=np.int64)
    if not names or needs.soft_rules or (not accelerated and pod.scheduler == "default-scheduler"):
        score = liking + bool(needs.swap)  # the rest is the scheduler's to weigh
    elif accelerated:
        fullness = _fullness(cluster, [*asked, "cpu"][0], True, levels)[numbers]
        liked = _best_liked(cluster, pod, numbers, liking)
        score = np.where(liked, np.rint(fullness * (1 - PACKING_LEAD / MAX_SCORE)), 0)
        score[np.lexsort((numbers, -fullness, ~liked))[0]] = MAX_SCORE
    else:
        fullness = _fullness(cluster, "cpu", False, levels)[numbers]
        score = np.ceil(fullness / 10 + 1 + liking if needs.swap else 0.3 * fullness)
    scores: list[int] = score.astype(np.int64).tolist()
    return scores


def _fullness(
    cluster: Cluster, resource: str, accelerated: bool, levels: Sequence[str]
) -> NDArray[np.float64]:
    """From 0 to 10 for each node, and for an unknown one last.

    A node in use beats an empty one, a fuller one a less full one, and a rack in use a free one.
    A pod without an accelerator is kept off nodes whose accelerators are all free.
    """
    nodes, size = cluster.nodes, len(cluster.nodes)
    columns = [resource, *filter(is_gpu, nodes.allocatable.names())]
    capacity, used = np.zeros((2, size + 1, len(columns)), dtype=np.int64)
    capacity[:size], used[:size] = ledger.capacity(cluster, columns), ledger.used(cluster, columns)
    share = np.minimum(used[:, 0] / np.maximum(capacity[:, 0], 1), 1)
    score = np.where(share > 0, 3 + 4 * share, 1)
    if not accelerated:
        score[(capacity[:, 1:].sum(axis=1) > 0) & (used[:, 1:].sum(axis=1) == 0)] = 0
    levels = levels or [key for key, _ in cluster.forest.topology_keys.most_common(1)]
    for index, level in enumerate(levels):  # three points, of which the tightest has the most
        domain = nodes.topology(level).domain + 1
        in_use = np.bincount(domain, weights=share[:size]) > 0
        points = 3 * 2 ** (len(levels) - 1 - index) / (2 ** len(levels) - 1)
        score[:size] += points * (in_use[domain] | (domain == 0))
    return score


def _best_liked(
    cluster: Cluster, pod: Pod, numbers: NDArray[np.int64], liking: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """By swap, then `PreferNoSchedule`, then preferred node affinity, which packing outvotes."""
    nodes, rules = cluster.nodes, pod.needs.nodes
    key = ("welcome", rules.tolerations)
    welcome = nodes.where(key, lambda node: matching.tolerates(rules, node, soft=True))
    liked: NDArray[np.bool_] = liking == liking.max()
    for by_node in (welcome, nodes.preference(rules)):
        if by_node is not None:
            values = np.append(by_node, 0)[numbers]
            liked &= values == values[liked].max()
    return liked
