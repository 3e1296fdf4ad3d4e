"""The trees that people would call waiting, whether or not there is anything to plan."""

from collections.abc import Container, Iterator

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.policy import Policy
from extender.planning.stages.fitting import sized, sizing_of
from extender.planning.teams.rights import place_now
from extender.planning.trees.tree import Tree, root_of, tree_of
from extender.teams.turns import recall_turns


def waiting_trees(cluster: Cluster) -> list[Tree]:
    """In queue order: the trees with a pending member, and those with no member at all."""
    forest = cluster.forest
    roots = {forest.root_of(key) for key in (*forest.groups, *forest.members)}
    trees = (as_queued(cluster, root) for root in sorted(roots))
    recall_turns(cluster)
    return sorted((t for t in trees if _waits(cluster, t)), key=lambda t: place_now(cluster, t))


def waiting_in(cluster: Cluster, policy: Policy, planned: Container[str]) -> Iterator[str]:
    """The namespace of each tree or lone pod with a pending pod whose UID is not `planned`."""
    pods = (pod for pod in cluster.pending.values() if pod.uid not in planned and not pod.gated)
    for root in {root_of(cluster, pod) for pod in pods if policy.serves(pod.scheduler)}:
        yield root.namespace


def as_queued(cluster: Cluster, root: GroupKey) -> Tree:
    """A Job that waits to be fitted has the pods of its best size."""
    tree = tree_of(cluster, root)
    sizing = sizing_of(cluster, tree)
    return sized(cluster, tree, sizing, sizing.sizes[0]) if sizing else tree


def _waits(cluster: Cluster, tree: Tree) -> bool:
    if any(tree.pending()):
        return True
    if any(leaf.gated for leaf in tree.leaves.values()):
        return tree.root not in tree.at_minimum()
    root = tree.groups.get(tree.root)
    if root is not None and root.queue and root.suspended:
        return True
    started = root is None or root.foreign or (root.condition and root.condition.status)
    return not started and not any(key in cluster.forest.members for key in tree.leaves)
