"""What ResourceQuotas mean for gangs whose pods do not all exist."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeAlias

from extender.cluster.state import Cluster
from extender.objects.needs import Needs
from extender.objects.others import PriorityClass, Quota, priority_class
from extender.objects.pod import Pod
from extender.planning.causes.why import Why
from extender.planning.trees.tree import Tree
from solver.causes import Cause

# By the name of a quota, and one of its keys.
Charges: TypeAlias = Counter[tuple[str, str]]


def missing_pods(cluster: Cluster, tree: Tree) -> list[tuple[Pod, int]]:
    """For each group, a pod like those that its minimum lacks, and how many those are."""
    missing = []
    for key, leaf in tree.leaves.items():
        group = tree.groups.get(key)
        lacking = group.minimum - leaf.counted - len(leaf.pending) - len(leaf.gated) if group else 0
        if group is None or lacking <= 0:
            continue
        like = next(iter(leaf.pending or leaf.gated or leaf.running), None)
        if group.template:
            requests, limits = group.template
            like = like or Pod(key.namespace, "", "", priority=priority_of(cluster, tree))
            like = replace(like, needs=Needs(requests), limits=limits) if not leaf.pending else like
        if like := like or next(tree.pending(), None):
            missing.append((like, lacking))
    return missing


def priority_of(cluster: Cluster, tree: Tree) -> int:
    """Also of a job that has no pod yet."""
    if any(tree.pending()) or any(tree.running()):
        return tree.priority
    stated = tree.groups[tree.root].priority_class
    known = priority_class(cluster.table(PriorityClass).values(), stated)
    return known.value if known else 0


def charges(cluster: Cluster, pods: Iterable[tuple[Pod, int]]) -> Charges:
    total: Charges = Counter()
    for pod, count in pods:
        asks = {"count/pods": 1, **dict(pod.needs.requests)}
        asks |= {f"requests.{name}": amount for name, amount in pod.needs.requests}
        asks |= {f"limits.{name}": amount for name, amount in pod.limits}
        for quota in cluster.quotas.get(pod.namespace, {}).values():
            if _counts(cluster, quota, pod):
                total.update({(quota.name, k): count * asks[k] for k, _ in quota.hard if k in asks})
    return total


def allowed(cluster: Cluster, namespace: str, *, unused: bool) -> Charges:
    """What the quotas admit in all or, with `unused`, still admit."""
    room: Charges = Counter()
    for quota in cluster.quotas.get(namespace, {}).values():
        used = dict(quota.used) if unused else {}
        room.update({(quota.name, key): hard - used.get(key, 0) for key, hard in quota.hard})
    return room


def exceeded(asked: Charges, room: Charges) -> tuple[str, str] | None:
    return min(
        (each for each, amount in asked.items() if amount > max(0, room[each])), default=None
    )


def quota_in_the_way(cluster: Cluster, tree: Tree) -> Cause | None:
    """The quota that would refuse some of the missing pods."""
    if tree.root.namespace not in cluster.quotas:
        return None
    asked = charges(cluster, missing_pods(cluster, tree))
    found = exceeded(asked, allowed(cluster, tree.root.namespace, unused=True))
    return Why.OVER_QUOTA(quota=found[0], key=found[1]) if found else None


def _counts(cluster: Cluster, quota: Quota, pod: Pod) -> bool:
    if not quota.classes.requirements:
        return not quota.other_scopes or _shows(quota, pod)
    names = [
        each.name for each in cluster.table(PriorityClass).values() if each.value == pod.priority
    ]
    labels = [{"PriorityClass": name} for name in names] or [{}]
    return any(map(quota.classes.matches, labels))


def _shows(quota: Quota, pod: Pod) -> bool:
    """Of a quota whose scopes cannot be judged: whether it counts at least as much as this pod."""
    requests = dict(pod.needs.requests)
    return all(used >= requests.get(key.removeprefix("requests."), 0) for key, used in quota.used)
