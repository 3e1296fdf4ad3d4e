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


class Removal:
    """Changes the cluster, and remembers what it has taken out."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.steps: list[str] = []  # in words
        self.drained: set[str] = set()
        self.displaced: list[Displaced] = []
        self.deleted: list[Pod] = []  # those that took room

    def drain(self, name: str, flag: str = "--drain") -> None:
        """As kubectl does: cordon the node, and delete all but its DaemonSets' and static pods."""
        cluster = self._cluster
        node = cluster.nodes.by_name.get(name)
        if node is None:
            raise BadInput("", f"there is no node named {show(name)}", flag)
        cluster.put(NODE, ("", name), (replace(node, taints=(*node.taints, _CORDON)),))
        self.drained.add(name)
        self.steps.append(f"node {name} were drained")
        for pod in [pod for pod in cluster.running.pods if pod and pod.node == name]:
            if pod.controller not in ("DaemonSet", "Node") and not pod.terminating:
                returns = bool(pod.controller)
                again = replace(
                    pod, uid=f"{pod.uid}/again", node="", nominated="", record="", started=0.0
                )
                cluster.put_pod((pod.namespace, pod.name), again if returns else None)
                self.displaced.append(Displaced(pod, returns))

    def remove(self, text: str, namespace: str | None) -> None:
        """A node goes like a drained one. Anything else goes with all its pods, for good."""
        kind, _, name = text.partition("/")
        if kind.lower() in ("node", "nodes", "no"):
            return self.drain(name, "--without")
        cluster, target = self._cluster, parse_target(text)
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
        self.steps.append(f"{text} were deleted")
        self.deleted += [pod for pod in pods if pod.uid in cluster.running.rows]
        # One that a node before it displaced does not come back either.
        again = {pod.uid for pod in pods}
        self.deleted += [pod for pod, _ in self.displaced if f"{pod.uid}/again" in again]
        self.displaced = [each for each in self.displaced if f"{each.pod.uid}/again" not in again]
        for pod in pods:
            cluster.put_pod((pod.namespace, pod.name), None)
        for key in [key for root in roots for key in cluster.forest.beneath(root)]:
            cluster.forest.put(key, None)

    def lone_trees(self) -> list[Tree]:
        """Of the displaced pods without a group, which `plan` otherwise leaves to the scheduler."""
        cluster = self._cluster
        pods = (cluster.pod_named(pod.namespace, pod.name) for pod, _ in self.displaced)
        return [tree_of(cluster, lone_key(p)) for p in pods if p and not cluster.forest.group_of(p)]

    def displaced_document(self, results: Sequence[Planned]) -> list[Json]:
        nodes = {pod.key: node for each in results for pod, _, node in each.decision.assignments}
        return [
            {"pod": pod.key, "from": pod.node, "to": nodes.get(pod.key), "recreated": returns}
            for pod, returns in sorted(self.displaced, key=lambda each: natural(each.pod.key))
        ]


def destination(displaced: Json) -> str:
    return displaced["to"] or (
        "<waits>" if displaced["recreated"] else "<lost: it has no controller>"
    )


def displaced_lines(document: Sequence[Json]) -> Iterator[str]:
    if document:
        rows = ((each["pod"], each["from"], destination(each)) for each in document)
        yield from table(("DISPLACED", "FROM", "TO"), rows)
        yield ""
