"""More about a tree that does not fit: whether it ever could, and what is in the way."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from extender.objects.names import MOVABLE_ANNOTATION
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.planning.causes.why import Why
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.build import build
from extender.planning.problem.movers import may_gather, movable, on_emptiest_nodes
from extender.planning.problem.victims import Choice
from extender.planning.room.ledger import Room, capacity
from extender.planning.stages.deciding import Question, Stages
from extender.planning.teams.guarantees import ways_to_plan
from extender.planning.trees.node_types import is_accelerated
from solver.causes import Cause, Remedy
from solver.plan import Outcome, Plan
from solver.problem import Mask

_DOWN = {
    "node.kubernetes.io/unschedulable": "cordoned",
    "node.kubernetes.io/unreachable": "unreachable",
    "node.kubernetes.io/not-ready": "not ready",
}


def why_down(node: Node) -> str:
    """Empty for a node that takes pods."""
    return next((_DOWN[taint.key] for taint in node.taints if taint.key in _DOWN), "")


def diagnosed(attempt: Attempt, stages: Stages, *, could_fit: bool) -> Stages:
    """`could_fit` says that an empty cluster is known to hold the tree, which saves a solve."""
    verdict = yield from stages
    if verdict.outcome is not Outcome.UNSCHEDULABLE or attempt.tree.lone:
        return verdict
    verdict = verdict.noting(*_nodes_down(attempt))
    ahead = [hold for hold in attempt.respected(Room.SOON) if not hold.firm]
    if ahead:  # whatever is added goes to them first
        first = tuple(str(hold.root) for hold in sorted(ahead, key=lambda h: h.precedence.place))
        remedies = (
            each.code(**{**each.facts, "after": first}) if each.code is Remedy.ADD_NODES else each
            for each in verdict.remedies
        )
        verdict = replace(verdict, remedies=tuple(remedies))
    if attempt.policy.explains and verdict.has(Why.ONE_TYPE) and (yield from _by_mixing(attempt)):
        verdict = replace(verdict, remedies=(Remedy.MIX_TYPES(), *verdict.remedies))
    if not (could_fit or any(attempt.tree.running())) and (yield from _never(attempt)):
        # Whoever has the room now is then beside the point.
        causes = (each for each in verdict.causes if each.code not in (Why.OCCUPIED, Why.HELD_FOR))
        return replace(verdict, causes=(*causes, Why.NEVER_FITS()))
    if attempt.policy.explains and (move := (yield from _by_moving_anyone(attempt))):
        return replace(verdict, remedies=(move, *verdict.remedies))
    return verdict


def _by_mixing(attempt: Attempt) -> Generator[Question, Plan, bool]:
    """Whether it would start at once if it could span node types."""
    if not may_gather(attempt):
        return False
    tree = replace(attempt.tree, wishes=attempt.tree.wishes._replace(mixes=True))
    way = ways_to_plan(replace(attempt, tree=tree))[-1]
    plan = yield Question(build(way, Room.NOW, Choice()).problem, False)
    return bool(plan.placements)


def _by_moving_anyone(attempt: Attempt) -> Generator[Question, Plan, Cause | None]:
    """The fewest pods whose move would start it, whether or not they are movable."""
    ways = (replace(attempt, node_type=each) for each in attempt.node_types())
    for way in filter(may_gather, ways if may_gather(attempt) else ()):
        if len((choice := movable(way, on_emptiest_nodes(way), allowed=False)).rows):
            built = build(way, Room.SOON, choice)
            if pods := built.decision((yield Question(built.problem, False))).victim_pods:
                unmarked = any(not attempt.cluster.wishes_of(pod).movable for pod in pods)
                how = MOVABLE_ANNOTATION if unmarked and all(pod.returns for pod in pods) else ""
                return Remedy.MOVE(pods=tuple(sorted(pod.key for pod in pods)), how=how)
    return None


def _never(attempt: Attempt) -> Generator[Question, Plan, bool]:
    """Proven on a looser problem: every node empty and in service, no rule among pods, no teams."""
    for node_type in attempt.node_types():
        way = replace(attempt, node_type=node_type)
        built = build(way, Room.NOW, Choice())
        shapes = tuple(
            replace(shape, eligible=_could_take(way, draft.pod), preference=None)
            for shape, draft in zip(built.problem.shapes, built.draft.shapes, strict=True)
        )
        empty = replace(built.problem, free=built.problem.capacity, shapes=shapes)
        plan = yield Question(replace(empty, rules=(), ceilings=(), balances=()), False)
        if plan.outcome is not Outcome.UNSCHEDULABLE or not built.draft.exact:
            return False
    return True


def _could_take(attempt: Attempt, pod: Pod) -> Mask:
    nodes, rules = attempt.cluster.nodes, pod.needs.nodes
    down = nodes.where("down", lambda node: bool(why_down(node)))
    could = nodes.usable(attempt.policy.pool) & nodes.selected(rules)
    if attempt.node_type is not None and is_accelerated(pod):
        could &= nodes.of_type(attempt.node_type)
    return could & (nodes.tolerated(rules) | down)


def _nodes_down(attempt: Attempt) -> list[Cause]:
    """The nodes that are out of service and could take one of its members."""
    nodes = attempt.cluster.nodes
    if not nodes.where("down", lambda node: bool(why_down(node))).any():
        return []
    lost = np.zeros(len(nodes), dtype=np.bool_)
    for pod in {pod.needs: pod for pod in attempt.tree.pending()}.values():
        names, amounts = zip(*pod.needs.requests, strict=True)
        large_enough = (capacity(attempt.cluster, names) >= amounts).all(axis=1)
        lost |= _could_take(attempt, pod) & ~nodes.tolerated(pod.needs.nodes) & large_enough
    by_state: dict[str, list[str]] = {}
    for name in sorted(nodes.names()[number] for number in np.flatnonzero(lost)):
        by_state.setdefault(why_down(nodes.by_name[name]), []).append(name)
    return [
        Why.NODES_DOWN(nodes=len(each), names=tuple(each), state=state)
        for state, each in by_state.items()
    ]
