"""Deciding a tree of which something is known only as a total, or guessed.

`minResources` must hold for the members that are placed. A guess may hold free room, but it never
evicts, never refuses and is never proven: only the sum of its requests is certain.
"""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from extender.objects.pod import Pod
from extender.objects.resources import is_accelerator
from extender.planning.causes.why import Why
from extender.planning.decision import Decision
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.build import build
from extender.planning.problem.victims import Choice, evictable
from extender.planning.room.ledger import Room
from extender.planning.teams.guarantees import ways_to_plan
from extender.planning.trees.placeholders import shortfall
from extender.planning.trees.tree import Tree
from solver.amounts import Quantity
from solver.causes import Cause
from solver.plan import Outcome, Plan

_Steps: TypeAlias = Generator[Any, Plan, Decision]


def in_total(attempt: Attempt, decide: Callable[[Attempt], _Steps]) -> _Steps:
    """`decide` takes every pending member as certain, and knows nothing of totals."""
    tree = attempt.tree
    if not any(group.expected for group in tree.groups.values()):
        return (yield from decide(attempt))
    if any(pod.guess for pod in tree.pending()):
        decision = yield from _around_guesses(attempt, decide)
    else:
        decision = yield from decide(attempt)
        if decision.assignments and (covering := _covering(tree, decision)):
            decision = yield from decide(replace(attempt, tree=covering))
            decision = replace(decision, proven=False)
            if decision.assignments:
                decision = decision.noting(Why.FOR_MIN_RESOURCES())
    return decision.noting(*_omissions(tree))


def _around_guesses(attempt: Attempt, decide: Callable[[Attempt], _Steps]) -> _Steps:
    certain = _keeping(attempt.tree, lambda pod: not pod.guess)
    decision = yield from decide(replace(attempt, may_preempt=False))
    if decision.assignments:
        shares = all(not pod.labels for pod in attempt.tree.pending() if pod.guess)
        placed = sum(not each.pod.placeholder for each in decision.assignments)
        causes = (Why.REST_HELD(pods=placed),) if shares else decision.causes
        return replace(decision, causes=causes, proven=False)
    short = [_short_in_total(way) for way in ways_to_plan(attempt)]
    if all(short) and short[0]:
        return Decision(Outcome.UNSCHEDULABLE, (short[0],))
    if not any(certain.pending()):
        return Decision(Outcome.WAITING, (Why.NO_ROOM_TO_HOLD(),))
    decision = replace((yield from decide(replace(attempt, tree=certain))), proven=False)
    return decision.noting(Why.REST_NOT_HELD()) if decision.assignments else decision


def _keeping(tree: Tree, keep: Callable[[Pod], bool]) -> Tree:
    """The tree without some of its required members."""
    groups, leaves = dict(tree.groups), dict(tree.leaves)
    for key, leaf in tree.leaves.items():
        leaves[key] = replace(leaf, pending=list(filter(keep, leaf.pending)))
        if dropped := len(leaf.pending) - len(leaves[key].pending):
            groups[key] = replace(groups[key], minimum=groups[key].minimum - dropped)
    return replace(tree, groups=groups, leaves=leaves)


def _short_in_total(attempt: Attempt) -> Cause | None:
    """A resource of which the whole cluster has too little, even after every possible eviction."""
    choice = evictable(attempt) if attempt.may_preempt else Choice()
    problem = build(attempt, Room.SOON, choice, checking=True).problem
    room = problem.free.copy()
    if len(problem.candidates):
        np.add.at(room, problem.candidates.node, problem.candidates.requests)
    usable = np.maximum(room, 0)[attempt.cluster.nodes.usable(attempt.policy.pool)]
    asked: Counter[str] = Counter()
    for pod in attempt.tree.pending():
        asked.update(dict(pod.needs.requests))
    for resource, column in zip(problem.resources, usable.T.tolist(), strict=True):
        if sum(column) < asked[resource.name]:
            needs, has = Quantity(resource, asked[resource.name]), Quantity(resource, sum(column))
            return Why.SHORT_IN_TOTAL(needs=needs, has=has)
    return None


def _covering(tree: Tree, decision: Decision) -> Tree | None:
    """The tree cut down to members that reach `minResources`, if those placed fall short of it."""
    group, leaf = tree.groups[tree.root], tree.leaves.get(tree.root)
    if leaf is None or group.expected is None or leaf.counted >= group.minimum:
        return None
    placed = {each.pod.uid for each in decision.assignments}
    total, pending = group.expected.total, sorted(leaf.pending, key=lambda p: p.uid not in placed)
    beyond = shortfall(total, [*leaf.running, *pending])
    if not shortfall(total, [*leaf.running, *pending[: len(placed)]]) - beyond:
        return None
    chosen = _cover(shortfall(total, leaf.running) - beyond, pending)
    others = [pod for pod in pending if pod.uid not in chosen]
    chosen |= {pod.uid for pod in others[: max(0, group.minimum - leaf.counted - len(chosen))]}
    group = replace(group, minimum=leaf.counted + len(chosen), minimum_name="")
    leaf = replace(leaf, pending=[pod for pod in leaf.pending if pod.uid in chosen])
    return replace(tree, groups={tree.root: group}, leaves={tree.root: leaf})


def _cover(lacking: Counter[str], pods: Sequence[Pod]) -> set[str]:
    """Few pods that reach an amount, by UID: the resource that the fewest ask for comes first."""
    asks = {pod.uid: Counter(dict(pod.needs.requests)) for pod in pods}
    chosen: set[str] = set()
    for name in sorted(lacking, key=lambda name: sum(name in ask for ask in asks.values())):
        for _, index in sorted((-asks[pod.uid][name], index) for index, pod in enumerate(pods)):
            pod = pods[index]
            if lacking[name] > 0 and pod.uid not in chosen:
                chosen.add(pod.uid)
                lacking -= asks[pod.uid]
    return chosen


def _omissions(tree: Tree) -> list[Cause]:
    """Where only `minResources` tells of the members to come, what it does not tell."""
    said = []
    for key, leaf in tree.leaves.items():
        expected = tree.groups[key].expected
        if expected and not expected.pod_sets and any(pod.guess for pod in leaf.pending):
            stated = dict(expected.total)
            asked = {
                name for pod in (*leaf.running, *leaf.pending) for name, _ in pod.needs.requests
            }
            omitted = sorted({"memory", *filter(is_accelerator, asked)} - stated.keys())
            if omitted:
                said.append(Why.TOTAL_LEAVES_OUT(resources=tuple(omitted)))
    return said
