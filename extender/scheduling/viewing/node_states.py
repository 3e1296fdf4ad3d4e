"""Why an ordinary job cannot start on a node, in one word, for pages and tables."""

from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from itertools import chain

from extender.cluster.state import Cluster
from extender.objects.matching import tolerates
from extender.objects.needs import NodeRules
from extender.objects.node import Node, Taint
from extender.objects.resources import counts_as_gpu, is_accelerator
from extender.objects.selectors import Selector
from extender.scheduling.viewing.measure import RoomMeasure


class NodeState(StrEnum):
    READY = "Ready"
    OUT_OF_SERVICE = "OutOfService"
    UNREACHABLE = "Unreachable"
    NOT_READY = "NotReady"
    CORDONED = "Cordoned"
    LEAVING = "Leaving"
    INVALID = "Invalid"
    TAINTED = "Tainted"
    OTHER_POOL = "OtherPool"  # `--node-selector` leaves it out
    DELETED = "Deleted"


_BY_TAINT = {
    "node.kubernetes.io/out-of-service": NodeState.OUT_OF_SERVICE,
    "node.kubernetes.io/unreachable": NodeState.UNREACHABLE,
    "node.kubernetes.io/not-ready": NodeState.NOT_READY,
    "node.kubernetes.io/unschedulable": NodeState.CORDONED,
}
_LOST = {
    NodeState.OUT_OF_SERVICE: "is out of service",
    NodeState.UNREACHABLE: "is unreachable",
    NodeState.NOT_READY: "is not ready",
}


def lost_nodes(cluster: Cluster) -> dict[str, str]:
    """Those whose pods no longer work, each with why. Nothing if no node is known at all."""
    nodes = cluster.nodes

    def why(name: str) -> str:
        node = nodes.by_name.get(name)
        return _LOST.get(_state(node, set()), "") if node else "has been deleted"

    def compute() -> dict[str, str]:
        return {name: text for name in nodes.numbers if (text := why(name))}

    return nodes.cached("lost", compute) if nodes.by_name else {}


def node_states(cluster: Cluster, pool: Selector, measure: RoomMeasure) -> list[NodeState]:
    """By the node's number."""
    records = cluster.nodes.records()
    ours = [node if node and pool.matches(node.labels) else None for node in records]
    offering = [node for node, size in zip(ours, measure.capacity, strict=True) if node and size]
    usual = set(_usual_taints(cluster, offering, measure))
    return [
        _state(node, usual) if node else NodeState.OTHER_POOL if known else NodeState.DELETED
        for node, known in zip(ours, records, strict=True)
    ]


def _state(node: Node, usual: set[Taint]) -> NodeState:
    for key, state in _BY_TAINT.items() if node.taints else ():
        if any(taint.key == key for taint in node.taints):
            return state
    if node.leaving or node.error:
        return NodeState.LEAVING if node.leaving else NodeState.INVALID
    return NodeState.READY if usual.issuperset(node.taints) else NodeState.TAINTED


def _usual_taints(cluster: Cluster, nodes: list[Node], measure: RoomMeasure) -> Iterator[Taint]:
    """Those that mark a pool of accelerators, and so keep none of its jobs out.

    Such a taint is named for an accelerator, or is on most nodes while jobs tolerate it.
    """

    def asking() -> Iterator[NodeRules]:
        pods = chain(filter(None, cluster.running.pods), cluster.pending.values())
        jobs = (pod for pod in pods if pod.controller not in ("DaemonSet", "Node"))
        return (pod.needs.nodes for pod in jobs if measure.size(pod, set()))

    offered = set(filter(is_accelerator, cluster.nodes.allocatable.names()))
    for taint, count in Counter(taint for node in nodes for taint in node.taints).items():
        if taint.key in offered or counts_as_gpu(taint.key):
            yield taint
        elif 2 * count > len(nodes) and not taint.key.startswith("node.kubernetes.io/"):
            tainted = Node("", taints=(taint,))
            untried = count == len(nodes) and not any(asking())
            if untried or any(tolerates(rules, tainted) for rules in asking()):
                yield taint
