"""Other nodes that would serve a plan as well, for members that depend on room alone."""

from collections.abc import Iterator, Sequence

import numpy as np

from extender.cluster.state import Cluster
from extender.objects.needs import Needs
from extender.objects.policy import Policy
from solver.problem import Problem


def indifferent(problem: Problem) -> bool:
    """Whether the tree has no wish that tells two nodes with the same room apart."""
    return not any(group.topology or group.preferred for group in problem.root.walk()) and all(
        shape.preference is None for shape in problem.shapes
    )


def most_feasible(problem: Problem) -> int:
    """The most nodes that pass kube-scheduler's filters for any one member."""
    return max(
        int((shape.eligible & (shape.requests <= problem.free.clip(0)).all(axis=1)).sum())
        for shape in problem.shapes
    )


def equal_nodes(
    cluster: Cluster, policy: Policy, needs: Needs, count: int, planned: str, among: Sequence[str]
) -> Iterator[str]:
    """Nodes of the planned one's size, no emptier, with room for `count` pods that nobody keeps."""
    nodes, asked = cluster.nodes, dict(needs.requests)
    if planned not in nodes.by_name:
        return
    scarce = [name for name in asked if "/" in name] or ["cpu"]
    scarce += [n for n in nodes.allocatable.names() if n.endswith("/gpu") and n not in scarce]
    names, rules, own = [*scarce, *asked], needs.nodes, nodes.numbers[planned]
    offered = np.array([nodes.numbers[name] for name in among if name in nodes.by_name], np.int64)
    capacity = nodes.allocatable.matrix(len(nodes), names)[[own, *offered]]
    used = cluster.running.used.matrix(len(nodes), names)[[own, *offered]]
    compact = ((capacity == capacity[0]) & (used >= used[0]))[1:, : len(scarce)].all(axis=1)
    fits = ((capacity - used)[1:, len(scarce) :] // count >= list(asked.values())).all(axis=1)
    eligible = nodes.usable(policy.pool) & nodes.selected(rules) & nodes.tolerated(rules)
    nominated = {pod.nominated for pod in cluster.nominated.values()}
    # From the end, as a solve that is under way takes equal nodes from the start.
    for number in np.sort(offered[compact & fits & eligible[offered]])[::-1].tolist():
        name = nodes.names()[number]
        if name not in cluster.holds.on_node and name not in nominated:
            yield name
