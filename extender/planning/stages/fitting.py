"""Choosing the best size at which a suspended Job's whole gang fits."""

from collections.abc import Sequence
from dataclasses import replace

from extender.cluster.state import Cluster
from extender.objects.others import PriorityClass, priority_class
from extender.objects.pod import Pod
from extender.objects.sizing import Size, Sizing
from extender.planning.causes.why import Why
from extender.planning.decision import Resize
from extender.planning.problem.attempt import Attempt
from extender.planning.stages.deciding import Stages, decide
from extender.planning.trees.placeholders import stand_ins
from extender.planning.trees.tree import Leaf, Tree
from solver.plan import Outcome


def sizing_of(cluster: Cluster, tree: Tree) -> Sizing | None:
    """The Job's sizes, if it waits to be fitted: it is suspended, and no pod of it is left."""
    root = tree.groups.get(tree.root)
    if root is None or root.sizing is None or root.error or not root.suspended or tree.wishes.held:
        return None
    return root.sizing if all(pod.finished for pod in cluster.members(tree.root)) else None


def sized(cluster: Cluster, tree: Tree, sizing: Sizing, size: Size) -> Tree:
    """The tree that the Job would be at this size, with placeholders for its pods."""
    root = tree.groups[tree.root]
    known = priority_class(cluster.table(PriorityClass).values(), size.template.priority_class)
    # As admission will have it: a template cannot give itself a priority.
    priority = known.value if known else 0 if sizing.version else sizing.priority or 0
    like = Pod("", "", "", created=root.created, scheduler=sizing.scheduler, priority=priority)
    like.may_preempt = sizing.may_preempt and (known is None or known.may_preempt)
    pods = stand_ins(cluster, root, size.template, range(sizing.most), like)
    group = replace(root, minimum=sizing.fewest, suspended=False, expected=None)
    return Tree(tree.root, {tree.root: group}, {}, {tree.root: Leaf(pods)}, wishes=tree.wishes)


def fit(attempt: Attempt, sizing: Sizing, sizes: Sequence[Size]) -> Stages:
    """The first of `sizes` that fits, with as many pods as it can; else why the last does not."""
    for size in sizes:
        tree = sized(attempt.cluster, attempt.tree, sizing, size)
        decision = yield from decide(replace(attempt, tree=tree))
        if decision.outcome is not Outcome.UNSCHEDULABLE:
            break
    if decision.assignments:
        at_size = Why.AT_SIZE(
            pods=len(decision.assignments), size=str(size) if size.resources else ""
        )
        return decision.adding(Resize(size)).noting(at_size)
    causes = Why.NO_SIZE_FITS(size=str(size)), *decision.causes
    return replace(decision, causes=causes, remedies=())
