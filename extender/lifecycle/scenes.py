"""The scenes in which an entry's next plan is made, and an existing one is checked."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from extender.cluster.holds import Hold
from extender.lifecycle.context import Context
from extender.lifecycle.entries import ActivePlan, Entry
from extender.objects.group import GroupKey
from extender.objects.pod import Pod
from extender.planning.decision import Seat, Unit
from extender.planning.placeholders import with_placeholders
from extender.planning.scene import Scene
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


def planning_scene(ctx: Context, entry: Entry) -> Scene | None:
    """None if the tree has changed so that it cannot be planned."""
    tree = unplanned_tree(ctx, tree_of(ctx.cluster, entry.root))
    if not any(tree.pending()) or obstacle(ctx.cluster, tree):
        return None
    now = ctx.clock()
    refused = {
        needs: {node for node, until in nodes.items() if until > now}
        for needs, nodes in entry.refused.items()
    }
    return Scene(
        ctx.cluster,
        ctx.policy,
        expecting(ctx, entry, tree),
        entry.rank,
        own=entry.kept,
        siblings=_seats(entry.plans),
        refused=refused,
        offered=entry.offered,
        wary=entry.wary,
        may_preempt=now >= entry.since + ctx.policy.preempt_after,
    )


def checking_scene(
    ctx: Context, entry: Entry, seats: Sequence[Seat], own: Hold | None
) -> Scene | str:
    """The scene in which only these seats' members are pending, or why there is none."""
    tree = tree_of(ctx.cluster, entry.root)
    if blocked := obstacle(ctx.cluster, tree):
        return blocked.message
    if tree.priority != entry.rank.priority:
        return "its priority has changed"
    placeholders: dict[GroupKey, list[Pod]] = {}
    for seat in seats:
        if seat.pod.placeholder:
            placeholders.setdefault(seat.group, []).append(seat.pod)
    seated = {seat.pod.uid for seat in seats}
    for key, leaf in tree.leaves.items():
        leaf.pending = [p for p in leaf.pending if p.uid in seated] + placeholders.get(key, [])
    if not any(tree.pending()):
        return "no member is left to place"
    others = _seats(plan for plan in entry.plans if plan.hold is not own)
    return Scene(ctx.cluster, ctx.policy, tree, entry.rank, own=own, siblings=others)


def fault_in(
    ctx: Context,
    entry: Entry,
    seats: Sequence[Seat],
    own: Hold | None,
    victims: Sequence[Unit] = (),
) -> str:
    scene = checking_scene(ctx, entry, seats, own)
    return scene if isinstance(scene, str) else fault(scene, seats, victims)


def _seats(plans: Iterable[ActivePlan]) -> tuple[Seat, ...]:
    return tuple(seat for plan in plans for seat in plan.seats())
