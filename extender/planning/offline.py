"""Plan every pending tree of a cluster at rest, each on what the earlier plans leave."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from extender.cluster.running import State
from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.policy import Policy
from extender.planning.attempt import Attempt
from extender.planning.decision import Decision
from extender.planning.fitting import fit, sized, sizing_of
from extender.planning.placeholders import with_placeholders
from extender.planning.stages import Stages, decide, share
from extender.planning.tree import Tree, tree_of
from extender.planning.validity import obstacle
from extender.planning.verify import fault
from solver.search import solve


@dataclass(frozen=True, slots=True)
class Result:
    tree: Tree
    decision: Decision
    seconds: float


def pending_roots(cluster: Cluster) -> list[GroupKey]:
    """In queue order: the trees with a pending member, and those with no member at all."""
    forest = cluster.forest
    roots = {forest.root_of(key) for key in (*forest.groups, *forest.members)}
    trees = [tree_of(cluster, root) for root in sorted(roots)]
    waiting = [_at_best_size(cluster, tree) for tree in trees]
    waiting = [tree for tree in waiting if _waits(cluster, tree)]
    return [tree.root for tree in sorted(waiting, key=Tree.rank)]


def _at_best_size(cluster: Cluster, tree: Tree) -> Tree:
    sizing = sizing_of(cluster, tree)
    return sized(cluster, tree, sizing, sizing.sizes[0]) if sizing else tree


def _waits(cluster: Cluster, tree: Tree) -> bool:
    if any(tree.pending()):
        return True
    if any(leaf.gated for leaf in tree.leaves.values()):
        return tree.root not in tree.standing()
    root = tree.groups.get(tree.root)
    started = root is None or root.foreign or (root.condition and root.condition.status)
    return not started and not any(key in cluster.forest.members for key in tree.leaves)


def plan_all(
    cluster: Cluster, policy: Policy, starting: Callable[[GroupKey], None] = lambda root: None
) -> Iterator[Result]:
    """Changes `cluster`: each plan's room is held, and its victims are leaving."""
    for root in pending_roots(cluster):
        starting(root)
        began = time.perf_counter()
        tree = tree_of(cluster, root)
        tree.losing = False  # no deletion will be seen here; its victims already count as gone
        decision = obstacle(cluster, tree)
        if sizing := sizing_of(cluster, tree):
            attempt = Attempt(cluster, policy, tree, _at_best_size(cluster, tree).rank())
            decision = run(fit(attempt, sizing, sizing.sizes), policy.time_limit)
            if decision.size:
                tree = sized(cluster, tree, sizing, decision.size)
                _carry_out(replace(attempt, tree=tree), decision)
        elif decision is None:
            tree = with_placeholders(tree, started=False)
            attempt = Attempt(cluster, policy, tree, tree.rank())
            decision = run(decide(attempt), policy.time_limit)
            if decision.assignments:
                _carry_out(attempt, decision)
        yield Result(tree, decision, time.perf_counter() - began)


def run(stages: Stages, time_limit: float) -> Decision:
    """Answer each question here and now, within one time limit."""
    began = time.monotonic()
    try:
        question = next(stages)
        while True:
            limit = share(time_limit, time.monotonic() - began, last=question.explain)
            question = stages.send(solve(question.problem, limit, explain=question.explain))
    except StopIteration as stop:
        decision: Decision = stop.value
        return decision


def _carry_out(attempt: Attempt, decision: Decision) -> None:
    cluster = attempt.cluster
    if reason := fault(attempt, decision.assignments, decision.victims):
        raise AssertionError(f"the plan for {attempt.tree.root} failed its check: {reason}")
    for pod in decision.victim_pods:
        cluster.treat(pod.uid, State.LEAVING)
    hold = cluster.holds.open(attempt.tree.root, attempt.rank)
    for pod, _, node in decision.assignments:
        cluster.holds.add(hold, pod, node)
