"""The empty cluster that a replay starts on."""

from collections.abc import Iterable
from dataclasses import replace

from extender.cluster.state import Cluster
from extender.objects.node import Node
from extender.objects.policy import Policy
from extender.translate.kinds import NODE

_NODE_STATE = "node.kubernetes.io/"  # the prefix of the taints of a cordoned or broken node


def add_nodes(cluster: Cluster, count: int, gpus: int, resource: str) -> None:
    _put(cluster, (Node(f"node-{number}", {}, ((resource, gpus),)) for number in range(count)))


def open_to_jobs(cluster: Cluster) -> None:
    """Jobs are taken to tolerate the taints that mark a pool, but not to use a cordoned node."""
    nodes = list(cluster.nodes.by_name.values())
    _put(cluster, (replace(node, taints=()) for node in nodes if not _out_of_use(node)))


def gpus_by_node(cluster: Cluster, policy: Policy, resource: str) -> list[int]:
    """Of the nodes that jobs may use."""
    nodes = cluster.nodes
    usable = nodes.usable(policy.pool)
    numbers = (nodes.numbers[name] for name, node in nodes.by_name.items() if not node.taints)
    return [gpus for n in numbers if usable[n] and (gpus := nodes.allocatable.at(n, resource))]


def _out_of_use(node: Node) -> bool:
    return any(taint.key.startswith(_NODE_STATE) for taint in node.taints)


def _put(cluster: Cluster, nodes: Iterable[Node]) -> None:
    for node in nodes:
        cluster.put(NODE, ("", node.name), (node,))
