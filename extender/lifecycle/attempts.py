"""The attempts in which an entry's next plan is made, and an existing one is checked."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from extender.cluster.holds import Hold
from extender.lifecycle.context import Context
from extender.lifecycle.entries import ActivePlan, Entry
from extender.objects.group import GroupKey
from extender.objects.needs import Needs
from extender.objects.pod import Pod
from extender.planning.attempt import Attempt, PodSignature, signature_of
from extender.planning.decision import Assignment, Unit
from extender.planning.placeholders import with_placeholders
from extender.planning.tree import Tree, tree_of
from extender.planning.validity import obstacle
from extender.planning.verify import fault


def unplanned_tree(ctx: Context, tree: Tree) -> Tree:
    """The tree without the members that have a plan already."""
    leaves = {
        key: replace(leaf, pending=[pod for pod in leaf.pending if pod.uid not in ctx.slots])
        for key, leaf in tree.leaves.items()
    }
    return replace(tree, leaves=leaves)


def expecting(ctx: Context, entry: Entry, tree: Tree) -> Tree:
    """The tree with the members that it still expects."""
    now = ctx.clock()
    if 0 < entry.expect_until <= now:
        return tree
    return with_placeholders(tree, started=entry.expect_until > now)


def preempt_at(ctx: Context, entry: Entry) -> float:
    return max(entry.since + ctx.policy.preempt_after, entry.paused_until)


def planning_attempt(ctx: Context, entry: Entry) -> Attempt | None:
    """None if the tree has changed so that it cannot be planned."""
    tree = unplanned_tree(ctx, tree_of(ctx.cluster, entry.root))
    if not any(tree.pending()) or obstacle(ctx.cluster, tree):
        return None
    now = ctx.clock()
    return Attempt(
        ctx.cluster,
        ctx.policy,
        expecting(ctx, entry, tree),
        entry.rank,
        own=entry.kept,
        siblings=_assignments(entry.plans),
        refused=_refused(entry, tree, now),
        offered=entry.offered,
        offered_only=entry.offered_only,
        may_preempt=now >= preempt_at(ctx, entry),
        pause=entry.pause if now < entry.paused_until else 0.0,
    )


def checking_attempt(
    ctx: Context, entry: Entry, assignments: Sequence[Assignment], own: Hold | None
) -> Attempt | str:
    """The attempt in which only these assignments' members are pending, or why there is none."""
    tree = tree_of(ctx.cluster, entry.root)
    if blocked := obstacle(ctx.cluster, tree):
        return blocked.message
    if tree.priority != entry.rank.priority:
        return "its priority has changed"
    placeholders: dict[GroupKey, list[Pod]] = {}
    for assignment in assignments:
        if assignment.pod.placeholder:
            placeholders.setdefault(assignment.group, []).append(assignment.pod)
    assigned = {assignment.pod.uid for assignment in assignments}
    for key, leaf in tree.leaves.items():
        leaf.pending = [p for p in leaf.pending if p.uid in assigned] + placeholders.get(key, [])
    if not any(tree.pending()):
        return "no member is left to place"
    others = _assignments(plan for plan in entry.plans if plan.hold is not own)
    return Attempt(ctx.cluster, ctx.policy, tree, entry.rank, own=own, siblings=others)


def fault_in(
    ctx: Context,
    entry: Entry,
    assignments: Sequence[Assignment],
    own: Hold | None,
    victims: Sequence[Unit] = (),
) -> str:
    attempt = checking_attempt(ctx, entry, assignments, own)
    return attempt if isinstance(attempt, str) else fault(attempt, assignments, victims)


def _refused(entry: Entry, tree: Tree, now: float) -> dict[PodSignature, set[str]]:
    """The nodes to rule out for each member.

    One that was refused for a member with other volumes or claims counts until it is offered for
    this one. Else each member of a large gang would cost a failed plan to learn the same.
    """
    own = {
        alike: {node for node, until in nodes.items() if until > now}
        for alike, nodes in entry.refused.items()
    }
    shared: dict[Needs, set[str]] = {}
    for alike, nodes in own.items():
        shared.setdefault(alike.needs, set()).update(nodes)
    return {
        alike: own.get(alike, set()) | shared[alike.needs].difference(entry.offered.get(alike, ()))
        for alike in (set(map(signature_of, tree.pending())) if shared else ())
        if alike.needs in shared
    }


def _assignments(plans: Iterable[ActivePlan]) -> tuple[Assignment, ...]:
    return tuple(assignment for plan in plans for assignment in plan.assignments())
