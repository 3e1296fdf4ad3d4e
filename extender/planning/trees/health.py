"""How a tree that has started is doing, and the job that stands behind it."""

from extender.cluster.state import Cluster
from extender.objects.group import OnDisruption, PodGroup
from extender.objects.job_state import JobState
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.planning.trees.tree import Tree


def job_of(cluster: Cluster, tree: Tree) -> JobState | None:
    """The Job or JobSet that defines the tree, or else the one that made its first member."""
    root = tree.groups.get(tree.root)
    if root and (job := cluster.controllers.jobs.get(root.ref.uid)):
        return job
    pod = next(tree.running(), None) or next(tree.pending(), None)
    return next(reversed(cluster.controllers.above(pod)), None) if pod else None


def may_suspend(policy: Policy, job: JobState, root: PodGroup | None) -> bool:
    """Whether gangsat may requeue a top owner by suspending it."""
    choice = job.on_disruption or (root and root.on_disruption) or policy.on_disruption
    return choice is OnDisruption.REQUEUE and not job.steered


def top_of(cluster: Cluster, policy: Policy, pod: Pod) -> JobState | None:
    """The owner to suspend when all of a pod's job goes. A plain Job just loses its pods."""
    chain, forest = cluster.controllers.above(pod), cluster.forest
    group = forest.group_of(pod)
    if not chain or pod.kueue or (group is None and chain[-1].vital is None):
        return None
    root = forest.groups.get(forest.root_of(group)) if group else None
    return chain[-1] if may_suspend(policy, chain[-1], root) else None


def is_degraded(cluster: Cluster, tree: Tree) -> bool:
    """Whether it runs below its minimum, and not because it is on its way out."""
    staying = any(pod.disruption is None for pod in tree.running())
    if tree.root not in tree.groups or not staying:
        return False
    if tree.satisfied(tree.root) and not _lacks_followers(cluster, tree):
        return False
    job = job_of(cluster, tree)
    return not (job and (job.ended or job.going or job.suspended))


def _lacks_followers(cluster: Cluster, tree: Tree) -> bool:
    """A group whose leader starts first has that alone as its minimum, but needs its whole size.

    It is only starting while its other members do not exist yet, or have room held for them.
    """
    sizes = {key: group.expected.size for key, group in tree.groups.items() if group.expected}
    short = any(
        leaf.running and leaf.counted < sizes.get(key, 0) <= leaf.counted + len(leaf.pending)
        for key, leaf in tree.leaves.items()
    )
    return short and not any(hold.firm and hold.root == tree.root for hold in cluster.holds)
