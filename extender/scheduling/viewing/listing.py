"""Which jobs the queue lists for people, in which order, and the number that each is given."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.job_state import JobState
from extender.objects.others import PriorityClass, priority_class
from extender.planning.teams.rights import place_now
from extender.planning.trees.health import is_degraded, job_of
from extender.planning.trees.tree import Tree, lone_key, root_of, tree_of
from extender.planning.trees.waiting import as_queued, waiting_trees
from extender.scheduling.execution import record
from extender.scheduling.view import Queued
from extender.scheduling.viewing.node_states import lost_nodes
from extender.scheduling.viewing.ordinary import ordinary_jobs, ordinary_tree


def listed(cluster: Cluster, planned: Collection[GroupKey]) -> list[Tree]:
    """In queue order, and then the suspended. Each pending pod is in exactly one."""
    found = {tree.root: tree for tree in (*waiting_trees(cluster), *_troubled(cluster))}
    for tree in ordinary_jobs(cluster, waiting=True):
        leaf = tree.leaves[tree.root]  # a lone pod with a plan has a row of its own
        leaf.pending = [pod for pod in leaf.pending if lone_key(pod) not in planned]
        if tree.unbound():
            found[tree.root] = tree
    gated = (root_of(cluster, pod) for pod in cluster.pending.values() if pod.gated)
    for root in (*planned, *(root for root in gated if root.api)):
        if root not in found:
            found[root] = as_queued(cluster, root)
    for tree in _suspended(cluster):
        found.setdefault(tree.root, tree)

    def turn(tree: Tree) -> tuple[object, ...]:
        """Times are whole seconds, so only the leader knows which of two came first."""
        said = record.outlook_of(tree.unbound())[0] or math.inf
        return is_paused(cluster, tree), place_now(cluster, tree), said, tree.root

    return sorted(found.values(), key=turn)


def numbered(queue: Sequence[Queued], *, whole: bool) -> Iterator[Queued]:
    """The leader rewrites a place only when it is well off, so those on record may repeat.

    With the `whole` queue they are counted afresh. Of a part of it, they are only made to rise.
    """
    last = 0
    for each in queue:
        if each.place:
            last = last + 1 if whole else max(each.place, last + 1)
        yield replace(each, place=last) if each.place else each


def is_paused(cluster: Cluster, tree: Tree) -> bool:
    """Whether its owner has suspended it, so that it does not compete for room."""
    job, root = job_of(cluster, tree), tree.groups.get(tree.root)
    return bool(job and _paused(job)) and not (root and (root.sizing or root.queue))


def _paused(job: JobState) -> bool:
    return job.suspended and not (job.suspended_by_us or job.ended or job.going)


def _troubled(cluster: Cluster) -> Iterator[Tree]:
    """The trees that wait although none of their pods does."""
    forest, jobs, lost = cluster.forest, cluster.controllers.jobs, lost_nodes(cluster)
    for key, group in forest.groups.items():
        if group.parent is None:
            job, tree = jobs.get(group.ref.uid), tree_of(cluster, key)
            stranded = lost and any(pod.node in lost for pod in tree.running())
            if stranded or (job and job.suspended_by_us) or is_degraded(cluster, tree):
                yield tree


def _suspended(cluster: Cluster) -> Iterator[Tree]:
    jobs = cluster.controllers.jobs
    paused = [job for job in jobs.values() if _paused(job) and job.made_by not in jobs]
    groups = cluster.forest.groups.values() if paused else ()
    roots = {group.ref.uid: group.key for group in reversed(groups) if group.parent is None}
    for job in paused:
        if root := roots.get(job.ref.uid):
            yield as_queued(cluster, root)
        else:
            known = priority_class(cluster.table(PriorityClass).values(), job.priority_class)
            tree = ordinary_tree(job.ref, job.created)
            tree.stated_priority = known.value if known else 0
            yield tree
