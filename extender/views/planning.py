"""Planning the queue here, as far as the trees that were asked about, with signs of life."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from extender.cluster.state import Cluster
from extender.objects.policy import Policy
from extender.planning.trees.tree import Tree
from extender.planning.trees.waiting import waiting_trees
from extender.simulation.planner import Planned, plan_all
from extender.views.progress import Progress
from extender.views.remedies import misspellings


def plan_up_to(
    cluster: Cluster, policy: Policy, now: float | None, asked: Sequence[Tree], progress: Progress
) -> Iterator[Planned]:
    """The trees ahead of them take their room first, and are among the results."""
    roots = {tree.root for tree in asked}
    queue = [
        tree
        for tree in waiting_trees(cluster)
        if all(policy.serves(pod.scheduler) for pod in tree.pending()) or tree.root in roots
    ]
    while queue and queue[-1].root not in roots:
        queue.pop()
    queue += [tree for tree in asked if tree.lone]
    planned = plan_all(cluster, policy, now, queue)
    for place, tree in enumerate(queue, 1):
        limit = f"up to {policy.time_limit:g} s"
        progress.step(f"planning {tree.root} (job {place} of {len(queue)}, {limit})")
        result = next(planned)
        if not result.decision.assignments and (typos := misspellings(cluster, tree.pending())):
            result = replace(result, decision=replace(result.decision, remedies=tuple(typos)))
        yield result
