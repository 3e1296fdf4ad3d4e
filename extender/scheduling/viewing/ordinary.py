"""Pods without a group, folded by their owner, so that a View shows them as it shows trees."""

from collections import Counter

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey, PodGroup, Ref
from extender.objects.pod import Pod
from extender.planning.trees.tree import Leaf, Tree
from extender.planning.trees.validity import mistake_of
from extender.scheduling.reasons import Code, Report, Status


def owner_of(cluster: Cluster, pod: Pod) -> Ref:
    """Its top owner, or itself. A Deployment is told by its pods, since few may list it."""
    if chain := cluster.controllers.above(pod):
        return chain[-1].ref
    if not pod.controller_name or pod.controller == "Node":
        return pod.ref
    deployment = pod.controller_name.removesuffix(f"-{pod.labels.get('pod-template-hash')}")
    if pod.controller == "ReplicaSet" and deployment != pod.controller_name:
        return Ref("", "Deployment", pod.namespace, deployment, "")
    return Ref("", pod.controller, pod.namespace, pod.controller_name, pod.made_by)


def ordinary_key(owner: Ref) -> GroupKey:
    """Named as for kubectl."""
    name = owner.name if owner.kind == "Pod" else f"{owner.kind.lower()}/{owner.name}"
    return GroupKey("", owner.namespace, name)


def ordinary_tree(owner: Ref, created: float) -> Tree:
    """One group that is no gang. It has no pods yet."""
    key = ordinary_key(owner)
    group = PodGroup(key, owner, created, gang=False, foreign=True)
    return Tree(key, {key: group}, {}, {key: Leaf()})


def ordinary_jobs(cluster: Cluster, *, waiting: bool) -> list[Tree]:
    """With `waiting`, only those with a pending pod."""
    lone = [
        pod
        for pod in (cluster.pending if waiting else cluster.pods).values()
        if cluster.forest.group_of(pod) is None
    ]
    if waiting:
        namespaces = {pod.namespace for pod in lone}
        running = (pod for pod in cluster.running.pods if pod and pod.namespace in namespaces)
        lone += [pod for pod in running if cluster.forest.group_of(pod) is None]
    trees: dict[Ref, Tree] = {}
    for pod in lone:
        owner = owner_of(cluster, pod)
        if (tree := trees.get(owner)) is None:
            tree = trees[owner] = ordinary_tree(owner, pod.created)
        leaf = tree.leaves[tree.root]
        if pod.uid in cluster.pending:
            (leaf.gated if pod.gated else leaf.pending).append(pod)
        elif pod.succeeded:
            leaf.succeeded += 1
        elif pod.node and not (pod.terminating or pod.failed):
            leaf.running.append(pod)
    return [tree for tree in trees.values() if tree.unbound() or not waiting]


def ordinary_report(cluster: Cluster, tree: Tree) -> Report | None:
    """kube-scheduler places these pods, so the reason is its own. None if it has given none."""
    pending = list(tree.pending())
    if not pending:
        return Report.plain(Status.WAITING, Code.GATED(pods=len(tree.unbound())))
    if mistake := mistake_of(cluster, pending[0]):
        return Report.plain(Status.INVALID, Code.MEANT_AS_GANG(mistake=mistake))
    for message, _ in Counter(pod.unscheduled for pod in pending if pod.unscheduled).most_common(1):
        return Report.plain(Status.UNSCHEDULABLE, Code.QUOTED(text=message))
    return None
