"""Jobs that may lose some pods one by one, but go whole rather than be left unable to run.

The solver first sees their pods as single victims, which gives a bound. If that plan leaves a
remnant, it is asked again with such jobs either taken whole or limited to what they can spare.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from extender.cluster import running as rows
from extender.cluster.running import State
from extender.cluster.state import Cluster
from extender.objects.group import GroupKey, OnDisruption
from extender.objects.job_state import JobState
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.planning.decision import Unit
from extender.planning.trees.health import top_of
from extender.planning.trees.tree import Tree, tree_of
from solver.problem import Ints


class Fragile(NamedTuple):
    """Pods are UIDs of those that run."""

    pods: frozenset[str]
    limits: tuple[tuple[frozenset[str], int], ...]  # of these pods, it can spare so many
    exact: bool = True  # no other loss leaves it able to run

    @property
    def spares_none(self) -> bool:
        limited = (pods for pods, spare in self.limits if not spare)
        return self.exact and self.pods == frozenset().union(*limited)


def cut_by(cluster: Cluster, policy: Policy, victims: Sequence[Pod]) -> list[Fragile]:
    """The jobs of which these victims would leave a rest that cannot run."""
    gone, cut = {pod.uid for pod in victims}, []
    for job, tree in _fragile(cluster, policy, victims):
        over = any(len(pods & gone) > spare for pods, spare in job.limits)
        if tree is not None and not job.exact:
            over = not tree.satisfied_without(gone)
        if over and not job.pods <= gone:
            cut.append(job)
    return cut


def joined(cluster: Cluster, policy: Policy, units: Sequence[Unit]) -> tuple[Unit, ...]:
    """The same victims, with one unit for each fragile job of which nothing is left."""
    victims = [pod for unit in units for pod in unit.pods]
    gone, result = {pod.uid for pod in victims}, list(units)
    for job, _ in _fragile(cluster, policy, victims):
        parts = (
            [unit for unit in result if unit.pods[0].uid in job.pods] if job.pods <= gone else []
        )
        if len(parts) > 1:
            result = [unit for unit in result if unit.pods[0].uid not in job.pods]
            result.append(parts[0]._replace(pods=tuple(p for unit in parts for p in unit.pods)))
    return tuple(result)


def fragile_among(cluster: Cluster, policy: Policy, found: Ints) -> list[Fragile]:
    """The fragile jobs with a pod in these rows of the running table."""
    running = cluster.running
    _, first = np.unique(running.table[found, rows.GROUP], return_index=True)
    pods = [running.pod(row) for row in found[first].tolist()]
    chosen = set(found.tolist())
    for job in cluster.controllers.jobs.values():
        if job.vital is not None:
            own = cluster.controllers.pods_of(job.ref.uid)
            pods += [cluster.pods[uid] for uid in own if running.rows.get(uid) in chosen][:1]
    return [job for job, _ in _fragile(cluster, policy, pods)]


def goes_whole(cluster: Cluster, policy: Policy, pod: Pod) -> bool:
    """Whether its job is requeued when all its pods go. Else they go one by one, even the last."""
    group = cluster.forest.group_of(pod)
    in_unit = group is not None and cluster.forest.unit_of(group) is not None
    return in_unit or any(_fragile(cluster, policy, [pod]))


def _fragile(
    cluster: Cluster, policy: Policy, pods: Iterable[Pod]
) -> Iterator[tuple[Fragile, Tree | None]]:
    forest, seen = cluster.forest, set[object]()
    for pod in pods:
        group = forest.group_of(pod)
        root = forest.root_of(group) if group else None
        if (root or pod.made_by) in seen or (group and forest.unit_of(group) == root):
            continue
        seen.add(root or pod.made_by)
        top = top_of(cluster, policy, pod)
        if root is not None:
            yield from _of_tree(cluster, root, top)
        elif top is not None and top.ref not in seen:
            seen.add(top.ref)
            live = _live(cluster, cluster.controllers.pods_of(top.ref.uid))
            yield Fragile(frozenset(live), _vital(cluster, top, live)), None


def _of_tree(
    cluster: Cluster, key: GroupKey, top: JobState | None
) -> Iterator[tuple[Fragile, Tree]]:
    root = cluster.forest.groups.get(key)
    if root is None or cluster.forest.jobs.shaped(root).single:
        return
    if top is None and root.on_disruption is not OnDisruption.REQUEUE:
        return
    tree = tree_of(cluster, key)
    live = [pod.uid for pod in tree.running()]
    limits = tuple(
        (frozenset(pod.uid for pod in leaf.running), max(0, leaf.counted - group.minimum))
        for key, leaf in tree.leaves.items()
        if (group := tree.groups.get(key))
    )
    exact = all(tree.groups[key].minimum >= len(below) for key, below in tree.children.items())
    yield Fragile(frozenset(live), limits + _vital(cluster, top, live), exact), tree


def _vital(
    cluster: Cluster, top: JobState | None, live: list[str]
) -> tuple[tuple[frozenset[str], int], ...]:
    if top is None or (vital := top.vital) is None:
        return ()
    return ((frozenset(uid for uid in live if vital.matches(cluster.pods[uid].labels)), 0),)


def _live(cluster: Cluster, uids: Iterable[str]) -> list[str]:
    return [uid for uid in uids if cluster.running.state(uid) in (State.LIVE, State.FIXED)]
