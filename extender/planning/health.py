"""How a tree that has started is doing, and the job that stands behind it."""

from extender.cluster.state import Cluster
from extender.objects.job_state import JobState
from extender.planning.tree import Tree


def job_of(cluster: Cluster, tree: Tree) -> JobState | None:
    """The Job or JobSet that defines the tree, or else the one that made its first member."""
    root = tree.groups.get(tree.root)
    if root and (job := cluster.controllers.jobs.get(root.ref.uid)):
        return job
    pod = next(tree.running(), None) or next(tree.pending(), None)
    return next(reversed(cluster.controllers.above(pod)), None) if pod else None


def is_degraded(cluster: Cluster, tree: Tree) -> bool:
    """Whether it runs below its minimum, and not because it is on its way out."""
    staying = any(pod.disruption is None for pod in tree.running())
    if tree.root not in tree.groups or not staying or tree.satisfied(tree.root):
        return False
    job = job_of(cluster, tree)
    return not (job and (job.ended or job.going or job.suspended))
