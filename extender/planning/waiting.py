"""The trees that people would call waiting, whether or not there is anything to plan."""

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.planning.fitting import sized, sizing_of
from extender.planning.rights import rights_of
from extender.planning.tree import Tree, tree_of


def waiting_trees(cluster: Cluster) -> list[Tree]:
    """In queue order: the trees with a pending member, and those with no member at all."""
    forest = cluster.forest
    roots = {forest.root_of(key) for key in (*forest.groups, *forest.members)}
    trees = (as_queued(cluster, root) for root in sorted(roots))
    return sorted((t for t in trees if _waits(cluster, t)), key=lambda t: rights_of(t).place)


def as_queued(cluster: Cluster, root: GroupKey) -> Tree:
    """A Job that waits to be fitted has the pods of its best size."""
    tree = tree_of(cluster, root)
    sizing = sizing_of(cluster, tree)
    return sized(cluster, tree, sizing, sizing.sizes[0]) if sizing else tree


def _waits(cluster: Cluster, tree: Tree) -> bool:
    if any(tree.pending()):
        return True
    if any(leaf.gated for leaf in tree.leaves.values()):
        return tree.root not in tree.standing()
    root = tree.groups.get(tree.root)
    if root is not None and root.queue and root.suspended:
        return True
    started = root is None or root.foreign or (root.condition and root.condition.status)
    return not started and not any(key in cluster.forest.members for key in tree.leaves)
