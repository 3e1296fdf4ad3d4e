"""A tree as it stands now: who runs, who waits, and whether it can be planned at all."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace

from extender.cluster.running import State
from extender.cluster.state import Cluster
from extender.objects.group import Expected, GroupKey, PodGroup
from extender.objects.others import PriorityClass, priority_class
from extender.objects.pod import Pod
from extender.objects.wishes import NO_WISHES, Wishes
from extender.planning.trees.completing import before_requeue, completed, succeeded

_DEEPEST_LINK = 64  # far into the invalid, where it only bounds recursion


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
    stated_priority: int = 0  # that the pods of a suspended job will have
    wishes: Wishes = NO_WISHES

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
        return min(
            (pod.priority for pod in (*self.pending(), *self.running())),
            default=self.stated_priority,
        )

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

    def satisfied_without(self, gone: Container[str]) -> bool:
        """Whether the root would still be satisfied without the members that have these UIDs."""
        return self.satisfied(
            self.root, lambda leaf: leaf.counted - sum(pod.uid in gone for pod in leaf.running)
        )

    def at_minimum(self) -> set[GroupKey]:
        """The groups that are satisfied, as are all their ancestors."""
        at_minimum: set[GroupKey] = set()
        for key, group in self.groups.items():
            if (key == self.root or group.parent in at_minimum) and self.satisfied(key):
                at_minimum.add(key)
        return at_minimum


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
    top = cluster.forest.groups.get(root)
    job = cluster.forest.jobs.behind(top) if top else None
    for key in depths:
        members = sorted(cluster.members(key), key=lambda p: (p.created, len(p.name), p.name))
        live = [
            pod
            for pod in members
            if not (pod.succeeded or pod.failed or pod.deadline or pod.cancelled)
        ]
        group = completed(cluster, key, live, job)
        if key.composite:
            tree.children[key] = []
        else:
            tree.leaves[key] = leaf = _leaf(cluster, tree, live)
            ended = succeeded(members) if len(live) < len(members) else 0
            leaf.succeeded = max(ended, group.done if group else 0)
            if leaf.succeeded and not leaf.running:
                leaf.succeeded -= min(leaf.succeeded, before_requeue(cluster, leaf.pending))
            if group and group.expected and leaf.counted and leaf.pending:
                group = _for_followers(group, group.expected)
        if group is not None:
            tree.groups[key] = group
            if key != root and group.parent is not None and depths[key] <= _DEEPEST_LINK:
                tree.children[group.parent].append(key)
    if top is not None and top.foreign and top.ref.kind == "PodGroup":
        _keep_age(cluster, tree)
    if top is not None and top.suspended:
        classes = cluster.table(PriorityClass).values()
        known = priority_class(classes, top.priority_class)
        tree.stated_priority = known.value if known else 0
    tree.wishes = _wishes(cluster, tree)
    return tree


def _wishes(cluster: Cluster, tree: Tree) -> Wishes:
    """What any part of it says holds for all of it."""
    wishes = NO_WISHES
    for leaf in tree.leaves.values():
        for pod in leaf.pending:
            wishes = wishes.under(pod.wishes)
        for pod in (leaf.pending or leaf.running)[:1]:
            wishes = wishes.under(cluster.wishes_of(pod))
    if root := tree.groups.get(tree.root):  # a suspended Job has no pod
        job = cluster.controllers.jobs.get(root.ref.uid)
        wishes = wishes.under(root.wishes).under(job.wishes if job else NO_WISHES)
    return wishes


def _keep_age(cluster: Cluster, tree: Tree) -> None:
    """An operator makes a new PodGroup for a job that was requeued."""
    pod, root = next(tree.pending(), None), tree.groups[tree.root]
    for job in cluster.controllers.above(pod) if pod else ():
        if job.requeues and 0 < job.created < root.created:
            tree.groups[tree.root] = replace(root, created=job.created)


def _for_followers(group: PodGroup, expected: Expected) -> PodGroup:
    """With no template for stand-ins, the members that follow a leader wait for one another."""
    unknown = expected.firm and not any(pods.late for pods in expected.pod_sets)
    return replace(group, minimum=max(group.minimum, expected.size)) if unknown else group


def _lone_tree(cluster: Cluster, root: GroupKey) -> Tree:
    tree = Tree(root, {}, {}, {root: Leaf()})
    pod = cluster.pod_named(root.namespace, root.name)
    if pod is not None and cluster.forest.group_of(pod) is None:
        tree.groups[root] = PodGroup(root, pod.ref, pod.created, foreign=True)
        tree.leaves[root] = _leaf(
            cluster, tree, [] if pod.finished or pod.terminating or pod.cancelled else [pod]
        )
        tree.wishes = cluster.wishes_of(pod)
    return tree


def _leaf(cluster: Cluster, tree: Tree, live: list[Pod]) -> Leaf:
    leaf = Leaf()
    for pod in live:
        if not pod.node:
            (leaf.gated if pod.gated else leaf.pending).append(pod)
        elif cluster.running.state(pod.uid) is State.LEAVING:
            tree.losing = True
        else:
            leaf.running.append(pod)
    return leaf
