"""The argument of `gangsat explain`: NAME, KIND/NAME as for kubectl, or NAMESPACE/NAME."""

from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey, Ref
from extender.planning.trees.tree import Tree, root_of
from extender.planning.trees.waiting import as_queued
from extender.scheduling.viewing.ordinary import ordinary_jobs, ordinary_tree
from extender.views.text import natural

_SHORT = {"po": "pod", "pg": "podgroup", "cpg": "compositepodgroup", "lws": "leaderworkerset"}
_SHORT |= {"deploy": "deployment", "rs": "replicaset", "sts": "statefulset", "ds": "daemonset"}
_KINDS = frozenset({*_SHORT.values(), "job", "jobset"})


class Target(NamedTuple):
    name: str
    kind: str = ""  # in lower case
    namespace: str = ""

    def names(self, ref: Ref) -> bool:
        return self.name == ref.name and self.kind in ("", ref.kind.lower())


def parse_target(text: str) -> Target:
    first, slash, rest = text.partition("/")
    if not slash:
        return Target(text)
    word = first.lower().partition(".")[0]  # `kubectl get -o name` adds the API group
    kind = _SHORT.get(word, word.removesuffix("s"))
    return Target(rest, kind) if kind in _KINDS else Target(rest, namespace=first)


def trees_named(cluster: Cluster, target: Target, namespace: str | None) -> list[Tree]:
    """The trees of `roots_named`; else the ordinary job of that name, or the tree of its pods."""
    if roots := roots_named(cluster, target, namespace):
        return [as_queued(cluster, root) for root in roots]
    found = [
        tree
        for tree in ordinary_jobs(cluster, waiting=False)
        if namespace in (None, tree.root.namespace) and target.names(tree.groups[tree.root].ref)
    ]
    controllers = cluster.controllers
    for job in controllers.jobs.values() if not found else ():
        if namespace in (None, job.ref.namespace) and target.names(job.ref):
            pods = (cluster.pods[uid] for uid in controllers.pods_of(job.ref.uid))
            trees = [
                as_queued(cluster, root) for root in sorted({root_of(cluster, p) for p in pods})
            ]
            found += trees or [ordinary_tree(job.ref, 0.0)]
    return found


def roots_named(cluster: Cluster, target: Target, namespace: str | None) -> list[GroupKey]:
    """The trees with a group of that name, or defined by an object of it; else a pod's tree."""
    forest = cluster.forest

    def matches(key: GroupKey) -> bool:
        group = forest.groups.get(key)  # pods may name a group that does not exist
        kind, name = (group.ref.kind, group.ref.name) if group else ("PodGroup", key.name)
        return (
            namespace in (None, key.namespace)
            and target.name in (name, key.name)
            and target.kind in ("", kind.lower())
        )

    roots = {forest.root_of(key) for key in (*forest.groups, *forest.members) if matches(key)}
    # A LeaderWorkerSet defines spare replicas, and a JobSet later stages.
    roots = roots & {forest.root_of(key) for key in forest.members} or roots
    if not roots and target.kind in ("", "pod"):
        roots = {
            root_of(cluster, pod)
            for pod in cluster.pods.values()
            if pod.name == target.name and namespace in (None, pod.namespace)
        }
    return sorted(roots, key=lambda root: (natural(str(root)), root))
