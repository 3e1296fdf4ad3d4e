"""Following a tree in the queue: what it now needs, and whether a half-started gang must go."""

import math

from extender.lifecycle import evictions, jobs, lone, plans, progress, reports
from extender.lifecycle.attempts import unplanned_tree
from extender.lifecycle.context import Context
from extender.lifecycle.entries import Entry, Lane, Phase
from extender.objects.group import Condition
from extender.planning.decision import counted
from extender.planning.tree import Tree, tree_of
from extender.planning.validity import obstacle

_EXAMINE_PAUSE_PER_MEMBER = 0.0001  # a burst of events costs a large tree a few looks, not one each


def advance(ctx: Context, entry: Entry) -> float:
    """Do what can be done now for one tree, and say when to be called again."""
    now = ctx.clock()
    binding = any(plan.binding for plan in entry.plans)
    if entry.changed and now >= entry.examine_at and not binding:
        examine(ctx, entry)
    times = [progress.advance(ctx, plan) for plan in list(entry.plans)]
    if entry.retry_at <= now:
        entry.retry_at, entry.due = math.inf, True
    times += [entry.retry_at, jobs.expire(ctx, entry), reports.report(ctx, entry)]
    if entry.changed and not binding:
        times.append(entry.examine_at)
    elif not binding:
        times.append(_release_stranded(ctx, entry))
    if entry.due and entry.solve_at > now:
        times.append(entry.solve_at)
    if entry.asker and not lone.answer_is_near(entry, now):
        lone.decline(entry)
    busy = entry.changed or entry.unplanned or entry.plans or entry.stranded or entry.solving
    if not (busy or jobs.holds_room(ctx, entry)):
        plans.drop_kept(ctx, entry)
        if now < entry.examine_at:  # a new entry would be examined without that pause
            return entry.examine_at
        del ctx.entries[entry.root]
    return min(times)


def examine(ctx: Context, entry: Entry) -> None:
    cluster = ctx.cluster
    entry.changed = False
    is_root = not entry.root.api or cluster.forest.root_of(entry.root) == entry.root
    tree = tree_of(cluster, entry.root) if is_root else Tree(entry.root, {}, {}, {})
    tree = jobs.to_fit(ctx, entry, tree) or tree
    pending, running = list(tree.pending()), list(tree.running())
    entry.size = len(pending) + len(running)
    entry.examine_at = ctx.clock() + _EXAMINE_PAUSE_PER_MEMBER * (entry.size + len(tree.groups))
    gated = [pod for leaf in tree.leaves.values() for pod in leaf.gated]
    ours = any(ctx.policy.serves(pod.scheduler) for pod in pending or (*running, *gated))
    if any(group.suspended for group in tree.groups.values()) and entry.plans:
        for plan in list(entry.plans):
            plans.abandon(ctx, plan, "the job is suspended", failure=False)
        entry.expect_until = 0.0
    for plan in entry.plans:
        plan.suspect = True
        for slot in list(plan.slots.values()):
            pod = slot.assignment.pod
            if not pod.placeholder and pod.uid not in cluster.pending:
                plans.drop_member(ctx, slot, f"{pod.name} is no longer pending")
    entry.unplanned = [p for p in pending if p.uid not in ctx.slots and ours]
    entry.plannable = False
    blocked = obstacle(cluster, unplanned_tree(ctx, tree)) if ours else None
    if ours and not tree.lone:
        _note_standing(ctx, entry, tree)
    else:
        entry.stranded.clear()
    if entry.size:
        entry.rank = tree.rank(entry.rank.order)
    if (blocked or not entry.unplanned) and not jobs.holds_room(ctx, entry):
        plans.drop_kept(ctx, entry)
    if not entry.unplanned:
        if blocked and gated and not entry.plans:
            reports.set_condition(ctx, entry, Condition(False, blocked.outcome, blocked.message))
    elif entry.plans and not _may_plan_more(entry):
        reports.explain(ctx, entry, "Waiting", "it waits for the members that have a plan to bind")
    elif blocked:
        entry.fingerprint = 0
        reports.conclude(ctx, entry, blocked)
    else:
        _queue(ctx, entry, tree)
    if not entry.plannable:
        entry.due_since = math.inf


def _may_plan_more(entry: Entry) -> bool:
    """Leftovers get plans of their own once the tree runs."""
    expects = any(slot.assignment.pod.placeholder for p in entry.plans for slot in p.slots.values())
    return not expects and entry.standing


def _queue(ctx: Context, entry: Entry, tree: Tree) -> None:
    entry.plannable = True
    entry.relational = any(
        p.needs.affinity or p.needs.anti_affinity or p.needs.spread or p.volumes or p.claims
        for p in entry.unplanned
    )
    entry.node_rules = {pod.needs.nodes for pod in entry.unplanned}
    fingerprint = hash(
        (
            tuple(
                (g.key, g.minimum, g.topology, g.may_preempt, g.claims)
                for g in tree.groups.values()
            ),
            entry.sizing and (entry.sizing.sizes, entry.sizing.may_preempt),
            tuple((p.uid, p.needs, p.claims, *p.labels.items()) for p in entry.unplanned),
            tuple(
                (leaf.succeeded, *(p.uid for p in leaf.running)) for leaf in tree.leaves.values()
            ),
        )
    )
    if fingerprint != entry.fingerprint:
        entry.fingerprint, entry.due, entry.lane = fingerprint, True, Lane.QUICK
        entry.reserving, entry.reserve_at = False, min(entry.reserve_at, ctx.clock())
        if not entry.failure and entry.reason in ("", "Waiting", "Invalid"):
            reports.planning(ctx, entry)


def _note_standing(ctx: Context, entry: Entry, tree: Tree) -> None:
    standing = tree.standing()
    alone = {
        p.uid for key, leaf in tree.leaves.items() if key not in standing for p in leaf.running
    }
    # An unanswered bind may yet show on the watch.
    entry.stranded = {
        uid: since
        for uid, since in entry.stranded.items()
        if uid in alone or uid in ctx.cluster.pending
    }
    running = sum(len(leaf.running) for leaf in tree.leaves.values())
    entry.standing = tree.root in standing
    if running and entry.standing:
        message = f"started with {counted(running, 'member')} bound"  # it is never rewritten
        reports.set_condition(ctx, entry, Condition(True, "Scheduled", message))


def _release_stranded(ctx: Context, entry: Entry) -> float:
    """Delete the members of a new gang that could not be completed, if they will be recreated."""
    rows = ctx.cluster.running.rows
    since = min((at for uid, at in entry.stranded.items() if uid in rows), default=math.inf)
    deadline = since + ctx.policy.release_after
    if ctx.clock() < deadline:
        return deadline
    if any(plan.phase is Phase.ARRIVING and not entry.failures for plan in entry.plans):
        return math.inf  # a first try is under way, and ends by itself
    pods = [ctx.cluster.pods[uid] for uid in entry.stranded if uid in rows]
    protected = entry.root.namespace in ctx.policy.protected_namespaces
    recreated = [pod for pod in pods if pod.controller not in ("", "Node") and not protected]
    left = counted(len(pods) - len(recreated), "protected pod" if protected else "bare pod")
    why = (
        f"{entry.root} could not be completed within {ctx.policy.release_after:g} s: releasing "
        f"{counted(len(recreated), 'pod')}, leaving {left}"
    )
    entry.stranded.clear()
    for plan in list(entry.plans):
        plans.abandon(ctx, plan, why, failure=True)
    plans.drop_kept(ctx, entry)
    if recreated:
        evictions.evict(ctx, recreated, why, None, "Released")
    reports.announce(ctx, entry, "Released", why)
    ctx.journal("released", group=str(entry.root), pods=len(recreated), message=why)
    ctx.tree_changed(entry.root)
    return ctx.clock()
