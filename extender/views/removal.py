"""`plan --drain` and `--without`: taking things out of a cluster, and whom that displaces."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.objects.kind import Json
from extender.objects.node import Taint
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.planning.trees.draining import goes_with, is_drained
from extender.planning.trees.tree import Tree, lone_key, root_of, tree_of
from extender.scheduling.viewing.ordinary import owner_of
from extender.simulation.planner import Planned
from extender.translate.errors import BadInput, closest, show
from extender.translate.kinds import NODE
from extender.translate.selectors import parse_selector
from extender.views.target import parse_target, roots_named
from extender.views.text import natural, table

_CORDON = Taint("node.kubernetes.io/unschedulable")


class Displaced(NamedTuple):
    pod: Pod  # as it ran
    returns: bool  # a controller makes another


class Removal:
    """Changes the cluster, and remembers what it has taken out."""

    def __init__(self, cluster: Cluster, policy: Policy | None = None) -> None:
        self._cluster, self._policy = cluster, policy or Policy(schedulers=None)
        self.steps: list[str] = []  # in words
        self.drained: set[str] = set()
        self.displaced: list[Displaced] = []
        self.deleted: list[Pod] = []  # those that took room

    def drain(self, wanted: str, flag: str = "--drain") -> None:
        """As `gangsat drain` does, for a node's name or a label selector."""
        cluster, names = self._cluster, nodes_meant(self._cluster, wanted, flag)
        for name in names:
            node = cluster.nodes.by_name[name]
            cluster.put(NODE, ("", name), (replace(node, taints=(*node.taints, _CORDON)),))
        self.drained.update(names)
        self.steps.append(
            f"{'node' if names == [wanted] else 'the nodes with'} {wanted} were drained"
        )
        going: dict[str, Pod] = {}
        for pod in [pod for pod in cluster.running.pods if pod and pod.node in self.drained]:
            if is_drained(self._policy, pod) and pod.uid not in going:
                going |= {p.uid: p for p in goes_with(cluster, self._policy, pod) or [pod]}
        for pod in going.values():
            again = replace(
                pod, uid=f"{pod.uid}/again", node="", nominated="", record="", started=0.0
            )
            cluster.put_pod((pod.namespace, pod.name), again if pod.controller else None)
            self.displaced.append(Displaced(pod, bool(pod.controller)))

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


def nodes_meant(cluster: Cluster, text: str, flag: str) -> list[str]:
    """A node's name, or else a label selector. Raises `BadInput` if that leaves no node."""
    nodes = cluster.nodes.by_name
    if text in nodes:
        return [text]
    try:
        selector = parse_selector(text)
    except BadInput as error:
        raise error.at(flag) from None
    if selector.requirements and (found := [n for n in nodes if selector.matches(nodes[n].labels)]):
        return sorted(found, key=natural)
    if any(mark in text for mark in "=!( "):
        raise BadInput("", f"no node matches {show(text)}", flag)
    hint = f"; did you mean {near}?" if (near := closest(text, nodes)) else ""
    raise BadInput("", f"there is no node named {show(text)}{hint}", flag)


def destination(displaced: Json) -> str:
    return displaced["to"] or (
        "<waits>" if displaced["recreated"] else "<lost: it has no controller>"
    )


def displaced_lines(document: Sequence[Json]) -> Iterator[str]:
    if document:
        rows = ((each["pod"], each["from"], destination(each)) for each in document)
        yield from table(("DISPLACED", "FROM", "TO"), rows)
        yield ""
