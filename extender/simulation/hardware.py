"""The empty cluster that a replay starts on, and a history's jobs in its terms."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from extender.cluster.state import Cluster
from extender.objects.node import Node
from extender.objects.policy import Policy
from extender.objects.submission import Submission
from extender.translate.kinds import NODE

_NODE_STATE = "node.kubernetes.io/"  # the prefix of the taints of a cordoned or broken node


def add_nodes(cluster: Cluster, count: int, gpus: int, resource: str, node_type: str = "") -> None:
    first = len(cluster.nodes.by_name)
    labels = {cluster.nodes.type_label: node_type} if node_type else {}
    _put(cluster, (Node(f"node-{first + n}", labels, ((resource, gpus),)) for n in range(count)))


def open_to_jobs(cluster: Cluster) -> None:
    """Jobs are taken to tolerate the taints that mark a pool, but not to use a cordoned node."""
    nodes = list(cluster.nodes.by_name.values())
    _put(cluster, (replace(node, taints=()) for node in nodes if not _out_of_use(node)))


def gpus_by_type(cluster: Cluster, policy: Policy, resource: str) -> dict[str, list[int]]:
    """Of each node that jobs may use. Those with no type are under the empty name."""
    nodes, found = cluster.nodes, dict[str, list[int]]()
    usable = nodes.usable(policy.pool)
    for name, node in nodes.by_name.items():
        gpus = nodes.allocatable.at(nodes.numbers[name], resource)
        if gpus and usable[nodes.numbers[name]] and not node.taints:
            found.setdefault(nodes.type_of(name), []).append(gpus)
    return found


def fitted(jobs: Sequence[Submission], sizes: dict[str, list[int]]) -> list[Submission]:
    """With the cluster's names for their node types, and with pods that fit its nodes.

    A job whose types the cluster does not have may run on any node.
    """

    @cache
    def place(wanted: tuple[str, ...], partition: str) -> tuple[tuple[str, ...], int]:
        types = _matching(wanted, sizes) or _matching((partition,), sizes)
        return types, max(max(sizes[name]) for name in types or sizes)

    places = (place(job.node_types, job.partition) for job in jobs)
    return [
        split(replace(job, node_types=types), largest)
        for job, (types, largest) in zip(jobs, places, strict=True)
    ]


def split(job: Submission, node_gpus: int) -> Submission:
    """Where only its total is known, into the fewest equal pods that fit a node."""
    if not job.unsplit:
        return job
    size = next(size for size in range(min(node_gpus, job.gpus), 0, -1) if not job.gpus % size)
    return replace(job, pods=job.gpus // size, pod_gpus=size, unsplit=False)


def _matching(wanted: Iterable[str], types: Iterable[str]) -> tuple[str, ...]:
    """The type of the same name; else those with its words, as NVIDIA-A100-SXM4 has a100."""
    words, found = {name: _words(name) for name in types}, set[str]()
    for asked in filter(None, map(_words, wanted)):
        same = [name for name, has in words.items() if has == asked]
        found.update(same or (name for name, has in words.items() if has > asked))
    return tuple(sorted(found))


def _words(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z0-9]+", name.lower()))


def _out_of_use(node: Node) -> bool:
    return any(taint.key.startswith(_NODE_STATE) for taint in node.taints)


def _put(cluster: Cluster, nodes: Iterable[Node]) -> None:
    for node in nodes:
        cluster.put(NODE, ("", node.name), (node,))
