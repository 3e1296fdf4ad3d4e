"""`gangsat explain`: one tree, what `serve` and the scheduler say of it, and a plan made here."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from extender.cluster.holds import HoldKind
from extender.objects.group import GroupKey
from extender.objects.kind import Json
from extender.planning.trees.tree import Leaf, Tree
from extender.scheduling.reasons import Report, Status
from extender.scheduling.view import Held, Queued
from extender.simulation.planner import Planned
from extender.translate.fields import Fields
from extender.views.plans import decision_lines, plan_document
from extender.views.status import (
    evictees_of,
    hold_document,
    placements_of,
    priority_of,
    queued_document,
)
from extender.views.text import duration, stamp, table
from solver.amounts import counted

_AT_REST = (Status.SCHEDULED, Status.FINISHED, Status.FAILED, Status.EVICTED, Status.NODE_LOST)
_RECENT = 10


class Explanation(NamedTuple):
    queued: Queued
    holds: list[Held]
    scheduler_says: str
    result: Planned | None  # None if it has a plan already, has no need of one, or cannot be solved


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


def groups_of(tree: Tree) -> list[tuple[GroupKey, int, Json]]:
    """Depth first: each group with its depth and its facts."""
    walk = _walk(tree, tree.root)
    return [(key, len(indent) // 2, _group_document(tree, key)) for key, indent in walk]


def explanation_document(explanation: Explanation, *, whole: bool) -> Json:
    queued, holds, says, result = explanation
    tree = queued.tree
    return queued_document(queued) | {
        "schedulerMessage": says or None,
        "groups": [_group_document(tree, key) for key, _ in _walk(tree, tree.root)],
        "holds": [hold_document(held, whole=whole) for held in holds],
        "history": [
            {"time": stamp(each.at), "reason": each.reason, "message": each.message}
            for each in queued.history[-_RECENT:]
        ],
        "plan": plan_document(result) if result else None,
    }


def explanation_lines(explanations: Sequence[Explanation]) -> Iterator[str]:
    for position, (queued, holds, says, result) in enumerate(explanations):
        tree = queued.tree
        if position:
            yield ""
        report = queued.report
        waiting = "" if report.status in _AT_REST else f", waiting {duration(queued.waited)}"
        waiting += f", place {queued.place} in the queue" if queued.place else ""
        yield f"{tree.root}: {report.status} (priority {priority_of(tree)}{waiting})"
        agrees = result is not None and report.message.endswith(result.decision.message)
        yield f"  {report.message if agrees else report}"
        if says:
            yield f"  kube-scheduler says of {_without_quote(says, report)}"
        yield ""
        yield from _tree_lines(tree)
        yield from _defaults_pointed_out(tree)
        if past := [(stamp(e.at), e.reason, e.message) for e in queued.history[-_RECENT:]]:
            yield ""
            yield from table(("WHEN", "EVENT", "WHAT"), past, "  ")
        for held in holds:
            yield ""
            yield from _hold_lines(held)
        if result and not agrees:
            yield ""
            yield f"Planned here and now: {result.decision.outcome}"
            yield from decision_lines(result)
        elif result:
            yield from list(decision_lines(result))[1:]


def _without_quote(says: str, report: Report) -> str:
    """kube-scheduler mostly quotes gangsat, but not what has befallen the job before."""
    for first in range(len(report.causes)):
        quote = str(report._replace(causes=report.causes[first:])).removesuffix(".")
        says = says.replace(quote, "(as above)")
    return says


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


def _defaults_pointed_out(tree: Tree) -> Iterator[str]:
    """A full-size gang Job goes whole by default, so people expect the same of a PodGroup."""
    for key, leaf in tree.leaves.items():
        group, size = tree.groups.get(key), len(leaf.running) + len(leaf.pending)
        if group and not group.foreign and 1 < size <= group.minimum:
            above = (g for g in tree.groups.values() if key in dict(_walk(tree, g.key)))
            if not any(g.disrupt_all for g in above):
                yield (
                    f"  {key.name} needs all its pods, but disruptionMode is single, the default: "
                    "one can be evicted alone. Set disruptionMode: {all: {}}."
                )
                return


def _hold_lines(held: Held) -> Iterator[str]:
    if held.kind is not HoldKind.PLAN:
        yield f"Room that is kept for it ({held.kind}):"
    else:
        yield (
            "Its plan" + ("" if held.age is None else f", recorded {duration(held.age)} ago") + ":"
        )
    yield from table(("POD", "NODE"), ((pod.name, node) for pod, node in placements_of(held)), "  ")
    if held.victims:
        rows = (
            (
                pod.key,
                pod.node,
                pod.priority,
                "yes" if pod.terminating else "no",
                why or "not evicted yet",
            )
            for pod, why in evictees_of(held)
        )
        yield ""
        yield from table(("VICTIM", "NODE", "PRIORITY", "TERMINATING", "REASON"), rows, "  ")
