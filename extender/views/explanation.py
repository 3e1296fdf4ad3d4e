"""`gangsat explain`: one tree, what `serve` and the scheduler say of it, and a plan made here."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.kind import Json
from extender.objects.policy import Policy
from extender.planning.attempt import Attempt
from extender.planning.decision import counted
from extender.planning.fitting import fit, sizing_of
from extender.planning.offline import Result, run
from extender.planning.placeholders import with_placeholders
from extender.planning.stages import decide
from extender.planning.tree import Leaf, Tree, tree_of
from extender.planning.validity import obstacle
from extender.translate.fields import Fields
from extender.views.holds import Held, hold_document
from extender.views.plans import decision_lines, plan_document
from extender.views.queue import SCHEDULED, Standing, priority_of, standing_document
from extender.views.text import duration, table


class Explanation(NamedTuple):
    standing: Standing
    holds: list[Held]
    scheduler_says: str
    result: Result | None  # None if it has a plan already, has no need of one, or cannot be solved


def solve_alone(cluster: Cluster, policy: Policy, tree: Tree) -> Result:
    """As `serve` would now: beside the holds, whatever else is in the queue. Changes nothing."""
    began = time.perf_counter()
    decision = obstacle(cluster, tree)
    if sizing := sizing_of(cluster, tree_of(cluster, tree.root)):
        attempt = Attempt(cluster, policy, tree, tree.rank())
        decision = run(fit(attempt, sizing, sizing.sizes), policy.time_limit)
    elif decision is None:
        tree = with_placeholders(tree, started=False)
        decision = run(decide(Attempt(cluster, policy, tree, tree.rank())), policy.time_limit)
    return Result(tree, decision, time.perf_counter() - began)


def scheduler_says(objects: Sequence[Json], tree: Tree) -> str:
    """What kube-scheduler last wrote on a pending member."""
    pending = {pod.uid for pod in tree.pending()}
    for raw in objects if pending else ():
        if raw["metadata"].get("uid") in pending:
            for condition in Fields(raw).child("status").children("conditions"):
                message = condition.text("message")
                if condition.text("type") == "PodScheduled" and message:
                    return f"{raw['metadata']['name']}: {message}"
    return ""


def _walk(tree: Tree, key: GroupKey, indent: str = "") -> Iterator[tuple[GroupKey, str]]:
    """Depth first, with the indent of each."""
    yield key, indent
    for child in tree.children.get(key, ()):
        yield from _walk(tree, child, indent + "  ")


def _group_document(tree: Tree, key: GroupKey) -> Json:
    group = tree.groups.get(key)
    leaves = [tree.leaves.get(below, Leaf()) for below, _ in _walk(tree, key)]
    return {
        "name": key.name,
        "kind": group.ref.kind if group else None,
        "parent": group.parent.name if group and group.parent else None,
        "minimum": group.minimum if group else None,
        "topology": (group.topology or None) if group else None,
        "disruptionMode": "all" if not group or group.disrupt_all else "single",
        "running": sum(len(leaf.running) for leaf in leaves),
        "succeeded": sum(leaf.succeeded for leaf in leaves),
        "pending": sum(len(leaf.pending) for leaf in leaves),
        "gated": sum(len(leaf.gated) for leaf in leaves),
    }


def explanation_document(explanation: Explanation, *, whole: bool) -> Json:
    standing, holds, says, result = explanation
    tree = standing.tree
    return standing_document(standing) | {
        "schedulerMessage": says or None,
        "groups": [_group_document(tree, key) for key, _ in _walk(tree, tree.root)],
        "holds": [hold_document(held, whole=whole) for held in holds],
        "plan": plan_document(result) if result else None,
    }


def explanation_lines(explanations: Sequence[Explanation]) -> Iterator[str]:
    for position, (standing, holds, says, result) in enumerate(explanations):
        tree = standing.tree
        if position:
            yield ""
        waiting = "" if standing.state == SCHEDULED else f", waiting {duration(standing.waited)}"
        yield f"{tree.root}: {standing.state} (priority {priority_of(tree)}{waiting})"
        agrees = result is not None and result.decision.message == standing.reason
        yield f"  {standing.reason if agrees else standing.message}"
        # The scheduler mostly repeats gangsat's reason, unless it is the one that objects.
        if says and (f"gangsat: {tree.root}: " not in says or "refused" in standing.message):
            yield f"  kube-scheduler says of {says}"
        yield ""
        yield from _tree_lines(tree)
        for held in holds:
            yield ""
            yield from _hold_lines(held)
        if result and not agrees:
            yield ""
            yield f"Planned here and now: {result.decision.outcome}"
            yield from decision_lines(result.decision)
        elif result:
            yield from list(decision_lines(result.decision))[1:]


def _tree_lines(tree: Tree) -> Iterator[str]:
    counts = ("running", "succeeded", "pending", "gated")
    rows = []
    for key, indent in _walk(tree, tree.root):
        facts = _group_document(tree, key)
        minimum = facts["minimum"]
        needs = "?" if minimum is None else counted(minimum, "group" if key.composite else "pod")
        rules = facts["topology"] or "<none>", facts["disruptionMode"]
        kind = facts["kind"] or "<missing>"
        rows.append((indent + key.name, kind, needs, *(facts[name] for name in counts), *rules))
    header = ("GROUP", "KIND", "NEEDS", *map(str.upper, counts), "TOPOLOGY", "DISRUPTION")
    yield from table(header, rows, "  ")


def _why_evicted(mark: str) -> str:
    return mark.removeprefix("gangsat: ").partition(" [eviction ")[0]


def _hold_lines(held: Held) -> Iterator[str]:
    yield "Its plan" + ("" if held.age is None else f", recorded {duration(held.age)} ago") + ":"
    yield from table(("POD", "NODE"), ((pod.name, node) for pod, node in held.assignments), "  ")
    if held.victims:
        yield ""
        yield from table(
            ("VICTIM", "NODE", "PRIORITY", "TERMINATING", "REASON"),
            (
                (
                    pod.key,
                    pod.node,
                    pod.priority,
                    "yes" if pod.terminating else "no",
                    _why_evicted(pod.disruption or "not evicted yet"),
                )
                for pod in held.victims
            ),
            "  ",
        )
