"""More about a tree that does not fit: whether it ever could, and what is in the way."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.planning.attempt import Attempt, Room
from extender.planning.build import build
from extender.planning.decision import counted
from extender.planning.stages import Question, Stages
from extender.planning.victims import Choice
from solver.plan import Outcome, Plan
from solver.problem import Mask

_DOWN = {
    "node.kubernetes.io/unschedulable": "cordoned",
    "node.kubernetes.io/unreachable": "unreachable",
    "node.kubernetes.io/not-ready": "not ready",
}
_NAMED = 3


def why_down(node: Node) -> str:
    """Empty for a node that takes pods."""
    return next((_DOWN[taint.key] for taint in node.taints if taint.key in _DOWN), "")


def diagnosed(attempt: Attempt, stages: Stages, *, could_fit: bool) -> Stages:
    """`could_fit` says that an empty cluster is known to hold the tree, which saves a solve."""
    verdict = yield from stages
    if verdict.outcome is not Outcome.UNSCHEDULABLE or attempt.tree.lone:
        return verdict
    message, remedies = "; ".join([verdict.message, *_nodes_down(attempt)]), verdict.remedies
    ahead = [h for h in attempt.cluster.holds.soft if attempt.respects(h, Room.SOON)]
    if ahead:  # whatever is added goes to them first
        first = min(ahead, key=lambda hold: hold.precedence.place).root
        others = f" and {counted(len(ahead) - 1, 'other')}" if len(ahead) > 1 else ""
        beyond = f", beyond the room that {first}{others} must get first"
        remedies = tuple(each + beyond * each.startswith("add ") for each in remedies)
    never = not could_fit and not any(attempt.tree.running()) and (yield from _never(attempt))
    if never:
        message = f"it could never fit this cluster: {message}"
    return replace(verdict, message=message, remedies=remedies, never_fits=never)


def _never(attempt: Attempt) -> Generator[Question, Plan, bool]:
    """Proven on a looser problem: every node empty and in service, no rule among pods, no teams."""
    built = build(attempt, Room.NOW, Choice())
    shapes = tuple(
        replace(shape, eligible=_could_take(attempt, draft.pod), preference=None)
        for shape, draft in zip(built.problem.shapes, built.draft.shapes, strict=True)
    )
    empty = replace(
        built.problem,
        free=built.problem.capacity,
        shapes=shapes,
        rules=(),
        ceilings=(),
        balances=(),
    )
    plan = yield Question(empty, False)
    return plan.outcome is Outcome.UNSCHEDULABLE and built.draft.exact


def _could_take(attempt: Attempt, pod: Pod) -> Mask:
    nodes, rules = attempt.cluster.nodes, pod.needs.nodes
    down = nodes.where("down", lambda node: bool(why_down(node)))
    return (
        nodes.usable(attempt.policy.pool) & nodes.selected(rules) & (nodes.tolerated(rules) | down)
    )


def _nodes_down(attempt: Attempt) -> list[str]:
    """The nodes that are out of service and could take one of its members."""
    nodes = attempt.cluster.nodes
    if not nodes.where("down", lambda node: bool(why_down(node))).any():
        return []
    lost = np.zeros(len(nodes), dtype=np.bool_)
    for pod in {pod.needs: pod for pod in attempt.tree.pending()}.values():
        names, amounts = zip(*pod.needs.requests, strict=True)
        large_enough = (nodes.allocatable.matrix(len(nodes), list(names)) >= amounts).all(axis=1)
        lost |= _could_take(attempt, pod) & ~nodes.tolerated(pod.needs.nodes) & large_enough
    names = tuple(sorted(nodes.names()[number] for number in np.flatnonzero(lost)))
    said = [f"node {name} is {why_down(nodes.by_name[name])}" for name in names[:_NAMED]]
    more = len(names) - _NAMED
    return [*said, f"{counted(more, 'more node')} out of service"] if more > 0 else said
