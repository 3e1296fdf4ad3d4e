"""The scenes in which an entry's next plan is made, and an existing one is checked."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from extender.cluster.holds import Hold
from extender.lifecycle.context import Context
from extender.lifecycle.entries import ActivePlan, Entry
from extender.objects.group import GroupKey
from extender.objects.needs import Needs
from extender.objects.pod import Pod
from extender.planning.decision import Seat, Unit
from extender.planning.placeholders import with_placeholders
from extender.planning.scene import Likeness, Scene, likeness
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


def planning_scene(ctx: Context, entry: Entry) -> Scene | None:
    """None if the tree has changed so that it cannot be planned."""
    tree = unplanned_tree(ctx, tree_of(ctx.cluster, entry.root))
    if not any(tree.pending()) or obstacle(ctx.cluster, tree):
        return None
    now = ctx.clock()
    return Scene(
        ctx.cluster,
        ctx.policy,
        expecting(ctx, entry, tree),
        entry.rank,
        own=entry.kept,
        siblings=_seats(entry.plans),
        refused=_refused(entry, tree, now),
        offered=entry.offered,
        wary=entry.wary,
        may_preempt=now >= preempt_at(ctx, entry),
        pause=entry.pause if now < entry.paused_until else 0.0,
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


def _refused(entry: Entry, tree: Tree, now: float) -> dict[Likeness, set[str]]:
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
        for alike in (set(map(likeness, tree.pending())) if shared else ())
        if alike.needs in shared
    }


def _seats(plans: Iterable[ActivePlan]) -> tuple[Seat, ...]:
    return tuple(seat for plan in plans for seat in plan.seats())
