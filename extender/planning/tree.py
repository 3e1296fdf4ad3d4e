"""A tree as it stands now: who runs, who waits, and whether it can be planned at all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from extender.cluster.running import State
from extender.cluster.state import Cluster
from extender.objects.group import GroupKey, PodGroup
from extender.objects.pod import Pod


@dataclass(slots=True)
class Leaf:
    """The members of one group."""

    pending: list[Pod] = field(default_factory=list)  # ready to be planned, oldest first
    gated: list[Pod] = field(default_factory=list)
    running: list[Pod] = field(default_factory=list)
    succeeded: int = 0

    @property
    def counted(self) -> int:
        return len(self.running) + self.succeeded


@dataclass(slots=True)
class Tree:
    """The root may be missing from `groups`. A lone pod is a tree whose key has no API."""

    root: GroupKey
    groups: dict[GroupKey, PodGroup]  # parents first
    children: dict[GroupKey, list[GroupKey]]
    leaves: dict[GroupKey, Leaf]
    depth: int = 1
    losing: bool = False  # some members are victims whose deletion has yet to be seen

    @property
    def lone(self) -> bool:
        return not self.root.api

    def pending(self) -> Iterator[Pod]:
        return (pod for leaf in self.leaves.values() for pod in leaf.pending)

    def running(self) -> Iterator[Pod]:
        return (pod for leaf in self.leaves.values() for pod in leaf.running)

    def unbound(self) -> list[Pod]:
        return [pod for leaf in self.leaves.values() for pod in (*leaf.pending, *leaf.gated)]

    @property
    def priority(self) -> int:
        return min((pod.priority for pod in (*self.pending(), *self.running())), default=0)

    @property
    def may_preempt(self) -> bool:
        root = self.groups.get(self.root)
        return bool(root and root.may_preempt) and all(pod.may_preempt for pod in self.pending())

    def satisfied(self, key: GroupKey, count: Callable[[Leaf], int] = lambda x: x.counted) -> bool:
        """Whether a group reaches its minimum; by default with the members that are bound."""
        group = self.groups.get(key)
        if group is None:
            return False
        if not key.composite:
            return count(self.leaves[key]) >= group.minimum
        return sum(self.satisfied(child, count) for child in self.children[key]) >= group.minimum

    def standing(self) -> set[GroupKey]:
        """The groups that are satisfied, as are all their ancestors."""
        standing: set[GroupKey] = set()
        for key, group in self.groups.items():
            if (key == self.root or group.parent in standing) and self.satisfied(key):
                standing.add(key)
        return standing


def lone_key(pod: Pod) -> GroupKey:
    return GroupKey("", pod.namespace, pod.name)


def root_of(cluster: Cluster, pod: Pod) -> GroupKey:
    group = cluster.forest.group_of(pod)
    return lone_key(pod) if group is None else cluster.forest.root_of(group)


def tree_of(cluster: Cluster, root: GroupKey) -> Tree:
    if not root.api:
        return _lone_tree(cluster, root)
    depths = cluster.forest.beneath(root)
    tree = Tree(root, {}, {}, {}, max(depths.values()))
    for key in depths:
        if key.composite:
            tree.children[key] = []
        else:
            tree.leaves[key] = _leaf(cluster, tree, cluster.members(key))
        if (group := cluster.forest.groups.get(key)) is not None:
            tree.groups[key] = group
            if key != root and group.parent is not None:
                tree.children[group.parent].append(key)
    return tree


def _lone_tree(cluster: Cluster, root: GroupKey) -> Tree:
    tree = Tree(root, {}, {}, {root: Leaf()})
    pod = cluster.pod_named(root.namespace, root.name)
    if pod is not None and cluster.forest.group_of(pod) is None:
        tree.groups[root] = PodGroup(root, pod.ref, pod.created, foreign=True)
        tree.leaves[root] = _leaf(cluster, tree, [pod])
    return tree


def _leaf(cluster: Cluster, tree: Tree, members: list[Pod]) -> Leaf:
    leaf = Leaf()
    for pod in sorted(members, key=lambda pod: (pod.created, len(pod.name), pod.name)):
        if pod.terminating or pod.failed or pod.cancelled:
            continue
        if pod.succeeded:
            leaf.succeeded += pod.disruption is None
        elif not pod.node:
            (leaf.gated if pod.gated else leaf.pending).append(pod)
        elif cluster.running.state(pod.uid) is State.LEAVING:
            tree.losing = True
        else:
            leaf.running.append(pod)
    return leaf
