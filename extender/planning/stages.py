"""The solves that decide one tree. Each is a generator: it yields problems and is sent plans.

`plan` drives them in turn and `serve` drives them from its workers, so both decide alike.
"""

from collections.abc import Generator
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from extender.planning.build import build
from extender.planning.decision import Decision, counted
from extender.planning.scene import Room, Scene
from extender.planning.victims import Choice, ending, evictable
from solver.plan import Outcome, Plan
from solver.problem import Problem


class Question(NamedTuple):
    problem: Problem
    explain: bool


Stages: TypeAlias = Generator[Question, Plan, Decision]


def decide(scene: Scene) -> Stages:
    """Try the room that is empty now, which is quick and starts at once, and then all the rest."""
    cluster, members = scene.cluster, sum(1 for _ in scene.tree.pending())
    more_soon = bool(cluster.running.leaving) or any(
        priority < scene.rank.priority for priority in cluster.holds.by_priority
    )
    may_preempt = scene.may_preempt and scene.tree.may_preempt
    last = not more_soon and not may_preempt
    first = yield from _ask(scene, Room.NOW, Choice(), explain=last)
    if last or len(first.seats) == members or (first.seats and not more_soon):
        return _with_context(scene, first)
    choice = evictable(scene) if may_preempt and not first.seats else Choice()
    second = yield from _ask(scene, Room.SOON, choice, explain=not first.seats)
    return first if first.seats and len(first.seats) >= len(second.seats) else second


def reserve(scene: Scene) -> Stages:
    """Where the tree would go once the fewest running pods have ended."""
    decision = yield from _ask(scene, Room.SOON, ending(scene), explain=False)
    return replace(decision, victims=())


def share(time_limit: float, spent: float, *, last: bool) -> float:
    """The time for one stage. One that another may follow leaves that one half."""
    return max(time_limit - spent, time_limit / 10) / (1 if last else 2)


def _ask(scene: Scene, room: Room, choice: Choice, *, explain: bool) -> Stages:
    built = build(scene, room, choice)
    decision = built.decision((yield Question(built.problem, explain)))
    return _with_context(scene, decision) if room is Room.SOON else decision


def _with_context(scene: Scene, decision: Decision) -> Decision:
    """Add what the solver cannot know to the reason that a tree does not fit."""
    if decision.outcome is not Outcome.UNSCHEDULABLE:
        return decision
    parts = [decision.message]
    if not scene.tree.may_preempt:
        fitting = scene.tree.groups[scene.tree.root].sizing and all(
            pod.placeholder for pod in scene.tree.pending()
        )
        parts.append("it does not ask to preempt" if fitting else "its preemptionPolicy is Never")
    elif scene.pause:
        parts.append(f"it may preempt after waiting {scene.pause:g} s, as it has evicted in vain")
    elif not scene.may_preempt:
        parts.append(f"it may preempt after waiting {scene.policy.preempt_after:g} s")
    if refused := {node for nodes in scene.refused.values() for node in nodes}:
        parts.append(
            f"kube-scheduler refused {counted(len(refused), 'node')}, such as {min(refused)}"
        )
    if any(scene.respects(hold, Room.SOON) for hold in scene.cluster.holds):
        parts.append("some room is held for groups ahead of it")
    return replace(decision, message="; ".join(parts))
