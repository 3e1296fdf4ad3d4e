"""`plan --drain` and `--without`: taking things out of a cluster, and whom that displaces."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.objects.kind import Json
from extender.objects.node import Taint
from extender.objects.pod import Pod
from extender.planning.trees.tree import Tree, lone_key, root_of, tree_of
from extender.scheduling.viewing.ordinary import owner_of
from extender.simulation.planner import Planned
from extender.translate.errors import BadInput, show
from extender.translate.kinds import NODE
from extender.views.target import parse_target, roots_named
from extender.views.text import natural, table

_CORDON = Taint("node.kubernetes.io/unschedulable")


class Displaced(NamedTuple):
    pod: Pod  # as it ran
    returns: bool  # a controller makes another


def drain(cluster: Cluster, name: str, flag: str = "--drain") -> list[Displaced]:
    """As kubectl does: cordon the node, and delete all but its DaemonSets' and static pods."""
    node = cluster.nodes.by_name.get(name)
    if node is None:
        raise BadInput("", f"there is no node named {show(name)}", flag)
    cluster.put(NODE, ("", name), (replace(node, taints=(*node.taints, _CORDON)),))
    displaced = []
    for pod in [pod for pod in cluster.running.pods if pod and pod.node == name]:
        if pod.controller not in ("DaemonSet", "Node") and not pod.terminating:
            returns = bool(pod.controller)
            again = replace(
                pod, uid=f"{pod.uid}/again", node="", nominated="", record="", started=0.0
            )
            cluster.put_pod((pod.namespace, pod.name), again if returns else None)
            displaced.append(Displaced(pod, returns))
    return displaced


def remove(cluster: Cluster, text: str, namespace: str | None) -> list[Displaced]:
    """A node goes like a drained one. Anything else goes with all its pods, and they stay away."""
    kind, _, name = text.partition("/")
    if kind.lower() in ("node", "nodes", "no"):
        return drain(cluster, name, "--without")
    target = parse_target(text)
    if not target.kind:
        raise BadInput("", f"{show(text)} is not KIND/NAME, such as job/train", "--without")
    roots = roots_named(cluster, target, namespace) if target.kind != "pod" else []
    pods = [
        pod
        for pod in cluster.pods.values()
        if namespace in (None, pod.namespace)
        and (
            root_of(cluster, pod) in roots
            or target.names(pod.ref)
            or target.names(owner_of(cluster, pod))
        )
    ]
    spaces = sorted({pod.namespace for pod in pods})
    if not pods and not roots:
        raise BadInput("", f"there is no {target.kind} named {show(target.name)}", "--without")
    if len(spaces) > 1:
        problem = f"{show(text)} is in {spaces[0]} and {spaces[1]}: choose with -n"
        raise BadInput("", problem, "--without")
    for pod in pods:
        cluster.put_pod((pod.namespace, pod.name), None)
    for key in [key for root in roots for key in cluster.forest.beneath(root)]:
        cluster.forest.put(key, None)
    return []


def lone_trees(cluster: Cluster, displaced: Sequence[Displaced]) -> list[Tree]:
    """Of the displaced pods without a group, which `plan` otherwise leaves to kube-scheduler."""
    pods = (cluster.pod_named(each.pod.namespace, each.pod.name) for each in displaced)
    return [tree_of(cluster, lone_key(p)) for p in pods if p and not cluster.forest.group_of(p)]


def displaced_document(displaced: Sequence[Displaced], results: Sequence[Planned]) -> list[Json]:
    nodes = {pod.key: node for result in results for pod, _, node in result.decision.assignments}
    return [
        {"pod": pod.key, "from": pod.node, "to": nodes.get(pod.key), "recreated": returns}
        for pod, returns in sorted(displaced, key=lambda each: natural(each.pod.key))
    ]


def displaced_lines(document: Sequence[Json]) -> Iterator[str]:
    def where(each: Json) -> str:
        return each["to"] or ("<waits>" if each["recreated"] else "<lost: it has no controller>")

    if document:
        yield from table(
            ("DISPLACED", "FROM", "TO"), ((d["pod"], d["from"], where(d)) for d in document)
        )
        yield ""
